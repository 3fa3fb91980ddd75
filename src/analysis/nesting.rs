//! Finds each span's parent and its self time.
//!
//! A span's parent is the latest to begin of those on its track that enclose it. Spans that only
//! partly overlap are therefore siblings, and each keeps its whole length.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use crate::engine::{Part, Trace};
use crate::model::{CompactSort, FastMap, Kind, Nanos, Progress, Result, Span, TimeRange, Track, permute};

/// The spans that cross slices may take the memory budget divided by this.
const STORED_DIVISOR: usize = 8;

/// A span, with its parent and its self time.
#[derive(Clone, Copy, Debug)]
pub struct Nested {
    pub span: Span,
    /// Its time in the range, less that of its children, and never below zero. A span may be
    /// reported in several pieces, whose times add up.
    pub self_time: Nanos,
    /// Whether this is its first piece.
    pub is_first: bool,
    /// Whether it passes the trace's filter. The others are visited too, as parents and children.
    pub is_kept: bool,
    pub parent: Parent,
}

/// Where to find a span's parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parent {
    None,
    /// An earlier entry of the same batch.
    InBatch(u32),
    /// An entry of the batch last given to [`Visitor::enclosing`].
    Stored(u32),
}

/// Receives each [`Kind::Span`] in batches, parents before their children.
pub trait Visitor: Sync {
    /// Announces the spans that the coming batches may lie in. Their times are not known yet: they
    /// come again in [`visit`](Self::visit).
    fn enclosing(&mut self, _spans: &[Nested]) {}

    /// Called from several threads at once.
    fn visit(&self, spans: &[Nested]);

    /// Whether to stop early.
    fn has_enough(&self) -> bool {
        false
    }
}

/// Visits the spans that overlap `range`. Those shorter than `shortest` count as part of their
/// parent, if they have one.
pub fn walk(
    trace: &Trace,
    range: TimeRange,
    shortest: Nanos,
    progress: &Progress,
    visitor: &mut impl Visitor,
) -> Result<()> {
    let range = range.intersection(trace.extent());
    let mut windows = vec![range];
    while let Some(window) = windows.pop().filter(|_| !visitor.has_enough()) {
        let (slices, blocks): (Vec<_>, Vec<_>) =
            trace.parts(window).into_iter().partition(|part| matches!(part, Part::Slice(_)));
        let Some(stored) = read_stored(trace, &blocks, window, progress)? else {
            let middle = window.start.midpoint(window.end);
            windows.extend([TimeRange::new(middle, window.end), TimeRange::new(window.start, middle)]);
            continue;
        };
        let nester = Nester { range, window, shortest };
        let mut stored = nester.nest(stored, &[], &[]);
        visitor.enclosing(&stored);
        let child_times: Vec<AtomicI64> = stored.iter().map(|_| AtomicI64::new(0)).collect();
        let visitor = &*visitor;
        let visit = |(): &mut (), slice| {
            if !visitor.has_enough() {
                let mut spans = Vec::new();
                trace.unfiltered().read(slice, window, &mut |run| gather(trace, &mut spans, run))?;
                visitor.visit(&clamp_self_times(nester.nest(spans, &stored, &child_times)));
            }
            Ok(())
        };
        trace.for_parts(&slices, progress, || (), visit, |(), ()| ())?;
        for (nested, child_times) in stored.iter_mut().zip(child_times) {
            nested.self_time = nested.self_time.saturating_sub(child_times.into_inner());
        }
        visitor.visit(&clamp_self_times(stored));
    }
    Ok(())
}

/// Appends the spans of `run` that can nest. Until they are nested, `self_time` holds the order in which they came.
fn gather(trace: &Trace, spans: &mut Vec<Nested>, run: &[Span]) {
    for &span in run.iter().filter(|span| span.kind == Kind::Span) {
        spans.push(Nested {
            span,
            self_time: spans.len() as Nanos,
            is_first: false,
            is_kept: trace.keeps(&span),
            parent: Parent::None,
        });
    }
}

fn clamp_self_times(mut spans: Vec<Nested>) -> Vec<Nested> {
    spans.iter_mut().for_each(|nested| nested.self_time = nested.self_time.max(0));
    spans
}

/// Reads the stored spans of `window`. Returns `None` if there are too many to hold and halving the window
/// would leave fewer.
fn read_stored(
    trace: &Trace,
    blocks: &[Part],
    window: TimeRange,
    progress: &Progress,
) -> Result<Option<Vec<Nested>>> {
    let max_spans = trace.memory() / STORED_DIVISOR / size_of::<Nested>();
    let is_inside = |time| window.start < time && time < window.end;
    let (mut spans, mut with_end_inside) = (Vec::new(), 0);
    for &block in blocks {
        progress.check()?;
        let before = spans.len();
        trace.unfiltered().read(block, window, &mut |run| gather(trace, &mut spans, run))?;
        with_end_inside +=
            spans[before..].iter().filter(|it| is_inside(it.span.start) || is_inside(it.span.end)).count();
        if with_end_inside > max_spans {
            return Ok(None);
        }
    }
    Ok(Some(spans))
}

/// Sorts a span after all that enclose it.
fn position(span: &Span) -> (Track, Nanos, Reverse<Nanos>) {
    (span.track, span.start, Reverse(span.end))
}

