//! Which rows are on the screen. They are laid out from the selected one, up and down, so it stays
//! where it is when lanes grow or shrink.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::list::{List, Position};
use super::pictures::Pictures;
use crate::analysis::lanes::{Cell, Item, Lane, SectionKind};
use crate::engine::Trace;
use crate::model::{Span, TimeRange, TrackClass};
use crate::tui::context::Context;

/// How near the selection comes to an edge before the list scrolls.
const MARGIN: usize = 2;
/// The rows that calls get at first under a thread's states, and the least that they get alone.
const FEW_ROWS: usize = 3;

/// How many of its rows an item shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    All,
    One,
}

/// One row of the list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub position: Position,
    /// Which of the item's lanes, and which row of that.
    pub lane: usize,
    pub depth: usize,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub spot: Spot,
    /// `None` on a heading that shows no activity.
    pub lane: Option<Lane>,
    /// Whether it carries the item's name.
    pub is_first: bool,
    /// On the row that stands for all that are left out: how many of those each column has.
    pub deeper: Option<Vec<usize>>,
    /// `None` while there is no picture.
    pub cells: Option<Vec<Cell>>,
}

impl Row {
    /// Whether `spot` is among the rows that it is shown in place of.
    fn stands_for(&self, spot: Spot) -> bool {
        self.deeper.is_some() && self.spot.lane == spot.lane && self.spot.depth <= spot.depth
    }
}

#[derive(Default)]
pub struct Layout {
    pub rows: Vec<Row>,
    /// `None` only when the list is empty.
    pub selected: Option<Spot>,
    /// The screen row of the selection.
    pub y: usize,
    pub depths: FxHashMap<Item, Depth>,
    /// A span that was gone to, whose lane opens if its row is among those left out.
    pub sought: Option<Span>,
    height: usize,
    shows_top: bool,
    /// Rows that lanes had when they last had a picture, so that nothing jumps while one is computed.
    remembered: FxHashMap<Lane, usize>,
    most_rows: usize,
}

/// What a layout is made from.
pub struct Scene<'a> {
    pub list: &'a List,
    pub pictures: &'a mut Pictures,
    pub context: &'a Context,
}

impl Scene<'_> {
    fn existing(&self) -> (&Trace, TimeRange) {
        (&self.context.trace, self.context.viewport.visible())
    }
}

pub fn lanes_at(list: &List, position: Position, trace: &Trace) -> SmallVec<[Lane; 4]> {
    let section = list.section(position);
    match (list.item(position), section.kind) {
        (Some(item), _) => item.lanes(trace),
        (None, SectionKind::Threads(group)) if list.is_folded(section) && section.has_states => {
            [Lane::Group(group)].into_iter().collect()
        }
        (None, _) => Default::default(),
    }
}

impl Layout {
    pub fn height(&self) -> usize {
        self.height
    }

    pub fn selected_row(&self) -> Option<&Row> {
        self.rows.get(self.y)
    }

    pub fn select(&mut self, position: Option<Position>) {
        self.selected = position.map(|position| Spot { position, ..Spot::default() });
    }

    /// Selects a position, and leaves the screen as it is if it is there already.
    pub fn reveal(&mut self, position: Position) {
        self.y = self.rows.iter().position(|row| row.spot.position == position).unwrap_or(self.height / 2);
        self.select(Some(position));
    }

    /// Moves the selection by up to `count` rows.
    pub fn step(&mut self, scene: &mut Scene, down: bool, count: usize) {
        let Some(selected) = self.selected else { return };
        let beyond = self.rows_beside(scene, selected, down, count, None);
        self.y = if down { self.y + beyond.len() } else { self.y.saturating_sub(beyond.len()) };
        self.selected = beyond.last().map(|row| row.spot).or(self.selected);
    }

    /// Lays out `height` rows. If `chosen` is in the selected item, its row is selected.
    pub fn arrange(&mut self, scene: &mut Scene, height: usize, chosen: Option<&Span>) {
        let trace = &scene.context.trace;
        let threads = trace.tracks.of_class(TrackClass::Thread).len();
        (self.height, self.most_rows) =
            (height, (height / threads.clamp(1, 2)).saturating_sub(2).max(FEW_ROWS));
        self.rows.clear();
        let Some(wanted) = self.selected else { return };
        let aimed = chosen.and_then(|span| self.spot_of(scene, wanted.position, span)).unwrap_or(wanted);
        let mut block = self.block(scene, wanted.position);
        self.sought.take_if(|sought| Some(&*sought) != chosen);
        if self.sought.is_some()
            && block.iter().any(|row| row.stands_for(aimed))
            && let Some(item) = scene.list.item(wanted.position)
        {
            self.depths.insert(item, Depth::All);
            block = self.block(scene, wanted.position);
        }
        let own = block.iter().rposition(|row| row.spot <= aimed).unwrap_or(0);
        let before = block.iter().rposition(|row| row.spot <= wanted).unwrap_or(0);
        let selected = block[own].spot;
        // A row that is gone for now is taken up again when it is back.
        self.selected = Some(aimed);
        self.y = (self.y + own).saturating_sub(before);

        let mut pinned: Vec<Row> =
            scene.list.pinned_positions().flat_map(|position| self.block(scene, position)).collect();
        if pinned.len() > height / 2 || pinned.iter().any(|row| row.spot == selected) {
            pinned.clear();
        }
        let (room, fence) = (height - pinned.len(), pinned.last().map(|row| row.spot.position));
        let above = self.rows_beside(scene, selected, false, room, fence);
        let below = self.rows_beside(scene, selected, true, room, None);
        let (last, margin) = (room.saturating_sub(1), MARGIN.min(room / 4));
        let y = self
            .y
            .saturating_sub(pinned.len())
            .clamp(margin.min(last), last.saturating_sub(margin).max(margin.min(last)));
        // Lanes that grow push the selection down rather than the top of the list out of sight.
        let keeps_top = self.shows_top && above.len() + margin <= last;
        let y =
            if keeps_top { above.len() } else { y.max(last.saturating_sub(below.len())).min(above.len()) };
        self.shows_top = y == above.len();
        self.y = pinned.len() + y;
        self.rows = pinned;
        self.rows.extend(above.into_iter().take(y).rev().chain([block[own].clone()]).chain(below));
        self.rows.truncate(height.max(self.y + 1));

        let screen = scene.context.viewport.grid();
        for row in &mut self.rows {
            let strip = row.lane.and_then(|lane| scene.pictures.strip(lane, &scene.context.trace));
            row.cells = strip.map(|strip| strip.row(row.spot.depth, screen));
            if let (Some(deeper), Some(strip)) = (&mut row.deeper, strip) {
                *deeper = strip.depths().iter().map(|depth| depth.saturating_sub(row.spot.depth)).collect();
            }
        }
    }

