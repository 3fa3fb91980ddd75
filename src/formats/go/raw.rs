//! Events in file order, with named arguments, from a mapped file or as they arrive.

use std::io::BufRead;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::action::Context;
use super::clock::Clock;
use super::layout::{Event, Layout, Sample};
use super::reader::GoReader;
use super::tables::{Names, Tables, read_frames};
use super::{HEADER_BYTES, Version, header, v1, v2};
use crate::formats::Visit;
use crate::formats::varint::Fault;
use crate::model::{Error, Field, RawEvent, Result, Track, Value, Warnings};

/// After damage, this much is searched at a time, with as much again in hand to check a find.
const SEARCH_BYTES: usize = 256 << 10;
/// Damage must not make the table of owners grow without bound.
const MAX_OWNERS: usize = 1 << 16;
const SKIPPED: &str = "bytes that are not trace data were skipped";

/// The tables of a file that has been scanned.
trait Dictionary {
    fn generation_numbered(&self, number: u64) -> Option<(Arc<Tables>, Clock)>;
    fn names_in<'a>(&'a self, tables: &'a Tables) -> Names<'a>;
}

impl<L: Layout> Dictionary for GoReader<L> {
    fn generation_numbered(&self, number: u64) -> Option<(Arc<Tables>, Clock)> {
        let position = self.generations.binary_search_by_key(&number, |generation| generation.number);
        position.ok().map(|position| (self.tables(position), self.clocks[position]))
    }

    fn names_in<'a>(&'a self, tables: &'a Tables) -> Names<'a> {
        self.names(tables)
    }
}

/// Turns decoded events into raw ones. Ranges of bytes count from the start of the item in hand.
pub struct Lister<'a> {
    pub version: Version,
    visit: Visit<'a>,
    is_stopped: bool,
    dictionary: Option<&'a dyn Dictionary>,
    tables: Option<Arc<Tables>>,
    /// Of the item in hand.
    offset: usize,
    clock: Option<Clock>,
    ticks_a_second: Option<u64>,
    first_event_ticks: Option<u64>,
    first_batch_ticks: Option<u64>,
    owner: u64,
    ticks: u64,
    context: Context,
    contexts: FxHashMap<u64, Context>,
    is_lost: bool,
    warnings: Warnings,
}

impl<'a> Lister<'a> {
    fn new(version: Version, offset: usize, visit: Visit<'a>) -> Self {
        Self {
            version,
            visit,
            is_stopped: false,
            dictionary: None,
            tables: None,
            offset,
            clock: None,
            ticks_a_second: None,
            first_event_ticks: None,
            first_batch_ticks: None,
            owner: 0,
            ticks: 0,
            context: Context::default(),
            contexts: FxHashMap::default(),
            is_lost: false,
            warnings: Warnings::default(),
        }
    }

    pub fn begin_batch(&mut self, generation: u64, owner: u64, ticks: u64) {
        if self.contexts.len() >= MAX_OWNERS {
            self.contexts.clear();
        }
        self.contexts.insert(self.owner, self.context);
        self.context = self.contexts.get(&owner).copied().unwrap_or_default();
        (self.owner, self.ticks) = (owner, ticks);
        self.first_batch_ticks.get_or_insert(ticks);
        if let Some((tables, clock)) =
            self.dictionary.and_then(|dictionary| dictionary.generation_numbered(generation))
        {
            (self.tables, self.clock) = (Some(tables), Some(clock));
        }
    }

    pub fn set_rate(&mut self, ticks_a_second: u64) {
        if self.dictionary.is_none() {
            (self.ticks_a_second, self.clock) = (Some(ticks_a_second), None);
        }
    }

    pub fn warn(&mut self, at: usize, cause: &'static str) {
        self.warnings.at(self.offset + at, cause);
    }

