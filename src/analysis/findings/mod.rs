//! What went wrong in a trace, when, and which code did it.
//!
//! The analysis starts from work that was held up, looks for the cause from the outside in (the host,
//! then the processors and the collector, then whoever held the others up), and ranks by harm.
//! docs/findings.md tells the reasoning at length.
//!
//! | File | Job |
//! |---|---|
//! | `finding`, `draft` | A [`Finding`], and what a rule hands in before findings are weighed together |
//! | `context`, `baseline` | The range in question, and what is usual in this trace or in a healthy one |
//! | `levels`, `episodes` | A quantity over time, and stretches of trouble |
//! | `evidence` | Reading parts of the file again, within a [`Budget`] |
//! | `culprit`, `cause`, `holder` | The function to look at, by the critical path or by a guess |
//! | `rules` | One type for each sort of trouble |
//! | `no_cpu`, `together` | What only a runtime's input and the kernel's show together. The rules see one input at a time |
//! | `merge` | One finding for one cause, and their order |
//! | `explain` | Lends the guess at a holder to `why` |
//!
//! The invariant: rules go by kinds, roles and purposes. None looks inside a name or knows a format.

mod baseline;
mod cause;
mod context;
mod culprit;
mod draft;
mod episodes;
mod evidence;
mod explain;
mod finding;
mod holder;
mod levels;
mod merge;
mod no_cpu;
mod rules;
mod together;

pub use baseline::Baseline;
pub use evidence::Budget;
pub use explain::explain;
pub use finding::{Finding, FindingKind, Severity};

use std::collections::BTreeMap;

use crate::engine::Trace;
use crate::model::{Progress, Result, TimeRange};
use context::Context;
use draft::Draft;
use evidence::Evidence;

/// What to judge a trace against, and how much of it to read again.
#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    /// Without one, what is usual is judged from all that was replayed of the trace itself.
    pub baseline: Option<&'a Baseline>,
    pub budget: Budget,
}

/// What stands out in `range`, worst first.
pub fn find(
    trace: &Trace,
    range: TimeRange,
    settings: Settings,
    progress: &Progress,
) -> Result<Vec<Finding>> {
    let mut by_input = BTreeMap::new();
    for placed in trace.inputs.list().iter().filter(|placed| placed.extent().touches(range)) {
        let (input, has_others) = (placed.placement.input, trace.inputs.list().len() > 1);
        let alone = has_others.then(|| trace.of_input(input, progress)).transpose()?;
        let context = Context::new(alone.as_ref().unwrap_or(trace), range, settings.baseline, progress)?;
        let mut drafts = examine(&Context { whole: trace, ..context }, settings.budget)?;
        if let Some(baseline) = settings.baseline {
            drafts.iter_mut().for_each(|draft| baseline.discount(alone.as_ref().unwrap_or(trace), draft));
        }
        drafts
            .iter_mut()
            .for_each(|draft| draft.input = Some(input).filter(|_| trace.inputs.files.len() > 1));
        by_input.insert(input, drafts);
    }
    let related = together::related(trace, by_input, range, progress)?;
    Ok(merge::by_cause(trace, related).into_iter().map(|draft| draft.finish(trace)).collect())
}

/// Learns what is normal from a healthy trace, which need not be kept afterwards.
pub fn baseline(healthy: &Trace, progress: &Progress) -> Result<Baseline> {
    let context = Context::new(healthy, TimeRange::ALL, None, progress)?;
    Ok(Baseline::new(healthy, &context.places, &examine(&context, Budget::default())?))
}

fn examine(context: &Context, budget: Budget) -> Result<Vec<Draft>> {
    let mut evidence = Evidence::new(context, budget);
    let mut drafts = Vec::new();
    for candidate in rules::candidates(context)? {
        evidence.set_stakes(candidate.estimate().severity);
        drafts.extend(candidate.examine(context, &mut evidence)?);
    }
    drafts.retain(|draft| draft.range.overlaps(context.range));
    Ok(drafts)
}
