//! One thread keeps a processor to itself without ever blocking.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::analysis::findings::case::{Case, by_length};
use crate::analysis::findings::episodes::{Episode, Recurrence};
use crate::analysis::findings::evidence::{Lead, Scene};
use crate::analysis::findings::finding::{COSTLY, Draft, FindingKind, MILLISECOND, SEVERE, Severity};
use crate::model::{Flags, Kind, Nanos, RunTime, Span, StackId, Track, text::duration};

/// A scheduler cuts a long computation into runs of about this length or more.
const LONG_RUN: Nanos = 3 * MILLISECOND;
/// Time off the processor, other than waiting for it, that does not end the stretch.
const BRIEF: Nanos = 2 * MILLISECOND;

const MAX_HOGS: usize = 3;

fn is_long_run(span: &Span) -> bool {
    span.kind == Kind::Running && span.duration() >= LONG_RUN && !span.flags.contains(Flags::GC_WORKER)
}

pub fn leads<'a>(case: &'a Case) -> Vec<Lead<'a>> {
    let mut runs = FxHashMap::<Track, Vec<Span>>::default();
    for run in
        case.keys(&[Kind::Running]).flat_map(|(_, stats, _)| stats.worst()).filter(|run| is_long_run(run))
    {
        runs.entry(run.track).or_default().push(*run);
    }
    let lead = |(track, time): (Track, RunTime)| {
        let time = time.total();
        let longest = runs.get(&track).filter(|_| time >= COSTLY)?.iter().min_by_key(|run| by_length(run))?;
        let focus = longest.range().padded(time.min(10 * SEVERE) / 2).intersection(case.range);
        // It takes several long runs close together to make a window worth its cost.
        let near = runs[&track].iter().filter(|run| run.range().overlaps(longest.range().padded(2 * SEVERE)));
        let severity = Severity::of_delay(near.map(Span::duration).sum()).min(Severity::Medium);
        Some(Lead::new(severity, focus, move |scene| examine(case, scene, track)))
    };
    let mut busiest: Vec<_> = case.tally.running().filter(|(track, _)| runs.contains_key(track)).collect();
    busiest
        .sort_by_key(|(track, _)| (Reverse(runs[track].iter().map(Span::duration).sum::<Nanos>()), *track));
    busiest.into_iter().filter_map(lead).take(MAX_HOGS).collect()
}

fn examine(case: &Case, scene: &Scene, track: Track) -> Option<Draft> {
    let states = scene.timelines.states(track, case.range);
    let mut stretches = Vec::<Episode>::new();
    let mut blocked = Nanos::MAX / 2;
    let mut last_end = 0;
    for state in states.iter().filter(|state| !scene.outlasts_recording(state)) {
        blocked += state.start - last_end;
        last_end = state.end;
        match stretches.last_mut() {
            Some(last) if state.kind == Kind::Running && blocked <= BRIEF => {
                *last = Episode {
                    range: last.range.union(state.range()),
                    weight: last.weight + state.duration() as f64,
                };
            }
            _ if is_long_run(state) => {
                stretches.push(Episode { range: state.range(), weight: state.duration() as f64 })
            }
            _ => {}
        }
        match state.kind {
            Kind::Running if is_long_run(state) => blocked = 0,
            Kind::Running | Kind::Runnable | Kind::WaitGc => {}
            _ => blocked += state.duration(),
        }
    }
    let recurrence = Recurrence::of(&stretches)?;
    let (range, ran) = (recurrence.worst.range, recurrence.worst.weight as Nanos);
    if ran < COSTLY || (case.is_throughout(range) && ran < SEVERE) {
        return None;
    }
    let at_least = if scene.is_whole { "" } else { "at least " };
    let processor = case.trace.meta().vocabulary.processor;
    let title =
        format!("{} kept a {processor} for {at_least}{} without blocking", case.who(track), duration(ran));
    let is_normal = recurrence.is_throughout(case) || ran < 2 * COSTLY;
    let mut draft =
        Draft::new(FindingKind::Hog, if is_normal { Severity::Low } else { Severity::Medium }, range, title);
    let runs = || scene.timelines.states(track, range).iter().filter(|state| state.kind == Kind::Running);
    let longest = runs().min_by_key(|run| by_length(run))?;
    draft.show(*longest);
    let usual = case.trace.tally.sum(|kind| kind == Kind::Running).quantile(0.5);
    draft.detail(format!(
        "Its longest run took {}; the usual run is {}.",
        duration(longest.duration()),
        duration(usual)
    ));
    let code = case.heaviest_code(runs().map(|run| (run.stack, run.duration())));
    case.accuse(&mut draft, code.map_or(case.trace.tracks.facts(track).stack, |(stack, _)| stack), track);
    // The runtime's own threads are no code that anyone could change.
    if draft.finding.culprit.is_none() && !draft.finding.stack.is_none() {
        draft.at_most(Severity::Low);
    }
    if is_daily_work(case, track, draft.finding.stack, ran) {
        draft.at_most(Severity::Low);
    }
    // One busy processor among several is too little to account for anything grave.
    if case.processors() > 1.0 {
        draft.explains_up_to = Severity::Medium;
    }
    recurrence.tell(&mut draft);
    if recurrence.is_throughout(case) {
        draft.make_background();
    }
    Some(draft)
}

/// Whether the thread computes for much of the rest of its life too, and that code runs at other times.
fn is_daily_work(case: &Case, track: Track, stack: StackId, ran: Nanos) -> bool {
    let function = |stack| case.trace.user_frame(stack).map(|frame| frame.function);
    let same = case.trace.tally.iter().filter(|(key, _)| key.kind == Kind::Running);
    let same = same.filter(|(key, _)| function(key.stack) == function(stack));
    let in_function = same.fold(0, |sum: Nanos, (_, stats)| sum.saturating_add(stats.time()));
    let own = case.trace.tally.run_time(track);
    let rest = case.trace.tracks.facts(track).lifetime.duration() - ran;
    in_function / 2 >= ran && rest >= ran && own - ran >= rest / 3
}
