//! One thread's time over a range, by state. The shares are exact and add up to the range.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::timelines::Timelines;
use crate::engine::{Fold, Part, Trace};
use crate::model::{Kind, Label, Nanos, Progress, Result, Span, TimeRange, Track};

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
    thread: Track,
    range: TimeRange,
    overlays: &Timelines,
    progress: &Progress,
) -> Result<Vec<StateTime>> {
    let covers = std::array::from_fn(|layer| {
        let is_up_to = |span: &&Span| OVERLAYS[..=layer].iter().any(|(kind, _)| *kind == span.kind);
        RangeSet::of(overlays.all().iter().filter(is_up_to).map(Span::range).collect())
    });
    let start = || Splitter { thread, range, covers: &covers, shares: FxHashMap::default() };
    let mut shares: Vec<StateTime> = trace.fold(range, progress, start)?.shares.into_values().collect();
    let unknown = range.duration() - shares.iter().map(|share| share.time).sum::<Nanos>();
    if unknown > 0 {
        shares.push(StateTime { kind: None, label: Label::NONE, time: unknown, longest: None });
    }
    shares.sort_by_key(|share| (Reverse(share.time), share.kind, trace.symbols().text(share.label)));
    Ok(shares)
}

/// Ranges that do not overlap, in order, each with the total length of those before it.
struct RangeSet(Vec<(TimeRange, Nanos)>);

impl RangeSet {
    fn of(mut ranges: Vec<TimeRange>) -> Self {
        ranges.sort_unstable_by_key(|range| range.start);
        let mut cover = Vec::<(TimeRange, Nanos)>::new();
        for range in ranges {
            match cover.last_mut() {
                Some((last, _)) if range.start <= last.end => *last = last.union(range),
                last => {
                    let before = last.map_or(0, |(last, before)| *before + last.duration());
                    cover.push((range, before));
                }
            }
        }
        Self(cover)
    }

    /// How much of `range` is in the set.
    fn within(&self, range: TimeRange) -> Nanos {
        let up_to = |time: Nanos| {
            let begun = &self.0[..self.0.partition_point(|(stretch, _)| stretch.start < time)];
            begun.last().map_or(0, |(stretch, before)| before + stretch.end.min(time) - stretch.start)
        };
        up_to(range.end) - up_to(range.start)
    }
}

struct Splitter<'a> {
    thread: Track,
    range: TimeRange,
    /// For each of `OVERLAYS`, the time that it or an earlier one covers.
    covers: &'a [RangeSet; OVERLAYS.len()],
    shares: FxHashMap<(Option<Kind>, Label), StateTime>,
}

impl Splitter<'_> {
    fn add_time(&mut self, more: StateTime) {
        if more.time > 0 {
            let share = self.shares.entry((more.kind, more.label)).or_insert(StateTime { time: 0, ..more });
            share.time += more.time;
            let rank =
                |longest: &Option<(Nanos, Span)>| longest.map(|(time, state)| (time, Reverse(state.start)));
            share.longest = std::cmp::max_by_key(share.longest, more.longest, rank);
        }
    }
}

impl Fold for Splitter<'_> {
    fn add(&mut self, _: Part, spans: &[Span]) {
        let thread = self.thread;
        for state in spans.iter().filter(|span| span.track == thread && span.kind.is_state()) {
            let share = |kind, label, time| StateTime {
                kind: Some(kind),
                label,
                time,
                longest: Some((time, *state)),
            };
            let part = state.range().intersection(self.range);
            let mut taken = 0;
            for ((kind, states), cover) in OVERLAYS.iter().zip(self.covers) {
                if states.contains(&state.kind) {
                    let time = cover.within(part) - taken;
                    self.add_time(share(*kind, Label::NONE, time));
                    taken += time;
                }
            }
            let label = if state.kind.is_wait() { state.label } else { Label::NONE };
            self.add_time(share(state.kind, label, part.duration() - taken));
        }
    }

    fn merge(&mut self, other: Self) {
        other.shares.into_values().for_each(|share| self.add_time(share));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_stretches_count_once() {
        let cover = RangeSet::of(
            [(30, 40), (10, 20), (15, 25)].map(|(start, end)| TimeRange::new(start, end)).into(),
        );
        let within = |start, end| cover.within(TimeRange::new(start, end));
        assert_eq!([within(0, 100), within(12, 35), within(25, 30)], [25, 18, 0]);
    }
}
