//! A scanned recording.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::chunk::{self, Record};
use super::constants::{Constants, NATIVE_THREAD, Pools, VIRTUAL_THREAD};
use super::event::{EXECUTION_SAMPLE, Role};
use super::fields;
use super::replay::{Learnt, Replay};
use super::scan::{CounterValue, HEAP, JVM_LOAD, MACHINE_LOAD, Recording};
use crate::formats::sink::Sink;
use crate::formats::{Metrics, Reader, ScanContext, SpanTotals, Totals, TrackName, Unit, Visit};
use crate::model::{
    Cache, EventType, Field, Kind, RawEvent, Result, Span, Symbols, TimeRange, Track, TrackClass, TrackFacts,
    Value, parallel,
};
use crate::source::Source;

/// How many chunks' pools stay indexed. Slices are mostly replayed in order, and a file may have thousands of chunks.
const POOLS_KEPT: usize = 8;

pub struct JfrReader {
    source: Arc<Source>,
    symbols: Arc<Symbols>,
    recording: Recording,
    /// By the position of the chunk.
    recent_pools: Mutex<Cache<u64, Arc<Pools>, POOLS_KEPT>>,
    learnt: Learnt,
}

impl JfrReader {
    pub fn new(context: &ScanContext, recording: Recording) -> Self {
        let (source, symbols) = (Arc::clone(&context.source), Arc::clone(&context.symbols));
        let recent_pools = Mutex::new(Cache::new(u64::MAX, Arc::default()));
        Self { source, symbols, recording, recent_pools, learnt: Learnt::default() }
    }

    fn with_constants<T>(&self, position: usize, work: impl FnOnce(Constants) -> T) -> T {
        let (file, chunk) = (self.source.bytes(), &self.recording.chunks[position]);
        let known = self.recent_pools.lock().get(position as u64).cloned();
        let pools = known.unwrap_or_else(|| {
            let pools = Arc::new(Pools::read(file, &chunk.classes.schema, &chunk.checkpoints));
            self.recent_pools.lock().insert(position as u64, Arc::clone(&pools));
            pools
        });
        work(Constants { file, schema: &chunk.classes.schema, pools: &pools })
    }

    /// How many of a chunk's waits for a monitor in `range` each thread was the previous owner of.
    fn previous_owners(&self, position: usize, range: TimeRange) -> Vec<(String, u64)> {
        let (chunk, mut waits) = (&self.recording.chunks[position], FxHashMap::<u64, u64>::default());
        let owner = |record: Record| {
            let decoder = chunk.classes.decoder(&record).filter(|it| it.role == Role::MonitorEnter)?;
            let event = decoder.decode(&chunk.classes.schema, &record)?;
            let TimeRange { start, end } = event.range(&chunk.header)?;
            let wait = TimeRange::new(self.recording.elapsed(start), self.recording.elapsed(end));
            wait.overlaps(range).then_some(event.details()[1])
        };
        let records = chunk::records(self.source.bytes(), chunk.monitor_waits.clone());
        records.filter_map(owner).for_each(|key| *waits.entry(key).or_default() += 1);
        self.source.consumed(chunk.monitor_waits.len());
        if waits.is_empty() {
            return Vec::new();
        }
        self.with_constants(position, |constants| {
            waits.into_iter().filter_map(|(key, count)| Some((constants.thread(key)?.name, count))).collect()
        })
    }

    fn list(&self, position: usize, constants: Constants, visit: Visit) -> ControlFlow<()> {
        let (chunk, mut threads, mut methods) =
            (&self.recording.chunks[position], FxHashMap::default(), FxHashMap::default());
        let mut stacks = FxHashMap::<u64, Option<serde_json::Value>>::default();
        for record in chunk::records(constants.file, chunk.header.records.clone()) {
            self.source.consumed(record.end() - record.offset);
            let Some(decoder) = chunk.classes.decoder(&record) else { continue };
            let Some(event) = decoder.decode(constants.schema, &record) else { continue };
            let (class, thread, stack) =
                (&constants.schema.classes[decoder.class], event.thread_key(), event.stack_key());
            let mut fields = fields::of_event(class, record.body, &chunk.header, constants);
            let stack = stacks.entry(stack).or_insert_with(|| {
                let frames = constants.frames(stack, &self.symbols, &mut methods)?;
                Some(frames.into_iter().map(|frame| self.symbols.frame_text(frame)).collect())
            });
            fields.extend(stack.clone().map(|stack| ("stack".into(), Value::Json(stack))));
            visit(&RawEvent {
                offset: record.offset as u64,
                bytes: (record.end() - record.offset) as u64,
                time: event.range(&chunk.header).map(|range| self.recording.elapsed(range.start)),
                track: *threads
                    .entry(thread)
                    .or_insert_with(|| constants.thread(thread).map_or(Track::NONE, |it| it.track)),
                name: &class.name,
                fields: &fields,
            })?;
        }
        ControlFlow::Continue(())
    }
}

