//! A scanned Go trace of either layout.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io::Write;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::action::{Action, Level, Status};
use super::clock::Clock;
use super::generation::{Contents, Generation, TablePlaces, TimeSlice};
use super::layout::Layout;
use super::merge::{self, Cursor};
use super::reasons::Reasons;
use super::rewrite::Numberings;
use super::scheduler::{Scheduler, Setting, level_track};
use super::tables::{Names, Tables};
use super::{Version, listing, present, raw, rewrite, v2};
use crate::formats::sink::Sink;
use crate::formats::{
    Generations, Input, Metrics, Reader, ScanContext, TableEntries, Totals, TraceMeta, TrackName, Visit,
    Vocabulary,
};
use crate::model::{
    Error, EventType, Field, Label, Nanos, Progress, Result, Span, StackId, Symbols, TimeRange, Track,
    TrackClass, TrackFacts, Warnings,
};
use crate::source::Source;

/// How many generations' tables stay built when no replay is using them.
const TABLES_KEPT: usize = 4;

/// What is worked out about a generation when it is first needed.
#[derive(Default)]
struct Derived {
    tables: Mutex<Weak<Tables>>,
    /// By thread, the goroutine that another thread said was in a system call on it.
    in_syscall: OnceLock<FxHashMap<u64, u64>>,
}

pub struct GoReader<L> {
    pub(super) source: Arc<Source>,
    pub(super) version: Version,
    pub(super) generations: Vec<Generation>,
    /// One a generation.
    pub(super) clocks: Vec<Clock>,
    pub(super) duration: Nanos,
    pub(super) numberings: Arc<Mutex<Numberings>>,
    symbols: Arc<Symbols>,
    reasons: Reasons,
    derived: Vec<Derived>,
    kept_tables: Mutex<VecDeque<Arc<Tables>>>,
    slices: Vec<TimeSlice>,
    listing_end: u64,
    layout: PhantomData<fn(L)>,
}

pub fn open<L: Layout>(
    context: &ScanContext,
    contents: Contents,
    numberings: Arc<Mutex<Numberings>>,
) -> Result<Input> {
    let Contents { version, generations, clock_snapshot, listing_end, mut warnings, .. } = contents;
    if version > Version::NEWEST {
        warnings.note(format!(
            "the format of Go {version} is unknown, and was read as that of {}",
            Version::NEWEST
        ));
    }
    let file = context.source.bytes();
    let Some(first) = generations.iter().find_map(|generation| first_ticks::<L>(file, generation)) else {
        return Err(Error::malformed(
            format!("the Go {version} trace has no events before it ends"),
            file.len(),
        ));
    };
    let ticks_a_second = generations.iter().find_map(|generation| generation.ticks_a_second);
    let mut clock = Clock::new(first, ticks_a_second.unwrap_or(L::USUAL_TICKS_A_SECOND));
    let next_clock = |generation: &Generation| {
        clock = generation.ticks_a_second.map_or(clock, |rate| clock.continued(generation.first_base, rate));
        clock
    };
    let clocks: Vec<Clock> = generations.iter().map(next_clock).collect();
    let end =
        |(generation, clock): (_, &Clock)| Some(clock.time(last_ticks::<L>(file, generation, version)?));
    // Neighbouring generations overlap a little.
    let duration = generations.iter().zip(&clocks).rev().filter_map(end).take(2).max().unwrap_or(0);
    let cut = |(position, generation): (usize, &Generation)| generation.slices(position, context.slice_bytes);
    let (slices, sizes) = generations.iter().enumerate().flat_map(cut).unzip();
    let mut properties =
        Vec::from_iter(ticks_a_second.map(|rate| ("ticks a second".into(), rate.to_string())));
    if !L::BATCHED_BY_PROCESSOR {
        properties.push(("generations".into(), generations.len().to_string()));
    }
    let meta = TraceMeta {
        version: version.to_string(),
        title: format!("Go {version}"),
        duration,
        clocks: clock_snapshot
            .map(|(ticks, read)| read.rewound(clocks[0].signed_time(ticks)))
            .unwrap_or_default(),
        slices: sizes,
        vocabulary: Vocabulary { thread: "goroutine", processor: "processor", span: "region", task: "task" },
        heap: level_track(Level::Heap),
        heap_goal: level_track(Level::HeapGoal),
        processor_limit: level_track(Level::ProcessorLimit),
        properties,
        warnings,
        ..TraceMeta::default()
    };
    let reader = GoReader::<L> {
        source: Arc::clone(&context.source),
        symbols: Arc::clone(&context.symbols),
        reasons: Reasons::new(&context.symbols),
        derived: generations.iter().map(|_| Derived::default()).collect(),
        kept_tables: Mutex::default(),
        duration: meta.duration,
        layout: PhantomData,
        version,
        generations,
        clocks,
        slices,
        listing_end,
        numberings,
    };
    Ok(context.input(meta, reader))
}

