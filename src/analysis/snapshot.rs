//! Who is where at one moment, like a thread dump in which equal stacks are counted.
//!
//! In a trace without states, the spans that a thread has open stand in for its stack.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::requests::is_in_tracer;
use super::words;
use crate::engine::{Part, Trace};
use crate::model::{
    CompactSort, Flags, Frame, FrameRole, Kind, Label, Nanos, Progress, Result, Span, StackId, Stats,
    TimeRange, Track, TrackClass,
};

/// Fewer threads than this at one place are not worth a line in a summary.
const MIN_STANDING: u64 = 10;

/// Every thread at one moment.
pub struct Snapshot {
    pub time: Nanos,
    /// The largest first.
    pub crowds: Vec<Crowd>,
    /// The position in `crowds` of each place, including those that were merged into another.
    positions: FxHashMap<Place, usize>,
}

/// The threads that are in one state at one place.
#[derive(Clone)]
pub struct Crowd {
    pub count: u64,
    /// The state or the innermost span of the thread that has been there longest.
    pub oldest: Span,
    /// Where they are. A thread that is running has none, since the trace only has where it stopped.
    pub stack: StackId,
    /// Their name, process or entry function, where the stack does not tell who they are.
    pub owner: Label,
    /// Their states or spans, each at its full length.
    pub stats: Stats,
}

/// What the threads of a crowd have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    kind: Kind,
    label: Label,
    owner: Label,
    /// Innermost first, without the runtime's.
    frames: Arc<[Frame]>,
}

impl Snapshot {
    /// A time past the end means the end.
    pub fn at(trace: &Trace, time: Nanos, progress: &Progress) -> Result<Self> {
        let time = time.min(trace.covered.end);
        let (mut grouper, mut open) = (Grouper::new(trace), Vec::new());
        for_each_open(trace, time, progress, |span| match span.kind {
            Kind::Span if !trace.tracks.facts(span.track).has_states() => open.push(*span),
            kind if kind.is_state() && trace.keeps(span) => grouper.add(span, stack_of(span)),
            _ => {}
        })?;
        // Of two spans with the same ends the inner one is read first, and the sort keeps that order.
        open.sort_by_key(|span| (span.track, Reverse(span.start), span.end));
        let threads = open.chunk_by(|one, next| one.track == next.track);
        for calls in threads.filter(|calls| calls.iter().any(|call| trace.keeps(call))) {
            let name = |call: &Span| trace.numbered_names().common(call.label);
            let frames: Vec<Frame> =
                calls.iter().map(|call| trace.symbols().call_frame(name(call))).collect();
            grouper.add(&calls[0], trace.symbols().stack(&frames));
        }
        Ok(grouper.finish(time))
    }

    /// The crowd that a thread in this state is part of.
    pub fn crowd_of(&self, trace: &Trace, state: &Span) -> Option<&Crowd> {
        let place = Grouper::new(trace).place(state, stack_of(state));
        self.positions.get(&place).map(|&position| &self.crowds[position])
    }

    /// The large crowds of the program's own threads that are blocked, the largest first.
    pub fn standing<'a>(&'a self, trace: &'a Trace) -> impl Iterator<Item = &'a Crowd> {
        let is_blocked = |crowd: &&Crowd| crowd.oldest.kind.is_wait() || crowd.oldest.kind == Kind::Syscall;
        self.crowds
            .iter()
            .filter(is_blocked)
            .filter(|crowd| crowd.count >= MIN_STANDING && !crowd.is_background(trace))
    }
}

impl Crowd {
    /// For how long its oldest thread has been there by `time`.
    pub fn age(&self, time: Nanos) -> Nanos {
        time - self.oldest.start
    }

    /// Whether these are the tracer's threads, or workers that the runtime or the kernel has parked.
    pub fn is_background(&self, trace: &Trace) -> bool {
        self.oldest.kind == Kind::WaitIdle || is_in_tracer(trace, self.stack)
    }

    /// The frame to look at, after the owner if that says more.
    pub fn place(&self, trace: &Trace) -> String {
        let frame = words::place_frame(trace, self.stack).map(|frame| trace.symbols().frame_text(frame));
        format!("{} {}", trace.symbols().text(self.owner), frame.unwrap_or_default()).trim().into()
    }

    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.stats.merge(&other.stats);
        self.keep_if_oldest(other.oldest, other.stack);
    }

    fn keep_if_oldest(&mut self, span: Span, stack: StackId) {
        if (span.start, span.track) < (self.oldest.start, self.oldest.track) {
            (self.oldest, self.stack) = (span, stack);
        }
    }
}

