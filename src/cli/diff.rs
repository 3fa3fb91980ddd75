//! `tracedive diff`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::choices::{one_of, table_name};
use super::context::Context;
use super::coverage::Coverage;
use super::error::UsageError;
use super::scope::{self, Scope, Scoped};
use crate::analysis::diff::{Per, TableTotals};
use crate::analysis::tables::TableKind;
use crate::model::TimeRange;
use crate::query::when;
use crate::report::diff::{self, ComparedFile};

const ROWS_PER_TABLE: usize = 5;
const ROWS_PER_CHOSEN_TABLE: usize = 20;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The trace from before
    old: PathBuf,
    /// The trace from after
    #[arg(required_unless_present = "old_part")]
    new: Option<PathBuf>,
    /// Compare a span or a range, as in 'ProfilerStep#4' or 1s..2s, with that of --new
    #[arg(long = "old", value_name = "WHAT", requires = "new_part")]
    old_part: Option<String>,
    /// The span or the range from after, in the same file unless two are named
    #[arg(long = "new", value_name = "WHAT", requires = "old_part")]
    new_part: Option<String>,
    #[command(flatten)]
    scope: Scope,
    /// Compare only these tables [default: all but threads, snapshot, requests, functions and gaps]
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
    context.check_inputs(&Vec::from_iter([&arguments.old].into_iter().chain(&arguments.new)))?;
    let is_wanted = |table: &TableKind| match arguments.by[..] {
        [] => *table != TableKind::Threads && table.can_be_grouped(),
        _ => arguments.by.contains(table),
    };
    let tables: Vec<TableKind> = TableKind::ALL.into_iter().filter(is_wanted).collect();
    let load = |path: &Path| {
        context.close_unused();
        let scoped = arguments.scope.load(context, &[path.into()], Coverage::default());
        scoped.inspect(|scoped| context.warn(path, &scoped.trace.warnings))
    };
    let add_up = |path: &Path, scoped: &Scoped, part: &Option<String>| -> anyhow::Result<_> {
        let (trace, range) = (&scoped.trace, part_range(context, path, scoped, part.as_deref())?);
        let totals =
            context.job(path, "adding up", |progress| TableTotals::new(trace, &tables, range, progress))?;
        Ok((ComparedFile::new(path, trace, range), totals))
    };
    let first = load(&arguments.old)?;
    let (old, before) = add_up(&arguments.old, &first, &arguments.old_part)?;
    let (new, after) = match &arguments.new {
        Some(path) => {
            // Only one trace is open at a time, so that each has the whole memory budget.
            drop(first);
            add_up(path, &load(path)?, &arguments.new_part)?
        }
        None => add_up(&arguments.old, &first, &arguments.new_part)?,
    };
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

/// The range that `--old` or `--new` means.
fn part_range(
    context: &Context,
    path: &Path,
    Scoped { trace, range, .. }: &Scoped,
    part: Option<&str>,
) -> anyhow::Result<TimeRange> {
    match part {
        None => Ok(*range),
        Some(typed) if typed.contains("..") && !typed.contains("...") => {
            Ok(when::parse_range(typed, trace.meta()).map_err(UsageError::about(path))?)
        }
        Some(typed) => scope::span_range(context, path, trace, typed, *range),
    }
}
