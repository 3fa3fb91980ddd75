//! Which rows are on the screen. They are laid out from the selected one, up and down, so that it stays where
//! it is when lanes grow or shrink.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::list::{LaneList, Position};
use super::rasters::RasterCache;
use super::selection::Selection;
use crate::analysis::lanes::{Cell, Item, Lane, SectionKind};
use crate::engine::Trace;
use crate::model::{Span, TrackClass};
use crate::tui::context::Context;

/// How near the selection comes to an edge before the list scrolls.
const MARGIN: usize = 2;
/// How many rows nested spans get below a thread's states, and the fewest that they get without states.
const FEW_ROWS: usize = 3;

/// How many rows an item shows, where the user has changed that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowLimit {
    All,
    One,
}

/// Identifies a row. Rows sort from the top of the list down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowId {
    pub position: Position,
    /// The index among the item's lanes. `depth` is the row within that lane.
    pub lane: usize,
    pub depth: usize,
}

/// A row on the screen.
#[derive(Clone, Debug)]
pub struct Row {
    pub id: RowId,
    /// `None` on a heading that shows no activity.
    pub lane: Option<Lane>,
    /// Whether it carries the item's name.
    pub is_first: bool,
    /// Set on the `+12 rows` line: how many rows are hidden in each column.
    pub hidden_rows: Option<Vec<usize>>,
    /// `None` until a raster of the lane is ready.
    pub cells: Option<Vec<Cell>>,
}

impl Row {
    /// Whether `id` is one of the hidden rows that this line stands for.
    fn stands_for(&self, id: RowId) -> bool {
        self.hidden_rows.is_some() && self.id.lane == id.lane && self.id.depth <= id.depth
    }
}

/// The rows on the screen, and the selected one.
#[derive(Default)]
pub struct RowLayout {
    pub rows: Vec<Row>,
    /// `None` only when the list is empty.
    pub selected: Option<RowId>,
    /// The line that the selected row is on.
    pub y: usize,
    pub row_limits: FxHashMap<Item, RowLimit>,
    height: usize,
    shows_top: bool,
    /// How many rows each lane last had, so that nothing jumps while its raster is being computed.
    last_row_counts: FxHashMap<Lane, usize>,
    max_rows: usize,
}

/// What a layout is made from.
pub struct RowSource<'a> {
    pub list: &'a LaneList,
    pub rasters: &'a mut RasterCache,
    pub context: &'a Context,
}

/// The lanes of an item, or the activity that a folded group's heading shows.
pub fn lanes_at(list: &LaneList, position: Position, trace: &Trace) -> SmallVec<[Lane; 4]> {
    let section = list.section(position);
    match (list.item(position), section.kind) {
        (Some(item), _) => item.lanes(trace),
        (None, SectionKind::Threads(group)) if list.is_folded(section) && section.has_states => {
            [Lane::Group(section.input, group)].into_iter().collect()
        }
        (None, _) => Default::default(),
    }
}

/// Where a row is among those of its item or, if it is not there, the nearest one above it.
fn index_of(rows: &[Row], id: RowId) -> usize {
    rows.iter().rposition(|row| row.id <= id).unwrap_or(0)
}

impl RowLayout {
    pub fn height(&self) -> usize {
        self.height
    }

    pub fn selected_row(&self) -> Option<&Row> {
        self.rows.get(self.y)
    }

    pub fn select(&mut self, position: Option<Position>) {
        self.selected = position.map(|position| RowId { position, ..RowId::default() });
    }

    /// Selects a position, and leaves the screen as it is if it is there already.
    pub fn reveal(&mut self, position: Position) {
        self.y = self.rows.iter().position(|row| row.id.position == position).unwrap_or(self.height / 2);
        self.select(Some(position));
    }

    /// Moves the selection by up to `count` rows.
    pub fn step(&mut self, source: &mut RowSource, down: bool, count: usize) {
        let Some(selected) = self.selected else { return };
        let beyond = self.rows_beside(source, selected, down, count, None);
        self.y = if down { self.y + beyond.len() } else { self.y.saturating_sub(beyond.len()) };
        self.selected = beyond.last().map(|row| row.id).or(self.selected);
    }

