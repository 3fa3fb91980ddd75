//! The command line: parses arguments, runs an analysis, and hands the result to `report`.
//!
//! | Files | Hold |
//! |---|---|
//! | `status`, `interrupt`, `error` | Progress and messages on standard error, Ctrl-C, and exit statuses |
//! | `size`, `choices`, `coverage`, `global` | Arguments that several commands have |
//! | `context` | The settled options, and opening a file with progress shown |
//! | `destination` | `-o` and `--force` |
//! | `summary`, `top`, `why` and the rest | One command each: its arguments and its `run` |
//! | `args` | The commands put together |
//!
//! The invariant: a command whose input changed while it was read fails, whatever it has printed.

mod args;
mod choices;
mod completions;
mod context;
mod coverage;
mod cut;
mod destination;
mod diff;
mod error;
mod events;
mod export;
mod files;
mod global;
mod info;
mod interrupt;
mod man;
mod render;
mod scope;
mod size;
mod spans;
mod status;
mod summary;
mod threads;
mod top;
mod view;
mod why;

use std::process::ExitCode;

use args::{Arguments, Command};
use clap::CommandFactory;
use context::Context;

pub fn main() -> ExitCode {
    match run(Arguments::from_command_line()) {
        Ok(status) => status,
        Err(error) if status::is_stdout_closed() || destination::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => ExitCode::from(error::report(&error)),
    }
}

fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    crate::source::survive_file_size_limit();
    let context = Context::new(arguments.global)?;
    if arguments.command.is_some() {
        arguments.view.refuse_before_command()?;
        // Small jobs run on this thread, and unlike in the viewer it has no keys to answer.
        crate::source::lower_thread_priority();
    }
    let result = match arguments.command {
        Some(Command::Summary(arguments)) => summary::run(&arguments, &context),
        Some(Command::Events(arguments)) => events::run(&arguments, &context),
        Some(Command::Export(arguments)) => export::run(&arguments, &context),
        Some(Command::Cut(arguments)) => cut::run(&arguments, &context),
        Some(Command::Top(arguments)) => top::run(&arguments, &context),
        Some(Command::Spans(arguments)) => spans::run(&arguments, &context),
        Some(Command::Threads(arguments)) => threads::run(&arguments, &context),
        Some(Command::Why(arguments)) => why::run(&arguments, &context),
        Some(Command::Diff(arguments)) => diff::run(&arguments, &context),
        Some(Command::Info(arguments)) => info::run(&arguments, &context),
        Some(Command::Completions(arguments)) => completions::run(&arguments, Arguments::command(), &context),
        Some(Command::Man) => man::run(Arguments::command(), &context),
        Some(Command::Render(arguments)) => render::run(&arguments, &context),
        None => view::run(&arguments.view, &context),
    };
    context.verify(|_| true)?;
    result
}
