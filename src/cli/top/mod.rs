//! `tracedive top`.

mod records;
mod text;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use serde_json::json;

use super::args::RangeArguments;
use super::{Context, UsageError};
use crate::analysis::mmu::Mmu;
use crate::analysis::tables::{Column, Order, Row, Table, TableKind};
use crate::engine::Trace;
use crate::model::TimeRange;

const ROWS_IN_TEXT: usize = 20;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The trace
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// The table [default: groups, or spans in a trace without scheduling]
    #[arg(long, value_name = "TABLE", value_parser = choice_parser())]
    by: Option<Choice>,
    /// Rank by this column [default: self for spans, max for runs and pauses, else total]
    #[arg(long, value_name = "COLUMN", value_parser = column_parser())]
    sort: Option<Column>,
    /// Turn the order round
    #[arg(long)]
    reverse: bool,
    /// Keep the rows with this text in their name or stack, in any case
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    filter: String,
    /// Print at most this many rows; 0 is all [default: 20, but all with --json and --csv]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    range: RangeArguments,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
    /// Print comma-separated values
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

#[derive(Clone, Copy, Debug)]
enum Choice {
    Table(TableKind),
    Mmu,
}

/// The names of the tables, with what Go calls two of them.
pub fn table_names() -> impl Iterator<Item = PossibleValue> {
    TableKind::ALL.into_iter().map(|table| match table {
        TableKind::Spans => PossibleValue::new(table.name()).alias("regions"),
        TableKind::Threads => PossibleValue::new(table.name()).alias("goroutines"),
        _ => PossibleValue::new(table.name()),
    })
}

pub fn table_named(name: &str) -> Option<TableKind> {
    table_names().zip(TableKind::ALL).find(|(value, _)| value.matches(name, false)).map(|(_, table)| table)
}

fn choice_parser() -> impl TypedValueParser<Value = Choice> {
    PossibleValuesParser::new(table_names().chain([Mmu::NAME.into()]))
        .map(|name| table_named(&name).map_or(Choice::Mmu, Choice::Table))
}

fn column_parser() -> impl TypedValueParser<Value = Column> {
    let named = |name: String| Column::ALL.into_iter().find(|column| column.name() == name).ok_or("unknown");
    PossibleValuesParser::new(Column::ALL.map(Column::name)).try_map(named)
}

/// The first `limit` of some rows, where 0 means all and `None` what suits the output.
pub fn limited<T>(rows: &[T], limit: Option<usize>, default: usize) -> &[T] {
    match limit.unwrap_or(default) {
        0 => rows,
        limit => &rows[..limit.min(rows.len())],
    }
}

/// A table, and what of it was asked for.
struct Chosen<'a> {
    trace: &'a Trace,
    table: &'a Table,
    order: Order,
    /// How many rows pass the filter, and their figures together.
    matching: usize,
    all: &'a Row,
    shown: &'a [usize],
}

impl Chosen<'_> {
    fn rows(&self) -> impl Iterator<Item = &Row> {
        self.shown.iter().map(|&row| &self.table.rows[row])
    }
}

pub fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    let path = &arguments.file;
    let scanned = context.scan(path)?;
    let range = arguments.range.resolve(&scanned.index)?;
    let trace = context.job(path, "indexing", |progress| scanned.replay(progress))?;
    match arguments.by.unwrap_or(Choice::Table(TableKind::first_in(&trace))) {
        Choice::Table(kind) => print_table(arguments, context, &trace, kind, range)?,
        Choice::Mmu => print_mmu(arguments, context, &trace, range)?,
    }
    context.warn(path, &trace.warnings);
    Ok(ExitCode::SUCCESS)
}

/// The keys that every table's JSON begins with.
fn head(arguments: &Arguments, trace: &Trace, table: &str, range: TimeRange) -> serde_json::Value {
    json!({
        "file": arguments.file.to_string_lossy(),
        "table": table,
        "from_ns": range.start,
        "to_ns": range.end,
        "warnings": trace.warnings.sentences(),
    })
}

fn print_table(
    arguments: &Arguments,
    context: &Context,
    trace: &Trace,
    kind: TableKind,
    range: TimeRange,
) -> anyhow::Result<()> {
    let (order, columns) = (arguments.sort.map_or(kind.default_order(), Order::by), kind.columns(trace));
    if order.column != Column::Name && !columns.contains(&order.column) {
        let names: Vec<_> = columns.into_iter().map(Column::name).collect();
        let (table, column, names) = (kind.name(), order.column.name(), names.join(", "));
        return Err(
            UsageError(format!("the {table} table has no column `{column}`; try name, {names}")).into()
        );
    }
    let order = if arguments.reverse { order.reversed() } else { order };
    let table =
        &context.job(&arguments.file, "adding up", |progress| Table::new(trace, kind, range, progress))?;
    let matching = &table.select(trace, &arguments.filter, order);
    let shown =
        limited(matching, arguments.limit, if arguments.json || arguments.csv { 0 } else { ROWS_IN_TEXT });
    let all = &table.merged(matching.iter().copied());
    let chosen = Chosen { trace, table, order, matching: matching.len(), all, shown };
    let mut out = context.output();
    if arguments.json {
        records::write_json(&mut out, head(arguments, trace, kind.name(), range), &chosen)?;
    } else if arguments.csv {
        records::write_csv(&mut out, &chosen)?;
    } else {
        text::write_table(&mut out, &chosen, arguments.by.is_none())?;
    }
    Ok(out.flush()?)
}

fn print_mmu(
    arguments: &Arguments,
    context: &Context,
    trace: &Trace,
    range: TimeRange,
) -> anyhow::Result<()> {
    if arguments.sort.is_some()
        || arguments.reverse
        || !arguments.filter.is_empty()
        || arguments.limit.is_some()
    {
        return Err(UsageError("--sort, --reverse, --filter and --limit do not apply to mmu".into()).into());
    }
    if !Mmu::is_in(trace) {
        return Err(UsageError("mmu needs a trace with processors and a garbage collector".into()).into());
    }
    let mmu = context.job(&arguments.file, "measuring", |progress| Mmu::new(trace, range, progress))?;
    let mut out = context.output();
    if arguments.json {
        let mut all = head(arguments, trace, Mmu::NAME, range);
        (all["processors"], all["resolution_ns"]) = (mmu.processors.into(), mmu.resolution.into());
        all["rows"] = json!(records::of_mmu(&mmu));
        out.json(&all)?;
    } else if arguments.csv {
        records::write_mmu_csv(&mut out, &mmu)?;
    } else {
        text::write_mmu(&mut out, trace, &mmu, range)?;
    }
    Ok(out.flush()?)
}
