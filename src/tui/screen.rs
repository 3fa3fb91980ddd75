//! A picture as bytes for a terminal, and as few of them as will do: each crosses an SSH link.

use std::fmt::Write;

use ratatui::buffer::{Buffer, Cell};
use ratatui::style::{Color, Style};
use unicode_width::UnicodeWidthStr;

use crate::report::ansi::escape_sequence;
use crate::report::{Colors, Look};

const RESET: &str = "\x1b[0m";

/// Writes cells, and changes style only where that would show.
struct Pen {
    out: String,
    style: Style,
    colors: Colors,
}

impl Pen {
    fn new(colors: Colors) -> Self {
        Self { out: String::new(), style: Cell::EMPTY.style(), colors }
    }

    fn write(&mut self, cell: &Cell) {
        let style = cell.style();
        let differs_in_ink_alone = Style { fg: style.fg, ..self.style } == style;
        let hides_ink = cell.symbol() == " " && style.add_modifier.is_empty();
        if style != self.style && !(differs_in_ink_alone && hides_ink) {
            let sequence = escape_sequence(style, self.colors);
            match sequence.as_deref().and_then(|sequence| sequence.strip_prefix("\x1b[")) {
                Some(codes) if differs_in_ink_alone && cell.fg != Color::Reset => {
                    self.out.extend(["\x1b[", codes])
                }
                Some(codes) => self.out.extend(["\x1b[0;", codes]),
                None => self.out.push_str(RESET),
            }
            self.style = style;
        }
        self.out.push_str(cell.symbol());
    }

    fn lift(&mut self) {
        if std::mem::replace(&mut self.style, Cell::EMPTY.style()) != Cell::EMPTY.style() {
            self.out.push_str(RESET);
        }
    }
}

/// What the terminal is showing.
pub struct Screen {
    look: Look,
    shown: Buffer,
}

impl Screen {
    pub fn new(look: Look) -> Self {
        Self { look, shown: Buffer::default() }
    }

    /// Makes the next picture be sent whole.
    pub fn forget(&mut self) {
        self.shown = Buffer::default();
    }

    /// What turns the last picture into this one. Nothing, if they are the same.
    pub fn changes(&mut self, mut picture: Buffer) -> String {
        self.look.adapt(&mut picture);
        let mut pen = Pen::new(self.look.colors);
        if self.shown.area != picture.area {
            self.shown = Buffer::empty(picture.area);
            pen.out.push_str("\x1b[2J");
        }
        let mut next = None;
        for (x, y, cell) in self.shown.diff(&picture) {
            if next != Some((x, y)) {
                let _ = write!(pen.out, "\x1b[{};{}H", y + 1, x + 1);
            }
            pen.write(cell);
            // Terminals disagree on how wide some characters are, so the place after one is restated.
            next = (cell.symbol().width() == 1).then_some((x + 1, y));
        }
        pen.lift();
        self.shown = picture;
        pen.out
    }
}

/// A line for each row. Without colours there are no escape sequences at all.
pub fn as_text(picture: &Buffer, look: Look) -> String {
    let mut picture = picture.clone();
    look.adapt(&mut picture);
    let mut pen = Pen::new(look.colors);
    for row in picture.content.chunks(picture.area.width.max(1).into()) {
        let mut hidden = 0;
        for cell in row {
            match hidden {
                0 if look.colors == Colors::None => pen.out.push_str(cell.symbol()),
                0 => pen.write(cell),
                _ => {}
            }
            hidden = if hidden == 0 { cell.symbol().width().saturating_sub(1) } else { hidden - 1 };
        }
        pen.lift();
        pen.out.truncate(pen.out.trim_end_matches(' ').len());
        pen.out.push('\n');
    }
    pen.out
}

#[cfg(test)]
mod tests {
    use ratatui::layout::Rect;

    use super::*;
    use crate::report::theme;
    use crate::tui::canvas::Canvas;

    #[test]
    fn only_what_changed_is_sent() {
        let picture = |word| {
            let mut buffer = Buffer::empty(Rect::new(0, 0, 9, 2));
            Canvas::new(&mut buffer).text(2, 1, word, theme::GOOD);
            buffer
        };
        let mut screen = Screen::new(Look { colors: Colors::Basic, ascii: false });
        assert_eq!(screen.changes(picture("lock")), "\x1b[2J\x1b[2;3H\x1b[32mlock\x1b[0m");
        assert_eq!(screen.changes(picture("lock")), "");
        assert_eq!(screen.changes(picture("look")), "\x1b[2;5H\x1b[32mo\x1b[0m");
    }
}
