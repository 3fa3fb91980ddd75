//! A range's spans, moments and logs in order of time, a page at a time, or the longest of them.

use std::cmp::{Ordering, Reverse};
use std::sync::Arc;

use super::instances::{self, SpanOrder};
use super::tables::Subset;
use crate::engine::{Part, Trace};
use crate::model::{CompactSort, Kind, Nanos, Progress, Result, Span, TimeRange, Track, TrackClass};

/// Which kinds a list holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Everything but counters, which would drown the rest.
    All,
    Logs,
    Spans,
    Waits,
    States,
    Gc,
    Samples,
    Counters,
}

impl Class {
    /// Those that the trace has anything for.
    pub fn all_in(trace: &Trace) -> Vec<Self> {
        use Class::*;
        let is_in = |class: &Self| match class {
            All => true,
            Counters => trace.tracks.has(TrackClass::Counter),
            _ => trace.tally.has(|kind| class.holds(kind)),
        };
        [All, Logs, Spans, Waits, States, Gc, Samples, Counters].into_iter().filter(is_in).collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Logs => "logs",
            Self::Spans => "spans",
            Self::Waits => "waits",
            Self::States => "states",
            Self::Gc => "gc",
            Self::Samples => "samples",
            Self::Counters => "counters",
        }
    }

    pub fn holds(self, kind: Kind) -> bool {
        match self {
            Self::All => kind != Kind::Counter,
            Self::Logs => matches!(kind, Kind::Log | Kind::Instant),
            Self::Spans => {
                matches!(
                    kind,
                    Kind::Span
                        | Kind::Annotation
                        | Kind::Task
                        | Kind::Io
                        | Kind::KernelCall
                        | Kind::Interrupt
                )
            }
            Self::Waits => kind.is_wait(),
            Self::States => kind.is_state(),
            Self::Gc => matches!(kind, Kind::GcCycle | Kind::Pause | Kind::Assist | Kind::Sweep),
            Self::Samples => matches!(kind, Kind::Sample | Kind::Allocation),
            Self::Counters => kind == Kind::Counter,
        }
    }
}

/// What is listed, and in which order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct List {
    pub range: TimeRange,
    pub class: Class,
    pub subset: Subset,
    pub order: SpanOrder,
}

/// A stretch of the list.
#[derive(Clone, Debug, Default)]
pub struct Page {
    pub spans: Vec<Span>,
    /// How many of them come before the place that was asked for.
    pub before: usize,
    /// Whether the list goes on beyond each end of the page.
    pub has_earlier: bool,
    pub has_later: bool,
    /// The length of the whole list, if it is known.
    pub total: Option<u64>,
}

/// A place in the list just before all that starts at `time`.
pub fn place_at(time: Nanos) -> Span {
    Span { end: Nanos::MAX, ..Span::at(Kind::Running, Track::NONE, time) }
}

/// The order of the list: by start, the longer first, and the same on every run.
pub fn compare(trace: &Trace, a: &Span, b: &Span) -> Ordering {
    let rank = |span: &Span| (span.start, Reverse(span.end), span.track, span.kind, span.value);
    rank(a).cmp(&rank(b)).then_with(|| trace.symbols().text(a.label).cmp(&trace.symbols().text(b.label)))
}

/// The `limit` longest entries.
pub fn longest(trace: &Arc<Trace>, list: &List, limit: usize, progress: &Progress) -> Result<Page> {
    let is_in_subset = list.subset.test(trace);
    let is_listed = |span: &Span| list.class.holds(span.kind) && is_in_subset(span);
    let (spans, total) =
        instances::first(trace, list.range, (SpanOrder::Length, limit), is_listed, progress)?;
    Ok(Page { spans, total: Some(total), ..Page::default() })
}

