//! One thread keeps a processor to itself without ever blocking.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::rule::{Estimate, Rule};
use crate::analysis::findings::context::{Context, by_length, total};
use crate::analysis::findings::culprit::Culprit;
use crate::analysis::findings::draft::{COSTLY, Depth, Draft, MILLISECOND, SEVERE};
use crate::analysis::findings::episodes::{Episode, Recurrence};
use crate::analysis::findings::evidence::{Evidence, Window};
use crate::analysis::findings::finding::{FindingKind, Severity};
use crate::analysis::why::KernelStates;
use crate::model::text::duration;
use crate::model::{CompactSort, Flags, Kind, Nanos, Result, Span, TimeRange, Track};

/// A scheduler cuts a long computation into runs of about this length or more.
const LONG_RUN: Nanos = 3 * MILLISECOND;
/// So much time off the processor, other than waiting for it, does not end the computation.
const BRIEF: Nanos = 2 * MILLISECOND;
/// A computation of this length is `medium`, unless it is what the thread does all day.
const LONG: Nanos = 150 * MILLISECOND;
/// Nobody is known to wait for it, so only this share of its time counts as harm.
const HARM_SHARE: Nanos = 4;
const MAX_HOGS: usize = 3;

pub struct Hog {
    track: Track,
    /// Where its longest run is, with room for the rest of its running time.
    focus: TimeRange,
    /// The sum of the long runs that the overview has near that one.
    known: Nanos,
}

fn is_long_run(span: &Span) -> bool {
    span.kind == Kind::Running && span.duration() >= LONG_RUN && !span.flags.contains(Flags::GC_WORKER)
}

impl Rule for Hog {
    fn candidates(context: &Context) -> Result<Vec<Self>> {
        let mut runs = FxHashMap::<Track, Vec<Span>>::default();
        for run in context.longest(Kind::Running).filter(is_long_run) {
            runs.entry(run.track).or_default().push(run);
        }
        let hog = |(track, runs): (Track, Vec<Span>)| {
            let time = Some(context.run_time(track)).filter(|&time| time >= 2 * COSTLY)?;
            let longest = runs.iter().min_by_key(|run| by_length(run))?.range();
            let near = runs.iter().filter(|run| run.range().overlaps(longest.padded(2 * SEVERE)));
            Some(Self {
                track,
                focus: longest.padded(time.min(4 * SEVERE)),
                known: total(near.map(Span::duration)),
            })
        };
        let mut hogs: Vec<Self> = runs.into_iter().filter_map(hog).collect();
        hogs.compact_sort_by_key(|hog| (Reverse(hog.known), hog.track));
        hogs.truncate(MAX_HOGS);
        Ok(hogs)
    }

    fn estimate(&self) -> Estimate {
        let severity = if self.known >= 2 * COSTLY { Severity::Medium } else { Severity::Low };
        Estimate { severity, harm: self.known / HARM_SHARE }
    }

    fn examine(&self, context: &Context, evidence: &mut Evidence) -> Result<Option<Draft>> {
        let (trace, window) = (context.trace, evidence.window(self.focus)?);
        let Some(recurrence) = Recurrence::of(&self.computations(&window), context.range) else {
            return Ok(None);
        };
        let range = recurrence.worst.range;
        let kernel = KernelStates::read(context.whole, self.track, range, context.progress)?;
        let ran = recurrence.worst.weight as Nanos - kernel.map_or(0, |kernel| kernel.time_without_cpu());
        let runs =
            || window.timelines.states(self.track, range).iter().filter(|state| state.kind == Kind::Running);
        let Some(longest) = runs().min_by_key(|run| by_length(run)).filter(|_| ran >= 2 * COSTLY) else {
            return Ok(None);
        };
        let entry = trace.tracks.facts(self.track).stack;
        let code = Culprit::shared_by(
            trace,
            runs()
                .flat_map(|run| window.stacks_of(run, run.duration()))
                .map(|(stack, time)| (stack.or(entry), time)),
        );
        let culprit = code.or_else(|| Culprit::thread(trace, self.track));
        let is_news = ran >= LONG
            && culprit.is_some()
            && !recurrence.is_throughout(context)
            && !self.is_daily_work(context, ran);
        let at_least = if window.range.covers(range.padded(LONG_RUN).intersection(trace.covered)) {
            ""
        } else {
            "at least "
        };
        let (who, processor) = (context.who(self.track), trace.meta().vocabulary.processor);
        let title = format!("{who} kept a {processor} for {at_least}{} without blocking", duration(ran));
        let mut draft = Draft::new(
            FindingKind::Hog,
            if is_news { Severity::Medium } else { Severity::Low },
            range,
            title,
        );
        draft.show(*longest);
        draft.details.extend(code.map(|code| format!("It was running{}.", code.within(trace))));
        recurrence.apply(&mut draft);
        (draft.culprit, draft.depth, draft.harm) = (culprit, Depth::Symptom, draft.harm / HARM_SHARE);
        (draft.delay, draft.accounts_for) = (longest.duration(), 2 * longest.duration());
        Ok(Some(draft))
    }
}

impl Hog {
    /// The thread's stretches of long runs, each weighing its running time.
    fn computations(&self, window: &Window) -> Vec<Episode> {
        let mut computations = Vec::<Episode>::new();
        let (mut blocked, mut last_end) = (Nanos::MAX / 2, 0);
        let states = window.timelines.states(self.track, TimeRange::ALL);
        for state in states.iter().filter(|state| !window.outlasts_recording(state)) {
            blocked += state.start - last_end;
            last_end = state.end;
            let run = Episode { range: state.range(), weight: state.duration() as f64 };
            match computations.last_mut() {
                Some(last) if state.kind == Kind::Running && blocked <= BRIEF => {
                    *last = Episode { range: last.range.union(run.range), weight: last.weight + run.weight };
                }
                _ if is_long_run(state) => computations.push(run),
                _ => {}
            }
            match state.kind {
                Kind::Running if is_long_run(state) => blocked = 0,
                Kind::Running | Kind::Runnable | Kind::WaitGc => {}
                _ => blocked += state.duration(),
            }
        }
        computations
    }

    /// Whether the thread computes for much of the rest of its life too.
    fn is_daily_work(&self, context: &Context, ran: Nanos) -> bool {
        let rest = context.trace.tracks.facts(self.track).lifetime.duration() - ran;
        rest >= ran && context.trace.tracks.run_time(self.track) - ran >= rest / 3
    }
}
