//! Writes a Go trace again, with fewer generations or with nothing private in it.
//!
//! | Files | Hold |
//! |---|---|
//! | `allow_list` | The frames and reasons that are public, because they come from Go itself |
//! | `placeholders` | What stands in for everything else |
//! | `output` | The destination, and how much of a damaged batch is kept |
//! | `strings` | A generation's new table of strings |
//! | `v1`, `v2` | The rewriting of each encoding |
//!
//! An anonymized trace is built from decoded events, and no text is ever copied into it: each comes from
//! the allow-list or is a placeholder. A batch that is cut short keeps its whole events. One that does not
//! decode is left out, since foreign text just before the damage may have passed for events.

mod allow_list;
mod output;
mod placeholders;
mod strings;
mod v1;
mod v2;

use std::io::Write;

use super::header::Version;
use super::trace::GoTrace;
use crate::model::{Error, Progress, Result, TimeRange, Warnings};
use output::Output;
pub use placeholders::Numberings;
use placeholders::Placeholders;

/// Writes the generations that cover `range`, anonymized if there are `numberings` for the placeholders.
/// Returns the time that they cover, and what was left out.
pub fn rewrite(
    trace: &GoTrace,
    range: TimeRange,
    mut numberings: Option<&mut Numberings>,
    out: &mut dyn Write,
    progress: &Progress,
) -> Result<(TimeRange, Warnings)> {
    let mut output = Output::new(out, trace, progress);
    let mut placeholders =
        numberings.as_deref_mut().map(|taken| Placeholders::new(trace.version.0, std::mem::take(taken)));
    let (generations, covered) = trace.generations_covering(range);
    match placeholders.as_mut() {
        placeholders if !trace.version.is_v1() => v2::write(trace, generations, placeholders, &mut output)?,
        Some(placeholders) if range.covers(covered) => v1::anonymize(trace, placeholders, &mut output)?,
        _ => {
            return Err(Error::Unsupported(format!(
                "a trace from before Go {} has no generations to cut at, and can only be anonymized whole; \
                 for a part of it, try `tracedive export --from T --to T`",
                Version::FIRST_V2
            )));
        }
    }
    if let Some((numberings, placeholders)) = numberings.zip(placeholders) {
        *numberings = placeholders.numberings;
    }
    Ok((covered, output.finish()?))
}
