//! Summing the short spans of one slice by track, kind and cell. It runs inside the first pass, so the usual
//! span costs a lookup and an addition.

use super::cell::{Cell, Grid, is_longer};
use super::lane::{Lane, processor_of};
use super::outermost::Outermost;
use crate::model::{FastMap, Kind, Nanos, Span, TimeRange, Track};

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

/// What a raster needs of one slice.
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

    /// Whether the span only adds its length.
    #[inline(always)]
    fn is_usual(&self, span: &Span) -> bool {
        self.holds(span) && span.duration() < self.min_length
    }

    /// Adds a span to a cell. If that is another cell than before, the sum so far goes to `done`.
    fn add_in(&mut self, (grid, cell): (Grid, usize), span: &Span, time: i64, done: &mut Vec<Sum>) {
        if self.sum.cell != cell || self.range == TimeRange::EMPTY {
            done.extend(self.close());
            let sum = Sum { cell, time: 0, longest: Cell::EMPTY.longest, ..self.sum };
            *self = Self { range: grid.cell_range(cell), min_length: 0, sum };
        }
        self.add(span, time);
    }

    fn close(&self) -> Option<Sum> {
        (self.range != TimeRange::EMPTY).then_some(self.sum)
    }
}

pub struct Summing {
    grid: Grid,
    /// By track and kind.
    open: FastMap<(Track, u64), OpenSum>,
    /// Of what ran on each processor, by its number. A slice is of one input.
    runs: Vec<OpenSum>,
    outermost: FastMap<Track, Outermost>,
    done: Summed,
}

#[inline(always)]
fn key(span: &Span) -> (Track, u64) {
    (span.track, span.kind as u64)
}

impl Summing {
    pub fn new(grid: Grid) -> Self {
        let (open, runs, outermost, done) = Default::default();
        Self { grid, open, runs, outermost, done }
    }

    /// About how many sums and spans there are so far.
    pub fn records(&self) -> usize {
        self.open.entries().len() + self.done.sums.len() + self.done.spans.len()
    }

    pub fn add(&mut self, mut spans: &[Span]) {
        while let Some((span, rest)) = spans.split_first() {
            if span.kind.is_state() || !matches!(Lane::of(span), Lane::Spans(_)) {
                self.add_flat(span);
                spans = &rest[self.add_usual_states(rest)..];
            } else {
                self.add_nested(span);
                spans = rest;
            }
        }
    }

    pub fn finish(mut self) -> Summed {
        let open = self.open.entries().iter().map(|(_, open)| open);
        self.done.sums.extend(open.chain(&self.runs).filter_map(OpenSum::close));
        self.done
    }

    /// The fast path. Returns how many spans it took.
    #[inline(never)]
    fn add_usual_states(&mut self, spans: &[Span]) -> usize {
        let (mut open, runs) = (self.open.cached(), &mut self.runs[..]);
        for (taken, span) in spans.iter().enumerate() {
            let Some(own) = open.get_mut(key(span)).filter(|own| own.is_usual(span) && span.kind.is_state())
            else {
                return taken;
            };
            if span.kind == Kind::Running {
                let Some(runs) = runs.get_mut(usize::from(span.cpu)).filter(|runs| runs.is_usual(span))
                else {
                    return taken;
                };
                runs.sum.time = runs.sum.time.saturating_add(span.duration());
            }
            own.sum.time = own.sum.time.saturating_add(span.duration());
        }
        spans.len()
    }

    /// A span that no cell holds all of is kept as it is.
    fn add_flat(&mut self, span: &Span) {
        let (grid, open) = (self.grid, self.open.entry(key(span)));
        let holds =
            |&cell: &usize| grid.cell_range(cell).start <= span.start && span.end < grid.cell_range(cell).end;
        let cell = if open.holds(span) {
            Some(open.sum.cell)
        } else {
            grid.cells_of(span.range()).next().filter(holds)
        };
        let Some(cell) = cell else { return self.done.spans.push(*span) };
        let time = span.duration() + i64::from(span.kind.is_moment());
        open.add_in((grid, cell), span, time, &mut self.done.sums);
        if processor_of(span).is_some() {
            let cpu = usize::from(span.cpu);
            self.runs.resize_with(self.runs.len().max(cpu + 1), OpenSum::default);
            self.runs[cpu].sum.is_of_processor = true;
            self.runs[cpu].add_in((grid, cell), span, time, &mut self.done.sums);
        }
    }

    /// Time in the spans inside it is subtracted, so that it counts once. A span as long as a cell is kept whole.
    #[inline]
    fn add_nested(&mut self, span: &Span) {
        let (grid, open, outermost) =
            (self.grid, self.open.entry(key(span)), self.outermost.entry(span.track));
        if open.holds(span) {
            let mut time = span.duration();
            if outermost.add(span.range(), grid.cell, |inner| time -= inner.end - inner.start) {
                open.add(span, time);
            }
        } else if span.duration() >= grid.cell {
            self.done.spans.push(*span);
        } else {
            // It reaches into two cells at most.
            let cells = grid.cells_of(span.range());
            let edge = grid.start + (cells.start + 1) as Nanos * grid.cell;
            let divide = |range: TimeRange| {
                [range.end.min(edge) - range.start, range.end - range.start.max(edge)].map(|time| time.max(0))
            };
            let mut times = divide(span.range());
            let subtract_inner =
                |inner| times.iter_mut().zip(divide(inner)).for_each(|(time, less)| *time -= less);
            if outermost.add(span.range(), grid.cell, subtract_inner) {
                cells
                    .zip(times)
                    .for_each(|(cell, time)| open.add_in((grid, cell), span, time, &mut self.done.sums));
            }
        }
    }
}
