//! The whole process stood still: it was stopped, throttled or swapped out.
//!
//! A trace also falls silent when there is nothing to do. So a silence counts as a stop only with proof
//! that something wanted to run: a thread that was ready, or a timer that was due.

use super::rule::{Estimate, Rule};
use crate::analysis::findings::context::{Context, total};
use crate::analysis::findings::draft::{COSTLY, Depth, Draft, MILLISECOND, NOTICEABLE, SEVERE};
use crate::analysis::findings::evidence::{Evidence, Window};
use crate::analysis::findings::finding::{FindingKind, Severity};
use crate::analysis::findings::levels::Levels;
use crate::analysis::words::percent;
use crate::engine::Series;
use crate::model::text::duration;
use crate::model::{Flags, Kind, Nanos, Result, Span, StackId, TimeRange};

/// Stops that add up to this are `high`.
const GRAVE: Nanos = 250 * MILLISECOND;
/// Short stops are throttling if there are this many, and they take this share of the time.
const THROTTLED: (usize, f64) = (4, 0.15);
/// Silences further apart than this many times their length are not one series.
const MAX_SPACING: Nanos = 6;
/// A silence without proof stands out if it is this many times as long as the trace's fifth longest.
const FAR: Nanos = 5;
/// A timer is regular if it went off this often, and its quartiles differ by no more than this factor.
const REGULAR: (u64, f64) = (3, 1.2);
/// How many of the longest silences are examined.
const MAX_SILENCES: usize = 256;

/// The stretches in which no thread changed its state, in order of time.
pub struct Stop(Vec<TimeRange>);

impl Rule for Stop {
    fn candidates(context: &Context) -> Result<Vec<Self>> {
        let mut silences = silences(context);
        silences.sort_by_key(|silence| -silence.duration());
        silences.truncate(MAX_SILENCES);
        silences.sort_by_key(|silence| silence.start);
        Ok(Vec::from_iter((!silences.is_empty()).then_some(Self(silences))))
    }

    fn estimate(&self) -> Estimate {
        let longest = self.longest().duration();
        Estimate { severity: if longest >= SEVERE { Severity::High } else { Severity::Low }, harm: longest }
    }

    fn examine(&self, context: &Context, evidence: &mut Evidence) -> Result<Option<Draft>> {
        let window = evidence.window(self.longest())?;
        let long: Vec<&Span> = window
            .timelines
            .all()
            .iter()
            .filter(|span| span.kind.is_state() && span.duration() >= NOTICEABLE)
            .collect();
        let (running, runnable) = (context.level(Kind::Running), context.level(Kind::Runnable));
        let proof = |&silence: &TimeRange| {
            proof(context, &long, silence, running.mean(silence), runnable.mean(silence))
        };
        let proofs: Vec<Option<String>> = self.0.iter().map(proof).collect();
        let series = self.series(&proofs, &running);
        let worst = series
            .into_iter()
            .filter(|stops| hull(stops).overlaps(context.range))
            .max_by_key(|stops| time(stops));
        let stopped = worst.and_then(|stops| {
            let proven = self.0.iter().zip(&proofs).filter(|(silence, _)| stops.contains(silence));
            let (_, proof) =
                proven.filter(|(_, proof)| proof.is_some()).max_by_key(|(silence, _)| silence.duration())?;
            Some(stopped(context, stops, proof.as_deref()?))
                .filter(|draft| draft.delay >= COSTLY || draft.severity > Severity::Low)
        });
        let unexplained = self.unexplained(context, &window);
        Ok(match (stopped, unexplained) {
            (Some(stopped), Some(other))
                if stopped.delay < other.delay && stopped.severity == Severity::Low =>
            {
                Some(other)
            }
            (stopped, other) => stopped.or(other),
        })
    }
}

impl Stop {
    fn longest(&self) -> TimeRange {
        self.0.iter().copied().max_by_key(|silence| silence.duration()).unwrap_or_default()
    }

