//! The range of time that the timeline shows, and where its cursor and mark are.
//!
//! Cells are a whole number of nanoseconds wide and start at multiples of that width. Panning therefore
//! shifts the cells, and never changes which spans share one.

use super::action::Action;
use crate::analysis::lanes::Grid;
use crate::model::{Nanos, TimeRange};

/// The widths that zooming steps through in each decade.
const ZOOM_STEPS: [Nanos; 3] = [1, 2, 5];

/// The visible range, the cursor and the mark. The cursor always lies in the trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Viewport {
    pub cursor: Nanos,
    /// False while the cursor is in the middle only because it has to be somewhere.
    is_cursor_placed: bool,
    mark: Mark,
    /// The length of the trace.
    duration: Nanos,
    columns: usize,
    start: Nanos,
    cell: Nanos,
    /// The range that was last fitted, until the view moves. It is fitted again after a resize.
    fitted: Option<TimeRange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mark {
    None,
    /// The other end is the cursor.
    From(Nanos),
    Fixed(TimeRange),
}

fn zoom_widths() -> impl DoubleEndedIterator<Item = Nanos> {
    (0..19).flat_map(|power| ZOOM_STEPS.map(|step| step * 10i64.pow(power)))
}

/// The cell widths, from `least` up, to try when fitting a range. They are within 4% of each other, and round
/// enough to divide into finer cells.
fn fitting_widths(least: Nanos) -> impl Iterator<Item = Nanos> {
    let step = |width: Nanos| width.max(1).ilog10().checked_sub(2).map_or(1, |power| 4 * 10i64.pow(power));
    let round_up = move |width: Nanos| (width + step(width) - 1) / step(width) * step(width);
    std::iter::successors(Some(round_up(least.max(1))), move |&width| Some(round_up(width + 1)))
}

