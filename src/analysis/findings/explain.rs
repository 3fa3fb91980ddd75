//! `why`, with the findings' guess at who holds up a wait that never ends.

use super::context::Context;
use super::evidence::{Budget, Evidence};
use super::holder;
use crate::analysis::why::{self, Explanation, LikelyHolder};
use crate::engine::Trace;
use crate::model::{Flags, Progress, Result, Span, TimeRange};

/// Like [`why::explain`], and names the likely holder if the span is stuck.
pub fn explain(trace: &Trace, span: Span, progress: &Progress) -> Result<Explanation> {
    let mut explanation = why::explain(trace, span, progress)?;
    if let Some(stuck) = &mut explanation.stuck {
        stuck.holder = likely_holder(trace.unfiltered(), stuck.wait, progress)?;
    }
    Ok(explanation)
}

fn likely_holder(trace: &Trace, wait: Span, progress: &Progress) -> Result<Option<LikelyHolder>> {
    let context = Context::new(trace, TimeRange::ALL, None, progress)?;
    let Some(place) = context.places.get(&wait).filter(|place| place.wait.may_have_holder()) else {
        return Ok(None);
    };
    let never_ends = |other: &&Span| other.flags.contains(Flags::MISSING_END);
    let first = place.stats.worst().iter().find(never_ends).unwrap_or(&wait);
    let window = Evidence::new(&context, Budget::default()).window(first.range())?;
    let holder = holder::guess(&context, &window, first, place.wait);
    Ok(holder.map(|holder| LikelyHolder {
        track: holder.track,
        state: holder.state,
        stack: holder.culprit.stack(),
    }))
}
