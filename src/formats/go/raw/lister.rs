//! Turns decoded events into [`RawEvent`]s, with named arguments, a time and a goroutine.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::formats::Visit;
use crate::formats::go::action::OwnerContext;
use crate::formats::go::clock::Clock;
use crate::formats::go::encoding::{Encoding, Event, Sample};
use crate::formats::go::header::Version;
use crate::formats::go::tables::{Resolver, Tables, read_frames};
use crate::formats::go::trace::GoTrace;
use crate::formats::go::v2::V2;
use crate::model::{Field, RawEvent, Track, Value, Warnings};

/// Damage must not make the table of owners grow without bound.
const MAX_OWNERS: usize = 1 << 16;

/// Passes raw events to a visitor. Its methods take ranges of bytes that count from `offset`.
pub struct Lister<'a> {
    pub version: Version,
    visit: Visit<'a>,
    /// Whether the visitor has asked to stop.
    pub is_stopped: bool,
    /// The scanned trace, which gives strings and clocks. A pipe has none.
    trace: Option<&'a GoTrace>,
    tables: Option<Arc<Tables>>,
    /// The offset in the file of the item that is being listed.
    pub offset: usize,
    clock: Option<Clock>,
    ticks_per_second: Option<u64>,
    first_event_ticks: Option<u64>,
    pub first_batch_ticks: Option<u64>,
    owner: u64,
    ticks: u64,
    context: OwnerContext,
    /// The contexts of the other owners, for when their next batches come.
    contexts: FxHashMap<u64, OwnerContext>,
    /// Whether damage was met, and the next batch has yet to be found.
    pub is_resyncing: bool,
    pub warnings: Warnings,
}

impl<'a> Lister<'a> {
    pub fn new(trace: Option<&'a GoTrace>, visit: Visit<'a>) -> Self {
        Self {
            version: trace.map(|trace| trace.version).unwrap_or_default(),
            visit,
            is_stopped: false,
            trace,
            tables: None,
            offset: 0,
            clock: None,
            ticks_per_second: None,
            first_event_ticks: None,
            first_batch_ticks: None,
            owner: 0,
            ticks: 0,
            context: OwnerContext::default(),
            contexts: FxHashMap::default(),
            is_resyncing: false,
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
        if let Some(trace) = self.trace
            && let Ok(position) = trace.generations.binary_search_by_key(&generation, |known| known.number)
        {
            (self.tables, self.clock) = (Some(trace.tables(position)), Some(trace.clocks[position]));
        }
    }

    /// Takes the clock's rate from a pipe. A scanned trace already has its clocks.
    pub fn set_rate(&mut self, ticks_per_second: u64) {
        if self.trace.is_none() {
            (self.ticks_per_second, self.clock) = (Some(ticks_per_second), None);
        }
    }

    pub fn warn(&mut self, at: usize, cause: &'static str) {
        self.warnings.at(self.offset + at, cause);
    }

    /// Lists an event that has no time, and only numbers for arguments.
    pub fn untimed(&mut self, bytes: Range<usize>, name: &str, numbers: &[(&'static str, u64)]) {
        let fields: Vec<Field> =
            numbers.iter().map(|&(name, number)| (name.into(), value_of(number))).collect();
        self.emit(bytes, name, None, 0, &fields);
    }

    pub fn string(&mut self, bytes: Range<usize>, id: u64, text: &[u8]) {
        let fields = [("id".into(), Value::Unsigned(id)), ("text".into(), text_value(text))];
        self.emit(bytes, "String", None, 0, &fields);
    }

    /// Lists a stack. `frames` starts with their count.
    pub fn stack(&mut self, bytes: Range<usize>, id: u64, frames: &[u8]) {
        let (tables, mut listed) = (self.tables.clone(), Vec::new());
        let names = self.resolver(tables.as_deref());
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

    /// Lists an event that has `count` arguments. `message` is the text that follows a v1 log.
    pub fn timed<E: Encoding>(
        &mut self,
        bytes: Range<usize>,
        event: &Event,
        count: usize,
        message: Option<&[u8]>,
    ) {
        let Some((name, arguments)) = E::spec(event.kind) else { return };
        self.ticks = self.ticks.wrapping_add(event.args[0]);
        let before = self.context.goroutine.unwrap_or(0);
        self.context.observe(E::action(event, self.version), self.owner, self.ticks);
        let goroutine = self.context.goroutine.filter(|&id| id != 0).unwrap_or(before);

        let tables =
            arguments.iter().any(|name| name.starts_with('$')).then(|| self.tables.clone()).flatten();
        let names = self.resolver(tables.as_deref());
        let mut fields = smallvec::SmallVec::<[Field; 6]>::new();
        for (&name, &number) in arguments.iter().zip(&event.args[1..count.min(event.args.len())]) {
            fields.push(match name.strip_prefix('$') {
                Some(name) => (name.into(), string_value(names, number)),
                None => (name.into(), value_of(number)),
            });
        }
        fields.extend(message.map(|message| ("message".into(), text_value(message))));
        if self.clock.is_none() && self.ticks_per_second.is_none() {
            fields.push(("ticks".into(), Value::Unsigned(self.ticks)));
        }
        self.emit(bytes, name, Some(self.ticks), goroutine, &fields);
    }

    fn resolver<'t>(&self, tables: Option<&'t Tables>) -> Option<Resolver<'t>>
    where
        'a: 't,
    {
        Some(self.trace?.resolver(tables?))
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
            self.clock = self.ticks_per_second.map(|rate| Clock::new(origin, rate));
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

    /// Forgets the previous trace of a pipe.
    pub fn begin_trace(&mut self, version: Version) {
        // In v1 the rate differs between machines, and comes last.
        self.ticks_per_second = (!version.is_v1()).then_some(V2::DEFAULT_TICKS_PER_SECOND);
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

/// The string with this id, or the id itself if there is no table to look in.
fn string_value(names: Option<Resolver<'_>>, id: u64) -> Value<'_> {
    match names.and_then(|names| if id == 0 { Some(&[][..]) } else { names.text(id) }) {
        Some(text) => text_value(text),
        None => Value::Unsigned(id),
    }
}
