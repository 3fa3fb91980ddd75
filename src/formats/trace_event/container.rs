//! What lies around the events: an array, an object with other members, or nothing at all.

use std::ops::{ControlFlow, Range};

use super::RECOGNISED_BYTES;
use super::items::Items;
use super::json::{self, Fault, Parsed};
use crate::model::Warnings;

/// How much chatter may come before the JSON.
const MAX_PREAMBLE: usize = 4 << 10;
/// How far into a list its first event has to start.
const FIRST_EVENT_WITHIN: usize = 4 << 10;
/// Members that give a trace away even while its `traceEvents` is out of sight.
const TELLTALE_KEYS: [&[u8]; 4] =
    [b"displayTimeUnit", b"systemTraceEvents", b"stackFrames", b"deviceProperties"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Array,
    Object,
    Lines,
}

impl Form {
    pub fn name(self) -> &'static str {
        match self {
            Form::Array => "array",
            Form::Object => "object",
            Form::Lines => "lines",
        }
    }
}

#[derive(Debug)]
pub struct Container {
    pub form: Form,
    /// Where the list of events starts, if the bytes reach that far.
    pub events: Option<usize>,
    /// The keys and values of the object form, `traceEvents` aside.
    members: Vec<(Range<usize>, Range<usize>)>,
    /// Where the members before the events stop making sense.
    pub damage: Option<usize>,
}

impl Container {
    /// `None` if the bytes are not a trace.
    pub fn find(bytes: &[u8]) -> Option<Self> {
        let first = if bytes.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        let breaks = memchr::memchr2_iter(b'\n', b'\r', &bytes[..bytes.len().min(MAX_PREAMBLE)]);
        let mut unseen = 0;
        for line in std::iter::once(first).chain(breaks.map(|at| at + 1)) {
            if line < unseen {
                continue;
            }
            let (opener, at) = json::token(bytes, line).ok()?;
            unseen = at + 1;
            let next = json::token(bytes, at + 1).ok()?.0;
            match (opener, next) {
                (b'{', b'"') => return Self::object_or_lines(bytes, at),
                (b'[', b'{' | b',') => return Self::list(bytes, at + 1, Form::Array),
                // Other JSON, or a web page, may well hold something like an event further down.
                (b'[', b'"' | b'[') | (b'<', b'!' | b'h') => return None,
                _ => {}
            }
        }
        None
    }

    fn list(bytes: &[u8], start: usize, form: Form) -> Option<Self> {
        let mut found = false;
        let first_few = start..bytes.len().min(start + FIRST_EVENT_WITHIN);
        Items::new(bytes).walk(first_few, &mut Warnings::default(), |event| {
            found = event.is_convincing();
            if found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found.then(|| Self { form, events: Some(start), members: Vec::new(), damage: None })
    }

    fn object_or_lines(bytes: &[u8], brace: usize) -> Option<Self> {
        let mut container = Self { form: Form::Object, events: None, members: Vec::new(), damage: None };
        let read = container.read_members(bytes, brace + 1);
        let is_telltale = |(key, _): &(Range<usize>, _)| TELLTALE_KEYS.contains(&&bytes[key.clone()]);
        match read {
            _ if container.events.is_some() => Some(container),
            Err(Fault::Cut) => container.members.iter().any(is_telltale).then_some(container),
            Err(_) => container.past_damage(bytes, brace).or_else(|| Self::list(bytes, brace, Form::Lines)),
            Ok(_) => Self::list(bytes, brace, Form::Lines),
        }
    }

    /// Finds the events by their key alone, when a member before them cannot be parsed.
    fn past_damage(self, bytes: &[u8], brace: usize) -> Option<Self> {
        let near = bytes.get(brace..bytes.len().min(RECOGNISED_BYTES))?;
        let (_, start) = json::key(bytes, brace + memchr::memmem::find(near, br#""traceEvents""#)?).ok()?;
        let damage = Some(self.members.last().map_or(brace, |(key, _)| key.start - 1));
        (bytes[start] == b'[').then(|| Self { events: Some(start + 1), damage, ..self })
    }

    /// Reads up to the start of the events or past the object's end, and returns where that is. A
    /// value that is cut short is kept as far as it goes.
    fn read_members(&mut self, bytes: &[u8], mut at: usize) -> Parsed<usize> {
        loop {
            let quote = match json::token(bytes, at)? {
                (b'}', brace) => return Ok(brace + 1),
                (b',', comma) => {
                    at = comma + 1;
                    continue;
                }
                (_, quote) => quote,
            };
            let (key, start) = json::key(bytes, quote)?;
            if key == b"traceEvents" && self.events.is_none() && bytes[start] == b'[' {
                return Ok(*self.events.insert(start + 1));
            }
            let value = json::value(bytes, start);
            at = value.map_or(bytes.len(), |(_, end)| end);
            self.members.push((quote + 1..quote + 1 + key.len(), start..at));
            value?;
        }
    }

    /// Reads what follows the bracket that closes the events.
    pub fn read_tail(&mut self, bytes: &[u8], start: usize, warnings: &mut Warnings) {
        let end = if self.form == Form::Object { self.read_members(bytes, start) } else { Ok(start) };
        match end.map(|end| json::token(bytes, end)) {
            Ok(Err(_)) => {}
            Ok(Ok((_, at))) => warnings.at(at, "what follows the end of the JSON was not read"),
            Err(_) => warnings.at(start, "what follows the events is cut short or damaged"),
        }
    }

    /// Where the value of a member of the object form lies.
    pub fn member(&self, bytes: &[u8], wanted: &str) -> Option<Range<usize>> {
        let found = self.members.iter().find(|(key, _)| &bytes[key.clone()] == wanted.as_bytes());
        found.map(|(_, value)| value.clone())
    }
}