    /// Lays out `height` rows. If the selected span is in the selected item, its row becomes the selected
    /// row.
    pub fn arrange(&mut self, source: &mut RowSource, height: usize, selection: Selection) {
        let threads = source.context.trace.tracks.count(TrackClass::Thread);
        self.height = height;
        self.max_rows = (height / threads.clamp(1, 2)).saturating_sub(2).max(FEW_ROWS);
        self.rows.clear();
        let Some(selected) = self.select_row_of(source, selection) else { return };
        self.lay_out_around(source, selected);
        let screen = source.context.viewport.grid();
        for row in &mut self.rows {
            let cells = row.lane.and_then(|lane| source.rasters.cells(lane, &source.context.trace));
            row.cells = cells.map(|cells| cells.row(row.id.depth, screen));
            if let (Some(hidden_rows), Some(cells)) = (&mut row.hidden_rows, cells) {
                *hidden_rows =
                    cells.depths().iter().map(|depth| depth.saturating_sub(row.id.depth)).collect();
            }
        }
    }

    /// Moves the selection to the row of the selected span, and returns the row that shows it.
    fn select_row_of(&mut self, source: &mut RowSource, selection: Selection) -> Option<Row> {
        let old = self.selected?;
        let new =
            selection.span().and_then(|span| self.row_of_span(source, old.position, &span)).unwrap_or(old);
        let mut rows = self.rows_at(source, old.position);
        if selection.expands_lane()
            && rows.iter().any(|row| row.stands_for(new))
            && let Some(item) = source.list.item(old.position)
        {
            self.row_limits.insert(item, RowLimit::All);
            rows = self.rows_at(source, old.position);
        }
        // A row that does not exist at this zoom stays selected, and the one above it stands in.
        self.selected = Some(new);
        self.y = (self.y + index_of(&rows, new)).saturating_sub(index_of(&rows, old));
        Some(rows.swap_remove(index_of(&rows, new)))
    }

    /// Fills the screen with the pinned rows, and then with those above and below `selected`.
    fn lay_out_around(&mut self, source: &mut RowSource, selected: Row) {
        let mut pinned: Vec<Row> =
            source.list.pinned_positions().flat_map(|position| self.rows_at(source, position)).collect();
        if pinned.len() > self.height / 2 || pinned.iter().any(|row| row.id == selected.id) {
            pinned.clear();
        }
        let (room, stop_at) = (self.height - pinned.len(), pinned.last().map(|row| row.id.position));
        let above = self.rows_beside(source, selected.id, false, room, stop_at);
        let below = self.rows_beside(source, selected.id, true, room, None);
        let (last, margin) = (room.saturating_sub(1), MARGIN.min(room / 4));
        let y = self.y.saturating_sub(pinned.len()).min(last.saturating_sub(margin)).max(margin.min(last));
        // Lanes that grow push the selection down rather than the top of the list out of sight.
        let keeps_top = self.shows_top && above.len() + margin <= last;
        let y =
            if keeps_top { above.len() } else { y.max(last.saturating_sub(below.len())).min(above.len()) };
        self.shows_top = y == above.len();
        self.y = pinned.len() + y;
        self.rows = pinned;
        self.rows.extend(above.into_iter().take(y).rev().chain([selected]).chain(below));
        self.rows.truncate(self.height.max(self.y + 1));
    }

    /// Every lane of the items on the screen, including those that are empty in this range.
    pub fn visible_lanes(&self, list: &LaneList, trace: &Trace) -> Vec<Lane> {
        let items = self.rows.chunk_by(|a, b| a.id.position == b.id.position);
        items.flat_map(|rows| lanes_at(list, rows[0].id.position, trace)).collect()
    }

