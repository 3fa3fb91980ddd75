//! The timeline's vertical state: which lanes are listed, which rows are on the screen, and which row is selected.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::kernel::KernelCells;
use super::list::{Bookmark, LaneList, MAX_RELATED, Position};
use super::rasters::RasterCache;
use super::rows::{Row, RowId, RowLayout, RowLimit, RowSource};
use super::selection::Selection;
use crate::analysis::lanes::{Cell, Item, Lane, Outline, Section, SectionId, SectionKind};
use crate::engine::Trace;
use crate::model::{InputId, Span, Track};
use crate::query::Query;
use crate::tui::action::Action;
use crate::tui::context::Context;
use crate::tui::jobs::Job;
use crate::tui::views::names;

/// The list and its layout, which change together so that the selection stays on the same lane.
#[derive(Default)]
pub struct Lanes {
    list: LaneList,
    layout: RowLayout,
    rasters: RasterCache,
    /// The heap's goal in each column, while the heap is on the screen.
    heap_goal: Vec<Cell>,
    /// For each row on the screen.
    kernel_cells: Vec<KernelCells>,
    in_scope: Job<(), Arc<Outline>>,
    /// The filter from before a reload or a change of scope, until the lanes to apply it to are known.
    filter_to_repeat: Option<Query>,
    /// Whether each section was folded when the user first saw it.
    first_folds: FxHashMap<SectionId, bool>,
    /// What the user folded and unfolded in the provisional traces before this one.
    chosen_folds: FxHashMap<SectionId, bool>,
    /// A selected row that a provisional trace lacks, and the position that was selected in its place.
    missing: Option<(ChosenRow, Option<Position>)>,
}

/// A row, in terms that stay valid in another replay of the same file.
#[derive(Clone, Copy)]
struct ChosenRow {
    bookmark: Bookmark,
    lane: Option<Lane>,
    depth: usize,
}

/// The selected row and the Related section, in terms that stay valid when the list changes.
pub struct LanesPosition {
    bookmark: Option<Bookmark>,
    row: RowId,
    y: usize,
    related: Vec<Item>,
}

/// What is kept when the file is reloaded. A track has the same id after that, but a label has not,
/// so sections are kept by name.
pub struct SavedLanes {
    position: LanesPosition,
    selected_section: Option<(InputId, String)>,
    pinned: Vec<Item>,
    folds: FxHashMap<(InputId, String), bool>,
    row_limits: FxHashMap<Item, RowLimit>,
    filter: Option<Query>,
}

impl Lanes {
    /// Takes the lanes of a trace. What the user chose in a provisional one is kept, and the rest is as it would
    /// be had this trace come first.
    pub fn set_outline(&mut self, outline: Outline, trace: &Trace) {
        let chosen = self.chosen_row();
        let changed = folds_by_id(&self.list).into_iter();
        self.chosen_folds.extend(changed.filter(|(id, folded)| self.first_folds.get(id) != Some(folded)));
        let old = std::mem::replace(&mut self.list, LaneList::new(outline));
        self.chosen_folds.iter().for_each(|(&id, &folded)| self.list.set_folded(id, folded));
        old.pinned().iter().for_each(|&item| self.list.toggle_pin(item));
        self.rasters.outdate();
        self.layout.rows.clear();
        // Start on a lane rather than a heading, so that the pane has something to show.
        self.layout.select(self.list.first_item());
        self.missing = None;
        if let Some(chosen @ ChosenRow { bookmark: bookmark @ Bookmark(id, item), lane, depth }) = chosen {
            item.and_then(|item| self.list.locate(item)).into_iter().for_each(|at| self.list.unfold(at));
            // The item may have gained a lane above the selected one.
            let lane = item.and_then(|item| item.lanes(trace).iter().position(|own| Some(*own) == lane));
            let position = self.list.find(Some(bookmark));
            self.layout.selected =
                position.map(|position| RowId { position, lane: lane.unwrap_or(0), depth });
            let found = position.and_then(|position| self.list.bookmark(position));
            if !found.is_some_and(|found| found.1 == item && (item.is_some() || found.0 == id)) {
                self.missing = Some((chosen, position));
            }
        }
        self.first_folds = folds_by_id(&self.list);
    }

