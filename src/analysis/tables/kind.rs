//! Which tables there are, and what each counts and shows.

use super::{Column, Order};
use crate::analysis::profile::ProfileKind;
use crate::engine::Trace;
use crate::model::Kind;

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
        let words = trace.meta().vocabulary;
        let busy = || if has_states(trace) { "runs".into() } else { format!("outermost {}s", words.span) };
        match self {
            Self::Spans => format!("{}s by name", words.span),
            Self::Groups => format!("{} by group of {}s", busy(), words.thread),
            Self::Threads => format!("{} by {}", busy(), words.thread),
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
        Self::ALL.into_iter().filter(|table| trace.tally.has(table.counts(trace))).collect()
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
            columns.extend(trace.tally.has(|kind| kind == Kind::Assist).then_some(Assist));
        }
        if self == Self::Groups {
            columns.insert(0, Threads);
        }
        columns.extend([Unfinished, Worst]);
        columns
    }

    /// Whether spans of one name share a row, whatever their stacks.
    pub(super) fn is_by_name(self) -> bool {
        matches!(self, Self::Spans | Self::Pauses | Self::Tasks | Self::Interrupts)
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

pub(super) fn has_states(trace: &Trace) -> bool {
    trace.tally.has(|kind| kind == Kind::Running)
}
