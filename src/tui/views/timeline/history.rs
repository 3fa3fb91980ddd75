//! The places that the user has jumped from, for Backspace to return to.

use super::lanes::LanesPosition;
use crate::model::Span;
use crate::tui::viewport::Viewport;

const MAX_ENTRIES: usize = 200;

/// What the screen showed before a jump.
pub struct HistoryEntry {
    pub tab: usize,
    pub viewport: Viewport,
    pub lanes: LanesPosition,
    pub span: Option<Span>,
}

/// A stack that forgets its oldest entries.
#[derive(Default)]
pub struct History(Vec<HistoryEntry>);

impl History {
    pub fn push(&mut self, entry: HistoryEntry) {
        self.0.drain(..self.0.len().saturating_sub(MAX_ENTRIES));
        self.0.push(entry);
    }

    pub fn pop(&mut self) -> Option<HistoryEntry> {
        self.0.pop()
    }

    /// Keeps the places, but not the spans that were selected there.
    pub fn forget_spans(&mut self) {
        self.0.iter_mut().for_each(|entry| entry.span = None);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
