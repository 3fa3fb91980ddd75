//! The timeline: lanes over time, a cursor, and a selection.

mod axis;
mod describe;
mod details;
mod draw;
mod errands;
mod keepsake;
mod layout;
mod list;
mod mouse;
mod offer;
mod paint;
mod pictures;

use std::sync::Arc;

use details::Details;
pub use draw::draw_preview;
use errands::{Outcome, Place};
pub use keepsake::Keepsake;
use layout::{Depth, Layout, Scene};
use list::{List, Position};
use pictures::Pictures;

use super::{Hint, View};
use crate::analysis::lanes::{Cell, Direction, Finder, Item, Lane, Outline, SectionKind};
use crate::analysis::select::Selected;
use crate::analysis::when;
use crate::model::{Nanos, Span, TimeRange, Track, text};
use crate::tui::action::{Action, Scope};
use crate::tui::canvas::{Canvas, Size};
use crate::tui::context::{Context, Jump};
use crate::tui::jobs::Job;

pub const GO_TO: &str = "go to a time or FROM..TO";
/// The lowest that a lane named on the command line starts out.
const OPENING_ROW: usize = 12;

/// The columns that the names of lanes take.
fn label_width(width: usize) -> usize {
    (width / 8 + 10).min(width / 3).min(40)
}

/// The columns that are left for time.
pub fn columns(width: usize) -> usize {
    (width - label_width(width)).max(1)
}

pub struct Timeline {
    list: List,
    layout: Layout,
    pictures: Pictures,
    /// The heap's goal in each column, while the heap is on the screen.
    goal: Vec<Cell>,
    details: Details,
    /// A span that was gone to. Otherwise the longest under the cursor is selected.
    chosen: Option<Span>,
    errand: Job<(), Outcome>,
    history: Vec<Place>,
    /// Where the offer leads, also after it has left the screen.
    offered: Option<Jump>,
    searched: String,
    search: Option<Arc<Finder>>,
    as_clock: bool,
    shows_details: bool,
    size: Size,
    /// The first row of the lanes.
    lanes_top: usize,
    /// Where the mouse's button went down.
    drag_start: Nanos,
}

impl Timeline {
    pub fn new(outline: Outline) -> Self {
        let (list, mut layout) = (List::new(outline), Layout::default());
        // A lane has something to say at the cursor, and a heading has not.
        let is_open = |top: &Position| !list.is_folded(list.section(*top));
        layout.select(
            list.first().map(|top| if is_open(&top) { Position { index: Some(0), ..top } } else { top }),
        );
        Self {
            list,
            layout,
            pictures: Pictures::new(),
            goal: Vec::new(),
            details: Details::default(),
            chosen: None,
            errand: Job::default(),
            history: Vec::new(),
            offered: None,
            searched: String::new(),
            search: None,
            as_clock: false,
            shows_details: true,
            size: Size::default(),
            lanes_top: 2,
            drag_start: 0,
        }
    }

    /// Selects what the command line named.
    pub fn open_on(&mut self, selected: Selected, context: &mut Context) {
        self.show_named(selected, context);
        self.layout.y = OPENING_ROW;
    }

    pub fn is_moving(&self) -> bool {
        self.errand.is_under_way()
    }

    /// For the status line.
    pub fn quality(&self, Context { trace, viewport, .. }: &Context, width: usize) -> String {
        let (read, all) = (trace.batches_in(viewport.visible()), trace.inputs.batches());
        match self.pictures.is_exact() {
            false => "overview".into(),
            true if width < 120 || all == 0 => "exact".into(),
            true => format!("exact · {} of {} batches", text::count(read), text::count(all)),
        }
    }

    fn position(&self) -> Option<Position> {
        self.layout.selected.map(|spot| spot.position)
    }

    fn selected_item(&self) -> Option<Item> {
        self.list.item(self.position()?)
    }

    /// Changes the list, and keeps the selection on the same thing.
    fn rearrange(&mut self, change: impl FnOnce(&mut List)) {
        let bookmark = self.position().and_then(|position| self.list.bookmark(position));
        change(&mut self.list);
        self.layout.rows.clear();
        match (self.list.find(bookmark), &mut self.layout.selected) {
            (Some(position), Some(spot)) => spot.position = position,
            (position, _) => self.layout.select(position),
        }
    }

    /// On a lane of several rows: all of them, then one, then the usual. On any other: its group.
    fn fold(&mut self) {
        let Some(position) = self.position() else { return };
        self.layout.sought = None;
        let own: Vec<_> = self.layout.rows.iter().filter(|row| row.spot.position == position).collect();
        let (rows, has_more) = (own.len(), own.iter().any(|row| row.deeper.is_some()));
        let next = |item| match self.layout.depths.get(&item) {
            None if has_more => Some((item, Some(Depth::All))),
            Some(Depth::One) => Some((item, None)),
            Some(Depth::All) => Some((item, Some(Depth::One))),
            None => (rows > 1).then_some((item, Some(Depth::One))),
        };
        match self.selected_item().and_then(next) {
            Some((item, Some(depth))) => drop(self.layout.depths.insert(item, depth)),
            Some((item, None)) => drop(self.layout.depths.remove(&item)),
            None => {
                let section = self.list.section(position);
                let (kind, folded) = (section.kind, self.list.is_folded(section));
                if self.list.has_heading(section) {
                    self.layout.reveal(Position { index: None, ..position });
                    self.list.set_folded(kind, !folded);
                }
            }
        }
    }

