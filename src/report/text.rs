//! A line of styled text.

use std::borrow::Cow;
use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::theme;
use crate::model::text::printable;

/// Pieces of text, each with a style. It may hold anything from a trace until it is made printable.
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

impl From<&Line<'_>> for Text {
    fn from(line: &Line) -> Self {
        line.iter().fold(Self::default(), |text, span| text.and(&*span.content, line.style.patch(span.style)))
    }
}

impl From<Text> for Line<'static> {
    fn from(text: Text) -> Self {
        text.0.into_iter().map(|(piece, style)| Span::styled(piece, style)).collect()
    }
}

/// What wrapping does with a word that is longer than a line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LongWords {
    /// A terminal wraps it, and it can still be copied in one piece.
    Keep,
    Break,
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

    /// Appends pieces in their own styles.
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

    /// Spells out control characters and, with `ascii`, those that no ASCII character resembles.
    pub(super) fn printable(mut self, ascii: bool) -> Self {
        let in_ascii = |character: char| match (character, theme::ascii(character)) {
            ('·', _) => "-".into(),
            ('→', _) => "->".into(),
            ('…', _) => "...".into(),
            (_, '?') if !character.is_ascii() => character.escape_unicode().to_string(),
            (_, similar) => similar.to_string(),
        };
        for (text, _) in &mut self.0 {
            if !text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
                let safe = printable(text);
                *text = if ascii { safe.chars().map(in_ascii).collect() } else { safe.into_owned() };
            }
        }
        self
    }

    /// Breaks printable text at spaces, into at least one line.
    pub(super) fn wrapped(&self, width: usize, long_words: LongWords) -> Vec<Self> {
        let plain: String = self.0.iter().map(|(text, _)| text.as_str()).collect();
        let options = textwrap::Options::new(width)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .break_words(long_words == LongWords::Break);
        let mut end = 0;
        let restyle = |line: Cow<str>| {
            let start = end + plain[end..].find(&*line).unwrap_or(0);
            end = start + line.len();
            self.slice(start..end)
        };
        textwrap::wrap(&plain, options).into_iter().map(restyle).collect()
    }

    fn slice(&self, bytes: Range<usize>) -> Self {
        let (mut slice, mut offset) = (Self::default(), 0);
        for (text, style) in &self.0 {
            let [start, end] = [bytes.start, bytes.end].map(|at| at.saturating_sub(offset).min(text.len()));
            slice.push(&text[start..end], *style);
            offset += text.len();
        }
        slice
    }

    /// At most `room` wide, with `mark` in place of its middle: a name is told from others by both its ends.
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
        assert_eq!(Text::from("80 µs → 日?\x1b").printable(true), r"80 us -> \u{65e5}?\x1b".into());
    }

    #[test]
    fn long_text_is_wrapped_or_shortened() {
        assert_eq!(
            Text::from("one two three").wrapped(7, LongWords::Keep),
            ["one two".into(), "three".into()]
        );
        assert_eq!(Text::from("abcdefghijkl").shortened(8, '~'), "abc~ijkl".into());
        assert!((2..12).all(|room| Text::from("日本語の長い名前").shortened(room, '~').width() <= room));
    }
}
