//! Turning a frame into bytes for a terminal. They are kept few, since they may cross a slow SSH link.

use std::fmt::Write;

use ratatui::buffer::{Buffer, Cell};
use ratatui::style::{Color, Style};
use unicode_width::UnicodeWidthStr;

use crate::report::ansi::escape_sequence;
use crate::report::{Colors, Look};

const RESET: &str = "\x1b[0m";

/// Writes cells, and changes style only where that would show.
struct CellWriter {
    out: String,
    style: Style,
    colors: Colors,
}

impl CellWriter {
    fn new(colors: Colors) -> Self {
        Self { out: String::new(), style: Cell::EMPTY.style(), colors }
    }

    fn write(&mut self, cell: &Cell) {
        let style = cell.style();
        let only_foreground_differs = Style { fg: style.fg, ..self.style } == style;
        let is_blank = cell.symbol() == " " && style.add_modifier.is_empty();
        if style != self.style && !(only_foreground_differs && is_blank) {
            let sequence = escape_sequence(style, self.colors);
            match sequence.as_deref().and_then(|sequence| sequence.strip_prefix("\x1b[")) {
                Some(codes) if only_foreground_differs && cell.fg != Color::Reset => {
                    self.out.extend(["\x1b[", codes])
                }
                Some(codes) => self.out.extend(["\x1b[0;", codes]),
                None => self.out.push_str(RESET),
            }
            self.style = style;
        }
        self.out.push_str(cell.symbol());
    }

    fn reset_style(&mut self) {
        if std::mem::replace(&mut self.style, Cell::EMPTY.style()) != Cell::EMPTY.style() {
            self.out.push_str(RESET);
        }
    }
}

/// The frame that the terminal is showing.
pub struct Screen {
    look: Look,
    shown: Buffer,
}

impl Screen {
    pub fn new(look: Look) -> Self {
        Self { look, shown: Buffer::default() }
    }

    /// Makes the next frame be sent whole.
    pub fn invalidate(&mut self) {
        self.shown = Buffer::default();
    }

    /// The bytes that turn the last frame into this one. There are none if the two are the same.
    pub fn diff(&mut self, mut frame: Buffer) -> String {
        self.look.adapt(&mut frame);
        let mut writer = CellWriter::new(self.look.colors);
        if self.shown.area != frame.area {
            self.shown = Buffer::empty(frame.area);
            writer.out.push_str("\x1b[2J");
        }
        let mut next = None;
        for (x, y, cell) in self.shown.diff(&frame) {
            if next != Some((x, y)) {
                let _ = write!(writer.out, "\x1b[{};{}H", y + 1, x + 1);
            }
            writer.write(cell);
            // Terminals disagree on the width of some characters, so the cursor is placed again after one.
            next = (cell.symbol().width() == 1).then_some((x + 1, y));
        }
        writer.reset_style();
        self.shown = frame;
        writer.out
    }
}

/// The frame as text, with a line for each row. Without colours there are no escape sequences at all.
pub fn as_text(frame: &Buffer, look: Look) -> String {
    let mut frame = frame.clone();
    look.adapt(&mut frame);
    let mut writer = CellWriter::new(look.colors);
    for row in frame.content.chunks(frame.area.width.max(1).into()) {
        let mut hidden = 0;
        for cell in row {
            match hidden {
                0 if look.colors == Colors::None => writer.out.push_str(cell.symbol()),
                0 => writer.write(cell),
                _ => {}
            }
            hidden = if hidden == 0 { cell.symbol().width().saturating_sub(1) } else { hidden - 1 };
        }
        writer.reset_style();
        writer.out.truncate(writer.out.trim_end_matches(' ').len());
        writer.out.push('\n');
    }
    writer.out
}

#[cfg(test)]
mod tests {
    use ratatui::layout::Rect;

    use super::*;
    use crate::report::theme;
    use crate::tui::canvas::Canvas;

    #[test]
    fn only_what_changed_is_sent() {
        let frame = |word| {
            let mut buffer = Buffer::empty(Rect::new(0, 0, 9, 2));
            Canvas::new(&mut buffer).text(2, 1, word, theme::GOOD);
            buffer
        };
        let mut screen = Screen::new(Look { colors: Colors::Basic, ascii: false });
        assert_eq!(screen.diff(frame("lock")), "\x1b[2J\x1b[2;3H\x1b[32mlock\x1b[0m");
        assert_eq!(screen.diff(frame("lock")), "");
        assert_eq!(screen.diff(frame("look")), "\x1b[2;5H\x1b[32mo\x1b[0m");
    }
}
