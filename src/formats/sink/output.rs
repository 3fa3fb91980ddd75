//! What the replay of one slice leaves to the stitcher.

use crate::model::{Kind, Nanos, Span, TimeRange, Track, TrackFacts, Warnings};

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
    Begin(Span),
    End(Span, Unmatched),
    EndNamed(Span, Unmatched),
    Open(u64, Span),
    Close(u64, Span, Unmatched),
    Abandon(PairKey, Nanos),
    LostCompletions(Nanos),
    Stored(Span),
}

/// All that the replay of one slice gives besides its spans.
#[derive(Debug)]
pub struct SliceOutput {
    /// The deferred calls. Those of any one track or key are in the order in which they were made.
    pub deferred: Vec<Deferred>,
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
        let (deferred, tracks, counts, warnings) = Default::default();
        Self {
            deferred,
            tracks,
            span_times: TimeRange::EMPTY,
            event_times: TimeRange::EMPTY,
            task_keys: None,
            counts,
            warnings,
        }
    }
}
