//! The arguments that commands share. Each command's own are in its file.

use std::path::{Path, PathBuf};

use clap::error::{ContextKind, ErrorKind};
use clap::{Args, Parser, Subcommand};

use super::size;
use crate::analysis::when::When;

const USAGE: &str = "\
tracedive [OPTIONS] <FILE>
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
#[command(arg_required_else_help = true, subcommand_negates_reqs = true)]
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
        Self::try_parse().unwrap_or_else(|error| match error.kind() {
            ErrorKind::UnknownArgument => misspelt_command().unwrap_or(error).exit(),
            _ => error.exit(),
        })
    }
}

/// A misspelt command passes for the viewer's file, and the next argument gets the blame.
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

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Global {
    /// Start here: 1.5s, 250ms, 80us, 1m30s, 25%, 14:03:07.250, a date and time, or the file's own timestamp
    #[arg(long, global = true, value_name = "T")]
    pub from: Option<When>,
    /// End here
    #[arg(long, global = true, value_name = "T")]
    pub to: Option<When>,
    /// When to use colour; `auto` honours NO_COLOR
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    pub color: clap::ColorChoice,
    /// Draw with ASCII characters only, as when the locale is not UTF-8
    #[arg(long, global = true)]
    pub ascii: bool,
    /// The memory to keep within
    #[arg(long, global = true, value_name = "SIZE", default_value = "150M", value_parser = size::memory)]
    pub memory: u64,
    /// How many threads to work on [default: as many as the cores and the memory allow]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=512))]
    pub threads: Option<u16>,
    /// Keep what arrives on a pipe in this new file, unpacked
    #[arg(long, global = true, value_name = "FILE")]
    pub save: Option<PathBuf>,
    /// The largest temporary file: a pipe, an unpacked file, or spans that do not fit in memory
    #[arg(long, global = true, value_name = "SIZE", default_value = "8G", value_parser = size::bytes)]
    pub spool_limit: u64,
    /// Name kernel addresses from this kallsyms or System.map file
    #[arg(long, global = true, value_name = "FILE")]
    pub symbols: Option<PathBuf>,
}