    /// The lanes about a screen above and below the visible ones.
    pub fn nearby_lanes(&self, list: &LaneList, context: &Context) -> Vec<Lane> {
        let trace = &*context.trace;
        let beyond = |from: Option<&Row>, down| {
            let mut room = self.height;
            let has_room = move |lane: &Lane| {
                room.checked_sub(self.last_row_counts.get(lane).map_or(1, |&rows| rows.min(self.max_rows)))
                    .map(|left| room = left)
                    .is_some()
            };
            let positions = list.walk(from.map(|row| row.id.position), down, context);
            positions
                .take(self.height)
                .flat_map(|position| lanes_at(list, position, trace))
                .take_while(has_room)
        };
        let first = self.rows.iter().find(|row| list.section(row.id.position).kind != SectionKind::Pinned);
        beyond(self.rows.last(), true).chain(beyond(first.or(self.rows.first()), false)).collect()
    }

    /// Up to `count` rows from `from`, nearest first, stopping short of `stop_at`.
    fn rows_beside(
        &mut self,
        source: &mut RowSource,
        from: RowId,
        down: bool,
        count: usize,
        stop_at: Option<Position>,
    ) -> Vec<Row> {
        let mut item_rows = self.rows_at(source, from.position);
        let own = index_of(&item_rows, from);
        let mut rows: Vec<Row> =
            if down { item_rows.drain(own + 1..).collect() } else { item_rows.drain(..own).rev().collect() };
        let walk = source.list.walk(Some(from.position), down, source.context);
        let positions: Vec<Position> =
            walk.take_while(|&position| Some(position) != stop_at).take(count).collect();
        for position in positions {
            if rows.len() >= count {
                break;
            }
            let item_rows = self.rows_at(source, position);
            if down { rows.extend(item_rows) } else { rows.extend(item_rows.into_iter().rev()) }
        }
        rows.truncate(count);
        rows
    }

    /// The rows of one item or heading, without their cells. There is at least one.
    fn rows_at(&mut self, source: &mut RowSource, position: Position) -> Vec<Row> {
        let lanes = lanes_at(source.list, position, &source.context.trace);
        let shown = source.list.item(position).and_then(|item| self.row_limits.get(&item).copied());
        let row = |lane: usize, depth| Row {
            id: RowId { position, lane, depth },
            lane: lanes.get(lane).copied(),
            is_first: false,
            hidden_rows: None,
            cells: None,
        };
        let mut rows = Vec::new();
        for (index, &lane) in lanes.iter().enumerate() {
            let count = self.row_count(source, lane, index > 0 && shown.is_none());
            let max = match shown {
                Some(RowLimit::All) => count,
                _ if index > 0 => FEW_ROWS,
                _ => self.max_rows,
            };
            // A single hidden row would take as much room as the line that counts it.
            let max = if count == max + 1 { count } else { max };
            rows.extend((0..count.min(max)).map(|depth| row(index, depth)));
            if count > max {
                rows.push(Row { hidden_rows: Some(Vec::new()), ..row(index, max) });
            }
        }
        if rows.is_empty() {
            rows.push(row(0, 0));
        }
        if shown == Some(RowLimit::One) {
            rows.truncate(1);
        }
        rows[0].is_first = true;
        rows
    }

    fn row_count(&mut self, source: &mut RowSource, lane: Lane, omits_shading: bool) -> usize {
        if !matches!(lane, Lane::Spans(_) | Lane::Instants(_)) {
            return 1;
        }
        if let Some(cells) = source.rasters.cells(lane, &source.context.trace) {
            self.last_row_counts
                .insert(lane, if omits_shading { cells.rows_with_bars() } else { cells.rows() });
        }
        self.last_row_counts.get(&lane).copied().unwrap_or(0)
    }

    fn row_of_span(&mut self, source: &mut RowSource, position: Position, span: &Span) -> Option<RowId> {
        let lanes = lanes_at(source.list, position, &source.context.trace);
        let lane = lanes.iter().position(|lane| lane.holds(span))?;
        let screen = source.context.viewport.grid();
        let depth = source
            .rasters
            .cells(lanes[lane], &source.context.trace)
            .map_or(0, |cells| cells.row_of(span, screen));
        Some(RowId { position, lane, depth })
    }
}
