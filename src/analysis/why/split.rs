//! One thread's time over a range, by state. The shares are exact and add up to the range.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::kernel::{KernelStates, Piece};
use super::timelines::Timelines;
use crate::analysis::range_set::RangeSet;
use crate::analysis::words;
use crate::engine::{Fold, Part, Trace};
use crate::model::{CompactSort, Kind, Label, Nanos, Progress, Result, Span, TimeRange, Track};

/// The kinds of span whose time is taken out of some states and listed apart. Where two overlap, the
/// earlier in this list gets the time.
const OVERLAYS: [(Kind, &[Kind]); 3] = [
    (Kind::Pause, &[Kind::Running, Kind::Runnable]),
    (Kind::Assist, &[Kind::Running]),
    (Kind::KernelCall, &[Kind::Running]),
];

/// A thread's time in one state, or in waits for one reason.
#[derive(Clone, Copy, Debug)]
pub struct StateTime {
    /// `None` for time in which the thread did not exist, or is not in the trace.
    pub kind: Option<Kind>,
    /// The reason of a wait.
    pub label: Label,
    pub time: Nanos,
    /// The state that gave it the most time, and that time.
    pub longest: Option<(Nanos, Span)>,
}

/// Most first. `overlays` has the pauses, and the thread's assists and kernel calls.
pub(super) fn of(
    trace: &Trace,
    (thread, range): (Track, TimeRange),
    overlays: &Timelines,
    kernel: Option<&KernelStates>,
    progress: &Progress,
) -> Result<Vec<StateTime>> {
    let covers = std::array::from_fn(|layer| {
        let is_up_to = |span: &&Span| OVERLAYS[..=layer].iter().any(|(kind, _)| *kind == span.kind);
        overlays.all().iter().filter(is_up_to).map(Span::range).collect()
    });
    let corrections = || kernel.into_iter().flat_map(KernelStates::corrections);
    let corrected = corrections().map(|piece| piece.range).collect();
    let start =
        || Splitter { thread, range, covers: &covers, corrected: &corrected, shares: Shares::default() };
    let mut shares = trace.fold(range, progress, start)?.shares;
    corrections().for_each(|piece| shares.add_piece(trace, piece));
    let unknown = range.duration() - shares.0.values().map(|share| share.time).sum::<Nanos>();
    shares.add(StateTime { kind: None, label: Label::NONE, time: unknown, longest: None });
    Ok(shares.ranked(trace))
}

/// The kernel's states during a thread's system calls, most first.
pub(super) fn of_calls(trace: &Trace, kernel: &KernelStates) -> Vec<StateTime> {
    let mut shares = Shares::default();
    kernel.in_calls().for_each(|piece| shares.add_piece(trace, piece));
    shares.ranked(trace)
}

#[derive(Default)]
struct Shares(FxHashMap<(Option<Kind>, Label), StateTime>);

impl Shares {
    fn add(&mut self, more: StateTime) {
        if more.time > 0 {
            let share = self.0.entry((more.kind, more.label)).or_insert(StateTime { time: 0, ..more });
            share.time += more.time;
            let rank =
                |longest: &Option<(Nanos, Span)>| longest.map(|(time, state)| (time, Reverse(state.start)));
            share.longest = std::cmp::max_by_key(share.longest, more.longest, rank);
        }
    }

    /// A wait for one of the kernel's CPUs gets a label, which keeps it apart from those in the runtime's queue.
    fn add_piece(&mut self, trace: &Trace, &Piece { range, state, .. }: &Piece) {
        let label = match state.kind {
            Kind::Runnable => trace.symbols().label(words::NO_CPU),
            kind if kind.is_wait() => state.label,
            _ => Label::NONE,
        };
        let time = range.duration();
        self.add(StateTime { kind: Some(state.kind), label, time, longest: Some((time, state)) });
    }

    fn ranked(self, trace: &Trace) -> Vec<StateTime> {
        let mut shares: Vec<StateTime> = self.0.into_values().collect();
        shares.compact_sort_by_key(|share| {
            (Reverse(share.time), share.kind, trace.symbols().text(share.label))
        });
        shares
    }
}

struct Splitter<'a> {
    thread: Track,
    range: TimeRange,
    /// For each of `OVERLAYS`, the time that it or an earlier one covers.
    covers: &'a [RangeSet; OVERLAYS.len()],
    /// The time for which the kernel's states count instead.
    corrected: &'a RangeSet,
    shares: Shares,
}

impl Splitter<'_> {
    fn add_part(&mut self, state: &Span, part: TimeRange) {
        let share =
            |kind, label, time| StateTime { kind: Some(kind), label, time, longest: Some((time, *state)) };
        let mut taken = 0;
        for ((kind, states), cover) in OVERLAYS.iter().zip(self.covers) {
            if states.contains(&state.kind) {
                let time = cover.within(part) - taken;
                self.shares.add(share(*kind, Label::NONE, time));
                taken += time;
            }
        }
        let label = if state.kind.is_wait() { state.label } else { Label::NONE };
        self.shares.add(share(state.kind, label, part.duration() - taken));
    }
}

impl Fold for Splitter<'_> {
    fn add(&mut self, _: Part, spans: &[Span]) {
        let (thread, range, corrected) = (self.thread, self.range, self.corrected);
        for state in spans.iter().filter(|span| span.track == thread && span.kind.is_state()) {
            corrected.outside(state.range().intersection(range)).for_each(|part| self.add_part(state, part));
        }
    }

    fn merge(&mut self, other: Self) {
        other.shares.0.into_values().for_each(|share| self.shares.add(share));
    }
}
