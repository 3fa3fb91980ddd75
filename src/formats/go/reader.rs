//! The [`Reader`] of one Go trace.

use std::borrow::Cow;
use std::io::Write;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::action::{Action, Counter, Status};
use super::cursor::Cursor;
use super::encoding::Encoding;
use super::generation::{ScannedTrace, TimeSlice};
use super::header::Version;
use super::reasons::Labels;
use super::rewrite::Numberings;
use super::scheduler::{Scheduler, SliceContext};
use super::tables::{Tables, text_at};
use super::trace::GoTrace;
use super::{describe, merge, raw, rewrite};
use crate::formats::sink::Sink;
use crate::formats::{
    Generations, Input, Metrics, Reader, ScanContext, TableEntries, Totals, TraceMeta, TrackName, Visit,
    Vocabulary,
};
use crate::model::{
    EventType, Field, Label, Nanos, Progress, Result, Span, StackId, TimeRange, Track, TrackClass,
    TrackFacts, Warnings,
};

struct GoReader<E> {
    trace: GoTrace,
    slices: Vec<TimeSlice>,
    labels: Labels,
    initial_state_end: u64,
    /// For each generation, what [`goroutine_in_syscall`](Self::goroutine_in_syscall) has found, by thread.
    in_syscall: Vec<OnceLock<FxHashMap<u64, u64>>>,
    numberings: Arc<Mutex<Numberings>>,
    encoding: PhantomData<fn(E)>,
}

/// Makes an input of a scanned trace. `numberings` are those of its placeholders, should it be anonymized.
pub fn open<E: Encoding>(
    context: &ScanContext,
    scanned: ScannedTrace,
    numberings: Arc<Mutex<Numberings>>,
) -> Result<Input> {
    let ScannedTrace { version, generations, clock_snapshot, initial_state_end, mut warnings, .. } = scanned;
    if version > Version::NEWEST {
        warnings.note(format!(
            "the format of Go {version} is unknown, and was read as that of {}",
            Version::NEWEST
        ));
    }
    let trace = GoTrace::new::<E>(context, version, generations)?;
    let generations = trace.generations.iter().enumerate();
    let (slices, sizes) = generations
        .flat_map(|(position, generation)| generation.slices(position, context.slice_bytes))
        .unzip();
    let rate = trace.generations.iter().find_map(|generation| generation.ticks_per_second);
    let mut properties = Vec::from_iter(rate.map(|rate| ("ticks a second".into(), rate.to_string())));
    if !version.is_v1() {
        properties.push(("generations".into(), trace.generations.len().to_string()));
    }
    let meta = TraceMeta {
        version: version.to_string(),
        title: format!("Go {version}"),
        duration: trace.duration,
        clocks: clock_snapshot
            .map(|(ticks, read)| read.rewound(trace.clocks[0].signed_time(ticks)))
            .unwrap_or_default(),
        slices: sizes,
        vocabulary: Vocabulary { thread: "goroutine", processor: "processor", span: "region", task: "task" },
        heap: Counter::Heap.track(),
        heap_goal: Counter::HeapGoal.track(),
        processor_limit: Counter::Gomaxprocs.track(),
        properties,
        warnings,
        ..TraceMeta::default()
    };
    let in_syscall = trace.generations.iter().map(|_| OnceLock::new()).collect();
    let (labels, encoding) = (Labels::new(&context.symbols), PhantomData);
    Ok(context.input(
        meta,
        GoReader::<E> { trace, slices, labels, initial_state_end, in_syscall, numberings, encoding },
    ))
}

impl<E: Encoding> GoReader<E> {
    /// The goroutine that another thread's status event puts in a system call on `thread`. This decodes
    /// the whole generation, but is seldom needed, since a thread usually reports its own goroutine.
    fn goroutine_in_syscall(&self, position: usize, thread: u64) -> Option<u64> {
        let GoTrace { source, generations, version, .. } = &self.trace;
        let find = || {
            let mut reported = FxHashMap::default();
            for batch in generations[position].batches.iter().filter(|_| !E::BATCHED_BY_PROCESSOR) {
                let mut cursor = Cursor::<E>::new(source.bytes(), std::slice::from_ref(batch));
                while cursor.advance_quietly() {
                    if let Action::Status { goroutine, thread, status: Status::Syscall, .. } =
                        E::action(&cursor.event, *version)
                        && thread != cursor.owner
                    {
                        reported.insert(thread, goroutine);
                    }
                }
                source.consumed(batch.body.len());
            }
            reported
        };
        self.in_syscall[position].get_or_init(find).get(&thread).copied()
    }
}

