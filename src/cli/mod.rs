//! Arguments, and one file for each command.

mod args;
mod choices;
mod completions;
mod context;
mod coverage;
mod cut;
mod destination;
mod diff;
mod events;
mod export;
mod identity;
mod info;
mod interrupt;
mod man;
mod output;
mod render;
mod size;
mod status;
mod summary;
mod top;
mod view;
mod why;

use std::process::ExitCode;

use args::{Arguments, Command};
use context::{Context, UsageError};

pub fn main() -> ExitCode {
    match run(Arguments::from_command_line()) {
        Ok(status) => status,
        Err(error) if status::reader_has_left() || destination::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => ExitCode::from(report(&error)),
    }
}

/// Tells the user, and returns the exit status that the error calls for.
fn report(error: &anyhow::Error) -> u8 {
    status::say(&format!("{error:#}"));
    if error.is::<UsageError>() { 2 } else { 1 }
}

fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    crate::source::survive_file_size_limit();
    let context = Context::new(arguments.global)?;
    if arguments.command.is_some() {
        arguments.view.refuse_before_command()?;
        // No keyboard waits on this thread, and small jobs run on it.
        crate::source::lower_thread_priority();
    }
    let result = match arguments.command {
        Some(Command::Summary(arguments)) => summary::run(&arguments, &context),
        Some(Command::Events(arguments)) => events::run(&arguments, &context),
        Some(Command::Export(arguments)) => export::run(&arguments, &context),
        Some(Command::Cut(arguments)) => cut::run(&arguments, &context),
        Some(Command::Top(arguments)) => top::run(&arguments, &context),
        Some(Command::Why(arguments)) => why::run(&arguments, &context),
        Some(Command::Diff(arguments)) => diff::run(&arguments, &context),
        Some(Command::Info(arguments)) => info::run(&arguments, &context),
        Some(Command::Completions(arguments)) => completions::run(&arguments, &context),
        Some(Command::Man) => man::run(&context),
        Some(Command::Render(arguments)) => render::run(&arguments, &context),
        None => view::run(&arguments.view, &context),
    };
    context.verify(|_| true)?;
    result
}
