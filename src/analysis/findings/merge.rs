//! One cause gives one finding. What follows from it is told beneath it, and the most harmful comes first.

use std::cmp::Reverse;

use super::context::total;
use super::draft::{Depth, Draft, SEVERE, Title};
use super::finding::{FindingKind, Severity};
use crate::engine::Trace;
use crate::model::{CompactSort, TimeRange};

const MAX_FINDINGS: usize = 12;
/// How many of its effects a finding tells.
const MAX_EFFECTS: usize = 2;
/// After trouble, catching up may take this share of its length.
const AFTERMATH: f64 = 0.5;

/// A finding, and the titles of those that it explains.
struct Merged {
    draft: Draft,
    effects: Vec<(FindingKind, String)>,
}

/// Worst first. A draft explains only others of its own set.
pub fn by_cause(trace: &Trace, sets: Vec<Vec<Draft>>) -> Vec<Draft> {
    let mut merged: Vec<Merged> = sets.into_iter().flat_map(|drafts| within_set(trace, drafts)).collect();
    merged.compact_sort_by_key(|Merged { draft, .. }| Reverse((draft.severity, draft.harm)));
    merged.into_iter().take(MAX_FINDINGS).map(Merged::finish).collect()
}

fn within_set(trace: &Trace, mut drafts: Vec<Draft>) -> Vec<Merged> {
    drop_across_lost_events(&mut drafts);
    mark_backlogs(&mut drafts);
    prefer_gc(trace, &mut drafts);
    drafts.compact_sort_by_cached_key(|draft| {
        let is_minor = draft.severity == Severity::Low && draft.depth != Depth::Host;
        (is_minor, draft.depth, Reverse(draft.harm), draft.kind, draft.range.start, draft.title.to_string())
    });
    let mut merged = Vec::<Merged>::new();
    for draft in drafts {
        match merged.iter_mut().find(|cause| explains(trace, &cause.draft, &draft)) {
            Some(cause) => cause.absorb(trace, draft),
            None => merged.push(Merged { draft, effects: Vec::new() }),
        }
    }
    merged
}

/// What seems to have waited or stood still across a gap may only have lost its events.
fn drop_across_lost_events(drafts: &mut Vec<Draft>) {
    let lost = drafts.iter().filter(|draft| draft.kind == FindingKind::Lost);
    let gaps: Vec<TimeRange> = lost.flat_map(|lost| lost.episodes.clone()).collect();
    let is_across =
        |worst: TimeRange| gaps.iter().any(|gap| gap.intersection(worst).duration() > worst.duration() / 8);
    drafts.retain(|draft| !(matches!(draft.depth, Depth::Symptom | Depth::Host) && is_across(draft.worst())));
}

/// When a stall ends, all that queued behind it wants the processors at once. That is part of the stall,
/// however long it takes to work off.
fn mark_backlogs(drafts: &mut [Draft]) {
    let is_load = |draft: &Draft| {
        matches!(draft.kind, FindingKind::Cpu | FindingKind::Gc) && draft.depth != Depth::Host
    };
    for load in (0..drafts.len()).filter(|&load| is_load(&drafts[load])).collect::<Vec<_>>() {
        let (backlog, harm, delay) = (drafts[load].worst(), drafts[load].harm, drafts[load].delay);
        let released_it = |stall: &&mut Draft| {
            let Title::Waiters(waiters) = &stall.title else { return false };
            let release = TimeRange::at(waiters.longest.end).padded(stall.delay / 2);
            stall.depth == Depth::Cause
                && stall.delay >= SEVERE
                && stall.harm >= harm / 10
                && release.contains(backlog.start)
        };
        if let Some(stall) = drafts.iter_mut().find(released_it) {
            stall.episodes.push(backlog);
            stall.accounts_for = stall.accounts_for.max(delay);
            drafts[load].depth = Depth::Symptom;
        }
    }
}

