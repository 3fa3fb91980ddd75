//! The span that the user went to, and keeping the cursor on it.

use crate::model::{Span, TimeRange};
use crate::tui::viewport::Viewport;

/// Going to a span longer than this many screens stops at its near end, not in its middle.
const MAX_SCREENS: i64 = 4;

/// While it is empty, the timeline selects the longest span under the cursor.
#[derive(Clone, Copy, Default)]
pub struct Selection {
    span: Option<Span>,
    expands_lane: bool,
}

impl Selection {
    pub fn span(&self) -> Option<Span> {
        self.span
    }

    /// Whether the span's lane should show all its rows if the span is in a hidden one.
    pub fn expands_lane(&self) -> bool {
        self.expands_lane
    }

    /// Lets the user fold the lane that was expanded for the span.
    pub fn allow_folding(&mut self) {
        self.expands_lane = false;
    }

    pub fn set(&mut self, span: Option<Span>) {
        *self = Self { span, expands_lane: self.expands_lane && span == self.span };
    }

    /// Selects the target of a jump, which has to be visible however deep it is nested.
    pub fn set_target(&mut self, span: Option<Span>) {
        *self = Self { span, expands_lane: span.is_some() };
    }

    /// Selects a span and brings the cursor into it, at the same zoom.
    pub fn go_to(&mut self, span: Span, viewport: &mut Viewport) {
        let seen = span.range().intersection(viewport.visible());
        let is_huge = span.duration() / MAX_SCREENS > viewport.visible().duration();
        let target = match seen {
            _ if seen.start < seen.end || span.duration() == 0 && seen.start == seen.end => seen,
            _ if !is_huge => span.range(),
            _ if span.start >= viewport.cursor => TimeRange::at(span.start),
            _ => TimeRange::at(span.end - 1),
        };
        viewport.go_to_middle(target, target.start);
        self.set_target(Some(span));
    }

    /// Moves the cursor within its cell onto `span`, so that zooming in keeps the span in view.
    pub fn hold_for_zoom(&mut self, span: Span, viewport: &mut Viewport) {
        let shared = span.range().intersection(viewport.grid().cell_range(viewport.cursor_column()));
        if shared.start <= shared.end {
            self.set(Some(span));
            if !span.range().contains(viewport.cursor) {
                viewport.go_to_middle(shared, shared.start);
            }
        }
    }

    /// Clears the selection if another view has moved the cursor off the span.
    pub fn follow_cursor(&mut self, viewport: &Viewport) {
        self.set(self.span.filter(|span| span.range().padded(viewport.cell()).contains(viewport.cursor)));
    }
}