    /// The row that the user last went to. `None` while the selection is where it starts out.
    fn chosen_row(&self) -> Option<ChosenRow> {
        let RowId { position, lane, depth } = self.layout.selected?;
        match self.missing {
            Some((chosen, instead)) if instead == Some(position) => Some(chosen),
            _ if Some(position) == self.list.first_item() && lane + depth == 0 => None,
            _ => {
                Some(ChosenRow { bookmark: self.list.bookmark(position)?, lane: self.selected_lane(), depth })
            }
        }
    }

    /// Whether cells of a provisional trace stand in until those of its successor are ready.
    pub fn is_outdated(&self) -> bool {
        self.rasters.is_outdated()
    }

    pub fn list(&self) -> &LaneList {
        &self.list
    }

    pub fn layout(&self) -> &RowLayout {
        &self.layout
    }

    pub fn heap_goal(&self) -> &[Cell] {
        &self.heap_goal
    }

    /// The kernel's states under the row on line `y`.
    pub fn kernel_cells(&self, y: usize) -> Option<&KernelCells> {
        self.kernel_cells.get(y)
    }

    pub fn selected_input(&self) -> Option<InputId> {
        let heading = self.selected_heading().filter(|section| section.kind != SectionKind::Related);
        heading.map(|section| section.input).or(self.selected_item().map(Item::input))
    }

    /// Whether every visible cell was added up from the spans in it, and not resampled.
    pub fn is_exact(&self) -> bool {
        self.rasters.is_exact()
    }

    pub fn selected_item(&self) -> Option<Item> {
        self.list.item(self.selected_position()?)
    }

    /// The section whose heading is selected.
    pub fn selected_heading(&self) -> Option<&Section> {
        self.selected_position().filter(|position| position.index.is_none()).map(|top| self.list.section(top))
    }

    /// `None` on a heading, even if it shows its group's activity.
    pub fn selected_lane(&self) -> Option<Lane> {
        self.layout.selected_row()?.lane.filter(|lane| !matches!(lane, Lane::Group(..)))
    }

    /// The longest span in a column of the selected row.
    pub fn span_at(&self, column: usize) -> Option<Span> {
        let row = self.selected_lane().and(self.layout.selected_row())?;
        row.cells.as_ref()?.get(column)?.longest().copied()
    }

    /// Lays out `height` rows, and requests the rasters that they lack.
    pub fn update(&mut self, height: usize, selection: Selection, context: &Context) {
        self.rasters.refresh(context);
        let source = &mut RowSource { list: &self.list, rasters: &mut self.rasters, context };
        self.layout.arrange(source, height, selection);
        let (trace, meta) = (&context.trace, context.trace.meta());
        let mut visible = self.layout.visible_lanes(&self.list, trace);
        self.heap_goal.clear();
        if visible.contains(&Lane::Counter(meta.heap)) {
            visible.push(Lane::Counter(meta.heap_goal));
            let goal = self.rasters.cells(Lane::Counter(meta.heap_goal), trace);
            self.heap_goal.extend(goal.into_iter().flat_map(|goal| goal.row(0, context.viewport.grid())));
        }
        let under = |row: &Row| KernelCells::under(row, &mut self.rasters, &mut visible, context);
        self.kernel_cells = self.layout.rows.iter().map(under).collect();
        self.rasters.request(&visible, || self.layout.nearby_lanes(&self.list, context), context);
    }

    /// Leaves the workers to the view that is shown.
    pub fn pause(&mut self) {
        self.rasters.cancel();
        self.in_scope.pause();
    }

    /// Lists all lanes again, until [`follow_scope`](Self::follow_scope) knows those of the new scope.
    pub fn scope_changed(&mut self) {
        (self.rasters, self.in_scope) = Default::default();
        self.set_in_scope(None);
    }

    /// Leaves out the lanes that have no span in the scope. Then it returns the filter that is to be applied
    /// again, if there is one.
    pub fn follow_scope(&mut self, Context { scope, jobs, .. }: &Context) -> Option<Query> {
        if !scope.query.is_empty() && !self.list.has_scope() {
            let (outline, trace) = (Arc::clone(self.list.outline()), Arc::clone(&scope.trace));
            self.in_scope.request(jobs, "finding the lanes", (), move |progress| {
                outline.with_spans(&trace, progress).map(Arc::new)
            });
            let in_scope = self.in_scope.take()?;
            self.set_in_scope(Some(in_scope));
        }
        self.filter_to_repeat.take()
    }

