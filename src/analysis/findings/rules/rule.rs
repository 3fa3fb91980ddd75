//! What every rule does.

use crate::analysis::findings::context::Context;
use crate::analysis::findings::draft::Draft;
use crate::analysis::findings::evidence::Evidence;
use crate::analysis::findings::finding::Severity;
use crate::model::{Nanos, Result};

/// A sort of trouble. A value of the type is one candidate: something that the overview suggests.
pub trait Rule {
    /// Goes by the overview, and replays nothing.
    fn candidates(context: &Context) -> Result<Vec<Self>>
    where
        Self: Sized;

    /// What it may come to. The greatest estimates are the first to spend the budget for reading.
    fn estimate(&self) -> Estimate;

    /// Reads what it needs, and makes a finding of it or drops it.
    fn examine(&self, context: &Context, evidence: &mut Evidence) -> Result<Option<Draft>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Estimate {
    pub severity: Severity,
    /// For how long work was held up, summed over threads.
    pub harm: Nanos,
}
