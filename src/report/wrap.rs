//! Breaking text into lines that fit a number of cells.

use ratatui::style::Style;
use ratatui::text::{Line, Span as Piece, StyledGrapheme};
use unicode_width::UnicodeWidthStr;

use crate::model::text::printable;

pub fn text(text: &str, style: Style, width: usize) -> Vec<Line<'static>> {
    // `Line::styled` would drop line breaks, which are to be spelt out.
    line(&Piece::styled(text, style).into(), width)
}

/// Breaks at spaces, and inside a word that is longer than a line. There is at least one line.
pub fn line(line: &Line, width: usize) -> Vec<Line<'static>> {
    let pieces: Vec<Piece> = line.iter().map(|it| Piece::styled(printable(&it.content), it.style)).collect();
    let letters: Vec<StyledGrapheme> = pieces.iter().flat_map(|it| it.styled_graphemes(line.style)).collect();
    let (mut rest, mut lines) = (&letters[..], Vec::new());
    loop {
        let ends = rest.iter().scan(0, |end, letter| {
            *end += letter.symbol.width();
            Some(*end)
        });
        let fitting = ends.take_while(|&end| end <= width).count().max(1);
        if fitting >= rest.len() {
            lines.push(joined(rest));
            return lines;
        }
        let space = rest[..=fitting].iter().rposition(|letter| letter.symbol == " ").filter(|&at| at > 0);
        lines.push(joined(&rest[..space.unwrap_or(fitting)]));
        rest = &rest[space.map_or(fitting, |at| at + 1)..];
    }
}

fn joined(letters: &[StyledGrapheme]) -> Line<'static> {
    let piece = |run: &[StyledGrapheme]| {
        Piece::styled(run.iter().map(|letter| letter.symbol).collect::<String>(), run[0].style)
    };
    letters.chunk_by(|a, b| a.style == b.style).map(piece).collect()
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
}
