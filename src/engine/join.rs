//! Which of the kernel's threads each thread of a runtime is, where one input has the kernel's
//! scheduling and another the program's own events.
//!
//! Equal ids are not enough: the small ids inside a container belong to other threads on the host. But a
//! thread runs whenever it writes an event, so each pair is checked against the kernel's runs.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::align::AlignedBy;
use super::inputs::PlacedInput;
use super::trace::Trace;
use crate::model::{Flags, InputId, Kind, Nanos, Progress, Result, Span, TimeRange, Track, TrackClass};

/// How many events of each thread are checked.
const MAX_MOMENTS: usize = 32;
/// About how much of the two inputs is read for the check.
const CHECKED_BYTES: u64 = 8 << 20;
/// How far an event may lie from a run, on the monotonic clock and on any other.
const TOLERANCES: (Nanos, Nanos) = (200_000, 2_000_000);
/// At least one in so many of the threads that were checked must pass. Not every id is a thread's: a GPU's
/// streams have ids too.
const MIN_PASSED_DIVISOR: usize = 3;

/// The pairs of a runtime's thread and the kernel's. A Go program's are those that carry its goroutines.
#[derive(Debug, Default)]
pub struct Joins {
    to_kernel: FxHashMap<Track, Track>,
    to_runtime: FxHashMap<Track, Track>,
    /// Each joined runtime's input with its kernel's, in order.
    inputs: Vec<(InputId, InputId)>,
}

impl Joins {
    pub fn is_empty(&self) -> bool {
        self.inputs.is_empty()
    }

    /// Each joined runtime's input with its kernel's, in order.
    pub fn inputs(&self) -> &[(InputId, InputId)] {
        &self.inputs
    }

    /// The input that has the kernel's side of a runtime's.
    pub fn kernel_input(&self, runtime: InputId) -> Option<InputId> {
        self.inputs.binary_search_by_key(&runtime, |pair| pair.0).ok().map(|found| self.inputs[found].1)
    }

    pub fn kernel_thread(&self, runtime_thread: Track) -> Option<Track> {
        self.to_kernel.get(&runtime_thread).copied()
    }

    pub fn runtime_thread(&self, kernel_thread: Track) -> Option<Track> {
        self.to_runtime.get(&kernel_thread).copied()
    }

    /// The kernel's threads that are joined to those of one input, in no particular order.
    pub fn kernel_threads(&self, runtime: InputId) -> impl Iterator<Item = Track> {
        self.to_kernel.iter().filter(move |(own, _)| own.input() == runtime).map(|(_, kernel)| *kernel)
    }

    /// The kernel's thread that a span took place on.
    pub fn kernel_thread_under(&self, span: &Span) -> Option<Track> {
        self.kernel_thread(os_thread_of(span))
    }
}

/// The track that stands for the operating system's thread, if any does.
fn os_thread_of(span: &Span) -> Track {
    if span.peer.is(TrackClass::Carrier) { span.peer } else { span.track }
}

/// An input's threads that have an id from the kernel.
struct Threads<'a> {
    placed: &'a PlacedInput,
    by_id: FxHashMap<u32, Track>,
}

/// The times of some events of each runtime's thread, by the kernel's thread of the same id.
type Moments = FxHashMap<Track, BTreeSet<Nanos>>;

/// Fills in `trace.joins`, and warns of inputs that should join and do not.
pub(super) fn join(trace: &mut Trace, progress: &Progress) -> Result<()> {
    let (inputs, mut joins) = (Arc::clone(&trace.inputs), Joins::default());
    let (kernels, runtimes) = threads_by_input(trace, inputs.list());
    for runtime in &runtimes {
        let with_pairs = kernels.iter().filter(|kernel| runtime.placed.is_beside(kernel.placed));
        let with_pairs = with_pairs.map(|kernel| (kernel.placed, same_ids(runtime, kernel)));
        let Some((kernel, pairs)) = with_pairs.rev().max_by_key(|(_, pairs)| pairs.len()) else { continue };
        let (runtime, has_same_ids) = (runtime.placed, !pairs.is_empty());
        let pairs = Check { trace, runtime, kernel, progress }.passing(pairs)?;
        if !pairs.is_empty() {
            joins.inputs.push((runtime.placement.input, kernel.placement.input));
            joins.to_runtime.extend(pairs.iter().map(|(own, kernel)| (*kernel, *own)));
            joins.to_kernel.extend(pairs);
        } else if runtime.file != kernel.file || has_same_ids {
            let [ours, theirs] = [runtime, kernel].map(|placed| inputs.name(placed.placement.input));
            trace.warnings.note(format!(
                "the thread ids of {ours} do not match the threads that ran in {theirs}, so the two are kept \
                 apart; ids differ between a container and its host, so record both on the same side"
            ));
        }
    }
    trace.joins = joins.into();
    Ok(())
}

