//! Which tables there are, and what each counts and shows.

use super::column::{Column, Order};
use crate::analysis::profile::ProfileKind;
use crate::engine::Trace;
use crate::model::{Kind, Progress, Result, TimeRange};
use crate::query::{Field, Filter, Grouping};

/// What a table has for rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableKind {
    Spans,
    Groups,
    Threads,
    Waits,
    /// Who is where when the range ends.
    Snapshot,
    Requests,
    Sched,
    Syscalls,
    Runs,
    Pauses,
    Gc,
    Tasks,
    Io,
    Interrupts,
    /// The functions of this profile.
    Functions(ProfileKind),
    Gaps,
}

impl TableKind {
    pub const ALL: [Self; 16] = {
        use TableKind::*;
        [
            Spans,
            Groups,
            Threads,
            Waits,
            Snapshot,
            Requests,
            Sched,
            Syscalls,
            Runs,
            Pauses,
            Gc,
            Tasks,
            Io,
            Interrupts,
            Functions(ProfileKind::Cpu),
            Gaps,
        ]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Spans => "spans",
            Self::Groups => "groups",
            Self::Threads => "threads",
            Self::Waits => "waits",
            Self::Snapshot => "snapshot",
            Self::Requests => "requests",
            Self::Sched => "sched",
            Self::Syscalls => "syscalls",
            Self::Runs => "runs",
            Self::Pauses => "pauses",
            Self::Gc => "gc",
            Self::Tasks => "tasks",
            Self::Io => "io",
            Self::Interrupts => "interrupts",
            Self::Functions(_) => "functions",
            Self::Gaps => "gaps",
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
            Self::Snapshot => format!("where the {}s are when the range ends", words.thread),
            Self::Requests => "work between idle waits, by handler".into(),
            Self::Sched => format!("waits for a {}", words.processor),
            Self::Syscalls => "system calls".into(),
            Self::Runs => format!("unbroken runs on a {}", words.processor),
            Self::Pauses => "stop-the-world pauses by reason".into(),
            Self::Gc => "collections, and assists and sweeps by group".into(),
            Self::Tasks => format!("{}s by name", words.task),
            Self::Io => "block requests by device and operation".into(),
            Self::Interrupts => "interrupts by name".into(),
            Self::Functions(profile) => format!("{}, by function", profile.describe(trace)),
            Self::Gaps if has_spans(trace) => {
                format!("time between the {}s of each {}", words.span, words.thread)
            }
            Self::Gaps => format!("time between the runs of each {}", words.thread),
        }
    }

    /// Whether its count, total and quantiles are of spans of this kind.
    pub fn counts(self, trace: &Trace) -> impl Fn(Kind) -> bool + Sync + use<> {
        let busy = if has_states(trace) { Kind::Running } else { Kind::Span };
        let between_gaps = if has_spans(trace) { Kind::Span } else { Kind::Running };
        let table =
            if let Self::Functions(profile) = self { Self::Functions(profile.resolve(trace)) } else { self };
        move |kind| match table {
            Self::Spans => kind == Kind::Span,
            Self::Groups | Self::Threads => kind == busy,
            Self::Waits => ProfileKind::OffCpu.weighs(kind),
            Self::Snapshot => kind.is_state(),
            Self::Requests => kind.is_wait(),
            Self::Sched => ProfileKind::Sched.weighs(kind),
            Self::Syscalls => ProfileKind::Syscall.weighs(kind),
            Self::Runs => ProfileKind::Runs.weighs(kind),
            Self::Pauses => kind == Kind::Pause,
            Self::Gc => matches!(kind, Kind::GcCycle | Kind::Assist | Kind::Sweep),
            Self::Tasks => kind == Kind::Task,
            Self::Io => kind == Kind::Io,
            Self::Interrupts => kind == Kind::Interrupt,
            Self::Functions(profile) => profile.weighs(kind),
            Self::Gaps => kind == between_gaps,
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

    /// The one to show when a filter or a grouping was asked for, but no table. Runs are seldom what
    /// is meant, so a table of them is taken only if the filter lets every kind of span through.
    pub fn first_matching(trace: &Trace, filter: &Filter, grouping: &Grouping) -> Self {
        let mut kinds: Vec<Kind> = trace
            .tally
            .iter()
            .map(|(key, _)| key)
            .filter(|&key| filter.may_match(key))
            .map(|key| key.kind)
            .collect();
        kinds.sort_unstable();
        kinds.dedup();
        let is_about_spans = filter.needs_arguments()
            || filter.has_length()
            || grouping.0.iter().any(|field| matches!(field, Field::Argument(_) | Field::Name));
        let is_general = !is_about_spans && trace.tally.iter().all(|(key, _)| filter.may_match(key));
        let by_preference =
            Self::ALL.into_iter().filter(|table| table.can_be_grouped() && !table.is_by_thread());
        let mut matching =
            by_preference.filter(|table| !is_general && kinds.iter().copied().any(table.counts(trace)));
        matching.next().unwrap_or(Self::first_in(trace))
    }

    /// Those that have anything for a filtered trace in `range`.
    pub fn all_matching(trace: &Trace, range: TimeRange, progress: &Progress) -> Result<Vec<Self>> {
        let tally = trace.totals(range, progress)?.tally;
        Ok(Self::ALL
            .into_iter()
            .filter(|table| table.can_be_grouped() && tally.has(table.counts(trace)))
            .collect())
    }

    /// In the order in which they are shown. The name is not among them.
    pub fn columns(self, trace: &Trace) -> Vec<Column> {
        use Column::*;
        if let Self::Functions(_) = self {
            return vec![Total, Own];
        }
        if self == Self::Snapshot {
            return vec![Threads, Oldest];
        }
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

    /// Whether its rows are sums of spans as the trace has them, which can be grouped in other ways.
    pub fn can_be_grouped(self) -> bool {
        !matches!(self, Self::Functions(_) | Self::Gaps | Self::Snapshot | Self::Requests)
    }

    /// Whether a row has all the time of some threads, unfinished spans included.
    pub(super) fn is_by_thread(self) -> bool {
        matches!(self, Self::Groups | Self::Threads)
    }

    /// Whether spans of one name share a row, whatever their stacks.
    pub(super) fn is_by_name(self) -> bool {
        matches!(self, Self::Spans | Self::Pauses | Self::Tasks | Self::Io | Self::Interrupts)
    }

    /// The order that answers the table's usual question.
    pub fn default_order(self) -> Order {
        Order::by(match self {
            Self::Spans | Self::Functions(_) => Column::Own,
            Self::Runs | Self::Pauses => Column::Max,
            Self::Snapshot => Column::Threads,
            _ => Column::Total,
        })
    }
}

fn has_spans(trace: &Trace) -> bool {
    trace.tally.has(|kind| kind == Kind::Span)
}

pub(super) fn has_states(trace: &Trace) -> bool {
    trace.tally.has(|kind| kind == Kind::Running)
}
