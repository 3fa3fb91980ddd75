//! `--quick` and `--whole`: how much of the file is read for a range.

/// The default reads all of it, and so is exact.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Coverage {
    /// Read only the part of a Go trace around the range. Faster, but misses what began earlier
    #[arg(long, overrides_with = "whole")]
    pub quick: bool,
    /// Read the whole file, so that a range is exact [default]
    #[arg(long, overrides_with = "quick")]
    whole: bool,
}