/// Code that allocates fast also fills the processors, and the allocation is the thing to mend.
fn prefer_gc(trace: &Trace, drafts: &mut [Draft]) {
    let of_kind = |kind| drafts.iter().position(|draft| draft.kind == kind && draft.severity > Severity::Low);
    if let Some((gc, cpu)) = of_kind(FindingKind::Gc).zip(of_kind(FindingKind::Cpu))
        && has_same_culprit(trace, &drafts[gc], &drafts[cpu])
        && lies_in(&drafts[cpu], &drafts[gc])
    {
        drafts[cpu].depth = Depth::Symptom;
    }
}

fn explains(trace: &Trace, cause: &Draft, other: &Draft) -> bool {
    // Late frames are what the user saw, so they stay in view beside whatever caused them.
    if cause.kind == FindingKind::Lost || matches!(other.kind, FindingKind::Lost | FindingKind::Jank) {
        return false;
    }
    if has_same_culprit(trace, cause, other) && (lies_in(other, cause) || lies_in(cause, other)) {
        return true;
    }
    let may_follow = match (cause.depth, other.depth) {
        (Depth::Host, _) => true,
        (_, Depth::Host) => false,
        // A leak is no reason for other work to be slow.
        (Depth::Pile, _) => other.delay >= cause.delay / 4 && other.depth >= Depth::Pile,
        (_, Depth::Cause | Depth::Call) => {
            other.harm <= cause.harm / 2 && other.worst().duration() <= cause.range.duration()
        }
        _ => true,
    };
    may_follow && other.delay <= cause.accounts_for && lies_in(other, cause)
}

fn has_same_culprit(trace: &Trace, one: &Draft, other: &Draft) -> bool {
    one.culprit.zip(other.culprit).is_some_and(|(one, other)| one.is_same(trace, other))
}

/// Whether at least half of the worst of `inner` lies in `outer`, or in the catching up that follows it.
fn lies_in(inner: &Draft, outer: &Draft) -> bool {
    let shared = |episode: &TimeRange| {
        let aftermath = (episode.duration() as f64 * AFTERMATH) as i64;
        inner.worst().intersection(TimeRange::new(episode.start, episode.end + aftermath)).duration()
    };
    total(outer.episodes.iter().map(shared)) > inner.worst().duration() / 2
}

impl Merged {
    fn absorb(&mut self, trace: &Trace, effect: Draft) {
        let cause = &mut self.draft;
        // A brief stop of the host is no worse for what it interrupted.
        if cause.depth != Depth::Host {
            cause.severity = cause.severity.max(effect.severity);
        }
        // The same time is often seen in several findings, so harms do not add up.
        cause.harm = cause.harm.max(effect.harm);
        let is_same = has_same_culprit(trace, cause, &effect);
        if is_same
            && effect.severity > Severity::Low
            && effect.depth <= Depth::Call
            && lies_in(cause, &effect)
        {
            cause.range = cause.range.union(effect.worst());
            cause.episodes.push(effect.worst());
        }
        match (&mut cause.title, effect.title) {
            (Title::Waiters(ours), Title::Waiters(theirs)) if is_same && cause.depth == effect.depth => {
                ours.threads.extend(theirs.threads);
                ours.is_lower_bound |= theirs.is_lower_bound;
            }
            (_, Title::Waiters(_)) if is_same => {}
            (_, title) => {
                let is_new =
                    self.effects.iter().all(|(kind, _)| *kind != effect.kind) && effect.kind != cause.kind;
                if is_new && effect.severity > Severity::Low && cause.depth != Depth::Host {
                    self.effects.push((effect.kind, title.to_string()));
                }
            }
        }
    }

    fn finish(mut self) -> Draft {
        let told = self.effects.into_iter().take(MAX_EFFECTS);
        self.draft.details.extend(told.map(|(_, title)| format!("Meanwhile: {title}.")));
        self.draft
    }
}
