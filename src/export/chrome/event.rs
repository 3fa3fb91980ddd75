//! The syntax of the event array: one event a line.

use std::io::Write;

use crate::export::output::write_failed;
use crate::model::{Field, Nanos, Result};
use crate::report::json;

/// The `pid` and `tid` that an event is shown under.
#[derive(Clone, Copy, Debug, Default)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
}

/// Writes the `traceEvents` array.
pub struct Events<'a> {
    out: &'a mut dyn Write,
    line: Vec<u8>,
    is_first: bool,
}

/// An event that takes more keys until it [`end`](Self::end)s.
#[must_use]
pub struct Event<'a> {
    out: &'a mut dyn Write,
    line: &'a mut Vec<u8>,
}

impl<'a> Events<'a> {
    pub fn begin(out: &'a mut dyn Write) -> Result<Self> {
        out.write_all(br#"{"traceEvents":["#).map_err(write_failed)?;
        Ok(Self { out, line: Vec::new(), is_first: true })
    }

    pub fn add(&mut self, phase: &str, name: &str, thread: Thread) -> Event<'_> {
        self.line.clear();
        if !std::mem::take(&mut self.is_first) {
            self.line.push(b',');
        }
        self.line.extend_from_slice(b"\n{\"ph\":");
        json::string(&mut self.line, phase);
        let event = Event { out: self.out, line: &mut self.line };
        event.text("name", name).number("pid", thread.pid.into()).number("tid", thread.tid.into())
    }

    /// Closes the array. The object around it stays open.
    pub fn end(self) -> Result<&'a mut dyn Write> {
        self.out.write_all(b"\n]").map_err(write_failed)?;
        Ok(self.out)
    }
}

impl Event<'_> {
    #[inline]
    pub fn text(mut self, key: &str, text: &str) -> Self {
        json::string(self.key(key), text);
        self
    }

    #[inline]
    pub fn number(mut self, key: &str, number: u64) -> Self {
        json::integer(self.key(key), number);
        self
    }

    /// Adds a time in microseconds, exact to the nanosecond.
    #[inline]
    pub fn time(mut self, key: &str, time: Nanos) -> Self {
        let line = self.key(key);
        json::integer(line, time / 1000);
        if time % 1000 != 0 {
            let digit = |unit: Nanos| b'0' + (time / unit % 10) as u8;
            line.extend_from_slice(&[b'.', digit(100), digit(10), digit(1)]);
        }
        self
    }

    /// Adds `cat`, unless the category is empty.
    pub fn category(self, category: &str) -> Self {
        if category.is_empty() { self } else { self.text("cat", category) }
    }

    pub fn stack(self, frame: Option<u32>) -> Self {
        match frame {
            Some(frame) => self.number("sf", frame.into()),
            None => self,
        }
    }

    /// Adds `args`, unless there are no fields.
    pub fn arguments(mut self, fields: &[Field]) -> Self {
        if !fields.is_empty() {
            json::object(self.key("args"), fields);
        }
        self
    }

    pub fn end(self) -> Result<()> {
        self.line.push(b'}');
        self.out.write_all(self.line).map_err(write_failed)
    }

    #[inline]
    fn key(&mut self, key: &str) -> &mut Vec<u8> {
        self.line.extend_from_slice(b",\"");
        self.line.extend_from_slice(key.as_bytes());
        self.line.extend_from_slice(b"\":");
        self.line
    }
}
