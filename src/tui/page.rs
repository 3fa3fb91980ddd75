//! An overlay of text that scrolls.

use ratatui::text::Line;

use super::action::Action;
use super::canvas::{self, Canvas, Size};
use super::scroll;
use crate::report::theme;

/// Lines of text, and how far they are scrolled.
pub struct TextPage {
    pub title: String,
    lines: Vec<Line<'static>>,
    top: usize,
    height: usize,
}

impl TextPage {
    pub fn new(title: impl Into<String>, lines: Vec<Line<'static>>) -> Self {
        Self { title: title.into(), lines, top: 0, height: 0 }
    }

    pub fn size(&self) -> Size {
        room_for(self.lines.iter())
    }

    pub fn fit(&mut self, height: usize) {
        self.height = height;
        self.top = self.top.min(self.lines.len().saturating_sub(height));
    }

    pub fn scroll(&mut self, action: Action) {
        self.top = scroll::step(action, self.top, self.height.saturating_sub(1)).unwrap_or(self.top);
        self.fit(self.height);
    }

    pub fn show(&self, canvas: &mut Canvas) {
        for (y, line) in self.lines.iter().skip(self.top).take(canvas.height()).enumerate() {
            canvas.line(0, y, line);
        }
        draw_more(canvas, self.lines.len().saturating_sub(self.top + canvas.height()));
    }
}

/// The room that these lines take.
pub fn room_for<'a>(lines: impl ExactSizeIterator<Item = &'a Line<'a>>) -> Size {
    let width = |line: &Line| line.iter().map(|span| canvas::width(&span.content)).sum();
    Size { height: lines.len(), width: lines.map(width).max().unwrap_or(0) }
}

/// If `below` lines are out of sight, replaces the last line of the canvas with their count.
pub fn draw_more(canvas: &mut Canvas, below: usize) {
    if let (1.., last @ 2..) = (below, canvas.height().saturating_sub(1)) {
        canvas.fill(0, last, usize::MAX, ' ', theme::PLAIN);
        canvas.text_right(canvas.width(), last, &format!("↓ {} more", below + 1), theme::ACCENT);
    }
}
