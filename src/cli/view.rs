//! `tracedive FILE` and `tracedive --demo`: the interactive viewer.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::context::Context;
use super::error::UsageError;
use super::scope::Scope;
use super::summary;
use crate::engine::Location;
use crate::report::file::file_name;
use crate::tui::loading::{DEMO, DEMO_NAME, Failure, Launch};
use crate::tui::run::interact;

/// What to open, and where.
#[derive(Debug, clap::Args)]
pub struct OpenArguments {
    /// The trace to open
    #[arg(value_name = "FILE", required_unless_present = "demo")]
    file: Option<PathBuf>,
    /// Open a small Go trace that is built in
    #[arg(long, conflicts_with = "file")]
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
    /// Refuses the viewer's arguments in front of a command, which would otherwise ignore them.
    pub fn refuse_before_command(&self) -> Result<(), UsageError> {
        let OpenArguments { file, demo, select, baseline, .. } = &self.opening;
        let has_option = select.is_some() || baseline.is_some() || self.opening.has_scope() || self.mouse;
        if file.is_some() || *demo || has_option {
            return Err(UsageError("put the command first, as in `tracedive why FILE --select g41`".into()));
        }
        Ok(())
    }
}

impl OpenArguments {
    /// Reads the baseline, if there is one.
    pub fn launch(&self, context: &Context) -> anyhow::Result<Launch> {
        context.load_baseline(self.baseline.as_deref())?;
        Ok(Launch {
            input: self.file.clone(),
            capture: context.capture(),
            options: context.options.clone(),
            from: context.from,
            to: context.to,
            select: self.select.clone(),
            query: self.scope.query.clone(),
            within: self.scope.within.clone(),
            large_export_bytes: None,
            baseline: context.baseline.get().cloned(),
        })
    }

    pub fn explain(&self, failure: Failure) -> anyhow::Error {
        match failure {
            Failure::Usage(cause) => UsageError(cause).into(),
            Failure::File(cause) => anyhow::anyhow!("{}: {cause}", file_name(self.path())),
            Failure::Terminal(cause) => anyhow::Error::from(cause).context("cannot use the terminal"),
        }
    }

    fn has_scope(&self) -> bool {
        !self.scope.query.is_empty() || self.scope.within.is_some()
    }

    fn path(&self) -> &Path {
        self.file.as_deref().unwrap_or(Path::new(DEMO_NAME))
    }
}

pub fn run(Arguments { opening, mouse }: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    if !io::stdout().is_terminal() || std::env::var_os("TERM").is_some_and(|term| term == "dumb") {
        if opening.has_scope() {
            let cause =
                "without a terminal, --where and --within need a command such as top, spans or render";
            return Err(UsageError(cause.into()).into());
        }
        context.load_baseline(opening.baseline.as_deref())?;
        let location =
            if opening.demo { Location::Bytes(DEMO) } else { context.locate(&[opening.path().into()]) };
        return summary::run_for_viewer(opening.path(), location, context);
    }
    let status = interact(opening.launch(context)?, context.look, *mouse)
        .map_err(|failure| opening.explain(failure))?;
    Ok(ExitCode::from(status))
}
