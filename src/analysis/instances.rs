//! A range's spans one by one, in order, however many there are.

use crate::engine::{Fold, Part, Trace};
use crate::model::{Kind, Nanos, Progress, Result, Span, TimeRange, Track};
use crate::spill::{Sorted, Sorter};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum SpanOrder {
    /// A span comes before those inside it.
    #[default]
    Start,
    /// The longest comes first.
    Length,
}

type Rank = (Nanos, Nanos, Track, Kind, u64, u64);

impl SpanOrder {
    fn rank(self) -> fn(&Span) -> Rank {
        match self {
            Self::Start => |span| (span.start, -span.end, span.track, span.kind, span.value, span.end_value),
            Self::Length => {
                |span| (-span.duration(), span.start, span.track, span.kind, span.value, span.end_value)
            }
        }
    }
}

/// Counters and the ends of arrows are no instances of anything.
pub fn is_instance(kind: Kind) -> bool {
    !matches!(kind, Kind::Counter | Kind::LinkIn | Kind::LinkOut)
}

/// The first `limit` of the spans that `is_wanted` accepts, and how many those are in all.
pub fn first(
    trace: &Trace,
    range: TimeRange,
    (order, limit): (SpanOrder, usize),
    is_wanted: impl Fn(&Span) -> bool + Sync,
    progress: &Progress,
) -> Result<(Vec<Span>, u64)> {
    let start = || First {
        rank: order.rank(),
        limit,
        is_wanted: &is_wanted,
        spans: Vec::new(),
        last: None,
        count: 0,
    };
    let mut first = trace.fold(range, progress, start)?;
    first.trim();
    Ok((first.spans, first.count))
}

/// All instances. Those that do not fit in memory go through a temporary file.
pub fn all(
    trace: &Trace,
    range: TimeRange,
    order: SpanOrder,
    progress: &Progress,
) -> Result<Sorted<fn(&Span) -> Rank>> {
    let (mut sorter, parts) = (Sorter::new(trace.memory(), order.rank()), trace.parts(range));
    progress.restart(parts.iter().map(|&part| trace.cost(part)).sum());
    for part in parts {
        progress.check()?;
        trace.read(part, range, &mut |spans| {
            spans.iter().filter(|span| is_instance(span.kind)).for_each(|span| sorter.push(*span));
        })?;
        sorter.check()?;
        progress.advance(trace.cost(part));
    }
    sorter.finish()
}

struct First<'a, F> {
    rank: fn(&Span) -> Rank,
    limit: usize,
    is_wanted: &'a F,
    spans: Vec<Span>,
    /// Once there are enough, the rank that a span has to beat.
    last: Option<Rank>,
    count: u64,
}

impl<F> First<'_, F> {
    fn trim(&mut self) {
        self.spans.sort_unstable_by_key(self.rank);
        self.last = self.spans.get(self.limit).map(self.rank).or(self.last);
        self.spans.truncate(self.limit);
    }
}

impl<F: Fn(&Span) -> bool + Sync> Fold for First<'_, F> {
    fn add(&mut self, _: Part, spans: &[Span]) {
        for span in spans.iter().filter(|span| (self.is_wanted)(span)) {
            self.count += 1;
            self.spans.extend(self.last.is_none_or(|last| (self.rank)(span) < last).then_some(span));
        }
        if self.spans.len() > self.limit.saturating_mul(2) {
            self.trim();
        }
    }

    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.spans.extend(other.spans);
    }
}
