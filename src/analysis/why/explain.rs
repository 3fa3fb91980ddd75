//! Puts the sections of an explanation together.

use std::cmp::Reverse;

use super::children::Children;
use super::disk::DiskQueue;
use super::gap::{Launcher, is_gap};
use super::kernel::KernelStates;
use super::launched::Launched;
use super::links::{self, Hop};
use super::path::{CriticalPath, Step, WaitChain};
use super::ran_instead::{ProcessorWaits, RanInstead};
use super::split::{self, StateTime};
use super::timelines::Timelines;
use crate::analysis::lanes::Seeker;
use crate::analysis::snapshot::Snapshot;
use crate::engine::Trace;
use crate::model::{CompactSort, Flags, Key, Kind, Nanos, Progress, Result, Span, StackId, Stats, Track};

const MAX_STEPS: usize = 6;
const MAX_LINKS: usize = 16;
/// A step of the critical path is listed if it has the span's length divided by this.
const MIN_STEP_DIVISOR: Nanos = 200;

/// All that is known of why one span took as long as it did.
pub struct Explanation {
    pub span: Span,
    /// The spans of its name in the whole trace or, for a state, those at its stack.
    pub others: Stats,
    /// Its thread's time by state, most first. Empty where the trace has no states.
    pub split: Vec<StateTime>,
    /// The kernel's states during its system calls, most first, where another input has them.
    pub in_kernel: Vec<StateTime>,
    /// What the most time on the critical path went to, if the path leads to other threads.
    pub path: Vec<Step>,
    /// The waits that lead to the greatest part of the path.
    pub chain: Option<WaitChain>,
    /// Set if most of the time went to a wait that never ends.
    pub stuck: Option<Stuck>,
    /// Who had the processor while its thread waited for one, most first.
    pub ran_instead: Vec<RanInstead>,
    pub disk: Option<DiskQueue>,
    pub children: Children,
    /// The first few ends of links that lie in it, in order.
    pub links: Vec<Span>,
    /// The chain of links that it is part of, from the start.
    pub hops: Vec<Hop>,
    pub launched: Launched,
    /// Set for a gap that a link ends.
    pub launcher: Option<Launcher>,
}

/// A wait that is still going on when the trace ends. It has no waker to follow.
pub struct Stuck {
    pub wait: Span,
    /// How many other threads wait at the same place by then.
    pub others: u64,
    /// A guess, which [`findings::explain`](crate::analysis::findings::explain) fills in.
    pub holder: Option<LikelyHolder>,
}

/// The thread that seems to hold up a wait that never ends.
pub struct LikelyHolder {
    pub track: Track,
    /// The state that it was in for most of the wait, if any was that long.
    pub state: Option<Span>,
    pub stack: StackId,
}

/// Explains a span, which may also be a request or a gap from a table.
pub fn explain(trace: &Trace, span: Span, progress: &Progress) -> Result<Explanation> {
    // A filter chooses the span, but what held it up may be anything.
    let trace = trace.unfiltered();
    let (thread, range, seeker) = (scheduled_thread(trace, &span), span.range(), Seeker { trace, progress });
    let has_states = trace.tracks.facts(thread).has_states();
    // Without states, a task has nothing to do with what the thread that began it does next.
    let track = if has_states { span.thread() } else { span.track };
    let [states, overlays, nested, link_ends] = read(trace, &span, (track, thread), progress)?;
    let kernel = if has_states { KernelStates::read(trace, thread, range, progress)? } else { None };
    let in_kernel = kernel.as_ref().map_or(Vec::new(), |kernel| split::of_calls(trace, kernel));
    let split = if has_states {
        split::of(trace, (thread, range), &overlays, kernel.as_ref(), progress)?
    } else {
        Vec::new()
    };
    let mut path = CriticalPath::new(trace, &states);
    path.walk(thread, range);
    let chain = path.heaviest_chain().filter(|chain| !chain.waits.is_empty());
    let own_states = in_kernel.iter().chain(&split).filter_map(|part| part.longest).map(|(_, state)| state);
    let mut causes = chain.iter().filter_map(|chain| chain.last_step.state).chain(own_states);
    let disk_wait = causes.find(|state| state.kind == Kind::WaitDisk);
    let mut ran_instead = match split.iter().any(|part| part.kind == Some(Kind::Runnable)) {
        true => ProcessorWaits::read(trace, &[(thread, range)], progress)?.ran_instead(trace, progress)?,
        false => Vec::new(),
    };
    if let Some(kernel) = &kernel {
        ran_instead.extend(kernel.processor_waits().ran_instead(trace, progress)?);
        ran_instead.compact_sort_by_key(|ran| Reverse(ran.time));
    }
    let is_work = matches!(span.kind, Kind::Span | Kind::Task);
    Ok(Explanation {
        span,
        others: others(trace, &span),
        path: heaviest_steps(&path, thread, &span),
        stuck: stuck(trace, &split, progress)?,
        ran_instead,
        disk: disk_wait.map(|wait| DiskQueue::of(trace, wait, progress)).transpose()?.flatten(),
        children: Children::of(&span, &nested),
        links: link_ends.others(track).iter().take(MAX_LINKS).copied().collect(),
        hops: if is_work { links::chain_through(seeker, &span)? } else { Vec::new() },
        launched: if is_work { Launched::by(seeker, track, range, &link_ends)? } else { Launched::default() },
        launcher: if is_gap(trace, &span) { Launcher::after(seeker, &span)? } else { None },
        split,
        in_kernel,
        chain,
    })
}

