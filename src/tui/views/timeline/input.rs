//! The timeline as a [`View`]: what each key does, and the update before each frame.

use super::banner;
use super::describe::describe;
use super::geometry::{Geometry, columns};
use super::list::LaneList;
use super::state::Timeline;
use crate::analysis::lanes::{Direction, Item, Lane};
use crate::analysis::sums::Owner;
use crate::model::{TimeRange, Track};
use crate::query::Query;
use crate::query::when;
use crate::tui::action::{Action, Hint, KeyScope};
use crate::tui::canvas::{Canvas, Size};
use crate::tui::context::{Context, Jump};
use crate::tui::view::View;

pub const GO_TO_PROMPT: &str = "go to a time or FROM..TO";

impl View for Timeline {
    fn key_scope(&self) -> KeyScope {
        KeyScope::Timeline
    }

    fn hints(&self) -> &'static [Hint] {
        use Action::*;
        const ZOOM: Hint = (&[ZoomIn, ZoomOut], "zoom");
        const LANE: Hint = (&[Down, Up], "lane");
        const SPAN: Hint = (&[PreviousSpan, NextSpan], "span");
        const FIT: Hint = (&[FitSelection], "fit");
        const SEARCH: Hint = (&[Search], "search");
        const WHY: Hint = (&[Why], "why");
        const FOLLOW: Hint = (&[FollowBack], "follow");
        const DETAILS: Hint = (&[Enter], "details");
        const MARK: Hint = (&[Mark], "mark");
        const QUIT: Hint = (&[Quit], "quit");
        const ALL: Hint = (&[FitAll], "whole trace");
        const BACK: Hint = (&[Back], "back");
        const PAN: Hint = (&[PanLeft, PanRight], "pan");
        const GO: Hint = (&[GoTo], "go to");
        const FOLD: Hint = (&[Fold], "fold");
        const SCOPE: Hint = (&[SetScope], "scope");
        // After a jump to a span, the keys that explain it come first.
        if self.selection.span().is_some() && !self.history.is_empty() {
            &[WHY, FOLLOW, DETAILS, ZOOM, BACK, SPAN, LANE, FIT, ALL, SEARCH, SCOPE, MARK, QUIT]
        } else {
            &[ZOOM, PAN, LANE, SPAN, SEARCH, WHY, QUIT, SCOPE, FIT, FOLLOW, MARK, GO, DETAILS, FOLD]
        }
    }

    fn update(&mut self, size: Size, context: &mut Context) {
        context.viewport.resize(columns(size.width), context.trace.meta().duration);
        if let Some(found) = self.lookup.job.take() {
            self.go_to_found(found, context);
        }
        if let Some(filter) = self.lanes.follow_scope(context) {
            self.filter_lanes(filter, context);
        }
        let banner_height = context.banner.as_ref().map_or(0, |shown| banner::height(shown, size));
        self.geometry = Geometry::new(size, banner_height, !self.settings.hides_details);
        let was_outdated = self.lanes.is_outdated();
        self.lanes.update(self.geometry.lanes_height, self.selection, context);
        if was_outdated && !self.lanes.is_outdated() && !self.is_moving() {
            self.select_again(context);
        }
        context.selected = self.selection.span().or(self.lanes.span_at(context.viewport.cursor_column()));
        context.track = self.lanes.selected_item().map_or(Track::NONE, Item::track);
        self.details = describe(&self.lanes, self.settings.as_clock, context);
    }

    fn update_hidden(&mut self, context: &mut Context) {
        self.lanes.pause();
        self.selection.follow_cursor(&context.viewport);
    }

    fn handle(&mut self, action: Action, context: &mut Context) {
        use Action::*;
        let was_moving = self.is_moving();
        self.lookup.job.cancel();
        match action {
            ZoomIn | ZoomOut | FitAll => self.zoom(action, context),
            Mark => _ = context.viewport.handle(action),
            _ if context.viewport.handle(action) => self.selection.set(None),
            Up | Down | PageUp | PageDown | First | Last | PreviousGroup | NextGroup => {
                self.selection.set(None);
                self.lanes.move_selection(action, context);
            }
            FitSelection => self.fit_selection(context),
            GoTo => context.prompt(action, GO_TO_PROMPT, ""),
            Search => context.prompt(action, "search", ""),
            Filter => {
                let typed = self.lanes.list().filter().map(Query::to_string);
                context.prompt(action, "show lanes with", &typed.unwrap_or_default())
            }
            NextMatch | PreviousMatch if self.settings.last_search.is_empty() => {
                context.prompt(Search, "search", "")
            }
            NextMatch => self.find_match(Direction::Forward, context),
            PreviousMatch => self.find_match(Direction::Backward, context),
            PreviousSpan | NextSpan | LongestSpan | Pin => self.handle_on_lane(action, context),
            FollowBack | FollowForward | GoToThread => self.handle_on_span(action, context),
            GoToFinding => match context.worst_finding.clone() {
                Some(jump) => {
                    context.banner = None;
                    context.jump(jump);
                }
                None => context.warn("nothing has been found to stand out"),
            },
            Enter if self.lanes.selected_item().is_some() => {
                context.open_page(self.details.page(&context.trace, self.geometry.width))
            }
            Enter | Fold => self.toggle_fold(),
            FoldAll => self.lanes.edit(LaneList::toggle_all),
            ToggleClock if context.trace.meta().clocks.wall.is_none() => {
                context.warn("this trace has no wall clock")
            }
            ToggleClock => self.settings.as_clock ^= true,
            ShiftEarlier | ShiftLater => match self.lanes.selected_input() {
                _ if context.trace.inputs.files.len() == 1 => context.warn("there is only one file to shift"),
                Some(input) => context.shift(input, if action == ShiftLater { 1 } else { -1 }),
                None => context.warn("select a lane first"),
            },
            ToggleDetails => self.settings.hides_details ^= true,
            Escape if !was_moving => self.escape(context),
            _ => {}
        }
    }

    fn selected_owner(&self, context: &Context) -> Option<Owner> {
        match (self.lanes.selected_heading(), self.lanes.selected_item()) {
            (Some(section), _) => Some(Owner::Named(section.group())),
            (_, Some(Item::Track(track))) => Some(Owner::Track(track)),
            _ => context.selected.map(|span| Owner::Track(span.thread())),
        }
    }

    fn submit(&mut self, _: Action, typed: &str, context: &mut Context) {
        match when::parse_range(typed, context.trace.meta()) {
            _ if typed.is_empty() => {}
            Ok(range) => self.show(range, &mut context.viewport),
            Err(cause) => context.warn(cause),
        }
    }

    fn submit_filter(&mut self, action: Action, query: Query, context: &mut Context) {
        match (action, query.is_empty()) {
            (Action::Filter, true) => self.lanes.clear_filter(),
            (Action::Filter, false) => self.filter_lanes(query, context),
            (_, true) => {}
            (_, false) => {
                (self.settings.last_search, self.search) = (query, None);
                self.find_match(Direction::Forward, context);
            }
        }
    }

    fn scope_changed(&mut self, context: &Context) {
        self.lookup.job.cancel();
        self.lanes.scope_changed();
        self.selection.set(self.selection.span().filter(|span| context.scope.trace.keeps(span)));
    }

    fn draw(&self, canvas: &mut Canvas, context: &Context) {
        self.draw_with(canvas, &context.trace.activity, context);
    }
}

