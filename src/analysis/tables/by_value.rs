//! The tables whose rows are the values of some fields, such as a span's name or one of its arguments.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::kind::TableKind;
use super::row::{Row, StateTimes};
use crate::analysis::nesting::{self, Nested, Parent, Visitor};
use crate::engine::Trace;
use crate::model::{Kind, Nanos, Progress, Result, Span, Stats, TimeRange};
use crate::query::Grouping;

/// How many bytes of the memory budget there are for each row, which may hold a histogram and eight spans.
const BUDGET_PER_ROW: usize = 2048;
/// A worker hands in its sums when it has this many rows.
const BATCH_ROWS: usize = 4096;
const OTHERS: &str = "(all smaller groups together)";

/// Every row is exact. If there are too many to hold, the first pass only finds the greatest, and a
/// second sums those and the rest.
pub(super) fn rows(
    trace: &Trace,
    table: TableKind,
    grouping: &Grouping,
    range: TimeRange,
    progress: &Progress,
) -> Result<Vec<Row<'static>>> {
    let pass = |groups| {
        let mut pass = Pass { trace, table, grouping, range, groups: Mutex::new(groups) };
        pass.run(progress).map(|()| pass.groups.into_inner())
    };
    let max_rows = trace.memory() / BUDGET_PER_ROW;
    let mut groups = pass(Groups { max_rows, ..Groups::default() })?;
    if groups.evicted.is_some() {
        groups.evict();
        groups.sums.values_mut().for_each(|sums| *sums = Sums::default());
        groups = pass(Groups { others: Some(Sums::default()), ..groups })?;
    }
    let row = |(name, Sums { stats, own, states, .. })| {
        let total = if table.is_by_thread() { stats.time() } else { stats.total() };
        Row { own, states, total, ..Row::new(name, Cow::Owned(stats)) }
    };
    Ok(groups.sums.into_iter().chain(groups.others.map(|sums| (OTHERS.into(), sums))).map(row).collect())
}

#[derive(Default)]
struct Sums {
    stats: Stats,
    own: Nanos,
    states: StateTimes,
    /// The most time that it can have had before it was last evicted.
    forgotten: Nanos,
}

impl Sums {
    fn merge(&mut self, other: &Self) {
        self.stats.merge(&other.stats);
        self.states.merge(&other.states);
        self.own = self.own.saturating_add(other.own);
    }

    fn rank(&self) -> Nanos {
        self.stats.time().saturating_add(self.forgotten)
    }
}

#[derive(Default)]
struct Groups {
    sums: FxHashMap<Arc<str>, Sums>,
    max_rows: usize,
    /// The greatest rank among the rows that had to make room, if any had to.
    evicted: Option<Nanos>,
    /// In the second pass, the sums of all that has no row.
    others: Option<Sums>,
}

impl Groups {
    fn add(&mut self, name: Arc<str>, more: Sums) {
        if let Some(sums) = self.sums.get_mut(&name).or(self.others.as_mut()) {
            return sums.merge(&more);
        }
        self.sums.insert(name, Sums { forgotten: self.evicted.unwrap_or(0), ..more });
        if self.sums.len() > self.max_rows {
            self.evict();
        }
    }

    /// Keeps the greater half.
    fn evict(&mut self) {
        let mut rows: Vec<_> = self.sums.drain().collect();
        let kept = rows.len().min(self.max_rows / 2);
        if kept < rows.len() {
            let (_, (_, greatest), _) =
                rows.select_nth_unstable_by_key(kept, |(_, sums)| Reverse(sums.rank()));
            self.evicted = self.evicted.max(Some(greatest.rank()));
        }
        self.sums.extend(rows.into_iter().take(kept));
    }
}

struct Pass<'a> {
    trace: &'a Trace,
    table: TableKind,
    grouping: &'a Grouping,
    range: TimeRange,
    groups: Mutex<Groups>,
}

impl Pass<'_> {
    fn run(&mut self, progress: &Progress) -> Result<()> {
        let (trace, range, counts) = (self.trace, self.range, self.table.counts(self.trace));
        if counts(Kind::Span) {
            let shortest = if self.table.is_by_thread() { Nanos::MAX } else { 0 };
            return nesting::walk(trace, range, shortest, progress, self);
        }
        let is_wanted =
            |span: &&Span| counts(span.kind) || (self.table.is_by_thread() && StateTimes::counts(span.kind));
        let visit = |(): &mut (), part| {
            let mut batch = Batch::new(self);
            trace.unfiltered().read(part, range, &mut |spans| {
                for span in spans.iter().filter(is_wanted).filter(|span| trace.keeps(span)) {
                    let sums = batch.sums_of(span);
                    if counts(span.kind) { sums.stats.add(span, range) } else { sums.states.add(span, range) }
                }
            })?;
            batch.hand_in();
            Ok(())
        };
        trace.for_parts(&trace.parts(range), progress, || (), visit, |(), ()| ())
    }
}

impl Visitor for Pass<'_> {
    fn visit(&self, spans: &[Nested]) {
        let mut batch = Batch::new(self);
        for nested in
            spans.iter().filter(|it| it.is_kept && (it.parent == Parent::None || !self.table.is_by_thread()))
        {
            let sums = batch.sums_of(&nested.span);
            sums.own = sums.own.saturating_add(nested.self_time);
            if nested.is_first {
                sums.stats.add(&nested.span, self.range);
            }
        }
        batch.hand_in();
    }
}

/// One worker's sums, which it adds to without a lock.
struct Batch<'a> {
    pass: &'a Pass<'a>,
    rows: Vec<(Arc<str>, Sums)>,
    // Both give positions in `rows`.
    by_key: FxHashMap<crate::query::GroupKey, usize>,
    by_name: FxHashMap<Arc<str>, usize>,
}

impl<'a> Batch<'a> {
    fn new(pass: &'a Pass<'a>) -> Self {
        Self { pass, rows: Vec::new(), by_key: FxHashMap::default(), by_name: FxHashMap::default() }
    }

    #[inline]
    fn sums_of(&mut self, span: &Span) -> &mut Sums {
        let key = self.pass.grouping.key(span);
        let position = key.and_then(|key| self.by_key.get(&key).copied()).unwrap_or_else(|| {
            let position = self.position(&self.pass.grouping.row_name(self.pass.trace, span));
            self.by_key.extend(key.map(|key| (key, position)));
            position
        });
        &mut self.rows[position].1
    }

    fn position(&mut self, name: &str) -> usize {
        self.by_name.get(name).copied().unwrap_or_else(|| {
            if self.rows.len() == BATCH_ROWS {
                self.hand_in();
            }
            let name = Arc::<str>::from(name);
            self.by_name.insert(Arc::clone(&name), self.rows.len());
            self.rows.push((name, Sums::default()));
            self.rows.len() - 1
        })
    }

    fn hand_in(&mut self) {
        self.by_key.clear();
        self.by_name.clear();
        let mut groups = self.pass.groups.lock();
        self.rows.drain(..).for_each(|(name, sums)| groups.add(name, sums));
    }
}
