//! Finding where a key leads, in the background, when that takes reading the trace.

use std::sync::Arc;

use super::pools::on_interactive_pool;
use crate::analysis::lanes::{Direction, FollowTarget, Lane, Outline, Seeker, SpanSearch};
use crate::analysis::select::{self, Selected};
use crate::analysis::why;
use crate::model::{Kind, Label, Result, Span};
use crate::query::Query;
use crate::tui::context::Context;
use crate::tui::jobs::Job;

/// What a lookup found.
pub enum Found {
    InSameLane(Span),
    InAnyLane(Span),
    /// The selected span, as a trace that has taken the place of a provisional one has it.
    Again(Option<Span>),
    Match {
        search: Arc<SpanSearch>,
        span: Span,
        wrapped: bool,
    },
    Followed(FollowTarget),
    /// A lane, a group or a name of spans that the user typed.
    Named(Selected),
    /// A filter, and the lanes that it matches.
    Filtered(Query, Outline),
    /// The message to show.
    Nothing(String),
}

/// The one lookup that may be running. Starting another cancels it.
#[derive(Default)]
pub struct Lookup {
    pub job: Job<(), Found>,
}

impl Lookup {
    pub fn neighbour(&mut self, lane: Lane, direction: Direction, context: &Context) {
        let from = (context.selected, context.viewport.cursor);
        let side = if direction == Direction::Forward { "later" } else { "earlier" };
        let place = if context.trace.is_provisional { "in what has been read of" } else { "in" };
        self.start(context, format!("there is nothing {side} {place} this lane"), move |seeker| {
            Ok(on_interactive_pool(|| seeker.neighbour(lane, from, direction))?.map(Found::InSameLane))
        });
    }

    pub fn again(&mut self, provisional: Span, context: &Context) {
        self.start(context, "", move |seeker| {
            Ok(Some(Found::Again(on_interactive_pool(|| seeker.again(&provisional))?)))
        });
    }

    pub fn longest(&mut self, lane: Lane, context: &Context) {
        let range = context.range();
        self.start(context, "this lane is empty here", move |seeker| {
            Ok(seeker.longest(lane, range)?.map(Found::InSameLane))
        });
    }

    pub fn longest_named(&mut self, name: (Kind, Label), context: &Context) {
        let range = context.range();
        self.start(context, "no span of that name is in the range", move |seeker| {
            Ok(seeker.longest_named(name, range)?.map(Found::InAnyLane))
        });
    }

    pub fn longest_selected(&mut self, selected: Selected, context: &Context) {
        let range = context.range();
        self.start(context, "no span of that function is in the range", move |seeker| {
            Ok(why::choose(seeker.trace, selected, range, None, seeker.progress)?.map(Found::InAnyLane))
        });
    }

    pub fn follow(&mut self, span: Span, direction: Direction, context: &Context) {
        let cursor = context.viewport.cursor;
        let otherwise = match direction {
            Direction::Backward => {
                "the chain starts here: the trace names no waker and no link that leads here"
            }
            Direction::Forward => "this woke nothing, and no link leaves it",
        };
        let follow = move |seeker: Seeker| match direction {
            Direction::Backward => seeker.follow_back(&span, cursor),
            Direction::Forward => seeker.follow_forward(&span, cursor),
        };
        self.start(context, otherwise, move |seeker| {
            // A cause is a cause whether or not it is in the scope.
            let seeker = Seeker { trace: seeker.trace.unfiltered(), ..seeker };
            Ok(on_interactive_pool(|| follow(seeker))?.map(Found::Followed))
        });
    }

    /// Plain text leads to a lane if it is its id, or if it is in its name and in no span's.
    /// `repeated` is the search that found the `current` match, if there is one.
    pub fn search(
        &mut self,
        query: Query,
        repeated: Option<Arc<SpanSearch>>,
        current: Option<Span>,
        direction: Direction,
        context: &Context,
    ) {
        let from = (current, context.viewport.search_start());
        let text = query.as_text().filter(|_| repeated.is_none());
        let place = if context.scope.query.is_empty() { "" } else { " in the scope" };
        self.start(context, format!("nothing{place} matches `{query}`"), move |seeker| {
            if let Some(lane) = text.as_ref().and_then(|text| select::by_id(seeker.trace, text)) {
                return Ok(Some(Found::Named(lane)));
            }
            let search = repeated.unwrap_or_else(|| Arc::new(SpanSearch::new(seeker.trace, &query)));
            if let Some(text) = text.filter(|_| !search.matches_a_name(seeker.trace))
                && let Ok(lane) = select::resolve(seeker.trace, &text)
            {
                return Ok(Some(Found::Named(lane)));
            }
            let found = search.find(seeker, from, direction)?;
            Ok(found.map(|(span, wrapped)| Found::Match { search, span, wrapped }))
        });
    }

    pub fn filter(&mut self, query: Query, outline: Arc<Outline>, context: &Context) {
        self.start(context, format!("no lane matches `{query}`"), move |seeker| {
            let matching = outline.matching(seeker.trace, &query, seeker.progress)?;
            Ok(matching.map(|matching| Found::Filtered(query, matching)))
        });
    }

    /// `otherwise` is the message for when `find` finds nothing.
    fn start(
        &mut self,
        context: &Context,
        otherwise: impl Into<String>,
        find: impl FnOnce(Seeker) -> Result<Option<Found>> + Send + 'static,
    ) {
        let (trace, nothing) = (Arc::clone(&context.scope.trace), Found::Nothing(otherwise.into()));
        self.job.start(&context.jobs, "looking", (), move |progress| {
            Ok(find(Seeker { trace: &trace, progress })?.unwrap_or(nothing))
        });
    }
}
