//! The host gave the process too little CPU, so that unrelated runs and calls all took longer.
//!
//! A scheduler inside the process cannot see its threads being taken off the CPU. What shows is that runs
//! and system calls which take microseconds as a rule take milliseconds, all over the program.

use rustc_hash::{FxHashMap, FxHashSet};

use super::rule::{Estimate, Rule};
use crate::analysis::findings::context::{Context, by_length, time_in, total, usual};
use crate::analysis::findings::draft::{Depth, Draft, MILLISECOND};
use crate::analysis::findings::evidence::{Evidence, Window};
use crate::analysis::findings::finding::{FindingKind, Severity};
use crate::model::text::duration;
use crate::model::{CompactSort, Key, Kind, Nanos, Result, Span, TimeRange};

/// A run or a call that usually takes less than `QUICK` is stretched from `FAR` times that, and from `STRETCHED`.
const QUICK: Nanos = 300_000;
const FAR: Nanos = 20;
const STRETCHED: Nanos = 2 * MILLISECOND;
/// The host's scheduler comes back to a thread sooner than this, so a longer call was blocked.
const MAX_STRETCH: Nanos = 120 * MILLISECOND;
/// The host is the cause if so many places are stretched, and that is this share of the running time.
const MIN_PLACES: usize = 8;
const MIN_SHARE: f64 = 0.4;
/// It is `medium` if the stretched time is this share of the time that passed.
const MUCH: f64 = 0.25;
/// Time is judged in steps of this length, of which it takes two.
const STEP: Nanos = 400 * MILLISECOND;
/// A busy host accounts for delays up to this many times the longest of the stretched spans at a typical place.
const ACCOUNTS_FOR: Nanos = 20;

pub struct Stretch {
    /// For each place with stretched spans, the length from which they are.
    floors: FxHashMap<Key, Nanos>,
    /// The longest stretched span of each of those places, longest first.
    longest: Vec<Span>,
    time: Nanos,
}

impl Rule for Stretch {
    fn candidates(context: &Context) -> Result<Vec<Self>> {
        let mut stretch = Self { floors: FxHashMap::default(), longest: Vec::new(), time: 0 };
        for (key, stats) in context.keys(Kind::Running).chain(context.keys(Kind::Syscall)) {
            let quick =
                context.trace.tally.get(key).and_then(|stats| usual(&stats)).filter(|&usual| usual < QUICK);
            let Some(floor) =
                quick.map(|usual| STRETCHED.max(FAR * usual)).filter(|&floor| stats.max() >= floor)
            else {
                continue;
            };
            let long =
                stats.buckets().into_iter().filter(|bucket| (floor..MAX_STRETCH).contains(&bucket.least));
            stretch.time = total(
                long.map(|bucket| bucket.least.saturating_mul(bucket.count as Nanos)).chain([stretch.time]),
            );
            stretch.floors.insert(key, floor);
            stretch
                .longest
                .extend(stats.worst().iter().find(|span| (floor..MAX_STRETCH).contains(&span.duration())));
        }
        stretch.longest.compact_sort_by_key(by_length);
        let is_enough = stretch.longest.len() >= MIN_PLACES && stretch.time >= STEP / 2;
        Ok(Vec::from_iter((context.has_own_scheduler() && is_enough).then_some(stretch)))
    }

    fn estimate(&self) -> Estimate {
        Estimate { severity: Severity::Medium, harm: self.time }
    }

    fn examine(&self, context: &Context, evidence: &mut Evidence) -> Result<Option<Draft>> {
        let spread = self.longest.iter().fold(TimeRange::EMPTY, |all, span| all.union(span.range()));
        let typical = self.longest[self.longest.len() / 4];
        // In a large trace, the overview has to do if it shows the same from start to end.
        let overall = share(context, self.time, context.range);
        let (steps, time) = if overall >= MIN_SHARE
            && context.is_throughout(spread.padded(spread.duration() / 4))
            && !evidence.is_small()
        {
            (vec![context.range], self.time)
        } else if share(context, self.time, spread) >= MIN_SHARE / 4.0 {
            self.stretched_steps(
                context,
                &*evidence.window(if evidence.is_small() {
                    context.range
                } else {
                    typical.range().padded(2 * STEP)
                })?,
            )
        } else {
            return Ok(None);
        };
        let lasted = total(steps.iter().map(|step| step.duration()));
        if lasted < 2 * STEP {
            return Ok(None);
        }
        let range = steps[0].union(steps[steps.len() - 1]);
        let title = format!("The host gave the process too little CPU for {}", duration(lasted));
        let severity = if time as f64 >= MUCH * lasted as f64 { Severity::Medium } else { Severity::Low };
        let mut draft = Draft::new(FindingKind::Hole, severity, range, title);
        draft.detail(format!(
            "Runs and syscalls that usually take microseconds took about {} at {} unrelated places, and {} in all.",
            duration(typical.duration()),
            self.floors.len(),
            duration(time)
        ));
        draft.detail(
            "Look at other programs on the host, and at the CPU quota against the number of processors.",
        );
        draft.show(typical);
        (draft.depth, draft.harm, draft.episodes) = (Depth::Host, time, steps);
        (draft.delay, draft.accounts_for) = (typical.duration(), ACCOUNTS_FOR * typical.duration());
        Ok(Some(draft))
    }
}

impl Stretch {
    /// The steps of a window in which the host is to blame, and the stretched time in them.
    fn stretched_steps(&self, context: &Context, window: &Window) -> (Vec<TimeRange>, Nanos) {
        let is_stretched = |span: &&Span| {
            !span.is_unfinished()
                && self
                    .floors
                    .get(&Key::of(span))
                    .is_some_and(|&floor| (floor..MAX_STRETCH).contains(&span.duration()))
        };
        let stretched: Vec<&Span> = window.timelines.all().iter().filter(is_stretched).collect();
        let range = window.range.intersection(context.range);
        let step = STEP.max(range.duration() / 256);
        let judge = |start: Nanos| {
            let step = TimeRange::new(start, start + step).intersection(range);
            let inside = || stretched.iter().filter(|span| span.range().overlaps(step));
            let places: FxHashSet<Key> = inside().map(|span| Key::of(span)).collect();
            let time = total(inside().map(|span| time_in(span, step)));
            (places.len() >= MIN_PLACES && share(context, time, step) >= MIN_SHARE).then_some((step, time))
        };
        let (steps, times): (Vec<_>, Vec<_>) =
            (range.start..range.end).step_by(step as usize).filter_map(judge).unzip();
        (steps, total(times))
    }
}

/// The share of the running time that was stretched. The collector lengthens runs too, so its time is left out.
fn share(context: &Context, stretched: Nanos, range: TimeRange) -> f64 {
    let time = |kind| context.level(kind).sum(range);
    let running = time(Kind::Running);
    let collecting = time(Kind::Assist).min(running / 2.0) + time(Kind::Sweep) + time(Kind::Pause);
    (stretched as f64 - collecting) / running.max(stretched as f64).max(1.0)
}
