//! One thread's time over a range, by state. The shares are exact and add up to the range.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::Timelines;
use crate::engine::{Fold, Part, Trace};
use crate::model::{Kind, Label, Nanos, Progress, Result, Span, TimeRange, Track};

/// What takes time out of a state, each before the next, and the states that it takes it from.
const OVERLAYS: [(Kind, &[Kind]); 3] = [
    (Kind::Pause, &[Kind::Running, Kind::Runnable]),
    (Kind::Assist, &[Kind::Running]),
    (Kind::KernelCall, &[Kind::Running]),
];

#[derive(Clone, Copy, Debug)]
pub struct Share {
    /// `None` for time in which the thread did not exist, or is not in the trace.
    pub kind: Option<Kind>,
    /// The reason of a wait.
    pub label: Label,
    pub time: Nanos,
    /// The state that gave it the most time, and that time.
    pub longest: Option<(Nanos, Span)>,
}

/// Most first. `overlays` has the pauses, and the thread's assists and kernel calls.
pub fn of(
    trace: &Trace,
    thread: Track,
    range: TimeRange,
    overlays: &Timelines,
    progress: &Progress,
) -> Result<Vec<Share>> {
    let covers = std::array::from_fn(|layer| {
        let is_up_to = |span: &&Span| OVERLAYS[..=layer].iter().any(|(kind, _)| *kind == span.kind);
        Cover::of(overlays.all().iter().filter(is_up_to).map(Span::range).collect())
    });
    let start = || Splitter { thread, range, covers: &covers, shares: FxHashMap::default() };
    let mut shares: Vec<Share> = trace.fold(range, progress, start)?.shares.into_values().collect();
    let unknown = range.duration() - shares.iter().map(|share| share.time).sum::<Nanos>();
    if unknown > 0 {
        shares.push(Share { kind: None, label: Label::NONE, time: unknown, longest: None });
    }
    shares.sort_by_key(|share| (Reverse(share.time), share.kind, trace.symbols().text(share.label)));
    Ok(shares)
}

/// Stretches that do not overlap, in order, each with the length of those before it.
struct Cover(Vec<(TimeRange, Nanos)>);

impl Cover {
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
    /// For each of `OVERLAYS`, the time in it or in one before it.
    covers: &'a [Cover; OVERLAYS.len()],
    shares: FxHashMap<(Option<Kind>, Label), Share>,
}

impl Splitter<'_> {
    fn book(&mut self, more: Share) {
        if more.time > 0 {
            let share = self.shares.entry((more.kind, more.label)).or_insert(Share { time: 0, ..more });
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
            let share =
                |kind, label, time| Share { kind: Some(kind), label, time, longest: Some((time, *state)) };
            let part = state.range().intersection(self.range);
            let mut taken = 0;
            for ((kind, states), cover) in OVERLAYS.iter().zip(self.covers) {
                if states.contains(&state.kind) {
                    let time = cover.within(part) - taken;
                    self.book(share(*kind, Label::NONE, time));
                    taken += time;
                }
            }
            let label = if state.kind.is_wait() { state.label } else { Label::NONE };
            self.book(share(state.kind, label, part.duration() - taken));
        }
    }

    fn merge(&mut self, other: Self) {
        other.shares.into_values().for_each(|share| self.book(share));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_stretches_count_once() {
        let cover =
            Cover::of([(30, 40), (10, 20), (15, 25)].map(|(start, end)| TimeRange::new(start, end)).into());
        let within = |start, end| cover.within(TimeRange::new(start, end));
        assert_eq!([within(0, 100), within(12, 35), within(25, 30)], [25, 18, 0]);
    }
}
