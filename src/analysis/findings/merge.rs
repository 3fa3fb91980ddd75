//! One cause gives one finding: what follows from it is told beneath it.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::finding::{Draft, Finding, FindingKind, Severity, Standing};
use crate::model::text::printable;
use crate::model::{Nanos, TimeRange, Track};

const MAX_FINDINGS: usize = 12;
const MAX_EFFECTS_TOLD: usize = 3;
const MAX_TRACKS: usize = 12;

/// Worst first.
pub fn by_cause(mut drafts: Vec<Draft>) -> Vec<Finding> {
    // What seems to have waited or stood still across a gap may only have lost its events.
    let gaps: Vec<TimeRange> = drafts
        .iter()
        .filter(|draft| draft.finding.kind == FindingKind::Lost)
        .flat_map(|lost| lost.others.clone())
        .collect();
    drafts.retain(|draft| {
        draft.standing != Standing::Effect
            || !gaps.iter().any(|gap| gap.intersection(draft.worst).duration() > draft.worst.duration() / 8)
    });
    drafts.sort_by_key(|Draft { finding, standing, .. }| {
        (
            Reverse(finding.severity > Severity::Low),
            finding.kind == FindingKind::Hole && finding.culprit.is_some(),
            *standing,
            Reverse(*standing == Standing::Cause && finding.severity == Severity::High),
            finding.kind,
            Reverse((finding.severity, finding.cost)),
        )
    });
    let mut kept = Vec::<(Draft, Vec<FindingKind>)>::new();
    for draft in drafts {
        match kept.iter_mut().find(|(cause, _)| explains(cause, &draft)) {
            Some((cause, told)) => absorb(cause, told, draft),
            None => kept.push((draft, Vec::new())),
        }
    }
    // A brief cause within a great one is part of it, whatever their precedence.
    kept.sort_by_key(|(Draft { finding, standing, .. }, _)| {
        Reverse((
            finding.severity,
            if *standing == Standing::Effect { finding.cost / 2 } else { finding.cost },
        ))
    });
    let mut findings = Vec::<Draft>::new();
    for (draft, _) in kept {
        if !findings.iter().any(|great| dwarfs(great, &draft)) {
            findings.push(draft);
        }
    }
    findings.into_iter().take(MAX_FINDINGS).map(|draft| finish(draft.finding)).collect()
}

fn explains(cause: &Draft, other: &Draft) -> bool {
    if other.finding.severity > cause.explains_up_to && !is_same_code(&cause.finding, &other.finding) {
        return false;
    }
    if is_same_code(&cause.finding, &other.finding) {
        let may_enclose = other.standing != Standing::Background || other.finding.kind == cause.finding.kind;
        return lies_in(other, cause) || (may_enclose && lies_in(cause, other));
    }
    let is_hole_made = other.finding.kind == FindingKind::Hole && cause.standing == Standing::Cause;
    (other.standing == Standing::Effect || is_hole_made)
        && cause.standing != Standing::Background
        && cause.finding.kind != FindingKind::Lost
        && lies_in(other, cause)
}

fn dwarfs(great: &Draft, other: &Draft) -> bool {
    great.standing != Standing::Background
        && (great.finding.severity > other.finding.severity || other.standing != Standing::Cause)
        && !matches!(great.finding.kind, FindingKind::Leak | FindingKind::Lost)
        && other.finding.kind != FindingKind::Lost
        && other.finding.severity < Severity::High
        && great.finding.cost / 3 > other.finding.cost
        && lies_in(other, great)
}

/// Whether at least half of the worst of `inner` lies in `outer`, or in the catching up that follows it.
fn lies_in(inner: &Draft, outer: &Draft) -> bool {
    let shared = |time: &TimeRange| {
        inner.worst.intersection(TimeRange::new(time.start, time.end + time.duration() / 4)).duration()
    };
    outer.others.iter().chain([&outer.worst]).map(shared).fold(0, Nanos::saturating_add)
        > inner.worst.duration() / 2
}

/// Whether the culprits are one function, at whatever line.
fn is_same_code(one: &Finding, other: &Finding) -> bool {
    fn function(finding: &Finding) -> Option<&str> {
        let culprit = finding.culprit.as_deref()?;
        let split = culprit.rsplit_once(' ').filter(|(_, file)| file.contains(':'));
        Some(split.map_or(culprit, |(function, _)| function))
    }
    function(one).is_some() && function(one) == function(other)
}

/// `told` has the kinds of effect that were told so far.
fn absorb(cause: &mut Draft, told: &mut Vec<FindingKind>, effect: Draft) {
    // The same code may have been at it for longer than the first finding could see.
    if is_same_code(&cause.finding, &effect.finding)
        && effect.standing != Standing::Background
        && effect.worst.duration() > cause.finding.range.duration()
    {
        cause.finding.range = cause.finding.range.union(effect.worst);
        cause.finding.cost = cause.finding.cost.max(effect.worst.duration());
        cause.others.push(effect.worst);
    }
    let (cause, effect) = (&mut cause.finding, effect.finding);
    cause.severity = cause.severity.max(effect.severity);
    let is_new = effect.kind != cause.kind && !told.contains(&effect.kind);
    if is_new && told.len() < MAX_EFFECTS_TOLD && effect.severity > Severity::Low {
        told.push(effect.kind);
        cause.details.push(format!("Meanwhile: {}.", effect.title));
    }
}

fn finish(mut finding: Finding) -> Finding {
    let mut seen = FxHashSet::default();
    finding.tracks.retain(|&track| track != Track::NONE && seen.insert(track));
    finding.tracks.truncate(MAX_TRACKS);
    for text in finding.details.iter_mut().chain(&mut finding.culprit).chain([&mut finding.title]) {
        *text = printable(text).into_owned();
    }
    finding
}