    /// Every lane of the items on the screen, with those that are empty just now.
    pub fn visible_lanes(&self, list: &List, trace: &Trace) -> Vec<Lane> {
        let items = self.rows.chunk_by(|a, b| a.spot.position == b.spot.position);
        items.flat_map(|rows| lanes_at(list, rows[0].spot.position, trace)).collect()
    }

    /// Those of about a screen further each way.
    pub fn nearby_lanes(&self, list: &List, context: &Context) -> Vec<Lane> {
        let trace = &*context.trace;
        let beyond = |from: Option<&Row>, down| {
            let mut room = self.height;
            let has_room = move |lane: &Lane| {
                room.checked_sub(self.remembered.get(lane).map_or(1, |&rows| rows.min(self.most_rows)))
                    .map(|left| room = left)
                    .is_some()
            };
            let positions =
                list.walk(from.map(|row| row.spot.position), down, (trace, context.viewport.visible()));
            positions
                .take(self.height)
                .flat_map(|position| lanes_at(list, position, trace))
                .take_while(has_room)
        };
        let first = self.rows.iter().find(|row| list.section(row.spot.position).kind != SectionKind::Pinned);
        beyond(self.rows.last(), true).chain(beyond(first.or(self.rows.first()), false)).collect()
    }

    /// Up to `count` rows from `from`, nearest first, stopping short of `fence`.
    fn rows_beside(
        &mut self,
        scene: &mut Scene,
        from: Spot,
        down: bool,
        count: usize,
        fence: Option<Position>,
    ) -> Vec<Row> {
        let mut block = self.block(scene, from.position);
        let own = block.iter().rposition(|row| row.spot <= from).unwrap_or(0);
        let mut rows: Vec<Row> =
            if down { block.drain(own + 1..).collect() } else { block.drain(..own).rev().collect() };
        let walk = scene.list.walk(Some(from.position), down, scene.existing());
        let positions: Vec<Position> =
            walk.take_while(|&position| Some(position) != fence).take(count).collect();
        for position in positions {
            if rows.len() >= count {
                break;
            }
            let block = self.block(scene, position);
            if down { rows.extend(block) } else { rows.extend(block.into_iter().rev()) }
        }
        rows.truncate(count);
        rows
    }

    /// The rows of one item or heading, without their cells. There is at least one.
    fn block(&mut self, scene: &mut Scene, position: Position) -> Vec<Row> {
        let lanes = lanes_at(scene.list, position, &scene.context.trace);
        let shown = scene.list.item(position).and_then(|item| self.depths.get(&item).copied());
        let row = |lane: usize, depth| Row {
            spot: Spot { position, lane, depth },
            lane: lanes.get(lane).copied(),
            is_first: false,
            deeper: None,
            cells: None,
        };
        let mut rows = Vec::new();
        for (index, &lane) in lanes.iter().enumerate() {
            let count = self.row_count(scene, lane, index > 0 && shown.is_none());
            let most = match shown {
                Some(Depth::All) => count,
                _ if index > 0 => FEW_ROWS,
                _ => self.most_rows,
            };
            // One more row takes no more room than saying that there is one.
            let most = if count == most + 1 { count } else { most };
            rows.extend((0..count.min(most)).map(|depth| row(index, depth)));
            if count > most {
                rows.push(Row { deeper: Some(Vec::new()), ..row(index, most) });
            }
        }
        if rows.is_empty() {
            rows.push(row(0, 0));
        }
        if shown == Some(Depth::One) {
            rows.truncate(1);
        }
        rows[0].is_first = true;
        rows
    }

    fn row_count(&mut self, scene: &mut Scene, lane: Lane, is_brief: bool) -> usize {
        if !matches!(lane, Lane::Spans(_) | Lane::Moments(_)) {
            return 1;
        }
        if let Some(strip) = scene.pictures.strip(lane, &scene.context.trace) {
            self.remembered.insert(lane, if is_brief { strip.solid_rows() } else { strip.rows() });
        }
        self.remembered.get(&lane).copied().unwrap_or(0)
    }

    fn spot_of(&mut self, scene: &mut Scene, position: Position, span: &Span) -> Option<Spot> {
        let lanes = lanes_at(scene.list, position, &scene.context.trace);
        let lane = lanes.iter().position(|lane| lane.holds(span))?;
        let screen = scene.context.viewport.grid();
        let depth = scene
            .pictures
            .strip(lanes[lane], &scene.context.trace)
            .map_or(0, |strip| strip.row_of(span, screen));
        Some(Spot { position, lane, depth })
    }
}
