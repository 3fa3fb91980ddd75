//! The longest spans of some stretch of time, by track: enough to tell who waited for whom, in
//! bounded memory.

use std::cmp::Reverse;
use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::engine::{Part, Trace};
use crate::model::{CompactSort, Kind, Nanos, Progress, Result, Span, StackId, TimeRange, Track};

const MAX_SPANS: usize = 1 << 16;

/// Keeps the longest of the spans that it is offered, and the same ones in whatever order the parts come.
#[derive(Default)]
pub struct TimelinesBuilder {
    /// Each with its place in the order of closing, which tells the outer of two with the same ends.
    spans: Vec<(Span, u64)>,
    closed: u64,
    /// A shorter span can no longer be among the longest.
    min_length: Nanos,
}

impl TimelinesBuilder {
    /// The spans offered from now on are this part's.
    pub fn begin(&mut self, part: Part) {
        self.closed = match part {
            Part::Slice(slice) => (slice as u64) << 32,
            Part::Stored(block) => 1 << 63 | (block as u64) << 32,
        };
    }

    #[inline]
    pub fn offer(&mut self, span: &Span) {
        self.closed += 1;
        self.keep(span, self.closed);
    }

    pub fn merge(&mut self, other: Self) {
        self.min_length = self.min_length.max(other.min_length);
        other.spans.iter().for_each(|(span, closed)| self.keep(span, *closed));
    }

    /// Adds the spans in `known` that are not there yet, and sorts them all.
    pub fn finish(mut self, known: &[Span]) -> Timelines {
        self.trim();
        let known: FxHashSet<&Span> = known.iter().collect();
        let seen: FxHashSet<Span> =
            self.spans.iter().map(|kept| kept.0).filter(|span| known.contains(span)).collect();
        self.spans.extend(known.into_iter().filter(|span| !seen.contains(span)).map(|span| (*span, 0)));
        self.spans
            .sort_unstable_by_key(|(span, closed)| (order(span), Reverse((span.end, *closed)), span.value));
        Timelines(self.spans.into_iter().map(|(span, _)| span).collect())
    }

    #[inline]
    fn keep(&mut self, span: &Span, closed: u64) {
        if span.duration() >= self.min_length {
            self.spans.push((*span, closed));
            if self.spans.len() == MAX_SPANS + MAX_SPANS / 2 {
                self.trim();
            }
        }
    }

    fn trim(&mut self) {
        if self.spans.len() > MAX_SPANS {
            let rank = |(span, closed): &(Span, u64)| {
                (Reverse(span.duration()), span.start, span.track, Reverse(*closed))
            };
            self.min_length = self.spans.select_nth_unstable_by_key(MAX_SPANS, rank).1.0.duration();
            self.spans.truncate(MAX_SPANS);
        }
    }
}

fn order(span: &Span) -> (Track, bool, Nanos) {
    (span.track, !span.kind.is_state(), span.start)
}

/// The spans of a range, sorted by track. If there were very many, the shortest are missing.
pub struct Timelines(Vec<Span>);

impl Timelines {
    /// Reads `N` sets of spans in one pass over `range`. `wanted` gives the number of the set that a span
    /// belongs in, if any.
    pub fn read<const N: usize>(
        trace: &Trace,
        range: TimeRange,
        progress: &Progress,
        wanted: impl Fn(&Span) -> Option<usize> + Sync,
    ) -> Result<[Self; N]> {
        let visit = |all: &mut [TimelinesBuilder; N], part| {
            all.iter_mut().for_each(|longest| longest.begin(part));
            trace.read(part, range, &mut |spans| {
                for span in spans {
                    if let Some(which) = wanted(span) {
                        all[which].offer(span);
                    }
                }
            })
        };
        let merge = |all: &mut [TimelinesBuilder; N], more: [TimelinesBuilder; N]| {
            all.iter_mut().zip(more).for_each(|(all, more)| all.merge(more))
        };
        let start = || std::array::from_fn(|_| TimelinesBuilder::default());
        Ok(trace
            .for_parts(&trace.parts(range), progress, start, visit, merge)?
            .map(|longest| longest.finish(&[])))
    }

    /// Whether there were so many spans that the shortest had to go.
    pub fn is_abridged(&self) -> bool {
        self.0.len() >= MAX_SPANS
    }

    /// By track, states first, then by start.
    pub fn all(&self) -> &[Span] {
        &self.0
    }

    /// A track's states that share some time with `range`, in order.
    pub fn states(&self, track: Track, range: TimeRange) -> &[Span] {
        let states = self.between((track, false, Nanos::MIN), (track, false, range.end));
        &states[states.partition_point(|state| state.end <= range.start)..]
    }

    /// What else is on a track, an enclosing span before those inside it.
    pub fn others(&self, track: Track) -> &[Span] {
        self.between((track, true, Nanos::MIN), (track, true, Nanos::MAX))
    }

    /// Where a thread was during `range`, by a profiler's samples.
    pub fn samples(&self, track: Track, range: TimeRange) -> impl Iterator<Item = StackId> {
        let inside = self.between((track, true, range.start), (track, true, range.end.saturating_add(1)));
        inside.iter().filter(|span| span.kind == Kind::Sample).map(|sample| sample.stack)
    }

    fn between(&self, from: (Track, bool, Nanos), to: (Track, bool, Nanos)) -> &[Span] {
        let rest = &self.0[self.0.partition_point(|span| order(span) < from)..];
        &rest[..rest.partition_point(|span| order(span) < to)]
    }
}

/// Some spans taken together, as one line of an explanation.
#[derive(Clone, Copy, Debug)]
pub struct SpanSum {
    pub count: u64,
    pub time: Nanos,
    /// It stands for the others.
    pub longest: Span,
}

impl SpanSum {
    /// The sum of one span.
    pub fn of(span: &Span) -> Self {
        Self { count: 1, time: span.duration(), longest: *span }
    }

    pub(super) fn add(&mut self, more: Self) {
        let rank = |span: &Span| (span.duration(), Reverse((span.start, span.track)));
        (self.count, self.time) = (self.count + more.count, self.time.saturating_add(more.time));
        self.longest = std::cmp::max_by_key(more.longest, self.longest, rank);
    }

    /// Adds up the sums that have the same key, and returns them with the most time first.
    pub(super) fn by_key<K: Eq + Hash>(sums: impl IntoIterator<Item = (K, Self)>) -> Vec<Self> {
        let mut by_key = FxHashMap::<K, Self>::default();
        for (key, more) in sums {
            by_key.entry(key).and_modify(|sum| sum.add(more)).or_insert(more);
        }
        let mut sums: Vec<Self> = by_key.into_values().collect();
        sums.compact_sort_by_key(|sum| (Reverse(sum.time), sum.longest.start, sum.longest.track));
        sums
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_spans_are_kept_in_any_order() {
        let span = |n: i64| Span { end: n + n * 7919 % 1000, ..Span::at(Kind::Running, Track::thread(1), n) };
        let keep = |numbers: &mut dyn Iterator<Item = i64>| {
            let mut longest = TimelinesBuilder::default();
            numbers.for_each(|n| longest.offer(&span(n)));
            longest.finish(&[]).0
        };
        let forward = keep(&mut (0..200_000));
        assert_eq!(forward.len(), MAX_SPANS);
        assert!(forward.iter().all(|span| span.duration() > 670));
        assert!(forward == keep(&mut (0..200_000).rev()));
    }
}
