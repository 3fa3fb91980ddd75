//! A stretch in which nothing ran, in a trace that is otherwise always doing something.

use crate::analysis::findings::case::{Case, usual};
use crate::analysis::findings::episodes::{Episode, Recurrence};
use crate::analysis::findings::evidence::{Lead, Scene};
use crate::analysis::findings::finding::{COSTLY, Draft, FindingKind, SEVERE, Severity, Standing};
use crate::analysis::findings::levels::Levels;
use crate::analysis::why::has_waker;
use crate::analysis::words;
use crate::engine::Series;
use crate::model::{Key, Kind, Nanos, Span, TimeRange, text::duration};

/// Below this share of the mean, a cell counts as empty.
const EMPTY: f64 = 0.1;
/// How many times as long as the trace's ordinary lulls a hole is.
const FAR: Nanos = 5;

pub fn leads<'a>(case: &'a Case) -> Vec<Lead<'a>> {
    let has_states = case.keys(&[Kind::Running]).next().is_some();
    let busy =
        Levels::of(&case.trace.activity, &[Series::Of(if has_states { Kind::Running } else { Kind::Span })]);
    let empty = EMPTY * busy.mean(case.trace.covered).min(busy.quantile(0.9));
    let runs = busy.cells().chunk_by(|a, b| (a.1 <= empty) == (b.1 <= empty)).filter(|run| run[0].1 <= empty);
    let mut lulls = Vec::<TimeRange>::new();
    for lull in runs.map(|run| run[0].0.union(run[run.len() - 1].0)) {
        // A ticker does not end a hole.
        let goes_on = |last: &mut TimeRange| {
            last.duration().min(lull.duration()) >= COSTLY
                && lull.start - last.end <= last.duration().min(lull.duration()) / 4
                && busy.mean(last.union(lull)) <= empty
        };
        let last = lulls.pop_if(goes_on);
        lulls.push(last.map_or(lull, |last| last.union(lull)));
    }
    // Before a program starts work and after it is done, nothing is missing.
    lulls.retain(|lull| lull.start > case.trace.covered.start && lull.end < case.trace.covered.end);
    lulls.sort_by_key(|lull| -lull.duration());
    let ordinary = lulls.get(4).map_or(0, |lull| lull.duration());
    let holes = lulls
        .iter()
        .filter(|lull| lull.duration() >= COSTLY.max(FAR * ordinary) && lull.overlaps(case.range));
    let holes: Vec<Episode> =
        holes.map(|&range| Episode { range, weight: range.duration() as f64 }).collect();
    let worked = busy.cells().iter().filter(|(_, level)| *level > empty).count();
    let recurrence = Recurrence::of(&holes)
        .filter(|holes| !holes.is_throughout(case) && worked >= busy.cells().len() / 16);
    let Some(recurrence) = recurrence else { return Vec::new() };
    let range = recurrence.worst.range;
    let severity = if has_states && range.duration() >= SEVERE { Severity::Medium } else { Severity::Low };
    let examine = move |scene: &Scene| {
        let title = format!(
            "{} for {}",
            if has_states { "Next to nothing ran" } else { "Nothing was recorded" },
            duration(range.duration())
        );
        let mut draft = Draft::new(FindingKind::Hole, severity, range, title);
        draft.standing = Standing::Effect;
        let overlong = overlong(case, scene, range);
        if let Some(sleepers) = overslept_together(case, &overlong) {
            draft.detail(format!(
                "{} overslept together: the whole process may have been stopped or throttled.",
                case.threads(sleepers)
            ));
            draft.standing = Standing::Cause;
        } else if let Some(&state) = overlong.first() {
            let (who, did) = (case.who(state.track), words::did(case.trace, &state));
            draft.detail(format!(
                "It ended with {who}, which {did} for {}{}.",
                duration(state.duration()),
                case.within(state.stack)
            ));
            draft.show(state);
            // A sleep that began with the hole is a reason of its own.
            if state.kind == Kind::WaitSleep && state.duration() < range.duration() / 4 * 5 {
                draft.standing = Standing::Cause;
            }
            case.accuse(&mut draft, state.stack, state.track);
        }
        recurrence.tell(&mut draft);
        Some(draft)
    };
    vec![Lead::new(severity, range.padded(case.trace.activity.cell_width()), examine)]
}

/// The states that last through the hole and are not always so long, by their ends. Those in the user's
/// code come first, since a runtime's housekeeping may go on sooner.
fn overlong(case: &Case, scene: &Scene, hole: TimeRange) -> Vec<Span> {
    let spans_it = |state: &&Span| {
        let usual = || case.trace.tally.get(Key::of(state)).and_then(usual);
        state.kind.is_state()
            && !state.is_unfinished()
            && state.range().intersection(hole).duration() >= hole.duration() / 4 * 3
            && (state.kind != Kind::WaitChannel || has_waker(state))
            && usual().is_none_or(|usual| state.duration() / FAR > usual)
    };
    let mut states: Vec<Span> = scene.timelines.all().iter().filter(spans_it).copied().collect();
    states.sort_by_cached_key(|state| (case.trace.user_frame(state.stack).is_none(), state.end));
    states
}

/// How many threads slept far longer than they usually do, if that was in more than one place.
fn overslept_together(case: &Case, overlong: &[Span]) -> Option<usize> {
    let has_usual = |state: &Span| case.trace.tally.get(Key::of(state)).and_then(usual).is_some();
    let sleeps: Vec<&Span> =
        overlong.iter().filter(|state| state.kind == Kind::WaitSleep && has_usual(state)).collect();
    sleeps.iter().any(|sleep| sleep.stack != sleeps[0].stack).then_some(sleeps.len())
}
