//! Why was this slow? Where one span's time went, and the chain of wakers behind it.

mod inside;
mod path;
mod split;
mod subject;
mod timelines;

pub use inside::{Inside, descent};
pub use path::{Blame, Path, Step, has_waker};
pub use split::Share;
pub use subject::{choose, span_range};
pub use timelines::{Longest, Timelines, is_parked};

use super::sums;
use crate::engine::Trace;
use crate::model::{Key, Kind, Progress, Result, Span, Stats, Track};

const MAX_STEPS_LISTED: usize = 6;
const MAX_LINKS_LISTED: usize = 16;

pub struct Explanation {
    pub span: Span,
    /// Of the spans of its name in the whole trace or, for a state, of those at its stack.
    pub others: Stats,
    /// Its thread's time by state, most first. Empty where the trace has no states.
    pub split: Vec<Share>,
    /// What the most time on the critical path went to, if that leads to other threads.
    pub path: Vec<Step>,
    /// The waits that lead to the greatest part of it.
    pub blame: Option<Blame>,
    pub inside: Inside,
    /// The first few arrows that begin or end in it, in order.
    pub links: Vec<Span>,
}

/// The thread whose states a span's time is made of: for a task, the one that began it.
pub fn thread_of(span: &Span) -> Track {
    if span.kind == Kind::Task { span.peer } else { span.track }
}

pub fn explain(trace: &Trace, span: Span, progress: &Progress) -> Result<Explanation> {
    // A filter chooses the span, but what held it up may be anything.
    let trace = trace.unfiltered();
    let (thread, range) = (thread_of(&span), span.range());
    let has_states = trace.tracks.facts(thread).has_states();
    // Work that was merely begun on a thread has nothing to do with what that thread does next.
    let home = if span.kind == Kind::Task && !has_states { span.track } else { thread };
    enum Purpose {
        States,
        Overlays,
        Nested,
        Links,
    }
    let purpose = |other: &Span| match other.kind {
        kind if kind.is_state() => (has_states && !is_parked(other)).then_some(Purpose::States),
        Kind::Pause => Some(Purpose::Overlays),
        _ if other.track != home => None,
        Kind::Assist | Kind::KernelCall => Some(Purpose::Overlays),
        Kind::Span if !span.kind.is_state() => Some(Purpose::Nested),
        Kind::LinkIn | Kind::LinkOut => Some(Purpose::Links),
        _ => None,
    };
    let wanted = |other: &Span| purpose(other).map(|purpose| purpose as usize);
    let [states, overlays, nested, links] = Timelines::read(trace, range, progress, wanted)?;
    let split = if has_states { split::of(trace, thread, range, &overlays, progress)? } else { Vec::new() };
    let mut path = Path::new(trace, &states);
    path.walk(thread, range);
    let mut steps = path.summed();
    steps.retain(|step| step.time >= range.duration() / 200);
    steps.truncate(MAX_STEPS_LISTED);
    if steps.iter().all(|step| step.track == thread) {
        steps.clear();
    }
    let others = match span.kind {
        Kind::Span | Kind::Task => sums::of_name(&trace.tally, span.kind, span.label),
        _ => trace.tally.get(Key::of(&span)).cloned().unwrap_or_default(),
    };
    Ok(Explanation {
        span,
        others,
        split,
        path: steps,
        blame: path.blame().filter(|blame| !blame.chain.is_empty()),
        inside: Inside::of(&span, &nested),
        links: links.all().iter().take(MAX_LINKS_LISTED).copied().collect(),
    })
}
