//! Summing the short spans of one slice by track, kind and cell. It runs inside the first pass, so the usual
//! span costs a lookup and an addition.

use super::cell::{Cell, Grid, is_longer};
use super::lane::{Lane, processor_of};
use super::outermost::Outermost;
use crate::model::{FastMap, Kind, Nanos, Span, TimeRange, Track};

/// Stands in a key for the kind, where the sum is of what ran on a processor.
const RUNS: u64 = Kind::ALL.len() as u64;

/// Spans in one cell that belong in the same lanes.
#[derive(Clone, Copy)]
pub struct Sum {
    /// It also tells which lanes those are.
    pub longest: Span,
    /// Whether the sum is for the lane of the span's processor, or for all its other lanes.
    pub is_of_processor: bool,
    pub cell: usize,
    pub time: i64,
}

/// A slice, as little as a raster needs of it.
#[derive(Default)]
pub struct Summed {
    pub sums: Vec<Sum>,
    /// Those that are in no sum, in their order.
    pub spans: Vec<Span>,
}

/// The sum that a key's spans are being added to.
struct OpenSum {
    /// That of its cell, or empty before the first span.
    range: TimeRange,
    /// A shorter span cannot take the place of the longest.
    min_length: Nanos,
    sum: Sum,
}

impl Default for OpenSum {
    fn default() -> Self {
        let sum = Sum { longest: Cell::EMPTY.longest, is_of_processor: false, cell: 0, time: 0 };
        Self { range: TimeRange::EMPTY, min_length: 0, sum }
    }
}

impl OpenSum {
    #[inline(always)]
    fn holds(&self, span: &Span) -> bool {
        self.range.start <= span.start && span.end < self.range.end
    }

    #[inline(always)]
    fn add(&mut self, span: &Span, time: i64) {
        self.sum.time = self.sum.time.saturating_add(time);
        if span.duration() >= self.min_length {
            self.keep_if_longest(span);
        }
    }

    #[inline(never)]
    fn keep_if_longest(&mut self, span: &Span) {
        if is_longer(span, &self.sum.longest) {
            // Counters go by their level, whatever their length.
            self.min_length = if span.kind == Kind::Counter { 0 } else { span.duration() };
            self.sum.longest = *span;
        }
    }

    fn close(&self) -> Option<Sum> {
        (self.range != TimeRange::EMPTY).then_some(self.sum)
    }
}

type Key = (Track, u64);

pub struct Summing {
    grid: Grid,
    open: FastMap<Key, OpenSum>,
    outermost: FastMap<Track, Outermost>,
    done: Summed,
}

impl Summing {
    pub fn new(grid: Grid) -> Self {
        Self { grid, open: FastMap::default(), outermost: FastMap::default(), done: Summed::default() }
    }

    /// How many sums and spans there are so far.
    pub fn records(&self) -> usize {
        self.open.entries().len() + self.done.sums.len() + self.done.spans.len()
    }

    pub fn add(&mut self, spans: &[Span]) {
        for span in spans {
            let key = (span.track, span.kind as u64);
            if !span.kind.is_state() {
                self.add_other(key, span);
            } else if self.add_within_cell(key, span, span.duration())
                && let Some(processor) = processor_of(span)
            {
                self.add_within_cell((processor, RUNS), span, span.duration());
            }
        }
    }

    pub fn finish(mut self) -> Summed {
        self.done.sums.extend(self.open.entries().iter().filter_map(|(_, open)| open.close()));
        self.done
    }

    #[inline(never)]
    fn add_other(&mut self, key: Key, span: &Span) {
        match Lane::of(span) {
            Lane::Spans(_) => self.add_nested(key, span),
            _ => _ = self.add_within_cell(key, span, span.duration() + i64::from(span.kind.is_moment())),
        }
    }

    /// Returns false if no cell holds all of the span, which is then kept as it is.
    #[inline(always)]
    fn add_within_cell(&mut self, key: Key, span: &Span, time: i64) -> bool {
        let open = self.open.entry(key);
        if !open.holds(span) {
            return self.add_to_new_cell(key, span, time);
        }
        open.add(span, time);
        true
    }

    #[cold]
    fn add_to_new_cell(&mut self, key: Key, span: &Span, time: i64) -> bool {
        let holds = |&cell: &usize| {
            let range = self.grid.cell_range(cell);
            range.start <= span.start && span.end < range.end
        };
        let cell = self.grid.cells_of(span.range()).next().filter(holds);
        match cell {
            Some(cell) => self.add_to(key, cell, span, time),
            None => self.done.spans.push(*span),
        }
        cell.is_some()
    }

    /// A span that is shorter than a cell reaches into two at most. It takes back the time of those inside it.
    fn add_nested(&mut self, key: Key, span: &Span) {
        if span.duration() >= self.grid.cell {
            return self.done.spans.push(*span);
        }
        let open = self.open.entry(key);
        let cells = if open.holds(span) {
            open.sum.cell..open.sum.cell + 1
        } else {
            self.grid.cells_of(span.range())
        };
        let edge = self.grid.start + (cells.start + 1) as Nanos * self.grid.cell;
        let divide = |range: TimeRange| {
            [(range.end.min(edge) - range.start).max(0), (range.end - range.start.max(edge)).max(0)]
        };
        let mut times = divide(span.range());
        let take_back = |inner| {
            let inner = divide(inner);
            times = [times[0] - inner[0], times[1] - inner[1]];
        };
        if self.outermost.entry(span.track).add(span.range(), self.grid.cell, take_back) {
            cells.zip(times).for_each(|(cell, time)| self.add_to(key, cell, span, time));
        }
    }

    #[inline]
    fn add_to(&mut self, key: Key, cell: usize, span: &Span, time: i64) {
        let open = self.open.entry(key);
        if open.sum.cell != cell || open.range == TimeRange::EMPTY {
            self.done.sums.extend(open.close());
            *open = OpenSum { range: self.grid.cell_range(cell), ..OpenSum::default() };
            (open.sum.cell, open.sum.is_of_processor) = (cell, key.1 == RUNS);
        }
        open.add(span, time);
    }
}
