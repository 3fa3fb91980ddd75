//! Ranked tables of a range. `top`, `diff` and the Top view all show these.

mod by_key;
mod by_thread;
mod column;
mod kind;
mod row;
mod spread;

use std::borrow::Cow;
use std::sync::Arc;

pub use column::{Cell, Column, Order, fitting};
pub use kind::TableKind;
pub use row::{Row, StateTimes};
pub use spread::Spread;

use super::search::Needle;
use super::sums::Owner;
use crate::engine::Trace;
use crate::model::{Key, Nanos, Progress, Result, Tally, TimeRange};

/// There may be a million rows, so one that the tally has whole is made only when it is asked for.
enum Slot {
    Tallied(Key),
    Made(Box<Row<'static>>),
}

impl From<Row<'static>> for Slot {
    fn from(row: Row<'static>) -> Self {
        Self::Made(Box::new(row))
    }
}

/// Its rows are numbered in the order of their text.
pub struct Table {
    pub kind: TableKind,
    pub range: TimeRange,
    pub columns: Vec<Column>,
    slots: Vec<Slot>,
    tally: Option<Arc<Tally>>,
    /// By label.
    self_times: Vec<Nanos>,
}

impl Table {
    pub fn new(trace: &Trace, kind: TableKind, range: TimeRange, progress: &Progress) -> Result<Self> {
        let mut table = Self::without_self_time(trace, kind, range, progress)?;
        if kind == TableKind::Spans && !table.is_empty() {
            table.self_times = by_key::self_times(trace, range, progress)?;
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
        let (mut slots, tally) = match kind {
            TableKind::Groups | TableKind::Threads => (by_thread::slots(trace, kind, range, progress)?, None),
            _ => by_key::slots(trace, kind, range, progress)?,
        };
        let table = Self {
            kind,
            range,
            columns: kind.columns(trace),
            slots: Vec::new(),
            tally,
            self_times: Vec::new(),
        };
        let name = |slot: &Slot| match slot {
            Slot::Tallied(key) => by_key::name(trace, *key),
            Slot::Made(row) => row.name.clone(),
        };
        // Not in parallel: the workers may be busy for seconds, and this would queue behind them.
        slots.sort_by_cached_key(name);
        for namesakes in slots.chunk_by_mut(|a, b| name(a) == name(b)) {
            namesakes
                .sort_unstable_by(|a, b| table.make(trace, a).compare_text(&table.make(trace, b), trace));
        }
        Ok(Self { slots, ..table })
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn row(&self, trace: &Trace, number: usize) -> Row<'_> {
        self.make(trace, &self.slots[number])
    }

    pub fn rows(&self, trace: &Trace) -> impl Iterator<Item = Row<'_>> {
        self.slots.iter().map(|slot| self.make(trace, slot))
    }

    /// The rows whose name, place or stack holds `filter`, in any case.
    pub fn select(&self, trace: &Trace, filter: &str, order: Order) -> Selection {
        let (needle, mut ranked) = (Needle::new(filter), Vec::new());
        let matching =
            self.rows(trace).enumerate().filter(|(_, row)| filter.is_empty() || row.mentions(trace, &needle));
        let all = Row::merged(matching.map(|(number, row)| {
            let rank = order.column.of(&row).map_or(number as i64, Cell::number);
            ranked.push((if order.descending { -rank } else { rank }, number));
            row
        }));
        ranked.sort_unstable();
        Selection { order, numbers: ranked.iter().map(|&(_, number)| number).collect(), all }
    }

    fn make<'a>(&'a self, trace: &Trace, slot: &'a Slot) -> Row<'a> {
        let row = match slot {
            Slot::Made(row) => row.borrowed(),
            Slot::Tallied(key) => {
                let stats = self.tally.as_ref().and_then(|tally| tally.get(*key));
                by_key::row(
                    trace,
                    self.kind,
                    (*key, Owner::Anyone),
                    stats.map_or_else(Cow::default, Cow::Borrowed),
                )
            }
        };
        let own = row.worst().and_then(|span| self.self_times.get(span.label.0 as usize));
        Row { own: own.copied().unwrap_or(0), ..row }
    }
}

/// Some rows of a table.
pub struct Selection {
    pub order: Order,
    pub numbers: Vec<usize>,
    /// The rows taken together.
    pub all: Row<'static>,
}
