//! Jumps, which move the viewport, the lanes and the selection together, and the way back from them.

use super::history::HistoryEntry;
use super::list::MAX_RELATED;
use super::lookup::Found;
use super::state::Timeline;
use crate::analysis::lanes::{FollowTarget, Item, SectionKind};
use crate::analysis::select::Selected;
use crate::model::{Span, TimeRange, Track};
use crate::tui::context::{Context, Jump};
use crate::tui::view::TIMELINE_TAB;
use crate::tui::viewport::Viewport;
use crate::tui::views::names;

/// The lowest line on which a lane that `--select` names starts out.
const OPENING_LINE: usize = 12;

impl Timeline {
    /// Selects what the command line named.
    pub fn open_on(&mut self, selected: Selected, context: &mut Context) {
        self.go_to_named(selected, context);
        self.lanes.scroll_selection_to(OPENING_LINE);
    }

    pub fn jump(&mut self, Jump { range, span, tracks }: Jump, from_tab: usize, context: &mut Context) {
        self.lookup.job.cancel();
        self.remember(from_tab, context.viewport);
        if range.duration() > 0 {
            context.viewport.fit_with_margin(range);
        }
        context
            .viewport
            .go_to_middle(span.map_or(range, |span| span.range().intersection(range)), range.start);
        // The program's own lanes are just above the related ones already.
        let mut related: Vec<Item> =
            tracks.into_iter().filter(|&track| track != Track::GLOBAL).map(Item::Track).collect();
        match span.as_ref().map(Item::of).or(related.first().copied()) {
            Some(item) if related.iter().any(|other| *other != item) => {
                if matches!(item, Item::Track(_))
                    && !related.iter().take(MAX_RELATED).any(|other| *other == item)
                {
                    related.insert(0, item);
                }
                self.lanes.show_related(related, item);
            }
            Some(item) => self.lanes.reveal(item),
            None => {}
        }
        self.selection.set_target(span);
    }

    /// Goes to a typed time or range.
    pub fn show(&mut self, range: TimeRange, viewport: &mut Viewport) {
        self.remember(TIMELINE_TAB, *viewport);
        viewport.show(range);
        self.selection.set(None);
    }

    /// Undoes the last jump, and returns the tab that it came from.
    pub fn go_back(&mut self, context: &mut Context) -> usize {
        self.lookup.job.cancel();
        let Some(HistoryEntry { tab, viewport, lanes, span }) = self.history.pop() else {
            context.warn("there is nowhere to go back to");
            return TIMELINE_TAB;
        };
        context.viewport = viewport;
        self.lanes.return_to(lanes);
        self.selection.set(span);
        tab
    }

    /// Records where the user is, before a jump.
    pub(super) fn remember(&mut self, tab: usize, viewport: Viewport) {
        let (lanes, span) = (self.lanes.position(), self.selection.span());
        self.history.push(HistoryEntry { tab, viewport, lanes, span });
    }

    pub(super) fn go_to_found(&mut self, found: Found, context: &mut Context) {
        match found {
            Found::InSameLane(span) => self.selection.go_to(span, &mut context.viewport),
            Found::Again(span) => self.selection.set(span),
            Found::InAnyLane(span) => self.go_to_span(span, context),
            Found::Match { search, span, wrapped } => {
                if self.search.replace(search).is_none() {
                    self.remember(TIMELINE_TAB, context.viewport);
                }
                if wrapped {
                    context.inform("the search went round the end of the trace");
                }
                self.go_to_span(span, context);
            }
            Found::Followed(target) => self.go_to_followed(target, context),
            Found::Named(selected) => {
                self.remember(TIMELINE_TAB, context.viewport);
                self.selection.set(None);
                self.go_to_named(selected, context);
            }
            Found::Filtered(query, matching) => {
                self.lanes.set_filter(query, matching);
                self.selection.set(None);
            }
            Found::Nothing(message) => context.warn(message),
        }
    }

    /// Zooms to the marked range, or else to the selected span.
    pub(super) fn fit_selection(&mut self, context: &mut Context) {
        if let Some(marked) = context.viewport.marked().filter(|marked| marked.duration() > 0) {
            self.remember(TIMELINE_TAB, context.viewport);
            context.viewport.unmark_and_fit(marked);
        } else if let Some(span) = context.selected {
            self.remember(TIMELINE_TAB, context.viewport);
            self.selection.set(Some(span));
            // An instant has no length to fit, so its surroundings are brought closer.
            let margin = if span.duration() > 0 { 0 } else { context.viewport.visible().duration() / 20 };
            context.viewport.fit_with_margin(span.range().padded(margin));
        } else {
            context.warn("select a span or mark a range first");
        }
    }

    fn go_to_span(&mut self, span: Span, context: &mut Context) {
        self.lanes.reveal(Item::of(&span));
        self.selection.go_to(span, &mut context.viewport);
    }

    fn go_to_named(&mut self, selected: Selected, context: &mut Context) {
        match selected {
            Selected::Track(track) => {
                self.lanes.reveal(Item::Track(track));
                let (lifetime, viewport) =
                    (context.trace.tracks.facts(track).lifetime, &mut context.viewport);
                if lifetime.start <= lifetime.end && !lifetime.contains(viewport.cursor) {
                    viewport.go_to_middle(lifetime.intersection(viewport.visible()), lifetime.start);
                }
            }
            Selected::Group(group) => self.lanes.reveal_section(SectionKind::Threads(group)),
            Selected::Function(_) => self.lookup.longest_selected(selected, context),
            Selected::Named(kind, label) => self.lookup.longest_named((kind, label), context),
        }
    }

    /// The lanes of a chain are listed side by side, so that cause and effect are seen together.
    fn go_to_followed(&mut self, FollowTarget { track, time, span }: FollowTarget, context: &mut Context) {
        self.remember(TIMELINE_TAB, context.viewport);
        self.lanes.extend_chain(self.selection.span().as_ref().map(Item::of), Item::Track(track));
        self.selection.set_target(span);
        context.viewport.go_to(time);
        if span.is_none() {
            let name = names::track(&context.trace, track, 40);
            context.inform(format!("the trace has no span of {name} at that time"));
        }
    }
}
