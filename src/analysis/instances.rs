//! A range's spans one by one, in order, however many there are.

use crate::engine::{Fold, Part, Trace};
use crate::model::{Kind, Nanos, Progress, Result, Span, TimeRange, Track};
use crate::spill::{Sorted, Sorter};

/// The order in which spans are listed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum SpanOrder {
    /// A span comes before those inside it.
    #[default]
    Start,
    /// The longest comes first.
    Length,
}

type SortKey = (Nanos, Nanos, Track, Kind, u64, u64);
type Rank = fn(&Span) -> SortKey;

impl SpanOrder {
    fn rank(self) -> Rank {
        match self {
            Self::Start => |span| (span.start, -span.end, span.track, span.kind, span.value, span.end_value),
            Self::Length => {
                |span| (-span.duration(), span.start, span.track, span.kind, span.value, span.end_value)
            }
        }
    }
}

/// Whether spans of this kind are listed. Counter values and the ends of links are not.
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
        cutoff: None,
        count: 0,
    };
    let mut first = trace.fold(range, progress, start)?;
    first.trim();
    Ok((first.spans, first.count))
}

/// All listed spans of the range, sorted. Those that do not fit in memory go through a temporary file.
pub fn all(trace: &Trace, range: TimeRange, order: SpanOrder, progress: &Progress) -> Result<Sorted<Rank>> {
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

/// Keeps the first `limit` spans by rank, and counts all that are wanted.
struct First<'a, F> {
    rank: Rank,
    limit: usize,
    is_wanted: &'a F,
    spans: Vec<Span>,
    /// Once there are more than `limit` spans, only those that rank before this are kept.
    cutoff: Option<SortKey>,
    count: u64,
}

impl<F> First<'_, F> {
    fn trim(&mut self) {
        self.spans.sort_unstable_by_key(self.rank);
        self.cutoff = self.spans.get(self.limit).map(self.rank).or(self.cutoff);
        self.spans.truncate(self.limit);
    }
}

impl<F: Fn(&Span) -> bool + Sync> Fold for First<'_, F> {
    fn add(&mut self, _: Part, spans: &[Span]) {
        for span in spans.iter().filter(|span| (self.is_wanted)(span)) {
            self.count += 1;
            self.spans.extend(self.cutoff.is_none_or(|cutoff| (self.rank)(span) < cutoff).then_some(span));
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
