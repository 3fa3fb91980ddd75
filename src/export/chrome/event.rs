//! The syntax of the event array: one event a line.

use std::io::Write;

use crate::export::output::write_failed;
use crate::model::{Nanos, Result, Value};
use crate::report::json;

/// The `pid` and `tid` that an event is shown under.
#[derive(Clone, Copy, Debug, Default)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
}

/// Text as a JSON string, with its quotes and escapes.
#[derive(Clone, Copy)]
pub struct Quoted<'a>(pub &'a [u8]);

/// Some elements of the `traceEvents` array, until they are written out.
#[derive(Default)]
pub struct Events {
    bytes: Vec<u8>,
    /// Whether the next one is the array's first, which has no comma before it.
    is_first: bool,
}

/// An event that takes more keys until it [`end`](Self::end)s.
#[must_use]
pub struct Event<'a> {
    line: &'a mut Vec<u8>,
    /// Whether its `args` object is open.
    has_arguments: bool,
}

impl Events {
    /// Opens the file's object and the array.
    pub fn first() -> Self {
        Self { bytes: br#"{"traceEvents":["#.into(), is_first: true }
    }

    #[inline]
    pub fn add(&mut self, phase: u8, name: Quoted, thread: Thread) -> Event<'_> {
        if !std::mem::take(&mut self.is_first) {
            self.bytes.push(b',');
        }
        self.bytes.extend_from_slice(b"\n{\"ph\":\"");
        self.bytes.extend_from_slice(&[phase, b'"']);
        let event = Event { line: &mut self.bytes, has_arguments: false };
        event.text("name", name).number("pid", thread.pid.into()).number("tid", thread.tid.into())
    }

    /// How many bytes wait to be written.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn flush(&mut self, out: &mut dyn Write) -> Result<()> {
        out.write_all(&self.bytes).map_err(write_failed)?;
        self.bytes.clear();
        Ok(())
    }
}

impl Event<'_> {
    #[inline(always)]
    pub fn text(mut self, key: &str, text: Quoted) -> Self {
        self.key(key).extend_from_slice(text.0);
        self
    }

    /// Adds one of the format's own words, which need no escapes.
    #[inline(always)]
    pub fn word(mut self, key: &str, word: &str) -> Self {
        let line = self.key(key);
        line.push(b'"');
        line.extend_from_slice(word.as_bytes());
        line.push(b'"');
        self
    }

    #[inline(always)]
    pub fn number(mut self, key: &str, number: u64) -> Self {
        json::integer(self.key(key), number);
        self
    }

    /// Adds a time in microseconds, exact to the nanosecond.
    #[inline(always)]
    pub fn time(mut self, key: &str, time: Nanos) -> Self {
        microseconds(self.key(key), time);
        self
    }

    /// Adds `cat`, unless the category is empty.
    #[inline]
    pub fn category(self, category: &str) -> Self {
        if category.is_empty() { self } else { self.word("cat", category) }
    }

    #[inline]
    pub fn stack(self, frame: Option<u32>) -> Self {
        match frame {
            Some(frame) => self.number("sf", frame.into()),
            None => self,
        }
    }

    /// Adds to `args`. Only further arguments may follow.
    pub fn argument(mut self, key: &str, value: &Value) -> Self {
        json::value(self.argument_key(key), value);
        self
    }

    #[inline]
    pub fn text_argument(mut self, key: &str, text: Quoted) -> Self {
        self.argument_key(key).extend_from_slice(text.0);
        self
    }

    #[inline]
    pub fn end(self) {
        if self.has_arguments {
            self.line.push(b'}');
        }
        self.line.push(b'}');
    }

    #[inline(always)]
    fn key(&mut self, key: &str) -> &mut Vec<u8> {
        self.line.extend_from_slice(b",\"");
        self.line.extend_from_slice(key.as_bytes());
        self.line.extend_from_slice(b"\":");
        self.line
    }

    #[inline]
    fn argument_key(&mut self, key: &str) -> &mut Vec<u8> {
        match std::mem::replace(&mut self.has_arguments, true) {
            true => self.line.push(b','),
            false => self.key("args").push(b'{'),
        }
        json::string(self.line, key);
        self.line.push(b':');
        self.line
    }
}

fn microseconds(line: &mut Vec<u8>, time: Nanos) {
    json::integer(line, time / 1000);
    if time % 1000 != 0 {
        let digit = |unit: Nanos| b'0' + (time / unit % 10) as u8;
        line.extend_from_slice(&[b'.', digit(100), digit(10), digit(1)]);
    }
}
