//! What the Top view asks a job for, and the table that it gets.

use std::sync::Arc;

use crate::analysis::tables::{Cell, Order, Row, Selection, Subset, Table, TableKind};
use crate::engine::Trace;
use crate::model::{Progress, Result, TimeRange};
use crate::query::{Grouping, Query};

/// All that a table's rows and their order depend on, besides the scope.
#[derive(Clone, PartialEq)]
pub struct TableRequest {
    pub kind: TableKind,
    pub range: TimeRange,
    pub subset: Subset,
    pub grouping: Grouping,
    pub filter: Query,
    pub order: Order,
}

/// A table, and the spans that it was added up from.
pub struct Summed {
    pub table: Table,
    pub subset: Subset,
}

/// A table, and which of its rows are listed in what order.
pub struct SortedTable {
    pub request: TableRequest,
    pub summed: Arc<Summed>,
    pub selection: Selection,
    /// The greatest figure in the sorted column.
    pub greatest: i64,
    /// If a filter leaves this table empty, the tables in which it does match.
    pub matches_elsewhere: Vec<TableKind>,
}

impl TableRequest {
    /// Plain text keeps the rows that have it, whole. If none has, and with any other filter, the table is
    /// made from the spans that match. A table that is in `cached` is not added up again.
    pub fn run(self, trace: &Arc<Trace>, cached: &[Arc<Summed>], progress: &Progress) -> Result<SortedTable> {
        if let Some(text) = self.filter.as_text() {
            let sorted = self.sort(trace, self.sum(trace, self.subset.clone(), cached, progress)?, &text);
            if !sorted.selection.numbers.is_empty() {
                return Ok(sorted);
            }
        }
        let summed = self.sum(trace, self.subset.and(&self.filter), cached, progress)?;
        let mut sorted = self.sort(trace, Arc::clone(&summed), "");
        if summed.table.is_empty() && (trace.is_filtered() || !summed.subset.is_all()) {
            sorted.matches_elsewhere =
                TableKind::all_matching(&summed.subset.apply(trace), self.range, progress)?;
            sorted.matches_elsewhere.retain(|&kind| kind != self.kind);
        }
        Ok(sorted)
    }

    /// Whether the two differ at most in their order and their filter.
    pub fn has_table_of(&self, other: &Self) -> bool {
        *self == Self { filter: self.filter.clone(), order: self.order, ..other.clone() }
    }

    fn sum(
        &self,
        trace: &Arc<Trace>,
        subset: Subset,
        cached: &[Arc<Summed>],
        progress: &Progress,
    ) -> Result<Arc<Summed>> {
        let wanted = (self.kind, self.range, &self.grouping, &subset);
        let is_wanted =
            |it: &&Arc<Summed>| (it.table.kind, it.table.range, &it.table.grouping, &it.subset) == wanted;
        if let Some(summed) = cached.iter().find(is_wanted) {
            return Ok(Arc::clone(summed));
        }
        let table = Table::grouped(&subset.apply(trace), self.kind, &self.grouping, self.range, progress)?;
        Ok(Arc::new(Summed { table, subset }))
    }

    fn sort(&self, trace: &Trace, summed: Arc<Summed>, text: &str) -> SortedTable {
        let selection = summed.table.select(trace, text, self.order);
        let greatest =
            if self.order.descending { selection.numbers.first() } else { selection.numbers.last() };
        let greatest = greatest.and_then(|&number| self.order.column.of(&summed.table.row(trace, number)));
        let greatest = greatest.map_or(0, Cell::number);
        SortedTable { request: self.clone(), summed, selection, greatest, matches_elsewhere: Vec::new() }
    }
}

impl Summed {
    /// Whether it is a table's usual rows, of all spans.
    pub fn is_plain(&self) -> bool {
        self.subset.is_all() && self.table.grouping.is_empty()
    }
}

impl SortedTable {
    pub fn table(&self) -> &Table {
        &self.summed.table
    }

    pub fn row(&self, trace: &Trace, position: usize) -> Option<Row<'_>> {
        self.selection.numbers.get(position).map(|&number| self.table().row(trace, number))
    }

    /// The spans of the row at a position, if it is a plain sum of some.
    pub fn spans_of(&self, trace: &Trace, position: usize) -> Option<Subset> {
        self.summed.subset.of_row(trace, self.table(), &self.row(trace, position)?)
    }
}