fn stack_of(state: &Span) -> StackId {
    if state.kind == Kind::Running { StackId::NONE } else { state.stack }
}

/// Visits the spans of threads that have begun by `time` and not ended, whatever the trace's filter.
fn for_each_open(
    trace: &Trace,
    time: Nanos,
    progress: &Progress,
    mut visit: impl FnMut(&Span),
) -> Result<()> {
    let (trace, moment) = (trace.unfiltered(), TimeRange::at(time));
    let is_end = time == trace.covered.end;
    let is_open = |span: &&Span| {
        span.track.is(TrackClass::Thread)
            && (span.end > time || (is_end && span.flags.contains(Flags::MISSING_END)))
    };
    // What is open at the end is stored, so that takes no replay.
    for part in trace.parts(moment).into_iter().filter(|part| !is_end || matches!(part, Part::Stored(_))) {
        progress.check()?;
        trace.read(part, moment, &mut |spans| spans.iter().filter(is_open).for_each(&mut visit))?;
    }
    Ok(())
}

/// Sorts threads into crowds.
struct Grouper<'a> {
    trace: &'a Trace,
    crowds: FxHashMap<Place, Crowd>,
    /// For each stack, its frames without the runtime's.
    frames: FxHashMap<StackId, Arc<[Frame]>>,
}

impl<'a> Grouper<'a> {
    fn new(trace: &'a Trace) -> Self {
        Self { trace, crowds: FxHashMap::default(), frames: FxHashMap::default() }
    }

    fn place(&mut self, span: &Span, stack: StackId) -> Place {
        let trace = self.trace;
        let frames = self.frames.entry(stack).or_insert_with(|| {
            trace
                .symbols()
                .frames(stack)
                .iter()
                .copied()
                .filter(|frame| frame.role < FrameRole::Runtime)
                .collect()
        });
        let owner = if frames.iter().any(|frame| frame.role.is_user_code()) {
            Label::NONE
        } else {
            let facts = trace.tracks.facts(span.track);
            facts.name.or(facts.group)
        };
        let label = if span.kind.is_wait() { span.label } else { Label::NONE };
        Place { kind: span.kind, label, owner, frames: Arc::clone(frames) }
    }

    fn add(&mut self, span: &Span, stack: StackId) {
        let place = self.place(span, stack);
        let empty = Crowd { count: 0, oldest: *span, stack, owner: place.owner, stats: Stats::default() };
        let crowd = self.crowds.entry(place).or_insert(empty);
        crowd.count += 1;
        crowd.stats.add(span, TimeRange::ALL);
        crowd.keep_if_oldest(*span, stack);
    }

    /// Go records a few more of the library's innermost frames for a goroutine that it finds waiting than
    /// for one that it sees block. So a place that only adds such frames to another is the same place.
    fn shortest_equal(&self, place: &Place) -> Place {
        let inner =
            place.frames.iter().take_while(|frame| place.kind.is_wait() && !frame.role.is_user_code());
        let skips = 1..(inner.count() + 1).min(place.frames.len());
        let mut shorter = skips.map(|skip| Place { frames: place.frames[skip..].into(), ..place.clone() });
        shorter.rfind(|shorter| self.crowds.contains_key(shorter)).unwrap_or_else(|| place.clone())
    }

    fn finish(self, time: Nanos) -> Snapshot {
        let mut merged = FxHashMap::<Place, (Crowd, Vec<Place>)>::default();
        for (place, crowd) in &self.crowds {
            let entry = merged.entry(self.shortest_equal(place)).and_modify(|(all, _)| all.merge(crowd));
            entry.or_insert_with(|| (crowd.clone(), Vec::new())).1.push(place.clone());
        }
        let mut merged: Vec<_> = merged.into_values().collect();
        merged.compact_sort_by_key(|(crowd, _)| rank(crowd));
        let mut snapshot = Snapshot { time, crowds: Vec::new(), positions: FxHashMap::default() };
        for (position, (mut crowd, places)) in merged.into_iter().enumerate() {
            let frames = self.trace.symbols().frames(crowd.stack);
            if frames.iter().any(|frame| frame.function == crowd.owner) {
                crowd.owner = Label::NONE;
            }
            snapshot.crowds.push(crowd);
            snapshot.positions.extend(places.into_iter().map(|place| (place, position)));
        }
        snapshot
    }
}

fn rank(crowd: &Crowd) -> (Reverse<u64>, Nanos, Track) {
    (Reverse(crowd.count), crowd.oldest.start, crowd.oldest.track)
}