impl<E: Encoding> Reader for GoReader<E> {
    fn replay(&self, slice: usize, sink: &mut Sink) -> Result<()> {
        let (trace, &TimeSlice { generation: position, ref ticks }) = (&self.trace, &self.slices[slice]);
        let (file, generation) = (trace.source.bytes(), &trace.generations[position]);
        let (tables, reason_tables) = (trace.tables(position), trace.reason_tables(position));
        for &offset in tables.damaged_at.iter().filter(|_| ticks.start == 0) {
            sink.warnings().at(offset, "a table could not be decoded, so some names or stacks are missing");
        }
        let context = SliceContext {
            version: trace.version,
            clock: trace.clocks[position],
            duration: trace.duration,
            names: trace.resolver(&tables),
            reason_names: trace.resolver(&reason_tables),
            labels: &self.labels,
            generation_start: trace.start_of(position),
            is_first_generation: position == 0,
            initial_state_end: self.initial_state_end,
            goroutine_in_syscall: &|thread| self.goroutine_in_syscall(position, thread),
        };
        let (mut cursors, owners) = merge::open::<E>(file, generation, ticks, trace.version, sink.warnings());
        let mut scheduler = Scheduler::new(context, sink, &cursors, &owners);
        merge::run(&mut cursors, ticks, &mut scheduler);
        for batch in generation
            .samples
            .iter()
            .filter(|batch| batch.ticks.start < ticks.end && ticks.start < batch.ticks.end)
        {
            E::samples(&file[..batch.body.end], batch.body.start, &mut |sample| {
                if ticks.contains(&sample.ticks) {
                    scheduler.sample(EventType(E::SAMPLE.into()), sample);
                }
            });
        }
        scheduler.finish();
        Ok(())
    }

    fn slice_start(&self, slice: usize) -> Option<Nanos> {
        let (trace, TimeSlice { generation, ticks }) = (&self.trace, &self.slices[slice]);
        Some(trace.clocks[*generation].time(ticks.start).max(trace.start_of(*generation)))
    }

    fn raw_events(&self, visit: Visit) {
        raw::list(&self.trace, visit);
    }

    fn event_name(&self, event: EventType) -> String {
        E::spec(event.0 as u8).map_or("", |(name, _)| name).into()
    }

    fn track_name(&self, track: Track, facts: &TrackFacts) -> TrackName {
        describe::track_name(track, facts, &self.trace.symbols)
    }

    fn track_group(&self, track: Track, facts: &TrackFacts) -> Label {
        describe::track_group(track, facts, &self.trace.symbols, &self.labels.root_functions)
    }

    fn groups_by_stack(&self) -> bool {
        true
    }

    fn own_code(&self) -> Vec<String> {
        super::own_module::prefixes(&self.trace.symbols)
    }

    fn arguments(&self, span: &Span) -> Vec<Field<'static>> {
        describe::arguments(span, self.trace.source.bytes())
    }

    fn os_thread_id(&self, track: Track) -> Option<u32> {
        u32::try_from(track.id()).ok().filter(|_| track.is(TrackClass::Carrier) && !E::BATCHED_BY_PROCESSOR)
    }

    fn metrics(&self, totals: &Totals) -> Metrics {
        describe::metrics(totals)
    }

    fn generations(&self) -> Option<&dyn Generations> {
        Some(self)
    }
}

impl<E: Encoding> Generations for GoReader<E> {
    fn strings(&self, range: TimeRange) -> TableEntries<'_, Cow<'_, str>> {
        let source = &self.trace.source;
        let text = |_: &Tables, (_, offset)| {
            let text = text_at(source.bytes(), offset);
            source.consumed(text.len());
            String::from_utf8_lossy(text)
        };
        self.trace.table_entries(range, |tables| &tables.strings, text)
    }

    fn stacks(&self, range: TimeRange) -> TableEntries<'_, StackId> {
        self.trace.table_entries(
            range,
            |tables| &tables.stacks,
            |tables, (id, _)| self.trace.resolver(tables).stack(id).0,
        )
    }

    fn rewrite(
        &self,
        range: TimeRange,
        anonymize: bool,
        out: &mut dyn Write,
        progress: &Progress,
    ) -> Result<(TimeRange, Warnings)> {
        let mut numberings = self.numberings.lock();
        rewrite::rewrite(&self.trace, range, anonymize.then_some(&mut *numberings), out, progress)
    }

    fn slices_covering(&self, range: TimeRange) -> Option<(Range<usize>, TimeRange)> {
        if range.start <= 0 && range.end >= self.trace.duration {
            return None;
        }
        let (generations, covered) = self.trace.generations_covering(range);
        // A generation that was cut short lacks the status of every goroutine that did nothing in it.
        self.trace.generations[generations.end - 1].has_strings.then_some(())?;
        let first_of = |generation| self.slices.partition_point(|slice| slice.generation < generation);
        Some((first_of(generations.start)..first_of(generations.end), covered))
    }
}
