//! How much of each kind of span there is over time, in a fixed number of cells.

use crate::model::{Flags, Kind, Nanos, Span, TimeRange};

const MAX_CELLS: Nanos = 2048;
const SERIES_COUNT: usize = Kind::ALL.len() + 2;

/// One of the quantities that an [`Activity`] has for each cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Series {
    /// Time in spans of this kind or, for a moment, their number. Nested spans each count in full.
    Of(Kind),
    /// The part of running time that the collector's workers took from the program.
    GcWorkers,
    /// The running time of the collector's workers on processors that had nothing else to do.
    IdleGcWorkers,
}

impl Series {
    #[inline]
    fn index(self) -> usize {
        match self {
            Series::Of(kind) => kind as usize,
            Series::GcWorkers => Kind::ALL.len(),
            Series::IdleGcWorkers => Kind::ALL.len() + 1,
        }
    }
}

/// The sums for one interval of time. Both arrays are indexed by [`Series`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Cell {
    /// Time from spans that begin or end here.
    partial: [Nanos; SERIES_COUNT],
    /// How many more spans cover this cell from edge to edge than cover the one before.
    covering_step: [i64; SERIES_COUNT],
}

impl Cell {
    #[inline(always)]
    fn add(&mut self, series: usize, time: Nanos, step: i64) {
        self.partial[series] = self.partial[series].wrapping_add(time);
        self.covering_step[series] += step;
    }
}

/// The time in each kind of span, cell by cell. Cells are a power of two wide, and aligned to multiples of
/// their width.
#[derive(Clone, Debug)]
pub struct Activity {
    range: TimeRange,
    /// The base-2 logarithm of a cell's width.
    shift: u32,
    cells: Vec<Cell>,
    /// The first and the last cell that hold anything.
    used: Option<(usize, usize)>,
}

impl Activity {
    /// Makes empty cells over `range`, which must not start before zero.
    pub fn new(range: TimeRange) -> Self {
        let cells = |shift| (range.end >> shift) - (range.start >> shift) + 1;
        let shift = (0..62).find(|&shift| cells(shift) <= MAX_CELLS).unwrap_or(62);
        Self { range, shift, cells: vec![Cell::default(); cells(shift).max(1) as usize], used: None }
    }

    pub fn range(&self) -> TimeRange {
        self.range
    }

    pub fn cell_width(&self) -> Nanos {
        1 << self.shift
    }

    pub fn cell_count(&self) -> usize {
        self.cells.len()
    }

    /// The time that a cell covers. The first and the last cell are clipped to the range.
    pub fn cell_range(&self, cell: usize) -> TimeRange {
        let start = ((self.range.start >> self.shift) + cell as Nanos) << self.shift;
        TimeRange::new(start, start + self.cell_width()).intersection(self.range)
    }

    /// One value for each cell. A time divided by the cell's length is how many spans were open on average.
    pub fn series(&self, series: Series) -> Vec<i64> {
        let mut covering = 0;
        let value = |cell: &Cell| {
            covering += cell.covering_step[series.index()];
            cell.partial[series.index()].saturating_add(covering.saturating_mul(self.cell_width()))
        };
        self.cells.iter().map(value).collect()
    }

    pub fn add(&mut self, spans: &[Span]) {
        // Spans come roughly in order, so most lie within the cell that the last one ended in.
        let mut rest = spans.iter();
        while let Some(span) = rest.next() {
            let Some(cell) = self.add_anywhere(span) else { continue };
            let mut within = self.cell_range(cell);
            // A moment on the edge belongs to the next cell.
            within.end = within.end.min(within.start | (self.cell_width() - 1));
            let sums = &mut self.cells[cell].partial;
            while let Some(span) = rest.as_slice().first()
                && within.covers(span.range())
                && !span.flags.contains(Flags::GC_WORKER)
            {
                let sum = &mut sums[Series::Of(span.kind).index()];
                *sum = sum.wrapping_add(span.duration() + Nanos::from(span.kind.is_moment()));
                rest.next();
            }
        }
    }

    /// Adds a span that may cover any cells, and returns the cell that it ends in.
    fn add_anywhere(&mut self, span: &Span) -> Option<usize> {
        let range = Some(span.range().intersection(self.range)).filter(|range| range.start <= range.end)?;
        self.add_to(Series::Of(span.kind).index(), range, span.kind.is_moment());
        if span.flags.contains(Flags::GC_WORKER) {
            let is_idle = span.flags.contains(Flags::GC_IDLE_WORKER);
            let series = if is_idle { Series::IdleGcWorkers } else { Series::GcWorkers };
            self.add_to(series.index(), range, false);
        }
        let [first, last] = [range.start, range.end]
            .map(|time| ((time >> self.shift) - (self.range.start >> self.shift)) as usize);
        self.mark_used(first, last);
        Some(last)
    }

    fn mark_used(&mut self, first: usize, last: usize) {
        self.used = Some(self.used.map_or((first, last), |used| (used.0.min(first), used.1.max(last))));
    }

    /// Adds the sums of `other`, which must have the same range, and leaves it empty.
    pub fn drain(&mut self, other: &mut Self) {
        let Some((first, last)) = other.used.take() else { return };
        self.mark_used(first, last);
        for (ours, theirs) in self.cells[first..=last].iter_mut().zip(&mut other.cells[first..=last]) {
            let theirs = std::mem::take(theirs);
            for series in 0..SERIES_COUNT {
                ours.add(series, theirs.partial[series], theirs.covering_step[series]);
            }
        }
    }

    #[inline(always)]
    fn add_to(&mut self, series: usize, range: TimeRange, is_moment: bool) {
        let base = self.range.start >> self.shift;
        let (first, last) = (range.start >> self.shift, range.end >> self.shift);
        let mut add = |cell: Nanos, time, step| self.cells[(cell - base) as usize].add(series, time, step);
        if first == last {
            add(first, range.end - range.start + Nanos::from(is_moment), 0);
        } else {
            add(first, ((first + 1) << self.shift) - range.start, 0);
            add(first + 1, 0, 1);
            add(last, range.end - (last << self.shift), -1);
        }
    }
}
