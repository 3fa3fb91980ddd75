//! `tracedive threads`.

use std::io::Write;
use std::process::ExitCode;

use super::context::Context;
use super::coverage::Coverage;
use super::error::UsageError;
use super::files::Files;
use super::scope::{Scope, Scoped};
use crate::analysis::snapshot::Snapshot;
use crate::query::when::When;
use crate::report::threads;

const ROWS_IN_TEXT: usize = 20;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    files: Files,
    /// The moment to look at [default: the end of the range]
    #[arg(long, value_name = "T", conflicts_with = "within")]
    at: Option<When>,
    #[command(flatten)]
    scope: Scope,
    /// Print the stack below each row
    #[arg(long, conflicts_with = "json")]
    stacks: bool,
    /// Print at most this many rows; 0 is all [default: 20, but all with --json]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    let path = &arguments.files.label();
    if arguments.at.is_some() && context.has_range() {
        return Err(UsageError("give either --at, or --from and --to".into()).into());
    }
    let Scoped { trace, range, .. } =
        arguments.scope.load(context, &arguments.files.paths, Coverage::default())?;
    let at = arguments.at.map(|at| at.resolve(trace.meta())).transpose().map_err(UsageError::about(path))?;
    // A span is over at its end, so `--within` looks at its last moment.
    let last = if arguments.scope.within.is_some() { (range.end - 1).max(range.start) } else { range.end };
    let snapshot =
        context.job(path, "looking", |progress| Snapshot::at(&trace, at.unwrap_or(last), progress))?;
    let mut out = context.output();
    if arguments.json {
        threads::write_json(&mut out, path, &trace, range, &snapshot, arguments.limit.unwrap_or(0))?;
    } else {
        let limit = arguments.limit.unwrap_or(ROWS_IN_TEXT);
        threads::write_text(&mut out, &trace, &snapshot, limit, arguments.stacks)?;
    }
    out.flush()?;
    context.warn(path, &trace.warnings);
    Ok(ExitCode::SUCCESS)
}