    /// An event that has no time, and numbers only.
    pub fn plain(&mut self, bytes: Range<usize>, name: &str, numbers: &[(&'static str, u64)]) {
        let fields: Vec<Field> =
            numbers.iter().map(|&(name, number)| (name.into(), value_of(number))).collect();
        self.emit(bytes, name, None, 0, &fields);
    }

    pub fn string(&mut self, bytes: Range<usize>, id: u64, text: &[u8]) {
        let fields = [("id".into(), Value::Unsigned(id)), ("text".into(), text_value(text))];
        self.emit(bytes, "String", None, 0, &fields);
    }

    /// `frames` starts with their count.
    pub fn stack(&mut self, bytes: Range<usize>, id: u64, frames: &[u8]) {
        let (tables, mut listed) = (self.tables.clone(), Vec::new());
        let names =
            self.dictionary.zip(tables.as_deref()).map(|(dictionary, tables)| dictionary.names_in(tables));
        let _ = read_frames(frames, &mut 0, |[pc, function, file, line]| {
            let [function, file] = [function, file].map(|id| string_value(names, id));
            listed.push(serde_json::json!({"pc": pc, "function": function, "file": file, "line": line}));
        });
        let fields = [("id".into(), Value::Unsigned(id)), ("frames".into(), Value::Json(listed.into()))];
        self.emit(bytes, "Stack", None, 0, &fields);
    }

    pub fn sample(&mut self, bytes: Range<usize>, sample: Sample) {
        let numbers = [("p", sample.processor), ("g", sample.goroutine), ("stack", sample.stack)];
        let fields = numbers.map(|(name, number)| (name.into(), value_of(number)));
        self.emit(bytes, "CPUSample", Some(sample.ticks), sample.goroutine, &fields);
    }

    /// `count` is how many numbers it has, and `message` the text that a log carries with it.
    pub fn timed<L: Layout>(
        &mut self,
        bytes: Range<usize>,
        event: &Event,
        count: usize,
        message: Option<&[u8]>,
    ) {
        let Some((name, arguments)) = L::spec(event.kind) else { return };
        self.ticks = self.ticks.wrapping_add(event.numbers[0]);
        let before = self.context.goroutine.unwrap_or(0);
        self.context.observe(L::action(event, self.version), self.owner, self.ticks);
        let goroutine = self.context.goroutine.filter(|&id| id != 0).unwrap_or(before);

        let tables =
            arguments.iter().any(|name| name.starts_with('$')).then(|| self.tables.clone()).flatten();
        let names =
            self.dictionary.zip(tables.as_deref()).map(|(dictionary, tables)| dictionary.names_in(tables));
        let mut fields = smallvec::SmallVec::<[Field; 6]>::new();
        for (&name, &number) in arguments.iter().zip(&event.numbers[1..count.min(event.numbers.len())]) {
            fields.push(match name.strip_prefix('$') {
                Some(name) => (name.into(), string_value(names, number)),
                None => (name.into(), value_of(number)),
            });
        }
        fields.extend(message.map(|message| ("message".into(), text_value(message))));
        if self.clock.is_none() && self.ticks_a_second.is_none() {
            fields.push(("ticks".into(), Value::Unsigned(self.ticks)));
        }
        self.emit(bytes, name, Some(self.ticks), goroutine, &fields);
    }

    fn emit(
        &mut self,
        bytes: Range<usize>,
        name: &str,
        ticks: Option<u64>,
        goroutine: u64,
        fields: &[Field],
    ) {
        if let (None, Some(ticks)) = (self.clock, ticks) {
            let origin = *self.first_event_ticks.get_or_insert(ticks);
            self.clock = self.ticks_a_second.map(|rate| Clock::new(origin, rate));
        }
        let event = RawEvent {
            offset: (self.offset + bytes.start) as u64,
            bytes: bytes.len() as u64,
            time: self.clock.zip(ticks).map(|(clock, ticks)| clock.signed_time(ticks)),
            track: if goroutine == 0 { Track::NONE } else { Track::thread(goroutine) },
            name,
            fields,
        };
        self.is_stopped = self.is_stopped || (self.visit)(&event).is_break();
    }

    /// Lists one item or skips some damage, and returns how many bytes that was. Zero asks for more.
    fn step<L: Layout>(&mut self, bytes: &[u8], is_last: bool) -> usize {
        let length = if self.is_lost {
            if bytes.len() < 2 * SEARCH_BYTES && !is_last {
                return 0;
            }
            let within = bytes.len().min(SEARCH_BYTES);
            let found = L::find_batch(&bytes[1..], within - 1, self.first_batch_ticks.unwrap_or(0));
            self.is_lost = found.is_none();
            found.map_or((within - 1).max(1), |start| start + 1)
        } else {
            match L::list(bytes, is_last, self) {
                Ok(length) => length,
                Err(Fault::Cut) if !is_last => 0,
                Err(Fault::Cut) => {
                    self.warn(0, "the file ends inside an event");
                    bytes.len()
                }
                Err(Fault::Invalid) => {
                    self.warn(0, SKIPPED);
                    self.is_lost = true;
                    return self.step::<L>(bytes, is_last);
                }
            }
        };
        self.offset += length;
        length
    }

    /// Like [`step`](Self::step), but also takes the header of each trace in the stream.
    fn step_in_stream(&mut self, bytes: &[u8], is_last: bool) -> Result<usize> {
        let is_first = self.offset == 0;
        let start = if is_first { header::find_first(bytes) } else { bytes.starts_with(b"g").then_some(0) };
        if start.map_or(is_first, |start| bytes.len() < start + HEADER_BYTES) && !is_last {
            return Ok(0);
        }
        let start = start.unwrap_or(0);
        let version =
            if is_first { Some(Version::read(&bytes[start..])?) } else { Version::at_start_of(bytes) };
        match version {
            Some(version) => {
                match (is_first, start) {
                    (true, 0) => {}
                    (true, _) => self.warn(0, SKIPPED),
                    (false, _) => self.warn(0, "another trace or snapshot follows, and may repeat events"),
                }
                self.begin_trace(version);
                self.offset += start + HEADER_BYTES;
                Ok(start + HEADER_BYTES)
            }
            None if self.version < Version::FIRST_V2 => Ok(self.step::<v1::V1>(bytes, is_last)),
            None => Ok(self.step::<v2::V2>(bytes, is_last)),
        }
    }

    fn begin_trace(&mut self, version: Version) {
        // In v1 the rate differs between machines, and comes last.
        self.ticks_a_second = (version >= Version::FIRST_V2).then_some(v2::V2::USUAL_TICKS_A_SECOND);
        (self.version, self.clock, self.first_event_ticks, self.first_batch_ticks) =
            (version, None, None, None);
        (self.context, self.contexts) = Default::default();
    }
}

/// The runtime writes -1 for "none".
fn value_of(number: u64) -> Value<'static> {
    if number == u64::MAX { Value::Signed(-1) } else { Value::Unsigned(number) }
}

fn text_value(text: &[u8]) -> Value<'_> {
    Value::Text(String::from_utf8_lossy(text))
}

