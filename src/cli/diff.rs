//! `tracedive diff`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::choices::{one_of, table_name};
use super::context::Context;
use super::coverage::Coverage;
use crate::analysis::diff::{Per, TableTotals};
use crate::analysis::tables::TableKind;
use crate::report::diff::{self, ComparedFile};

const ROWS_PER_TABLE: usize = 5;
const ROWS_PER_CHOSEN_TABLE: usize = 20;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The trace from before
    old: PathBuf,
    /// The trace from after
    new: PathBuf,
    /// Compare only these tables [default: all but threads, whose ids differ from run to run]
    #[arg(long, value_name = "TABLE", value_delimiter = ',')]
    #[arg(value_parser = one_of(TableKind::ALL, table_name))]
    by: Vec<TableKind>,
    /// The unit of times and counts [default: second for traces with scheduling, else run]
    #[arg(long, value_name = "UNIT")]
    per: Option<Per>,
    /// Print at most this many rows of each table; 0 is all [default: 5; 20 with --by; all with --json]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    context.check_inputs(&[&arguments.old, &arguments.new])?;
    let is_wanted = |table: &TableKind| match arguments.by[..] {
        [] => *table != TableKind::Threads,
        _ => arguments.by.contains(table),
    };
    let tables: Vec<TableKind> = TableKind::ALL.into_iter().filter(is_wanted).collect();
    let read = |path: &Path| -> anyhow::Result<(ComparedFile, TableTotals)> {
        context.close_unused();
        let (trace, range) = context.load(path, Coverage::default())?;
        let totals =
            context.job(path, "adding up", |progress| TableTotals::new(&trace, &tables, range, progress))?;
        context.warn(path, &trace.warnings);
        Ok((ComparedFile::new(path, &trace, range), totals))
    };
    let ((old, before), (new, after)) = (read(&arguments.old)?, read(&arguments.new)?);
    let per = arguments.per.unwrap_or(before.default_per(&after));
    let (changes, mut out) = (before.compare(&after, per), context.output());
    if arguments.json {
        diff::write_json(&mut out, [old, new], &changes, per, arguments.limit.unwrap_or(0))?;
    } else {
        let default = if arguments.by.is_empty() { ROWS_PER_TABLE } else { ROWS_PER_CHOSEN_TABLE };
        diff::write_text(&mut out, [old, new], &changes, per, arguments.limit.unwrap_or(default))?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}
