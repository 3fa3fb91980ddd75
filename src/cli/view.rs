//! `tracedive FILE` and `tracedive --demo`: the interactive viewer.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use super::context::Context;
use super::error::UsageError;
use super::files;
use super::scope::Scope;
use super::summary;
use crate::engine::Location;
use crate::report::file::file_name;
use crate::tui::loading::{DEMO, DEMO_NAME, Failure, Launch};
use crate::tui::run::interact;

/// What to open, and where.
#[derive(Debug, clap::Args)]
pub struct OpenArguments {
    /// The trace to open. Several files, or those in a folder, are put on one clock
    #[arg(value_name = "FILE", required_unless_present = "demo")]
    files: Vec<PathBuf>,
    /// Open a small Go trace that is built in
    #[arg(long, conflicts_with = "files")]
    demo: bool,
    /// Select a lane (g41, a thread's id or name), or the longest span of a name
    #[arg(long, value_name = "WHAT")]
    select: Option<String>,
    #[command(flatten)]
    scope: Scope,
    /// Judge findings against this healthy trace of the same program
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    opening: OpenArguments,
    /// Use the mouse: the wheel zooms, a click selects, a drag marks
    #[arg(long)]
    mouse: bool,
}

impl Arguments {
    pub fn has_several_files(&self) -> bool {
        self.opening.files.len() > 1
    }

    /// Refuses the viewer's arguments in front of a command, which would otherwise ignore them.
    pub fn refuse_before_command(&self) -> Result<(), UsageError> {
        let OpenArguments { files, demo, select, baseline, .. } = &self.opening;
        let has_option = select.is_some() || baseline.is_some() || self.opening.has_scope() || self.mouse;
        if !files.is_empty() || *demo || has_option {
            return Err(UsageError("put the command first, as in `tracedive why FILE --select g41`".into()));
        }
        Ok(())
    }
}

impl OpenArguments {
    /// Reads the baseline, if there is one.
    pub fn launch(&self, context: &Context) -> anyhow::Result<Launch> {
        context.check_inputs(&self.files)?;
        context.load_baseline(self.baseline.as_deref())?;
        Ok(Launch {
            inputs: self.files.clone(),
            capture: context.capture(),
            options: context.options.clone(),
            from: context.from,
            to: context.to,
            select: self.select.clone(),
            query: self.scope.query.clone(),
            within: self.scope.within.clone(),
            large_export_bytes: None,
            holds_index: std::env::var_os("TRACEDIVE_HOLD_INDEX").is_some(),
            baseline: context.baseline.get().cloned(),
        })
    }

    pub fn explain(&self, failure: Failure) -> anyhow::Error {
        match failure {
            Failure::Usage(cause) => UsageError(cause).into(),
            Failure::File(cause) => anyhow::anyhow!("{}: {cause}", file_name(&self.label())),
            Failure::Terminal(cause) => anyhow::Error::from(cause).context("cannot use the terminal"),
        }
    }

    fn has_scope(&self) -> bool {
        !self.scope.query.is_empty() || self.scope.within.is_some()
    }

    fn label(&self) -> PathBuf {
        if self.demo { DEMO_NAME.into() } else { files::label(&self.files) }
    }
}

pub fn run(Arguments { opening, mouse }: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    if !io::stdout().is_terminal() || std::env::var_os("TERM").is_some_and(|term| term == "dumb") {
        if opening.has_scope() {
            let cause =
                "without a terminal, --where and --within need a command such as top, spans or render";
            return Err(UsageError(cause.into()).into());
        }
        context.check_inputs(&opening.files)?;
        context.load_baseline(opening.baseline.as_deref())?;
        let location = if opening.demo { Location::Bytes(DEMO) } else { context.locate(&opening.files) };
        return summary::run_for_viewer(&opening.label(), location, context);
    }
    let status = interact(opening.launch(context)?, context.look, *mouse)
        .map_err(|failure| opening.explain(failure))?;
    Ok(ExitCode::from(status))
}
