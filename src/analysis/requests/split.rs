//! Splits each thread's states into requests, at its idle waits.
//!
//! A busy thread may find its next job at once, and so not wait. Then the read that finds the job
//! divides the two, provided that the first job is known to have begun.
//!
//! Each slice yields the requests that lie within it. Only the pieces at its edges are kept, and are
//! joined afterwards, so memory does not grow with the number of requests.

use rustc_hash::FxHashMap;

use super::places::Places;
use super::stack::{is_runtime_only, is_tracers};
use crate::engine::{Part, Trace};
use crate::model::{Flags, Kind, Nanos, Progress, Result, Span, StackId, TimeRange, Track, TrackClass};

/// What a thread did between two idle waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    pub track: Track,
    pub range: TimeRange,
    /// [`Flags::MISSING_START`] and [`Flags::MISSING_END`], where the trace does not have that end.
    pub flags: Flags,
    /// The stack of its longest wait or system call in a handler, or else of the longest anywhere, or else of
    /// its longest other state.
    pub stack: StackId,
}

/// Passes on each request that overlaps `range`, at its full length and in no particular order. Each
/// worker begins with `start()`. The threads of the runtime and the tracer have no requests, and neither
/// is the request that fetches the trace one.
pub fn requests<S: Send>(
    trace: &Trace,
    places: &Places,
    range: TimeRange,
    progress: &Progress,
    start: impl Fn() -> S + Sync,
    add: impl Fn(&mut S, Request) + Sync,
    merge: impl Fn(&mut S, S),
) -> Result<S> {
    let pass_on = |state: &mut S, piece: Piece| {
        if piece.is_request(trace) && piece.request.range.overlaps(range) {
            add(state, piece.request);
        }
    };
    let visit = |(state, edges): &mut (S, Vec<Piece>), part: Part| {
        // In the order in which the threads come, since tracks that are far apart are slow to look up.
        let (mut open, mut positions) = (Vec::<Piece>::new(), FxHashMap::<Track, usize>::default());
        let mut close =
            |piece: Piece| if piece.is_whole(trace) { pass_on(state, piece) } else { edges.push(piece) };
        trace.read(part, TimeRange::ALL, &mut |spans| {
            for state in spans.iter().filter(|span| span.kind.is_state()) {
                let next = Piece::of(trace, places, state);
                let position = *positions.entry(state.track).or_insert(open.len());
                match open.get_mut(position) {
                    Some(last) => last.extend(trace, next).into_iter().for_each(&mut close),
                    None => open.push(next),
                }
            }
        })?;
        open.into_iter().filter(|piece| !piece.is_idle).for_each(close);
        Ok(())
    };
    let merge_both = |all: &mut (S, Vec<Piece>), (state, edges)| {
        merge(&mut all.0, state);
        all.1.extend::<Vec<Piece>>(edges);
    };
    // A request that overlaps the range may begin or end anywhere.
    let parts = trace.parts(TimeRange::ALL);
    let (mut state, mut edges) =
        trace.for_parts(&parts, progress, || (start(), Vec::new()), visit, merge_both)?;
    edges.sort_unstable_by_key(|piece| {
        (piece.request.track, piece.request.range.start, piece.request.range.end)
    });
    edges.dedup_by(|next, last| last.join(next));
    edges.into_iter().for_each(|piece| pass_on(&mut state, piece));
    Ok(state)
}

/// Consecutive states of one thread: an idle wait, or all or part of a request.
#[derive(Clone, Copy)]
struct Piece {
    request: Request,
    is_idle: bool,
    follows_idle: bool,
    precedes_idle: bool,
    /// Whether it begins with a read that asks for work, and whether such a read ends it.
    begins_with_read: bool,
    precedes_read: bool,
    /// Whether it has a wait or a system call besides such a read.
    has_blocked: bool,
    /// Ranks the state that the request's stack is from.
    stack_rank: (bool, bool, bool, Nanos),
    /// Whether it has the tracer's own wait, so that it is the request for the trace.
    is_tracing: bool,
}

