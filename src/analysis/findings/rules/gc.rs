//! The garbage collector takes far more than it usually does, and who was allocating.

use crate::analysis::findings::case::{Case, by_length};
use crate::analysis::findings::episodes::{Episode, Recurrence};
use crate::analysis::findings::evidence::{Lead, Scene};
use crate::analysis::findings::finding::{COSTLY, Draft, FindingKind, NOTICEABLE, SEVERE, Severity};
use crate::analysis::findings::levels::Levels;
use crate::analysis::words::{counted, percent};
use crate::engine::Series;
use crate::model::{Kind, Nanos, StackId, Tally, TimeRange, Track, text::duration};

/// The share of all processors from which the collector's work counts as pressure.
pub const HEAVY: f64 = 0.12;
/// One long cycle in the background is how a collector should work. It is high only if on average
/// this many threads were helping it or waiting for it.
const DRAFTED: f64 = 0.2;
/// So many cycles in a row are no accident.
const SEVERAL: usize = 3;
const WORK: [Series; 3] = [Series::GcWorkers, Series::Of(Kind::Assist), Series::Of(Kind::Sweep)];

pub fn leads<'a>(case: &'a Case) -> Vec<Lead<'a>> {
    if case.keys(&[Kind::GcCycle]).next().is_none() {
        return Vec::new();
    }
    // An assist lasts on while its thread waits, so the sum may be more than all that ran.
    let running = Levels::of(&case.trace.activity, &[Series::Of(Kind::Running)]);
    let work = Levels::of(&case.trace.activity, &WORK).at_most(&running);
    let heavy = HEAVY * case.processors();
    // Cycles come in pulses, and the pulses grow further apart as the heap does.
    let mut episodes = work.smoothed(2 * COSTLY).surges(heavy / 2.0, case.range);
    episodes.iter_mut().for_each(|episode| episode.range = trimmed(&work, episode.range));
    episodes.retain(|episode| episode.range.duration() >= COSTLY && work.mean(episode.range) >= heavy / 2.0);
    if episodes.is_empty() && work.mean(case.range) >= heavy && case.range.duration() >= SEVERE {
        episodes.push(Episode { range: case.range, weight: work.sum(case.range) });
    }
    episodes.retain(|episode| !case.is_damage(&[Kind::Assist], episode.weight));
    let Some(recurrence) = Recurrence::of(&episodes) else { return Vec::new() };
    let range = recurrence.worst.range;
    let examine = move |scene: &Scene| examine(case, scene, &work, &recurrence);
    vec![Lead::new(Severity::of_delay(range.duration()), range, examine).with_tally()]
}

/// Without the idle edges that smoothing adds.
fn trimmed(work: &Levels, range: TimeRange) -> TimeRange {
    let busy = work.cells().iter().filter(|(cell, level)| range.covers(*cell) && *level > 0.05);
    busy.fold(TimeRange::EMPTY, |union, (cell, _)| union.union(*cell))
}

fn examine(case: &Case, scene: &Scene, work: &Levels, recurrence: &Recurrence) -> Option<Draft> {
    let range = recurrence.worst.range;
    let level = |kinds: &[Kind]| {
        let series: Vec<Series> = kinds.iter().map(|&kind| Series::Of(kind)).collect();
        Levels::of(&case.trace.activity, &series).mean(range)
    };
    let time = |level: f64| duration((level * range.duration() as f64) as Nanos);
    let (share, assists) = (work.mean(range) / case.processors(), level(&[Kind::Assist]));
    let drafted = assists.max(level(&[Kind::WaitGc]));
    let title = format!(
        "GC took about {} of the CPU for {}, with {} of assists",
        percent(share),
        duration(range.duration()),
        time(assists)
    );
    let mut draft = Draft::new(FindingKind::Gc, Severity::of_delay(range.duration()), range, title);
    let elsewhere = work.mean_outside(range) / case.processors();
    if drafted < DRAFTED || share < HEAVY.max(5.0 * elsewhere) {
        draft.at_most(Severity::Medium);
    }
    let cycles = scene.timelines.others(Track::GLOBAL).iter().filter(|span| span.kind == Kind::GcCycle);
    let cycles = cycles.filter(|cycle| cycle.range().overlaps(range)).count();
    if drafted * (range.duration() as f64) < NOTICEABLE as f64 && cycles < SEVERAL {
        return None;
    }
    let stopped = level(&[Kind::Pause]);
    if stopped > 0.0 {
        let over =
            if scene.is_whole { format!(" in {}", counted(cycles as u64, "cycle")) } else { String::new() };
        draft.detail(format!("The world was stopped for {}{over}.", time(stopped)));
    }
    if !case.is_throughout(range) {
        draft.detail(format!("Elsewhere GC takes {}.", percent(elsewhere)));
    }

    let tally = scene.tally.unwrap_or(&case.tally);
    let assists =
        tally.iter().filter(|(key, _)| key.kind == Kind::Assist).flat_map(|(_, stats)| stats.worst());
    let worst =
        assists.filter(|assist| assist.range().overlaps(range)).min_by_key(|assist| by_length(assist));
    draft.finding.tracks.push(Track::GLOBAL);
    if let Some(&worst) = worst {
        draft.show(worst);
    }
    if let Some((stack, _)) = case.heaviest_code(allocation(tally)) {
        draft.detail(format!("Most of the allocation was{}.", case.within(stack)));
        case.accuse(&mut draft, stack, Track::NONE);
    }
    draft.finding.tracks.extend([case.trace.meta().heap, case.trace.meta().heap_goal]);
    recurrence.tell(&mut draft);
    if recurrence.is_throughout(case) {
        draft.make_background();
    }
    Some(draft)
}

/// Weights for the places that allocate. Assists and sweeps fall to threads as they allocate, but also
/// detain the modest. The allocation that fills the heap starts a cycle, so several cycles are a fair
/// sample, and together weigh as much as all the time.
fn allocation(tally: &Tally) -> impl Iterator<Item = (StackId, Nanos)> {
    let is_sign = |kind| matches!(kind, Kind::Assist | Kind::WaitGc | Kind::Sweep | Kind::GcCycle);
    let cycles = tally.sum(|kind| kind == Kind::GcCycle).count();
    let per_cycle = if cycles >= SEVERAL as u64 { tally.sum(is_sign).time() / cycles as Nanos } else { 0 };
    tally.iter().filter(move |(key, _)| is_sign(key.kind)).map(move |(key, stats)| {
        let started = if key.kind == Kind::GcCycle { stats.count() as Nanos } else { 0 };
        (key.stack, stats.time().saturating_add(started * per_cycle))
    })
}
