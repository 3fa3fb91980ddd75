//! The recorder could not keep up, so parts of the trace are missing.

use crate::analysis::findings::case::Case;
use crate::analysis::findings::evidence::Lead;
use crate::analysis::findings::finding::{Draft, FindingKind, Severity};
use crate::analysis::words::counted;
use crate::model::{Kind, Span, text::duration};

/// From this share of the range on, too much is missing to trust the totals.
const MUCH: f64 = 0.01;

pub fn leads<'a>(case: &'a Case) -> Vec<Lead<'a>> {
    let gaps = case.tally.sum(|kind| kind == Kind::Gap);
    let Some(&longest) = gaps.worst().first() else { return Vec::new() };
    let places = gaps.count() + gaps.unfinished();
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
    let is_much = gaps.time() as f64 >= MUCH * case.range.duration() as f64;
    let mut draft = Draft::new(
        FindingKind::Lost,
        if is_much { Severity::Medium } else { Severity::Low },
        longest.range(),
        title,
    );
    draft
        .detail("Totals leave out what happened there. Record with a larger buffer, or fewer events.".into());
    draft.show(longest);
    draft.others = gaps.worst().iter().map(Span::range).collect();
    vec![Lead::settled(draft)]
}
