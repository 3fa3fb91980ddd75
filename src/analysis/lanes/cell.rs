//! A grid of equal stretches of time, and what is known of a lane in each.

use std::cmp::Reverse;
use std::ops::Range;

use crate::engine::{Activity, Series};
use crate::model::{Kind, Nanos, Span, TimeRange, Track};

/// `count` cells, each `cell` wide, from `start` on. The last may reach past the trace's `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub start: Nanos,
    pub cell: Nanos,
    pub count: usize,
    pub end: Nanos,
}

impl Grid {
    /// The grid that covers `range`, aligned to multiples of `cell`, in a trace that ends at `end`.
    pub fn over(range: TimeRange, cell: Nanos, end: Nanos) -> Self {
        let first = range.start.max(0) / cell;
        let last = ((range.end.min(end) - 1).max(0) / cell).max(first);
        Self { start: first * cell, cell, count: (last - first + 1) as usize, end }
    }

    pub fn range(self) -> TimeRange {
        TimeRange::new(self.start, self.cell_range(self.count - 1).end)
    }

    #[inline]
    pub fn cell_range(self, index: usize) -> TimeRange {
        let start = self.start + index as Nanos * self.cell;
        TimeRange::new(start, (start + self.cell).min(self.end))
    }

    /// The cells that share time with `range`, or the one that holds it if it has no length.
    #[inline]
    pub fn cells_of(self, range: TimeRange) -> Range<usize> {
        // A moment at the very end of the trace belongs to the last cell.
        let latest = (self.end - 1).max(0);
        let (first, last) = (range.start.min(latest), (range.end - 1).max(range.start).min(latest));
        if last < self.start {
            return 0..0;
        }
        let index = |time: Nanos| (((time - self.start).max(0) / self.cell) as usize).min(self.count);
        index(first)..(index(last) + 1).min(self.count)
    }

    /// Shares `amount` out among the cells, by how much of `range` lies in each.
    pub fn share(self, range: TimeRange, amount: i64) -> impl Iterator<Item = (usize, i64)> {
        self.cells_of(range).map(move |index| {
            let inside = range.intersection(self.cell_range(index)).duration();
            let part = amount as f64 * inside as f64 / range.duration() as f64;
            (index, if inside == range.duration() { amount } else { part.ceil() as i64 })
        })
    }

    /// The sum of one of the activity's series in each cell.
    pub fn resample(self, activity: &Activity, series: Series) -> Vec<i64> {
        let mut sums = vec![0i64; self.count];
        for (cell, amount) in activity.series(series).into_iter().enumerate() {
            for (index, part) in self.share(activity.cell_range(cell), amount) {
                sums[index] = sums[index].saturating_add(part);
            }
        }
        sums
    }
}

/// A summary of a lane's spans in one cell of a [`Grid`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    /// The time spent running, runnable, in system calls and waiting. The first also holds the time of spans
    /// that are not states, and the number of instants.
    pub(super) time: [i64; 4],
    /// Its track is [`Track::NONE`] if the cell has no span.
    pub(super) longest: Span,
}

impl Cell {
    pub const EMPTY: Self = Self { time: [0; 4], longest: Span::at(Kind::Span, Track::NONE, 0) };

    /// The index in `time` that a kind is added to.
    #[inline]
    pub(super) fn class(kind: Kind) -> usize {
        match kind {
            Kind::Runnable => 1,
            Kind::Syscall => 2,
            _ if kind.is_wait() => 3,
            _ => 0,
        }
    }

    /// The time in spans of this kind. All waits count as one kind.
    pub fn time(&self, kind: Kind) -> i64 {
        self.time[Self::class(kind)]
    }

    /// The time in spans of every kind.
    pub fn total_time(&self) -> i64 {
        self.time.into_iter().fold(0, i64::saturating_add)
    }

    /// The longest span that reaches into the cell or, of a counter, the highest.
    pub fn longest(&self) -> Option<&Span> {
        (self.longest.track != Track::NONE).then_some(&self.longest)
    }

    #[inline]
    pub(super) fn add_time(&mut self, class: usize, amount: i64) {
        self.time[class] = self.time[class].saturating_add(amount);
    }

    /// Makes `span` the cell's longest if it beats the one there.
    #[inline]
    pub(super) fn keep_if_longest(&mut self, span: &Span) {
        if is_longer(span, &self.longest) {
            self.longest = *span;
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        (0..self.time.len()).for_each(|class| self.add_time(class, other.time[class]));
        if let Some(longest) = other.longest() {
            self.keep_if_longest(longest);
        }
    }
}

/// Whether `span` takes the place of `held` as a cell's longest. The order in which spans come makes no difference.
#[inline]
pub(super) fn is_longer(span: &Span, held: &Span) -> bool {
    match span.kind {
        _ if held.track == Track::NONE => true,
        Kind::Counter if span.value != held.value => span.level().total_cmp(&held.level()).is_gt(),
        _ if span.duration() != held.duration() => span.duration() > held.duration(),
        // Among instants, the order of kinds prefers a log or an event to a sample or a link.
        _ => (span.kind, span) < (held.kind, held),
    }
}

/// A sort key that puts the longest first, and does not depend on which worker saw what.
pub(super) fn by_length(span: &Span) -> (Reverse<Nanos>, Span) {
    (Reverse(span.duration()), *span)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_lies_in_the_cells_that_it_shares_time_with() {
        let grid = Grid::over(TimeRange::new(25, 900), 10, 60);
        assert_eq!((grid.start, grid.count), (20, 4));
        let cells = |start, end| grid.cells_of(TimeRange::new(start, end));
        assert_eq!([cells(0, 20), cells(0, 21), cells(30, 40), cells(30, 30)], [0..0, 0..1, 1..2, 1..2]);
        assert_eq!([cells(60, 60), cells(39, 60)], [3..4, 1..4]);
        assert!(Grid::over(TimeRange::new(0, 20), 10, 60).cells_of(TimeRange::new(20, 50)).is_empty());
    }
}