    fn set_in_scope(&mut self, in_scope: Option<Arc<Outline>>) {
        self.filter_to_repeat = self.list.filter().cloned().or(self.filter_to_repeat.take());
        self.edit(|list| list.set_in_scope(in_scope));
    }

    /// Moves the selection by a row, a page or a group, or to an end of the list.
    pub fn move_selection(&mut self, action: Action, context: &Context) {
        let Some(position) = self.selected_position() else { return };
        let (y, page) = (self.layout.y, self.layout.height().saturating_sub(1).max(1));
        let source = &mut RowSource { list: &self.list, rasters: &mut self.rasters, context };
        let target = match action {
            Action::Up | Action::Down => return self.layout.step(source, action == Action::Down, 1),
            Action::PageUp | Action::PageDown => {
                self.layout.step(source, action == Action::PageDown, page);
                return self.scroll_selection_to(y);
            }
            Action::First => self.list.first(),
            Action::Last => self.list.walk(None, false, context).next(),
            _ => self.list.section_beside(position, action == Action::NextGroup),
        };
        if let Some(target) = target {
            self.layout.reveal(target);
        }
    }

    /// Puts the selected row on line `y`, or as near to it as the list allows.
    pub fn scroll_selection_to(&mut self, y: usize) {
        self.layout.y = y;
    }

    /// Selects the row on line `y` and returns it, if there is one.
    pub fn select_line(&mut self, y: usize) -> Option<&Row> {
        let row = self.layout.rows.get(y)?;
        (self.layout.selected, self.layout.y) = (Some(row.id), y);
        Some(row)
    }

    /// Selects an item, and unfolds its section or clears the filter if they hide it. One that the scope
    /// hides is listed as related.
    pub fn reveal(&mut self, item: Item) {
        if self.selected_item() == Some(item) {
            return;
        }
        if self.list.locate(item).is_none() {
            self.clear_filter();
        }
        if self.list.has_scope() && self.list.locate(item).is_none() {
            self.edit(|list| list.set_related([item]));
        }
        if let Some(position) = self.list.locate(item) {
            self.list.unfold(position);
            self.layout.reveal(position);
        }
    }

    pub fn reveal_section(&mut self, kind: SectionKind) {
        self.clear_filter();
        if let Some(top) = self.list.locate_section(kind) {
            self.list.unfold(top);
            self.layout.reveal(top);
        }
    }

    /// Makes `items` the Related section, and selects one item.
    pub fn show_related(&mut self, items: Vec<Item>, selected: Item) {
        self.edit(|list| list.set_related(items));
        let index = self.list.related().iter().position(|item| *item == selected);
        match self.list.locate_section(SectionKind::Related).filter(|_| index.is_some()) {
            Some(top) => self.layout.select(Some(Position { index, ..top })),
            None => self.reveal(selected),
        }
        self.layout.y = self.layout.height() * 2 / 3;
    }

    /// Adds a step to the chain of wakers in the Related section, or starts a new chain at `from`.
    pub fn extend_chain(&mut self, from: Option<Item>, to: Item) {
        let continues = from.is_some_and(|from| self.list.related().contains(&from));
        let mut chain = if continues { self.list.related().to_vec() } else { Vec::from_iter(from) };
        if !chain.contains(&to) {
            chain.drain(..chain.len().saturating_sub(MAX_RELATED - 1));
            chain.push(to);
        }
        self.show_related(chain, to);
    }

    /// Lists only `matching`, the lanes that `query` matches. Unless one of them is selected, the first will be.
    pub fn set_filter(&mut self, query: Query, matching: Outline) {
        let before = self.selected_item().filter(|item| item.track() != Track::NONE);
        self.edit(|list| list.set_filter(Some((query, matching))));
        if before.is_some() && before == self.selected_item() {
            return;
        }
        let unfiltered = [SectionKind::Related, SectionKind::Program]
            .into_iter()
            .find_map(|kind| self.list.locate_section(kind));
        self.layout
            .select(unfiltered.and_then(|top| self.list.section_beside(top, true)).or(self.list.first()));
        self.layout.y = self.layout.height();
    }

    pub fn clear_filter(&mut self) {
        self.edit(|list| list.set_filter(None));
    }

