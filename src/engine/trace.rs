//! A trace that has been replayed once.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::activity::Activity;
use super::cache::SliceCache;
use super::inputs::{EventCounts, Inputs};
use super::join::Joins;
use super::numbered::NumberedNames;
use super::tracks::Tracks;
use crate::formats::{TraceMeta, TrackName, Vocabulary};
use crate::model::{
    Field, Frame, FrameRole, Label, Span, StackId, Symbols, Tally, TimeRange, Track, TrackFacts, Warnings,
};
use crate::spill::SpanStore;

/// One or more inputs on one clock: an overview of them, and the means to read any range again.
#[derive(Clone)]
pub struct Trace {
    pub inputs: Arc<Inputs>,
    /// The time that was replayed: all of the trace, unless it [`is_partial`](Self::is_partial).
    pub covered: TimeRange,
    /// Whether it is of an [`Excerpt`](super::Excerpt). Threads that did nothing there may be missing, so
    /// counts and lengths are lower bounds.
    pub is_provisional: bool,
    /// The sums of all that was replayed.
    pub tally: Arc<Tally>,
    pub activity: Activity,
    pub tracks: Arc<Tracks>,
    /// In order of input and number.
    pub processors: Vec<Track>,
    pub joins: Arc<Joins>,
    /// From the scan and from the replay.
    pub warnings: Warnings,
    /// Set in a trace that has only one of the inputs.
    pub(super) own_meta: Option<Arc<TraceMeta>>,
    pub(super) event_counts: EventCounts,
    /// The slices that were replayed, and the times of each.
    pub(super) slices: Range<usize>,
    pub(super) slice_times: Arc<[SliceTimes]>,
    /// The spans that cross slices.
    pub(super) store: Arc<SpanStore>,
    pub(super) cache: Arc<SliceCache>,
    pub(super) numbered_names: Arc<OnceLock<NumberedNames>>,
    /// Few, and most traces have none.
    pub(super) generic_names: Arc<[Label]>,
    /// For a filtered trace: the filter, and the trace without any.
    pub(super) filter: Option<(SpanFilter, Arc<Trace>)>,
}

/// Says whether a span is kept.
pub type SpanFilter = Arc<dyn Fn(&Span) -> bool + Send + Sync>;

/// The time that a slice's contents lie in.
#[derive(Clone, Copy)]
pub(super) struct SliceTimes {
    /// Holds the spans that it yields alone.
    pub spans: TimeRange,
    /// Holds its raw events, some of which belong to stored spans.
    pub events: TimeRange,
}

impl Trace {
    /// The same trace, in which every range has only the spans that `keep` accepts. Its `tally`,
    /// `activity` and `tracks` are still those of all spans, so this costs nothing.
    pub fn filtered(&self, keep: SpanFilter) -> Self {
        let filter = match self.filter.clone() {
            Some((first, whole)) => {
                (Arc::new(move |span: &Span| first(span) && keep(span)) as SpanFilter, whole)
            }
            None => (keep, Arc::new(self.clone())),
        };
        Self { filter: Some(filter), ..self.clone() }
    }

    pub fn unfiltered(&self) -> &Self {
        self.filter.as_ref().map_or(self, |(_, whole)| whole)
    }

    pub fn is_filtered(&self) -> bool {
        self.filter.is_some()
    }

    /// Whether a span passes the filter, if there is one.
    #[inline]
    pub fn keeps(&self, span: &Span) -> bool {
        self.filter.as_ref().is_none_or(|(keep, _)| keep(span))
    }

    pub fn numbered_names(&self) -> &NumberedNames {
        self.numbered_names
            .get_or_init(|| NumberedNames::find(&self.tally, self.symbols(), self.inputs.list().len()))
    }

    pub fn meta(&self) -> &TraceMeta {
        self.own_meta.as_deref().unwrap_or(&self.inputs.meta)
    }

    /// What the input that a track belongs to calls things.
    pub fn vocabulary(&self, track: Track) -> Vocabulary {
        self.inputs.of_track(track).input.meta.vocabulary
    }

    pub fn symbols(&self) -> &Symbols {
        &self.inputs.symbols
    }

    /// The budget for resident memory, in bytes.
    pub fn memory(&self) -> usize {
        self.inputs.options.memory
    }

    /// From the first event to the last.
    pub fn extent(&self) -> TimeRange {
        self.inputs.extent()
    }

    /// Whether only a part was replayed, so that spans which began before it are unfinished or missing.
    pub fn is_partial(&self) -> bool {
        self.slices.len() < self.meta().slices.len()
    }

    pub fn batches_decoded(&self) -> u64 {
        self.inputs.meta.slices[self.slices.clone()].iter().map(|slice| slice.batches).sum()
    }

    pub fn track_name(&self, track: Track) -> TrackName {
        self.inputs.track_name(track, &self.tracks.facts(track))
    }

    /// Where the file wants the track within its group, lower first.
    pub fn track_rank(&self, track: Track) -> i64 {
        self.inputs.track_rank(track)
    }

    /// Decodes a span's arguments from the file. A log's text is `message`.
    pub fn arguments(&self, span: &Span) -> Vec<Field<'static>> {
        self.inputs.arguments(span)
    }

    /// Whether a thread's group is anything but an entry function of the runtime, the tracer or the standard library.
    pub fn is_user_group(&self, &TrackFacts { group, stack, .. }: &TrackFacts) -> bool {
        let frames = self.symbols().frames(stack);
        let entry = frames.iter().rfind(|frame| frame.role != FrameRole::Runtime);
        !group.is_none()
            && entry.is_none_or(|entry| entry.role != FrameRole::Tracer)
            && frames.iter().all(|frame| frame.function != group || frame.role.is_user_code())
    }

    /// The innermost frame of the user's own code or, failing that, of a dependency's.
    pub fn user_frame(&self, stack: StackId) -> Option<Frame> {
        let frames = self.symbols().frames(stack);
        frames.iter().copied().filter(|frame| frame.role.is_user_code()).min_by_key(|frame| frame.role)
    }
}
