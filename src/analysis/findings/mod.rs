//! What went wrong in a trace, when, and which code did it.

mod finding;

pub use finding::{Finding, Severity};

use crate::engine::Trace;
use crate::model::{Progress, Result, TimeRange};

/// What stands out in `range`, worst first.
pub fn find(_trace: &Trace, _range: TimeRange, progress: &Progress) -> Result<Vec<Finding>> {
    progress.check()?;
    Ok(Vec::new())
}
