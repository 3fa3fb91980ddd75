//! The garbage collector takes much of the processors, and who was allocating.

mod heap;

use super::rule::{Estimate, Rule};
use crate::analysis::findings::context::{Context, by_length};
use crate::analysis::findings::draft::{COSTLY, Draft, MILLISECOND, SEVERE};
use crate::analysis::findings::episodes::{Recurrence, joined};
use crate::analysis::findings::evidence::Evidence;
use crate::analysis::findings::finding::{FindingKind, Severity};
use crate::analysis::findings::levels::Levels;
use crate::analysis::words::percent;
use crate::engine::Series;
use crate::model::text::duration;
use crate::model::{Kind, Nanos, Result, Span, Track};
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
/// A request may be held up at many points, so its delay may be this many times one assist or one wait to run.
const HAND_OVERS: Nanos = 20;

pub struct GcPressure(Recurrence);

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
        Ok(Vec::from_iter(Recurrence::of(&episodes, context.range).map(Self)))
    }

    fn estimate(&self) -> Estimate {
        let severity =
            if self.0.worst.range.duration() >= DRAFTED.0 { Severity::High } else { Severity::Low };
        Estimate { severity, harm: self.0.harm() }
    }

    fn examine(&self, context: &Context, evidence: &mut Evidence) -> Result<Option<Draft>> {
        let (trace, range) = (context.trace, self.0.worst.range);
        let heap = evidence.fold(range, |range| Heap::new(trace, range))?;
        let level = |kind| context.level(kind).mean(range);
        let drafted =
            level(Kind::Assist).max(level(Kind::WaitGc)) + level(Kind::Pause) * context.processors();
        let rate = heap.as_ref().map_or(0.0, Heap::rate);
        let cycles = rate * range.duration() as f64 / 1e9;
        let is_relentless = range.duration() >= RELENTLESS
            && CYCLES.iter().any(|&(least, share)| cycles.round() >= least && level(Kind::GcCycle) >= share);
        let severity = match (range.duration() >= DRAFTED.0 && drafted >= DRAFTED.1, is_relentless) {
            (true, true) => Severity::High,
            (true, false) if drafted >= context.processors() => Severity::High,
            (false, false) => Severity::Low,
            _ => Severity::Medium,
        };
        let share = percent(work(context).mean(range) / context.processors());
        let often = if is_relentless { format!(", in {rate:.0} cycles a second") } else { String::new() };
        let title = format!("GC took {share} of the CPU for {}{often}", duration(range.duration()));
        let mut draft = Draft::new(FindingKind::Gc, severity, range, title);
        draft.tracks.push(Track::GLOBAL);
        heap.iter().for_each(|heap| heap.tell(&mut draft));
        let time = |kind| duration(context.level(kind).sum(range) as Nanos);
        let stopped = format!("The world was stopped for {}", time(Kind::Pause));
        let noun = trace.meta().vocabulary.thread;
        let helped = if level(Kind::Assist) > 0.0 {
            format!(", and {noun}s assisted for {}", time(Kind::Assist))
        } else {
            String::new()
        };
        draft.detail(format!("{stopped}{helped}."));
        let longest = |kind| {
            context
                .longest(kind)
                .filter(|span| span.range().overlaps(range))
                .min_by_key(|span| by_length(span))
        };
        longest(Kind::Assist).or(longest(Kind::Pause)).into_iter().for_each(|span| draft.show(*span));
        draft.tracks.extend([trace.meta().heap, trace.meta().heap_goal]);
        let delays = [Kind::Assist, Kind::Pause, Kind::Runnable].into_iter().filter_map(longest);
        draft.delay = delays.map(Span::duration).max().unwrap_or(0);
        draft.accounts_for = HAND_OVERS * draft.delay;
        self.0.apply(&mut draft);
        draft.harm = draft.harm.max((drafted * range.duration() as f64) as Nanos);
        Ok(Some(draft))
    }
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
