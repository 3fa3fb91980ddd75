//! Going from one span that a filter matches to the next, through the whole file.

use super::seek::{Direction, Seeker};
use crate::engine::Trace;
use crate::model::{Kind, Nanos, Result, Span, Track};
use crate::query::{Filter, Query};

/// A typed search, ready to be repeated.
pub struct SpanSearch(Filter);

impl SpanSearch {
    pub fn new(trace: &Trace, query: &Query) -> Self {
        Self(Filter::new(trace, query))
    }

    /// Whether some span matches by its kind, its name or its stack, whichever thread it is on.
    pub fn matches_a_name(&self, trace: &Trace) -> bool {
        let mut longest = trace.tally.iter().filter_map(|(_, stats)| stats.worst().first().copied());
        longest.any(|span| self.highlights(&Span { track: Track::NONE, peer: Track::NONE, ..span }))
    }

    /// Whether a span matches by what is quick to check, which leaves out messages and arguments.
    #[inline]
    pub fn highlights(&self, span: &Span) -> bool {
        self.0.matches_without_arguments(span) == Some(true) && !self.skips(span)
    }

    /// The next match after `current`, or else from `time`, and whether the search wrapped round the end of
    /// the trace.
    pub fn find(
        &self,
        seeker: Seeker,
        from: (Option<Span>, Nanos),
        direction: Direction,
    ) -> Result<Option<(Span, bool)>> {
        let accept = |span: &Span| self.0.matches(span) && !self.skips(span);
        let (mut rest, extent) = (seeker.trace.extent(), seeker.trace.extent());
        if let Some(span) = seeker.in_order(extent, from, direction, accept)? {
            return Ok(Some((span, false)));
        }
        let origin = from.0.map_or(from.1, |current| current.start);
        let (limit, restart) = match direction {
            Direction::Forward => (&mut rest.end, extent.start),
            Direction::Backward => (&mut rest.start, extent.end),
        };
        *limit = origin;
        Ok(seeker.in_order(rest, (None, restart), direction, accept)?.map(|span| (span, true)))
    }

    /// A search by length alone is for what took long, not for a counter or for what had nothing to do.
    fn skips(&self, span: &Span) -> bool {
        let only_its_length = Span { end: span.end, ..Span::at(Kind::Span, Track::NONE, span.start) };
        matches!(span.kind, Kind::Counter | Kind::WaitIdle)
            && self.0.matches_without_arguments(&only_its_length) == Some(true)
    }
}
