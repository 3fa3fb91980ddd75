//! `--quick` and `--whole`: how much of the file is read for a range.

use crate::engine::Trace;
use crate::model::text;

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

/// What the output has to say if `--quick` left a part of the file unread.
pub fn caveat(trace: &Trace) -> Option<String> {
    let (read, all) = (text::count(trace.batches_decoded()), text::count(trace.inputs.batches()));
    trace.is_partial().then(|| {
        format!(
            "--quick read only the {read} of {all} batches around the range, so what began earlier is cut \
             or unseen. --whole reads everything."
        )
    })
}
