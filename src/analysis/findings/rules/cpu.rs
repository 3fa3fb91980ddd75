//! More threads want to run than there are processors, and who was using them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::rule::{Estimate, Rule};
use crate::analysis::findings::context::{Context, by_length, total};
use crate::analysis::findings::culprit::Culprit;
use crate::analysis::findings::draft::{COSTLY, Depth, Draft, MILLISECOND, SEVERE};
use crate::analysis::findings::episodes::{Recurrence, joined};
use crate::analysis::findings::evidence::Evidence;
use crate::analysis::findings::finding::{FindingKind, Severity};
use crate::analysis::findings::levels::Levels;
use crate::analysis::why::ran_instead;
use crate::analysis::words::{counted, percent};
use crate::engine::Series;
use crate::model::text::duration;
use crate::model::{Kind, Label, Nanos, Result, Span, StackId, Tally, TimeRange, Track};

/// The processors are full from this share.
const FULL: f64 = 0.8;
/// Then a queue of this many threads for each processor is saturation.
const QUEUE: f64 = 0.5;
/// So is a queue of this many for each, however full they seem: quick system calls keep a processor too.
const LONG_QUEUE: f64 = 4.0;
/// A wait for a processor of this length is felt, and it takes this many to matter.
const FELT: (Nanos, usize) = (10 * MILLISECOND, 3);
/// Any server queues for a moment when a burst arrives. It matters from this length, or from [`SEVERE`] if
/// long runs fill the processors.
const LASTING: Nanos = 300 * MILLISECOND;
const LONG_RUN: Nanos = 3 * MILLISECOND;
/// From this share of the running time, the collector is the cause of the queue.
const COLLECTING: f64 = 0.25;
/// A request waits for a processor at each hand-over, so its delay may be this many times one wait.
const HAND_OVERS: Nanos = 20;

pub struct Saturation(Recurrence);

impl Rule for Saturation {
    fn candidates(context: &Context) -> Result<Vec<Self>> {
        let (processors, runnable) = (context.processors(), context.level(Kind::Runnable));
        let saturated = |queue: f64, running: f64| {
            let is_full = running >= FULL * processors && queue >= QUEUE * processors;
            if is_full || queue >= LONG_QUEUE * processors { queue } else { 0.0 }
        };
        let queue = runnable.smoothed(COSTLY).zip(&context.level(Kind::Running).smoothed(COSTLY), saturated);
        let mut episodes = joined(queue.above(0.0));
        // A surge on top of a steady queue is the news.
        let mut surges = queue.surges(processors, context.range);
        surges.retain(|surge| {
            surge.range.duration() >= LASTING && queue.mean(surge.range) >= 5.0 * queue.quantile(0.5)
        });
        if queue.quantile(0.5) > 0.0 && !surges.is_empty() {
            episodes = surges;
        }
        episodes.retain(|episode| {
            episode.range.duration() >= COSTLY && !context.is_damage(Kind::Runnable, episode.weight)
        });
        Ok(Vec::from_iter(Recurrence::of(&episodes, context.range).map(Self)))
    }

    fn estimate(&self) -> Estimate {
        let severity = if self.0.worst.range.duration() >= SEVERE { Severity::High } else { Severity::Low };
        Estimate { severity, harm: self.0.harm() }
    }

