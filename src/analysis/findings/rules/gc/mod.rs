//! The garbage collector takes much of the processors, and who was allocating.

mod heap;

use super::rule::{Estimate, Rule};
use crate::analysis::findings::context::{Context, by_length};
use crate::analysis::findings::draft::{COSTLY, Draft, MILLISECOND, SEVERE};
use crate::analysis::findings::episodes::{Episode, Recurrence, joined};
use crate::analysis::findings::evidence::Evidence;
use crate::analysis::findings::finding::{FindingKind, Severity};
use crate::analysis::findings::levels::Levels;
use crate::analysis::words::percent;
use crate::engine::Series;
use crate::model::text::duration;
use crate::model::{Kind, Nanos, Result, TimeRange, Track};
use heap::Heap;

/// The share of the processors from which the collector's work counts as pressure.
const HEAVY: f64 = 0.1;
/// One cycle in the background is how a collector should work. It holds work up if, for this long, this many
/// threads on average help it or wait for it.
const DRAFTED: (Nanos, f64) = (150 * MILLISECOND, 0.3);
/// It does so too if cycles follow one another for this long.
const RELENTLESS: Nanos = 300 * MILLISECOND;
/// That takes so many cycles, going on for this share of the time: a few back to back, or more with short breaks.
const CYCLES: [(f64, f64); 2] = [(3.0, 0.6), (6.0, 0.3)];
/// A lightly loaded program is told of a goal that is too tight if, in this many cycles, GC is this share of its running time.
const WASTEFUL: (u64, f64) = (10, 0.25);
/// A request may be held up at many points, so its delay may be this many times one assist or one wait to run.
const HAND_OVERS: Nanos = 20;

pub struct GcPressure {
    recurrence: Recurrence,
    /// Whether the processors have room, and it only takes much of what the program itself uses.
    is_mild: bool,
}

impl Rule for GcPressure {
    fn candidates(context: &Context) -> Result<Vec<Self>> {
        if context.keys(Kind::GcCycle).next().is_none() {
            return Ok(Vec::new());
        }
        let (work, heavy) = (work(context), HEAVY * context.processors());
        // Cycles come in pulses, and the pulses grow further apart as the heap does.
        let mut episodes = joined(work.smoothed(2 * COSTLY).above(heavy));
        episodes.iter_mut().for_each(|episode| episode.range = work.trimmed(episode.range, heavy / 2.0));
        episodes.retain(|episode| {
            episode.range.duration() >= SEVERE && !context.is_damage(Kind::Assist, episode.weight)
        });
        let is_mild = episodes.is_empty();
        let cycles: u64 = context.keys(Kind::GcCycle).map(|(_, stats)| stats.count()).sum();
        if is_mild && cycles >= WASTEFUL.0 && share_of_running(context, context.range) >= WASTEFUL.1 {
            episodes.push(Episode { range: context.range, weight: work.sum(context.range) });
        }
        Ok(Vec::from_iter(
            Recurrence::of(&episodes, context.range).map(|recurrence| Self { recurrence, is_mild }),
        ))
    }

    fn estimate(&self) -> Estimate {
        let severity =
            if self.recurrence.worst.range.duration() >= DRAFTED.0 { Severity::High } else { Severity::Low };
        Estimate { severity, harm: self.recurrence.harm() }
    }

    fn examine(&self, context: &Context, evidence: &mut Evidence) -> Result<Option<Draft>> {
        let (trace, range) = (context.trace, self.recurrence.worst.range);
        let heap = evidence.fold(range, |range| Heap::new(trace, range))?;
        if self.is_mild && !heap.as_ref().is_some_and(Heap::has_tight_goal) {
            return Ok(None);
        }
        let level = |kind| context.level(kind).mean(range);
        let drafted =
            level(Kind::Assist).max(level(Kind::WaitGc)) + level(Kind::Pause) * context.processors();
        let rate = heap.as_ref().map_or(0.0, Heap::rate);
        let cycles = rate * range.duration() as f64 / 1e9;
        let is_relentless = range.duration() >= RELENTLESS
            && CYCLES.iter().any(|&(least, share)| cycles.round() >= least && level(Kind::GcCycle) >= share);
        let severity = match (range.duration() >= DRAFTED.0 && drafted >= DRAFTED.1, is_relentless) {
            _ if self.is_mild => Severity::Medium,
            (true, true) => Severity::High,
            (true, false) if drafted >= context.processors() => Severity::High,
            (false, false) => Severity::Low,
            _ => Severity::Medium,
        };
        let share = match self.is_mild {
            true => format!("{} of the running time", percent(share_of_running(context, range))),
            false => format!("{} of the CPU", percent(work(context).mean(range) / context.processors())),
        };
        let often = if is_relentless || self.is_mild {
            format!(", in {rate:.0} cycles a second")
        } else {
            String::new()
        };
        let title = format!("GC took {share} for {}{often}", duration(range.duration()));
        let mut draft = Draft::new(FindingKind::Gc, severity, range, title);
        draft.tracks.push(Track::GLOBAL);
        heap.iter().for_each(|heap| heap.tell(&mut draft));
        let time = |kind| duration(context.level(kind).sum(range) as Nanos);
        let stopped = format!("The world was stopped for {}", time(Kind::Pause));
        let helped = if level(Kind::Assist) > 0.0 {
            let counted = heap.as_ref().and_then(|heap| heap.assistants(range));
            let who = counted.unwrap_or_else(|| format!("{}s", trace.meta().vocabulary.thread));
            format!(", and {who} assisted for {}", time(Kind::Assist))
        } else {
            String::new()
        };
        draft.detail(format!("{stopped}{helped}."));
        let longest =
            |kind| context.longest(kind).filter(|span| span.range().overlaps(range)).min_by_key(by_length);
        longest(Kind::Assist).or(longest(Kind::Pause)).into_iter().for_each(|span| draft.show(span));
        draft.tracks.extend([trace.meta().heap, trace.meta().heap_goal]);
        let delays = [Kind::Assist, Kind::Pause, Kind::Runnable].into_iter().filter_map(longest);
        draft.delay = delays.map(|span| span.duration()).max().unwrap_or(0);
        draft.accounts_for = draft.delay.saturating_mul(HAND_OVERS);
        self.recurrence.apply(&mut draft);
        draft.harm = draft.harm.max((drafted * range.duration() as f64) as Nanos);
        Ok(Some(draft))
    }
}

/// The collector's share of all that ran, with what it did on processors that were idle anyway.
fn share_of_running(context: &Context, range: TimeRange) -> f64 {
    let idle_workers = Levels::of(&context.trace.activity, &[Series::IdleGcWorkers]).sum(range);
    (work(context).sum(range) + idle_workers) / context.level(Kind::Running).sum(range).max(1.0)
}

/// How many processors the collector takes, over time.
fn work(context: &Context) -> Levels {
    let series = [Series::GcWorkers, Series::Of(Kind::Assist), Series::Of(Kind::Sweep)];
    let mut work = Levels::of(&context.trace.activity, &series);
    // An assist lasts on while its thread waits, so the sum may be more than all that ran.
    work = work.zip(&context.level(Kind::Running), f64::min);
    let processors = context.processors();
    let during_cycles =
        context.level(Kind::Pause).zip(&context.level(Kind::GcCycle).smoothed(COSTLY), |pause, cycle| {
            if cycle > 0.0 { pause * processors } else { 0.0 }
        });
    work.zip(&during_cycles, f64::max)
}