/// The thread whose states tell where a span's time went: its own or, if that has none, the kernel's.
fn scheduled_thread(trace: &Trace, span: &Span) -> Track {
    let lacks_states = span.kind != Kind::Task && !trace.tracks.facts(span.track).has_states();
    trace.joins.kernel_thread(span.track).filter(|_| lacks_states).unwrap_or(span.thread())
}

/// Reads in one pass the states and samples of all threads, what takes time out of the states of `thread`,
/// the spans on `track`, and the ends of links in its process.
fn read(
    trace: &Trace,
    span: &Span,
    (track, thread): (Track, Track),
    progress: &Progress,
) -> Result<[Timelines; 4]> {
    enum Use {
        States,
        Overlays,
        Nested,
        LinkEnds,
    }
    let facts = trace.tracks.facts(track);
    let has_states = trace.tracks.facts(thread).has_states();
    // A server may have any number of threads that wait from start to end, and they wake nobody.
    let is_parked = |state: &Span| state.flags.contains(Flags::UNFINISHED) && state.kind.is_wait();
    let use_of = |other: &Span| match other.kind {
        kind if kind.is_state() => (has_states && !is_parked(other)).then_some(Use::States),
        Kind::Sample => has_states.then_some(Use::States),
        Kind::Pause => (other.track.input() == thread.input()).then_some(Use::Overlays),
        Kind::Assist | Kind::KernelCall => (other.track == thread).then_some(Use::Overlays),
        Kind::LinkIn | Kind::LinkOut => (other.track.input() == track.input()
            && trace.tracks.facts(other.track).group == facts.group)
            .then_some(Use::LinkEnds),
        _ if other.track != track => None,
        Kind::Span if !span.kind.is_state() => Some(Use::Nested),
        _ => None,
    };
    Timelines::read(trace, span.range(), progress, |other| use_of(other).map(|used| used as usize))
}

fn others(trace: &Trace, span: &Span) -> Stats {
    if !matches!(span.kind, Kind::Span | Kind::Task) {
        return trace.tally.get(Key::of(span)).unwrap_or_default().into_owned();
    }
    let (names, mut sum) = (trace.numbered_names(), Stats::default());
    let is_namesake = |key: Key| key.kind == span.kind && names.common(key.label) == names.common(span.label);
    trace.tally.iter().filter(|(key, _)| is_namesake(*key)).for_each(|(_, stats)| sum.merge(&stats));
    sum
}

/// Empty if all are the span's own thread's, since the split has those.
fn heaviest_steps(path: &CriticalPath, thread: Track, span: &Span) -> Vec<Step> {
    let mut steps = path.summed();
    steps.retain(|step| step.time >= span.duration() / MIN_STEP_DIVISOR);
    steps.truncate(MAX_STEPS);
    if steps.iter().all(|step| step.track == thread) { Vec::new() } else { steps }
}

fn stuck(trace: &Trace, split: &[StateTime], progress: &Progress) -> Result<Option<Stuck>> {
    let never_ends = |state: &Span| {
        state.kind.is_wait() && state.flags.contains(Flags::MISSING_END) && state.end == trace.covered.end
    };
    let longest = split.first().and_then(|part| part.longest).map(|(_, state)| state);
    let Some(wait) = longest.filter(never_ends) else { return Ok(None) };
    let snapshot = Snapshot::at(trace, wait.end, progress)?;
    let others = snapshot.crowd_of(trace, &wait).map_or(0, |crowd| crowd.count.saturating_sub(1));
    Ok(Some(Stuck { wait, others, holder: None }))
}