/// The string, or its id where that is all there is.
fn string_value(names: Option<Names<'_>>, id: u64) -> Value<'_> {
    match names.and_then(|names| if id == 0 { Some(&[][..]) } else { names.text(id) }) {
        Some(text) => text_value(text),
        None => Value::Unsigned(id),
    }
}

pub fn list<L: Layout>(reader: &GoReader<L>, visit: Visit) {
    let mut lister = Lister { dictionary: Some(reader), ..Lister::new(reader.version, 0, visit) };
    let mut parts: Vec<_> = reader.generations.iter().map(|generation| generation.bytes.clone()).collect();
    parts.sort_by_key(|part| part.start);
    let (file, mut reported) = (reader.source.bytes(), 0);
    for part in parts {
        (lister.offset, lister.is_lost) = (lister.offset.max(part.start), false);
        while lister.offset < part.end && !lister.is_stopped {
            lister.step::<L>(&file[lister.offset..part.end], true);
            if lister.offset - reported >= SEARCH_BYTES {
                reader.source.consumed(lister.offset - std::mem::replace(&mut reported, lister.offset));
            }
        }
    }
}

/// Lists the events of a pipe as they arrive.
pub fn stream(input: &mut dyn BufRead, visit: Visit) -> Result<Warnings> {
    let (mut lister, mut pending) = (Lister::new(Version::default(), 0, visit), Vec::new());
    loop {
        let arrived = input.fill_buf().map_err(Error::io("cannot read it"))?;
        let (length, is_last) = (arrived.len(), arrived.is_empty());
        pending.extend_from_slice(arrived);
        input.consume(length);
        let mut done = 0;
        while done < pending.len() && !lister.is_stopped {
            match lister.step_in_stream(&pending[done..], is_last)? {
                0 => break,
                length => done += length,
            }
        }
        pending.drain(..done);
        if is_last || lister.is_stopped {
            return Ok(lister.warnings);
        }
    }
}
