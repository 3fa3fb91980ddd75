//! Gathers what a replay learns about each track, in memory that depends only on the tracks alive at once.
//!
//! Those that have ended are packed into sorted runs, which are merged when the replay is over. A trace with
//! few tracks makes no run.

use std::cell::RefCell;
use std::mem::take;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::inputs::Inputs;
use super::placement::Placement;
use crate::formats::sink::SliceOutput;
use crate::model::{
    Aggregator, CompactSort, FastMap, Result, Span, Tally, Track, TrackFacts, TrackInfo, Usage,
};
use crate::spill::{Prepare, TRACK_STORE_SHARE, TrackList, TrackRun, TrackStore};

/// For each so many bytes of the budget, one track may stay in memory although it has ended.
const MEMORY_PER_TRACK: usize = 1 << 10;
/// A slice packs a run of its own if at least that number divided by this end in it.
const SLICE_SHARE: usize = 32;

/// Shared by the workers of one replay.
pub struct TrackCollector {
    memory: usize,
    store: TrackStore,
    /// The facts of each track are in the order of the file.
    runs: Mutex<Vec<TrackRun>>,
    most_alive: AtomicUsize,
}

impl TrackCollector {
    pub fn new(memory: usize) -> Self {
        let store = TrackStore::new(memory / TRACK_STORE_SHARE);
        Self { memory, store, runs: Mutex::default(), most_alive: AtomicUsize::new(0) }
    }

    /// Says that this many tracks have to be in memory at once.
    pub fn note_alive(&self, count: usize) {
        self.most_alive.fetch_max(count, Relaxed);
    }

    pub fn most_alive(&self) -> usize {
        self.most_alive.load(Relaxed)
    }

    /// How many tracks a table may have before the ended ones are packed.
    pub fn capacity(&self) -> usize {
        (self.memory / MEMORY_PER_TRACK).max(2 * self.most_alive())
    }

    /// Replays a slice, whose spans `add` gives to the worker's aggregator. If many tracks end in it, they are
    /// packed as it goes. Those runs are to be [`push`](Self::push)ed in the slice's turn.
    pub fn replay(
        &self,
        inputs: &Inputs,
        slice: usize,
        aggregator: &mut Aggregator,
        tally: &Mutex<Tally>,
        add: &mut dyn FnMut(&mut Aggregator, &[Span]),
    ) -> Result<(SliceOutput, Vec<TrackRun>)> {
        let (placement, counting) = (inputs.of_slice(slice).placement, aggregator.range());
        let (aggregator, mut runs) = (RefCell::new(aggregator), Vec::new());
        let mut pack = |output: &mut SliceOutput| {
            let least = if runs.is_empty() { self.memory / MEMORY_PER_TRACK / SLICE_SHARE } else { 0 };
            if output.ended.len() > least {
                runs.push(self.pack_ended(output, placement, &mut aggregator.borrow_mut(), tally));
            }
        };
        let mut consumer = |spans: &[Span]| add(&mut aggregator.borrow_mut(), spans);
        let mut output = inputs.replay_slice(slice, counting, &mut consumer, &mut pack)?;
        pack(&mut output);
        Ok((output, runs.into_iter().collect::<Result<_>>()?))
    }

    /// Takes the ended tracks from a slice's output, and their running time from the worker's aggregator.
    pub fn pack_ended(
        &self,
        output: &mut SliceOutput,
        placement: Placement,
        aggregator: &mut Aggregator,
        tally: &Mutex<Tally>,
    ) -> Result<TrackRun> {
        let (mut ended, mut running) = (take(&mut output.ended), aggregator.take_running());
        ended.compact_sort_by_key(|(track, _)| *track);
        let run = self.store.pack(&mut ended.into_iter().map(|(track, facts)| {
            let mut info = placement.info(track, facts);
            info.usage.running = running.get_mut(info.track).map(take).unwrap_or_default();
            info
        }))?;
        let mut others = running.into_entries();
        others.retain(|(_, time)| time.total() != 0);
        tally.lock().add_running(others);
        Ok(run)
    }

    /// Adds a run, which comes later in the file than those before.
    pub fn push(&self, run: TrackRun) {
        if !run.is_empty() {
            self.runs.lock().push(run);
        }
    }

    /// Packs and adds a run of different tracks, in any order.
    pub fn push_unsorted(&self, mut tracks: Vec<TrackInfo>) -> Result<()> {
        sort(&mut tracks);
        self.push(self.store.pack(&mut tracks.into_iter())?);
        Ok(())
    }

    /// Takes the threads' usage from a tally that workers share, but only if it has grown large.
    pub fn flush_usage_if_full(&self, tally: &Mutex<Tally>) -> Result<()> {
        let usage = Some(tally.lock()).filter(|tally| tally.thread_count() > self.capacity());
        match usage.map(|mut tally| tally.take_usage()) {
            Some(usage) => self.push_unsorted(with_usage(Vec::new(), usage)),
            None => Ok(()),
        }
    }

    /// What the runs so far have of a track. It is slow.
    pub fn facts(&self, track: Track) -> TrackFacts {
        let runs = self.runs.lock();
        self.store.merge(&runs, track..track.next()).next().unwrap_or_default().facts
    }

    pub fn has_runs(&self) -> bool {
        !self.runs.lock().is_empty()
    }

    /// Makes one list of the runs and of what is still in memory.
    pub fn finish(
        self,
        last: Vec<TrackInfo>,
        usage: FastMap<Track, Usage>,
        prepare: Prepare,
    ) -> Result<TrackList> {
        let mut last = with_usage(last, usage);
        if !self.has_runs() {
            sort(&mut last);
            prepare(&mut last);
            last.shrink_to_fit();
            return Ok(TrackList::plain(last));
        }
        self.push_unsorted(last)?;
        TrackList::merged(&self.store, &self.runs.lock(), self.capacity(), self.memory, prepare)
    }
}

fn sort(tracks: &mut [TrackInfo]) {
    tracks.compact_sort_by_key(|info| info.track);
}

/// Gives each of `tracks` its usage, and adds those that have nothing else.
fn with_usage(mut tracks: Vec<TrackInfo>, mut usage: FastMap<Track, Usage>) -> Vec<TrackInfo> {
    tracks.iter_mut().for_each(|info| info.usage = usage.get_mut(info.track).map(take).unwrap_or_default());
    let others = usage.into_entries().into_iter().filter(|(_, usage)| *usage != Usage::default());
    tracks.extend(others.map(|(track, usage)| TrackInfo { track, facts: TrackFacts::default(), usage }));
    tracks
}
