//! Moves that need the file to be read first: to a neighbour, a match, a waker. And the way back.

use std::sync::Arc;

use super::Timeline;
use super::list::{Bookmark, MAX_RELATED, Position};
use super::pictures::without_queueing;
use crate::analysis::lanes::{self, Direction, Finder, Item, Lane, Lead, Outline, SectionKind};
use crate::analysis::select::{self, Selected};
use crate::engine::Trace;
use crate::model::{Progress, Result, Span, TimeRange, Track};
use crate::tui::context::{Context, Jump};
use crate::tui::viewport::Viewport;
use crate::tui::views::names;

const MAX_PLACES: usize = 200;
/// Going to a span longer than this many screens stops at its near end, not in its middle.
const MAX_SCREENS: i64 = 4;

pub enum Outcome {
    /// Another span of the same lane.
    Beside(Span),
    Match {
        search: Arc<Finder>,
        span: Span,
        went_round: bool,
    },
    Lead(Lead),
    Named(Selected),
    Worst(Span),
    Filtered(String, Outline),
    Nothing(String),
}

/// Somewhere that was left by a jump.
pub struct Place {
    tab: usize,
    viewport: Viewport,
    bookmark: Option<Bookmark>,
    row: (usize, usize, usize),
    chosen: Option<Span>,
    related: Vec<Item>,
}

impl Timeline {
    fn send(
        &mut self,
        context: &Context,
        errand: impl FnOnce(&Trace, &Progress) -> Result<Outcome> + Send + 'static,
    ) {
        let trace = Arc::clone(&context.trace);
        self.errand.start(&context.jobs, "looking", (), move |progress| errand(&trace, progress));
    }

    fn selected_lane(&self) -> Option<Lane> {
        self.layout.selected_row()?.lane.filter(|lane| !matches!(lane, Lane::Group(_)))
    }

    pub(super) fn seek(&mut self, direction: Direction, context: &mut Context) {
        let Some(lane) = self.selected_lane() else { return context.complain("select a lane first") };
        let from = (context.selected, context.viewport.cursor);
        self.send(context, move |trace, progress| {
            let found = without_queueing(|| lanes::neighbour(trace, lane, from, direction, progress))?;
            let word = if direction == Direction::Forward { "later" } else { "earlier" };
            Ok(found.map_or_else(
                || Outcome::Nothing(format!("there is nothing {word} in this lane")),
                Outcome::Beside,
            ))
        });
    }

    pub(super) fn seek_longest(&mut self, context: &mut Context) {
        let Some(lane) = self.selected_lane() else { return context.complain("select a lane first") };
        let range = context.range();
        self.send(context, move |trace, progress| {
            let found = lanes::longest(trace, lane, range, progress)?;
            Ok(found.map_or_else(|| Outcome::Nothing("this lane is empty here".into()), Outcome::Beside))
        });
    }

    pub(super) fn follow(&mut self, direction: Direction, context: &mut Context) {
        let Some(span) = context.selected else { return context.complain("select a span first") };
        let cursor = context.viewport.cursor;
        self.chosen = Some(span);
        self.send(context, move |trace, progress| {
            let (found, otherwise) = without_queueing(|| match direction {
                Direction::Backward => (
                    lanes::follow_back(trace, &span, cursor, progress),
                    "the chain starts here: the trace names no waker and no link that leads here",
                ),
                Direction::Forward => (
                    lanes::follow_forward(trace, &span, cursor, progress),
                    "this woke nothing, and no link leaves it",
                ),
            });
            Ok(found?.map_or_else(|| Outcome::Nothing(otherwise.into()), Outcome::Lead))
        });
    }

    /// A lane's id comes first, then the names of spans, then a lane's name, then arguments. `search` is there on a repeat.
    pub(super) fn search(&mut self, search: Option<Arc<Finder>>, direction: Direction, context: &Context) {
        let (typed, from) = (self.searched.clone(), (self.chosen, context.viewport.cursor));
        self.send(context, move |trace, progress| {
            if let Some(lane) = search.is_none().then(|| select::by_id(trace, &typed)).flatten() {
                return Ok(Outcome::Named(lane));
            }
            let is_new = search.is_none();
            let search = search.unwrap_or_else(|| Arc::new(Finder::new(trace, &typed)));
            if is_new
                && search.reads_arguments()
                && let Ok(lane) = select::resolve(trace, &typed)
            {
                return Ok(Outcome::Named(lane));
            }
            Ok(match search.find(trace, from, direction, progress)? {
                Some((span, went_round)) => Outcome::Match { search, span, went_round },
                None => Outcome::Nothing(format!("nothing matches `{typed}`")),
            })
        });
    }

