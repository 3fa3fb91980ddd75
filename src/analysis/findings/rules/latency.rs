//! One thread is woken, but gets a processor far later than threads usually do.

use super::rule::{Estimate, Rule};
use crate::analysis::findings::context::{Context, by_length, total, usual};
use crate::analysis::findings::culprit::Culprit;
use crate::analysis::findings::draft::{Depth, Draft, MILLISECOND, NOTICEABLE};
use crate::analysis::findings::evidence::Evidence;
use crate::analysis::findings::finding::{FindingKind, Severity};
use crate::analysis::why::ran_instead;
use crate::model::text::duration;
use crate::model::{Flags, Kind, Nanos, Result, Span};

/// How many times the 95th percentile a wait must be.
const FAR: Nanos = 5;
/// From this length it is `medium`, if other threads had the processor for half of it.
const LATE: Nanos = 50 * MILLISECOND;
/// How many of those threads are named.
const MAX_NAMED: usize = 2;

pub struct Latency {
    longest: Span,
    usual: Nanos,
}

fn is_wake_up(span: &Span) -> bool {
    span.kind == Kind::Runnable
        && span.stack.is_none()
        && !span.flags.intersects(Flags::UNFINISHED | Flags::YIELDED)
}

impl Rule for Latency {
    fn candidates(context: &Context) -> Result<Vec<Self>> {
        let longest = context.longest(Kind::Runnable).filter(is_wake_up).min_by_key(by_length);
        let normal = context.trace.tally.sum(|kind| kind == Kind::Runnable);
        let least = NOTICEABLE.max(normal.quantile(0.95).saturating_mul(FAR));
        let outlier = longest.filter(|wait| wait.duration() >= least).zip(usual(&normal));
        Ok(Vec::from_iter(outlier.map(|(longest, usual)| Self { longest, usual })))
    }

    fn estimate(&self) -> Estimate {
        let harm = self.longest.duration();
        Estimate { severity: if harm >= LATE { Severity::Medium } else { Severity::Low }, harm }
    }

    fn examine(&self, context: &Context, evidence: &mut Evidence) -> Result<Option<Draft>> {
        let (trace, wait) = (context.trace, self.longest);
        // The window takes in the run that ends the wait.
        let window = evidence.window(wait.range().padded(1))?;
        let (who, processor) = (context.who(wait.track), trace.meta().vocabulary.processor);
        let (time, usual) = (duration(wait.duration()), duration(self.usual));
        let title = format!("{who} waited {time} for a {processor}, against the usual {usual}");
        let mut draft = Draft::new(FindingKind::Latency, self.estimate().severity, wait.range(), title);
        draft.show(wait);
        let mut rivals = ran_instead(&window.timelines, &wait);
        rivals.truncate(MAX_NAMED);
        for rival in &rivals {
            let (who, processor) = (context.who(rival.longest.track), rival.longest.processor());
            let processor = processor.map_or_else(|| "it".into(), |processor| context.who(processor));
            draft.detail(format!("{who} had {processor} for {} of that.", duration(rival.time)));
            draft.tracks.push(rival.longest.track);
        }
        let is_explained = total(rivals.iter().map(|rival| rival.time)) >= wait.duration() / 2;
        let run = rivals.first().map(|rival| rival.longest).filter(|_| is_explained);
        draft.culprit = run.and_then(|run| {
            Culprit::shared_by(trace, [(run.stack, 1)]).or(Culprit::thread(trace, run.track))
        });
        // A scheduler inside the process preempts within milliseconds, so there it follows from something else.
        if draft.culprit.is_none() || context.has_own_scheduler() {
            draft.depth = Depth::Symptom;
            draft.at_most(Severity::Low);
        }
        Ok(Some(draft))
    }
}
