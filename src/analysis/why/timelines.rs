//! The longest spans of some stretch of time, by track: enough to tell who waited for whom, in
//! bounded memory.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use crate::engine::{Part, Trace};
use crate::model::{Flags, Nanos, Progress, Result, Span, TimeRange, Track};

const MAX_SPANS: usize = 1 << 16;

/// Keeps the same spans in whatever order the parts come.
#[derive(Default)]
pub struct Longest {
    /// Each with its place in the order of closing, which tells the outer of two with the same ends.
    spans: Vec<(Span, u64)>,
    closed: u64,
    /// Nothing shorter can be among them.
    floor: Nanos,
}

impl Longest {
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
        self.floor = self.floor.max(other.floor);
        other.spans.iter().for_each(|(span, closed)| self.keep(span, *closed));
    }

    /// `known` are added, if they are not there yet.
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
        if span.duration() >= self.floor {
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
            self.floor = self.spans.select_nth_unstable_by_key(MAX_SPANS, rank).1.0.duration();
            self.spans.truncate(MAX_SPANS);
        }
    }
}

/// Whether it waits from before the trace until after it.
pub fn is_parked(span: &Span) -> bool {
    span.flags.contains(Flags::UNFINISHED) && span.kind.is_wait()
}

fn order(span: &Span) -> (Track, bool, Nanos) {
    (span.track, !span.kind.is_state(), span.start)
}

/// Short spans may be missing.
pub struct Timelines(Vec<Span>);

impl Timelines {
    /// Several in one pass over `range`. `wanted` says which of them a span is for, if any.
    pub fn read<const N: usize>(
        trace: &Trace,
        range: TimeRange,
        progress: &Progress,
        wanted: impl Fn(&Span) -> Option<usize> + Sync,
    ) -> Result<[Self; N]> {
        let visit = |all: &mut [Longest; N], part| {
            all.iter_mut().for_each(|longest| longest.begin(part));
            trace.read(part, range, &mut |spans| {
                for span in spans {
                    if let Some(which) = wanted(span) {
                        all[which].offer(span);
                    }
                }
            })
        };
        let merge = |all: &mut [Longest; N], more: [Longest; N]| {
            all.iter_mut().zip(more).for_each(|(all, more)| all.merge(more))
        };
        let start = || std::array::from_fn(|_| Longest::default());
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

    /// Those that share some time with `range`, in order.
    pub fn states(&self, track: Track, range: TimeRange) -> &[Span] {
        let states = self.between((track, false, Nanos::MIN), (track, false, range.end));
        &states[states.partition_point(|state| state.end <= range.start)..]
    }

    /// What else is on a track, an enclosing span before those inside it.
    pub fn others(&self, track: Track) -> &[Span] {
        self.between((track, true, Nanos::MIN), (track, true, Nanos::MAX))
    }

    fn between(&self, from: (Track, bool, Nanos), to: (Track, bool, Nanos)) -> &[Span] {
        let rest = &self.0[self.0.partition_point(|span| order(span) < from)..];
        &rest[..rest.partition_point(|span| order(span) < to)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kind;

    #[test]
    fn the_same_spans_are_kept_in_any_order() {
        let span = |n: i64| Span { end: n + n * 7919 % 1000, ..Span::at(Kind::Running, Track::thread(1), n) };
        let keep = |numbers: &mut dyn Iterator<Item = i64>| {
            let mut longest = Longest::default();
            numbers.for_each(|n| longest.offer(&span(n)));
            longest.finish(&[]).0
        };
        let forward = keep(&mut (0..200_000));
        assert_eq!(forward.len(), MAX_SPANS);
        assert!(forward.iter().all(|span| span.duration() > 670));
        assert!(forward == keep(&mut (0..200_000).rev()));
    }
}
