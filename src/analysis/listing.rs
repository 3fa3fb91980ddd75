//! A range's spans, moments and logs in order of time, a page at a time.

use std::cmp::{Ordering, Reverse};

use rustc_hash::FxHashMap;

use super::search::Pattern;
use crate::engine::{Part, Trace};
use crate::model::{Kind, Nanos, Progress, Result, Span, TimeRange, Track, TrackClass};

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
            Counters => !trace.tracks.of_class(TrackClass::Counter).is_empty(),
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
            Self::Spans => matches!(kind, Kind::Span | Kind::Task | Kind::KernelCall | Kind::Interrupt),
            Self::Waits => kind.is_wait(),
            Self::States => kind.is_state(),
            Self::Gc => matches!(kind, Kind::GcCycle | Kind::Pause | Kind::Assist | Kind::Sweep),
            Self::Samples => matches!(kind, Kind::Sample | Kind::Allocation),
            Self::Counters => kind == Kind::Counter,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query {
    pub range: TimeRange,
    pub class: Class,
    /// A [`Pattern`] as it was typed.
    pub text: String,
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

/// Up to `reach` entries on each side of `place`. Parts are read outwards from there, and only
/// while they could still hold something nearer.
pub fn page(trace: &Trace, query: &Query, place: Span, reach: usize, progress: &Progress) -> Result<Page> {
    let start = || Nearest { trace, place, most: reach + 1, sides: Default::default() };
    let distance = |part: &Part| {
        let reach = trace.reach(*part);
        (reach.start - place.start).max(place.start - reach.end).max(0)
    };
    let mut parts = trace.parts(query.range);
    parts.sort_by_key(|part| Reverse(distance(part)));
    progress.restart(parts.iter().map(|&part| trace.cost(part)).sum());
    let (pattern, mut nearest) = (Pattern::new(trace, &query.text), start());
    while !parts.is_empty() {
        let (mut wave, mut slices) = (Vec::new(), 0);
        while slices < rayon::current_num_threads()
            && wave.len() < MAX_PARTS_A_WAVE
            && let Some(part) = parts.pop()
        {
            progress.advance(trace.cost(part));
            if nearest.may_gain(trace.reach(part)) {
                wave.push(part);
                slices += usize::from(matches!(part, Part::Slice(_)));
            }
        }
        let read = |(found, search): &mut (Nearest, Search), part| {
            progress.check()?;
            trace.read(part, query.range, &mut |spans| {
                let wanted = |span: &&Span| query.class.holds(span.kind) && nearest.is_near(span);
                spans
                    .iter()
                    .filter(wanted)
                    .filter(|span| search.matches(span))
                    .for_each(|span| found.add(*span));
            })
        };
        let worker = || (start(), Search { trace, pattern: &pattern, tracks: FxHashMap::default() });
        let found =
            trace.for_parts(&wave, &Progress::default(), worker, read, |all, more| all.0.merge(more.0))?.0;
        nearest.merge(found);
    }
    let [mut earlier, mut later] = nearest.sides.map(|side| side.spans);
    let (has_earlier, has_later) = (earlier.len() > reach, later.len() > reach);
    earlier.truncate(reach);
    later.truncate(reach);
    let before = earlier.len();
    Ok(Page { spans: earlier.into_iter().rev().chain(later).collect(), before, has_earlier, has_later })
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

/// Unlike the timeline's search, this one also takes all that is on a track of that name.
struct Search<'a> {
    trace: &'a Trace,
    pattern: &'a Pattern,
    tracks: FxHashMap<Track, bool>,
}

impl Search<'_> {
    fn matches(&mut self, span: &Span) -> bool {
        let (trace, pattern) = (self.trace, self.pattern);
        let in_track = || {
            let name = trace.track_name(span.track);
            pattern.needle.is_all_of(&name.id) || pattern.needle.is_in(&name.name)
        };
        pattern.is_long_enough(span)
            && (pattern.names(span.kind, span.label, span.stack)
                || *self.tracks.entry(span.track).or_insert_with(in_track)
                || (!span.kind.is_state() && pattern.is_in_arguments(trace, span)))
    }
}
