//! Columns that line up.

use super::text::Text;
use super::theme;

const GAP: &str = "  ";
/// A column is shortened no further than this to fit a terminal.
const MIN_WIDTH: usize = 16;
/// One huge name must not pad every other row to its size. It is printed whole, past the end of its column.
const MAX_PADDING: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    /// Names. They are shortened to fit a terminal.
    Left,
    /// Figures.
    Right,
}

/// Rows of text. The widths of the columns follow from the rows and the terminal.
pub struct Table {
    aligns: Vec<Align>,
    rows: Vec<Vec<Text>>,
}

impl Table {
    /// It has a row of headings unless all of them are empty.
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, Align)>) -> Self {
        let (headings, aligns): (Vec<_>, _) = columns.into_iter().unzip();
        let mut table = Self { aligns, rows: Vec::new() };
        if headings.iter().any(|heading| !heading.is_empty()) {
            table.row(headings.into_iter().map(|heading| Text::styled(heading, theme::DIM)));
        }
        table
    }

    /// It may have fewer cells than there are columns, or none.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<Text>>) {
        self.rows.push(cells.into_iter().map(Into::into).collect());
    }

    pub(super) fn lines(mut self, ascii: bool, room: Option<usize>) -> impl Iterator<Item = Text> {
        let mut widths = vec![0; self.aligns.len()];
        for row in &mut self.rows {
            for (cell, width) in row.iter_mut().zip(&mut widths) {
                *cell = std::mem::take(cell).printable(ascii);
                *width = cell.width().min(room.unwrap_or(MAX_PADDING)).max(*width);
            }
        }
        if let Some(room) = room {
            self.narrow(&mut widths, room);
        }
        let mark = if ascii { '~' } else { '…' };
        self.rows.into_iter().map(move |row| {
            let mut line = Text::default();
            for ((cell, &width), align) in row.into_iter().zip(&widths).zip(&self.aligns) {
                let cell = if room.is_some() { cell.shortened(width, mark) } else { cell };
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                line = match align {
                    _ if width == 0 => line,
                    Align::Left => line.then(cell).then(padding).then(GAP),
                    Align::Right => line.then(padding).then(cell).then(GAP),
                };
            }
            line.trimmed()
        })
    }

    /// Takes from the widest column of names until all fit.
    fn narrow(&self, widths: &mut [usize], room: usize) {
        let needed: usize = widths.iter().filter(|&&width| width > 0).map(|width| width + GAP.len()).sum();
        for _ in room + GAP.len()..needed {
            let names = widths.iter_mut().zip(&self.aligns).filter(|(_, align)| **align == Align::Left);
            match names.map(|(width, _)| width).max() {
                Some(widest) if *widest > MIN_WIDTH => *widest -= 1,
                _ => break,
            }
        }
    }
}

/// The rows that `--limit` keeps, for which 0 means all.
pub fn limited<T>(rows: &[T], limit: usize) -> &[T] {
    if limit == 0 { rows } else { &rows[..limit.min(rows.len())] }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(room: Option<usize>) -> Vec<String> {
        let mut table = Table::new([("name", Align::Left), ("n", Align::Right)]);
        table.row(["日本\n", "7"]);
        table.row(["net/http.(*conn).readRequest", "120"]);
        table.lines(false, room).map(|line| line.pieces().iter().map(|piece| &*piece.0).collect()).collect()
    }

    #[test]
    fn columns_line_up_and_fit_a_terminal() {
        assert_eq!(lines(None)[2], "net/http.(*conn).readRequest  120");
        assert_eq!(
            lines(Some(23)),
            ["name                  n", r"日本\n                7", "net/http…adRequest  120"]
        );
    }
}
