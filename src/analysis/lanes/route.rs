//! Which of the wanted lanes a span goes to, at the cost of a few loads for each span.

use rustc_hash::FxHashMap;

use super::{Lane, carrier_of, processor_of};
use crate::engine::Trace;
use crate::model::{Kind, Span, Track, TrackClass};

const EMPTY: u32 = u32::MAX;
const RECENT_TRACKS: usize = 4096;

/// Positions among the wanted lanes, or [`EMPTY`].
#[derive(Clone, Copy)]
struct Route {
    track: Track,
    states: u32,
    group: u32,
    runs: u32,
    /// Whether a lane wants any of the track's spans that are not states.
    wants_others: bool,
}

pub struct Router<'a> {
    trace: &'a Trace,
    positions: FxHashMap<Lane, u32>,
    census: [u32; Kind::ALL.len()],
    has_groups: bool,
    has_carriers: bool,
    recent: Vec<Route>,
}

impl<'a> Router<'a> {
    pub fn new(trace: &'a Trace, lanes: &[Lane]) -> Self {
        let positions: FxHashMap<Lane, u32> = lanes.iter().copied().zip(0..).collect();
        let unknown =
            Route { track: Track::NONE, states: EMPTY, group: EMPTY, runs: EMPTY, wants_others: false };
        Self {
            trace,
            census: Kind::ALL.map(|kind| *positions.get(&Lane::Census(kind)).unwrap_or(&EMPTY)),
            has_groups: lanes.iter().any(|lane| matches!(lane, Lane::Group(_))),
            has_carriers: lanes
                .iter()
                .any(|lane| matches!(lane, Lane::Runs(track) if track.is(TrackClass::Carrier))),
            positions,
            recent: vec![unknown; RECENT_TRACKS],
        }
    }

    /// Calls `visit` with the position of each lane that has the span.
    #[inline]
    pub fn each(&mut self, span: &Span, mut visit: impl FnMut(usize)) {
        let own = self.route(span.track);
        let mut found = [EMPTY; 5];
        if span.kind.is_state() {
            (found[0], found[1]) = (own.states, self.census[span.kind as usize]);
            // A group's idle members would drown those that are stuck.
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
            if position != EMPTY {
                visit(position as usize);
            }
        }
    }

    #[inline]
    fn route(&mut self, track: Track) -> Route {
        let slot =
            (track.to_bits().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_TRACKS.ilog2())) as usize;
        if self.recent[slot].track != track {
            self.recent[slot] = self.look_up(track);
        }
        self.recent[slot]
    }

    #[inline(never)]
    fn look_up(&self, track: Track) -> Route {
        let group = self.has_groups.then(|| Lane::Group(self.trace.tracks.facts(track).group));
        let others = [Lane::Spans(track), Lane::Moments(track), Lane::Counter(track)];
        Route {
            track,
            states: self.position(Lane::States(track)),
            group: group.map_or(EMPTY, |group| self.position(group)),
            runs: self.position(Lane::Runs(track)),
            wants_others: track.local() == Track::GLOBAL
                || others.iter().any(|lane| self.positions.contains_key(lane)),
        }
    }

    fn position(&self, lane: Lane) -> u32 {
        *self.positions.get(&lane).unwrap_or(&EMPTY)
    }
}