impl Timeline {
    pub(super) fn toggle_fold(&mut self) {
        self.selection.allow_folding();
        self.lanes.toggle_fold();
    }

    /// Zooms toward the selected span. On a count or a counter, the span that merely lies under the
    /// cursor is not what the user is looking at.
    fn zoom(&mut self, action: Action, context: &mut Context) {
        let is_graph = matches!(self.lanes.selected_lane(), Some(Lane::StateCount(..) | Lane::Counter(_)));
        if let Some(span) = context.selected.filter(|_| self.selection.span().is_some() || !is_graph) {
            self.selection.hold_for_zoom(span, &mut context.viewport);
        }
        context.viewport.handle(action);
    }

    fn filter_lanes(&mut self, query: Query, context: &Context) {
        self.lookup.filter(query, self.lanes.list().outline().clone(), context);
    }

    fn find_match(&mut self, direction: Direction, context: &Context) {
        let query = self.settings.last_search.clone();
        self.lookup.search(query, self.search.clone(), self.selection.span(), direction, context);
    }

    fn handle_on_lane(&mut self, action: Action, context: &mut Context) {
        match (action, self.lanes.selected_item(), self.lanes.selected_lane()) {
            (Action::Pin, Some(item), _) => self.lanes.edit(|list| list.toggle_pin(item)),
            (Action::PreviousSpan, _, Some(lane)) => {
                self.lookup.neighbour(lane, Direction::Backward, context)
            }
            (Action::NextSpan, _, Some(lane)) => self.lookup.neighbour(lane, Direction::Forward, context),
            (Action::LongestSpan, _, Some(lane)) => self.lookup.longest(lane, context),
            _ => context.warn("select a lane first"),
        }
    }

    fn handle_on_span(&mut self, action: Action, context: &mut Context) {
        let Some(span) = context.selected else { return context.warn("select a span first") };
        let direction = match action {
            Action::FollowBack => Direction::Backward,
            Action::FollowForward => Direction::Forward,
            _ => {
                return context
                    .jump(Jump { range: TimeRange::at(context.viewport.cursor), ..Jump::to(span) });
            }
        };
        self.selection.set(Some(span));
        self.lookup.follow(span, direction, context);
    }

    /// Clears one thing at a time, the most short-lived first.
    fn escape(&mut self, context: &mut Context) {
        if context.viewport.marked().is_some() {
            context.viewport.set_mark(None);
        } else if self.search.is_some() {
            self.search = None;
        } else if self.lanes.list().filter().is_some() {
            self.lanes.clear_filter();
        } else if !self.lanes.list().related().is_empty() {
            self.lanes.edit(|list| list.set_related([]));
        } else if !context.scope.query.is_empty() {
            context.clear_scope();
        } else {
            context.banner = None;
        }
    }
}