impl Viewport {
    pub fn new(duration: Nanos) -> Self {
        let (cursor, mark) = (duration / 2, Mark::None);
        let mut viewport = Self {
            cursor,
            is_cursor_placed: false,
            mark,
            duration,
            columns: 100,
            start: 0,
            cell: 1,
            fitted: None,
        };
        viewport.fit(viewport.extent());
        viewport
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The width of a cell.
    pub fn cell(&self) -> Nanos {
        self.cell
    }

    /// The start of a column, which may be past the end of the trace.
    pub fn time_of(&self, column: usize) -> Nanos {
        self.start + column as Nanos * self.cell
    }

    /// The column that holds a time. It may be off the screen on either side.
    pub fn column_of(&self, time: Nanos) -> i64 {
        (time - self.start).div_euclid(self.cell)
    }

    pub fn cursor_column(&self) -> usize {
        self.column_of(self.cursor).clamp(0, self.grid().count as i64 - 1) as usize
    }

    /// Where a search starts: at the cursor once the user has put it somewhere, and until then at the left edge.
    pub fn search_start(&self) -> Nanos {
        if self.is_cursor_placed { self.cursor } else { self.start }
    }

    /// The part of the trace that is on the screen.
    pub fn visible(&self) -> TimeRange {
        TimeRange::new(self.start, self.time_of(self.columns).min(self.duration))
    }

    /// The columns that lie in the trace.
    pub fn grid(&self) -> Grid {
        Grid::over(self.visible(), self.cell, self.duration)
    }

    pub fn shows_all(&self) -> bool {
        self.visible() == self.extent()
    }

    pub fn marked(&self) -> Option<TimeRange> {
        match self.mark {
            Mark::None => None,
            Mark::From(time) => Some(TimeRange::at(time).union(TimeRange::at(self.cursor))),
            Mark::Fixed(range) => Some(range),
        }
    }

    pub fn set_mark(&mut self, range: Option<TimeRange>) {
        self.mark = range.map_or(Mark::None, |range| Mark::Fixed(range.intersection(self.extent())));
    }

    /// The marked range, or else the visible one. A typed range is returned exactly, not rounded to cells.
    pub fn range(&self) -> TimeRange {
        self.marked().filter(|marked| marked.duration() > 0).or(self.fitted).unwrap_or(self.visible())
    }

    /// Adapts to a new width of the screen, or to a new length of the trace.
    pub fn resize(&mut self, columns: usize, duration: Nanos) {
        let columns = columns.max(1);
        if (columns, duration) == (self.columns, self.duration) {
            return;
        }
        let (showed_all, range) = (self.shows_all(), self.fitted.unwrap_or(self.visible()));
        (self.columns, self.duration) = (columns, duration);
        self.set_mark(self.marked().filter(|marked| marked.start <= duration));
        self.fit(if showed_all { self.extent() } else { range });
    }

    /// Shows all of `range` as large as it goes, and brings the cursor into it.
    pub fn fit(&mut self, range: TimeRange) {
        let range = TimeRange::new(range.start.clamp(0, self.duration), range.end.clamp(0, self.duration));
        let columns = self.columns as Nanos;
        let needed = |cell: Nanos| (range.end - 1).max(range.start) / cell - range.start / cell + 1;
        self.cell =
            fitting_widths(range.duration() / columns).find(|&cell| needed(cell) <= columns).unwrap_or(1);
        self.scroll_to((range.start / self.cell - (columns - needed(self.cell)) / 2) * self.cell);
        if !range.contains(self.cursor) {
            (self.cursor, self.is_cursor_placed) = (range.start.midpoint(range.end), false);
        }
        self.fitted = Some(range);
    }

    /// Fits `range` with a margin on each side.
    pub fn fit_with_margin(&mut self, range: TimeRange) {
        self.fit(range.padded(range.duration() / 8));
    }

    pub fn unmark_and_fit(&mut self, range: TimeRange) {
        self.mark = Mark::None;
        self.fit(range);
    }

    /// Goes to a typed range. A single time keeps the zoom.
    pub fn show(&mut self, range: TimeRange) {
        if range.duration() == 0 { self.go_to(range.start) } else { self.fit(range) }
    }

    /// Puts the cursor at a time, and centres on it if it is off the screen.
    pub fn go_to(&mut self, time: Nanos) {
        (self.cursor, self.is_cursor_placed) = (time.clamp(0, self.duration), true);
        if !self.visible().contains(self.cursor) {
            self.scroll_to((self.cursor / self.cell - self.columns as Nanos / 2) * self.cell);
        }
    }

    /// Puts the cursor in the middle of `range`, or at `otherwise` if that is an empty intersection.
    pub fn go_to_middle(&mut self, range: TimeRange, otherwise: Nanos) {
        self.go_to(if range.start <= range.end { range.start.midpoint(range.end) } else { otherwise });
    }

    /// Returns whether the action is one that moves through time.
    pub fn handle(&mut self, action: Action) -> bool {
        let quarter = (self.columns as i64 / 4).max(1);
        match action {
            Action::Left => self.step(-1),
            Action::Right => self.step(1),
            Action::FarLeft => self.step(-10),
            Action::FarRight => self.step(10),
            Action::PanLeft => self.pan(-quarter),
            Action::PanRight => self.pan(quarter),
            Action::ZoomIn => self.zoom(zoom_widths().rfind(|&cell| cell <= self.cell / 3 * 2).unwrap_or(1)),
            Action::ZoomOut => {
                let wider = zoom_widths().find(|&cell| cell > self.cell + self.cell / 3);
                match wider.filter(|&cell| cell <= self.duration / self.columns as Nanos) {
                    Some(cell) => self.zoom(cell),
                    None => self.fit(self.extent()),
                }
            }
            Action::FitAll => self.fit(self.extent()),
            Action::Mark => {
                self.mark = match (self.mark, self.marked()) {
                    (Mark::None, _) => Mark::From(self.cursor),
                    (Mark::From(_), Some(range)) if range.duration() > 0 => Mark::Fixed(range),
                    _ => Mark::None,
                };
            }
            _ => return false,
        }
        true
    }

    /// Moves the view and the cursor with it.
    pub fn pan(&mut self, cells: i64) {
        let before = self.start;
        self.scroll_to(self.start.saturating_add(cells.saturating_mul(self.cell)));
        self.cursor = (self.cursor + self.start - before).clamp(0, self.duration);
    }

    fn extent(&self) -> TimeRange {
        TimeRange::new(0, self.duration)
    }

    fn step(&mut self, cells: i64) {
        self.is_cursor_placed = true;
        let last = (self.duration - 1).max(0) / self.cell;
        self.cursor =
            ((self.cursor / self.cell + cells).clamp(0, last) * self.cell + self.cell / 2).min(self.duration);
        let column = self.column_of(self.cursor);
        let past = column - column.clamp(0, self.columns as i64 - 1);
        // Scrolling by several cells at once means that few moves of the cursor repaint the screen.
        if past != 0 {
            self.scroll_to(self.start + (past + past.signum() * (self.columns as i64 / 8)) * self.cell);
        }
    }

    /// Changes the width of a cell, and keeps the cursor in its column.
    fn zoom(&mut self, cell: Nanos) {
        let column = self.cursor_column() as Nanos;
        self.cell = cell;
        self.scroll_to((self.cursor / cell - column) * cell);
    }

    fn scroll_to(&mut self, start: Nanos) {
        let cells = (self.duration - 1).max(0) / self.cell + 1;
        self.start = start.clamp(0, (cells - self.columns as Nanos).max(0) * self.cell);
        self.fitted = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::MAX_TIME;

    #[test]
    fn zoom_reaches_a_nanosecond_and_comes_back_with_the_cursor_in_view() {
        for (duration, columns) in [(0, 80), (7, 1), (3_001_178_752, 61), (MAX_TIME, 1), (MAX_TIME, 230)] {
            let mut viewport = Viewport::new(duration);
            viewport.resize(columns, duration);
            for (action, cell) in [(Action::ZoomIn, 1), (Action::ZoomOut, viewport.cell)] {
                for _ in 0..70 {
                    viewport.handle(action);
                    assert!(viewport.visible().contains(duration / 2) && viewport.start % viewport.cell == 0);
                }
                assert_eq!(viewport.cell, cell);
            }
            assert!(viewport.shows_all());
        }
    }

    #[test]
    fn a_typed_range_is_all_in_view_and_is_the_range_until_the_view_moves() {
        let (mut viewport, typed) =
            (Viewport::new(9_000_000_000), TimeRange::new(2_000_000_123, 2_001_000_000));
        viewport.fit(typed);
        viewport.resize(57, 9_000_000_000);
        assert!(viewport.visible().covers(typed) && viewport.visible().duration() < typed.duration() * 3 / 2);
        assert_eq!(viewport.range(), typed);
        viewport.handle(Action::PanLeft);
        assert_eq!(viewport.range(), viewport.visible());
    }
}
