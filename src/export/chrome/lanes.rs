//! Which thread of the output each span goes on.
//!
//! Readers drop a span that overlaps another of its thread without nesting. So a track's states and
//! each other kind of its spans get a lane of their own, and a span that still does not nest goes on
//! a further one. A row is all the lanes of one track and kind.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::engine::Trace;
use crate::model::{Cache, Kind, Nanos, Span, TimeRange, Track, TrackClass};

/// A span tries this many lanes of its row in order, and then one of the others in turn.
const LANES_TRIED: usize = 32;

const RECENT_ROWS: usize = 4096;

/// The kind of the lane that holds all states of a track.
pub const STATES: Kind = Kind::Running;

/// A position in what [`Lanes::finish`] returns.
pub type LaneId = usize;

/// One thread of the output.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lane {
    pub track: Track,
    pub kind: Kind,
    /// Zero for the first lane of this track and kind.
    pub overflow: u32,
}

/// The spans that enclose a lane's latest one, and that one.
#[derive(Default)]
struct OpenSpans(SmallVec<[TimeRange; 1]>);

impl OpenSpans {
    /// Adds the span if it nests in those that are open, and returns whether it does.
    #[inline(always)]
    fn try_push(&mut self, span: TimeRange) -> bool {
        while self.0.last().is_some_and(|open| open.end <= span.start) {
            self.0.pop();
        }
        let nests = self.0.last().is_none_or(|open| span.end <= open.end);
        if nests {
            self.0.push(span);
        }
        nests
    }
}

/// Where a span goes.
#[derive(Clone, Copy)]
pub struct SpanLanes {
    pub lane: LaneId,
    /// A run is shown on its processor too.
    pub processor: Option<LaneId>,
}

/// Assigns lanes to spans, which must come in order of their start.
pub struct Lanes<'a> {
    trace: &'a Trace,
    range: TimeRange,
    all: Vec<Lane>,
    /// In the order of `all`.
    open: Vec<OpenSpans>,
    /// The first lane of each row, by track and kind. There may be millions, so the keys stay in `all`.
    first_lanes: HashTable<u32>,
    /// Spares most lookups in `first_lanes`.
    recent: Cache<(Track, u64), u32, RECENT_ROWS>,
    /// The further lanes of the few rows that have any, by their first.
    overflows: FxHashMap<LaneId, Vec<LaneId>>,
    /// Picks among the lanes past the first [`LANES_TRIED`], round-robin.
    turn: usize,
}

impl<'a> Lanes<'a> {
    pub fn new(trace: &'a Trace, range: TimeRange) -> Self {
        Self {
            trace,
            range,
            all: Vec::new(),
            open: Vec::new(),
            first_lanes: HashTable::new(),
            recent: Cache::new((Track::NONE, u64::MAX), 0),
            overflows: FxHashMap::default(),
            turn: 0,
        }
    }

    pub fn finish(self) -> Vec<Lane> {
        self.all
    }

    /// `None` for a link, which belongs to a span: see [`enclosing`](Self::enclosing).
    pub fn place(&mut self, span: &Span) -> Option<SpanLanes> {
        let shown = span.range().intersection(self.range);
        let lane = match span.kind {
            Kind::LinkOut | Kind::LinkIn => return None,
            Kind::Task | Kind::Io | Kind::Counter | Kind::Sample => self.first(span.track, span.kind),
            Kind::Instant | Kind::Log => self.first(span.track, self.row_for_instants(span.track)),
            Kind::Annotation => self.nest(span.track, Kind::Span, shown),
            kind => self.nest(span.track, if kind.is_state() { STATES } else { kind }, shown),
        };
        let processor = span.processor().filter(|_| span.kind == Kind::Running);
        let processor = processor.map(|processor| self.nest(processor, STATES, shown));
        Some(SpanLanes { lane, processor })
    }

    /// The innermost span of a row that holds `time`, which is the start of the latest span placed.
    pub fn enclosing(&self, track: Track, kind: Kind, time: Nanos) -> Option<(LaneId, TimeRange)> {
        let first = self.find(track, kind)?;
        let in_lane = |&lane: &LaneId| {
            let mut inner_first = self.open[lane].0.iter().rev().take(LANES_TRIED);
            Some((lane, *inner_first.find(|open| open.contains(time))?))
        };
        let Some(further) = self.overflows.get(&first) else { return in_lane(&first) };
        [&first]
            .into_iter()
            .chain(further)
            .take(LANES_TRIED)
            .filter_map(in_lane)
            .max_by_key(|(_, open)| open.start)
    }

    fn row_for_instants(&self, track: Track) -> Kind {
        let facts = self.trace.tracks.facts(track);
        let is_scheduled = track.is(TrackClass::Processor) || facts.has_states();
        if is_scheduled && !facts.has(Kind::Span) { STATES } else { Kind::Span }
    }

    fn find(&self, track: Track, kind: Kind) -> Option<LaneId> {
        if let Some(&lane) = self.recent.get((track, kind as u64)) {
            return Some(lane as LaneId);
        }
        let is_wanted = |&lane: &u32| self.all[lane as usize] == Lane { track, kind, overflow: 0 };
        self.first_lanes.find(FxBuildHasher.hash_one((track, kind)), is_wanted).map(|&lane| lane as LaneId)
    }

    #[inline(always)]
    fn first(&mut self, track: Track, kind: Kind) -> LaneId {
        let recent = self.recent.get((track, kind as u64)).map(|&lane| lane as LaneId);
        recent.unwrap_or_else(|| self.find_or_add(track, kind))
    }

    #[cold]
    fn find_or_add(&mut self, track: Track, kind: Kind) -> LaneId {
        let first = self.find(track, kind).unwrap_or_else(|| {
            let first = self.add(Lane { track, kind, overflow: 0 });
            let hash = |&lane: &u32| {
                let Lane { track, kind, .. } = self.all[lane as usize];
                FxBuildHasher.hash_one((track, kind))
            };
            self.first_lanes.insert_unique(hash(&(first as u32)), first as u32, hash);
            first
        });
        self.recent.insert((track, kind as u64), first as u32);
        first
    }

    #[inline(always)]
    fn nest(&mut self, track: Track, kind: Kind, span: TimeRange) -> LaneId {
        let first = self.first(track, kind);
        if self.open[first].try_push(span) { first } else { self.overflow(first, span) }
    }

    /// Finds a further lane of a row for a span that does not nest in the first.
    fn overflow(&mut self, first: LaneId, span: TimeRange) -> LaneId {
        let further = self.overflows.get(&first).map_or(&[][..], |lanes| lanes);
        let (tried, others) = further.split_at(further.len().min(LANES_TRIED - 1));
        self.turn += usize::from(!others.is_empty());
        let in_turn = others.get(self.turn % others.len().max(1));
        if let Some(&lane) = tried.iter().chain(in_turn).find(|&&lane| self.open[lane].try_push(span)) {
            return lane;
        }
        let lane = self.add(Lane { overflow: further.len() as u32 + 1, ..self.all[first] });
        self.overflows.entry(first).or_default().push(lane);
        self.open[lane].try_push(span);
        lane
    }

    fn add(&mut self, lane: Lane) -> LaneId {
        self.all.push(lane);
        self.open.push(OpenSpans::default());
        self.all.len() - 1
    }
}
