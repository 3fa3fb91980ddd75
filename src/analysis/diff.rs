//! What got slower or faster between two traces.
//!
//! Rows are matched by name and function, never by line or by thread id, which change from one
//! build or run to the next. Totals and counts are compared per second of trace.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::tables::{Table, TableKind};
use crate::engine::Trace;
use crate::model::{Nanos, Progress, Result, TimeRange};

const SECOND: f64 = 1e9;

/// A row's name, and the function or the threads that it is of.
type Identity = (Arc<str>, String);

/// One row in one trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Side {
    pub count: u64,
    pub total_ns: Nanos,
    pub p50_ns: Nanos,
    pub p99_ns: Nanos,
    pub max_ns: Nanos,
    pub count_per_s: f64,
    pub ns_per_s: f64,
}

/// All that a comparison needs of a trace, so that the two need not be open at once.
pub struct Digest {
    tables: Vec<(TableKind, BTreeMap<Identity, Side>)>,
}

/// Text is as the trace had it. A side is `None` where the row is not in that trace.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub name: Arc<str>,
    pub place: String,
    pub old: Option<Side>,
    pub new: Option<Side>,
}

impl Change {
    /// How much more time each second of the new trace spends here.
    pub fn ns_per_s(&self) -> f64 {
        self.new.unwrap_or_default().ns_per_s - self.old.unwrap_or_default().ns_per_s
    }

    /// New divided by old, where both have the figure.
    pub fn ratio(&self, figure: impl Fn(&Side) -> f64) -> Option<f64> {
        Some(figure(&self.new?) / figure(&self.old?)).filter(|ratio| ratio.is_finite())
    }
}

impl Digest {
    pub fn new(trace: &Trace, tables: &[TableKind], range: TimeRange, progress: &Progress) -> Result<Self> {
        let duration = range.intersection(trace.extent()).duration();
        let digest = |&kind| {
            let table = Table::without_self_time(trace, kind, range, progress)?;
            Ok((kind, sides(trace, &table, duration)))
        };
        Ok(Self { tables: tables.iter().map(digest).collect::<Result<_>>()? })
    }

    /// For each table that either trace has rows for, the changes, greatest first.
    pub fn compare(self, new: Self) -> Vec<(TableKind, Vec<Change>)> {
        let compare = |((kind, old), (_, mut new)): ((_, BTreeMap<_, _>), (_, BTreeMap<_, _>))| {
            let change = |(name, place): Identity, old, new| Change { name, place, old, new };
            let mut changes = Vec::new();
            for (identity, old) in old {
                let new = new.remove(&identity);
                changes.push(change(identity, Some(old), new));
            }
            changes.extend(new.into_iter().map(|(identity, new)| change(identity, None, Some(new))));
            changes.sort_by(|a, b| b.ns_per_s().abs().total_cmp(&a.ns_per_s().abs()));
            (!changes.is_empty()).then_some((kind, changes))
        };
        self.tables.into_iter().zip(new.tables).filter_map(compare).collect()
    }
}

fn sides(trace: &Trace, table: &Table, duration: Nanos) -> BTreeMap<Identity, Side> {
    let mut rows: Vec<(Identity, usize)> = (table.rows.iter().enumerate())
        .filter(|(_, row)| row.count > 0 || row.total > 0)
        .map(|(position, row)| ((Arc::clone(&row.name), row.lasting_place(trace)), position))
        .collect();
    rows.sort();
    let seconds = duration.max(1) as f64 / SECOND;
    let side = |same: &[(Identity, usize)]| {
        let sum = table.merged(same.iter().map(|&(_, position)| position));
        let side = Side {
            count: sum.count,
            total_ns: sum.total,
            p50_ns: sum.p50,
            p99_ns: sum.p99,
            max_ns: sum.max,
            count_per_s: sum.count as f64 / seconds,
            ns_per_s: sum.total as f64 / seconds,
        };
        (same[0].0.clone(), side)
    };
    rows.chunk_by(|a, b| a.0 == b.0).map(side).collect()
}
