//! The kinds of lane, and which spans each holds.

use crate::engine::Trace;
use crate::model::{InputId, Kind, Label, Span, TimeRange, Track, TrackClass};

/// The states that a lane counts threads in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StateSet {
    Running,
    Runnable,
    /// Every wait but that of a worker which the runtime has parked.
    Blocked,
    /// Every state, so that the count is of the threads that exist.
    All,
}

impl StateSet {
    pub const EACH: [Self; 4] = [Self::Running, Self::Runnable, Self::Blocked, Self::All];

    #[inline]
    pub fn contains(self, kind: Kind) -> bool {
        match self {
            Self::Running => kind == Kind::Running,
            Self::Runnable => kind == Kind::Runnable,
            Self::Blocked => kind.is_wait() && kind != Kind::WaitIdle,
            Self::All => kind.is_state(),
        }
    }
}

/// A set of spans that is drawn as one row or, where they nest or overlap, as several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// How many of an input's threads are in some states.
    StateCount(InputId, StateSet),
    /// The states of every thread in a group.
    Group(InputId, Label),
    /// The global track's spans of one kind.
    Global(InputId, Kind),
    /// The states of one thread.
    States(Track),
    /// What ran on a processor, or on an operating-system thread that carries goroutines.
    Runs(Track),
    /// Calls, regions, tasks, interrupts and gaps.
    Spans(Track),
    /// Logs, instant events, samples and the ends of links.
    Instants(Track),
    Counter(Track),
}

impl Lane {
    /// The lane of a span's own track that shows it.
    #[inline]
    pub fn of(span: &Span) -> Self {
        Self::of_kind(span.kind, span.track)
    }

    #[inline]
    pub(super) fn of_kind(kind: Kind, track: Track) -> Self {
        match kind {
            Kind::Counter => Lane::Counter(track),
            Kind::GcCycle | Kind::Pause if track.is(TrackClass::Global) => Lane::Global(track.input(), kind),
            _ if kind.is_state() => Lane::States(track),
            _ if kind.is_moment() => Lane::Instants(track),
            _ => Lane::Spans(track),
        }
    }

    /// Whether the span is in this lane. It is never in a group's, whose spans are only added up.
    pub fn holds(self, span: &Span) -> bool {
        match self {
            Lane::StateCount(input, states) => span.track.input() == input && states.contains(span.kind),
            Lane::Runs(track) => processor_of(span) == Some(track) || carrier_of(span) == Some(track),
            _ => self == Self::of(span),
        }
    }

    pub fn input(self) -> InputId {
        match self {
            Lane::StateCount(input, _) | Lane::Group(input, _) | Lane::Global(input, _) => input,
            Lane::States(track)
            | Lane::Runs(track)
            | Lane::Spans(track)
            | Lane::Instants(track)
            | Lane::Counter(track) => track.input(),
        }
    }

    /// The range outside which the lane is empty.
    pub(super) fn lifetime(self, trace: &Trace) -> TimeRange {
        match self {
            Lane::States(track) | Lane::Spans(track) | Lane::Instants(track) | Lane::Counter(track) => {
                trace.tracks.facts(track).lifetime
            }
            _ => trace.extent(),
        }
    }
}

#[inline]
pub(super) fn processor_of(span: &Span) -> Option<Track> {
    span.processor().filter(|_| span.kind == Kind::Running)
}

#[inline]
pub(super) fn carrier_of(span: &Span) -> Option<Track> {
    (matches!(span.kind, Kind::Running | Kind::Syscall) && span.peer.is(TrackClass::Carrier))
        .then_some(span.peer)
}
