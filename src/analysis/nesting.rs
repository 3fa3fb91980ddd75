//! Which span lies inside which, and how much of its time each keeps for itself.
//!
//! A span's parent is the latest to begin of those on its track that enclose it. Spans that only
//! partly overlap are therefore siblings, and each keeps its whole length.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use crate::engine::{Part, Trace};
use crate::model::{Kind, Nanos, Progress, Result, Span, TimeRange, Track};

/// The share of the memory budget for the spans that cross slices.
const APART_SHARE: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Nested {
    pub span: Span,
    /// Its time in the range, less that of its children, and never below zero. A span may be
    /// reported in several instalments, whose times add up.
    pub own: Nanos,
    /// Whether this is its first instalment.
    pub is_first: bool,
    pub parent: Parent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parent {
    None,
    /// An earlier entry of the same batch.
    Here(u32),
    /// An entry of the batch last given to [`Visitor::enclosing`].
    Apart(u32),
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
        let Some(apart) = read_apart(trace, &blocks, window, progress)? else {
            let middle = window.start.midpoint(window.end);
            windows.extend([TimeRange::new(middle, window.end), TimeRange::new(window.start, middle)]);
            continue;
        };
        let nester = Nester { range, window, shortest };
        let mut apart = nester.nest(apart, &[], &[]);
        visitor.enclosing(&apart);
        let taken: Vec<AtomicI64> = apart.iter().map(|_| AtomicI64::new(0)).collect();
        let visitor = &*visitor;
        let visit = |(): &mut (), slice| {
            if !visitor.has_enough() {
                let mut spans = Vec::new();
                trace.read(slice, window, &mut |run| gather(&mut spans, run))?;
                visitor.visit(&settle(nester.nest(spans, &apart, &taken)));
            }
            Ok(())
        };
        trace.for_parts(&slices, progress, || (), visit, |(), ()| ())?;
        for (nested, taken) in apart.iter_mut().zip(taken) {
            nested.own = nested.own.saturating_sub(taken.into_inner());
        }
        visitor.visit(&settle(apart));
    }
    Ok(())
}

/// Until they are nested, `own` holds the order in which the spans came.
fn gather(spans: &mut Vec<Nested>, run: &[Span]) {
    for &span in run.iter().filter(|span| span.kind == Kind::Span) {
        spans.push(Nested { span, own: spans.len() as Nanos, is_first: false, parent: Parent::None });
    }
}

fn settle(mut spans: Vec<Nested>) -> Vec<Nested> {
    spans.iter_mut().for_each(|nested| nested.own = nested.own.max(0));
    spans
}

/// `None` if they are too many to hold, and half of the window would have fewer.
fn read_apart(
    trace: &Trace,
    blocks: &[Part],
    window: TimeRange,
    progress: &Progress,
) -> Result<Option<Vec<Nested>>> {
    let most = trace.memory() / APART_SHARE / size_of::<Nested>();
    let is_inside = |time| window.start < time && time < window.end;
    let (mut spans, mut avoidable) = (Vec::new(), 0);
    for &block in blocks {
        progress.check()?;
        let before = spans.len();
        trace.read(block, window, &mut |run| gather(&mut spans, run))?;
        avoidable +=
            spans[before..].iter().filter(|it| is_inside(it.span.start) || is_inside(it.span.end)).count();
        if avoidable > most {
            return Ok(None);
        }
    }
    Ok(Some(spans))
}

/// Sorts a span after all that enclose it.
fn position(span: &Span) -> (Track, Nanos, Reverse<Nanos>) {
    (span.track, span.start, Reverse(span.end))
}

fn encloses(earlier: &Span, later: &Span) -> bool {
    earlier.track == later.track && earlier.end >= later.end
}

struct Nester {
    range: TimeRange,
    /// The part of `range` whose time is being shared out.
    window: TimeRange,
    shortest: Nanos,
}

impl Nester {
    /// Nests gathered spans in place. What they take from a parent in `apart` is added to `taken`.
    fn nest(&self, mut nested: Vec<Nested>, apart: &[Nested], taken: &[AtomicI64]) -> Vec<Nested> {
        nested.sort_unstable_by_key(|gathered| (position(&gathered.span), Reverse(gathered.own)));
        // The latest entry of each list that may still enclose what comes.
        let (mut here, mut outer) = (None, None);
        let (mut passed, mut kept) = (0, 0);
        for index in 0..nested.len() {
            let span = nested[index].span;
            let at = position(&span);
            if apart.get(passed).is_some_and(|next| position(&next.span) <= at) {
                passed += apart[passed..].partition_point(|next| position(&next.span) <= at);
                outer = Some(passed - 1);
            }
            (here, outer) = (climb(&nested, here, &span), climb(apart, outer, &span));
            let time = span.range().intersection(self.window).duration();
            let is_later = |inner: &usize| {
                outer.is_none_or(|outer| position(&apart[outer].span) <= position(&nested[*inner].span))
            };
            let parent = match (here.filter(is_later), outer) {
                (None, None) => Parent::None,
                _ if span.duration() < self.shortest => continue,
                (Some(inner), _) => {
                    nested[inner].own = nested[inner].own.saturating_sub(time);
                    Parent::Here(inner as u32)
                }
                (None, Some(outer)) => {
                    let add = |sum: Nanos| Some(sum.saturating_add(time));
                    let _ = taken[outer].fetch_update(Relaxed, Relaxed, add);
                    Parent::Apart(outer as u32)
                }
            };
            let is_first = self.window.start == self.range.start
                || span.start > self.window.start
                || (span.start == self.window.start && span.duration() > 0);
            nested[kept] = Nested { span, own: time, is_first, parent };
            (here, kept) = (Some(kept), kept + 1);
        }
        nested.truncate(kept);
        nested
    }
}

/// The nearest of `from` and its ancestors in `spans` that encloses `span`.
#[inline]
fn climb(spans: &[Nested], mut from: Option<usize>, span: &Span) -> Option<usize> {
    while let Some(at) = from.filter(|&at| !encloses(&spans[at].span, span)) {
        from = match spans[at].parent {
            Parent::Here(parent) => Some(parent as usize),
            Parent::None | Parent::Apart(_) => None,
        };
    }
    from
}
