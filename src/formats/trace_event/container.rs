//! What lies around the events: an array, an object with other members, or nothing at all. A file
//! may hold several such documents, joined by `cat` or put in an array by `jq -s`.

use std::ops::{ControlFlow, Range};

use super::clock::Clock;
use super::event_list::EventList;
use super::json::{self, ParseError, Parsed};
use crate::model::{Nanos, TimeRange, Warnings};

/// How much of a file is looked at to tell whether it is a trace.
pub const RECOGNISED_BYTES: usize = 16 << 20;
pub const NO_EVENTS: &str = "this is JSON, but it has no \"traceEvents\" list that can be read";
/// How much other text may come before the JSON.
const MAX_PREAMBLE: usize = 4 << 10;
/// How far into a list its first event has to start.
const FIRST_EVENT_WITHIN: usize = 4 << 10;
/// Members that only a trace has. They identify one whose `traceEvents` comes much later.
const TRACE_KEYS: [&[u8]; 4] =
    [b"displayTimeUnit", b"systemTraceEvents", b"stackFrames", b"deviceProperties"];

/// How a document holds its events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Form {
    Array,
    Object,
    /// One event after another, with no brackets.
    Lines,
}

/// One list of events, and the members around it.
#[derive(Debug)]
pub struct Container {
    pub form: Form,
    /// Where the list of events starts, if the bytes reach that far.
    pub events: Option<usize>,
    /// The keys and values of the object form, `traceEvents` aside.
    members: Vec<(Range<usize>, Range<usize>)>,
    /// Where the members before the events stop making sense.
    damage: Option<usize>,
}

/// What follows a list of events.
pub struct Trailer {
    /// Where the list ends.
    start: usize,
    /// The remaining members of the object that holds the list.
    members: Vec<(Range<usize>, Range<usize>)>,
    /// Whether that object's closing brace was found.
    closes_object: bool,
    is_damaged: bool,
    /// Where something starts that is not a trace.
    unread: Option<usize>,
    /// The next document. It has `events`.
    pub next: Option<Container>,
}

impl Container {
    fn new(form: Form, events: Option<usize>) -> Self {
        Self { form, events, members: Vec::new(), damage: None }
    }

    /// The first document, or `None` if the bytes are not a trace.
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
            match (opener, json::token(bytes, at + 1).ok()?.0) {
                (b'{', b'"') | (b'[', b'{' | b',' | b'[') => return Self::read(bytes, at),
                (b'[', b']') if line == first => return Self::read(bytes, at),
                // Other JSON, or a web page, may well hold something like an event further down.
                (b'[', b'"') | (b'<', b'!' | b'h') => return None,
                _ => {}
            }
        }
        None
    }

    /// The document at `start`, which may lie inside further arrays or follow empty ones.
    fn read(bytes: &[u8], start: usize) -> Option<Self> {
        let brace = skip_brackets(bytes, start);
        match bytes.get(brace) {
            None => return Some(Self::new(Form::Array, Some(start))),
            Some(b'{') => {}
            Some(_) => return None,
        }
        let form = if bytes[start..brace].contains(&b'[') { Form::Array } else { Form::Lines };
        let list = || starts_with_event(bytes, brace).then(|| Self::new(form, Some(brace)));
        let mut object = Self::new(Form::Object, None);
        let read = object.read_members(bytes, brace + 1);
        let is_trace_key = |(key, _): &(Range<usize>, _)| TRACE_KEYS.contains(&&bytes[key.clone()]);
        match read {
            _ if object.events.is_some() => Some(object),
            Err(ParseError::Cut) if object.members.iter().any(is_trace_key) => Some(object),
            Err(ParseError::Cut) if form == Form::Lines => None,
            Err(_) if !object.has_member(bytes, "ph") && form == Form::Lines => {
                object.skip_damage(bytes, brace).or_else(list)
            }
            _ => list(),
        }
    }

    /// Finds the events by their key alone, when a member before them cannot be parsed.
    fn skip_damage(self, bytes: &[u8], brace: usize) -> Option<Self> {
        let near = &bytes[brace..bytes.len().min(brace + RECOGNISED_BYTES)];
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

    /// Takes the members that follow the events, and warns of what could not be read. The offsets
    /// count from `base` bytes into the file.
    pub fn close(&mut self, trailer: &mut Trailer, base: usize, warnings: &mut Warnings) {
        self.members.append(&mut trailer.members);
        if trailer.is_damaged || (self.form == Form::Object && !trailer.closes_object) {
            warnings.at(base + trailer.start, "what follows the events is cut short or damaged");
        } else if let Some(at) = trailer.unread {
            warnings.at(base + at, "what follows the end of the JSON was not read");
        }
    }

    /// Warns if members before the events were skipped.
    pub fn warn_of_damage(&self, base: usize, warnings: &mut Warnings) {
        if let Some(at) = self.damage {
            warnings.at(base + at, "the members before the events are damaged, and some were skipped");
        }
    }

    /// Warns, if this form needs it, that the file ends between two events.
    pub fn warn_of_open_list(&self, warnings: &mut Warnings) {
        if self.form == Form::Object {
            warnings.note("the file ends before its list of events does");
        }
    }

    /// Where the value of a member of the object form lies.
    pub fn member(&self, bytes: &[u8], wanted: &str) -> Option<Range<usize>> {
        let found = self.members.iter().find(|(key, _)| &bytes[key.clone()] == wanted.as_bytes());
        found.map(|(_, value)| value.clone())
    }

    fn has_member(&self, bytes: &[u8], wanted: &str) -> bool {
        self.member(bytes, wanted).is_some()
    }
}

impl Trailer {
    /// Reads on from the end of a list. It needs nothing from before, so any worker can do it.
    pub fn read(bytes: &[u8], start: usize) -> Self {
        let has_members = matches!(bytes.get(json::skip(bytes, start, b",")), Some(b'"' | b'}'));
        let mut object = Container::new(Form::Object, Some(start));
        let end = if has_members { object.read_members(bytes, start) } else { Ok(start) };
        let rest = end.ok().filter(|&end| skip_brackets(bytes, end) < bytes.len());
        let next = rest.and_then(|rest| Container::read(bytes, rest)).filter(|next| next.events.is_some());
        Self {
            start,
            members: object.members,
            closes_object: has_members && end.is_ok(),
            is_damaged: end.is_err(),
            unread: rest.filter(|_| next.is_none()).map(|rest| skip_brackets(bytes, rest)),
            next,
        }
    }
}

/// Steps over what may lie between two documents, the second one's byte order mark included.
fn skip_brackets(bytes: &[u8], at: usize) -> usize {
    json::skip(bytes, at, "[],\u{feff}".as_bytes())
}

fn starts_with_event(bytes: &[u8], start: usize) -> bool {
    let mut found = false;
    let first_few = start..bytes.len().min(start + FIRST_EVENT_WITHIN);
    // The clock is not chosen yet, so a time of any size will do.
    let clock = Clock { origin: 0, plausible: TimeRange::new(Nanos::MIN, Nanos::MAX) };
    EventList { clock, ..EventList::new(bytes) }.walk(first_few, &mut Warnings::default(), |event| {
        found = event.looks_like_event();
        if found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}
