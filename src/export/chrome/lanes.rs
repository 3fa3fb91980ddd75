//! Which thread of the output each span goes on.
//!
//! Readers drop a span that overlaps another of its thread without nesting. So a track's states and
//! each other kind of its spans get a lane of their own, and a span that still does not nest goes on
//! a further one.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::engine::Trace;
use crate::model::{Kind, NO_CPU, Nanos, Span, TimeRange, Track, TrackClass};

/// A span tries this many lanes of its row in order, and then one of the others in turn.
const LANES_TRIED: usize = 32;

/// Stands for all states.
pub const STATES: Kind = Kind::Running;

/// A position in [`Lanes::all`].
pub type LaneId = usize;

pub struct Lane {
    pub track: Track,
    pub kind: Kind,
    /// Zero for the first lane of this track and kind.
    pub overflow: u32,
    /// The spans that enclose the latest one, and that one.
    open: SmallVec<[TimeRange; 1]>,
}

impl Lane {
    fn take(&mut self, span: TimeRange) -> bool {
        while self.open.last().is_some_and(|open| open.end <= span.start) {
            self.open.pop();
        }
        let nests = self.open.last().is_none_or(|open| span.end <= open.end);
        if nests {
            self.open.push(span);
        }
        nests
    }
}

/// Where a span goes.
#[derive(Clone, Copy)]
pub struct Place {
    pub lane: LaneId,
    /// A run is shown on its processor too.
    pub processor: Option<LaneId>,
}

/// Spans come in order of their start.
pub struct Lanes<'a> {
    trace: &'a Trace,
    range: TimeRange,
    pub all: Vec<Lane>,
    rows: FxHashMap<(Track, Kind), SmallVec<[u32; 2]>>,
    turn: usize,
}

impl<'a> Lanes<'a> {
    pub fn new(trace: &'a Trace, range: TimeRange) -> Self {
        Self { trace, range, all: Vec::new(), rows: FxHashMap::default(), turn: 0 }
    }

    /// `None` for a link, which belongs to a span: see [`holder`](Self::holder).
    pub fn place(&mut self, span: &Span) -> Option<Place> {
        let shown = span.range().intersection(self.range);
        let lane = match span.kind {
            Kind::LinkOut | Kind::LinkIn => return None,
            Kind::Task | Kind::Counter | Kind::Sample => self.first(span.track, span.kind),
            Kind::Instant | Kind::Log => self.first(span.track, self.row_of_moments(span.track)),
            kind => self.nest(span.track, if kind.is_state() { STATES } else { kind }, shown),
        };
        let has_processor = span.kind == Kind::Running && span.cpu != NO_CPU;
        let processor = has_processor.then(|| self.nest(Track::processor(span.cpu), STATES, shown));
        Some(Place { lane, processor })
    }

    /// The innermost span of a row that holds `time`, which is the start of the latest span placed.
    pub fn holder(&self, track: Track, kind: Kind, time: Nanos) -> Option<(LaneId, TimeRange)> {
        let holders = self.rows.get(&(track, kind))?.iter().take(LANES_TRIED).filter_map(|&lane| {
            let mut inner_first = self.all[lane as usize].open.iter().rev().take(LANES_TRIED);
            Some((lane as LaneId, *inner_first.find(|open| open.contains(time))?))
        });
        holders.max_by_key(|(_, open)| open.start)
    }

    fn row_of_moments(&self, track: Track) -> Kind {
        let facts = self.trace.tracks.facts(track);
        let is_scheduled = track.is(TrackClass::Processor) || facts.has_states();
        if is_scheduled && !facts.has(Kind::Span) { STATES } else { Kind::Span }
    }

    fn first(&mut self, track: Track, kind: Kind) -> LaneId {
        match self.rows.get(&(track, kind)) {
            Some(row) => row[0] as LaneId,
            None => self.add(track, kind),
        }
    }

    fn nest(&mut self, track: Track, kind: Kind, span: TimeRange) -> LaneId {
        let row = self.rows.get(&(track, kind)).map_or(&[][..], |row| row);
        let (tried, others) = row.split_at(row.len().min(LANES_TRIED));
        self.turn += usize::from(!others.is_empty());
        let in_turn = others.get(self.turn % others.len().max(1));
        if let Some(&lane) = tried.iter().chain(in_turn).find(|&&lane| self.all[lane as usize].take(span)) {
            return lane as LaneId;
        }
        let lane = self.add(track, kind);
        self.all[lane].take(span);
        lane
    }

    fn add(&mut self, track: Track, kind: Kind) -> LaneId {
        let row = self.rows.entry((track, kind)).or_default();
        self.all.push(Lane { track, kind, overflow: row.len() as u32, open: SmallVec::new() });
        row.push(self.all.len() as u32 - 1);
        self.all.len() - 1
    }
}
