//! The world is stopped for long, or over and over.

use super::rule::{Estimate, Rule};
use crate::analysis::findings::context::{Context, by_length, time_in, usual};
use crate::analysis::findings::culprit::{Culprit, within};
use crate::analysis::findings::draft::{COSTLY, Depth, Draft, NOTICEABLE, SEVERE, severity_of};
use crate::analysis::findings::episodes::Recurrence;
use crate::analysis::findings::evidence::{Evidence, Slow, Window};
use crate::analysis::findings::finding::{FindingKind, Severity};
use crate::analysis::words::{self, percent};
use crate::model::text::duration;
use crate::model::{Kind, Nanos, Result, Span, StackId, WaitReason};

/// The share of the time from which many short pauses are a finding.
const OFTEN: f64 = 0.15;

/// The longest pause in the range.
pub struct LongPause(Span);

impl Rule for LongPause {
    fn candidates(context: &Context) -> Result<Vec<Self>> {
        let longest = context.longest(Kind::Pause).min_by_key(by_length);
        Ok(Vec::from_iter(longest.filter(|pause| pause.duration() >= NOTICEABLE).map(Self)))
    }

    fn estimate(&self) -> Estimate {
        Estimate { severity: severity_of(self.0.duration()), harm: self.0.duration() }
    }

    fn examine(&self, context: &Context, evidence: &mut Evidence) -> Result<Option<Draft>> {
        let is_long = |span: &Span| span.kind == Kind::Pause && span.duration() >= self.0.duration() / 3;
        let Some(slow) = evidence.slow(&[self.0], is_long)? else { return Ok(None) };
        let Slow { crowd, window, .. } = &slow;
        let (trace, pause) = (context.trace, crowd.longest());
        let title = format!(
            "The world was stopped for {}: {}",
            duration(pause.duration()),
            words::reason(trace, &pause)
        );
        // One hiccup of the host is enough to make a pause of tens of milliseconds.
        let severity =
            if crowd.recurrence.harm() >= SEVERE { severity_of(pause.duration()) } else { Severity::Low };
        let mut draft = Draft::new(FindingKind::Pause, severity, crowd.range(), title);
        draft.show(pause);
        if let Some(usual) = usual(&trace.tally.sum(|kind| kind == Kind::Pause)) {
            draft.detail(format!("The usual pause is {}.", duration(usual)));
        }
        // A pause begins with the request to stop, and lasts until the last thread has complied.
        let is_late =
            |run: &&Span| run.track != pause.peer && time_in(run, pause.range()) >= pause.duration() / 4 * 3;
        let late = window.of_kind(Kind::Running).filter(is_late).min_by_key(|run| by_length(run));
        draft.details.extend(
            late.map(|run| {
                format!("{} was slow to stop{}.", context.who(run.track), within(trace, run.stack))
            }),
        );
        let (stack, track) =
            late.map_or((asked_at(window, &pause), pause.peer), |run| (run.stack, run.track));
        draft.culprit = Culprit::shared_by(trace, [(stack, 1)]);
        draft.tracks.push(track);
        (draft.delay, draft.depth) =
            (pause.duration(), if late.is_some() { Depth::Cause } else { depth(context, &pause) });
        slow.apply(context, &mut draft);
        Ok(Some(draft))
    }
}

/// Stretches in which short pauses take much of the time.
pub struct ManyPauses(Recurrence);

impl Rule for ManyPauses {
    fn candidates(context: &Context) -> Result<Vec<Self>> {
        let longest = context.longest(Kind::Pause).map(|pause| pause.duration()).max().unwrap_or(0);
        let mut episodes = context.level(Kind::Pause).smoothed(NOTICEABLE).above(OFTEN);
        episodes.retain(|episode| episode.weight >= COSTLY.max(2 * longest) as f64);
        Ok(Vec::from_iter(Recurrence::of(&episodes, context.range).map(Self)))
    }

    fn estimate(&self) -> Estimate {
        Estimate { severity: severity_of(self.0.worst.weight as Nanos), harm: self.0.harm() }
    }

    fn examine(&self, context: &Context, evidence: &mut Evidence) -> Result<Option<Draft>> {
        let range = self.0.worst.range;
        let window = evidence.window(evidence.sample(range))?;
        let pauses = || window.of_kind(Kind::Pause).filter(|pause| pause.range().overlaps(range));
        let Some(longest) = pauses().min_by_key(|pause| by_length(pause)) else { return Ok(None) };
        let share = percent(context.level(Kind::Pause).mean(range));
        let title = format!("The world was stopped {share} of the time for {}", duration(range.duration()));
        let mut draft = Draft::new(FindingKind::Pause, self.estimate().severity, range, title);
        let reason = words::reason(context.trace, longest);
        draft.detail(format!("The longest pause took {} ({reason}).", duration(longest.duration())));
        draft.show(*longest);
        draft.tracks.push(longest.peer);
        draft.culprit = Culprit::shared_by(
            context.trace,
            pauses().map(|pause| (asked_at(&window, pause), pause.duration())),
        );
        (draft.delay, draft.depth) = (longest.duration(), depth(context, longest));
        self.0.apply(&mut draft);
        Ok(Some(draft))
    }
}

/// The collector's pauses follow from its having to work so much.
fn depth(context: &Context, pause: &Span) -> Depth {
    let is_collecting = context.trace.symbols().wait_reason(pause.label) == WaitReason::GarbageCollection;
    if is_collecting { Depth::Symptom } else { Depth::Cause }
}

/// Where a pause was asked for or, if the trace does not say, where the asker next stopped.
fn asked_at(window: &Window, pause: &Span) -> StackId {
    let run = window.timelines.states(pause.peer, pause.range()).last();
    pause.stack.or(pause.peer_stack).or(run.map_or(StackId::NONE, |run| run.stack))
}
