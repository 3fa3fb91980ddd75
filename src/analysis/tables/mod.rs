//! Ranked tables of a range. `top`, `diff` and the Top view all show these.
//!
//! | File | Job |
//! |---|---|
//! | `row`, `column`, `kind` | What a table is made of, and which tables there are |
//! | `by_key` | Rows by name, reason and stack, which the engine's tally mostly has ready |
//! | `by_thread`, `by_function`, `gaps` | Rows by thread or group, by function, and of idle time |
//! | `snapshot`, `requests` | Rows of who is where at one moment, and of the requests that a trace does not mark |
//! | `by_value` | Rows by the fields that the user chose |
//! | `spread`, `subset` | The histogram of one row, and the way back from a row to its spans |
//!
//! Counts, totals and maxima are exact, with any filter and any grouping.

mod by_function;
mod by_key;
mod by_thread;
mod by_value;
mod column;
mod gaps;
mod kind;
mod requests;
mod row;
mod snapshot;
mod spread;
mod subset;

use std::sync::Arc;

pub use column::{Cell, Column, Order, fitting};
pub use kind::TableKind;
pub use row::{Row, StateTimes};
pub use spread::Spread;
pub use subset::Subset;

use by_key::Slot;

use super::sums::{Owner, Sums};
use crate::engine::Trace;
use crate::model::{Nanos, Progress, Result, Tally, TimeRange};
use crate::query::{Field, Grouping, Needle};

/// The rows of one kind for one range, numbered in the order of their text.
pub struct Table {
    pub kind: TableKind,
    pub range: TimeRange,
    /// Empty if it has the rows of its kind.
    pub grouping: Grouping,
    pub columns: Vec<Column>,
    slots: Vec<Slot>,
    tally: Option<Arc<Tally>>,
    /// Indexed by label.
    self_times: Vec<Nanos>,
}

impl Table {
    pub fn new(trace: &Trace, kind: TableKind, range: TimeRange, progress: &Progress) -> Result<Self> {
        if kind == TableKind::Spans && trace.is_filtered() {
            // The sums are not at hand, and this way one pass gives them with the self times.
            let by_name = Self::grouped(trace, kind, &Grouping(vec![Field::Name]), range, progress)?;
            return Ok(Self { grouping: Grouping::default(), ..by_name });
        }
        let mut table = Self::without_self_time(trace, kind, range, progress)?;
        if kind == TableKind::Spans && !table.is_empty() {
            table.self_times = by_key::self_times(trace, range, progress)?;
        }
        Ok(table)
    }

    /// Makes the rows by the values of some fields, unless `grouping` is empty.
    pub fn grouped(
        trace: &Trace,
        kind: TableKind,
        grouping: &Grouping,
        range: TimeRange,
        progress: &Progress,
    ) -> Result<Self> {
        if grouping.is_empty() || !kind.can_be_grouped() {
            return Self::new(trace, kind, range, progress);
        }
        let slots = by_value::rows(trace, kind, grouping, range, progress)?.into_iter().map(Slot::from);
        let mut table =
            Self { grouping: grouping.clone(), ..Self::of_slots(trace, kind, range, slots.collect(), None) };
        table.columns.retain(|&column| column != Column::Threads);
        Ok(table)
    }

    /// Makes tables that have only counts, totals and quantiles, and so can mostly share one replay.
    pub fn several(
        trace: &Trace,
        kinds: &[TableKind],
        range: TimeRange,
        progress: &Progress,
    ) -> Result<Vec<Self>> {
        let is_of_sums = |kind: TableKind| match kind {
            TableKind::Groups => kind::has_states(trace),
            _ => kind.can_be_grouped() && !kind.is_by_thread() && trace.tally.has(kind.counts(trace)),
        };
        let of_sums = kinds.iter().filter(|&&kind| is_of_sums(kind));
        let wanted: Vec<_> = of_sums.map(|&kind| by_key::wanted(trace, kind)).collect();
        let mut all_sums = Sums::several(trace, &wanted, range, progress)?.into_iter();
        let table = |&kind: &TableKind| match is_of_sums(kind).then(|| all_sums.next()).flatten() {
            Some(sums) => {
                let (slots, tally) = by_key::slots(trace, kind, sums);
                Ok(Self::of_slots(trace, kind, range, slots, tally))
            }
            None => Self::without_self_time(trace, kind, range, progress),
        };
        kinds.iter().map(table).collect()
    }

