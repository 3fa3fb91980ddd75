//! One lane as the screen needs it: a raster resampled to the screen's own columns.

use std::ops::Range;

use super::cell::{Cell, Grid};
use super::lane::{Lane, StateSet};
use super::raster::{LaneRaster, Raster};
use crate::engine::{Activity, Series};
use crate::model::{Kind, Span, TimeRange};

/// The rows of one lane, on the screen's grid.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LaneCells {
    /// The spans of each row that were kept whole.
    kept: Vec<Vec<Span>>,
    /// For each row, the columns that hold shorter spans, and their sums.
    summed: Vec<Vec<(usize, Cell)>>,
    /// How many rows each column has.
    depths: Vec<usize>,
    /// Whether `summed` already includes the time of the kept spans.
    sums_include_kept: bool,
}

impl LaneCells {
    pub fn new(raster: &Raster, lane: Lane, screen: Grid) -> Option<Self> {
        let stored = raster.lane(lane)?;
        let mut resampled =
            Self { sums_include_kept: matches!(lane, Lane::StateCount(..)), ..Self::default() };
        let fine = raster.grid;
        // Short spans are drawn below the deepest span that encloses the longest in their cell.
        let mut below = vec![0; fine.count];
        resampled.depths = vec![0; screen.count];
        for &(span, row) in &stored.kept {
            let columns = screen.cells_of(span.range());
            if !columns.is_empty() {
                resampled.grow(row + 1);
                resampled.kept[row].push(span);
                deepen(&mut resampled.depths[columns], row + 1);
                deepen(&mut below[cells_inside(&span, stored, fine)], row + 1);
            }
        }
        for (index, cell) in stored.cells(fine.cells_of(screen.range())) {
            let range = fine.cell_range(index);
            for column in screen.cells_of(range) {
                let row = if matches!(lane, Lane::Spans(_)) { below[index] } else { 0 };
                resampled.grow(row + 1);
                resampled.depths[column] = resampled.depths[column].max(row + 1);
                let part = part_of(cell, range, screen.cell_range(column));
                match resampled.summed[row].last_mut().filter(|last| last.0 == column) {
                    Some((_, last)) => last.merge(&part),
                    None => resampled.summed[row].push((column, part)),
                }
            }
        }
        Some(resampled)
    }

    /// A count of threads made from the trace's activity. It has no spans, but needs no reading.
    pub fn of_activity(activity: &Activity, states: StateSet, screen: Grid) -> Self {
        let mut cells: Vec<(usize, Cell)> = (0..screen.count).map(|column| (column, Cell::EMPTY)).collect();
        for kind in Kind::ALL.into_iter().filter(|&kind| states.contains(kind)) {
            for ((_, cell), time) in cells.iter_mut().zip(screen.resample(activity, Series::Of(kind))) {
                cell.add_time(Cell::class(kind), time);
            }
        }
        Self {
            kept: vec![Vec::new()],
            summed: vec![cells],
            depths: vec![1; screen.count],
            sums_include_kept: true,
        }
    }

    pub fn rows(&self) -> usize {
        self.kept.len()
    }

    /// The number of rows, less the last one if that only shades what lies inside the spans above it.
    pub fn rows_with_bars(&self) -> usize {
        self.rows() - usize::from(self.rows() > 1 && self.kept.last().is_some_and(Vec::is_empty))
    }

    pub fn depths(&self) -> &[usize] {
        &self.depths
    }

    /// A cell for each column. `screen` is the grid that the strip was made for.
    pub fn row(&self, row: usize, screen: Grid) -> Vec<Cell> {
        let mut cells = vec![Cell::EMPTY; screen.count];
        for (column, cell) in self.summed.get(row).into_iter().flatten() {
            cells[*column].merge(cell);
        }
        for span in self.kept.get(row).into_iter().flatten() {
            for column in screen.cells_of(span.range()) {
                let time = span.range().intersection(screen.cell_range(column)).duration();
                cells[column].add_time(Cell::class(span.kind), if self.sums_include_kept { 0 } else { time });
                cells[column].keep_if_longest(span);
            }
        }
        cells
    }

    /// The row that shows a span of this lane, or that shades its place.
    pub fn row_of(&self, span: &Span, screen: Grid) -> usize {
        let shaded =
            || self.depths.get(screen.cells_of(span.range()).start).map(|depth| depth.saturating_sub(1));
        self.kept.iter().position(|row| row.contains(span)).or_else(shaded).unwrap_or(0)
    }

    fn grow(&mut self, rows: usize) {
        let rows = rows.max(self.rows());
        self.kept.resize(rows, Vec::new());
        self.summed.resize(rows, Vec::new());
    }
}

/// The cells of a span, less one at either end whose longest short span lies outside it.
fn cells_inside(span: &Span, stored: &LaneRaster, grid: Grid) -> Range<usize> {
    let is_outside = |index: usize| {
        let mut longest = stored.cells(index..index + 1).filter_map(|(_, cell)| cell.longest());
        longest.any(|short| !span.range().covers(short.range()))
    };
    let mut cells = grid.cells_of(span.range());
    cells.start += usize::from(!cells.is_empty() && is_outside(cells.start));
    cells.end -= usize::from(!cells.is_empty() && is_outside(cells.end - 1));
    cells
}

fn deepen(depths: &mut [usize], depth: usize) {
    depths.iter_mut().for_each(|deepest| *deepest = depth.max(*deepest));
}

/// The part of a cell over `range` that falls in `column`, assuming that its time is spread evenly.
fn part_of(cell: &Cell, range: TimeRange, column: TimeRange) -> Cell {
    if column.covers(range) {
        return *cell;
    }
    let share = range.intersection(column).duration() as f64 / range.duration().max(1) as f64;
    Cell { time: cell.time.map(|time| (time as f64 * share).ceil() as i64), ..*cell }
}
