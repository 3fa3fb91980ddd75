//! Who had the processor while a thread waited for one.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::why::Timelines;
use crate::model::{Kind, NO_CPU, Nanos, Span, Track};

/// One thread's runs during another's wait.
#[derive(Clone, Copy, Debug)]
pub struct RanInstead {
    pub time: Nanos,
    /// The run that has most of `time`. Its track is the thread.
    pub longest: Span,
}

/// The threads that ran during a [`Kind::Runnable`] wait on the processor that the waiter then got, most time
/// first. Where that is not known, every processor of its input counts. `timelines` has the runs of
/// the wait's range, and of the moment after it.
pub fn ran_instead(timelines: &Timelines, wait: &Span) -> Vec<RanInstead> {
    let next =
        timelines.states(wait.track, wait.range().padded(1)).last().filter(|run| run.kind == Kind::Running);
    let cpu = next.map_or(wait.cpu, |run| run.cpu);
    let is_rival = |run: &&Span| {
        run.kind == Kind::Running
            && run.track.input() == wait.track.input()
            && (cpu == NO_CPU || run.cpu == cpu)
    };
    let overlap = |run: &Span| run.range().intersection(wait.range()).duration();
    let mut threads = FxHashMap::<Track, RanInstead>::default();
    for run in timelines.all().iter().filter(is_rival).filter(|run| overlap(run) > 0) {
        let thread = threads.entry(run.track).or_insert(RanInstead { time: 0, longest: *run });
        thread.time += overlap(run);
        thread.longest = std::cmp::max_by_key(*run, thread.longest, overlap);
    }
    let mut threads: Vec<RanInstead> = threads.into_values().collect();
    threads.sort_by_key(|thread| (Reverse(thread.time), thread.longest.track));
    threads
}
