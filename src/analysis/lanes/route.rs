//! Finding the requested lanes that a span belongs in, at the cost of a few loads for each span.

use rustc_hash::FxHashMap;

use super::lane::{Lane, StateSet, carrier_of, processor_of};
use crate::engine::Trace;
use crate::model::{Cache, InputId, Kind, Span, Track, TrackClass};

const NOT_REQUESTED: u32 = u32::MAX;
const RECENT_TRACKS: usize = 4096;

/// The indices of a track's lanes among the requested ones, or [`NOT_REQUESTED`].
#[derive(Clone, Copy)]
struct Route {
    states: u32,
    group: u32,
    runs: u32,
    /// Whether a lane wants any of the track's spans that are not states.
    wants_others: bool,
}

/// The indices of the lanes that count one input's threads, or [`NOT_REQUESTED`].
struct Counts {
    by_kind: [u32; Kind::ALL.len()],
    all: u32,
}

impl Counts {
    fn new(input: InputId, positions: &FxHashMap<Lane, u32>) -> Self {
        let count = |states| *positions.get(&Lane::StateCount(input, states)).unwrap_or(&NOT_REQUESTED);
        let set_of = |kind| {
            StateSet::EACH.into_iter().find(|&states| states != StateSet::All && states.contains(kind))
        };
        Self {
            by_kind: Kind::ALL.map(|kind| set_of(kind).map_or(NOT_REQUESTED, count)),
            all: count(StateSet::All),
        }
    }
}

/// Routes the spans of one worker.
pub struct Router<'a> {
    trace: &'a Trace,
    positions: FxHashMap<Lane, u32>,
    /// For each input up to the last that has such a lane, the lanes that count its threads.
    counts: Vec<Counts>,
    has_groups: bool,
    has_carriers: bool,
    recent: Cache<Track, Route, RECENT_TRACKS>,
}

impl<'a> Router<'a> {
    pub fn new(trace: &'a Trace, lanes: &[Lane]) -> Self {
        let positions: FxHashMap<Lane, u32> = lanes.iter().copied().zip(0..).collect();
        let unknown =
            Route { states: NOT_REQUESTED, group: NOT_REQUESTED, runs: NOT_REQUESTED, wants_others: false };
        let counted =
            lanes.iter().filter(|lane| matches!(lane, Lane::StateCount(..))).map(|lane| lane.input().0);
        let inputs = counted.max().into_iter().flat_map(|last| 0..=last);
        Self {
            trace,
            counts: inputs.map(|input| Counts::new(InputId(input), &positions)).collect(),
            has_groups: lanes.iter().any(|lane| matches!(lane, Lane::Group(..))),
            has_carriers: lanes
                .iter()
                .any(|lane| matches!(lane, Lane::Runs(track) if track.is(TrackClass::Carrier))),
            positions,
            recent: Cache::new(Track::NONE, unknown),
        }
    }

    /// Calls `visit` with the position of each lane that has the span.
    #[inline]
    pub fn for_each_lane(&mut self, span: &Span, mut visit: impl FnMut(usize)) {
        let own = self.route(span.track);
        let mut found = [NOT_REQUESTED; 6];
        if span.kind.is_state() {
            found[0] = own.states;
            if let Some(counts) = self.counts.get(span.track.input().index()) {
                (found[1], found[5]) = (counts.by_kind[span.kind as usize], counts.all);
            }
            // A group leaves out idle waits, which would hide the few members that are stuck.
            if !span.kind.is_wait() || matches!(span.kind, Kind::WaitLock | Kind::WaitDisk) {
                found[2] = own.group;
            }
            if let Some(processor) = processor_of(span) {
                found[3] = self.route(processor).runs;
            }
            if let Some(carrier) = carrier_of(span).filter(|_| self.has_carriers) {
                found[4] = self.route(carrier).runs;
            }
        } else if own.wants_others {
            found[0] = self.position(Lane::of(span));
        }
        for position in found {
            if position != NOT_REQUESTED {
                visit(position as usize);
            }
        }
    }

    #[inline]
    fn route(&mut self, track: Track) -> Route {
        self.recent.get(track).copied().unwrap_or_else(|| self.look_up(track))
    }

    #[inline(never)]
    fn look_up(&mut self, track: Track) -> Route {
        let group = self.has_groups.then(|| Lane::Group(track.input(), self.trace.tracks.facts(track).group));
        let others = [Lane::Spans(track), Lane::Instants(track), Lane::Counter(track)];
        let route = Route {
            states: self.position(Lane::States(track)),
            group: group.map_or(NOT_REQUESTED, |group| self.position(group)),
            runs: self.position(Lane::Runs(track)),
            wants_others: track.local() == Track::GLOBAL
                || others.iter().any(|lane| self.positions.contains_key(lane)),
        };
        self.recent.insert(track, route);
        route
    }

    fn position(&self, lane: Lane) -> u32 {
        *self.positions.get(&lane).unwrap_or(&NOT_REQUESTED)
    }
}