    /// Leaves the self times at zero, which saves the replay that they take.
    fn without_self_time(
        trace: &Trace,
        kind: TableKind,
        range: TimeRange,
        progress: &Progress,
    ) -> Result<Self> {
        let built = |rows: Vec<Row<'static>>| (rows.into_iter().map(Slot::from).collect(), None);
        let (slots, tally) = match kind {
            TableKind::Groups | TableKind::Threads => built(by_thread::rows(trace, kind, range, progress)?),
            TableKind::Functions(profile) => built(by_function::rows(trace, profile, range, progress)?),
            TableKind::Snapshot => built(snapshot::rows(trace, range, progress)?),
            TableKind::Requests => built(requests::rows(trace, range, progress)?),
            TableKind::Gaps => built(gaps::rows(trace, range, progress)?),
            _ if !trace.tally.has(kind.counts(trace)) => (Vec::new(), None),
            _ => by_key::slots(trace, kind, Sums::new(trace, by_key::wanted(trace, kind), range, progress)?),
        };
        Ok(Self::of_slots(trace, kind, range, slots, tally))
    }

    fn of_slots(
        trace: &Trace,
        kind: TableKind,
        range: TimeRange,
        mut slots: Vec<Slot>,
        tally: Option<Arc<Tally>>,
    ) -> Self {
        let table = Self {
            kind,
            range,
            grouping: Grouping::default(),
            columns: kind.columns(trace),
            slots: Vec::new(),
            tally,
            self_times: Vec::new(),
        };
        // Finding the numbered names adds labels, so it comes before the texts are taken.
        trace.numbered_names();
        let texts = trace.symbols().texts();
        let by_name = |a: &Slot, b: &Slot| a.name(trace, &texts).cmp(b.name(trace, &texts));
        // Not in parallel: the workers may be busy for seconds, and this would queue behind them.
        slots.sort_unstable_by(by_name);
        for namesakes in slots.chunk_by_mut(|a, b| by_name(a, b).is_eq()) {
            namesakes
                .sort_unstable_by(|a, b| table.build(trace, a).compare_text(&table.build(trace, b), trace));
        }
        Self { slots, ..table }
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn row(&self, trace: &Trace, number: usize) -> Row<'_> {
        self.build(trace, &self.slots[number])
    }

    pub fn rows(&self, trace: &Trace) -> impl Iterator<Item = Row<'_>> {
        self.slots.iter().map(|slot| self.build(trace, slot))
    }

    /// The rows whose name, place or stack holds `filter`, in any case.
    pub fn select(&self, trace: &Trace, filter: &str, order: Order) -> Selection {
        let (needle, mut ranked) = (Needle::new(filter), Vec::with_capacity(self.slots.len()));
        let matching =
            self.rows(trace).enumerate().filter(|(_, row)| filter.is_empty() || row.mentions(trace, &needle));
        let mut all = Row::merged(matching.map(|(number, row)| {
            let rank = order.column.of(&row).map_or(number as i64, Cell::number);
            ranked.push((if order.descending { -rank } else { rank }, number));
            row
        }));
        if matches!(self.kind, TableKind::Functions(_)) {
            // Their totals overlap, since each includes its callees.
            all.total = all.own;
        }
        ranked.sort_unstable();
        // This reuses the memory of `ranked`.
        let mut numbers: Vec<usize> = ranked.into_iter().map(|(_, number)| number).collect();
        numbers.shrink_to_fit();
        Selection { order, numbers, all }
    }

    fn build<'a>(&'a self, trace: &Trace, slot: &'a Slot) -> Row<'a> {
        let row = match slot {
            Slot::Built(row) => row.borrowed(),
            Slot::Tallied(key) => {
                let stats = self.tally.as_ref().and_then(|tally| tally.get(*key));
                by_key::row(trace, self.kind, (*key, Owner::Anyone), stats.unwrap_or_default())
            }
        };
        let own = row
            .worst()
            .and_then(|span| self.self_times.get(trace.numbered_names().common(span.label).0 as usize));
        Row { own: own.copied().unwrap_or(row.own), ..row }
    }
}

/// Some rows of a table, in order.
pub struct Selection {
    pub order: Order,
    pub numbers: Vec<usize>,
    /// The rows taken together.
    pub all: Row<'static>,
}
