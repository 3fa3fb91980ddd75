//! Searching the whole file for spans, by name, stack, message, arguments and length.

use super::seek::{self, Direction};
use crate::analysis::when::When;
use crate::engine::Trace;
use crate::model::{Key, Kind, Label, Nanos, Progress, Result, Span, StackId};

/// Some text, a least length such as `>10ms`, or both.
pub struct Pattern {
    text: String,
    shortest: Nanos,
    /// Whether each handle or kind matches the text.
    labels: Vec<bool>,
    stacks: Vec<bool>,
    kinds: [bool; Kind::ALL.len()],
    /// Arguments are slow to get at, so they are searched when no name matches.
    reads_arguments: bool,
}

impl Pattern {
    pub fn new(trace: &Trace, typed: &str) -> Self {
        let length = |(text, length): (&str, &str)| match length.parse() {
            Ok(When::SinceStart(shortest)) => Some((text.trim().to_lowercase(), shortest)),
            _ => None,
        };
        let (text, shortest) = typed.rsplit_once('>').and_then(length).unwrap_or((typed.to_lowercase(), 0));
        let symbols = trace.symbols();
        let label_matches = |label| symbols.text(Label(label)).to_lowercase().contains(&text);
        let labels: Vec<bool> = (0..symbols.label_count()).map(label_matches).collect();
        let stack_matches = |stack| {
            let is_meant = |label: Label| labels.get(label.0 as usize) == Some(&true);
            symbols.frames(StackId(stack)).iter().any(|frame| is_meant(frame.function))
        };
        let kinds = Kind::ALL.map(|kind| kind.name().to_lowercase() == text);
        // `lock` means the state, and not every stack with an `unlock` on it.
        let searched = if kinds.contains(&true) { 0 } else { symbols.stack_count() };
        let stacks = (0..searched).map(stack_matches).collect();
        let mut pattern = Self { text, shortest, labels, stacks, kinds, reads_arguments: false };
        let names_any = pattern.long_enough(trace).any(|key| pattern.names(key.kind, key.label, key.stack));
        pattern.reads_arguments = !names_any;
        pattern
    }

    /// Whether it matches no name, so that only messages and arguments are left to search.
    pub fn reads_arguments(&self) -> bool {
        self.reads_arguments
    }

    /// Whether a span matches by what is quick to check, which leaves out messages and arguments.
    #[inline]
    pub fn highlights(&self, span: &Span) -> bool {
        span.duration() >= self.shortest && self.names(span.kind, span.label, span.stack)
    }

    /// The next match after `current`, or from `time`, going round at the end of the trace.
    /// Also says whether it went round.
    pub fn find(
        &self,
        trace: &Trace,
        (current, time): (Option<Span>, Nanos),
        direction: Direction,
        progress: &Progress,
    ) -> Result<Option<(Span, bool)>> {
        if self.reads_arguments && !self.long_enough(trace).any(|key| self.reads(key.kind)) {
            return Ok(None);
        }
        let accept = |span: &Span| {
            self.highlights(span)
                || span.duration() >= self.shortest && self.reads(span.kind) && self.is_said_by(trace, span)
        };
        let (mut rest, extent) = (trace.extent(), trace.extent());
        if let Some(span) = seek::in_order(trace, extent, (current, time), direction, progress, accept)? {
            return Ok(Some((span, false)));
        }
        let origin = current.map_or(time, |current| current.start);
        let (limit, restart) = match direction {
            Direction::Forward => (&mut rest.end, extent.start),
            Direction::Backward => (&mut rest.start, extent.end),
        };
        *limit = origin;
        Ok(seek::in_order(trace, rest, (None, restart), direction, progress, accept)?
            .map(|span| (span, true)))
    }

    #[inline]
    fn names(&self, kind: Kind, label: Label, stack: StackId) -> bool {
        // A search by length alone is for what took long, not for what had nothing to do.
        if kind == Kind::Counter || kind == Kind::WaitIdle && self.text.is_empty() {
            return false;
        }
        self.kinds[kind as usize]
            || self.labels.get(label.0 as usize) == Some(&true)
            || self.stacks.get(stack.0 as usize) == Some(&true)
    }

    /// The sorts of span of which some are long enough.
    fn long_enough(&self, trace: &Trace) -> impl Iterator<Item = Key> {
        let is_long = |longest: &Span| longest.duration() >= self.shortest;
        let long = trace.tally.iter().filter(move |(_, stats)| stats.worst().first().is_some_and(is_long));
        long.map(|(key, _)| key)
    }

    fn reads(&self, kind: Kind) -> bool {
        kind == Kind::Log || self.reads_arguments && matches!(kind, Kind::Instant | Kind::Span | Kind::Task)
    }

    fn is_said_by(&self, trace: &Trace, span: &Span) -> bool {
        let fields = trace.reader().describe(span);
        fields.iter().any(|(_, value)| value.to_string().to_lowercase().contains(&self.text))
    }
}
