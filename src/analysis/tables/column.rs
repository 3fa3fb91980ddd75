//! The figures that a table shows for each row.

use super::row::Row;
use crate::analysis::profile::Weight;
use crate::model::{Nanos, text};
use crate::query::when;

/// A column of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Name,
    Threads,
    Count,
    Total,
    /// Self time.
    Own,
    P50,
    P99,
    Max,
    Runnable,
    Blocked,
    Syscall,
    Assist,
    /// The time of the spans whose start or end is not in the trace.
    Unfinished,
    /// For how long the first of some threads has been where it is.
    Oldest,
    /// When the longest one began.
    Worst,
}

/// What a row has in a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    Count(i64),
    Duration(Nanos),
    Moment(Nanos),
}

impl Column {
    pub const ALL: [Self; 15] = {
        use Column::*;
        [
            Name, Threads, Count, Total, Own, P50, P99, Max, Runnable, Blocked, Syscall, Assist, Unfinished,
            Oldest, Worst,
        ]
    };

    /// Its heading, and what `--sort` calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Threads => "threads",
            Self::Count => "count",
            Self::Total => "total",
            Self::Own => "self",
            Self::P50 => "p50",
            Self::P99 => "p99",
            Self::Max => "max",
            Self::Runnable => "runnable",
            Self::Blocked => "blocked",
            Self::Syscall => "syscall",
            Self::Assist => "assist",
            Self::Unfinished => "unfinished",
            Self::Oldest => "oldest",
            Self::Worst => "worst",
        }
    }

    /// Its key in JSON and CSV.
    pub fn key(self, unit: Weight) -> String {
        match self {
            Self::Name | Self::Threads | Self::Count => self.name().into(),
            Self::Worst => "worst_from_ns".into(),
            Self::Total | Self::Own if unit != Weight::Nanoseconds => format!("{}_weight", self.name()),
            _ => format!("{}_ns", self.name()),
        }
    }

    /// The room that it takes on a screen, with a gap before it. `all` is the sum of the rows.
    pub fn width(self, all: &Row) -> usize {
        let figure = match self.of(all) {
            Some(Cell::Moment(_)) => "999.999999s".len(),
            Some(Cell::Count(_)) => self.text(all).len(),
            _ => "99.9 ms".len(),
        };
        figure.max(self.name().len()) + 2
    }

    /// Whether the figure of several rows is the sum of theirs.
    pub fn adds_up(self) -> bool {
        !matches!(self, Self::Name | Self::P50 | Self::P99 | Self::Max | Self::Oldest | Self::Worst)
    }

    /// `None` for the name.
    pub fn of(self, row: &Row) -> Option<Cell> {
        let states = row.states;
        Some(match self {
            Self::Name => return None,
            Self::Threads => Cell::Count(states.threads as i64),
            Self::Count => Cell::Count(row.stats.count() as i64),
            Self::Total if row.unit != Weight::Nanoseconds => Cell::Count(row.total),
            Self::Own if row.unit != Weight::Nanoseconds => Cell::Count(row.own),
            Self::Total => Cell::Duration(row.total),
            Self::Own => Cell::Duration(row.own),
            Self::P50 => Cell::Duration(row.stats.quantile(0.5)),
            Self::P99 => Cell::Duration(row.stats.quantile(0.99)),
            Self::Max => Cell::Duration(row.stats.max()),
            Self::Runnable => Cell::Duration(states.runnable),
            Self::Blocked => Cell::Duration(states.blocked),
            Self::Syscall => Cell::Duration(states.syscall),
            Self::Assist => Cell::Duration(states.assist),
            Self::Unfinished => Cell::Duration(row.stats.unfinished_total()),
            Self::Oldest => Cell::Duration(row.oldest),
            Self::Worst => Cell::Moment(row.worst().map_or(0, |span| span.start)),
        })
    }

    /// The cell as it is shown. A figure of no spans at all is a dash.
    pub fn text(self, row: &Row) -> String {
        match self.of(row) {
            Some(Cell::Moment(_)) if row.stats.count() + row.stats.unfinished() == 0 => "-".into(),
            Some(Cell::Duration(0)) if self.adds_up() || row.stats.count() == 0 => "-".into(),
            cell => cell.map(Cell::text).unwrap_or_default(),
        }
    }
}

/// How a table is sorted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Order {
    pub column: Column,
    pub descending: bool,
}

impl Order {
    /// Greatest first, but names from A and times from the start.
    pub fn by(column: Column) -> Self {
        Self { column, descending: !matches!(column, Column::Name | Column::Worst) }
    }

    /// A column's name, with an arrow if the order is by it.
    pub fn heading(self, column: Column) -> String {
        let arrow = if self.descending { "▼" } else { "▲" };
        format!("{}{}", if column == self.column { arrow } else { "" }, column.name())
    }

    pub fn reversed(self) -> Self {
        Self { descending: !self.descending, ..self }
    }
}

/// Those of `columns` that have something in `all`, the sum of the rows, and that leave the names
/// some room in `width`. The one that is sorted by stays.
pub fn fitting(columns: &[Column], all: &Row, sorted: Column, width: usize) -> Vec<Column> {
    use Column::*;
    const MIN_NAME_WIDTH: usize = 30;
    let is_idle = |column: Column| {
        matches!(column, Runnable | Blocked | Syscall | Assist | Unfinished)
            && column.of(all) == Some(Cell::Duration(0))
    };
    let mut columns: Vec<Column> =
        columns.iter().copied().filter(|&it| it == sorted || !is_idle(it)).collect();
    for dropped in [Assist, Syscall, Worst, Unfinished, P50, Blocked, Threads, P99, Runnable] {
        let is_crowded =
            columns.iter().map(|column| column.width(all)).sum::<usize>() + MIN_NAME_WIDTH > width;
        columns.retain(|&column| !is_crowded || column != dropped || column == sorted);
    }
    columns
}

impl Cell {
    pub fn number(self) -> i64 {
        let (Self::Count(number) | Self::Duration(number) | Self::Moment(number)) = self;
        number
    }

    pub fn text(self) -> String {
        match self {
            Self::Count(count) => text::count(count as u64),
            Self::Duration(duration) => text::duration(duration),
            Self::Moment(time) => when::moment(time),
        }
    }
}
