//! Translates between an input's own tracks and times and those of the whole trace.

use crate::model::{InputId, Nanos, Span, TimeRange, Track, TrackFacts, TrackInfo};

/// Where an input lies in the trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    pub input: InputId,
    /// The time of the input's first event.
    pub offset: Nanos,
}

impl Placement {
    /// Whether the input's spans need no translation, as in any trace of one input.
    pub(super) fn changes_nothing(self) -> bool {
        self == Self::default()
    }

    #[inline]
    pub(super) fn span(self, span: Span) -> Span {
        let (start, end) = (span.start + self.offset, span.end + self.offset);
        Span { start, end, track: self.track(span.track), peer: self.track(span.peer), ..span }
    }

    #[inline]
    pub(super) fn track(self, track: Track) -> Track {
        track.in_input(self.input)
    }

    /// Leaves [`TimeRange::ALL`] and empty ranges as they are.
    pub(super) fn range(self, range: TimeRange) -> TimeRange {
        if range == TimeRange::ALL || range.start > range.end {
            return range;
        }
        TimeRange::new(range.start + self.offset, range.end + self.offset)
    }

    pub(super) fn info(self, track: Track, facts: TrackFacts) -> TrackInfo {
        TrackInfo::new(self.track(track), TrackFacts { lifetime: self.range(facts.lifetime), ..facts })
    }

    /// The placement that translates back from the trace to the input.
    pub(super) fn inverse(self) -> Self {
        Self { input: InputId::FIRST, offset: -self.offset }
    }
}
