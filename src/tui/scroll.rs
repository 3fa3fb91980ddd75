//! The selected row of a list, and the part of the list that is in view.

use std::ops::Range;

use super::action::Action;

/// The scroll position of a list whose rows are one line each.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scroll {
    pub selected: usize,
    /// The first row in view.
    top: usize,
    /// How many rows the list has.
    length: usize,
    height: usize,
}

impl Scroll {
    /// Keeps the selection within the list and in view. Call it on every update.
    pub fn fit(&mut self, length: usize, height: usize) {
        (self.length, self.height) = (length, height);
        self.selected = self.selected.min(length.saturating_sub(1));
        let margin = (height / 5).min(2);
        let min_top = (self.selected + margin + 1).saturating_sub(height.max(1));
        self.top = self.top.min(self.selected.saturating_sub(margin)).max(min_top);
        self.top = self.top.min(length.saturating_sub(height.max(1)));
    }

    /// Returns whether the action is one that moves through a list.
    pub fn handle(&mut self, action: Action) -> bool {
        let Some(selected) = step(action, self.selected, self.height) else { return false };
        self.selected = selected;
        self.fit(self.length, self.height);
        true
    }

    /// Selects a row and puts it on this line of the view.
    pub fn show_at(&mut self, row: usize, line: usize) {
        (self.selected, self.top) = (row, row.saturating_sub(line));
    }

    pub fn visible(&self) -> Range<usize> {
        self.top..(self.top + self.height).min(self.length)
    }
}

/// The row that a movement from `row` selects, or `None` for any other action. The row may be past the end of
/// the list, so the caller clamps it.
pub fn step(action: Action, row: usize, page: usize) -> Option<usize> {
    match action {
        Action::Up => Some(row.saturating_sub(1)),
        Action::Down => Some(row + 1),
        Action::PageUp => Some(row.saturating_sub(page.max(1))),
        Action::PageDown => Some(row + page.max(1)),
        Action::First => Some(0),
        Action::Last => Some(usize::MAX),
        _ => None,
    }
}