    pub(super) fn filter(&mut self, typed: String, context: &Context) {
        let outline = self.list.outline().clone();
        self.send(context, move |trace, _| {
            let filtered = outline.filtered(trace, &typed);
            let is_empty = filtered.0.iter().all(|section| section.kind == SectionKind::Program);
            Ok(if is_empty {
                Outcome::Nothing(format!("no lane has `{typed}` in its name"))
            } else {
                Outcome::Filtered(typed, filtered)
            })
        });
    }

    pub(super) fn show_named(&mut self, selected: Selected, context: &mut Context) {
        match selected {
            Selected::Track(track) => {
                self.reveal(Item::Track(track));
                let life = context.trace.tracks.facts(track).lifetime;
                if life.start <= life.end && !life.contains(context.viewport.cursor) {
                    let seen = life.intersection(context.viewport.visible());
                    context.viewport.go_to(if seen.start <= seen.end {
                        seen.start.midpoint(seen.end)
                    } else {
                        life.start
                    });
                }
            }
            Selected::Group(group) => {
                self.rearrange(|list| list.set_filter(None));
                self.list.set_folded(SectionKind::Threads(group), false);
                if let Some(top) = self.list.locate_section(SectionKind::Threads(group)) {
                    self.layout.reveal(top);
                }
            }
            Selected::Named(kind, label) => {
                let range = context.range();
                self.send(context, move |trace, progress| {
                    let worst = lanes::longest_named(trace, (kind, label), range, progress)?;
                    Ok(worst.map_or_else(
                        || Outcome::Nothing("no span of that name is in the range".into()),
                        Outcome::Worst,
                    ))
                });
            }
        }
    }

    pub(super) fn take_outcome(&mut self, context: &mut Context) {
        let Some(outcome) = self.errand.take() else { return };
        match outcome {
            Outcome::Beside(span) => self.choose(span, context),
            Outcome::Match { search, span, went_round } => {
                if self.search.replace(search).is_none() {
                    self.remember(0, context);
                }
                if went_round {
                    context.say("the search went round the end of the trace");
                }
                self.reveal(Item::of(Lane::of(&span)));
                self.choose(span, context);
            }
            Outcome::Worst(span) => {
                self.reveal(Item::of(Lane::of(&span)));
                self.choose(span, context);
            }
            Outcome::Lead(lead) => self.take_lead(lead, context),
            Outcome::Named(selected) => {
                self.remember(0, context);
                self.chosen = None;
                self.show_named(selected, context);
            }
            Outcome::Filtered(text, outline) => {
                self.rearrange(|list| list.set_filter(Some((text, outline))));
                let related = self.list.locate_section(SectionKind::Related);
                let program = self.list.locate_section(SectionKind::Program);
                let first =
                    related.or(program).map_or(self.list.first(), |top| self.list.section_beside(top, true));
                self.layout.select(first.or(self.list.first()));
                (self.layout.y, self.chosen) = (self.layout.height(), None);
            }
            Outcome::Nothing(why) => context.complain(why),
        }
    }

    /// The lanes of a chain gather in one section, so that cause and effect are seen together.
    fn take_lead(&mut self, lead: Lead, context: &mut Context) {
        self.remember(0, context);
        let origin = self.chosen.map(|span| Item::of(Lane::of(&span)));
        let is_chain = origin.is_some_and(|origin| self.list.related().contains(&origin));
        let mut chain: Vec<Item> =
            if is_chain { self.list.related().to_vec() } else { origin.into_iter().collect() };
        if !chain.contains(&Item::Track(lead.track)) {
            chain.drain(..chain.len().saturating_sub(MAX_RELATED - 1));
            chain.push(Item::Track(lead.track));
        }
        self.gather(chain, Item::Track(lead.track));
        self.arrive_at(lead.span);
        context.viewport.go_to(lead.time);
        if lead.span.is_none() {
            context.say(format!(
                "the trace has no span of {} at that time",
                names::track(&context.trace, lead.track, 40)
            ));
        }
    }

