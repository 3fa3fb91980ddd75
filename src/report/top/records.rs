//! Tables for programs: JSON and CSV, with the same keys.

use std::io::{self, Write};
use std::path::Path;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::listing::Listing;
use crate::analysis::mmu::{Mmu, Window};
use crate::analysis::tables::{Cell, Column, Row};
use crate::analysis::topic::Topic;
use crate::engine::Trace;
use crate::model::{Nanos, TimeRange};
use crate::report::csv;
use crate::report::file::FileKeys;
use crate::report::json::stack_text;
use crate::report::output::Output;

/// The object of `top --json`.
#[derive(Serialize)]
struct TopJson<Body> {
    #[serde(flatten)]
    file: FileKeys,
    partial: bool,
    table: &'static str,
    warnings: Vec<String>,
    #[serde(flatten)]
    body: Body,
}

impl<Body> TopJson<Body> {
    fn new(path: &Path, trace: &Trace, range: TimeRange, table: &'static str, body: Body) -> Self {
        let file = FileKeys::new(path, &trace.inputs, range);
        Self { file, partial: trace.is_partial(), table, warnings: trace.warnings.sentences(), body }
    }
}

#[derive(Serialize)]
struct TableBody<'a> {
    matching_rows: usize,
    all: Figures,
    #[serde(serialize_with = "rows_one_by_one")]
    rows: &'a Listing<'a>,
}

#[derive(Serialize)]
struct Record {
    name: String,
    place: String,
    #[serde(flatten)]
    figures: Figures,
    /// Not in CSV.
    #[serde(skip_serializing_if = "Option::is_none")]
    stack: Option<Vec<String>>,
}

#[derive(Serialize)]
struct Figures {
    /// Which there are depends on the table and the trace.
    #[serde(flatten)]
    columns: Map<String, Value>,
    worst_to_ns: Option<Nanos>,
    worst_thread: Option<String>,
    unfinished: u64,
}

impl Record {
    fn new(&Listing { trace, table, .. }: &Listing, row: &Row) -> Self {
        let figure = |column: &Column| (column.key(row.unit), column.of(row).map(Cell::number).into());
        let figures = Figures {
            columns: table.columns.iter().map(figure).collect(),
            worst_to_ns: row.worst().map(|span| span.end),
            worst_thread: row.worst().map(|span| trace.track_name(span.track).to_string()),
            unfinished: row.stats.unfinished(),
        };
        Self { name: row.name.to_string(), place: row.place(trace), figures, stack: None }
    }
}

pub fn write_json(out: &mut Output, path: &Path, range: TimeRange, listing: &Listing) -> io::Result<()> {
    let all = Record::new(listing, &listing.matching.all).figures;
    let body = TableBody { matching_rows: listing.matching.numbers.len(), all, rows: listing };
    out.json(&TopJson::new(path, listing.trace, range, listing.table.kind.name(), body))
}

/// There may be a million rows, so they are not collected first.
fn rows_one_by_one<S: Serializer>(listing: &Listing, serializer: S) -> Result<S::Ok, S::Error> {
    let record =
        |row: Row| Record { stack: Some(stack_text(listing.trace, row.stack)), ..Record::new(listing, &row) };
    serializer.collect_seq(listing.rows().map(record))
}

pub fn write_csv(out: &mut Output, listing: &Listing) -> io::Result<()> {
    out.write_all(&csv::headings(&Record::new(listing, &listing.matching.all))?)?;
    listing.rows().try_for_each(|row| out.write_all(&csv::row(&Record::new(listing, &row))?))
}

#[derive(Serialize)]
struct MmuBody {
    processors: u32,
    resolution_ns: Nanos,
    rows: Vec<MmuRecord>,
}

#[derive(Serialize)]
struct MmuRecord {
    window_ns: Nanos,
    utilization: f64,
    worst_from_ns: Nanos,
}

fn mmu_records(mmu: &Mmu) -> Vec<MmuRecord> {
    let record = |window: &Window| MmuRecord {
        window_ns: window.range.duration(),
        utilization: (window.utilization * 1e4).round() / 1e4,
        worst_from_ns: window.range.start,
    };
    mmu.windows.iter().map(record).collect()
}

pub fn write_mmu_json(
    out: &mut Output,
    path: &Path,
    trace: &Trace,
    range: TimeRange,
    mmu: &Mmu,
) -> io::Result<()> {
    let body = MmuBody { processors: mmu.processors, resolution_ns: mmu.resolution, rows: mmu_records(mmu) };
    out.json(&TopJson::new(path, trace, range, Topic::Mmu.name(), body))
}

pub fn write_mmu_csv(out: &mut Output, mmu: &Mmu) -> io::Result<()> {
    let mut csv = ::csv::Writer::from_writer(out);
    mmu_records(mmu).iter().try_for_each(|record| csv.serialize(record))?;
    csv.flush()
}
