//! The timeline's state, and what is kept of it when the file is reloaded.

use std::sync::Arc;

use super::details::Details;
use super::geometry::Geometry;
use super::history::History;
use super::lanes::{Lanes, SavedLanes};
use super::lookup::Lookup;
use super::selection::Selection;
use crate::analysis::lanes::{Outline, SpanSearch};
use crate::engine::Trace;
use crate::model::{Nanos, text};
use crate::query::Query;
use crate::tui::context::Context;

/// What the status line says while the lanes are those of an excerpt.
pub const PROVISIONAL: &str = "provisional";

/// The first tab. Its range of time is the [`Context`]'s viewport.
#[derive(Default)]
pub struct Timeline {
    pub(super) lanes: Lanes,
    pub(super) selection: Selection,
    pub(super) history: History,
    pub(super) lookup: Lookup,
    /// The search whose matches are highlighted.
    pub(super) search: Option<Arc<SpanSearch>>,
    pub(super) settings: Settings,
    /// Where the mouse's button went down.
    pub(super) drag_start: Nanos,
    /// This and `details` are worked out by each update, for drawing.
    pub(super) geometry: Geometry,
    pub(super) details: Details,
}

/// The user's choices that do not depend on the trace.
#[derive(Clone, Default)]
pub(super) struct Settings {
    pub last_search: Query,
    /// Whether times are shown as the time of day.
    pub as_clock: bool,
    pub hides_details: bool,
}

/// What a [`Timeline`] keeps when the file is reloaded.
pub struct SavedTimeline(SavedLanes, Settings);

impl Timeline {
    /// Shows the trace in `context`, in place of the provisional one that it showed so far, if any.
    pub fn set_trace(&mut self, outline: Outline, context: &Context) {
        self.lanes.set_outline(outline, &context.trace);
        self.history.forget_spans();
        self.lookup.job.cancel();
        self.select_again(context);
    }

    /// Replaces a selected span that may be of a provisional trace by that of the present one.
    pub(super) fn select_again(&mut self, context: &Context) {
        if let Some(span) = std::mem::take(&mut self.selection).span() {
            self.lookup.again(span, context);
        }
    }

    pub fn save(&self, trace: &Trace) -> SavedTimeline {
        SavedTimeline(self.lanes.save(trace), self.settings.clone())
    }

    pub fn restore(&mut self, SavedTimeline(lanes, settings): SavedTimeline, trace: &Trace) {
        self.lanes.restore(lanes, trace);
        self.settings = settings;
    }

    /// Whether a lookup is about to move the selection.
    pub fn is_moving(&self) -> bool {
        self.lookup.job.is_running()
    }

    /// Says whether the lanes are exact or resampled, for the status line.
    pub fn accuracy(&self, Context { trace, viewport, .. }: &Context, width: usize) -> String {
        let (read, all) = (trace.batches_in(viewport.visible()), trace.inputs.batches());
        match self.lanes.is_exact() {
            _ if self.lanes.is_outdated() => PROVISIONAL.into(),
            false => "overview".into(),
            true if width < 120 || all == 0 => "exact".into(),
            true => format!("exact · {} of {} batches", text::count(read), text::count(all)),
        }
    }
}
