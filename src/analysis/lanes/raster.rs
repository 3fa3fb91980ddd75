//! Summing up lanes over a range, in memory that does not grow with the number of events.
//!
//! A lane keeps its longest spans whole and adds the rest into cells. An enclosing span is at least
//! as long as those inside it, so the depth of every kept span is known.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::cell::{Cell, Grid, by_length};
use super::lane::Lane;
use super::outermost::Outermost;
use super::route::Router;
use super::slice_sums::SliceSums;
use super::summing::{Sum, Summed};
use crate::engine::{Fold, Part, Trace};
use crate::model::{Nanos, Progress, Result, Span, TimeRange};

/// Cells are allocated in runs of this many. Workers read different stretches of time, so between
/// them they hold little more than one raster, and a lane that only waits holds nothing.
const TILE: usize = 32;
/// How many spans the nested lanes of one raster keep between them, and the bounds for each lane.
const NESTED_SPANS: usize = 64_000;
const NESTED_SPANS_PER_LANE: Range<usize> = 1000..16_000;
const STATE_COUNT_SPANS: usize = 256;

/// Some lanes, summed up on one grid.
pub struct Raster {
    pub grid: Grid,
    lanes: FxHashMap<Lane, LaneRaster>,
}

pub(super) struct LaneRaster {
    tiles: Vec<Option<Box<[Cell; TILE]>>>,
    /// The spans that were kept whole, with their rows, by start.
    pub(super) kept: Vec<(Span, usize)>,
}

impl Raster {
    pub fn new(trace: &Trace, lanes: &[Lane], grid: Grid, progress: &Progress) -> Result<Self> {
        Self::build(trace, lanes, grid, None, progress)
    }

    /// The same as [`new`](Self::new) on the grid of `sums`, but it replays only the slices that have none.
    pub fn from_sums(trace: &Trace, lanes: &[Lane], sums: &SliceSums, progress: &Progress) -> Result<Self> {
        let are_of_use = !trace.is_filtered() && lanes.iter().all(|&lane| SliceSums::serves(lane));
        Self::build(trace, lanes, sums.grid(), are_of_use.then_some(sums), progress)
    }

    fn build(
        trace: &Trace,
        lanes: &[Lane],
        grid: Grid,
        sums: Option<&SliceSums>,
        progress: &Progress,
    ) -> Result<Self> {
        let lifetimes =
            lanes.iter().map(|lane| lane.lifetime(trace)).filter(|lifetime| lifetime.touches(grid.range()));
        let range = lifetimes.fold(TimeRange::EMPTY, TimeRange::union).padded(1).intersection(grid.range());
        let nested = lanes.iter().filter(|lane| matches!(lane, Lane::Spans(_))).count().max(1);
        let max_nested =
            (NESTED_SPANS / nested).clamp(NESTED_SPANS_PER_LANE.start, NESTED_SPANS_PER_LANE.end);
        let start = || RasterBuilder {
            router: Router::new(trace, lanes),
            lanes: lanes.iter().map(|&lane| LaneBuilder::new(lane, grid, max_nested)).collect(),
            grid,
            part: None,
        };
        let read = |builder: &mut RasterBuilder, part| {
            if let (Some(sums), Part::Slice(slice)) = (sums, part)
                && let Some(Summed { sums, spans }) = sums.read(slice)?
            {
                builder.add(part, &spans);
                sums.iter().for_each(|sum| builder.add_sum(sum));
                return Ok(());
            }
            trace.read(part, range, &mut |spans| builder.add(part, spans))
        };
        let parts = if range.start > range.end { Vec::new() } else { trace.parts(range) };
        let built = trace.for_parts(&parts, progress, start, read, RasterBuilder::merge)?;
        let lanes = lanes.iter().copied().zip(built.lanes.into_iter().map(LaneBuilder::finish)).collect();
        Ok(Self { grid, lanes })
    }

    pub fn has(&self, lane: Lane) -> bool {
        self.lanes.contains_key(&lane)
    }

