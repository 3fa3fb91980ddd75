//! Finding where a key leads, in the background, when that takes reading the trace.

use std::sync::Arc;

use super::rasters::on_interactive_pool;
use crate::analysis::lanes::{self, Direction, FollowTarget, Lane, Outline, SectionKind, SpanSearch};
use crate::analysis::select::{self, Selected};
use crate::engine::Trace;
use crate::model::{Kind, Label, Progress, Result, Span};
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
pub struct Lookup(Job<(), Found>);

impl Lookup {
    pub fn is_running(&self) -> bool {
        self.0.is_running()
    }

    pub fn cancel(&mut self) {
        self.0.cancel();
    }

    pub fn take(&mut self) -> Option<Found> {
        self.0.take()
    }

    pub fn neighbour(&mut self, lane: Lane, direction: Direction, context: &Context) {
        let from = (context.selected, context.viewport.cursor);
        let side = if direction == Direction::Forward { "later" } else { "earlier" };
        self.start(context, format!("there is nothing {side} in this lane"), move |trace, progress| {
            Ok(on_interactive_pool(|| lanes::neighbour(trace, lane, from, direction, progress))?
                .map(Found::InSameLane))
        });
    }

    pub fn longest(&mut self, lane: Lane, context: &Context) {
        let range = context.range();
        self.start(context, "this lane is empty here", move |trace, progress| {
            Ok(lanes::longest(trace, lane, range, progress)?.map(Found::InSameLane))
        });
    }

    pub fn longest_named(&mut self, name: (Kind, Label), context: &Context) {
        let range = context.range();
        self.start(context, "no span of that name is in the range", move |trace, progress| {
            Ok(lanes::longest_named(trace, name, range, progress)?.map(Found::InAnyLane))
        });
    }

    pub fn follow(&mut self, span: Span, direction: Direction, context: &Context) {
        let cursor = context.viewport.cursor;
        let (follow, otherwise): (fn(&Trace, &Span, _, &Progress) -> _, _) = match direction {
            Direction::Backward => (
                lanes::follow_back,
                "the chain starts here: the trace names no waker and no link that leads here",
            ),
            Direction::Forward => (lanes::follow_forward, "this woke nothing, and no link leaves it"),
        };
        self.start(context, otherwise, move |trace, progress| {
            Ok(on_interactive_pool(|| follow(trace, &span, cursor, progress))?.map(Found::Followed))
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
        self.start(context, format!("nothing matches `{typed}`"), move |trace, progress| {
            if is_new && let Some(lane) = select::by_id(trace, &typed) {
                return Ok(Some(Found::Named(lane)));
            }
            let search = repeated.unwrap_or_else(|| Arc::new(SpanSearch::new(trace, &typed)));
            if is_new
                && search.reads_arguments()
                && let Ok(lane) = select::resolve(trace, &typed)
            {
                return Ok(Some(Found::Named(lane)));
            }
            let found = search.find(trace, from, direction, progress)?;
            Ok(found.map(|(span, wrapped)| Found::Match { search, span, wrapped }))
        });
    }

    pub fn filter(&mut self, typed: String, outline: Outline, context: &Context) {
        self.start(context, format!("no lane has `{typed}` in its name"), move |trace, _| {
            let matching = outline.filtered(trace, &typed);
            let matches_any = matching.0.iter().any(|section| section.kind != SectionKind::Program);
            Ok(matches_any.then_some(Found::Filtered(typed, matching)))
        });
    }

    /// `otherwise` is the message for when `find` finds nothing.
    fn start(
        &mut self,
        context: &Context,
        otherwise: impl Into<String>,
        find: impl FnOnce(&Trace, &Progress) -> Result<Option<Found>> + Send + 'static,
    ) {
        let (trace, nothing) = (Arc::clone(&context.trace), Found::Nothing(otherwise.into()));
        self.0.start(&context.jobs, "looking", (), move |progress| {
            Ok(find(&trace, progress)?.unwrap_or(nothing))
        });
    }
}
