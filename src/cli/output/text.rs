//! A line of styled text.

use ratatui::style::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::model::text::printable;
use crate::report::theme;

/// It may hold anything from a trace: [`Output`](super::Output) makes it printable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text(Vec<(String, Style)>);

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::styled(text, theme::PLAIN)
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::styled(text, theme::PLAIN)
    }
}

impl Text {
    pub fn styled(text: impl Into<String>, style: Style) -> Self {
        Self::default().and(text, style)
    }

    /// Appends a piece.
    pub fn and(mut self, text: impl Into<String>, style: Style) -> Self {
        self.push(&text.into(), style);
        self
    }

    pub fn then(mut self, more: impl Into<Self>) -> Self {
        more.into().0.iter().for_each(|(text, style)| self.push(text, *style));
        self
    }

    pub(super) fn pieces(&self) -> &[(String, Style)] {
        &self.0
    }

    pub(super) fn width(&self) -> usize {
        self.0.iter().map(|(text, _)| text.width()).sum()
    }

    /// As it will appear. In ASCII, a character with no likeness is spelt out.
    pub(super) fn shown(mut self, ascii: bool) -> Self {
        let in_ascii = |character: char| match (character, theme::ascii(character)) {
            ('·', _) => "-".into(),
            ('→', _) => "->".into(),
            ('…', _) => "...".into(),
            (_, '?') if !character.is_ascii() => character.escape_unicode().to_string(),
            (_, likeness) => likeness.to_string(),
        };
        for (text, _) in &mut self.0 {
            if !text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
                let safe = printable(text);
                *text = if ascii { safe.chars().map(in_ascii).collect() } else { safe.into_owned() };
            }
        }
        self
    }

    /// Broken at spaces. A word that is too long stays whole.
    pub(super) fn wrapped(&self, room: usize) -> Vec<Self> {
        let (mut lines, mut line) = (Vec::new(), Self::default());
        for (text, style) in &self.0 {
            for word in text.split_inclusive(' ') {
                if !line.0.is_empty() && line.width() + word.trim_end().width() > room {
                    lines.push(std::mem::take(&mut line).trimmed());
                }
                line.push(
                    if line.0.is_empty() && !lines.is_empty() { word.trim_start() } else { word },
                    *style,
                );
            }
        }
        lines.push(line);
        lines
    }

    /// At most `room` wide, with `mark` in place of its middle: both ends of a name tell.
    pub(super) fn shortened(self, room: usize, mark: char) -> Self {
        let width = self.width();
        if width <= room {
            return self;
        }
        let (head, mut column) = (room / 2, 0);
        let mut short = Self::default();
        for (text, style) in &self.0 {
            for character in text.chars() {
                let end = column + character.width().unwrap_or(0);
                if end < head || (column >= head && width.saturating_sub(column) <= room - head) {
                    short.push(character.encode_utf8(&mut [0; 4]), *style);
                } else if column < head {
                    short.push(mark.encode_utf8(&mut [0; 4]), *style);
                }
                column = end;
            }
        }
        short
    }

    pub(super) fn trimmed(mut self) -> Self {
        while let Some((text, _)) = self.0.last_mut() {
            text.truncate(text.trim_end().len());
            if !text.is_empty() {
                break;
            }
            self.0.pop();
        }
        self
    }

    fn push(&mut self, text: &str, style: Style) {
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some((last, last_style)) if *last_style == style => last.push_str(text),
            _ => self.0.push((text.into(), style)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ascii_loses_no_name() {
        assert_eq!(Text::from("80 µs → 日?\x1b").shown(true), r"80 us -> \u{65e5}?\x1b".into());
    }

    #[test]
    fn long_text_is_wrapped_or_shortened() {
        assert_eq!(Text::from("one two three").wrapped(7), ["one two".into(), "three".into()]);
        assert_eq!(Text::from("abcdefghijkl").shortened(8, '~'), "abc~ijkl".into());
        assert!((2..12).all(|room| Text::from("日本語の長い名前").shortened(room, '~').width() <= room));
    }
}
