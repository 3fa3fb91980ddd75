//! What the stitcher knows of each track. It hands the facts of ended tracks on to the collector, and so holds
//! little more than those that are alive.

use std::mem::take;

use rustc_hash::FxHashMap;

use crate::engine::placement::Placement;
use crate::engine::track_collector::TrackCollector;
use crate::model::{FastMap, Result, Span, TimeRange, Track, TrackFacts, TrackInfo};
use crate::spill::TrackRun;

/// Receives each span that the stitcher completes.
pub type Emit<'a> = &'a mut dyn FnMut(Span);

#[derive(Default)]
struct TrackEntry {
    /// What the collector has not been given.
    facts: TrackFacts,
    /// Where its state is in `TrackTable::states`, if it is in one.
    state: Option<u32>,
}

/// The facts and the current state of each track. Many have no state, so the states are in a separate list.
pub struct TrackTable<'a> {
    entries: FastMap<Track, TrackEntry>,
    states: Vec<Span>,
    /// The positions in `states` that are free.
    vacant: Vec<u32>,
    collector: &'a TrackCollector,
    placement: Placement,
    /// What has been looked up in the collector since it was last given anything.
    collected_lifetimes: FxHashMap<Track, TimeRange>,
}

impl<'a> TrackTable<'a> {
    pub fn new(collector: &'a TrackCollector, placement: Placement) -> Self {
        let (entries, states, vacant, collected_lifetimes) = Default::default();
        Self { entries, states, vacant, collector, placement, collected_lifetimes }
    }

    /// For adding to. Some of what is known may be with the collector.
    pub fn facts(&mut self, track: Track) -> &mut TrackFacts {
        &mut self.entries.entry(track).facts
    }

    /// Holds every span of the track so far.
    pub fn lifetime(&mut self, track: Track) -> TimeRange {
        let (own, placement) = (self.facts(track).lifetime, self.placement);
        if !self.collector.has_runs() {
            return own;
        }
        let look_up = || placement.inverse().range(self.collector.facts(placement.track(track)).lifetime);
        own.union(*self.collected_lifetimes.entry(track).or_insert_with(look_up))
    }

    /// Unlike [`state`](Self::state), it adds no track.
    #[inline]
    pub fn has_state(&self, track: Track) -> bool {
        self.entries.get(track).is_some_and(|entry| entry.state.is_some())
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

    /// Gives the collector a slice's `runs`, after what earlier slices told of the tracks that `ended` in it.
    pub fn push_runs(&mut self, runs: Vec<TrackRun>, ended: impl Iterator<Item = Track>) -> Result<()> {
        let mut earlier = Vec::new();
        for track in ended {
            if let Some(entry) = self.entries.get_mut(track).filter(|it| it.facts != TrackFacts::default()) {
                earlier.push(self.placement.info(track, take(&mut entry.facts)));
            }
        }
        self.collected_lifetimes.clear();
        self.collector.push_unsorted(earlier)?;
        runs.into_iter().for_each(|run| self.collector.push(run));
        Ok(())
    }

    /// Gives the collector the tracks that are in no state, if they have become many.
    /// Where no thread exits, one that is in no state may be as alive as any other, so all stay.
    pub fn evict_if_full(&mut self, has_exits: bool) -> Result<()> {
        self.collector.note_alive(if has_exits { self.states.len() } else { self.count() });
        if self.count() <= self.collector.capacity() {
            return Ok(());
        }
        let mut evicted = Vec::new();
        for (track, entry) in take(&mut self.entries).into_entries() {
            if entry.state.is_some() {
                *self.entries.entry(track) = entry;
            } else if entry.facts != TrackFacts::default() {
                evicted.push(self.placement.info(track, entry.facts));
            }
        }
        self.collected_lifetimes.clear();
        self.collector.push_unsorted(evicted)
    }

    /// What the collector has not been given, placed on the common clock.
    pub fn finish(self) -> Vec<TrackInfo> {
        drop(self.states);
        let entries = self.entries.into_entries().into_iter();
        entries.map(|(track, entry)| self.placement.info(track, entry.facts)).collect()
    }

    /// Emits a span, and adds it to its track's facts.
    pub fn emit(&mut self, span: Span, emit: Emit) {
        self.facts(span.track).note(span.kind, span.range());
        emit(span);
    }
}