    fn examine(&self, context: &Context, evidence: &mut Evidence) -> Result<Option<Draft>> {
        let range = self.0.worst.range;
        let window = evidence.window(evidence.sample(range))?;
        let inside = |kind| window.of_kind(kind).filter(move |span| span.range().overlaps(range));
        let felt: Vec<&Span> = inside(Kind::Runnable).filter(|wait| wait.duration() >= FELT.0).collect();
        let Some(&&longest) = felt.iter().min_by_key(|wait| by_length(wait)) else { return Ok(None) };
        let long_runs = total(inside(Kind::Running).map(Span::duration).filter(|&run| run >= LONG_RUN));
        let running = context.level(Kind::Running);
        let is_computing = long_runs as f64 >= running.sum(range.intersection(window.range)) / 2.0;
        let threads = felt.iter().map(|wait| wait.track).collect::<FxHashSet<_>>().len();
        let severity = match range.duration() {
            _ if felt.len() < FELT.1 => Severity::Low,
            LASTING.. if threads as f64 > 2.0 * context.processors() => Severity::High,
            LASTING.. => Severity::Medium,
            SEVERE.. if is_computing => Severity::Medium,
            _ => Severity::Low,
        };
        let mut draft = Draft::new(FindingKind::Cpu, severity, range, self.title(context));
        draft.tracks.extend(context.trace.processors.iter().take(4));
        // Its end is the backlog being worked off, which says little about the cause.
        let onset = TimeRange::new(range.start, range.end - range.duration() / 4);
        if let Some(mut tally) = evidence.tally(onset)? {
            blame_user(context, &mut tally, &mut draft);
        }
        let (who, time) = (context.who(longest.track), duration(longest.duration()));
        let at_least = if window.range.covers(range) { "" } else { "At least " };
        let (threads, felt) = (context.threads(threads), duration(FELT.0));
        draft.detail(format!("{at_least}{threads} waited {felt} or more to run, and {who} for {time}."));
        draft.show(longest);
        let rival = ran_instead(&window.timelines, &longest)
            .first()
            .copied()
            .filter(|rival| rival.time >= longest.duration() / 3);
        if let Some(rival) = rival.map(|rival| rival.longest.track) {
            draft.detail(format!("{} had its processor for much of that.", context.who(rival)));
        }
        let collecting = [Series::GcWorkers, Series::Of(Kind::Assist), Series::Of(Kind::Pause)];
        if Levels::of(&context.trace.activity, &collecting).mean(range) >= COLLECTING * running.mean(range) {
            draft.depth = Depth::Symptom;
        }
        (draft.delay, draft.accounts_for) =
            (longest.duration(), longest.duration().saturating_mul(HAND_OVERS));
        self.0.apply(&mut draft);
        Ok(Some(draft))
    }
}

impl Saturation {
    fn title(&self, context: &Context) -> String {
        let range = self.0.worst.range;
        let queue = context.threads(context.level(Kind::Runnable).mean(range).round().max(1.0) as usize);
        let processors = counted(context.processors() as u64, context.trace.meta().vocabulary.processor);
        format!(
            "Not enough CPU for {}: on average {queue} queued for {processors}",
            duration(range.duration())
        )
    }
}

/// Names the code that ran most or, without stacks, the thread.
fn blame_user(context: &Context, tally: &mut Tally, draft: &mut Draft) {
    let trace = context.trace;
    let mut groups = FxHashMap::<Label, Vec<(Nanos, Track)>>::default();
    for (track, time) in
        tally.take_usage().entries().iter().map(|(track, usage)| (*track, usage.running.total()))
    {
        if time > 0 {
            groups.entry(trace.tracks.facts(track).group).or_default().push((time, track));
        }
    }
    let time = |threads: &[(Nanos, Track)]| total(threads.iter().map(|(time, _)| *time));
    let all = total(groups.values().map(|threads| time(threads)));
    let Some(threads) = groups.values().max_by_key(|threads| (time(threads), threads.iter().max())) else {
        return;
    };
    let Some(&(_, busiest)) = threads.iter().max() else { return };
    let code = Culprit::shared_by(trace, running_code(tally, trace.tracks.facts(busiest).stack));
    draft.culprit = code.or_else(|| Culprit::thread(trace, busiest));
    let who = if threads.len() > 1 {
        format!("{} and {} more like it", context.who(busiest), threads.len() - 1)
    } else {
        context.who(busiest)
    };
    draft.detail(format!(
        "{who} took {} of the running time.",
        percent(time(threads) as f64 / all.max(1) as f64)
    ));
    draft.details.extend(code.map(|code| format!("The processors were busiest{}.", code.within(trace))));
    draft.tracks.push(busiest);
}

/// Samples say where threads ran. Without them there is only where each run stopped, or `entry` for a run
/// that ended its thread.
fn running_code(tally: &Tally, entry: StackId) -> Vec<(StackId, Nanos)> {
    let of_kind = |kind| tally.of_kinds(move |other| other == kind);
    if tally.has(|kind| kind == Kind::Sample) {
        of_kind(Kind::Sample).map(|(key, stats)| (key.stack, stats.weight() as Nanos)).collect()
    } else {
        of_kind(Kind::Running).map(|(key, stats)| (key.stack.or(entry), stats.time())).collect()
    }
}
