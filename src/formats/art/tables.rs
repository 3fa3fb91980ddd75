//! The text part and the definitions: properties, threads and methods.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::item::Definition;
use crate::model::{MAX_TIME, Nanos, Warnings, text};

/// A real text part has about ten.
const MAX_PROPERTIES: usize = 64;

/// The names and properties of a trace. A method is kept as a range of the file's bytes, which every
/// function here takes as `text`, and is decoded only when it is shown.
#[derive(Default)]
pub struct Tables {
    pub properties: Vec<(String, String)>,
    pub threads: FxHashMap<u32, Box<str>>,
    /// Each method's line, without the id.
    lines: Vec<Range<usize>>,
    positions: FxHashMap<u64, usize>,
    pub has_summary: bool,
}

impl Tables {
    pub fn define(&mut self, text: &[u8], definition: Definition, warnings: &mut Warnings) {
        match definition {
            Definition::Method { id: Some(id), line } => self.add_method(id, line),
            Definition::Method { id: None, line } => self.read_method(text, line, warnings),
            Definition::Thread { id, name } => drop(self.threads.insert(id, lossy(&text[name]).into())),
            Definition::Summary(part) => self.read_text(text, part, warnings),
        }
    }

    pub fn property(&self, key: &str) -> Option<&str> {
        self.properties.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.property(key)?.parse().ok()
    }

    /// The time from the start of tracing to its end.
    pub fn elapsed(&self) -> Option<Nanos> {
        let nanos = self
            .number("elapsed-time-nsec")
            .or_else(|| self.number("elapsed-time-usec")?.checked_mul(1000))?;
        Nanos::try_from(nanos).ok().filter(|&nanos| nanos <= MAX_TIME)
    }

    /// Whether the runtime dropped the later records, because its buffer was full.
    pub fn has_overflowed(&self) -> bool {
        self.property("data-file-overflow") == Some("true")
    }

    /// A warning if the runtime wrote more records than were `found`.
    pub fn missing_records(&self, found: u64) -> Option<String> {
        let written = self.number("num-method-calls").filter(|&written| written > found)?;
        let (found, written) = (text::count(found), text::count(written));
        Some(format!(
            "the file has {found} of the {written} records that its header counts, so it was cut short"
        ))
    }

    pub fn method_count(&self) -> usize {
        self.lines.len()
    }

    /// Where the method comes in the table.
    pub fn position(&self, id: u64) -> Option<usize> {
        self.positions.get(&id).copied()
    }

    pub fn method<'a>(&self, text: &'a [u8], position: usize) -> Option<Method<'a>> {
        let line = &text[self.lines.get(position)?.clone()];
        let mut columns = line.strip_suffix(b"\n").unwrap_or(line).split(|&byte| byte == b'\t');
        let [class, name, signature, file, line] =
            std::array::from_fn(|_| columns.next().unwrap_or_default());
        Some(Method { class, name, signature, file, line })
    }

    pub fn method_name(&self, text: &[u8], id: u64) -> String {
        let method = self.position(id).and_then(|position| self.method(text, position));
        method.map_or_else(|| format!("(unknown method {id:#x})"), |method| method.full_name())
    }

    fn read_text(&mut self, text: &[u8], part: Range<usize>, warnings: &mut Warnings) {
        self.has_summary = true;
        let (mut section, mut at) = (&b""[..], part.start);
        while at < part.end {
            let end = memchr::memchr(b'\n', &text[at..part.end]).map_or(part.end, |length| at + length);
            match (section, &text[at..end]) {
                (_, []) => {}
                (_, [b'*', name @ ..]) => section = name,
                (b"version", line) => self.read_property(&lossy(line)),
                (b"methods", _) => self.read_method(text, at..end, warnings),
                (b"threads", line) => match lossy(line).split_once('\t').map(|(id, name)| (id.parse(), name))
                {
                    Some((Ok(id), name)) => drop(self.threads.insert(id, name.into())),
                    _ => warnings.at(at, "a line of the thread table could not be parsed, and was skipped"),
                },
                _ => {}
            }
            at = end + 1;
        }
    }

    fn read_property(&mut self, line: &str) {
        if let Some((key, value)) = line.split_once('=').filter(|_| self.properties.len() < MAX_PROPERTIES) {
            self.properties.push((key.into(), value.into()));
        }
    }

    fn read_method(&mut self, text: &[u8], line: Range<usize>, warnings: &mut Warnings) {
        let parse = |tab| {
            let id = str::from_utf8(&text[line.start..line.start + tab]).ok()?;
            Some((u64::from_str_radix(id.trim_start_matches("0x"), 16).ok()?, tab))
        };
        match memchr::memchr(b'\t', &text[line.clone()]).and_then(parse) {
            Some((id, tab)) => self.add_method(id, line.start + tab + 1..line.end),
            None => {
                warnings.at(line.start, "a line of the method table could not be parsed, and was skipped")
            }
        }
    }

    fn add_method(&mut self, id: u64, line: Range<usize>) {
        self.positions.entry(id).or_insert_with(|| {
            self.lines.push(line);
            self.lines.len() - 1
        });
    }
}

fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// The columns of one line of the method table.
pub struct Method<'a> {
    class: &'a [u8],
    name: &'a [u8],
    signature: &'a [u8],
    file: &'a [u8],
    line: &'a [u8],
}

impl Method<'_> {
    /// `java.lang.String.length`, although Dalvik writes classes with slashes.
    pub fn full_name(&self) -> String {
        format!("{}.{}", lossy(self.class).replace('/', "."), lossy(self.name))
    }

    pub fn signature(&self) -> Option<String> {
        (!self.signature.is_empty()).then(|| lossy(self.signature).into())
    }

    /// The file, with the line where Dalvik gives one.
    pub fn source(&self) -> Option<String> {
        match (self.file, lossy(self.line).parse::<u32>()) {
            (b"" | b"(null)", _) => None,
            (file, Ok(line @ 1..)) => Some(format!("{}:{line}", lossy(file))),
            (file, _) => Some(lossy(file).into()),
        }
    }
}
