//! Wrapping for the viewer, whose lines are ratatui's.

use ratatui::style::Style;
use ratatui::text::Line;

use super::text::{LongWords, Text};

pub fn text(text: &str, style: Style, width: usize) -> Vec<Line<'static>> {
    line(Text::styled(text, style), width)
}

/// Breaks at spaces, and inside a word that is longer than a line. There is at least one line.
pub fn line(line: impl Into<Text>, width: usize) -> Vec<Line<'static>> {
    line.into().printable(false).wrapped(width, LongWords::Break).into_iter().map(Line::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(prose: &str, width: usize) -> Vec<String> {
        text(prose, Style::new(), width).iter().map(Line::to_string).collect()
    }

    #[test]
    fn lines_are_measured_in_cells_and_lose_no_letter() {
        assert_eq!(wrapped("one two three", 7), ["one two", "three"]);
        assert_eq!(wrapped("日本語の名前", 5), ["日本", "語の", "名前"]);
        assert_eq!(wrapped("a\nb", 0), ["a", "\\", "n", "b"]);
        assert_eq!(wrapped("", 9), [""]);
    }

    #[test]
    fn a_style_goes_on_in_the_next_line() {
        let bold = |text| Text::styled(text, Style::new().bold());
        let expected = [Text::from("a ").then(bold("é")), bold("é").then(" b")];
        assert_eq!(line(Text::from("a ").then(bold("é é")).then(" b"), 3), expected.map(Line::from));
    }
}