fn sample_ticks<L: Layout>(file: &[u8], generation: &Generation) -> Vec<u64> {
    let mut ticks = Vec::new();
    for batch in &generation.samples {
        if batch.ticks.end == u64::MAX {
            L::samples(&file[..batch.body.end], batch.body.start, &mut |sample| ticks.push(sample.ticks));
        } else {
            ticks.extend([batch.ticks.start, batch.ticks.end - 1]);
        }
    }
    ticks
}

fn first_ticks<L: Layout>(file: &[u8], generation: &Generation) -> Option<u64> {
    let first = |stream: &Range<usize>| {
        let mut cursor = Cursor::<L>::new(file, &generation.batches[stream.clone()]);
        cursor.advance(&(0..0), &mut Warnings::default()).then_some(cursor.ticks)
    };
    generation.streams.iter().filter_map(first).chain(sample_ticks::<L>(file, generation)).min()
}

fn last_ticks<L: Layout>(file: &[u8], generation: &Generation, version: Version) -> Option<u64> {
    let last = |stream: &Range<usize>| {
        generation.batches[stream.clone()]
            .iter()
            .rev()
            .find_map(|batch| merge::ending::<L>(file, batch, version).ticks)
    };
    generation
        .streams
        .par_iter()
        .filter_map(last)
        .max()
        .max(sample_ticks::<L>(file, generation).into_iter().max())
}

impl<L: Layout> GoReader<L> {
    /// Of the generation at this position.
    pub(super) fn tables(&self, generation: usize) -> Arc<Tables> {
        let mut built = self.derived[generation].tables.lock();
        if let Some(tables) = built.upgrade() {
            return tables;
        }
        let tables = Arc::new(match &self.generations[generation].tables {
            TablePlaces::Batches(bodies) => v2::read_tables(self.source.bytes(), bodies),
            TablePlaces::Listed { strings, stacks } => Tables::new(strings.clone(), stacks.clone()),
        });
        *built = Arc::downgrade(&tables);
        let mut kept = self.kept_tables.lock();
        kept.truncate(TABLES_KEPT - 1);
        kept.push_front(Arc::clone(&tables));
        tables
    }

    pub(super) fn names<'a>(&'a self, tables: &'a Tables) -> Names<'a> {
        Names { tables, file: self.source.bytes(), symbols: &self.symbols }
    }

    /// The positions of the generations that give every state in `range`, and the time they cover.
    pub(super) fn generations_covering(&self, range: TimeRange) -> (Range<usize>, TimeRange) {
        let count = self.generations.len();
        let starts_by = |time| (1..count).take_while(|&position| self.start_of(position) <= time).count();
        let (mut first, end) = (starts_by(range.start), starts_by(range.end) + 1);
        let last_event = |position: usize| {
            let ticks = last_ticks::<L>(self.source.bytes(), &self.generations[position], self.version);
            ticks.map(|ticks| self.clocks[position].time(ticks))
        };
        if first > 0 && last_event(first - 1) >= Some(range.start) {
            first -= 1;
        }
        let until = if end < count {
            last_event(end - 1).unwrap_or(0).max(self.start_of(end))
        } else {
            self.duration
        };
        let until = until.min(self.duration);
        (first..end, TimeRange::new(self.start_of(first).min(until), until))
    }

    fn start_of(&self, generation: usize) -> Nanos {
        let ticks = if generation == 0 { 0 } else { self.generations[generation].first_base };
        self.clocks[generation].time(ticks).min(self.duration)
    }

