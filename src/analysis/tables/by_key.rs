//! The tables whose rows are names, reasons and stacks.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::row::Source;
use super::{Row, TableKind};
use crate::analysis::nesting::{self, Nested, Visitor};
use crate::analysis::sums::{self, Entry, Owner, Sums};
use crate::analysis::words;
use crate::engine::Trace;
use crate::model::{Key, Kind, Label, Nanos, Progress, Result, Span, StackId, Stats, TimeRange, Track};

pub fn rows(
    trace: &Trace,
    table: TableKind,
    range: TimeRange,
    progress: &Progress,
) -> Result<(Vec<Row>, Sums)> {
    let counts = table.counts(trace);
    let is_by_name =
        matches!(table, TableKind::Spans | TableKind::Pauses | TableKind::Tasks | TableKind::Interrupts);
    let sums = match table {
        _ if !sums::has(trace, &counts) => Sums::Folded(FxHashMap::default()),
        _ if is_by_name => Sums::by_key(trace, range, progress)?,
        TableKind::Gc => {
            let key = |span: &Span| Key { stack: StackId::NONE, ..Key::of(span) };
            let group = |track| Owner::group_of(trace, track);
            Sums::by_owner(trace, range, progress, |span| counts(span.kind).then(|| key(span)), group)?
        }
        TableKind::Sched | TableKind::Runs => Sums::by_name(trace, range, progress, &counts)?,
        _ => Sums::by_place(trace, range, progress, &counts)?,
    };

    let mut entries: Vec<(Entry, &Stats)> = sums.iter().filter(|((key, _), _)| counts(key.kind)).collect();
    entries.sort_unstable_by_key(|((key, _), _)| key.label);
    let same_row = |((a, _), _): &(Entry, _), ((b, _), _): &(Entry, _)| is_by_name && a.label == b.label;
    let row = |merged: &[(Entry, &Stats)]| {
        let (entry @ (key, owner), stats) = merged[0];
        let source = if merged.len() == 1 {
            Source::Summed(entry)
        } else {
            let mut sum = Box::<Stats>::default();
            merged.iter().for_each(|(_, stats)| sum.merge(stats));
            Source::Own(sum)
        };
        let mut row = Row::new(name(trace, key), source, Some(&sums));
        row.stack = if is_by_name { StackId::NONE } else { key.stack };
        row.relation = relation(key, stats);
        row.detail = if let Owner::Named(name) = owner { name } else { Label::NONE };
        if matches!(key.kind, Kind::Running | Kind::Runnable) {
            // Here it matters most who it was.
            let owner = trace.symbols().text(std::mem::replace(&mut row.detail, key.label));
            row.name = if owner.is_empty() { key.kind.name().into() } else { owner };
        }
        row
    };
    let rows = entries.chunk_by(same_row).map(row).collect();
    Ok((rows, sums))
}

fn name(trace: &Trace, key: Key) -> Arc<str> {
    let symbols = trace.symbols();
    match symbols.frames(key.stack).first() {
        _ if !key.label.is_none() => symbols.text(key.label),
        Some(innermost) if key.kind == Kind::Syscall => symbols.text(innermost.function),
        _ if matches!(key.kind, Kind::Span | Kind::Task) => words::UNNAMED.into(),
        _ => key.kind.name().into(),
    }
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

/// Indexed by label.
pub fn self_times(trace: &Trace, range: TimeRange, progress: &Progress) -> Result<Vec<Nanos>> {
    let mut times = SelfTimes(Mutex::default());
    nesting::walk(trace, range, 0, progress, &mut times)?;
    Ok(times.0.into_inner())
}

struct SelfTimes(Mutex<Vec<Nanos>>);

impl Visitor for SelfTimes {
    fn visit(&self, spans: &[Nested]) {
        let mut times = self.0.lock();
        for nested in spans {
            let label = nested.span.label.0 as usize;
            if label >= times.len() {
                times.resize(label + 1, 0);
            }
            times[label] = times[label].saturating_add(nested.own);
        }
    }
}
