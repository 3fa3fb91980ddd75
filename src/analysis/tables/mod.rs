//! Ranked tables of a range. `top`, `diff` and the Top view all show these.

mod by_key;
mod by_thread;
mod column;
mod row;

pub use column::{Cell, Column, fitting};
pub use row::{Row, Spread, StateTimes, worst};

use super::profile::ProfileKind;
use super::sums::{self, Sums};
use crate::engine::Trace;
use crate::model::{Kind, Progress, Result, Stats, TimeRange};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableKind {
    Spans,
    Groups,
    Threads,
    Waits,
    Sched,
    Syscalls,
    Runs,
    Pauses,
    Gc,
    Tasks,
    Interrupts,
}

impl TableKind {
    pub const ALL: [Self; 11] = {
        use TableKind::*;
        [Spans, Groups, Threads, Waits, Sched, Syscalls, Runs, Pauses, Gc, Tasks, Interrupts]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Spans => "spans",
            Self::Groups => "groups",
            Self::Threads => "threads",
            Self::Waits => "waits",
            Self::Sched => "sched",
            Self::Syscalls => "syscalls",
            Self::Runs => "runs",
            Self::Pauses => "pauses",
            Self::Gc => "gc",
            Self::Tasks => "tasks",
            Self::Interrupts => "interrupts",
        }
    }

    /// What its rows are in this trace, for people.
    pub fn describe(self, trace: &Trace) -> String {
        let words = trace.index().vocabulary;
        let busy = if has_states(trace) { "runs".into() } else { format!("outermost {}s", words.span) };
        match self {
            Self::Spans => format!("{}s by name", words.span),
            Self::Groups => format!("{busy} by group of {}s", words.thread),
            Self::Threads => format!("{busy} by {}", words.thread),
            Self::Waits => "waits by reason and place".into(),
            Self::Sched => format!("waits for a {}", words.processor),
            Self::Syscalls => "system calls".into(),
            Self::Runs => format!("unbroken runs on a {}", words.processor),
            Self::Pauses => "stop-the-world pauses by reason".into(),
            Self::Gc => "collections, and assists and sweeps by group".into(),
            Self::Tasks => format!("{}s by name", words.task),
            Self::Interrupts => "interrupts by name".into(),
        }
    }

    /// Whether its count, total and quantiles are of spans of this kind.
    pub fn counts(self, trace: &Trace) -> impl Fn(Kind) -> bool + Sync + use<> {
        let busy = if has_states(trace) { Kind::Running } else { Kind::Span };
        move |kind| match self {
            Self::Spans => kind == Kind::Span,
            Self::Groups | Self::Threads => kind == busy,
            Self::Waits => ProfileKind::OffCpu.weighs(kind),
            Self::Sched => ProfileKind::Sched.weighs(kind),
            Self::Syscalls => ProfileKind::Syscall.weighs(kind),
            Self::Runs => ProfileKind::Runs.weighs(kind),
            Self::Pauses => kind == Kind::Pause,
            Self::Gc => matches!(kind, Kind::GcCycle | Kind::Assist | Kind::Sweep),
            Self::Tasks => kind == Kind::Task,
            Self::Interrupts => kind == Kind::Interrupt,
        }
    }

    /// Those that the trace has anything for, in any range.
    pub fn all_in(trace: &Trace) -> Vec<Self> {
        Self::ALL.into_iter().filter(|table| sums::has(trace, table.counts(trace))).collect()
    }

    /// The one to show when none was asked for.
    pub fn first_in(trace: &Trace) -> Self {
        if has_states(trace) {
            Self::Groups
        } else {
            Self::all_in(trace).first().copied().unwrap_or(Self::Spans)
        }
    }

    /// In the order in which they are shown. The name is not among them.
    pub fn columns(self, trace: &Trace) -> Vec<Column> {
        use Column::*;
        let mut columns = vec![Count, Total, P50, P99, Max];
        if self == Self::Spans {
            columns.insert(2, Own);
        }
        if matches!(self, Self::Groups | Self::Threads) && has_states(trace) {
            columns.extend([Runnable, Blocked, Syscall]);
            columns.extend(sums::has(trace, |kind| kind == Kind::Assist).then_some(Assist));
        }
        if self == Self::Groups {
            columns.insert(0, Threads);
        }
        columns.extend([Unfinished, Worst]);
        columns
    }

    /// The order that answers the table's usual question.
    pub fn default_order(self) -> Order {
        Order::by(match self {
            Self::Spans => Column::Own,
            Self::Runs | Self::Pauses => Column::Max,
            _ => Column::Total,
        })
    }
}

fn has_states(trace: &Trace) -> bool {
    sums::has(trace, |kind| kind == Kind::Running)
}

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

pub struct Table {
    pub kind: TableKind,
    pub range: TimeRange,
    pub columns: Vec<Column>,
    /// In the order of their text.
    pub rows: Vec<Row>,
    /// Holds the [`Stats`] of most rows, which are too big to copy for a million names.
    sums: Option<Sums>,
}

impl Table {
    pub fn new(trace: &Trace, kind: TableKind, range: TimeRange, progress: &Progress) -> Result<Self> {
        let mut table = Self::without_self_time(trace, kind, range, progress)?;
        if kind == TableKind::Spans && !table.rows.is_empty() {
            let times = by_key::self_times(trace, range, progress)?;
            for row in &mut table.rows {
                let instance = row.stats(table.sums.as_ref()).worst().first();
                row.own = instance.and_then(|span| times.get(span.label.0 as usize)).copied().unwrap_or(0);
            }
        }
        Ok(table)
    }

    /// Spares the replay that nesting takes.
    pub fn without_self_time(
        trace: &Trace,
        kind: TableKind,
        range: TimeRange,
        progress: &Progress,
    ) -> Result<Self> {
        let (mut rows, sums) = match kind {
            TableKind::Groups | TableKind::Threads => (by_thread::rows(trace, kind, range, progress)?, None),
            _ => by_key::rows(trace, kind, range, progress).map(|(rows, sums)| (rows, Some(sums)))?,
        };
        // Not in parallel: the workers may be busy for seconds, and this would queue behind them.
        rows.sort_unstable_by(|a, b| a.compare_text(b, trace));
        Ok(Self { kind, range, columns: kind.columns(trace), rows, sums })
    }

    /// The histogram and the worst instances of one of its rows.
    pub fn stats<'a>(&'a self, row: &'a Row) -> &'a Stats {
        row.stats(self.sums.as_ref())
    }

    /// The positions of the rows whose name, place or stack holds `filter`, in any case.
    pub fn select(&self, trace: &Trace, filter: &str, order: Order) -> Vec<usize> {
        let filter = filter.to_lowercase();
        let mut chosen: Vec<usize> = (0..self.rows.len()).collect();
        chosen.retain(|&row| filter.is_empty() || self.rows[row].mentions(trace, &filter));
        let rank = |row: usize| order.column.of(&self.rows[row]).map_or(row as i64, Cell::number);
        chosen.sort_by_cached_key(|&row| if order.descending { -rank(row) } else { rank(row) });
        chosen
    }

    /// The figures of some rows taken together.
    pub fn merged(&self, rows: impl IntoIterator<Item = usize>) -> Row {
        Row::merged(rows.into_iter().map(|row| &self.rows[row]), self.sums.as_ref())
    }
}
