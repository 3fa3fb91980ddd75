//! `tracedive completions`.

use std::io::Write;
use std::process::ExitCode;

use super::context::Context;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The shell to write them for
    shell: clap_complete::Shell,
}

pub fn run(arguments: &Arguments, mut program: clap::Command, context: &Context) -> anyhow::Result<ExitCode> {
    // The generator panics if a write fails, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut program, "tracedive", &mut script);
    let mut output = context.output();
    output.write_all(&script)?;
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}