    /// Each proven stop, with its like before and after it. A timer soon falls into step with a
    /// throttled process, so only some of a series have proof. The work between them tells the rest from lulls.
    fn series(&self, proofs: &[Option<String>], running: &Levels) -> Vec<Vec<TimeRange>> {
        let typical = running.mean(hull(&self.0));
        let goes_on = |one: TimeRange, other: TimeRange| {
            let (short, long) = (one.duration().min(other.duration()), one.duration().max(other.duration()));
            let between = TimeRange::new(one.end, other.start);
            let has_worked =
                running.sum(between) >= MILLISECOND as f64 && running.mean(between) >= typical / 2.0;
            between.duration() <= MAX_SPACING * short && long <= short + short / 2 && has_worked
        };
        let mut series = Vec::<(Vec<TimeRange>, bool)>::new();
        for (&silence, proof) in self.0.iter().zip(proofs) {
            let follows = |(stops, _): &&mut (Vec<TimeRange>, bool)| {
                stops.last().is_some_and(|&last| goes_on(last, silence))
            };
            match series.iter_mut().rev().take(4).find(follows) {
                Some((stops, is_proven)) => {
                    stops.push(silence);
                    *is_proven |= proof.is_some();
                }
                None => series.push((vec![silence], proof.is_some())),
            }
        }
        let is_proven = |silence: &TimeRange| {
            self.0.iter().zip(proofs).any(|(it, proof)| it == silence && proof.is_some())
        };
        let proven = series.into_iter().filter(|(_, is_proven)| *is_proven).map(|(stops, _)| stops);
        // Without proof, only a long series of long silences is more than chance.
        let is_throttling =
            |stops: &[TimeRange]| stops.len() >= THROTTLED.0 && time(stops) / stops.len() as Nanos >= COSTLY;
        proven
            .map(
                |stops| {
                    if is_throttling(&stops) { stops } else { stops.into_iter().filter(is_proven).collect() }
                },
            )
            .collect()
    }

    /// One silence far longer than all others, with no proof that anything wanted to run.
    fn unexplained(&self, context: &Context, window: &Window) -> Option<Draft> {
        let (silence, covered) = (self.longest(), context.trace.covered);
        let mut lengths: Vec<Nanos> = self.0.iter().map(|silence| silence.duration()).collect();
        lengths.sort_unstable_by_key(|length| -length);
        let stands_out = silence.duration() >= SEVERE.max(FAR * lengths.get(4).unwrap_or(&0))
            && lengths.get(2).is_none_or(|third| *third < silence.duration() / 2);
        // Before a program starts work and after it is done, nothing is missing.
        let is_inside = covered.padded(-covered.duration() / 50).covers(silence);
        let has_states = context.keys(Kind::Running).next().is_some();
        let is_held = |state: &&Span| state.range().covers(silence) && !state.is_unfinished();
        let held =
            window.timelines.all().iter().filter(is_held).filter_map(|state| context.places.get(state));
        let held = held.filter(|place| place.serves_request && place.wait.is_in_work()).count();
        (stands_out && is_inside).then(|| {
            let what = if has_states { "Nothing ran" } else { "Nothing was recorded" };
            let severity = if held > 0 && has_states { Severity::Medium } else { Severity::Low };
            let mut draft = Draft::new(
                FindingKind::Hole,
                severity,
                silence,
                format!("{what} for {}", duration(silence.duration())),
            );
            draft.depth = Depth::Symptom;
            draft.detail("The process may have been stopped, or may have had nothing to do.");
            draft
        })
    }
}

/// A cell without a change has a whole number of threads in each state from edge to edge.
fn silences(context: &Context) -> Vec<TimeRange> {
    let activity = &context.trace.activity;
    let kinds = [Kind::Running, Kind::Runnable, Kind::Syscall, Kind::Span, Kind::Task];
    let series = kinds.map(|kind| activity.series(Series::Of(kind)));
    let samples = activity.series(Series::Of(Kind::Sample));
    // A kernel's thread may run undisturbed for as long as it likes.
    let may_run = context.has_own_scheduler();
    let is_silent = |cell: usize| {
        let is_whole = series.iter().all(|times| times[cell] % activity.cell_width() == 0);
        is_whole && samples[cell] == 0 && (may_run || series[0][cell] == 0)
    };
    let cells: Vec<(bool, TimeRange)> =
        (0..activity.cell_count()).map(|cell| (is_silent(cell), activity.cell_range(cell))).collect();
    let runs = cells.chunk_by(|one, other| one.0 == other.0).filter(|run| run[0].0);
    runs.map(|run| run[0].1.union(run[run.len() - 1].1))
        .filter(|silence| silence.duration() >= NOTICEABLE)
        .collect()
}

