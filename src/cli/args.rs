//! The arguments that commands share. Each command's own are in its file.

use std::path::PathBuf;

use super::UsageError;
use crate::analysis::when::{self, When};
use crate::formats::Index;
use crate::model::TimeRange;

#[derive(Debug, clap::Parser)]
#[command(version, about)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Say what stands out in each file, then give its totals
    Summary(super::summary::Arguments),
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Global {
    /// When to use colour; `auto` honours NO_COLOR
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    pub color: clap::ColorChoice,
    /// Draw with ASCII characters only
    #[arg(long, global = true)]
    pub ascii: bool,
    /// How many threads to work on
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<std::num::NonZeroUsize>,
    /// Name kernel addresses from this kallsyms or System.map file
    #[arg(long, global = true, value_name = "FILE")]
    pub symbols: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct RangeArguments {
    /// Start here: 1.5s, 250ms, 80us, 1m30s, 25%, or a time of day such as 14:03:07.250
    #[arg(long, value_name = "T")]
    pub from: Option<When>,
    /// End here
    #[arg(long, value_name = "T")]
    pub to: Option<When>,
}

impl RangeArguments {
    pub fn resolve(self, index: &Index) -> Result<TimeRange, UsageError> {
        when::resolve_range(self.from, self.to, index).map_err(UsageError)
    }
}
