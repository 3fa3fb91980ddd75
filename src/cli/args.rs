//! The whole command line. Each command's own arguments are in its file.

use std::path::Path;

use clap::error::{ContextKind, ErrorKind};
use clap::{Args, Parser, Subcommand};

use super::global::Global;

const USAGE: &str = "\
tracedive [OPTIONS] <FILE>...
       tracedive [OPTIONS] <COMMAND>";

const EXAMPLES: &str = "\
FILE may be gzip or zstd, a pipe, or - for standard input. Its format is told from its content.

Examples:
  tracedive --demo
  tracedive orders.trace
  curl -s 'localhost:6060/debug/pprof/trace?seconds=5' | tracedive - --save orders.trace
  tracedive summary *.trace --fail-on high

Exit status: 0 done, 1 a file could not be read or written, 2 wrong arguments, 3 --fail-on matched.";

#[derive(Debug, clap::Parser)]
#[command(version, about, max_term_width = 110, override_usage = USAGE, after_help = EXAMPLES)]
#[command(
    arg_required_else_help = true,
    subcommand_negates_reqs = true,
    subcommand_precedence_over_arg = true
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub view: super::view::Arguments,
    #[command(flatten)]
    pub global: Global,
}

impl Arguments {
    /// Exits with help or with an error where that is the answer.
    pub fn from_command_line() -> Self {
        let arguments = Self::try_parse().unwrap_or_else(|error| match error.kind() {
            ErrorKind::UnknownArgument => misspelt_command().unwrap_or(error).exit(),
            _ => error.exit(),
        });
        if let Some(error) = arguments.view.has_several_files().then(misspelt_command).flatten() {
            error.exit();
        }
        arguments
    }
}

/// clap takes a misspelt command for the first of the viewer's files. This finds the real error.
fn misspelt_command() -> Option<clap::Error> {
    let without_viewer = Command::augment_subcommands(Global::augment_args(clap::Command::new("tracedive")));
    let error = without_viewer.try_get_matches().err()?;
    let typed = error.get(ContextKind::InvalidSubcommand)?.to_string();
    (error.get(ContextKind::SuggestedSubcommand).is_some() && !Path::new(&typed).exists()).then_some(error)
}

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Say what stands out in each file, then give its totals
    Summary(super::summary::Arguments),
    /// Rank spans, threads, waits, system calls and more: count, total, p50, p99 and max
    Top(super::top::Arguments),
    /// List spans one by one, with their stacks and arguments
    Spans(super::spans::Arguments),
    /// Say who is where at one moment: how many threads or goroutines, and for how long
    #[command(visible_alias = "goroutines")]
    Threads(super::threads::Arguments),
    /// Say where the time of one slow span went, and who held it up
    Why(super::why::Arguments),
    /// Say what got slower or faster between two traces
    Diff(super::diff::Arguments),
    /// Show a file's format, size, batches and time range, without replaying it
    Info(super::info::Arguments),
    /// List the raw events in file order, with their byte offsets
    Events(super::events::Arguments),
    /// Write a range for Perfetto, pprof or flame-graph tools
    Export(super::export::Arguments),
    /// Write a smaller or an anonymous Go trace that Go's own tools open
    Cut(super::cut::Arguments),
    /// Print the viewer's screen as text, after some keys
    Render(super::render::Arguments),
    /// Print a completion script for a shell
    Completions(super::completions::Arguments),
    /// Print the manual page, as roff: try `tracedive man | man -l -`
    Man,
}
