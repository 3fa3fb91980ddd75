//! What went wrong in a trace, when, and which code did it.
//!
//! Each rule draws leads from the overview. The windows of the most promising are read in one pass,
//! each lead is examined against them, and findings that share a cause are merged.

mod accuse;
mod case;
mod episodes;
mod evidence;
mod finding;
mod levels;
mod merge;
mod rules;

pub use finding::{Finding, FindingKind, Severity};

use crate::engine::Trace;
use crate::model::{Progress, Result, TimeRange};
use case::Case;
use evidence::Evidence;

/// What stands out in `range`, worst first. What is usual is judged from all that was replayed.
pub fn find(trace: &Trace, range: TimeRange, progress: &Progress) -> Result<Vec<Finding>> {
    let case = Case::new(trace, range, progress)?;
    let leads = rules::leads(&case, progress)?;
    let evidence = Evidence::gather(&case, &leads, progress)?;
    let drafts =
        leads.iter().enumerate().filter_map(|(position, lead)| (lead.examine)(&evidence.scene(position)));
    Ok(merge::by_cause(drafts.filter(|draft| draft.finding.range.overlaps(case.range)).collect()))
}
