//! Going from one span that a pattern matches to the next, through the whole file.

use super::seek::{Direction, Seeker};
use crate::analysis::search::Pattern;
use crate::engine::Trace;
use crate::model::{Key, Kind, Label, Nanos, Result, Span, StackId};

/// A typed search, ready to be repeated.
pub struct SpanSearch {
    pattern: Pattern,
    /// Arguments are slow to decode, so they are searched only when no name matches.
    reads_arguments: bool,
}

impl SpanSearch {
    pub fn new(trace: &Trace, typed: &str) -> Self {
        let search = Self { pattern: Pattern::new(trace, typed), reads_arguments: false };
        let matches_a_name =
            search.long_enough_keys(trace).any(|key| search.matches_name(key.kind, key.label, key.stack));
        Self { reads_arguments: !matches_a_name, ..search }
    }

    /// Whether it matches no name, so that only messages and arguments are left to search.
    pub fn reads_arguments(&self) -> bool {
        self.reads_arguments
    }

    /// Whether a span matches by what is quick to check, which leaves out messages and arguments.
    #[inline]
    pub fn highlights(&self, span: &Span) -> bool {
        self.pattern.is_long_enough(span) && self.matches_name(span.kind, span.label, span.stack)
    }

    /// The next match after `current`, or else from `time`, and whether the search wrapped round the end of
    /// the trace.
    pub fn find(
        &self,
        seeker: Seeker,
        from: (Option<Span>, Nanos),
        direction: Direction,
    ) -> Result<Option<(Span, bool)>> {
        let trace = seeker.trace;
        if self.reads_arguments && !self.long_enough_keys(trace).any(|key| self.reads_arguments_of(key.kind))
        {
            return Ok(None);
        }
        let accept = |span: &Span| {
            self.highlights(span)
                || self.pattern.is_long_enough(span)
                    && self.reads_arguments_of(span.kind)
                    && self.pattern.is_in_arguments(trace, span)
        };
        let (mut rest, extent) = (trace.extent(), trace.extent());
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

    #[inline]
    fn matches_name(&self, kind: Kind, label: Label, stack: StackId) -> bool {
        // A search by length alone is for what took long, not for what had nothing to do.
        let is_idle = kind == Kind::WaitIdle && self.pattern.needle.is_empty();
        kind != Kind::Counter && !is_idle && self.pattern.names(kind, label, stack)
    }

    /// The tally's keys that have at least one span as long as the pattern asks for.
    fn long_enough_keys(&self, trace: &Trace) -> impl Iterator<Item = Key> {
        let is_long = |longest: &Span| self.pattern.is_long_enough(longest);
        let long = trace.tally.iter().filter(move |(_, stats)| stats.worst().first().is_some_and(is_long));
        long.map(|(key, _)| key)
    }

    fn reads_arguments_of(&self, kind: Kind) -> bool {
        kind == Kind::Log || self.reads_arguments && matches!(kind, Kind::Instant | Kind::Span | Kind::Task)
    }
}
