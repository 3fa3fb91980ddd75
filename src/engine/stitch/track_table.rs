//! What the stitcher knows of each track.

use crate::model::{FastMap, Span, Track, TrackFacts};

/// Receives each span that the stitcher completes.
pub type Emit<'a> = &'a mut dyn FnMut(Span);

#[derive(Default)]
struct TrackEntry {
    facts: TrackFacts,
    /// Where its state is in `TrackTable::states`, if it is in one.
    state: Option<u32>,
}

/// The facts and the current state of each track.
/// There may be millions of tracks, most of which have ended, so their states are in a separate list.
#[derive(Default)]
pub struct TrackTable {
    entries: FastMap<Track, TrackEntry>,
    states: Vec<Span>,
    /// The positions in `states` that are free.
    vacant: Vec<u32>,
}

impl TrackTable {
    pub fn facts(&mut self, track: Track) -> &mut TrackFacts {
        &mut self.entries.entry(track).facts
    }

    pub fn state(&mut self, track: Track) -> Option<&mut Span> {
        self.entries.entry(track).state.map(|position| &mut self.states[position as usize])
    }

    pub fn take_state(&mut self, track: Track) -> Option<Span> {
        let position = self.entries.entry(track).state.take()?;
        self.vacant.push(position);
        Some(self.states[position as usize])
    }

    pub fn set_state(&mut self, state: Span) {
        let position = *self.entries.entry(state.track).state.get_or_insert_with(|| {
            self.vacant.pop().unwrap_or_else(|| {
                self.states.push(state);
                self.states.len() as u32 - 1
            })
        });
        self.states[position as usize] = state;
    }

    pub fn count(&self) -> usize {
        self.entries.entries().len()
    }

    /// The track at a position. Tracks are numbered in the order in which they were first seen.
    pub fn track(&self, position: usize) -> Track {
        self.entries.entries()[position].0
    }

    pub fn into_facts(self) -> Vec<(Track, TrackFacts)> {
        drop(self.states);
        self.entries.into_entries().into_iter().map(|(track, entry)| (track, entry.facts)).collect()
    }

    /// Emits a span, and adds it to its track's facts.
    pub fn emit(&mut self, span: Span, emit: Emit) {
        self.facts(span.track).note(span.kind, span.range());
        emit(span);
    }
}
