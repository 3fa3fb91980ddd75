//! The options for every command.

use std::path::PathBuf;

use super::files::{self, Align};
use super::size;
use crate::model::Nanos;
use crate::query::when::When;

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
    /// Your own code: functions or files that start like this [default: $TRACEDIVE_OWN, or the main module]
    #[arg(long, global = true, value_name = "PREFIX", value_delimiter = ',')]
    pub own: Vec<String>,
    /// Name kernel addresses from this kallsyms or System.map file
    #[arg(long, global = true, value_name = "FILE")]
    pub symbols: Option<PathBuf>,
    /// How to put several files on one clock
    #[arg(long, global = true, value_name = "HOW", default_value = "auto")]
    pub align: Align,
    /// Move one of several files this much later, or with a minus earlier
    #[arg(long, global = true, value_name = "FILE=T", value_parser = files::parse_shift)]
    pub shift: Vec<(String, Nanos)>,
}
