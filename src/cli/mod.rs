//! Arguments, and one file for each command.

mod args;
mod context;
mod summary;

use std::process::ExitCode;

use clap::Parser;

use args::{Arguments, Command};
use context::{Context, UsageError};

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    match run(arguments) {
        Ok(status) => status,
        Err(error) => {
            eprintln!("tracedive: {}", crate::model::text::printable(&format!("{error:#}")));
            ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
        }
    }
}

fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let context = Context::new(arguments.global)?;
    match arguments.command {
        Some(Command::Summary(arguments)) => summary::run(&arguments, &context),

        None => Err(UsageError("name a command".into()).into()),
    }
}
