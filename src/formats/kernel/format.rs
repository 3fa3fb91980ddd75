//! The layout of each type of event, from the format texts that the file carries.

use std::ops::Range;
use std::sync::OnceLock;

use super::bytes::{ByteReader, Endian, until_nul};
use super::event::{Irq, Role, TaskState};
use crate::model::{CompactSort, Label, Result, Symbols};

/// A kernel's own events have a few dozen fields at most.
const MAX_FIELDS: usize = 256;

/// Where in an event a field's bytes are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Storage {
    #[default]
    InPlace,
    /// `__data_loc`: the field holds a length and an offset from the event's start.
    Pointed,
    /// `__rel_loc`: the offset counts from the field's end.
    Relative,
    /// From the field's offset to the event's end.
    Tail,
}

/// Where one field is in a payload.
#[derive(Clone, Copy, Debug, Default)]
pub struct FieldLocation {
    pub offset: usize,
    pub size: usize,
    storage: Storage,
}

impl FieldLocation {
    #[inline(always)]
    pub fn number(self, payload: &[u8], endian: Endian) -> Option<u64> {
        endian.number(payload, self.offset, self.size)
    }

    #[inline]
    pub fn bytes(self, payload: &[u8], endian: Endian) -> Option<&[u8]> {
        let (start, length) = match self.storage {
            Storage::InPlace => (self.offset, self.size),
            Storage::Tail => return payload.get(self.offset..),
            Storage::Pointed | Storage::Relative => {
                let word = endian.u32(payload, self.offset)? as usize;
                let base = if self.storage == Storage::Relative { self.offset + 4 } else { 0 };
                (base + (word & 0xffff), word >> 16)
            }
        };
        payload.get(start..start + length)
    }

    #[inline]
    pub fn text(self, payload: &[u8], endian: Endian) -> Option<&[u8]> {
        self.bytes(payload, endian).map(until_nul)
    }
}

/// One `field:` line of a format.
#[derive(Clone, Debug)]
pub struct FieldFormat {
    pub name: String,
    /// The C type, without brackets.
    pub declared: String,
    pub location: FieldLocation,
    pub is_signed: bool,
    pub is_array: bool,
    /// The length of an array, if the format gives it as a plain number.
    pub length: Option<usize>,
}

impl FieldFormat {
    /// Parses `field:char comm[16]; offset:8; size:16; signed:0;`.
    pub fn parse(line: &str) -> Option<Self> {
        let (declaration, rest) =
            line.trim_start().strip_prefix("field")?.split_once(':')?.1.split_once(';')?;
        let number =
            |key| rest.split_once(key)?.1.split(';').next()?.trim().parse::<u16>().ok().map(usize::from);
        let (declaration, length) = match declaration.trim_end().strip_suffix(']') {
            Some(array) => array.rsplit_once('[').map(|(named, length)| (named, Some(length)))?,
            None => (declaration.trim_end(), None),
        };
        let declared = declaration.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let (offset, size) = (number("offset:")?, number("size:")?);
        let storage = match size {
            _ if declared.contains("__data_loc") => Storage::Pointed,
            _ if declared.contains("__rel_loc") => Storage::Relative,
            0 => Storage::Tail,
            _ => Storage::InPlace,
        };
        let words =
            declared.split([' ', '[', ']']).filter(|word| !word.is_empty() && !word.ends_with("_loc"));
        Some(Self {
            name: declaration[declared.len()..].into(),
            declared: words.collect::<Vec<_>>().join(" "),
            location: FieldLocation { offset, size, storage },
            is_signed: number("signed:") == Some(1),
            is_array: length.is_some() || storage != Storage::InPlace,
            length: length.and_then(|length| length.parse().ok()),
        })
    }
}

/// How to read the payloads of one type of event.
pub struct EventLayout {
    pub role: Role,
    pub label: Label,
    /// The fields that the role needs, in the order of [`needed_fields`].
    pub role_fields: [FieldLocation; 5],
    /// All fields but the common ones.
    pub fields: Vec<FieldFormat>,
    /// The letter for each bit of a switch's `prev_state`.
    pub state_letters: Vec<(u64, u8)>,
}

/// A name that starts with `?` may be missing.
fn needed_fields(role: Role) -> &'static [&'static str] {
    match role {
        Role::Switch => &["prev_pid", "prev_comm", "next_pid", "next_comm", "prev_state"],
        Role::Wake | Role::NewTask => &["pid", "comm"],
        Role::Rename => &["pid", "newcomm"],
        Role::IrqEntry(Irq::Handler) => &["name"],
        Role::IrqEntry(Irq::Soft) => &["vec"],
        Role::NumberedSyscallEntry => &["id"],
        Role::Marker => &["buf"],
        Role::Frequency | Role::Idle => &["cpu_id", "state"],
        Role::CallEntry => &["func"],
        // Some kernels leave the times out.
        Role::CallExit => &["func", "?calltime", "?rettime"],
        Role::Function => &["ip"],
        Role::Stack => &["caller", "?size"],
        Role::Block(_) => &["dev", "sector", "nr_sector", "rwbs"],
        _ => &[],
    }
}

/// One type of event, as the file describes it.
pub struct EventFormat {
    pub name: Box<str>,
    text: Box<str>,
    layout: OnceLock<EventLayout>,
}