impl Piece {
    fn of(trace: &Trace, places: &Places, state: &Span) -> Self {
        let Span { track, stack, .. } = *state;
        // A goroutine's wait has no stack if it only switched to a coroutine, in the middle of its job.
        let is_switch = || stack.is_none() && !state.is_unfinished() && trace.tracks.has(TrackClass::Carrier);
        let place = places.get(state);
        let is_idle = place.is_some_and(|place| !place.wait.is_in_work()) && !is_switch();
        let is_tracing =
            is_idle && state.duration() >= trace.covered.duration() / 2 && is_tracers(trace, stack);
        let asks_for_work = place.is_some_and(|place| place.asks_for_work);
        let shows_handler = place.is_some_and(|place| place.serves_request);
        let shows_job = !stack.is_none() && !asks_for_work;
        let is_blocked = !matches!(state.kind, Kind::Running | Kind::Runnable) && !asks_for_work;
        Self {
            request: Request { track, range: state.range(), flags: state.flags & Flags::UNFINISHED, stack },
            is_idle: is_idle && !is_tracing,
            follows_idle: false,
            precedes_idle: false,
            begins_with_read: asks_for_work,
            precedes_read: false,
            has_blocked: is_blocked,
            stack_rank: (shows_job, shows_handler, is_blocked, state.duration()),
            is_tracing,
        }
    }

    /// Goes on with the thread's next state. Returns the piece of a request that this ends, if any.
    fn extend(&mut self, trace: &Trace, mut next: Self) -> Option<Self> {
        // Whether a read divides depends on what came before, which may be in another slice.
        let is_undecided = next.begins_with_read && !self.is_under_way() && !self.has_start(trace);
        if !is_undecided && self.join(&next) {
            return None;
        }
        let is_adjacent = self.request.range.end == next.request.range.start;
        next.follows_idle = is_adjacent && (self.is_idle || self.precedes_read);
        self.precedes_idle = is_adjacent && next.is_idle;
        Some(std::mem::replace(self, next)).filter(|ended| !ended.is_idle)
    }

    /// Takes in `next` if both are parts of one request.
    fn join(&mut self, next: &Self) -> bool {
        let is_next_job = next.begins_with_read && self.is_under_way();
        let (ours, theirs) = (&mut self.request, &next.request);
        let is_divided = self.is_idle || next.is_idle || self.precedes_idle || next.follows_idle;
        if is_divided || ours.track != theirs.track || ours.range.end != theirs.range.start {
            return false;
        }
        self.precedes_read |= is_next_job;
        if self.precedes_read {
            return false;
        }
        ours.range.end = theirs.range.end;
        ours.flags |= theirs.flags;
        if next.stack_rank > self.stack_rank {
            (ours.stack, self.stack_rank) = (theirs.stack, next.stack_rank);
        }
        (self.precedes_idle, self.precedes_read) = (next.precedes_idle, next.precedes_read);
        self.has_blocked |= next.has_blocked;
        self.is_tracing |= next.is_tracing;
        true
    }

    fn is_under_way(&self) -> bool {
        self.has_blocked || self.begins_with_read
    }

    fn has_start(&self, trace: &Trace) -> bool {
        self.follows_idle || trace.tracks.facts(self.request.track).lifetime.start == self.request.range.start
    }

    fn is_whole(&self, trace: &Trace) -> bool {
        let ends_thread = || trace.tracks.facts(self.request.track).lifetime.end == self.request.range.end;
        self.has_start(trace) && (self.precedes_idle || self.precedes_read || ends_thread())
    }

    fn is_request(&self, trace: &Trace) -> bool {
        let found_no_work = self.begins_with_read && !self.has_blocked && !self.precedes_read;
        !found_no_work
            && !self.is_tracing
            && !is_runtime_only(trace, trace.tracks.facts(self.request.track).stack)
    }
}