impl Reader for JfrReader {
    fn replay(&self, slice: usize, sink: &mut Sink) -> Result<()> {
        let recording = &self.recording;
        let Some((position, records)) = recording.slices.get(slice) else {
            for &CounterValue { time, track, level } in &recording.counters {
                let slot = sink.slot(track);
                sink.enter(slot, Span::counter(track, recording.elapsed(time), level));
            }
            return Ok(());
        };
        self.with_constants(*position, |constants| {
            if let Some(offset) = constants.pools.damage.filter(|offset| records.contains(offset)) {
                sink.warnings().at(offset, "a checkpoint is damaged, so some names and stacks are missing");
            }
            let chunk = (recording, &recording.chunks[*position]);
            let mut replay = Replay::new(chunk, constants, &self.symbols, &self.learnt, sink);
            for record in chunk::records(constants.file, records.clone()) {
                replay.record(&record);
            }
        });
        Ok(())
    }

    fn raw_events(&self, visit: Visit) {
        let mut chunks = 0..self.recording.chunks.len();
        let _ = chunks
            .try_for_each(|chunk| self.with_constants(chunk, |constants| self.list(chunk, constants, visit)));
    }

    fn event_name(&self, event: EventType) -> String {
        self.recording.event_names[event.0 as usize].clone()
    }

    fn track_name(&self, track: Track, facts: &TrackFacts) -> TrackName {
        let named = |name: &str, unit| TrackName { name: name.into(), unit, ..TrackName::default() };
        let number = track.id() & !(NATIVE_THREAD | VIRTUAL_THREAD);
        match track {
            HEAP => named("heap", Unit::Bytes),
            JVM_LOAD => named("JVM CPU %", Unit::Count),
            MACHINE_LOAD => named("machine CPU %", Unit::Count),
            _ if track.is(TrackClass::Thread) => TrackName {
                id: if track.id() & NATIVE_THREAD == 0 { number.to_string() } else { format!("os{number}") },
                ..named(&self.symbols.text(facts.name), Unit::Count)
            },
            _ => named("JVM", Unit::Count),
        }
    }

    fn os_thread_id(&self, track: Track) -> Option<u32> {
        self.learnt.os_thread_ids.read().get(&track).copied()
    }

    fn arguments(&self, span: &Span) -> Vec<Field<'static>> {
        let (chunks, offset) = (&self.recording.chunks, span.end_value as usize);
        let decode = || {
            let position =
                chunks.partition_point(|chunk| chunk.header.records.start <= offset).checked_sub(1)?;
            let (chunk, record) = (&chunks[position], Record::at(self.source.bytes(), offset)?);
            let class = &chunk.classes.schema.classes[chunk.classes.decoder(&record)?.class];
            self.source.consumed(record.end() - offset);
            Some(self.with_constants(position, |constants| {
                fields::of_event(class, record.body, &chunk.header, constants)
            }))
        };
        decode().into_iter().flatten().filter(|(name, _)| name != "duration_ns").collect()
    }

    fn metrics(&self, totals: &Totals) -> Metrics {
        let mut durations = BTreeMap::<&str, SpanTotals>::new();
        let mut self_samples = BTreeMap::<Arc<str>, u64>::new();
        let (mut samples, event_types) = (0, self.learnt.event_types.read());
        for (key, stats) in totals.tally.iter() {
            let Some(event) = event_types.get(&(key.kind, key.label)) else { continue };
            let class = &*self.recording.event_names[event.0 as usize];
            if class == EXECUTION_SAMPLE {
                samples += stats.count();
                if let Some(innermost) = self.symbols.frames(key.stack).first() {
                    *self_samples.entry(self.symbols.text(innermost.function)).or_default() += stats.count();
                }
            } else if !key.kind.is_moment() && key.kind != Kind::Gap {
                durations.entry(class).or_default().add(&stats);
            }
        }
        let mut previous_owners = BTreeMap::<String, u64>::new();
        let chunks = 0..self.recording.chunks.len();
        for (owner, waits) in
            parallel::map(chunks, |chunk| self.previous_owners(chunk, totals.range)).into_iter().flatten()
        {
            *previous_owners.entry(owner).or_default() += waits;
        }
        let jfr = Metrics::default()
            .with("chunks", self.recording.chunks.len() as u64)
            .with("durations", Metrics::from_iter(durations))
            .with("self_samples", Metrics::from_iter(self_samples))
            .with("previous_owners", Metrics::from_iter(previous_owners));
        Metrics::default().with("samples", samples).with("jfr", jfr)
    }
}
