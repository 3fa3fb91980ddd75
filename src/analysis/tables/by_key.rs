//! The tables whose rows are names, reasons and stacks.

use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::Mutex;

use super::by_thread;
use super::kind::TableKind;
use super::row::{Row, StateTimes};
use crate::analysis::nesting::{self, Nested, Visitor};
use crate::analysis::sums::{self, By, Entry, Owner, Sums, Wanted};
use crate::analysis::words;
use crate::engine::{NumberedNames, Trace};
use crate::model::{
    Key, Kind, Label, Nanos, Progress, Result, StackId, Stats, Tally, Texts, TimeRange, Track,
};

/// There may be a million rows, so a row that is just one entry of the tally is built only when it is asked for.
pub(super) enum Slot {
    Tallied(Key),
    Built(Box<Row<'static>>),
}

impl Slot {
    pub fn name<'a>(&'a self, trace: &Trace, texts: &'a Texts) -> &'a str {
        match self {
            Self::Tallied(key) => {
                name_label(trace, *key).map_or_else(|| unnamed(key.kind), |label| texts.get(label))
            }
            Self::Built(row) => &row.name,
        }
    }
}

impl From<Row<'static>> for Slot {
    fn from(row: Row<'static>) -> Self {
        Self::Built(Box::new(row))
    }
}

/// The sums that a table is made of.
pub(super) fn wanted(trace: &Trace, table: TableKind) -> Wanted {
    let counts = table.counts(trace);
    match table {
        _ if table.is_by_name() => Wanted::new(By::Key, counts),
        TableKind::Groups => Wanted::new(By::Group, counts),
        TableKind::Gc => Wanted::new(By::LabelAndGroup, counts),
        TableKind::Sched | TableKind::Runs => Wanted::new(By::KeyAndName, counts),
        _ => Wanted::by_place(trace, counts),
    }
}

/// Also returns the tally that the slots refer to, if they do.
pub(super) fn slots(trace: &Trace, table: TableKind, sums: Sums) -> (Vec<Slot>, Option<Arc<Tally>>) {
    let counts = table.counts(trace);
    let built = |(entry, stats): (Entry, Stats)| match table {
        TableKind::Groups => by_thread::row(trace, entry.1, stats, StateTimes::default()).into(),
        _ => row(trace, table, entry, Cow::Owned(stats)).into(),
    };
    match sums {
        Sums::Folded(sums) => (sums.into_iter().map(built).collect(), None),
        Sums::Tallied(tally) => {
            let slot = |keys: &[Key]| match *keys {
                [key] => Slot::Tallied(key),
                _ => built(((keys[0], Owner::Anyone), sums::of_keys(&tally, keys))),
            };
            let name = |key: &Key| trace.numbered_names().common(key.label);
            let keys = sums::keys_by_name(trace, &tally, &counts);
            let rows = || keys.chunk_by(|a, b| table.is_by_name() && name(a) == name(b));
            let mut slots = Vec::with_capacity(rows().count());
            slots.extend(rows().map(slot));
            (slots, Some(tally))
        }
    }
}

pub fn row<'a>(trace: &Trace, table: TableKind, (key, owner): Entry, stats: Cow<'a, Stats>) -> Row<'a> {
    let mut row = Row::new(name(trace, key), stats);
    row.stack = if table.is_by_name() { StackId::NONE } else { key.stack };
    row.relation = relation(key, &row.stats);
    row.detail = if let Owner::Named(name) = owner { name } else { Label::NONE };
    if matches!(key.kind, Kind::Running | Kind::Runnable) {
        // Here it matters most who it was.
        let owner = trace.symbols().text(std::mem::replace(&mut row.detail, key.label));
        row.name = if owner.is_empty() { key.kind.name().into() } else { owner };
    }
    row
}

fn name(trace: &Trace, key: Key) -> Arc<str> {
    name_label(trace, key).map_or_else(|| unnamed(key.kind).into(), |label| trace.symbols().text(label))
}

fn name_label(trace: &Trace, key: Key) -> Option<Label> {
    match key.kind {
        _ if !key.label.is_none() => Some(trace.numbered_names().common(key.label)),
        Kind::Syscall => trace.symbols().frames(key.stack).first().map(|innermost| innermost.function),
        _ => None,
    }
}

fn unnamed(kind: Kind) -> &'static str {
    if matches!(kind, Kind::Span | Kind::Task) { words::UNNAMED } else { kind.name() }
}

/// How spans relate to the stack that they are filed under, unless they are simply at it.
fn relation(key: Key, stats: &Stats) -> &'static str {
    match key.kind {
        Kind::Running => "up to",
        _ if sums::is_wakers_stack(stats) => "woken by",
        Kind::Runnable if stats.worst().iter().all(|span| span.peer != Track::NONE) => "starting at",
        Kind::Runnable => "at",
        _ => "",
    }
}

/// The self time of the spans of each name, indexed by label.
pub fn self_times(trace: &Trace, range: TimeRange, progress: &Progress) -> Result<Vec<Nanos>> {
    let names = trace.numbered_names();
    let mut times = SelfTimes(Mutex::new(vec![0; trace.symbols().label_count() as usize]), names);
    nesting::walk(trace, range, 0, progress, &mut times)?;
    Ok(times.0.into_inner())
}

struct SelfTimes<'a>(Mutex<Vec<Nanos>>, &'a NumberedNames);

impl Visitor for SelfTimes<'_> {
    fn visit(&self, spans: &[Nested]) {
        let mut times = self.0.lock();
        for nested in spans {
            let label = self.1.common(nested.span.label).0 as usize;
            if label >= times.len() {
                times.resize(label + 1, 0);
            }
            times[label] = times[label].saturating_add(nested.self_time);
        }
    }
}