    pub fn bytes(&self) -> usize {
        let bytes = |lane: &LaneRaster| {
            lane.tiles.iter().flatten().count() * size_of::<[Cell; TILE]>() + size_of_val(&lane.kept[..])
        };
        self.lanes.values().map(bytes).sum()
    }

    pub(super) fn lane(&self, lane: Lane) -> Option<&LaneRaster> {
        self.lanes.get(&lane)
    }
}

impl LaneRaster {
    /// The cells in this range that hold anything, with their indices.
    pub(super) fn cells(&self, cells: Range<usize>) -> impl Iterator<Item = (usize, &Cell)> {
        let stored =
            cells.filter_map(|index| Some((index, &self.tiles[index / TILE].as_ref()?[index % TILE])));
        stored.filter(|(_, cell)| cell.longest().is_some() || cell.time != [0; 4])
    }
}

struct RasterBuilder<'a> {
    router: Router<'a>,
    lanes: Vec<LaneBuilder>,
    grid: Grid,
    part: Option<Part>,
}

impl RasterBuilder<'_> {
    fn add_sum(&mut self, Sum { longest, is_of_processor, cell, time }: &Sum) {
        self.router.for_each_lane(longest, |position| {
            let builder = &mut self.lanes[position];
            if matches!(builder.lane, Lane::Runs(_)) == *is_of_processor {
                let cell = builder.cell(*cell);
                cell.add_time(Cell::class(longest.kind), *time);
                cell.keep_if_longest(longest);
            }
        });
    }
}

impl Fold for RasterBuilder<'_> {
    fn add(&mut self, part: Part, spans: &[Span]) {
        if self.part.replace(part) != Some(part) {
            for lane in &mut self.lanes {
                lane.outermost.iter_mut().for_each(Outermost::clear);
                lane.sequence = (part, 0);
            }
        }
        // Spans come roughly in order of time, so most lie in the cell of the one before.
        let (mut index, mut cell) = (0, TimeRange::EMPTY);
        for span in spans {
            if span.start < cell.start || span.end >= cell.end {
                index = self.grid.cells_of(TimeRange::at(span.end)).start.min(self.grid.count - 1);
                cell = self.grid.cell_range(index);
            }
            let within = (cell.start <= span.start && span.end < cell.end).then_some(index);
            self.router.for_each_lane(span, |position| self.lanes[position].add(span, within));
        }
    }

    fn merge(&mut self, other: Self) {
        self.lanes.iter_mut().zip(other.lanes).for_each(|(ours, theirs)| ours.merge(theirs));
    }
}

/// A span's place in the order of replay. Of two spans with the same ends, the later encloses the earlier.
type Sequence = (Part, usize);

struct LaneBuilder {
    lane: Lane,
    grid: Grid,
    tiles: Vec<Option<Box<[Cell; TILE]>>>,
    kept: Vec<(Span, Sequence)>,
    sequence: Sequence,
    max_kept: usize,
    /// A span shorter than this is not kept.
    min_kept_length: Nanos,
    /// Differences by cell and class: how many more spans cover a cell from edge to edge than cover the one
    /// before. A long span then costs two entries, not one for each cell.
    covering_steps: FxHashMap<(usize, usize), i64>,
    /// Of the spans that are shorter than a cell, and of the longer ones that are not kept. They are apart so
    /// that a slice's short spans can be summed before it is known which of the others are kept.
    outermost: [Outermost; 2],
}

impl LaneBuilder {
    fn new(lane: Lane, grid: Grid, max_nested: usize) -> Self {
        let (min_kept_length, max_kept) = match lane {
            Lane::Spans(_) => (grid.cell, max_nested),
            Lane::StateCount(..) => (grid.cell, STATE_COUNT_SPANS),
            Lane::Group(..) | Lane::Instants(_) => (Nanos::MAX, 0),
            // These do not overlap, or at least should not.
            _ => (grid.cell, grid.count + 2),
        };
        let (kept, covering_steps, outermost) = Default::default();
        let tiles = vec![None; grid.count.div_ceil(TILE)];
        Self {
            lane,
            grid,
            tiles,
            kept,
            sequence: (Part::Slice(0), 0),
            max_kept,
            min_kept_length,
            covering_steps,
            outermost,
        }
    }

