//! The lanes of a narrow window while the file is being indexed, from a replay of the slices around it.

use std::sync::Arc;

use crossterm::event::MouseEventKind;

use super::action::Action;
use super::canvas::{Canvas, Size};
use super::context::{Banner, Context, Request};
use super::jobs::{Job, Jobs};
use super::scope::Scope;
use super::view::View;
use super::viewport::Viewport;
use super::views::timeline::{self, Timeline};
use crate::analysis::lanes::Outline;
use crate::engine::{Activity, Excerpt, Inputs};
use crate::model::TimeRange;
use crate::query::Query;
use crate::report::theme;

const NOTICE: &str = "Provisional until the file is indexed: what began earlier may be missing";

/// Whole generations may be this many times as large as a narrow view, for each worker.
const GENERATION_VIEWS: u64 = 2;

/// What is replayed around a window. The second follows the first, where the trace has generations.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Surroundings {
    Neighbours,
    Generations,
}

struct Replayed {
    scope: Scope,
    outline: Outline,
    surroundings: Surroundings,
}

/// A timeline without the other views, since no finding or table may come from a part of the trace.
#[derive(Default)]
pub struct Provisional {
    /// It gives `None` if there is nothing to replay, or on a failure, which is left for the indexing to report.
    replay: Job<(Excerpt, Surroundings), Option<Replayed>>,
    /// It is kept while the view is too wide, so that the user's choices in it survive.
    timeline: Timeline,
    /// That of the latest excerpt.
    context: Option<Context>,
    has_generations: bool,
    is_shown: bool,
}

impl Provisional {
    pub fn is_shown(&self) -> bool {
        self.is_shown
    }

    pub fn is_moving(&self) -> bool {
        self.is_shown && self.timeline.is_moving()
    }

    pub fn update(&mut self, inputs: &Arc<Inputs>, viewport: &mut Viewport, size: Size, jobs: &Jobs) {
        if let Some(Some(Replayed { scope, outline, surroundings })) = self.replay.take() {
            self.has_generations = surroundings == Surroundings::Generations;
            let context = Context::new(Arc::clone(&scope.trace), scope, *viewport, jobs);
            self.timeline.set_trace(outline, self.context.insert(context));
        }
        // A finished lookup can move the viewport, so this repeats until it stops moving.
        while let before = *viewport
            && self.follow(inputs, viewport, size, jobs) != before
        {}
    }

    /// Returns false for an action that is not the timeline's, or that needs the whole trace.
    pub fn handle(&mut self, action: Action, viewport: &mut Viewport) -> bool {
        use Action::*;
        let needs_only_the_window = matches!(
            action,
            Up | Down
                | PageUp
                | PageDown
                | First
                | Last
                | PreviousGroup
                | NextGroup
                | PreviousSpan
                | NextSpan
                | FitSelection
                | Pin
                | Enter
                | Fold
                | FoldAll
                | ToggleClock
                | ToggleDetails
                | Escape
        );
        let moves_in_time = { *viewport }.handle(action);
        match action {
            Back => self.with_timeline(viewport, |timeline, context| _ = timeline.go_back(context)),
            _ if self.is_shown && (needs_only_the_window || moves_in_time) => {
                self.with_timeline(viewport, |timeline, context| timeline.handle(action, context))
            }
            _ => false,
        }
    }

    pub fn handle_mouse(&mut self, kind: MouseEventKind, place: (usize, usize), viewport: &mut Viewport) {
        if self.is_shown {
            self.with_timeline(viewport, |timeline, context| timeline.handle_mouse(kind, place, context));
        }
    }

    /// Goes to a typed time or range.
    pub fn show(&mut self, range: TimeRange, viewport: &mut Viewport) {
        self.timeline.show(range, viewport);
    }

    pub fn take_requests(&mut self) -> Vec<Request> {
        self.context.as_mut().map(|context| std::mem::take(&mut context.requests)).unwrap_or_default()
    }

    pub fn into_timeline(self) -> Timeline {
        self.timeline
    }

    /// Returns false if there are no lanes to draw. `activity` is that of all that has been indexed.
    pub fn draw(&self, canvas: &mut Canvas, activity: &Activity) -> bool {
        let Some(context) = self.context.as_ref().filter(|_| self.is_shown) else {
            return false;
        };
        self.timeline.draw_with(canvas, activity, context);
        true
    }

    /// Asks for the excerpt that the visible range needs, and lays out the one at hand. Returns the viewport after that.
    fn follow(&mut self, inputs: &Arc<Inputs>, viewport: &mut Viewport, size: Size, jobs: &Jobs) -> Viewport {
        let visible = viewport.visible();
        let covered = self.context.as_ref().map_or(TimeRange::EMPTY, |context| context.trace.covered);
        let wanted = inputs.excerpt(visible, timeline::narrow_bytes(inputs));
        self.is_shown = wanted.is_some() && covered.overlaps(visible);
        match wanted {
            Some(own) if !covered.covers(visible) => {
                self.request(inputs, own, Surroundings::Neighbours, jobs)
            }
            Some(own) if !self.has_generations && inputs.generations().is_some() => {
                self.request(inputs, own, Surroundings::Generations, jobs)
            }
            _ => self.replay.cancel(),
        }
        let is_shown = self.is_shown;
        self.with_timeline(viewport, |timeline, context| {
            let notice =
                Banner { text: NOTICE.into(), culprit: None, style: theme::WARNING, has_finding: false };
            context.banner = Some(notice);
            if is_shown { timeline.update(size, context) } else { timeline.update_hidden(context) }
        });
        *viewport
    }

    fn request(&mut self, inputs: &Arc<Inputs>, own: Excerpt, surroundings: Surroundings, jobs: &Jobs) {
        let inputs = Arc::clone(inputs);
        self.replay.request(jobs, "drawing", (own.clone(), surroundings), move |progress| {
            let max_bytes =
                timeline::narrow_bytes(&inputs) * GENERATION_VIEWS * rayon::current_num_threads() as u64;
            let replay = || {
                let excerpt = match surroundings {
                    Surroundings::Neighbours => inputs.with_neighbours(&own),
                    Surroundings::Generations => inputs.whole_generations(&own, max_bytes)?,
                };
                let trace = Arc::new(inputs.replay_excerpt(excerpt, progress).ok()?);
                Some(Replayed {
                    scope: Scope::new(&trace, Query::default()),
                    outline: Outline::new(&trace),
                    surroundings,
                })
            };
            Ok(match surroundings {
                Surroundings::Neighbours => timeline::on_interactive_pool(replay),
                Surroundings::Generations => timeline::on_background_pool(replay),
            })
        });
    }

    /// Lends the viewport to the timeline. Returns false if it has no trace yet.
    fn with_timeline(
        &mut self,
        viewport: &mut Viewport,
        visit: impl FnOnce(&mut Timeline, &mut Context),
    ) -> bool {
        let Some(context) = &mut self.context else { return false };
        context.viewport = *viewport;
        visit(&mut self.timeline, context);
        *viewport = context.viewport;
        true
    }
}