    fn move_through_lanes(&mut self, action: Action, context: &Context) {
        let Some(position) = self.position() else { return };
        let page = self.layout.height().saturating_sub(1).max(1);
        let scene = &mut Scene { list: &self.list, pictures: &mut self.pictures, context };
        let existing = (&*context.trace, context.viewport.visible());
        let target = match action {
            Action::Up | Action::Down => return self.layout.step(scene, action == Action::Down, 1),
            Action::PageUp | Action::PageDown => {
                let y = self.layout.y;
                self.layout.step(scene, action == Action::PageDown, page);
                self.layout.y = y;
                return;
            }
            Action::First => self.list.first(),
            Action::Last => self.list.walk(None, false, existing).next(),
            _ => self.list.section_beside(position, action == Action::NextGroup),
        };
        if let Some(target) = target {
            self.layout.reveal(target);
        }
    }

    /// Clears one thing at a time, the most fleeting first.
    fn escape(&mut self, context: &mut Context) {
        if context.viewport.marked().is_some() {
            context.viewport.set_mark(None);
        } else if self.search.is_some() {
            self.search = None;
        } else if self.list.filter().is_some() {
            self.rearrange(|list| list.set_filter(None));
        } else if self.list.locate_section(SectionKind::Related).is_some() {
            self.rearrange(|list| list.set_related([]));
        } else {
            context.offer = None;
        }
    }

    fn fit_selection(&mut self, context: &mut Context) {
        if let Some(marked) = context.viewport.marked().filter(|marked| marked.duration() > 0) {
            self.remember(0, context);
            context.viewport.set_mark(None);
            context.viewport.fit(marked);
        } else if let Some(span) = context.selected {
            self.remember(0, context);
            self.chosen = Some(span);
            // A moment has no length to fit, so its surroundings are brought closer.
            let margin = if span.duration() > 0 { 0 } else { context.viewport.visible().duration() / 20 };
            context.viewport.frame(span.range().padded(margin));
        } else {
            context.complain("select a span or mark a range first");
        }
    }

    /// Zooming homes in on the selected span, however small a part of its cell it is.
    fn hold_selection(&mut self, context: &mut Context) {
        let is_its_own_lane = matches!(
            self.layout.selected_row().and_then(|row| row.lane),
            Some(Lane::Census(_) | Lane::Counter(_))
        );
        let Some(span) = context.selected.filter(|_| self.chosen.is_some() || !is_its_own_lane) else {
            return;
        };
        let viewport = &mut context.viewport;
        let shared = span.range().intersection(viewport.grid().cell_range(viewport.cursor_column()));
        if shared.start <= shared.end {
            self.chosen = Some(span);
            if !span.range().contains(viewport.cursor) {
                viewport.go_to(shared.start.midpoint(shared.end));
            }
        }
    }
}

impl View for Timeline {
    fn title(&self) -> String {
        "Timeline".into()
    }

    fn scope(&self) -> Scope {
        Scope::Timeline
    }