/// The inputs in which the kernel's threads run, and the others that know their threads' ids.
fn threads_by_input<'a>(trace: &Trace, list: &'a [PlacedInput]) -> (Vec<Threads<'a>>, Vec<Threads<'a>>) {
    let (mut kernels, mut runtimes) = (Vec::new(), Vec::new());
    for placed in list.iter().filter(|_| list.len() > 1) {
        let of_class = |class| trace.tracks.of_input(class, placed.placement.input);
        let has_carriers = of_class(TrackClass::Carrier).next().is_some();
        let threads = of_class(if has_carriers { TrackClass::Carrier } else { TrackClass::Thread });
        let with_id = |track: Track| Some((placed.input.reader.os_thread_id(track.local())?, track));
        let by_id: FxHashMap<u32, Track> = threads.filter_map(|info| with_id(info.track)).collect();
        let is_kernel = !has_carriers && trace.tracks.threads_have(placed.placement.input, Kind::Running);
        if !by_id.is_empty() {
            if is_kernel { &mut kernels } else { &mut runtimes }.push(Threads { placed, by_id });
        }
    }
    (kernels, runtimes)
}

fn same_ids(runtime: &Threads, kernel: &Threads) -> FxHashMap<Track, Track> {
    runtime.by_id.iter().filter_map(|(id, own)| Some((*own, *kernel.by_id.get(id)?))).collect()
}

/// Compares one runtime's events with one kernel's runs.
struct Check<'a> {
    trace: &'a Trace,
    runtime: &'a PlacedInput,
    kernel: &'a PlacedInput,
    progress: &'a Progress,
}

impl Check<'_> {
    /// The pairs that are one thread. A thread with no event in the part that was read goes with the others.
    fn passing(&self, mut pairs: FxHashMap<Track, Track>) -> Result<FxHashMap<Track, Track>> {
        if pairs.is_empty() {
            return Ok(pairs);
        }
        let (window, moments) = self.some_moments(&pairs)?;
        let in_runs = self.in_runs(window, &moments)?;
        let fails = |thread: &Track| {
            moments
                .get(thread)
                .is_some_and(|all| 2 * in_runs.get(thread).map_or(0, BTreeSet::len) <= all.len())
        };
        let passed = moments.keys().filter(|thread| !fails(thread)).count();
        let is_joined = passed > 0 && passed * MIN_PASSED_DIVISOR >= moments.len();
        pairs.retain(|_, kernel| is_joined && !fails(kernel));
        Ok(pairs)
    }

    /// Reads the middle of the time that the inputs share, and more if the runtime has no events there.
    fn some_moments(&self, pairs: &FxHashMap<Track, Track>) -> Result<(TimeRange, Moments)> {
        let shared = self.runtime.extent().intersection(self.kernel.extent());
        let slices = self.runtime.input.meta.slices.iter().chain(&self.kernel.input.meta.slices);
        let bytes: u64 = slices.map(|slice| slice.bytes).sum();
        let mut reach = shared.duration() / (1 + bytes / CHECKED_BYTES) as Nanos / 2 + 1;
        loop {
            let window = TimeRange::at(shared.start.midpoint(shared.end)).padded(reach).intersection(shared);
            let moments = self.moments(window, pairs)?;
            if !moments.is_empty() || window == shared {
                return Ok((window, moments));
            }
            reach = reach.saturating_mul(8);
        }
    }

    fn moments(&self, window: TimeRange, pairs: &FxHashMap<Track, Track>) -> Result<Moments> {
        self.collect(self.runtime, window.padded(1), |span, moments| {
            let Some(&thread) = pairs.get(&os_thread_of(span)) else { return };
            let known = self.trace.tracks.facts(thread).lifetime.intersection(window);
            for (time, missing) in [(span.start, Flags::MISSING_START), (span.end, Flags::MISSING_END)] {
                if known.contains(time) && !span.flags.contains(missing) {
                    add(moments, thread, time);
                }
            }
        })
    }

    /// Those of `moments` at which their thread ran.
    fn in_runs(&self, window: TimeRange, moments: &Moments) -> Result<Moments> {
        let is_exact = |placed: &PlacedInput| placed.aligned_by == AlignedBy::Monotonic;
        let tolerance =
            if is_exact(self.runtime) && is_exact(self.kernel) { TOLERANCES.0 } else { TOLERANCES.1 };
        self.collect(self.kernel, window.padded(tolerance), |span, in_runs| {
            if let Some(times) = moments.get(&span.track).filter(|_| span.kind == Kind::Running) {
                let run = span.range().padded(tolerance);
                times.range(run.start..=run.end).for_each(|&time| add(in_runs, span.track, time));
            }
        })
    }

    fn collect(
        &self,
        placed: &PlacedInput,
        range: TimeRange,
        visit: impl Fn(&Span, &mut Moments) + Sync,
    ) -> Result<Moments> {
        let trace = self.trace;
        let read = |moments: &mut Moments, part| {
            trace.read(part, range, &mut |spans| spans.iter().for_each(|span| visit(span, moments)))
        };
        let merge = |all: &mut Moments, more: Moments| {
            for (thread, times) in more {
                times.into_iter().for_each(|time| add(all, thread, time));
            }
        };
        let parts = trace.parts_of_input(placed.placement.input, range);
        trace.for_parts(&parts, self.progress, Moments::default, read, merge)
    }
}

/// Keeps the earliest few, which are the same in whatever order they come.
fn add(moments: &mut Moments, thread: Track, time: Nanos) {
    let times = moments.entry(thread).or_default();
    times.insert(time);
    if times.len() > MAX_MOMENTS {
        times.pop_last();
    }
}
