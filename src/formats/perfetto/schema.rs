//! A flat message's fields by name.
//!
//! A schema lists the names in order of their numbers, from 1, with `_` for one that is left out.
//! `#` before a name shows its number in hexadecimal, and `@` shows the kernel symbol that it is the id of.

use std::borrow::Cow;

use super::index::Index;
use super::interned::{TableId, entry};
use crate::formats::protobuf::{self, Fields, get, repeated};
use crate::model::{Field, Value};

/// Further ones are left out.
const MAX_FIELDS: usize = 256;

pub fn text(bytes: &[u8]) -> Value<'static> {
    let text = String::from_utf8_lossy(bytes);
    Value::Text(text.trim_end_matches(['\n', '\0']).to_owned().into())
}

pub fn hex(number: u64) -> Value<'static> {
    Value::Text(format!("{number:#x}").into())
}

/// A field that the schema lacks goes by its number, and one that repeats becomes a list.
pub fn fields(index: &Index, table: TableId, schema: &'static str, message: &[u8]) -> Vec<Field<'static>> {
    let mut listed: Vec<Field> = Vec::new();
    for field in Fields(message).take(MAX_FIELDS) {
        let symbol = || index.text(table, entry::KERNEL_SYMBOL, field.value).map(text);
        let (name, value): (Cow<str>, _) = match schema.split_whitespace().nth(field.number as usize - 1) {
            Some("_") => continue,
            Some(name) if let Some(name) = name.strip_prefix('#') => (name.into(), hex(field.value)),
            Some(name) if let Some(name) = name.strip_prefix('@') => {
                (name.into(), symbol().unwrap_or(hex(field.value)))
            }
            Some(name) => (name.into(), plain(field)),
            None => (format!("field_{}", field.number).into(), plain(field)),
        };
        match listed.last_mut().filter(|(last, _)| *last == name) {
            Some((_, Value::Json(serde_json::Value::Array(list)))) => list.push(serde_json::json!(value)),
            Some((_, first)) => *first = Value::Json(serde_json::json!([first, value])),
            None => listed.push((name, value)),
        }
    }
    listed
}

/// The fields in field `number`, each of which has its own name, and then one of several sorts of value.
pub fn named_fields(
    message: &[u8],
    number: u32,
    value: impl Fn(protobuf::Field) -> Value<'static>,
) -> Vec<Field<'static>> {
    let field = |field: protobuf::Field| {
        let name = get(field.bytes, 1);
        let held = Fields(field.bytes).find(|it| it.number != 1)?;
        Some((String::from_utf8_lossy(name.bytes).into_owned().into(), value(held)))
    };
    repeated(message, number).take(MAX_FIELDS).filter_map(field).collect()
}

/// Negative numbers are the usual ones with their top bit set.
pub fn plain(field: protobuf::Field) -> Value<'static> {
    if field.has_length { text(field.bytes) } else { Value::Signed(field.value as i64) }
}
