//! A rectangle to draw on. Whatever falls outside is dropped, so no size of screen is too small,
//! and all text is made printable here.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;

use crate::model::text::printable;
use crate::report::theme;

/// A width and a height in terminal cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

/// A rectangle of the frame. Coordinates count from its own top left corner.
pub struct Canvas<'a> {
    buffer: &'a mut Buffer,
    area: Rect,
}

/// How many cells [`Canvas::text`] takes for this text.
pub fn width(text: &str) -> usize {
    printable(text).width()
}

impl<'a> Canvas<'a> {
    pub fn new(buffer: &'a mut Buffer) -> Self {
        Self { area: buffer.area, buffer }
    }

    pub fn width(&self) -> usize {
        self.area.width.into()
    }

    pub fn height(&self) -> usize {
        self.area.height.into()
    }

    /// The part of that rectangle that lies on this canvas.
    pub fn area(&mut self, x: usize, y: usize, width: usize, height: usize) -> Canvas<'_> {
        let (x, y) = (x.min(self.width()), y.min(self.height()));
        let (width, height) = (width.min(self.width() - x), height.min(self.height() - y));
        let area = Rect::new(self.area.x + x as u16, self.area.y + y as u16, width as u16, height as u16);
        Canvas { buffer: self.buffer, area }
    }

    /// The `height` lines from line `y` on, at the full width.
    pub fn rows(&mut self, y: usize, height: usize) -> Canvas<'_> {
        self.area(0, y, usize::MAX, height)
    }

    /// Draws a glyph that is one cell wide and does not come from the trace. It replaces the cell's style.
    pub fn put(&mut self, x: usize, y: usize, glyph: char, style: Style) {
        if let Some(at) = self.position(x, y) {
            self.split_wide_before(at);
            self.buffer[at].reset();
            self.buffer[at].set_char(glyph).set_style(style);
        }
    }

    pub fn fill(&mut self, x: usize, y: usize, width: usize, glyph: char, style: Style) {
        (x..x.saturating_add(width).min(self.width())).for_each(|x| self.put(x, y, glyph, style));
    }

    /// Lays a style over cells and keeps their text.
    pub fn restyle(&mut self, x: usize, y: usize, width: usize, style: Style) {
        let area = self.area(x, y, width, 1).area;
        self.buffer.set_style(area, style);
    }

    /// Draws any text, ending in `…` if it does not fit. Returns the column after it.
    pub fn text(&mut self, x: usize, y: usize, text: &str, style: Style) -> usize {
        let Some(at) = self.position(x, y) else { return x };
        let (text, room) = (printable(text), self.width() - x);
        let (used, fits) = (text.width().min(room), text.width() <= room);
        self.fill(x, y, used, ' ', style);
        self.buffer.set_stringn(at.0, at.1, &text, if fits { room } else { room - 1 }, style);
        if !fits {
            self.put(x + room - 1, y, '…', style);
        }
        x + used
    }

    /// Draws text that ends before column `end`. Returns the column that it starts at.
    pub fn text_right(&mut self, end: usize, y: usize, text: &str, style: Style) -> usize {
        let start = end.saturating_sub(width(text));
        self.area(0, 0, end, usize::MAX).text(start, y, text, style);
        start
    }

    /// Draws a styled line. Returns the column after it.
    pub fn line(&mut self, x: usize, y: usize, line: &Line) -> usize {
        line.spans.iter().fold(x, |x, span| self.text(x, y, &span.content, line.style.patch(span.style)))
    }

    pub fn symbol(&self, x: usize, y: usize) -> &str {
        self.position(x, y).map_or("", |at| self.buffer[at].symbol())
    }

    /// Draws a horizontal line across the canvas.
    pub fn rule(&mut self, y: usize) {
        self.fill(0, y, usize::MAX, '─', theme::DIM);
    }

    /// Draws a dim sentence in the middle of a view that has nothing to show.
    pub fn placeholder(&mut self, text: &str) {
        self.centred(self.height() / 3, text, theme::DIM);
    }

    pub fn centred(&mut self, y: usize, text: &str, style: Style) {
        self.text(self.width().saturating_sub(width(text)) / 2, y, text, style);
    }

    fn position(&self, x: usize, y: usize) -> Option<(u16, u16)> {
        (x < self.width() && y < self.height()).then(|| (self.area.x + x as u16, self.area.y + y as u16))
    }

    /// Blanks a double-width character to the left, which would hide this cell.
    fn split_wide_before(&mut self, (x, y): (u16, u16)) {
        if x > 0 && self.buffer[(x - 1, y)].symbol().len() > 2 && self.buffer[(x - 1, y)].symbol().width() > 1
        {
            self.buffer[(x - 1, y)].set_char(' ');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_clipped_and_stays_text() {
        let mut buffer = Buffer::empty(Rect::new(0, 0, 8, 3));
        let mut canvas = Canvas::new(&mut buffer);
        canvas.area(1, 0, 6, 1).text(0, 0, "a\x1b[2Jb", theme::PLAIN);
        canvas.text(0, 1, "日本語の名前", theme::PLAIN);
        canvas.text_right(8, 2, "end", theme::PLAIN);
        canvas.area(9, 9, 9, 9).text(0, 0, "lost", theme::PLAIN);
        assert_eq!(buffer, Buffer::with_lines([r" a\x1b… ", "日本語 …", "     end"]));
    }
}
