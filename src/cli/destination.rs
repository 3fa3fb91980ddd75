//! Where `export` and `cut` write.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::Context as _;

use super::context::Context;
use super::interrupt;
use crate::export::{self, Content, Destination, Output, Plan};
use crate::model::Error;

#[derive(Debug, clap::Args)]
pub struct OutputArguments {
    /// Write here, gzipped if it ends in .gz; `-` is standard output [default: a free numbered name]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Replace OUT if it exists
    #[arg(long)]
    force: bool,
}

impl OutputArguments {
    pub fn name(&self) -> Option<&Path> {
        self.output.as_deref()
    }

    /// Call it before reading `input`, so that a refusal comes at once and wastes no piped capture.
    pub fn plan(&self, input: &Path, content: Content, extension: &str) -> anyhow::Result<Plan> {
        let destination = match &self.output {
            Some(path) => Destination::Named { path, force: self.force },
            None => Destination::Numbered { extension },
        };
        Ok(Plan::new(destination, content, input)?)
    }

    /// Keeps what `write` wrote only if it succeeds, and prints the name if it was chosen here.
    pub fn write<T>(
        &self,
        plan: Plan,
        context: &Context,
        write: impl FnOnce(&mut Output) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        export::remove_unfinished_on_signals().context("cannot watch for signals")?;
        interrupt::leave_to_other_handler();
        let mut output = plan.create()?;
        // `write` names the input in its errors, so a failure of the output is reported in their place.
        let result = write(&mut output).map_err(|error| output.take_failure().map_or(error, Into::into))?;
        if let Some(name) = output.finish()?.filter(|_| self.output.is_none()) {
            let mut stdout = context.output();
            writeln!(stdout, "{}", name.display())?;
            stdout.flush()?;
        }
        Ok(result)
    }
}

/// Whether the output was a pipe that its reader has closed.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Io { cause, .. }) if cause.kind() == ErrorKind::BrokenPipe)
}
