//! Frames that an app itself made late, and what its threads did meanwhile.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::rule::{Estimate, Rule};
use crate::analysis::findings::context::{Context, by_length, time_in, total};
use crate::analysis::findings::culprit::{Culprit, brief};
use crate::analysis::findings::draft::{COSTLY, Depth, Draft, MILLISECOND};
use crate::analysis::findings::evidence::{Evidence, Window};
use crate::analysis::findings::finding::{FindingKind, Severity};
use crate::analysis::words::counted;
use crate::engine::{Fold, Part};
use crate::model::text::duration;
use crate::model::{CompactSort, Flags, Kind, Nanos, Result, Span, StackId, TimeRange, Track};

/// From this length a frame is `high`: Android's own measure of an app that seems frozen.
const FROZEN: Nanos = 700 * MILLISECOND;
/// So many late frames are `medium`, however short.
const STUTTER: usize = 5;
/// A thread's work explains a frame if it takes one part in so many of it.
const EXPLAINING: Nanos = 4;

/// The late frames of one app.
pub struct Jank {
    /// The longest few, longest first.
    known: Vec<Span>,
}

fn is_late(span: &Span) -> bool {
    span.flags.contains(Flags::MISSED_DEADLINE) && !span.is_unfinished()
}

impl Rule for Jank {
    fn candidates(context: &Context) -> Result<Vec<Self>> {
        let mut late: Vec<Span> = context.longest(Kind::Task).filter(is_late).collect();
        late.compact_sort_by_key(|frame| (frame.track, by_length(frame)));
        Ok(late
            .chunk_by(|one, other| one.track == other.track)
            .map(|known| Self { known: known.into() })
            .collect())
    }

    fn estimate(&self) -> Estimate {
        Estimate { severity: severity(&self.known), harm: total(self.known.iter().map(Span::duration)) }
    }

    fn examine(&self, context: &Context, evidence: &mut Evidence) -> Result<Option<Draft>> {
        let lane = self.known[0].track;
        let Some(late) = evidence.slow(&self.known, |span| span.track == lane && is_late(span))? else {
            return Ok(None);
        };
        let (frames, slowest) = (&late.crowd.spans, late.crowd.longest());
        let app = context.trace.symbols().text(context.trace.tracks.facts(lane).group);
        let title = match (frames.len() as u64, duration(slowest.duration())) {
            (1, time) => format!("A frame of {app} missed its deadline, and took {time}"),
            (many, time) => {
                format!("{} of {app} missed their deadlines, and took up to {time}", counted(many, "frame"))
            }
        };
        let mut draft = Draft::new(FindingKind::Jank, severity(frames), late.crowd.range(), title);
        (draft.depth, draft.delay, draft.accounts_for) =
            (Depth::Call, slowest.duration(), 2 * slowest.duration());
        draft.show(slowest);
        explain(context, evidence, &late.window, frames, &mut draft)?;
        late.apply(context, &mut draft);
        Ok(Some(draft))
    }
}

/// `frames` has the longest first.
fn severity(frames: &[Span]) -> Severity {
    match frames[0].duration() {
        FROZEN.. => Severity::High,
        longest if longest >= COSTLY || frames.len() >= STUTTER => Severity::Medium,
        _ => Severity::Low,
    }
}

/// What one thread did during a frame.
struct Activity {
    thread: Track,
    running: Nanos,
    runnable: Nanos,
    blocked: Nanos,
    /// The innermost of its spans that take enough of the frame to explain it.
    span: Option<Span>,
}

impl Activity {
    fn of(window: &Window, thread: Track, frame: TimeRange) -> Self {
        let states = window.timelines.states(thread, frame);
        let time = |is_meant: fn(Kind) -> bool| {
            total(states.iter().filter(|it| is_meant(it.kind)).map(|it| time_in(it, frame)))
        };
        let spans = window
            .timelines
            .others(thread)
            .iter()
            .filter(|span| span.kind == Kind::Span && !span.is_unfinished());
        let long: Vec<&Span> =
            spans.filter(|span| time_in(span, frame) * EXPLAINING >= frame.duration()).collect();
        // Each comes before those inside it, so the last with half of the longest one's time is the innermost.
        let most = long.iter().map(|span| time_in(span, frame)).max().unwrap_or(0);
        Self {
            thread,
            running: time(|kind| kind == Kind::Running),
            runnable: time(|kind| kind == Kind::Runnable),
            blocked: time(Kind::is_wait),
            span: long.into_iter().rfind(|span| 2 * time_in(span, frame) > most).copied(),
        }
    }