    /// `within` is the cell that holds all of the span, if one is known to.
    #[inline]
    fn add(&mut self, span: &Span, within: Option<usize>) {
        match within {
            Some(index) if !matches!(self.lane, Lane::Spans(_)) => {
                let cell = self.cell(index);
                cell.add_time(Cell::class(span.kind), span.duration() + i64::from(span.kind.is_moment()));
                cell.keep_if_longest(span);
            }
            _ => self.add_any(span),
        }
    }

    #[inline(never)]
    fn add_any(&mut self, span: &Span) {
        let is_long = span.duration() >= self.min_kept_length;
        if is_long {
            self.sequence.1 += 1;
            self.kept.push((*span, self.sequence));
        }
        if !is_long || matches!(self.lane, Lane::StateCount(..)) {
            self.add_to_cells(span);
        }
        if is_long && self.kept.len() > self.max_kept + self.max_kept / 2 {
            self.trim_kept();
        }
    }

    /// Keeps only the longest spans whole, and adds the rest to the cells.
    fn trim_kept(&mut self) {
        if self.kept.len() <= self.max_kept {
            return;
        }
        self.kept.select_nth_unstable_by_key(self.max_kept, |(span, _)| by_length(span));
        self.min_kept_length = self.min_kept_length.max(self.kept[self.max_kept].0.duration());
        let mut shorter = self.kept.split_off(self.max_kept);
        if !matches!(self.lane, Lane::StateCount(..)) {
            shorter.sort_unstable_by_key(|(span, _)| (span.start, Reverse(span.end)));
            self.outermost[1].clear();
            shorter.iter().for_each(|(span, _)| self.add_to_cells(span));
        }
    }

    /// Adds a span to the cells.
    fn add_to_cells(&mut self, span: &Span) {
        let cells = self.grid.cells_of(span.range());
        if cells.is_empty() {
            return;
        }
        if matches!(self.lane, Lane::Spans(_)) {
            let is_long = span.duration() >= self.grid.cell;
            let max_length = if is_long { self.min_kept_length } else { self.grid.cell };
            let mut outermost = std::mem::take(&mut self.outermost[usize::from(is_long)]);
            let counts = outermost.add(span.range(), max_length, |inner| self.add_time(inner, 0, -1));
            self.outermost[usize::from(is_long)] = outermost;
            if !counts {
                return;
            }
        }
        self.cell(cells.start).keep_if_longest(span);
        self.cell(cells.end - 1).keep_if_longest(span);
        match span.kind.is_moment() {
            true => self.cell(cells.start).add_time(0, 1),
            false => self.add_time(span.range(), Cell::class(span.kind), 1),
        }
    }

    fn add_time(&mut self, range: TimeRange, class: usize, sign: i64) {
        let cells = self.grid.cells_of(range);
        for index in cells.clone().take(1).chain(cells.clone().skip(1).next_back()) {
            let time = range.intersection(self.grid.cell_range(index)).duration();
            self.cell(index).add_time(class, sign * time);
        }
        if cells.len() > 2 {
            *self.covering_steps.entry((cells.start + 1, class)).or_default() += sign;
            *self.covering_steps.entry((cells.end - 1, class)).or_default() -= sign;
        }
    }

    #[inline]
    fn cell(&mut self, index: usize) -> &mut Cell {
        &mut self.tiles[index / TILE].get_or_insert_with(empty_tile)[index % TILE]
    }

    fn merge(&mut self, other: Self) {
        for (ours, theirs) in self.tiles.iter_mut().zip(other.tiles) {
            match (ours, theirs) {
                (Some(ours), Some(theirs)) => {
                    ours.iter_mut().zip(&*theirs).for_each(|(cell, more)| cell.merge(more))
                }
                (ours @ None, theirs) => *ours = theirs,
                (_, None) => {}
            }
        }
        for (key, step) in other.covering_steps {
            *self.covering_steps.entry(key).or_default() += step;
        }
        self.kept.extend(other.kept);
        self.trim_kept();
    }