/// Up to `reach` entries on each side of `place`. Parts are read outwards from there, and only
/// while they could still hold something nearer.
pub fn page(trace: &Arc<Trace>, list: &List, place: Span, reach: usize, progress: &Progress) -> Result<Page> {
    let start = || Nearest { trace, place, most: reach + 1, sides: Default::default() };
    let distance = |part: &Part| {
        let reach = trace.times_of(*part);
        (reach.start - place.start).max(place.start - reach.end).max(0)
    };
    let mut parts = trace.parts(list.range);
    parts.compact_sort_by_key(|part| Reverse(distance(part)));
    progress.restart(parts.iter().map(|&part| trace.cost(part)).sum());
    let (is_in_subset, mut nearest) = (list.subset.test(trace), start());
    while !parts.is_empty() {
        let (mut wave, mut slices) = (Vec::new(), 0);
        while slices < rayon::current_num_threads()
            && wave.len() < MAX_PARTS_A_WAVE
            && let Some(part) = parts.pop()
        {
            progress.advance(trace.cost(part));
            if nearest.may_gain(trace.times_of(part)) {
                wave.push(part);
                slices += usize::from(matches!(part, Part::Slice(_)));
            }
        }
        let read = |found: &mut Nearest, part| {
            progress.check()?;
            trace.read(part, list.range, &mut |spans| {
                let wanted = |span: &&Span| list.class.holds(span.kind) && nearest.is_near(span);
                spans
                    .iter()
                    .filter(wanted)
                    .filter(|span| is_in_subset(span))
                    .for_each(|span| found.add(*span));
            })
        };
        let found = trace.for_parts(&wave, &Progress::default(), start, read, Nearest::merge)?;
        nearest.merge(found);
    }
    let [mut earlier, mut later] = nearest.sides.map(|side| side.spans);
    let (has_earlier, has_later) = (earlier.len() > reach, later.len() > reach);
    earlier.truncate(reach);
    later.truncate(reach);
    let before = earlier.len();
    let spans: Vec<Span> = earlier.into_iter().rev().chain(later).collect();
    let total = (!has_earlier && !has_later).then_some(spans.len() as u64);
    Ok(Page { spans, before, has_earlier, has_later, total })
}

const MAX_PARTS_A_WAVE: usize = 256;
const EARLIER: usize = 0;
const LATER: usize = 1;

#[derive(Default)]
struct Side {
    /// Nearest first, after a trim.
    spans: Vec<Span>,
    /// Once there are enough, how far from the place the last of them starts.
    limit: Option<Nanos>,
}

/// The entries nearest to a place, on each side.
struct Nearest<'a> {
    trace: &'a Trace,
    place: Span,
    most: usize,
    sides: [Side; 2],
}

impl Nearest<'_> {
    /// The times at which something nearer than what is held could start.
    fn bounds(&self) -> TimeRange {
        let [earlier, later] = [EARLIER, LATER].map(|side| self.sides[side].limit.unwrap_or(Nanos::MAX));
        TimeRange::new(self.place.start.saturating_sub(earlier), self.place.start.saturating_add(later))
    }

    fn may_gain(&self, reach: TimeRange) -> bool {
        self.bounds().touches(reach)
    }

    fn is_near(&self, span: &Span) -> bool {
        self.bounds().contains(span.start)
    }

    fn add(&mut self, span: Span) {
        if self.is_near(&span) {
            let side = if compare(self.trace, &span, &self.place).is_lt() { EARLIER } else { LATER };
            self.sides[side].spans.push(span);
            if self.sides[side].spans.len() >= 8 * self.most {
                self.trim(side);
            }
        }
    }

    fn merge(&mut self, other: Self) {
        for (side, theirs) in other.sides.into_iter().enumerate() {
            self.sides[side].spans.extend(theirs.spans);
            self.trim(side);
        }
    }

    fn trim(&mut self, side: usize) {
        let (trace, Side { spans, limit }) = (self.trace, &mut self.sides[side]);
        let order =
            |a: &Span, b: &Span| if side == EARLIER { compare(trace, b, a) } else { compare(trace, a, b) };
        if spans.len() > self.most {
            spans.select_nth_unstable_by(self.most, order);
            spans.truncate(self.most);
        }
        spans.sort_unstable_by(order);
        *limit = spans.get(self.most - 1).map(|last| (last.start - self.place.start).abs());
    }
}
