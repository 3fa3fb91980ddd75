//! What the sink keeps for each track while it replays one slice.

use super::rules;
use crate::model::{Cache, Kind, Span, TimeRange, Track, TrackFacts};

/// Spans are buffered and passed on in runs of this many, which fit in the first-level cache.
pub const RUN_LENGTH: usize = u8::MAX as usize + 1;

/// A cache of the slots of recent tracks, which saves nearly every hash lookup.
pub type RecentSlots = Cache<Track, Slot, 1024>;

/// A track's index in one sink. Slots count up from zero, so a format can index its own state by them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub u32);

/// What the slice knows of a track's current state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    /// It is in whatever state earlier slices left it in.
    Inherited,
    /// It is in `TrackState::state`.
    InState,
    /// It has ended, or its events were lost.
    Absent,
}

/// A track's current state and open spans.
pub struct TrackState {
    pub state: Span,
    pub presence: Presence,
    /// The open spans, outermost first.
    pub nested: Vec<Span>,
    pub facts: TrackFacts,
}

impl TrackState {
    pub fn new(track: Track) -> Self {
        let state = Span::at(Kind::WaitOther, track, 0);
        Self { state, presence: Presence::Inherited, nested: Vec::new(), facts: TrackFacts::default() }
    }

    /// Whether it has ended, and nothing has begun on it since.
    pub fn has_ended(&self) -> bool {
        self.presence == Presence::Absent && self.nested.is_empty()
    }

    /// Records in the track's facts that it enters the state `next`.
    #[inline(always)]
    pub fn note_entry(&mut self, next: &Span) {
        self.facts.kinds |= 1 << next.kind as u32;
        if !next.stack.is_none() && self.facts.stack.is_none() {
            self.facts.stack = next.stack;
        }
    }

    #[inline(always)]
    pub fn change_state(&mut self, mut next: Span, ended: &mut Span) {
        self.note_entry(&next);
        rules::change_state(&self.state, &mut next, ended);
        self.state = next;
    }

    /// States follow one another in time, so only the first and the last need to widen the lifetime.
    pub fn note_state(&mut self) {
        if self.presence == Presence::InState {
            self.facts.lifetime = self.facts.lifetime.union(TimeRange::at(self.state.start));
        }
    }
}