impl EventFormat {
    /// A file may hold all of a kernel's formats, so each is parsed when it is first met.
    #[inline]
    pub fn layout(&self, symbols: &Symbols) -> &EventLayout {
        self.layout.get_or_init(|| self.parse(symbols))
    }

    #[cold]
    fn parse(&self, symbols: &Symbols) -> EventLayout {
        let fields = self.text.lines().filter_map(FieldFormat::parse).take(MAX_FIELDS);
        let fields: Vec<_> = fields.filter(|field| !field.name.starts_with("common_")).collect();
        let ((mut role, mut label), mut role_fields) = (Role::of(&self.name), [FieldLocation::default(); 5]);
        for (location, name) in role_fields.iter_mut().zip(needed_fields(role)) {
            match fields.iter().find(|field| field.name == name.trim_start_matches('?')) {
                Some(field) => *location = field.location,
                None if name.starts_with('?') => {}
                None => (role, label) = (Role::Other, &self.name),
            }
        }
        let state_letters = if role == Role::Switch { state_letters(&self.text) } else { Vec::new() };
        EventLayout { role, label: symbols.label(label), role_fields, fields, state_letters }
    }
}

/// Reads the entries such as `{ 0x02, "D" }` of the format's `__print_flags`.
fn state_letters(text: &str) -> Vec<(u64, u8)> {
    let entry = |entry: &str| {
        let (bit, name) = entry.split_once(',')?;
        let bit =
            bit.trim().strip_prefix("0x").map_or(bit.trim().parse(), |hex| u64::from_str_radix(hex, 16));
        Some((bit.ok()?, *name.trim().strip_prefix('"')?.as_bytes().first()?))
    };
    let table = text.split_once("__print_flags").map_or("", |(_, table)| table);
    let mut letters: Vec<_> = table.split('{').skip(1).filter_map(entry).take(64).collect();
    letters.compact_sort_by_key(|&(bit, _)| bit & bit.wrapping_neg());
    if letters.is_empty() { TaskState::USUAL_BITS.into() } else { letters }
}

/// A way to walk a table of format texts: [`formats`] or [`systems`].
pub type VisitFormats = fn(&mut ByteReader, &mut dyn FnMut(Range<usize>)) -> Result<()>;

/// Visits the format texts of one system.
pub fn formats(input: &mut ByteReader, visit: &mut dyn FnMut(Range<usize>)) -> Result<()> {
    (0..input.number(4)?).try_for_each(|_| input.blob(8).map(&mut *visit))
}

/// Visits the format texts of every system.
pub fn systems(input: &mut ByteReader, visit: &mut dyn FnMut(Range<usize>)) -> Result<()> {
    (0..input.number(4)?).try_for_each(|_| input.string().and_then(|_| formats(input, visit)))
}

/// The formats that a file carries, by id.
#[derive(Default)]
pub struct EventFormats(Vec<Option<Box<EventFormat>>>);

impl EventFormats {
    pub fn add_table(&mut self, table: &mut ByteReader, visit: VisitFormats) -> Result<()> {
        let bytes = table.bytes;
        visit(table, &mut |range| _ = self.add(&String::from_utf8_lossy(&bytes[range])))
    }

    #[inline]
    pub fn get(&self, id: u16) -> Option<&EventFormat> {
        self.0.get(usize::from(id))?.as_deref()
    }

    pub fn id_of(&self, name: &str) -> Option<u16> {
        self.0
            .iter()
            .position(|format| format.as_ref().is_some_and(|it| *it.name == *name))
            .map(|id| id as u16)
    }

    fn add(&mut self, text: &str) -> Option<()> {
        let value = |key| text.lines().find_map(|line| line.strip_prefix(key)).map(str::trim);
        let (name, id) = (value("name:")?, usize::from(value("ID:")?.parse::<u16>().ok()?));
        if id >= self.0.len() {
            self.0.resize_with(id + 1, || None);
        }
        self.0[id] =
            Some(Box::new(EventFormat { name: name.into(), text: text.into(), layout: OnceLock::new() }));
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_past_the_limit_are_left_out() {
        let text: String = (0..300).map(|at| format!("field:u8 f{at}; offset:{at}; size:1;\n")).collect();
        let format = EventFormat { name: "wide".into(), text: text.into(), layout: OnceLock::new() };
        let fields = &format.layout(&Symbols::default()).fields;
        assert_eq!((fields.len(), &*fields[255].name), (256, "f255"));
    }

    #[test]
    fn strings_are_found_wherever_they_are_kept() {
        let payload = b"ab\0\0\x0c\0\x03\0\x03\0\x02\0cd\0e\0";
        let lines = [
            "\tfield:char comm[TASK_COMM_LEN];\toffset:0;\tsize:4;\tsigned:0;",
            "\tfield:__data_loc char[] name;\toffset:4;\tsize:4;",
            "\tfield:__rel_loc char[] path;\toffset:8;\tsize:4;",
            "\tfield:char buf;\toffset:13;\tsize:0;",
        ];
        for (line, (name, text)) in
            lines.into_iter().zip([("comm", "ab"), ("name", "cd"), ("path", "e"), ("buf", "d")])
        {
            let field = FieldFormat::parse(line).unwrap();
            assert_eq!((&*field.name, &*field.declared, field.is_array), (name, "char", true));
            assert_eq!(field.location.text(payload, Endian::Little), Some(text.as_bytes()));
        }
    }
}