    fn finish(mut self) -> LaneRaster {
        self.trim_kept();
        let (steps, width) = (std::mem::take(&mut self.covering_steps), self.grid.cell);
        for class in (0..4).filter(|_| !steps.is_empty()) {
            let mut covering = 0;
            for index in 0..self.grid.count {
                covering += steps.get(&(index, class)).unwrap_or(&0);
                if covering != 0 {
                    self.cell(index).add_time(class, width.saturating_mul(covering));
                }
            }
        }
        self.kept
            .sort_unstable_by_key(|&(span, sequence)| (span.start, Reverse(span.end), Reverse(sequence)));
        let spans = self.kept.into_iter().map(|(span, _)| span);
        let kept = match self.lane {
            Lane::Spans(_) => assign_rows(spans),
            _ => spans.map(|span| (span, 0)).collect(),
        };
        LaneRaster { tiles: self.tiles, kept }
    }
}

#[cold]
fn empty_tile() -> Box<[Cell; TILE]> {
    Box::new([Cell::EMPTY; TILE])
}

/// Gives each span the first free row below the one that encloses it. Tasks do not nest, and take
/// any free row. `spans` is by start, an enclosing span first.
fn assign_rows(spans: impl IntoIterator<Item = Span>) -> Vec<(Span, usize)> {
    let (mut free, mut taken) = (BTreeSet::new(), BinaryHeap::<Reverse<(Nanos, usize)>>::new());
    let mut enclosing: Vec<(Nanos, usize)> = Vec::new();
    let with_row = |span: Span| {
        while let Some(&Reverse((_, row))) = taken.peek().filter(|next| next.0.0 <= span.start) {
            taken.pop();
            free.insert(row);
        }
        while enclosing.pop_if(|(end, _)| *end < span.end || *end <= span.start).is_some() {}
        let least = enclosing.last().filter(|_| !span.kind.is_async()).map_or(0, |(_, row)| row + 1);
        let row = free.range(least..).next().copied().unwrap_or(free.len() + taken.len());
        free.remove(&row);
        taken.push(Reverse((span.end, row)));
        enclosing.push((span.end, row));
        (span, row)
    };
    spans.into_iter().map(with_row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Kind, Track};

    fn span(start: Nanos, end: Nanos) -> Span {
        Span { end, ..Span::at(Kind::Span, Track::thread(1), start) }
    }

    #[test]
    fn a_span_that_overlaps_without_nesting_gets_a_row_of_its_own() {
        let spans =
            vec![span(0, 100), span(10, 50), span(40, 70), span(55, 60), span(80, 90), span(100, 110)];
        let rows: Vec<usize> = assign_rows(spans).iter().map(|(_, row)| *row).collect();
        assert_eq!(rows, [0, 1, 2, 3, 1, 0]);
    }

    #[test]
    fn of_spans_with_the_same_ends_the_last_to_close_is_on_top() {
        let grid = Grid::over(TimeRange::new(0, 100), 1, 100);
        let mut builder = LaneBuilder::new(Lane::Spans(Track::thread(1)), grid, 10);
        [7, 2, 9].into_iter().for_each(|value| builder.add(&Span { value, ..span(0, 100) }, None));
        let rows: Vec<_> = builder.finish().kept.iter().map(|(span, row)| (span.value, *row)).collect();
        assert_eq!(rows, [(9, 0), (2, 1), (7, 2)]);
    }

    #[test]
    fn short_spans_inside_short_spans_count_once() {
        let closing_order = [span(11, 12), span(13, 15), span(10, 20), span(30, 35)];
        let opening_order = [span(10, 20), span(11, 12), span(13, 15), span(30, 35)];
        for spans in [closing_order, opening_order] {
            let grid = Grid::over(TimeRange::new(0, 1000), 1000, 1000);
            let mut builder = LaneBuilder::new(Lane::Spans(Track::thread(1)), grid, 10);
            spans.iter().for_each(|span| builder.add(span, Some(0)));
            assert_eq!(*builder.cell(0), Cell { time: [15, 0, 0, 0], longest: span(10, 20) });
        }
    }
}
