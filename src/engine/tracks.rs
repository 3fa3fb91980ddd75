//! The list of a trace's tracks, with what the replay learnt about each.
//!
//! There may be more than fit in memory. A lookup is cheap, but a pass over all threads may read a temporary
//! file, so what is asked most is summed by group beforehand.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::inputs::Inputs;
use super::track_collector::TrackCollector;
use crate::model::{
    FastMap, Histogram, InputId, Kind, Label, Nanos, Result, TimeRange, Track, TrackClass, TrackFacts,
    TrackInfo, TrackSet, Usage,
};
use crate::spill::TrackList;

const INDEX_BYTES_PER_THREAD: usize = 4;

/// The sums over one input's threads of one group.
pub struct ThreadGroup {
    /// The one with the lowest id.
    pub first: TrackInfo,
    pub count: usize,
    /// Of all its threads together. Only the lifetime and the kinds mean anything.
    pub facts: TrackFacts,
    /// The time that they ran.
    pub running: Nanos,
    /// How many began and ended within the time that was replayed, and for how long those lived.
    pub transient: usize,
    pub lives: Histogram,
}

impl ThreadGroup {
    pub fn input(&self) -> InputId {
        self.first.track.input()
    }

    pub fn label(&self) -> Label {
        self.first.facts.group
    }
}

/// Every track of a trace, sorted by class, input and id. Each has the group that its format chose.
pub struct Tracks {
    pub list: Arc<TrackList>,
    /// In order of their first threads.
    groups: Vec<ThreadGroup>,
    counts: ClassCounts,
    /// The most that had to be in memory at once.
    pub(super) most_alive: usize,
}

/// Indexed by [`TrackClass`].
type ClassCounts = [usize; 8];

#[derive(Default)]
struct Sums {
    groups: FxHashMap<(InputId, Label), ThreadGroup>,
    counts: ClassCounts,
}

impl Sums {
    fn add(&mut self, tracks: &[TrackInfo], covered: TimeRange) {
        let key = |info: &TrackInfo| (info.track.class(), info.track.input(), info.facts.group);
        for same in tracks.chunk_by(|one, next| key(one) == key(next)) {
            let (first, (class, input, label)) = (same[0], key(&same[0]));
            self.counts[class.map_or(0, |class| class as usize)] += same.len();
            if class != Some(TrackClass::Thread) {
                continue;
            }
            let group = self.groups.entry((input, label)).or_insert_with(|| {
                let (facts, lives) = Default::default();
                ThreadGroup { first, count: 0, facts, running: 0, transient: 0, lives }
            });
            group.first = std::cmp::min_by_key(group.first, first, |info| info.track);
            group.count += same.len();
            for TrackInfo { facts, usage, .. } in same {
                group.facts.absorb(facts);
                group.running = group.running.saturating_add(usage.running.total());
                if facts.lifetime.start > covered.start && facts.lifetime.end < covered.end {
                    group.transient += 1;
                    group.lives.add(facts.lifetime.duration());
                }
            }
        }
    }
}

impl Tracks {
    /// `last` and `usage` are what the collector has not been given yet.
    pub(super) fn new(
        collector: TrackCollector,
        last: Vec<TrackInfo>,
        usage: FastMap<Track, Usage>,
        inputs: &Inputs,
        covered: TimeRange,
    ) -> Result<Self> {
        let (sums, most_alive) = (Mutex::new(Sums::default()), collector.most_alive());
        let prepare = |tracks: &mut Vec<TrackInfo>| {
            tracks.retain(|info| info.facts.kinds != 0);
            let owner = |info: &TrackInfo| (info.track.class(), info.track.input());
            for same in tracks.chunk_by_mut(|one, next| owner(one) == owner(next)) {
                let reader = inputs.reader_of(same[0].track);
                let mut last: Option<TrackFacts> = None;
                for TrackInfo { track, facts, .. } in same {
                    facts.group = match last {
                        Some(last) if last.stack == facts.stack && reader.groups_by_stack() => last.group,
                        _ => reader.track_group(track.local(), facts),
                    };
                    last = Some(*facts);
                }
            }
            sums.lock().add(tracks, covered);
        };
        let list = Arc::new(collector.finish(last, usage, &prepare)?);
        let Sums { groups, counts } = sums.into_inner();
        let mut firsts: Vec<Track> = groups.values().map(|group| group.first.track).collect();
        firsts.sort_unstable();
        let mut by_first: FxHashMap<_, _> = groups.into_values().map(|it| (it.first.track, it)).collect();
        let groups = firsts.iter().filter_map(|first| by_first.remove(first)).collect();
        Ok(Self { list, groups, counts, most_alive })
    }

