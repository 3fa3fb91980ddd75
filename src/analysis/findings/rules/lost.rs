//! The recorder could not keep up, so parts of the trace are missing.

use super::rule::{Estimate, Rule};
use crate::analysis::findings::context::Context;
use crate::analysis::findings::draft::Draft;
use crate::analysis::findings::evidence::Evidence;
use crate::analysis::findings::finding::{FindingKind, Severity};
use crate::analysis::words::counted;
use crate::model::text::duration;
use crate::model::{Kind, Result, Span, Stats};

/// From this share of the range on, too much is missing to trust the totals.
const MUCH: f64 = 0.01;

/// The gaps in the range, of which there is at least one.
pub struct Lost(Stats);

impl Rule for Lost {
    fn candidates(context: &Context) -> Result<Vec<Self>> {
        let gaps = context.tally.sum(|kind| kind == Kind::Gap);
        Ok(Vec::from_iter((!gaps.worst().is_empty()).then_some(Self(gaps))))
    }

    fn estimate(&self) -> Estimate {
        Estimate { severity: Severity::Medium, harm: self.0.time() }
    }

    fn examine(&self, context: &Context, _: &mut Evidence) -> Result<Option<Draft>> {
        let Self(gaps) = self;
        let (longest, places) = (gaps.worst()[0], gaps.count() + gaps.unfinished());
        let events = gaps.worst().iter().fold(0, |sum: u64, gap| sum.saturating_add(gap.value));
        let lost = match events {
            0 => "Events were".into(),
            _ if places > gaps.worst().len() as u64 => format!("At least {} were", counted(events, "event")),
            _ => format!("{} {}", counted(events, "event"), if events == 1 { "was" } else { "were" }),
        };
        let title = match (places, duration(longest.duration())) {
            (1, time) => format!("{lost} lost in a gap of {time}"),
            (_, time) => format!("{lost} lost in {}, the longest of {time}", counted(places, "gap")),
        };
        let is_much = gaps.time() as f64 >= MUCH * context.range.duration() as f64;
        let severity = if is_much { Severity::Medium } else { Severity::Low };
        let mut draft = Draft::new(FindingKind::Lost, severity, longest.range(), title);
        draft.detail("Totals leave out what happened there. Record with a larger buffer, or fewer events.");
        draft.show(longest);
        draft.episodes = gaps.worst().iter().map(Span::range).collect();
        Ok(Some(draft))
    }
}
