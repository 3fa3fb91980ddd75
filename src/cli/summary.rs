//! `tracedive summary`: what stands out in each file, and its totals.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context as _;

use super::choices::one_of;
use super::context::Context;
use super::coverage::Coverage;
use super::error::{self, UsageError};
use super::status;
use crate::analysis::findings::{self, Settings, Severity};
use crate::analysis::snapshot::Snapshot;
use crate::engine::{Location, Options};
use crate::model::Kind;
use crate::report::Output;
use crate::report::summary::{self, Ranking, Summary};

/// What reading a file is taken to need: this much, and a few times its size, up to the whole budget.
const MEMORY_PER_FILE: usize = 12 << 20;
const MEMORY_PER_BYTE: usize = 4;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The traces. Several are read in parallel, and ranked at the end
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Take the files as one trace, on one clock
    #[arg(long)]
    merge: bool,
    /// Print one line of JSON for each file
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    coverage: Coverage,
    /// Judge against this healthy trace of the same program, for trouble that lasts throughout
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Exit with status 3 if there is a finding this severe, or worse
    #[arg(long, value_name = "SEVERITY", value_parser = one_of(Severity::ALL, Severity::name))]
    fail_on: Option<Severity>,
}

impl Arguments {
    fn has_several_reports(&self) -> bool {
        self.files.len() > 1 && !self.merge
    }
}

fn summarize<'a>(
    path: &'a Path,
    location: Location,
    coverage: Coverage,
    options: &Options,
    context: &Context,
) -> anyhow::Result<Summary<'a>> {
    let inputs = context.open(path, location, options)?;
    let (trace, range) = context.replay(path, &inputs, coverage)?;
    let totals = context.job(path, "adding up", |progress| trace.totals(range, progress))?;
    let settings =
        Settings { baseline: context.baseline.get().map(|baseline| &**baseline), ..Settings::default() };
    let findings =
        context.job(path, "examining", |progress| findings::find(&trace, range, settings, progress))?;
    let snapshot = match trace.tally.has(Kind::is_wait) {
        true => Some(context.job(path, "looking", |progress| Snapshot::at(&trace, range.end, progress))?),
        false => None,
    };
    Ok(Summary { path, trace, range, totals, findings, snapshot })
}

fn print(summary: &Summary, arguments: &Arguments, output: &mut Output) -> io::Result<()> {
    if arguments.json {
        output.json(summary)?;
    } else {
        summary::print(summary, output)?;
        if arguments.has_several_reports() {
            output.blank()?;
        }
    }
    output.flush()
}

/// What the viewer prints when it has no terminal to draw on.
pub fn run_for_viewer(path: &Path, location: Location, context: &Context) -> anyhow::Result<ExitCode> {
    let mut output = context.output();
    summary::print(&summarize(path, location, Coverage::default(), &context.options, context)?, &mut output)?;
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}

pub fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    let files = &arguments.files;
    context.check_inputs(files)?;
    if arguments.coverage.quick && arguments.fail_on.is_some() {
        let cause = "--fail-on does not go with --quick, which can miss a stall that began before the range";
        return Err(UsageError(cause.into()).into());
    }
    context.load_baseline(arguments.baseline.as_deref())?;
    let mut output = context.output();
    let mut ranking = Ranking::default();
    let mut failure = None;
    // The status of --fail-on must not depend on whether the report is read to its end.
    let ignore_closed_pipe = |printed: io::Result<()>| {
        printed.or_else(|error| match arguments.fail_on.is_some() && status::is_stdout_closed() {
            true => Ok(()),
            false => Err(error),
        })
    };
    let label = super::files::label(files);
    summarize_in_order(arguments, &label, context, |path, result| {
        match result {
            Ok(summary) => {
                ignore_closed_pipe(print(&summary, arguments, &mut output))?;
                ranking.add(path, summary.findings.into_iter().next());
            }
            Err(error) => {
                failure = failure.into_iter().chain([error::report(&error)]).min();
                ranking.add_unread(path, &error);
            }
        }
        context.close_unused();
        Ok(())
    })?;
    let has_matched = arguments.fail_on.is_some_and(|threshold| ranking.worst() >= Some(threshold));
    if arguments.has_several_reports() && !arguments.json {
        ignore_closed_pipe(ranking.print(&mut output).and_then(|()| output.flush()))?;
    }
    Ok(ExitCode::from(if has_matched { 3 } else { failure.unwrap_or(0) }))
}

/// Hands over each file's summary in the order of the arguments. Small files are read side by side,
/// as many as fit the memory budget; a large one keeps every worker busy by itself.
fn summarize_in_order<'a>(
    arguments: &'a Arguments,
    merged_label: &'a Path,
    context: &Context,
    mut take: impl FnMut(&'a Path, anyhow::Result<Summary<'a>>) -> io::Result<()>,
) -> anyhow::Result<()> {
    if arguments.merge {
        let location = context.locate(&arguments.files);
        return Ok(take(
            merged_label,
            summarize(merged_label, location, arguments.coverage, &context.options, context),
        )?);
    }
    let budget = context.options.memory;
    let memory_for = |path: &Path| match path.metadata() {
        Ok(file) if file.is_file() && arguments.files.len() > 1 => {
            (file.len() as usize).saturating_mul(MEMORY_PER_BYTE).saturating_add(MEMORY_PER_FILE).min(budget)
        }
        _ => budget,
    };
    let summarize_within = |path: &'a Path, memory| {
        let options = Options { memory, ..context.options.clone() };
        summarize(path, context.locate(&[path.into()]), arguments.coverage, &options, context)
    };
    std::thread::scope(|scope| {
        let mut waiting = arguments.files.iter().map(|path| (path.as_path(), memory_for(path))).peekable();
        let (mut reading, mut free) = (VecDeque::new(), budget);
        loop {
            let has_worker = reading.len() < rayon::current_num_threads();
            if let Some((path, memory)) = waiting.next_if(|&(_, memory)| has_worker && memory <= free) {
                if memory == budget {
                    // It is alone anyway. On this thread, a Ctrl-C that ends a pipe's writer is
                    // handled before the end of the pipe is seen.
                    take(path, summarize_within(path, memory))?;
                    continue;
                }
                let thread =
                    std::thread::Builder::new().spawn_scoped(scope, move || summarize_within(path, memory));
                reading.push_back((path, memory, thread.context("cannot start a thread")?));
                free -= memory;
            } else if let Some((path, memory, thread)) = reading.pop_front() {
                take(path, thread.join().unwrap_or_else(|panic| resume_unwind(panic)))?;
                free += memory;
            } else {
                return Ok(());
            }
        }
    })
}