    /// What is known of a track. One without spans gets the default.
    #[inline]
    pub fn facts(&self, track: Track) -> TrackFacts {
        self.list.get(track).unwrap_or_default().facts
    }

    /// A thread's time on a processor.
    pub fn run_time(&self, track: Track) -> Nanos {
        self.list.get(track).unwrap_or_default().usage.running.total()
    }

    pub fn count(&self, class: TrackClass) -> usize {
        self.counts[class as usize]
    }

    pub fn has(&self, class: TrackClass) -> bool {
        self.count(class) > 0
    }

    /// About how much memory they take, with the sets and indices that filters and the viewer make of them.
    pub(super) fn bytes(&self) -> usize {
        self.list.bytes() + INDEX_BYTES_PER_THREAD * self.count(TrackClass::Thread)
    }

    /// Whether there are too many to keep in memory.
    pub fn is_packed(&self) -> bool {
        self.list.is_packed()
    }

    pub fn groups(&self) -> &[ThreadGroup] {
        &self.groups
    }

    pub fn groups_of(&self, input: InputId) -> &[ThreadGroup] {
        let later = &self.groups[self.groups.partition_point(|group| group.input() < input)..];
        &later[..later.partition_point(|group| group.input() == input)]
    }

    pub fn iter(&self, tracks: Range<Track>) -> impl Iterator<Item = TrackInfo> {
        self.list.iter(tracks)
    }

    pub fn of_input(&self, class: TrackClass, input: InputId) -> impl Iterator<Item = TrackInfo> {
        self.iter(Track::all_in(class, input))
    }

    /// Whether any of an input's threads has spans of this kind.
    pub fn threads_have(&self, input: InputId, kind: Kind) -> bool {
        self.groups_of(input).iter().any(|group| group.facts.has(kind))
    }

    /// The threads that exist at some time in `range`.
    pub fn threads_in(&self, range: TimeRange) -> impl Iterator<Item = TrackInfo> {
        self.list.alive(Track::all_of(TrackClass::Thread), range)
    }

    pub fn count_threads_in(&self, range: TimeRange) -> usize {
        self.list.count_alive(Track::all_of(TrackClass::Thread), range)
    }

    /// Divides `tracks` among the workers, and returns what `work` makes of each part, in order.
    pub fn map_parts<T: Send>(
        &self,
        tracks: Range<Track>,
        work: impl Fn(Range<Track>) -> T + Sync,
    ) -> Vec<T> {
        self.list.map_parts(tracks, work)
    }

    /// The first track that `accepts` accepts.
    pub fn find(&self, accepts: &(dyn Fn(&TrackInfo) -> bool + Sync)) -> Option<TrackInfo> {
        self.map_parts(Track::ALL, |part| self.iter(part).find(accepts)).into_iter().flatten().next()
    }

    /// All that `accepts` accepts.
    pub fn select(&self, accepts: &(dyn Fn(&TrackInfo) -> bool + Sync)) -> TrackSet {
        let select = |part| self.iter(part).filter(accepts).map(|info| info.track).collect();
        let mut all = TrackSet::default();
        self.map_parts(Track::ALL, select).into_iter().for_each(|part| all.merge(part));
        all
    }
}
