//! More threads want to run than there are processors, and who was using them.

use rustc_hash::FxHashMap;

use crate::analysis::findings::case::{Case, by_length};
use crate::analysis::findings::episodes::{Episode, Recurrence};
use crate::analysis::findings::evidence::{Lead, Scene};
use crate::analysis::findings::finding::{
    COSTLY, Draft, FindingKind, MILLISECOND, SEVERE, Severity, Standing,
};
use crate::analysis::findings::levels::Levels;
use crate::analysis::words::{counted, percent};
use crate::engine::Series;
use crate::model::{Kind, Label, Nanos, Span, Tally, TimeRange, Track, text::duration};

/// The share of the processors that must be in use for them to count as full.
const FULL: f64 = 0.75;
/// It is high only if threads of other kinds waited this long, this many times.
const FELT: (Nanos, usize) = (10 * MILLISECOND, 3);

pub fn leads<'a>(case: &'a Case) -> Vec<Lead<'a>> {
    let runnable = Levels::of(&case.trace.activity, &[Series::Of(Kind::Runnable)]);
    let margin = (case.processors() / 2.0).max(1.5);
    let mut episodes = runnable.surges(margin, case.range);
    episodes.retain(|episode| episode.range.duration() >= COSTLY);
    if episodes.is_empty() && runnable.quantile(0.25) > 2.0 * margin && case.range.duration() >= SEVERE {
        episodes.push(Episode { range: case.range, weight: runnable.sum(case.range) });
    }
    episodes.retain(|episode| !case.is_damage(&[Kind::Runnable], episode.weight));
    let Some(recurrence) = Recurrence::of(&episodes) else { return Vec::new() };
    let range = recurrence.worst.range;
    let in_use =
        Levels::of(&case.trace.activity, &[Series::Of(Kind::Running)]).mean(range) / case.processors();
    // Threads that hand work to one another always have a few ready.
    if in_use < FULL && recurrence.is_throughout(case) {
        return Vec::new();
    }
    let examine = move |scene: &Scene| Some(examine(case, scene, &runnable, &recurrence, in_use));
    // Its end is the backlog being worked off, so a narrow window is better spent before that.
    let focus = TimeRange::new(range.start, range.end - range.duration() / 4);
    vec![Lead::new(Severity::of_delay(range.duration()), focus, examine).with_tally()]
}

fn examine(case: &Case, scene: &Scene, runnable: &Levels, recurrence: &Recurrence, in_use: f64) -> Draft {
    let range = recurrence.worst.range;

    let vocabulary = case.trace.meta().vocabulary;
    let (queue, processors) = (runnable.mean(range), counted(case.processors() as u64, vocabulary.processor));
    let (threads, lasted) = (format!("{queue:.0} {}s", vocabulary.thread), duration(range.duration()));
    let title = if in_use >= FULL {
        format!("Not enough CPU for {lasted}: on average {threads} queued for {processors}")
    } else {
        format!(
            "On average {threads} were ready for {lasted}, with {processors} only {} in use",
            percent(in_use)
        )
    };
    let mut draft = Draft::new(FindingKind::Cpu, Severity::of_delay(range.duration()), range, title);

    let user = scene.tally.filter(|_| in_use >= FULL).and_then(|tally| accuse_user(case, tally, &mut draft));
    let is_bystander = |wait: &&Span| {
        let facts = case.trace.tracks.facts(wait.track);
        Some(facts.group) != user && !facts.has(Kind::WaitIdle)
    };
    let waits =
        scene.timelines.all().iter().filter(|span| span.kind == Kind::Runnable && span.duration() >= FELT.0);
    let mut felt: Vec<&Span> =
        waits.filter(|wait| wait.range().overlaps(range)).filter(is_bystander).collect();
    felt.sort_by_key(|wait| by_length(wait));
    if let Some(&&worst) = felt.first() {
        let usual = duration(case.trace.tally.sum(|kind| kind == Kind::Runnable).quantile(0.5));
        let (who, time) = (case.who(worst.track), duration(worst.duration()));
        draft.detail(format!("{who} waited {time} to run; the usual wait is {usual}."));
        draft.show(worst);
    }
    if felt.len() < FELT.1 || in_use < FULL {
        draft.at_most(Severity::Medium);
    }
    if in_use < FULL {
        draft.detail("The host, a CPU quota or affinity may have kept them from running.".into());
    }
    let collecting = [Series::GcWorkers, Series::Of(Kind::Assist), Series::Of(Kind::Pause)];
    let collecting = Levels::of(&case.trace.activity, &collecting).mean(range);
    if in_use < FULL || collecting / case.processors() >= super::gc::HEAVY {
        draft.standing = Standing::Effect;
    }
    draft.finding.tracks.splice(..0, case.trace.processors.iter().take(4).copied());
    recurrence.tell(&mut draft);
    if recurrence.is_throughout(case) {
        draft.make_background();
    }
    draft
}

/// Returns the group of threads that ran most.
fn accuse_user(case: &Case, tally: &Tally, draft: &mut Draft) -> Option<Label> {
    let mut groups = FxHashMap::<Label, Vec<(Nanos, Track)>>::default();
    for (track, time) in tally.running() {
        groups.entry(case.group(track)).or_default().push((time.total(), track));
    }
    let total = |threads: &[(Nanos, Track)]| threads.iter().map(|(time, _)| *time as f64).sum::<f64>();
    let all: f64 = groups.values().map(|threads| total(threads)).sum();
    let (&group, threads) =
        groups.iter().max_by_key(|(_, threads)| (total(threads) as u64, threads.iter().max()))?;
    let &(_, busiest) = threads.iter().max()?;
    let name = case.trace.symbols().text(group);
    let who = if threads.len() > 1 && !name.is_empty() {
        format!("{} of {name}", case.threads(threads.len()))
    } else {
        case.who(busiest)
    };
    draft.detail(format!("{who} took {} of the running time.", percent(total(threads) / all.max(1.0))));

    // Samples say where threads ran. Without them there is only where their runs stopped.
    let has_samples = tally.iter().any(|(key, _)| key.kind == Kind::Sample);
    let kind = if has_samples { Kind::Sample } else { Kind::Running };
    let weights = tally.iter().filter(|(key, _)| key.kind == kind);
    let weights = weights
        .map(|(key, stats)| (key.stack, if has_samples { stats.count() as Nanos } else { stats.time() }));
    let code =
        case.heaviest_code(weights).filter(|&(_, time)| has_samples || time as f64 >= total(threads) / 5.0);
    case.accuse(draft, code.map_or(case.trace.tracks.facts(busiest).stack, |(stack, _)| stack), busiest);
    if draft.finding.culprit.is_none() {
        case.accuse_function(draft, group);
    }
    Some(group)
}
