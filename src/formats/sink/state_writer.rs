//! A view of the sink for a loop that does nothing but change states.

use super::track_state::{Presence, RUN_LENGTH, RecentSlots, Slot, TrackState};
use crate::model::{Span, Track};

/// The sink's fast path for changes of state. It calls no function and adds no track, so the variables of a
/// loop that uses it stay in registers. If a method returns `None`, the caller gives the event to the sink.
pub struct StateWriter<'s> {
    run: &'s mut [Span; RUN_LENGTH],
    filled: u8,
    /// The sink's count of the spans in `run`. `filled` is a local copy, which is written back on drop.
    sinks_filled: &'s mut u8,
    recent_slots: &'s RecentSlots,
    tracks: &'s mut [TrackState],
}

impl<'s> StateWriter<'s> {
    #[inline(always)]
    pub(super) fn new(
        run: &'s mut [Span; RUN_LENGTH],
        filled: &'s mut u8,
        recent_slots: &'s RecentSlots,
        tracks: &'s mut [TrackState],
    ) -> Self {
        Self { run, filled: *filled, sinks_filled: filled, recent_slots, tracks }
    }

    /// The slot of a track that the sink has seen recently.
    #[inline(always)]
    pub fn slot(&self, track: Track) -> Option<Slot> {
        self.recent_slots.get(track).copied()
    }

    /// Changes the state of a track that has one, if the run of spans has room.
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