    /// Changes the list, and keeps the selection on the same item.
    pub fn edit(&mut self, change: impl FnOnce(&mut LaneList)) {
        let bookmark = self.position().bookmark;
        change(&mut self.list);
        self.layout.rows.clear();
        match (self.list.find(bookmark), &mut self.layout.selected) {
            (Some(position), Some(row)) => row.position = position,
            (position, _) => self.layout.select(position),
        }
    }

    /// Cycles a lane of several rows through all of them, one, and the usual few. On any other row
    /// it folds or unfolds the group.
    pub fn toggle_fold(&mut self) {
        let Some(position) = self.selected_position() else { return };
        let own: Vec<_> = self.layout.rows.iter().filter(|row| row.id.position == position).collect();
        let (rows, hides_rows) = (own.len(), own.iter().any(|row| row.hidden_rows.is_some()));
        let next = |item| match self.layout.row_limits.get(&item) {
            None if hides_rows => Some((item, Some(RowLimit::All))),
            Some(RowLimit::One) => Some((item, None)),
            Some(RowLimit::All) => Some((item, Some(RowLimit::One))),
            None => (rows > 1).then_some((item, Some(RowLimit::One))),
        };
        match self.selected_item().and_then(next) {
            Some((item, Some(limit))) => _ = self.layout.row_limits.insert(item, limit),
            Some((item, None)) => _ = self.layout.row_limits.remove(&item),
            None if let Some(heading) = self.list.heading_over(position) => {
                let section = self.list.section(heading);
                self.layout.reveal(heading);
                self.list.set_folded(section.id(), !self.list.is_folded(section));
            }
            None => {}
        }
    }

    pub fn position(&self) -> LanesPosition {
        LanesPosition {
            bookmark: self.selected_position().and_then(|position| self.list.bookmark(position)),
            row: self.layout.selected.unwrap_or_default(),
            y: self.layout.y,
            related: self.list.related().to_vec(),
        }
    }

    pub fn return_to(&mut self, LanesPosition { bookmark, row, y, related }: LanesPosition) {
        self.list.set_related(related);
        self.layout.selected = self.list.find(bookmark).map(|position| RowId { position, ..row });
        self.layout.y = y;
    }

    pub fn save(&self, trace: &Trace) -> SavedLanes {
        let name = |section: &Section| (section.input, names::section(trace, section));
        SavedLanes {
            position: self.position(),
            selected_section: self.selected_position().map(|position| name(self.list.section(position))),
            pinned: self.list.pinned().to_vec(),
            folds: self.list.folds().map(|(section, folded)| (name(section), folded)).collect(),
            row_limits: self.layout.row_limits.clone(),
            filter: self.list.filter().or(self.filter_to_repeat.as_ref()).cloned(),
        }
    }

    pub fn restore(&mut self, saved: SavedLanes, trace: &Trace) {
        let LanesPosition { bookmark, row, y, related } = saved.position;
        let (mut selected_section, mut changed_folds) = (None, Vec::new());
        for (section, folded) in self.list.folds() {
            let name = (section.input, names::section(trace, section));
            changed_folds
                .extend((saved.folds.get(&name) == Some(&!folded)).then_some((section.id(), !folded)));
            selected_section =
                selected_section.or((saved.selected_section == Some(name)).then_some(section.id()));
        }
        self.edit(|list| {
            changed_folds.into_iter().for_each(|(id, folded)| list.set_folded(id, folded));
            saved.pinned.into_iter().for_each(|item| list.toggle_pin(item));
            list.set_related(related);
        });
        self.filter_to_repeat = saved.filter;
        match (selected_section, bookmark.and_then(|Bookmark(_, item)| item)) {
            (Some(id), item) => self.layout.select(self.list.find(Some(Bookmark(id, item)))),
            (None, Some(item)) => self.reveal(item),
            (None, None) => {}
        }
        self.layout.selected = self.selected_position().map(|position| RowId { position, ..row });
        (self.layout.y, self.layout.row_limits) = (y, saved.row_limits);
    }

    fn selected_position(&self) -> Option<Position> {
        self.layout.selected.map(|row| row.position)
    }
}

fn folds_by_id(list: &LaneList) -> FxHashMap<SectionId, bool> {
    list.folds().map(|(section, folded)| (section.id(), folded)).collect()
}
