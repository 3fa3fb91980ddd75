//! A view of the sink for a loop that does nothing but change states.

use super::{Presence, RECENT_SLOTS, RUN_LENGTH, Sink, Slot, TrackState, recent_index};
use crate::model::{Span, Track};

/// It makes no call and adds no track, so a loop over it stays in registers. Whatever would take
/// either it declines, and leaves to the sink.
pub struct StateWriter<'s> {
    run: &'s mut [Span; RUN_LENGTH],
    filled: u8,
    sinks_filled: &'s mut u8,
    recent_slots: &'s [(Track, Slot); RECENT_SLOTS],
    tracks: &'s mut [TrackState],
}

impl Sink<'_> {
    #[inline(always)]
    pub fn state_writer(&mut self) -> StateWriter<'_> {
        let Self { run, filled, recent_slots, tracks, .. } = self;
        StateWriter { run, filled: *filled, sinks_filled: filled, recent_slots, tracks }
    }
}

impl StateWriter<'_> {
    /// [`Sink::slot`] for a track that the sink has met of late.
    #[inline(always)]
    pub fn slot(&self, track: Track) -> Option<Slot> {
        let (recent, slot) = self.recent_slots[recent_index(track)];
        (recent == track).then_some(slot)
    }

    /// [`Sink::enter`] for a track that is in a state, while there is room.
    #[inline(always)]
    pub fn enter(&mut self, slot: Slot, next: Span) -> Option<()> {
        let track =
            self.tracks.get_mut(slot.0 as usize).filter(|track| track.presence == Presence::InState)?;
        let filled = self.filled.checked_add(1)?;
        track.change_state(next, &mut self.run[usize::from(self.filled)]);
        self.filled = filled;
        Some(())
    }
}

impl Drop for StateWriter<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.sinks_filled = self.filled;
    }
}
