//! `tracedive why`.

use std::io::Write;
use std::process::ExitCode;

use super::context::Context;
use super::coverage::Coverage;
use super::error::UsageError;
use super::files::Files;
use super::scope::{Scope, Scoped};
use crate::analysis::{findings, select, why};
use crate::query::when::{self, When};
use crate::report;
use crate::report::file::quick_caveat;
use crate::report::why::WhyJson;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    files: Files,
    /// A task, region or span by name, a reason for waiting, a thread or a function: order, sync.Mutex, g41
    #[arg(long, value_name = "WHAT")]
    select: String,
    /// Take the one at this time, not the slowest
    #[arg(long, value_name = "T")]
    at: Option<When>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    coverage: Coverage,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    let (file, select) = (&arguments.files.label(), &arguments.select);
    if arguments.at.is_some() && context.has_range() {
        return Err(UsageError("give either --at, or --from and --to".into()).into());
    }
    let Scoped { trace, range, .. } =
        arguments.scope.load(context, &arguments.files.paths, arguments.coverage)?;
    let usage_error = UsageError::about(file);
    let at = arguments.at.map(|at| at.resolve(trace.meta())).transpose().map_err(&usage_error)?;
    let selected = select::resolve(&trace, select).map_err(&usage_error)?;
    let Some(span) =
        context.job(file, "searching", |progress| why::choose(&trace, selected, range, at, progress))?
    else {
        let place = at.map_or("in that range".into(), |at| format!("at {}", when::exact(at)));
        let advice = "without --at, --where, --from and --to the slowest is taken";
        return Err(usage_error(format!("`{select}` has no span {place}; {advice}")).into());
    };
    let explanation =
        context.job(file, "explaining", |progress| findings::explain(&trace, span, progress))?;
    let mut output = context.output();
    if arguments.json {
        output.json(&WhyJson::new(file, &trace, range, &explanation))?;
    } else {
        output.caveat(quick_caveat(&trace))?;
        report::why::rows(&trace, &explanation).iter().try_for_each(|row| output.line(&row.line))?;
    }
    output.flush()?;
    context.warn(file, &trace.warnings);
    Ok(ExitCode::SUCCESS)
}