/// A sentence that shows that the process wanted to run, if anything does.
fn proof(
    context: &Context,
    long: &[&Span],
    silence: TimeRange,
    running: f64,
    runnable: f64,
) -> Option<String> {
    let across: Vec<&Span> = long.iter().copied().filter(|state| state.range().covers(silence)).collect();
    if context.level(Kind::Pause).mean(silence) > 0.5
        && across.iter().any(|state| state.kind == Kind::Running)
    {
        return None;
    }
    let late: Vec<(&Span, Nanos)> =
        across.iter().filter_map(|wait| Some((*wait, lateness(context, wait, silence)?))).collect();
    // The program's own code may choose to sleep longer for once.
    let is_sure = |stack: StackId| context.trace.user_frame(stack).is_none() || stack != late[0].0.stack;
    let is_quick_run = |run: &&&Span| {
        let is_quick = context.usual(run).is_some_and(|usual| usual < MILLISECOND);
        run.kind == Kind::Running
            && !run.flags.contains(Flags::GC_WORKER)
            && (is_quick || silence.duration() >= GRAVE)
    };
    if let Some(&(_, time)) =
        late.iter().filter(|(wait, _)| is_sure(wait.stack)).max_by_key(|(_, time)| *time)
    {
        Some(format!("A timer went off {} late.", duration(time)))
    } else if context.has_own_scheduler() && runnable >= 1.0 && running < context.processors() {
        Some(format!(
            "{} could have run, and a processor was free.",
            context.threads(runnable.round() as usize)
        ))
    } else {
        let run = across.iter().find(is_quick_run).filter(|_| context.has_own_scheduler())?;
        Some(format!("{} was running, and was not even preempted.", context.who(run.track)))
    }
}

/// For how long a wait for a regular timer was overdue when the silence ended.
fn lateness(context: &Context, wait: &Span, silence: TimeRange) -> Option<Nanos> {
    let stats = &context.places.get(wait)?.stats;
    let is_regular =
        stats.count() >= REGULAR.0 && stats.quantile(0.6) as f64 <= REGULAR.1 * stats.quantile(0.25) as f64;
    let is_timed = wait.kind.is_wait() && wait.kind != Kind::WaitNetwork && !context.was_woken(wait);
    let slack = context.trace.activity.cell_width() + NOTICEABLE;
    let due = wait.start + stats.quantile(0.5);
    let is_overdue = (silence.start - slack..=silence.end - NOTICEABLE).contains(&due);
    (is_regular
        && is_timed
        && is_overdue
        && !wait.is_unfinished()
        && !wait.stack.is_none()
        && wait.end <= silence.end + slack)
        .then_some(wait.end - due)
}

fn stopped(context: &Context, mut stops: Vec<TimeRange>, proof: &str) -> Draft {
    let (range, lost) = (hull(&stops), time(&stops));
    stops.sort_by_key(|stop| -stop.duration());
    let (longest, share) = (stops[0].duration(), lost as f64 / range.duration() as f64);
    let is_throttled = stops.len() >= THROTTLED.0 && share >= THROTTLED.1;
    let severity = match lost {
        _ if longest < SEVERE && !is_throttled => Severity::Low,
        GRAVE.. => Severity::High,
        _ => Severity::Medium,
    };
    let title = match stops.len() {
        1 => format!("The whole process stood still for {}", duration(longest)),
        many => format!(
            "The whole process stood still {many} times for up to {}, {} of {}",
            duration(longest),
            percent(share),
            duration(range.duration())
        ),
    };
    let mut draft = Draft::new(FindingKind::Hole, severity, range, title);
    draft.detail(proof);
    draft.detail(if is_throttled {
        "Look at its CPU quota and at the host. No code of its own is to blame."
    } else {
        "Look at the host: a signal, a debugger, swapping or a paused VM. No code of its own is to blame."
    });
    (draft.depth, draft.harm, draft.delay) = (Depth::Host, lost, longest);
    draft.accounts_for = (if is_throttled { 4 } else { 2 }) * (longest + context.trace.activity.cell_width());
    draft.episodes = if is_throttled { vec![range] } else { stops };
    draft
}

fn hull(ranges: &[TimeRange]) -> TimeRange {
    ranges.iter().fold(TimeRange::EMPTY, |all, range| all.union(*range))
}

fn time(ranges: &[TimeRange]) -> Nanos {
    total(ranges.iter().map(|range| range.duration()))
}
