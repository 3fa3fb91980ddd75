//! What the replay of one slice leaves to the stitcher.

use super::lives::Lives;
use crate::model::{Kind, Nanos, Span, StackId, TimeRange, Track, TrackFacts, Warnings};

/// What to make of an end event whose beginning is not in the trace. The *closer* is the span that
/// the reader made of that event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unmatched {
    /// The closer becomes an unfinished span that began with the trace.
    FromTraceStart,
    /// For a task that may be ended twice, and whose key counts up as tasks begin. It is like
    /// `FromTraceStart` for the first end of a task that is older than the trace, and else like `Ignore`.
    OncePerTask,
    /// The closer becomes an unfinished span that began at its track's first event, or after its last loss.
    FromTrackStart,
    /// The closer knows its own start. It is unfinished only if that lies before the trace.
    OwnStart,
    /// It is counted in a warning.
    Warn,
    /// It is expected, and is dropped without a warning.
    Ignore,
}

/// Identifies the spans that an event on any thread may close: their kind, and an id from the reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PairKey(pub Kind, pub u64);

/// A call to the sink that is put off until the earlier slices are known. Most variants are named after the
/// sink's method, and hold its arguments.
#[derive(Clone, Copy, Debug)]
pub enum Deferred {
    /// The slice's first change of state on a track, which ends the state that earlier slices left it in.
    Enter(Span),
    /// The state that the slice leaves a track in.
    Remain(Span),
    Wake(Span),
    Restate(Span),
    Relabel(Span),
    Leave {
        track: Track,
        time: Nanos,
        lost: bool,
    },
    /// Stands for those of [`SliceOutput::lives`] at these positions.
    Lives {
        start: usize,
        end: usize,
    },
    Begin(Span),
    End(Span, Unmatched),
    EndNamed(Span, Unmatched),
    Open(u64, Span),
    Close(u64, Span, Unmatched),
    Abandon(PairKey, Nanos),
    LostCompletions(Nanos),
    Stored(Span),
}

/// As much of a track's first state in a slice as it takes to end the state before.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub start: Nanos,
    pub peer: Track,
    pub stack: StackId,
    pub peer_stack: StackId,
    pub kind: Kind,
}

impl Entry {
    pub fn of(&Span { start, peer, stack, peer_stack, kind, .. }: &Span) -> Self {
        Self { start, peer, stack, peer_stack, kind }
    }

    pub fn deferred(self, track: Track) -> Deferred {
        let Self { start, peer, stack, peer_stack, kind } = self;
        Deferred::Enter(Span { peer, stack, peer_stack, ..Span::at(kind, track, start) })
    }
}

/// All that the replay of one slice gives besides its spans.
#[derive(Debug)]
pub struct SliceOutput {
    /// The deferred calls. Those of any one track or key are in the order in which they were made.
    pub deferred: Vec<Deferred>,
    pub lives: Lives,
    /// The tracks that have ended. One whose id was used again may be here several times, in order, and then
    /// in `tracks` too.
    pub ended: Vec<(Track, TrackFacts)>,
    pub tracks: Vec<(Track, TrackFacts)>,
    /// A range that holds every span that was passed on.
    pub span_times: TimeRange,
    /// A range that holds every event that was counted.
    pub event_times: TimeRange,
    /// The lowest and the highest key of the tasks that were opened.
    pub task_keys: Option<(u64, u64)>,
    /// The number of raw events of each type.
    pub counts: Vec<u64>,
    pub warnings: Warnings,
}

impl Default for SliceOutput {
    fn default() -> Self {
        let (deferred, lives, ended, tracks, counts, warnings) = Default::default();
        Self {
            deferred,
            lives,
            ended,
            tracks,
            span_times: TimeRange::EMPTY,
            event_times: TimeRange::EMPTY,
            task_keys: None,
            counts,
            warnings,
        }
    }
}
