//! One cause gives one finding: what follows from it is told beneath it.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::finding::{Draft, Finding, Severity, Standing};
use crate::model::text::printable;
use crate::model::{TimeRange, Track};

const MOST_FINDINGS: usize = 12;
const MOST_EFFECTS_TOLD: usize = 3;
const MOST_TRACKS: usize = 12;

/// Of two findings that tell of the same trouble, the one that comes first here explains the other.
const PRECEDENCE: [&str; 15] = [
    "lost",
    "interrupts",
    "pause",
    "gc",
    "lock",
    "channel",
    "cpu",
    "syscall",
    "disk",
    "leak",
    "hog",
    "network",
    "latency",
    "slow",
    "hole",
];

/// Worst first.
pub fn by_cause(mut drafts: Vec<Draft>) -> Vec<Finding> {
    drafts.sort_by_key(|Draft { finding, standing }| {
        let precedence = PRECEDENCE.iter().position(|kind| *kind == finding.kind);
        (
            Reverse(finding.severity > Severity::Low),
            *standing,
            precedence,
            Reverse((finding.severity, finding.cost)),
        )
    });
    let mut kept = Vec::<(Draft, Vec<&str>)>::new();
    for draft in drafts {
        match kept.iter_mut().find(|(cause, _)| explains(cause, &draft)) {
            Some((cause, told)) => absorb(&mut cause.finding, told, draft.finding),
            None => kept.push((draft, Vec::new())),
        }
    }
    // A brief cause within a great one is part of it, whatever their precedence.
    kept.sort_by_key(|(draft, _)| Reverse((draft.finding.severity, draft.finding.cost)));
    let mut findings = Vec::<Draft>::new();
    for (draft, _) in kept {
        if !findings.iter().any(|great| dwarfs(great, &draft.finding)) {
            findings.push(draft);
        }
    }
    findings.into_iter().take(MOST_FINDINGS).map(|draft| finish(draft.finding)).collect()
}

fn explains(cause: &Draft, other: &Draft) -> bool {
    let (ours, theirs) = (cause.finding.range, other.finding.range);
    if is_same_code(&cause.finding, &other.finding) {
        return lies_in(theirs, ours) || (other.standing != Standing::Background && lies_in(ours, theirs));
    }
    other.standing == Standing::Effect
        && cause.standing != Standing::Background
        && cause.finding.kind != "lost"
        && lies_in(theirs, ours)
}

fn dwarfs(great: &Draft, other: &Finding) -> bool {
    great.standing != Standing::Background
        && !matches!(great.finding.kind, "leak" | "lost")
        && other.kind != "lost"
        && other.severity < Severity::High
        && great.finding.cost / 3 > other.cost
        && lies_in(other.range, great.finding.range)
}

/// Whether at least half of `inner` lies in `outer`, or in the catching up that follows it.
fn lies_in(inner: TimeRange, outer: TimeRange) -> bool {
    let outer = TimeRange::new(outer.start, outer.end + outer.duration() / 4);
    inner.touches(outer) && inner.intersection(outer).duration() >= inner.duration() / 2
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
fn absorb(cause: &mut Finding, told: &mut Vec<&str>, effect: Finding) {
    cause.severity = cause.severity.max(effect.severity);
    if !lies_in(effect.range, cause.range)
        || (is_same_code(cause, &effect) && effect.range.covers(cause.range))
    {
        (cause.range, cause.cost) = (cause.range.hull(effect.range), cause.cost.max(effect.cost));
    }
    let is_new = effect.kind != cause.kind && !told.contains(&effect.kind);
    if is_new && told.len() < MOST_EFFECTS_TOLD && effect.severity > Severity::Low {
        told.push(effect.kind);
        cause.details.push(format!("Meanwhile: {}.", effect.title));
    }
}

fn finish(mut finding: Finding) -> Finding {
    let mut seen = FxHashSet::default();
    finding.tracks.retain(|&track| track != Track::NONE && seen.insert(track));
    finding.tracks.truncate(MOST_TRACKS);
    for text in finding.details.iter_mut().chain(&mut finding.culprit).chain([&mut finding.title]) {
        *text = printable(text).into_owned();
    }
    finding
}
