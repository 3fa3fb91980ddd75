//! One thread is woken, but gets a processor far later than threads usually do.

use crate::analysis::findings::case::{Case, by_length, longest_begun, usual};
use crate::analysis::findings::episodes::Crowd;
use crate::analysis::findings::evidence::{Lead, Scene};
use crate::analysis::findings::finding::{Draft, FindingKind, NOTICEABLE, Severity, Standing};
use crate::model::{Flags, Kind, NO_CPU, Nanos, Span, Track, text::duration};

/// How many times the 99th percentile a wait must be.
const FAR: Nanos = 5;

fn is_wake_up(span: &Span) -> bool {
    span.kind == Kind::Runnable
        && span.stack.is_none()
        && !span.flags.intersects(Flags::UNFINISHED | Flags::YIELDED)
}

pub fn leads<'a>(case: &'a Case) -> Vec<Lead<'a>> {
    let known = case.keys(&[Kind::Runnable]).flat_map(|(_, stats, _)| longest_begun(stats));
    let longest = known.filter(|wait| is_wake_up(wait)).min_by_key(|wait| by_length(wait));
    let normal = case.trace.tally.sum(|kind| kind == Kind::Runnable);
    let (Some(&longest), Some(usual)) = (longest, usual(&normal)) else { return Vec::new() };
    if longest.duration() < NOTICEABLE.max(normal.quantile(0.99).saturating_mul(FAR)) {
        return Vec::new();
    }
    // The window takes in the run that ends the wait.
    let severity = Severity::of_delay(longest.duration()).min(Severity::Medium);
    vec![Lead::new(severity, longest.range().padded(1), move |scene| examine(case, scene, longest, usual))]
}

fn examine(case: &Case, scene: &Scene, longest: Span, usual: Nanos) -> Option<Draft> {
    let alike = scene
        .timelines
        .all()
        .iter()
        .filter(|wait| is_wake_up(wait) && wait.duration() >= NOTICEABLE.max(longest.duration() / 2));
    let crowd = Crowd::of(alike.copied().chain([longest]))?;
    let wait = crowd.longest();
    let (who, processor) = (case.who(wait.track), case.trace.meta().vocabulary.processor);
    let title = format!(
        "{who} waited {} for a {processor}, against the usual {}",
        duration(wait.duration()),
        duration(usual)
    );
    let mut draft = Draft::new(
        FindingKind::Latency,
        Severity::of_delay(wait.duration()).min(Severity::Medium),
        crowd.range(),
        title,
    );
    draft.standing = Standing::Effect;
    draft.show(wait);
    let next = scene.timelines.states(wait.track, wait.range().padded(1)).last();
    let cpu = next.filter(|run| run.kind == Kind::Running).map_or(NO_CPU, |run| run.cpu);
    let overlap = |run: &Span| run.range().intersection(wait.range()).duration();
    let runs = scene
        .timelines
        .all()
        .iter()
        .filter(|run| run.kind == Kind::Running && overlap(run) >= wait.duration() / 3);
    if let Some(run) = runs.min_by_key(|run| (run.cpu != cpu, -overlap(run))) {
        let (user, processor) = (case.who(run.track), Track::processor(run.cpu));
        draft.detail(format!("{user} had {} for {} of that.", case.who(processor), duration(overlap(run))));
        draft.finding.tracks.push(processor);
        case.accuse(&mut draft, run.stack, run.track);
    }
    crowd.recurrence.tell(&mut draft);
    Some(draft)
}