    /// `main 7 spent 70 ms in inflate, ran for 80 ms and was blocked for 5 ms`.
    fn sentence(&self, context: &Context, frame: TimeRange) -> Option<String> {
        let waiting = format!("waited for a {}", context.trace.meta().vocabulary.processor);
        let mut times = [(self.running, "ran"), (self.runnable, &waiting), (self.blocked, "was blocked")];
        times.compact_sort_by_key(|&(time, _)| Reverse(time));
        let states = times
            .iter()
            .filter(|(time, _)| *time > 0)
            .map(|(time, did)| format!("{did} for {}", duration(*time)));
        let spent = |span: Span| {
            format!("spent {} in {}", duration(time_in(&span, frame)), brief(context.trace, span.label))
        };
        let mut parts: Vec<String> = self.span.map(spent).into_iter().chain(states).collect();
        let last = parts.pop()?;
        let before = if parts.is_empty() { String::new() } else { parts.join(", ") + " and " };
        Some(format!("{} {before}{last}", context.who(self.thread)))
    }
}

/// Tells of the thread that was to meet the first frame's deadline, and of the app's busiest other thread if that
/// did more, as a thread that renders does. The culprit is a span of theirs, or else sampled code.
fn explain(
    context: &Context,
    evidence: &mut Evidence,
    window: &Window,
    frames: &[Span],
    draft: &mut Draft,
) -> Result<()> {
    let (trace, frame, range) = (context.trace, frames[0], frames[0].range());
    let lead_in = if frames.len() == 1 { "During it," } else { "During the slowest," };
    let app = trace.tracks.facts(frame.track).group;
    let others = trace.tracks.threads_in(range).filter(|it| it.facts.group == app && it.track != frame.peer);
    let main = Activity::of(window, frame.peer, range);
    let busiest =
        others.map(|other| Activity::of(window, other.track, range)).max_by_key(|it| (it.running, it.thread));
    let busiest =
        busiest.filter(|it| it.running > main.running && it.running * EXPLAINING >= range.duration());
    for (words, activity) in [(lead_in, Some(&main)), ("Meanwhile,", busiest.as_ref())] {
        if let Some((activity, sentence)) = activity.and_then(|it| Some((it, it.sentence(context, range)?))) {
            draft.detail(format!("{words} {sentence}."));
            draft.tracks.push(activity.thread);
        }
    }
    let working = if main.span.is_some() { &main } else { busiest.as_ref().unwrap_or(&main) };
    let samples =
        evidence.fold(range, |_| Samples { thread: working.thread, weights: FxHashMap::default() })?;
    let code = samples.and_then(|samples| Culprit::shared_by(trace, samples.weights));
    draft.details.extend(
        code.map(|code| {
            format!("Most samples of {} are{}.", context.who(working.thread), code.within(trace))
        }),
    );
    let code = code.filter(|_| working.running * EXPLAINING >= range.duration());
    draft.culprit = code
        .or(working.span.map(|span| Culprit::Name(span.label)))
        .or_else(|| Culprit::thread(trace, working.thread));
    Ok(())
}

/// The weight of each stack that one thread was sampled in.
struct Samples {
    thread: Track,
    weights: FxHashMap<StackId, Nanos>,
}

impl Fold for Samples {
    fn add(&mut self, _: Part, spans: &[Span]) {
        for sample in spans.iter().filter(|span| span.kind == Kind::Sample && span.track == self.thread) {
            let weight = self.weights.entry(sample.stack).or_default();
            *weight = weight.saturating_add_unsigned(sample.weight());
        }
    }

    fn merge(&mut self, other: Self) {
        for (stack, more) in other.weights {
            let weight = self.weights.entry(stack).or_default();
            *weight = weight.saturating_add(more);
        }
    }
}