    /// `tab` is where the jump came from.
    pub fn jump(&mut self, Jump { range, span, tracks }: Jump, tab: usize, context: &mut Context) {
        self.errand.cancel();
        self.remember(tab, context);
        if range.duration() > 0 {
            context.viewport.frame(range);
        }
        let aim = span.map_or(range, |span| span.range().intersection(range));
        context.viewport.go_to(if aim.start <= aim.end { aim.start.midpoint(aim.end) } else { range.start });
        let own = span.map(|span| Item::of(Lane::of(&span)));
        // The program's own lanes are just above the related ones already.
        let tracks: Vec<Item> =
            tracks.into_iter().filter(|&track| track != Track::GLOBAL).map(Item::Track).collect();
        match own.or(tracks.first().copied()) {
            Some(item) if tracks.iter().any(|track| *track != item) => {
                let is_listed = tracks.iter().take(MAX_RELATED).any(|track| *track == item);
                self.gather(
                    Some(item)
                        .filter(|item| !is_listed && matches!(item, Item::Track(_)))
                        .into_iter()
                        .chain(tracks)
                        .collect(),
                    item,
                );
            }
            Some(item) => self.reveal(item),
            None => {}
        }
        self.arrive_at(span);
    }

    /// Returns the tab to show.
    pub fn go_back(&mut self, context: &mut Context) -> usize {
        self.errand.cancel();
        let Some(place) = self.history.pop() else {
            context.complain("there is nowhere to go back to");
            return 0;
        };
        self.list.set_related(place.related);
        self.layout.select(self.list.find(place.bookmark));
        if let Some(spot) = &mut self.layout.selected {
            (spot.lane, spot.depth, self.layout.y) = place.row;
        }
        (context.viewport, self.chosen) = (place.viewport, place.chosen);
        place.tab
    }

    pub(super) fn remember(&mut self, tab: usize, context: &Context) {
        let spot = self.layout.selected.unwrap_or_default();
        self.history.drain(..self.history.len().saturating_sub(MAX_PLACES));
        self.history.push(Place {
            tab,
            viewport: context.viewport,
            bookmark: self.layout.selected.and_then(|spot| self.list.bookmark(spot.position)),
            row: (spot.lane, spot.depth, self.layout.y),
            chosen: self.chosen,
            related: self.list.related().to_vec(),
        });
    }

    /// Lists these items under the program's own lanes, and selects one.
    fn gather(&mut self, items: Vec<Item>, selected: Item) {
        self.rearrange(|list| list.set_related(items));
        let index = self.list.related().iter().position(|item| *item == selected);
        match self.list.locate_section(SectionKind::Related).filter(|_| index.is_some()) {
            Some(top) => self.layout.select(Some(Position { index, ..top })),
            None => self.reveal(selected),
        }
        self.layout.y = self.layout.height() * 2 / 3;
    }

    /// Selects an item, whatever hid it.
    pub(super) fn reveal(&mut self, item: Item) {
        if self.layout.selected.is_some_and(|spot| self.list.item(spot.position) == Some(item)) {
            return;
        }
        if self.list.locate(item).is_none() {
            self.rearrange(|list| list.set_filter(None));
        }
        if let Some(position) = self.list.locate(item) {
            self.list.set_folded(self.list.section(position).kind, false);
            self.layout.reveal(position);
        }
    }

    /// Selects a span and brings the cursor into it, at the same zoom.
    fn choose(&mut self, span: Span, context: &mut Context) {
        let viewport = &mut context.viewport;
        let seen = span.range().intersection(viewport.visible());
        let is_huge = span.duration() / MAX_SCREENS > viewport.visible().duration();
        let target = match seen {
            _ if seen.start < seen.end || span.duration() == 0 && seen.start == seen.end => seen,
            _ if !is_huge => span.range(),
            _ if span.start >= viewport.cursor => TimeRange::at(span.start),
            _ => TimeRange::at(span.end - 1),
        };
        viewport.go_to(target.start.midpoint(target.end));
        self.arrive_at(Some(span));
    }

    fn arrive_at(&mut self, span: Option<Span>) {
        (self.chosen, self.layout.sought) = (span, span);
    }
}