    /// Decodes the whole generation, but real runtimes let each thread speak for itself.
    fn in_syscall_on(&self, generation: usize, thread: u64) -> Option<u64> {
        let find = || {
            let mut reported = FxHashMap::default();
            for batch in self.generations[generation].batches.iter().filter(|_| !L::BATCHED_BY_PROCESSOR) {
                merge::walk::<L>(self.source.bytes(), batch, |cursor| {
                    if let Action::Restate { goroutine, thread, status: Status::Syscall, .. } =
                        L::action(&cursor.event, self.version)
                        && thread != cursor.owner
                    {
                        reported.insert(thread, goroutine);
                    }
                });
                self.source.consumed(batch.body.len());
            }
            reported
        };
        self.derived[generation].in_syscall.get_or_init(find).get(&thread).copied()
    }
}

impl<L: Layout> Reader for GoReader<L> {
    fn replay(&self, slice: usize, sink: &mut Sink) -> Result<()> {
        let TimeSlice { generation: position, ticks } = &self.slices[slice];
        let (file, generation) = (self.source.bytes(), &self.generations[*position]);
        let tables = self.tables(*position);
        for &offset in tables.faults.iter().filter(|_| ticks.start == 0) {
            sink.warnings().at(offset, "a table could not be decoded, so some names or stacks are missing");
        }
        let named = if generation.has_strings { *position } else { position.saturating_sub(1) };
        let reason_tables = self.tables(named);
        let setting = Setting {
            version: self.version,
            clock: self.clocks[*position],
            duration: self.duration,
            names: self.names(&tables),
            reason_names: self.names(&reason_tables),
            reasons: &self.reasons,
            generation_start: self.start_of(*position),
            is_first_generation: *position == 0,
            listing_end: self.listing_end,
            in_syscall_on: &|thread| self.in_syscall_on(*position, thread),
        };
        let (mut cursors, contexts) =
            merge::open::<L>(file, generation, ticks, self.version, sink.warnings());
        let mut scheduler = Scheduler::new(setting, sink, &cursors, &contexts);
        merge::run(&mut cursors, ticks, &mut scheduler);
        for batch in generation
            .samples
            .iter()
            .filter(|batch| batch.ticks.start < ticks.end && ticks.start < batch.ticks.end)
        {
            L::samples(&file[..batch.body.end], batch.body.start, &mut |sample| {
                if ticks.contains(&sample.ticks) {
                    scheduler.sample(EventType(L::SAMPLE.into()), sample);
                }
            });
        }
        scheduler.finish();
        Ok(())
    }

    fn raw_events(&self, visit: Visit) {
        raw::list(self, visit);
    }

    fn event_name(&self, event: EventType) -> String {
        L::spec(event.0 as u8).map_or("", |(name, _)| name).into()
    }

    fn track_name(&self, track: Track, facts: &TrackFacts) -> TrackName {
        present::track_name(track, facts, &self.symbols)
    }

    fn track_group(&self, track: Track, facts: &TrackFacts) -> Label {
        present::track_group(track, facts, &self.symbols, &self.reasons.under_entry)
    }

    fn arguments(&self, span: &Span) -> Vec<Field<'static>> {
        present::describe(span, self.source.bytes())
    }

    fn os_thread_id(&self, track: Track) -> Option<u32> {
        u32::try_from(track.id()).ok().filter(|_| track.is(TrackClass::Carrier) && !L::BATCHED_BY_PROCESSOR)
    }

    fn metrics(&self, totals: &Totals) -> Metrics {
        present::metrics(totals)
    }

    fn generations(&self) -> Option<&dyn Generations> {
        Some(self)
    }
}

impl<L: Layout> Generations for GoReader<L> {
    fn strings(&self, range: TimeRange) -> TableEntries<'_, Cow<'_, str>> {
        listing::strings(self, range)
    }

    fn stacks(&self, range: TimeRange) -> TableEntries<'_, StackId> {
        listing::stacks(self, range)
    }

    fn rewrite(
        &self,
        range: TimeRange,
        anonymize: bool,
        out: &mut dyn Write,
        progress: &Progress,
    ) -> Result<(TimeRange, Warnings)> {
        rewrite::rewrite(self, range, anonymize, out, progress)
    }

    fn slices_covering(&self, range: TimeRange) -> Option<(Range<usize>, TimeRange)> {
        if range.start <= 0 && range.end >= self.duration {
            return None;
        }
        let (generations, covered) = self.generations_covering(range);
        // A generation that was cut short has not restated the goroutines that sat still.
        self.generations[generations.end - 1].has_strings.then_some(())?;
        let first_of = |generation| self.slices.partition_point(|slice| slice.generation < generation);
        Some((first_of(generations.start)..first_of(generations.end), covered))
    }
}