/// The positions of `spans` as [`position`] would sort them, provided that each track's came in the order of
/// their starts or of their ends. It takes linear time.
fn likely_order(spans: &[Nested]) -> Vec<usize> {
    // A span that nothing encloses so far heads a chain of those inside it, which `next` links. Each track has
    // the first and the last position of each of its chains.
    let (mut next, mut tracks) = (vec![0; spans.len()], FastMap::<Track, Vec<(usize, usize)>>::default());
    for (at, Nested { span, .. }) in spans.iter().enumerate() {
        let chains = tracks.entry(span.track);
        let is_inside = |chain: &mut (usize, usize)| span.range().covers(spans[chain.0].span.range());
        let last = chains.last_mut().and_then(|chain| is_inside(chain).then_some(chain.1)).unwrap_or(at);
        while let Some((first, before_rest)) = chains.pop_if(is_inside) {
            (next[before_rest], next[at]) = (next[at], first);
        }
        chains.push((at, last));
    }
    let (mut tracks, mut order) = (tracks.into_entries(), Vec::with_capacity(spans.len()));
    tracks.compact_sort_by_key(|(track, _)| *track);
    for &(first, last) in tracks.iter().flat_map(|(_, chains)| chains) {
        order.extend(std::iter::successors(Some(first), |&at| (at != last).then(|| next[at])));
    }
    // A span of no length at the end of its parent belongs after those that begin there.
    let start = |at: usize| (spans[at].span.track, spans[at].span.start);
    for ties in order.chunk_by_mut(|&one, &other| start(one) == start(other)) {
        ties.sort_unstable_by_key(|&at| Reverse((spans[at].span.end, at)));
    }
    order
}

fn encloses(earlier: &Span, later: &Span) -> bool {
    earlier.track == later.track && earlier.end >= later.end
}

struct Nester {
    range: TimeRange,
    /// The part of `range` that self times are being computed for.
    window: TimeRange,
    shortest: Nanos,
}

impl Nester {
    /// Nests gathered spans in place. Their time is added to `child_times` where their parent is in `stored`.
    fn nest(&self, mut nested: Vec<Nested>, stored: &[Nested], child_times: &[AtomicI64]) -> Vec<Nested> {
        // The sort only has to check this order, unless the spans came in an unusual one.
        permute(likely_order(&nested), &mut |one, other| nested.swap(one, other));
        nested.sort_unstable_by_key(|gathered| (position(&gathered.span), Reverse(gathered.self_time)));
        // In `nested` and in `stored`, the latest entry that may still enclose the next span.
        let (mut local, mut outer) = (None, None);
        let (mut passed, mut kept) = (0, 0);
        for index in 0..nested.len() {
            let Nested { span, is_kept, .. } = nested[index];
            let at = position(&span);
            if stored.get(passed).is_some_and(|next| position(&next.span) <= at) {
                passed += stored[passed..].partition_point(|next| position(&next.span) <= at);
                outer = Some(passed - 1);
            }
            (local, outer) =
                (nearest_enclosing(&nested, local, &span), nearest_enclosing(stored, outer, &span));
            let time = span.range().intersection(self.window).duration();
            let is_later = |inner: &usize| {
                outer.is_none_or(|outer| position(&stored[outer].span) <= position(&nested[*inner].span))
            };
            let parent = match (local.filter(is_later), outer) {
                (None, None) => Parent::None,
                _ if span.duration() < self.shortest => continue,
                (Some(inner), _) => {
                    nested[inner].self_time = nested[inner].self_time.saturating_sub(time);
                    Parent::InBatch(inner as u32)
                }
                (None, Some(outer)) => {
                    let add = |sum: Nanos| Some(sum.saturating_add(time));
                    let _ = child_times[outer].fetch_update(Relaxed, Relaxed, add);
                    Parent::Stored(outer as u32)
                }
            };
            let is_first = self.window.start == self.range.start
                || span.start > self.window.start
                || (span.start == self.window.start && span.duration() > 0);
            nested[kept] = Nested { span, self_time: time, is_first, is_kept, parent };
            (local, kept) = (Some(kept), kept + 1);
        }
        nested.truncate(kept);
        nested
    }
}

/// The nearest of `from` and its ancestors in `spans` that encloses `span`.
#[inline]
fn nearest_enclosing(spans: &[Nested], mut from: Option<usize>, span: &Span) -> Option<usize> {
    while let Some(at) = from.filter(|&at| !encloses(&spans[at].span, span)) {
        from = match spans[at].parent {
            Parent::InBatch(parent) => Some(parent as usize),
            Parent::None | Parent::Stored(_) => None,
        };
    }
    from
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn gathered(span: Span) -> Nested {
        Nested { span, self_time: 0, is_first: false, is_kept: true, parent: Parent::None }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn calls_are_put_in_order_without_a_sort(steps in prop::collection::vec((0..3u64, any::<bool>(), 0..2i64), 0..200)) {
            let (mut open, mut spans, mut now) = ([const { Vec::new() }; 3], Vec::new(), 0);
            for (thread, begins, wait) in steps {
                now += wait;
                match open[thread as usize].pop_if(|_| !begins) {
                    Some(start) => spans.push(gathered(Span { end: now, ..Span::at(Kind::Span, Track::thread(thread), start) })),
                    None => open[thread as usize].push(now),
                }
            }
            let mut expected: Vec<usize> = (0..spans.len()).collect();
            expected.sort_by_key(|&at| (position(&spans[at].span), Reverse(at)));
            prop_assert_eq!(likely_order(&spans), expected);
        }

        #[test]
        fn spans_in_any_order_are_each_listed_once(times in prop::collection::vec((0..3u64, 0..9i64, 0..5i64), 0..60)) {
            let span = |(thread, start, length)| Span { end: start + length, ..Span::at(Kind::Span, Track::thread(thread), start) };
            let mut order = likely_order(&Vec::from_iter(times.iter().copied().map(span).map(gathered)));
            order.sort_unstable();
            prop_assert_eq!(order, Vec::from_iter(0..times.len()));
        }
    }
}
