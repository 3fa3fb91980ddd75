//! Finding where a key leads, in the background, when that takes reading the trace.

use std::sync::Arc;

use super::rasters::on_interactive_pool;
use crate::analysis::lanes::{Direction, FollowTarget, Lane, Outline, SectionKind, Seeker, SpanSearch};
use crate::analysis::select::{self, Selected};
use crate::model::{Kind, Label, Result, Span};
use crate::tui::context::Context;
use crate::tui::jobs::Job;

/// What a lookup found.
pub enum Found {
    InSameLane(Span),
    InAnyLane(Span),
    Match {
        search: Arc<SpanSearch>,
        span: Span,
        wrapped: bool,
    },
    Followed(FollowTarget),
    /// A lane, a group or a name of spans that the user typed.
    Named(Selected),
    /// A filter's text, and the lanes that it matches.
    Filtered(String, Outline),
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
        self.start(context, format!("there is nothing {side} in this lane"), move |seeker| {
            Ok(on_interactive_pool(|| seeker.neighbour(lane, from, direction))?.map(Found::InSameLane))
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
            Ok(on_interactive_pool(|| follow(seeker))?.map(Found::Followed))
        });
    }

    /// Tries `typed` as a lane's id, as the name of spans, as a lane's name, and last as an argument.
    /// `repeated` is the search that found the `current` match, if there is one.
    pub fn search(
        &mut self,
        typed: String,
        repeated: Option<Arc<SpanSearch>>,
        current: Option<Span>,
        direction: Direction,
        context: &Context,
    ) {
        let (from, is_new) = ((current, context.viewport.cursor), repeated.is_none());
        self.start(context, format!("nothing matches `{typed}`"), move |seeker| {
            if is_new && let Some(lane) = select::by_id(seeker.trace, &typed) {
                return Ok(Some(Found::Named(lane)));
            }
            let search = repeated.unwrap_or_else(|| Arc::new(SpanSearch::new(seeker.trace, &typed)));
            if is_new
                && search.reads_arguments()
                && let Ok(lane) = select::resolve(seeker.trace, &typed)
            {
                return Ok(Some(Found::Named(lane)));
            }
            let found = search.find(seeker, from, direction)?;
            Ok(found.map(|(span, wrapped)| Found::Match { search, span, wrapped }))
        });
    }

    pub fn filter(&mut self, typed: String, outline: Outline, context: &Context) {
        self.start(context, format!("no lane has `{typed}` in its name"), move |seeker| {
            let matching = outline.filtered(seeker.trace, &typed);
            let matches_any = matching.0.iter().any(|section| section.kind != SectionKind::Program);
            Ok(matches_any.then_some(Found::Filtered(typed, matching)))
        });
    }

    /// `otherwise` is the message for when `find` finds nothing.
    fn start(
        &mut self,
        context: &Context,
        otherwise: impl Into<String>,
        find: impl FnOnce(Seeker) -> Result<Option<Found>> + Send + 'static,
    ) {
        let (trace, nothing) = (Arc::clone(&context.trace), Found::Nothing(otherwise.into()));
        self.job.start(&context.jobs, "looking", (), move |progress| {
            Ok(find(Seeker { trace: &trace, progress })?.unwrap_or(nothing))
        });
    }
}
