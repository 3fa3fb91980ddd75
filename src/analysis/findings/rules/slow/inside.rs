//! What a slow span's time went to: by its critical path, by the spans inside it, or by what silenced its thread.

use crate::analysis::findings::cause::Cause;
use crate::analysis::findings::context::Context;
use crate::analysis::findings::culprit::{Culprit, brief};
use crate::analysis::findings::draft::{Depth, Draft, Title};
use crate::analysis::findings::evidence::Window;
use crate::analysis::findings::finding::Severity;
use crate::analysis::why::descent;
use crate::analysis::words::{self, counted};
use crate::formats::names;
use crate::model::text::duration;
use crate::model::{Kind, Nanos, Purpose, Span, TimeRange};

/// A thread that so many tasks wait for is an event loop.
const LOOP_TASKS: usize = 3;

/// Gives the draft its culprit, and says why.
pub fn explain(context: &Context, window: &Window, slowest: &Span, draft: &mut Draft) {
    let thread = slowest.thread();
    let has_states = context.trace.tracks.facts(thread).has_states();
    if slowest.kind == Kind::Span {
        by_nesting(context, window, slowest, has_states, draft);
    } else if !has_states {
        by_silence(context, window, slowest, draft);
    }
    let cause = has_states.then(|| Cause::of(context, window, &[(thread, slowest.range())], true));
    match cause {
        Some(Cause::Work(work))
            if work.step.track != thread || matches!(work.culprit, Some(Culprit::Code { .. })) =>
        {
            work.apply(context, "Most of the time went to", draft);
        }
        Some(Cause::Starved) => {
            draft.detail("Most of the time went to waiting for a processor.");
            draft.culprit = None;
        }
        _ => {}
    }
}

/// The culprit is the innermost of the user's calls that still has most of the time.
fn by_nesting(context: &Context, window: &Window, slowest: &Span, has_states: bool, draft: &mut Draft) {
    let symbols = context.trace.symbols();
    let descent = descent(slowest, window.timelines.others(slowest.track));
    let purpose = |span: &Span| names::purpose(&symbols.text(span.label));
    let is_blocking = |span: &&Span| {
        matches!(purpose(span), Purpose::Wait | Purpose::Poll | Purpose::Sleep | Purpose::Read)
    };
    let calls = [slowest].into_iter().chain(descent.iter().take_while(|span| !is_blocking(span)));
    let users = calls.filter(|span| symbols.call_frame(span.label).role.is_user_code());
    draft.culprit = users
        .last()
        .filter(|span| !has_states || span.label != slowest.label)
        .map(|span| Culprit::Name(context.trace.title(span)));
    if let Some(innermost) = descent.last().filter(|innermost| innermost.label != slowest.label) {
        draft.detail(format!(
            "{} of it went to {}.",
            duration(innermost.duration()),
            words::title(context.trace, innermost)
        ));
    }
    // Whoever it waits for has the finding, if anyone does. A frame is late whatever the reason.
    let is_waiting = descent.iter().filter(is_blocking).any(|span| purpose(span) != Purpose::Sleep);
    if is_waiting && !has_states && purpose(slowest) != Purpose::Frame {
        draft.at_most(Severity::Low);
    }
}

/// A synchronous call blocks an event loop: it is the last thing to begin before its thread falls silent.
fn by_silence(context: &Context, window: &Window, slowest: &Span, draft: &mut Draft) {
    let is_on_thread =
        |span: &&Span| matches!(span.kind, Kind::Span | Kind::Task) && span.thread() == slowest.peer;
    let spans: Vec<&Span> = window.timelines.all().iter().filter(is_on_thread).collect();
    let ends = spans.iter().flat_map(|span| [span.start, span.end]);
    let mut times: Vec<Nanos> = ends.filter(|&time| slowest.range().contains(time)).collect();
    times.sort_unstable();
    let longest =
        times.windows(2).map(|pair| TimeRange::new(pair[0], pair[1])).max_by_key(|gap| gap.duration());
    let Some(silence) =
        longest.filter(|gap| gap.duration() > slowest.duration() / 2 && window.range.covers(*gap))
    else {
        return;
    };
    let across = || spans.iter().filter(|span| span.range().covers(silence));
    let Some(last) = across().max_by_key(|span| (span.start, -span.end)) else { return };
    draft.culprit = Some(Culprit::Name(context.trace.title(last)));
    // Those that end soon after were waiting. The others are open by design, as connections are.
    let held = across()
        .filter(|span| span.kind == Kind::Task && span.end <= silence.end + silence.duration() / 4)
        .count();
    let (who, name) = (context.who(slowest.peer), brief(context.trace, context.trace.title(last)));
    if held >= LOOP_TASKS && last.label != slowest.label {
        let tasks = counted(held as u64 - 1, words::noun(context.trace, Kind::Task));
        let title = format!(
            "{tasks} waited {} behind {name}, which blocked their event loop",
            duration(silence.duration())
        );
        let told = std::mem::replace(&mut draft.title, Title::Text(title));
        draft.detail(format!("{name} was the last thing to begin before {who} fell silent."));
        draft.detail(format!("{told}."));
        (draft.depth, draft.range, draft.episodes) = (Depth::Cause, silence, vec![silence]);
        draft.harm = silence.duration().saturating_mul(held as Nanos);
        draft.show(**last);
    }
}
