//! The syntax of the event array: one event a line.

use std::io::Write;

use crate::export::output::write_failed;
use crate::model::{Cache, Nanos, Result, Value};
use crate::report::json;

const RECENT_THREADS: usize = 1024;

/// The `pid` and `tid` that an event is shown under.
#[derive(Clone, Copy, Debug, Default)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
}

/// What stands between the quotes of a JSON string.
#[derive(Clone, Copy)]
pub struct Escaped<'a>(pub &'a [u8]);

/// The text `","pid":N,"tid":N`, padded to a fixed size so that copying it needs no call to `memcpy`.
#[derive(Clone, Copy)]
struct ThreadText {
    padded: [u8; 40],
    length: usize,
}

impl ThreadText {
    #[cold]
    fn of(Thread { pid, tid }: Thread) -> Self {
        let mut text = br#"","pid":"#.to_vec();
        json::integer(&mut text, pid);
        text.extend_from_slice(br#","tid":"#);
        json::integer(&mut text, tid);
        let mut padded = [0; _];
        padded[..text.len()].copy_from_slice(&text);
        Self { padded, length: text.len() }
    }
}

/// Some elements of the `traceEvents` array, until they are written out.
pub struct Events {
    bytes: Vec<u8>,
    /// Whether the next one is the array's first, which has no comma before it.
    is_first: bool,
    recent_threads: Cache<u64, ThreadText, RECENT_THREADS>,
}

/// An event that takes more keys until it [`end`](Self::end)s.
#[must_use]
pub struct Event<'a> {
    line: &'a mut Vec<u8>,
    /// Whether its `args` object is open.
    has_arguments: bool,
}

impl Default for Events {
    fn default() -> Self {
        let recent_threads = Cache::new(0, ThreadText::of(Thread::default()));
        Self { bytes: Vec::new(), is_first: false, recent_threads }
    }
}

impl Events {
    /// Opens the file's object and the array.
    pub fn first() -> Self {
        Self { bytes: br#"{"traceEvents":["#.into(), is_first: true, ..Self::default() }
    }

    #[inline]
    pub fn add(&mut self, phase: u8, name: Escaped, thread: Thread) -> Event<'_> {
        let line = &mut self.bytes;
        if !std::mem::take(&mut self.is_first) {
            line.push(b',');
        }
        let mut head = *b"\n{\"ph\":\"?\",\"name\":\"";
        head[8] = phase;
        line.extend_from_slice(&head);
        line.extend_from_slice(name.0);
        let key = u64::from(thread.pid) << 32 | u64::from(thread.tid);
        let (thread, start) =
            (self.recent_threads.get_or_insert_with(key, || ThreadText::of(thread)), line.len());
        line.extend_from_slice(&thread.padded);
        line.truncate(start + thread.length);
        Event { line, has_arguments: false }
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
    /// Adds text as it is, such as a whole member with the comma before it.
    #[inline(always)]
    pub fn raw(self, text: &str) -> Self {
        self.line.extend_from_slice(text.as_bytes());
        self
    }

    #[inline(always)]
    pub fn id(self, id: u64) -> Self {
        self.number(r#","id":"#, id)
    }

    pub fn weight(self, weight: u64) -> Self {
        self.number(r#","weight":"#, weight)
    }

    #[inline(always)]
    pub fn time(self, time: Nanos) -> Self {
        self.microseconds(r#","ts":"#, time)
    }

    #[inline(always)]
    pub fn duration(self, duration: Nanos) -> Self {
        self.microseconds(r#","dur":"#, duration)
    }

    /// Adds `cat`, unless the category is empty. It must need no escapes.
    #[inline(always)]
    pub fn category(self, category: &str) -> Self {
        if category.is_empty() { self } else { self.raw(r#","cat":""#).raw(category).raw("\"") }
    }

    #[inline(always)]
    pub fn stack(self, frame: Option<u32>) -> Self {
        match frame {
            Some(frame) => self.number(r#","sf":"#, frame.into()),
            None => self,
        }
    }

    /// Adds to `args`. Only further arguments may follow.
    pub fn argument(mut self, key: &str, value: &Value) -> Self {
        self.begin_argument();
        json::string(self.line, key);
        self.line.push(b':');
        json::value(self.line, value);
        self
    }

    /// The same for a key that needs no escapes.
    #[inline(always)]
    pub fn text_argument(mut self, key: &str, text: Escaped) -> Self {
        self.begin_argument();
        let event = self.raw("\"").raw(key).raw(r#"":""#);
        event.line.extend_from_slice(text.0);
        event.raw("\"")
    }

    #[inline]
    pub fn end(self) {
        if self.has_arguments {
            self.line.push(b'}');
        }
        self.line.push(b'}');
    }

    #[inline(always)]
    fn number(self, key: &str, number: u64) -> Self {
        let event = self.raw(key);
        json::integer(event.line, number);
        event
    }

    /// The time is exact to the nanosecond.
    #[inline(always)]
    fn microseconds(self, key: &str, time: Nanos) -> Self {
        let (event, nanos) = (self.number(key, time as u64 / 1000), (time as u64 % 1000) as u32);
        if nanos != 0 {
            let digit = |unit: u32| b'0' + (nanos / unit % 10) as u8;
            event.line.extend_from_slice(&[b'.', digit(100), digit(10), digit(1)]);
        }
        event
    }

    #[inline(always)]
    fn begin_argument(&mut self) {
        match std::mem::replace(&mut self.has_arguments, true) {
            true => self.line.push(b','),
            false => self.line.extend_from_slice(br#","args":{"#),
        }
    }
}
