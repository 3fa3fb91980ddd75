//! Who had the processor while a thread waited for one.
//!
//! A wait is taken to be for the processor that the thread then got. Only runs of the waiter's own
//! input count, since each input numbers its processors in its own way.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::timelines::Timelines;
use crate::engine::Trace;
use crate::model::{CompactSort, Kind, Nanos, Progress, Result, Span, TimeRange, Track};

/// One thread's runs during another's waits.
#[derive(Clone, Copy, Debug)]
pub struct RanInstead {
    pub time: Nanos,
    /// The run that has the greatest part of `time`. Its track is the thread.
    pub longest: Span,
    time_in_longest: Nanos,
}

/// Some waits for a processor, in order. They do not overlap.
pub struct ProcessorWaits(Vec<Wait>);

struct Wait {
    thread: Track,
    range: TimeRange,
    /// Where the trace does not tell, every processor counts.
    processor: Option<Track>,
}

/// The threads that ran during one [`Kind::Runnable`] wait, most time first. `timelines` has the runs
/// of the wait's range, and of the moment after it.
pub fn ran_instead(timelines: &Timelines, wait: &Span) -> Vec<RanInstead> {
    let mut threads = Threads::default();
    let waits = ProcessorWaits(vec![Wait::of(timelines, wait, wait.range())]);
    waits.add_runs(timelines.all(), &mut threads);
    threads.ranked()
}

impl ProcessorWaits {
    /// The waits of each thread within its range. The ranges must not overlap.
    pub fn read(trace: &Trace, threads: &[(Track, TimeRange)], progress: &Progress) -> Result<Self> {
        let tracks: FxHashSet<Track> = threads.iter().map(|(thread, _)| *thread).collect();
        let all = threads.iter().fold(TimeRange::EMPTY, |all, (_, range)| all.union(*range));
        let wanted = |span: &Span| match span.kind {
            Kind::Runnable | Kind::Running if tracks.contains(&span.track) => Some(0),
            _ => None,
        };
        // The padding takes in the run that ends a wait at the range's end.
        let [timelines] = Timelines::read(trace, all.padded(1), progress, wanted)?;
        Ok(Self::find(&timelines, threads))
    }

    /// The same from spans that have been read.
    pub fn find(timelines: &Timelines, threads: &[(Track, TimeRange)]) -> Self {
        let mut waits = Vec::new();
        for &(thread, range) in threads {
            let runnable =
                timelines.states(thread, range).iter().filter(|state| state.kind == Kind::Runnable);
            waits.extend(runnable.map(|wait| Wait::of(timelines, wait, range)));
        }
        waits.compact_sort_by_key(|wait| (wait.range.start, wait.range.end));
        Self(waits)
    }

    /// The processor that a wait was for. If the run that ends it is not known, the one that it interrupted tells.
    pub fn processor_of(timelines: &Timelines, wait: &Span) -> Option<Track> {
        let around = timelines.states(wait.track, wait.range().padded(1));
        let of_run = |state: Option<&Span>| state.filter(|state| state.kind == Kind::Running)?.processor();
        of_run(around.last()).or(wait.processor()).or(of_run(around.first()))
    }

    /// The threads that ran meanwhile, most time first.
    pub fn ran_instead(&self, trace: &Trace, progress: &Progress) -> Result<Vec<RanInstead>> {
        let range = self.0.iter().fold(TimeRange::EMPTY, |all, wait| all.union(wait.range));
        let visit =
            |threads: &mut Threads, part| trace.read(part, range, &mut |spans| self.add_runs(spans, threads));
        let merge =
            |threads: &mut Threads, more: Threads| more.0.into_values().for_each(|ran| threads.add(ran));
        Ok(trace.for_parts(&trace.parts(range), progress, Threads::default, visit, merge)?.ranked())
    }

    fn add_runs(&self, spans: &[Span], threads: &mut Threads) {
        for run in spans.iter().filter(|span| span.kind == Kind::Running) {
            let later = &self.0[self.0.partition_point(|wait| wait.range.end <= run.start)..];
            let during = later.iter().take_while(|wait| wait.range.start < run.end);
            let overlaps =
                during.filter(|wait| wait.is_behind(run)).map(|wait| wait.range.intersection(run.range()));
            let time = overlaps.map(TimeRange::duration).fold(0, Nanos::saturating_add);
            if time > 0 {
                threads.add(RanInstead { time, longest: *run, time_in_longest: time });
            }
        }
    }
}

impl Wait {
    fn of(timelines: &Timelines, wait: &Span, within: TimeRange) -> Self {
        let processor = ProcessorWaits::processor_of(timelines, wait);
        Self { thread: wait.track, range: wait.range().intersection(within), processor }
    }

    fn is_behind(&self, run: &Span) -> bool {
        run.track.input() == self.thread.input()
            && self.processor.is_none_or(|own| run.processor() == Some(own))
    }
}

#[derive(Default)]
struct Threads(FxHashMap<Track, RanInstead>);

impl Threads {
    fn add(&mut self, more: RanInstead) {
        let sum = self.0.entry(more.longest.track).or_insert(RanInstead { time: 0, ..more });
        let rank = |ran: &RanInstead| (ran.time_in_longest, Reverse(ran.longest.start));
        *sum =
            RanInstead { time: sum.time.saturating_add(more.time), ..std::cmp::max_by_key(*sum, more, rank) };
    }

    fn ranked(self) -> Vec<RanInstead> {
        let mut threads: Vec<RanInstead> = self.0.into_values().collect();
        threads.compact_sort_by_key(|thread| (Reverse(thread.time), thread.longest.track));
        threads
    }
}
