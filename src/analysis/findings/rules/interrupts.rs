//! Interrupt handlers take far more of a processor than they usually do.

use super::rule::{Estimate, Rule};
use crate::analysis::findings::context::Context;
use crate::analysis::findings::culprit::Culprit;
use crate::analysis::findings::draft::{Draft, NOTICEABLE, severity_of};
use crate::analysis::findings::episodes::Recurrence;
use crate::analysis::findings::evidence::Evidence;
use crate::analysis::findings::finding::FindingKind;
use crate::analysis::sums;
use crate::analysis::words::{counted, percent};
use crate::model::text::duration;
use crate::model::{Kind, Nanos, Result};

/// How much of one processor handlers must take, beyond three times their normal.
const STORM: f64 = 0.3;

pub struct Interrupts(Recurrence);

impl Rule for Interrupts {
    fn candidates(context: &Context) -> Result<Vec<Self>> {
        let mut episodes =
            context.level(Kind::Interrupt).smoothed(NOTICEABLE / 2).surges(STORM, context.range);
        episodes.retain(|episode| episode.weight >= NOTICEABLE as f64);
        Ok(Vec::from_iter(Recurrence::of(&episodes, context.range).map(Self)))
    }

    fn estimate(&self) -> Estimate {
        Estimate { severity: severity_of(self.0.worst.weight as Nanos), harm: self.0.harm() }
    }

    fn examine(&self, context: &Context, evidence: &mut Evidence) -> Result<Option<Draft>> {
        let (busy, range) = (context.level(Kind::Interrupt), self.0.worst.range);
        let title = format!(
            "Interrupts took {} of a {} for {}, against the usual {}",
            percent(busy.mean(range)),
            context.trace.meta().vocabulary.processor,
            duration(range.duration()),
            percent(busy.mean_outside(self.0.range))
        );
        let mut draft = Draft::new(FindingKind::Interrupts, self.estimate().severity, range, title);
        let symbols = context.trace.symbols();
        if let Some(tally) = evidence.tally(range)?
            && let Some((handler, stats)) =
                sums::heaviest_names(context.trace, &tally, Kind::Interrupt, 1).1.pop()
        {
            let name = symbols.text(handler);
            draft.detail(format!(
                "{name} ran {}, for {} in all.",
                counted(stats.count(), "time"),
                duration(stats.time())
            ));
            draft.culprit = Some(Culprit::Name(handler));
            stats.worst().iter().take(1).for_each(|worst| draft.show(*worst));
        }
        self.0.apply(&mut draft);
        Ok(Some(draft))
    }
}
