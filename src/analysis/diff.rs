//! What got slower or faster between two traces.
//!
//! Rows are matched by name and function, never by line or by thread id, which change from one
//! build or run to the next. The time of unfinished spans counts, since work that hangs never ends.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::tables::{Row, Table, TableKind};
use crate::engine::Trace;
use crate::model::{CompactSort, Kind, Nanos, Progress, Result, TimeRange};

const SECOND: f64 = 1e9;

/// The unit in which times and counts are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Per {
    /// Per second of trace, for two windows on a program that keeps running
    Second,
    /// Plain totals, for two runs of the same job
    Run,
}

/// The statistics of one table row in one of the two traces.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct RowTotals {
    /// How many spans finished. The quantiles and the maximum cover only these.
    pub count: u64,
    /// Includes `unfinished_ns`.
    pub total_ns: Nanos,
    pub p50_ns: Nanos,
    pub p99_ns: Nanos,
    pub max_ns: Nanos,
    pub unfinished: u64,
    pub unfinished_ns: Nanos,
    /// The length of the range.
    #[serde(skip)]
    pub seconds: f64,
}

impl RowTotals {
    pub fn time(&self, per: Per) -> f64 {
        self.total_ns as f64 / self.divisor(per)
    }

    /// How many spans there are, finished or not.
    pub fn spans(&self, per: Per) -> f64 {
        (self.count + self.unfinished) as f64 / self.divisor(per)
    }

    fn divisor(&self, per: Per) -> f64 {
        if per == Per::Second { self.seconds } else { 1.0 }
    }
}

/// A row with the text by which it is matched. The text is as the trace had it, and is not escaped yet.
struct NamedRow {
    name: Arc<str>,
    /// The function or the threads that the row is about.
    place: Box<str>,
    side: RowTotals,
}

impl NamedRow {
    fn key(&self) -> (&str, &str) {
        (&self.name, &self.place)
    }
}

/// All that a comparison needs of a trace, so that the two need not be open at once.
pub struct TableTotals {
    /// The rows of each table are in the order of their keys.
    tables: Vec<(TableKind, Vec<NamedRow>)>,
    has_scheduling: bool,
}

/// A row of the old trace paired with the same row of the new one. Either may be missing.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    old: Option<&'a NamedRow>,
    new: Option<&'a NamedRow>,
}

impl<'a> Change<'a> {
    /// Its name and its place.
    pub fn key(self) -> (&'a str, &'a str) {
        self.old.or(self.new).map(NamedRow::key).unwrap_or_default()
    }

    /// The old and the new totals, each `None` if the row is not in that trace.
    pub fn sides(self) -> [Option<RowTotals>; 2] {
        [self.old, self.new].map(|row| Some(row?.side))
    }

    /// How much more time the new trace spends here.
    pub fn added_time(self, per: Per) -> f64 {
        let [old, new] = self.sides().map(|side| side.map_or(0.0, |side| side.time(per)));
        new - old
    }

    /// The difference of the plain totals, in exact nanoseconds.
    pub fn added_ns(self) -> Nanos {
        let [old, new] = self.sides().map(|side| side.unwrap_or_default().total_ns);
        new - old
    }

    /// A statistic's new value divided by its old one. Returns `None` if either is missing or the ratio is
    /// not finite.
    pub fn ratio(self, figure: impl Fn(&RowTotals) -> f64) -> Option<f64> {
        Some(figure(&self.new?.side) / figure(&self.old?.side)).filter(|ratio| ratio.is_finite())
    }
}

impl TableTotals {
    pub fn new(trace: &Trace, tables: &[TableKind], range: TimeRange, progress: &Progress) -> Result<Self> {
        let duration = range.intersection(trace.extent()).duration();
        let tables = Table::several(trace, tables, range, progress)?.into_iter();
        let tables = tables.map(|table| (table.kind, named_rows(trace, &table, duration))).collect();
        Ok(Self { tables, has_scheduling: trace.tally.has(|kind| kind == Kind::Running) })
    }

    /// Traces with scheduling events usually cover a stretch of a running program, so they are compared per
    /// second. Any others are taken to cover a whole job.
    pub fn default_per(&self, new: &Self) -> Per {
        if self.has_scheduling && new.has_scheduling { Per::Second } else { Per::Run }
    }

    /// For each table that either trace has rows for, the changes, greatest first.
    pub fn compare<'a>(&'a self, new: &'a Self, per: Per) -> Vec<(TableKind, Vec<Change<'a>>)> {
        let tables = self
            .tables
            .iter()
            .zip(&new.tables)
            .map(|((kind, old), (_, new))| (*kind, changes(old, new, per)));
        tables.filter(|(_, changes)| !changes.is_empty()).collect()
    }
}

fn changes<'a>(old: &'a [NamedRow], new: &'a [NamedRow], per: Per) -> Vec<Change<'a>> {
    let (mut changes, mut new) = (Vec::new(), new.iter().peekable());
    let added = |row| Change { old: None, new: Some(row) };
    for old in old {
        changes.extend(std::iter::from_fn(|| new.next_if(|new| new.key() < old.key())).map(added));
        changes.push(Change { old: Some(old), new: new.next_if(|new| new.key() == old.key()) });
    }
    changes.extend(new.map(added));
    changes.compact_sort_by(|a, b| b.added_time(per).abs().total_cmp(&a.added_time(per).abs()));
    changes
}

fn named_rows(trace: &Trace, table: &Table, duration: Nanos) -> Vec<NamedRow> {
    let seconds = duration.max(1) as f64 / SECOND;
    let side = |Row { stats, .. }| RowTotals {
        count: stats.count(),
        total_ns: stats.time(),
        p50_ns: stats.quantile(0.5),
        p99_ns: stats.quantile(0.99),
        max_ns: stats.max(),
        unfinished: stats.unfinished(),
        unfinished_ns: stats.unfinished_total(),
        seconds,
    };
    let mut named_rows = Vec::new();
    let mut rows = table.rows(trace).filter(|row| row.stats.count() > 0 || row.stats.time() > 0).peekable();
    while let Some(name) = rows.peek().map(|row| row.name.clone()) {
        let mut places = BTreeMap::<String, Vec<Row>>::new();
        while let Some(row) = rows.next_if(|row| row.name == name) {
            places.entry(row.lasting_place(trace)).or_default().push(row);
        }
        for (place, rows) in places {
            named_rows.push(NamedRow {
                name: name.clone(),
                place: place.into(),
                side: side(Row::merged(rows)),
            });
        }
    }
    named_rows
}
