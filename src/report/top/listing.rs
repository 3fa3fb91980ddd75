//! The part of a table that was asked for.

use crate::analysis::tables::{Row, Selection, Table};
use crate::engine::Trace;
use crate::query::Query;

/// A table, and which of its rows to print.
pub struct Listing<'a> {
    pub trace: &'a Trace,
    pub table: &'a Table,
    /// The filter that the trace has.
    pub query: &'a Query,
    /// The rows that pass the filter, and those of them that are within the limit.
    pub matching: &'a Selection,
    pub shown: &'a [usize],
}

impl Listing<'_> {
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.shown.iter().map(|&number| self.table.row(self.trace, number))
    }
}
