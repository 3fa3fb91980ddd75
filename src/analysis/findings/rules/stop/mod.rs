//! The whole process stood still: it was stopped, throttled or swapped out.
//!
//! A trace also falls silent when there is nothing to do. So a silence counts as a stop only with proof
//! that something wanted to run: a thread that was ready, a timer that was due, or work that was caught up on.

mod proof;

use super::rule::{Estimate, Rule};
use crate::analysis::findings::context::{Context, total};
use crate::analysis::findings::draft::{COSTLY, Depth, Draft, MILLISECOND, NOTICEABLE, SEVERE};
use crate::analysis::findings::evidence::{Evidence, Window};
use crate::analysis::findings::finding::{FindingKind, Severity};
use crate::analysis::findings::levels::Levels;
use crate::analysis::words::percent;
use crate::engine::Series;
use crate::model::text::duration;
use crate::model::{CompactSort, Kind, Nanos, Result, Span, TimeRange};
use proof::Witness;

/// Stops that add up to this are `high`.
const GRAVE: Nanos = 250 * MILLISECOND;
/// Short stops are throttling if there are this many, and they take this share of the time.
const THROTTLED: (usize, f64) = (4, 0.15);
/// Silences further apart than this many times their length are not one series.
const MAX_SPACING: Nanos = 6;
/// A silence without proof stands out if it is this many times as long as the trace's fifth longest.
const FAR: Nanos = 5;
/// How many of the longest silences are examined.
const MAX_SILENCES: usize = 256;

/// The stretches in which no thread changed its state, in order of time.
pub struct Stop(Vec<TimeRange>);

impl Rule for Stop {
    fn candidates(context: &Context) -> Result<Vec<Self>> {
        let mut silences = silences(context);
        silences.compact_sort_by_key(|silence| -silence.duration());
        silences.truncate(MAX_SILENCES);
        silences.compact_sort_by_key(|silence| silence.start);
        Ok(Vec::from_iter((!silences.is_empty()).then_some(Self(silences))))
    }

    fn estimate(&self) -> Estimate {
        let longest = self.longest().duration();
        Estimate { severity: if longest >= SEVERE { Severity::High } else { Severity::Low }, harm: longest }
    }

    fn examine(&self, context: &Context, evidence: &mut Evidence) -> Result<Option<Draft>> {
        if context.keys(Kind::Running).next().is_none() {
            return Ok(self.unexplained(context, "Nothing was recorded", false));
        }
        // What lasts through a silence is among the longest of its like, so a large trace needs no reading.
        let window = if evidence.is_small() { evidence.window(self.longest())? } else { evidence.overview() };
        let witness = Witness::new(context, &window);
        let proof = |&silence: &TimeRange| {
            witness.proof(silence).or_else(|| witness.caught_up(silence).filter(|_| self.stands_out(silence)))
        };
        let proofs: Vec<Option<String>> = self.0.iter().map(proof).collect();
        let series = self.series(&proofs, &witness.running).into_iter();
        let worst =
            series.filter(|stops| hull(stops).overlaps(context.range)).max_by_key(|stops| time(stops));
        let stopped = worst.and_then(|stops| {
            let proven = self
                .0
                .iter()
                .zip(&proofs)
                .filter(|(silence, proof)| proof.is_some() && stops.contains(silence));
            let (_, proof) = proven.max_by_key(|(silence, _)| silence.duration())?;
            Some(stopped(context, stops, proof.as_deref()?))
        });
        let (grave, minor) = match stopped {
            Some(draft) if draft.severity > Severity::Low => (Some(draft), None),
            brief => (None, brief.filter(|draft| draft.delay >= COSTLY)),
        };
        Ok(grave
            .or_else(|| {
                self.unexplained(context, "Nothing ran", holds_requests(context, &window, self.longest()))
            })
            .or(minor))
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

    /// Whether a silence is far longer than the lulls that the trace has anyway.
    fn stands_out(&self, silence: TimeRange) -> bool {
        let longer_than = |length: Nanos| self.0.iter().filter(|other| other.duration() > length).count();
        let length = silence.duration();
        length >= SEVERE && longer_than(length / 2) <= 2 && longer_than(length / FAR) <= 4
    }

    /// One silence far longer than all others, with no proof that anything wanted to run.
    fn unexplained(&self, context: &Context, what: &str, holds_requests: bool) -> Option<Draft> {
        let (silence, covered) = (self.longest(), context.trace.covered);
        // Before a program starts work and after it is done, nothing is missing.
        let is_inside = covered.padded(-covered.duration() / 50).covers(silence);
        (self.stands_out(silence) && is_inside).then(|| {
            let severity = if holds_requests { Severity::Medium } else { Severity::Low };
            let title = format!("{what} for {}", duration(silence.duration()));
            let mut draft = Draft::new(FindingKind::Hole, severity, silence, title);
            draft.depth = Depth::Symptom;
            draft.detail("The process may have been stopped, or may have had nothing to do.");
            draft
        })
    }
}

/// Whether any request was in progress all through a silence.
fn holds_requests(context: &Context, window: &Window, silence: TimeRange) -> bool {
    let is_held = |state: &&Span| state.range().covers(silence) && !state.is_unfinished();
    let mut places =
        window.timelines.all().iter().filter(is_held).filter_map(|state| context.places.get(state));
    places.any(|place| place.serves_request && place.wait.is_in_work())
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

fn stopped(context: &Context, mut stops: Vec<TimeRange>, proof: &str) -> Draft {
    let (range, lost) = (hull(&stops), time(&stops));
    stops.compact_sort_by_key(|stop| -stop.duration());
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
