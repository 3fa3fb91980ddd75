//! An overlay of text that scrolls.

use ratatui::text::Line;

use super::action::Action;
use super::canvas::{self, Canvas, Size};
use super::context::Context;
use super::scroll;
use super::views::{Hint, View};
use crate::report::theme;

pub struct Page {
    title: String,
    lines: Vec<Line<'static>>,
    top: usize,
    height: usize,
}

impl Page {
    pub fn new(title: impl Into<String>, lines: Vec<Line<'static>>) -> Self {
        Self { title: title.into(), lines, top: 0, height: 0 }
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
    let width = |line: &Line| line.iter().map(|piece| canvas::width(&piece.content)).sum();
    Size { height: lines.len(), width: lines.map(width).max().unwrap_or(0) }
}

/// If lines lie below the canvas, its last one gives way to say how many.
pub fn draw_more(canvas: &mut Canvas, below: usize) {
    if let (1.., last @ 2..) = (below, canvas.height().saturating_sub(1)) {
        canvas.fill(0, last, usize::MAX, ' ', theme::PLAIN);
        canvas.right(canvas.width(), last, &format!("↓ {} more", below + 1), theme::ACCENT);
    }
}

impl View for Page {
    fn title(&self) -> String {
        self.title.clone()
    }

    fn hints(&self) -> &'static [Hint] {
        &[(&[Action::Down, Action::Up], "scroll")]
    }

    fn wanted_size(&self) -> Size {
        room_for(self.lines.iter())
    }

    fn update(&mut self, size: Size, _: &mut Context) {
        self.fit(size.height);
    }

    fn act(&mut self, action: Action, context: &mut Context) {
        match action {
            Action::Enter => context.close(),
            _ => self.scroll(action),
        }
    }

    fn draw(&self, canvas: &mut Canvas, _: &Context) {
        self.show(canvas);
    }
}
