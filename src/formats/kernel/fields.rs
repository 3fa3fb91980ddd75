//! Any event's fields by name, for lists and details.

use super::bytes::{Endian, signed, until_nul};
use super::event::{MAX_FRAMES, Role, device_number, state_text};
use super::format::{EventLayout, FieldFormat};
use super::payload::Payload;
use super::printk;
use crate::model::{Field, Value};

/// Fields that hold the address of kernel code, though their type is only `unsigned long` or `void *`.
const CODE_ADDRESSES: [&str; 7] = ["ip", "parent_ip", "func", "function", "caller", "call_site", "location"];

/// What it takes to show the fields of one kernel's events.
pub struct FieldDecoder<'a> {
    pub endian: Endian,
    /// The size of the kernel's `long`.
    pub long: usize,
    /// Names the code at an address.
    pub function: &'a dyn Fn(u64) -> String,
    /// The constant string at an address, if the file lists it.
    pub string: &'a dyn Fn(u64) -> Option<String>,
}

impl FieldDecoder<'_> {
    /// `is_wanted` gets the names that the event's format has for its fields.
    pub fn fields(
        &self,
        layout: &EventLayout,
        payload: &[u8],
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Vec<Field<'static>> {
        let field = |format: &FieldFormat| {
            let (name, value) = match (layout.role, format.name.as_str()) {
                (Role::Marker, "buf") => {
                    ("message", text(format.location.text(payload, self.endian)?.trim_ascii_end()))
                }
                (Role::Message, "buf") => return None,
                (Role::Message, "fmt" | "str") => ("message", self.message(layout, format, payload)?),
                (Role::Switch, "prev_state") => ("prev_state", self.state(layout, payload)?),
                (Role::Stack, "caller") => {
                    let callers = callers(Payload { layout, bytes: payload, endian: self.endian }, self.long)
                        .map(self.function);
                    ("caller", Value::Json(callers.collect()))
                }
                (_, name) => (name, self.value(format, payload)?),
            };
            Some((name.to_string().into(), value))
        };
        layout.fields.iter().filter(|format| is_wanted(&format.name)).filter_map(field).collect()
    }

    fn state(&self, layout: &EventLayout, payload: &[u8]) -> Option<Value<'static>> {
        let bits = layout.role_fields[4].number(payload, self.endian)?;
        Some(state_text(bits, &layout.state_letters))
    }

    fn message(&self, layout: &EventLayout, address: &FieldFormat, payload: &[u8]) -> Option<Value<'static>> {
        let address = address.location.number(payload, self.endian)?;
        let Some(template) = (self.string)(address) else { return Some(hex(address)) };
        let arguments = layout.fields.iter().find(|field| field.name == "buf");
        let message = match arguments.and_then(|field| payload.get(field.location.offset..)) {
            Some(arguments) => printk::expand(&template, arguments, self.endian, self.long, self.function),
            None => template,
        };
        Some(text(message.trim_end().as_bytes()))
    }

    fn value(&self, format: &FieldFormat, payload: &[u8]) -> Option<Value<'static>> {
        let (declared, size) = (format.declared.trim_start_matches("const "), format.location.size);
        if let Some(number) = format.location.number(payload, self.endian).filter(|_| !format.is_array) {
            let is_pointer = declared.contains('*');
            return Some(match number {
                _ if CODE_ADDRESSES.contains(&&*format.name)
                    && (is_pointer || declared == "unsigned long") =>
                {
                    Value::Text((self.function)(number).into())
                }
                _ if declared == "dev_t" => device_number(number),
                _ if is_pointer => (self.string)(number).map_or(hex(number), |it| text(it.as_bytes())),
                _ if format.is_signed => Value::Signed(signed(number, size)),
                _ => Value::Unsigned(number),
            });
        }
        let bytes = format.location.bytes(payload, self.endian)?;
        let element = match (declared, format.length) {
            ("char", _) => return Some(text(until_nul(bytes))),
            (_, Some(length @ 1..)) if matches!(size / length, 2 | 4 | 8) => size / length,
            _ if declared.ends_with("64") || declared.ends_with("long long") => 8,
            _ if declared.ends_with("long") => self.long,
            _ if declared.ends_with("32") || declared.ends_with("int") => 4,
            _ => 1,
        };
        let numbers = bytes.chunks_exact(element).filter_map(|bytes| self.endian.number(bytes, 0, element));
        Some(Value::Json(match format.is_signed {
            true => numbers.map(|number| signed(number, element)).collect(),
            false => numbers.collect(),
        }))
    }
}

/// The addresses of a `kernel_stack`, innermost first. Its format declares eight, but it has as many as fit.
pub fn callers<'a>(payload: Payload<'_, 'a>, long: usize) -> impl Iterator<Item = u64> + use<'a> {
    let Payload { layout, bytes: payload, endian } = payload;
    let count = layout.role_fields[1].number(payload, endian).filter(|&count| count > 0).unwrap_or(u64::MAX);
    let entries = payload.get(layout.role_fields[0].offset..).unwrap_or_default().chunks_exact(long);
    let addresses = entries.filter_map(move |entry| endian.number(entry, 0, long));
    let addresses = addresses.take_while(move |&address| !matches!(signed(address, long), 0 | -1));
    addresses.take(count.min(MAX_FRAMES as u64) as usize)
}

fn text(bytes: &[u8]) -> Value<'static> {
    Value::Text(String::from_utf8_lossy(bytes).into_owned().into())
}

fn hex(number: u64) -> Value<'static> {
    Value::Text(format!("{number:#x}").into())
}