    fn hints(&self) -> &'static [Hint] {
        const ZOOM: Hint = (&[Action::ZoomIn, Action::ZoomOut], "zoom");
        const LANE: Hint = (&[Action::Down, Action::Up], "lane");
        const SPAN: Hint = (&[Action::PreviousSpan, Action::NextSpan], "span");
        const FIT: Hint = (&[Action::FitSelection], "fit");
        const SEARCH: Hint = (&[Action::Search], "search");
        const WHY: Hint = (&[Action::Why], "why");
        const FOLLOW: Hint = (&[Action::Follow], "follow");
        const DETAILS: Hint = (&[Action::Enter], "details");
        const MARK: Hint = (&[Action::Mark], "mark");
        const QUIT: Hint = (&[Action::Quit], "quit");
        const ALL: Hint = (&[Action::FitAll], "whole trace");
        const BACK: Hint = (&[Action::Back], "back");
        const PAN: Hint = (&[Action::PanLeft, Action::PanRight], "pan");
        const GO: Hint = (&[Action::GoTo], "go to");
        const FOLD: Hint = (&[Action::Fold], "fold");
        // Whoever has jumped to a span wants to know about it next.
        if self.chosen.is_some() && !self.history.is_empty() {
            &[WHY, FOLLOW, DETAILS, ZOOM, BACK, SPAN, LANE, FIT, ALL, SEARCH, MARK, QUIT]
        } else {
            &[ZOOM, PAN, LANE, SPAN, SEARCH, WHY, QUIT, FIT, FOLLOW, MARK, GO, DETAILS, FOLD]
        }
    }

    fn update(&mut self, size: Size, context: &mut Context) {
        self.size = size;
        context.viewport.reshape(columns(size.width), context.trace.meta().duration);
        self.take_outcome(context);
        if let Some(offer) = &context.offer {
            self.offered.clone_from(&offer.jump);
        }
        self.lanes_top = 2 + context.offer.as_ref().map_or(0, |offer| offer::height(offer, size));
        let room = size.height.saturating_sub(self.lanes_top);
        let pane =
            if self.shows_details && room >= 8 { (room / 6 + 2).min(11) } else { usize::from(room >= 4) };

        self.pictures.refresh(context);
        let scene = &mut Scene { list: &self.list, pictures: &mut self.pictures, context };
        self.layout.arrange(scene, room - pane, self.chosen.as_ref());
        let mut lanes = self.layout.visible_lanes(&self.list, &context.trace);
        let meta = context.trace.meta();
        self.goal.clear();
        if lanes.contains(&Lane::Counter(meta.heap)) {
            lanes.push(Lane::Counter(meta.heap_goal));
            let strip = self.pictures.strip(Lane::Counter(meta.heap_goal), &context.trace);
            self.goal.extend(strip.into_iter().flat_map(|strip| strip.row(0, context.viewport.grid())));
        }
        self.pictures.request(&lanes, || self.layout.nearby_lanes(&self.list, context), context);

        let row = self.layout.selected_row().filter(|row| !matches!(row.lane, Some(Lane::Group(_))));
        let cell = row.and_then(|row| row.cells.as_ref()?.get(context.viewport.cursor_column()));
        context.selected = self.chosen.or(cell.and_then(Cell::longest).copied());
        context.track = self.selected_item().map_or(Track::NONE, Item::track);
        self.details = self.describe(context);
    }

    /// The view that is shown gets the workers, and may move the cursor off the chosen span.
    fn update_hidden(&mut self, context: &mut Context) {
        self.pictures.rest();
        self.chosen
            .take_if(|span| !span.range().padded(context.viewport.cell()).contains(context.viewport.cursor));
    }

    fn act(&mut self, action: Action, context: &mut Context) {
        use Action::*;
        let was_moving = self.is_moving();
        self.errand.cancel();
        match action {
            ZoomIn | ZoomOut | FitAll => {
                self.hold_selection(context);
                context.viewport.act(action);
            }
            Mark => _ = context.viewport.act(action),
            _ if context.viewport.act(action) => self.chosen = None,
            Up | Down | PageUp | PageDown | First | Last | PreviousGroup | NextGroup => {
                self.chosen = None;
                self.move_through_lanes(action, context);
            }
            FitSelection => self.fit_selection(context),
            GoTo => context.ask(action, GO_TO, ""),
            Search => context.ask(action, "search", ""),
            Filter => context.ask(action, "show lanes with", self.list.filter().unwrap_or_default()),
            NextMatch | PreviousMatch if self.searched.is_empty() => context.ask(Search, "search", ""),
            NextMatch => self.search(self.search.clone(), Direction::Forward, context),
            PreviousMatch => self.search(self.search.clone(), Direction::Backward, context),
            PreviousSpan => self.seek(Direction::Backward, context),
            NextSpan => self.seek(Direction::Forward, context),
            LongestSpan => self.seek_longest(context),
            Follow => self.follow(Direction::Backward, context),
            FollowForward => self.follow(Direction::Forward, context),
            Owner => match context.selected {
                Some(span) => {
                    context.jump(Jump { range: TimeRange::at(context.viewport.cursor), ..Jump::to(span) })
                }
                None => context.complain("select a span first"),
            },
            TakeOffer => match self.offered.clone() {
                Some(jump) => {
                    context.offer = None;
                    context.jump(jump);
                }
                None => context.complain("nothing has been found to stand out"),
            },
            Enter if self.selected_item().is_some() => {
                context.open(self.details.page(&context.trace, self.size.width))
            }
            Enter | Fold => self.fold(),
            FoldAll => self.rearrange(List::toggle_all),
            Pin => match self.selected_item() {
                Some(item) => self.rearrange(|list| list.toggle_pin(item)),
                None => context.complain("select a lane first"),
            },
            ToggleClock if context.trace.meta().clocks.wall.is_none() => {
                context.complain("this trace has no wall clock")
            }
            ToggleClock => self.as_clock = !self.as_clock,
            ToggleDetails => self.shows_details = !self.shows_details,
            Escape if !was_moving => self.escape(context),
            _ => {}
        }
    }

    fn answer(&mut self, action: Action, typed: &str, context: &mut Context) {
        match action {
            Action::Filter if typed.is_empty() => self.rearrange(|list| list.set_filter(None)),
            Action::Filter => self.filter(typed.into(), context),
            _ if typed.is_empty() => {}
            Action::GoTo => match when::parse_range(typed, context.trace.meta()) {
                Ok(range) => {
                    self.remember(0, context);
                    context.viewport.show(range);
                    self.chosen = None;
                }
                Err(cause) => context.complain(cause),
            },
            _ => {
                (self.searched, self.search) = (typed.into(), None);
                self.search(None, Direction::Forward, context);
            }
        }
    }

    fn draw(&self, canvas: &mut Canvas, context: &Context) {
        self.draw_all(canvas, context);
    }
}
