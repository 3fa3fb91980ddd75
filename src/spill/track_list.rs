//! A sorted list of any number of tracks. A short one is a plain vector. A long one is packed, and a cache
//! holds what has lately been looked up.

use std::ops::Range;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::track_runs::{BLOCK_TRACKS, Block, TrackRun, TrackStore};
use crate::model::{Result, TimeRange, Track, TrackInfo, parallel};

/// Packed blocks go to a temporary file once they exceed the budget divided by this.
pub const TRACK_STORE_SHARE: usize = 64;
/// The cache has a slot for each so many bytes of the budget.
const MEMORY_PER_SLOT: usize = 2 << 20;
const MIN_SLOTS: usize = 2;
const MAX_LOOKUPS_PER_SLOT: usize = 448;
/// Fewer tracks than this stay on the caller's thread, so that they never queue behind a long job.
const MIN_PART_TRACKS: usize = 1 << 16;

/// Completes some consecutive tracks of a new list. It may drop any.
pub type Prepare<'a> = &'a (dyn Fn(&mut Vec<TrackInfo>) + Sync);

/// Each track once, in order. Either `plain` or `packed` is empty.
pub struct TrackList {
    plain: Vec<TrackInfo>,
    packed: TrackRun,
    store: TrackStore,
    /// A block's slot is its position, modulo their number.
    cache: Box<[Mutex<CacheSlot>]>,
}

#[derive(Default)]
struct CacheSlot {
    /// The position of the block that `tracks` are of.
    block: Option<usize>,
    tracks: Vec<TrackInfo>,
    /// The tracks that a block had to be unpacked for. A thread that lives long is asked for again and again,
    /// and its neighbours are not.
    recent_lookups: FxHashMap<Track, Option<TrackInfo>>,
}

impl TrackList {
    /// `tracks` are in order.
    pub fn plain(tracks: Vec<TrackInfo>) -> Self {
        Self { plain: tracks, packed: TrackRun::default(), store: TrackStore::new(0), cache: Box::default() }
    }

    /// Merges runs, in parallel. The list stays packed if it has more than `max_plain` tracks.
    pub fn merged(
        from: &TrackStore,
        runs: &[TrackRun],
        max_plain: usize,
        memory: usize,
        prepare: Prepare,
    ) -> Result<Self> {
        let mut firsts: Vec<Track> = runs.iter().flat_map(|run| &run.0).map(|block| block.first).collect();
        firsts.sort_unstable();
        let parts = divide(Track::ALL, firsts.len(), 4 * rayon::current_num_threads(), |at| firsts[at]);
        let store = TrackStore::new(memory / TRACK_STORE_SHARE);
        let merge_part = |part| -> Result<TrackRun> {
            let (mut merged, mut run, mut block) = (from.merge(runs, part), TrackRun::default(), Vec::new());
            loop {
                block.clear();
                block.extend(merged.by_ref().take(BLOCK_TRACKS));
                if block.is_empty() {
                    return Ok(run);
                }
                prepare(&mut block);
                store.append(&mut run, &block)?;
            }
        };
        let mut packed = TrackRun::default();
        for mut run in parallel::try_map(parts, merge_part)? {
            packed.0.append(&mut run.0);
        }
        let count = packed.0.iter().map(|block| block.count).sum();
        if count <= max_plain {
            let mut plain = Vec::with_capacity(count);
            packed.0.iter().for_each(|block| plain.extend(store.unpack(block)));
            return Ok(Self::plain(plain));
        }
        let cache = (0..MIN_SLOTS.max(memory / MEMORY_PER_SLOT)).map(|_| Mutex::default()).collect();
        Ok(Self { plain: Vec::new(), packed, store, cache })
    }

    /// About how much memory it takes once its cache is full.
    pub fn bytes(&self) -> usize {
        let cached = self.cache.len() * (BLOCK_TRACKS + MAX_LOOKUPS_PER_SLOT) * size_of::<TrackInfo>();
        size_of_val(&self.plain[..]) + size_of_val(&self.packed.0[..]) + cached
    }

    pub fn is_packed(&self) -> bool {
        !self.packed.is_empty()
    }

    #[inline]
    pub fn get(&self, track: Track) -> Option<TrackInfo> {
        if self.is_packed() { self.get_packed(track) } else { find(&self.plain, track) }
    }

    pub fn iter(&self, tracks: Range<Track>) -> impl Iterator<Item = TrackInfo> {
        self.iter_blocks(tracks, |_| true)
    }

    /// Those of `tracks` that exist at some time in `range`.
    pub fn alive(&self, tracks: Range<Track>, range: TimeRange) -> impl Iterator<Item = TrackInfo> {
        let near = self.iter_blocks(tracks, move |block| block.lifetimes.touches(range));
        near.filter(move |info| info.facts.lifetime.touches(range))
    }

    /// Counts what [`alive`](Self::alive) yields, and unpacks only the blocks that are partly inside the range.
    pub fn count_alive(&self, tracks: Range<Track>, range: TimeRange) -> usize {
        let is_certain = |block: &Block| {
            range.covers(block.lifetimes) && tracks.contains(&block.first) && tracks.contains(&block.last)
        };
        let certain = self.packed.blocks(&tracks).iter().filter(|block| is_certain(block));
        let others =
            self.iter_blocks(tracks.clone(), |block| block.lifetimes.touches(range) && !is_certain(block));
        certain.map(|block| block.count).sum::<usize>()
            + others.filter(|info| info.facts.lifetime.touches(range)).count()
    }

    /// Divides `tracks` among the workers, and returns what `work` makes of each part, in order.
    pub fn map_parts<T: Send>(
        &self,
        tracks: Range<Track>,
        work: impl Fn(Range<Track>) -> T + Sync,
    ) -> Vec<T> {
        let (plain, blocks) = (self.plain_part(&tracks), self.packed.blocks(&tracks));
        let count = (plain.len() + blocks.len() * BLOCK_TRACKS) / MIN_PART_TRACKS;
        let count = count.min(rayon::current_num_threads());
        let parts = match self.is_packed() {
            true => divide(tracks, blocks.len(), count, |at| blocks[at].first),
            false => divide(tracks, plain.len(), count, |at| plain[at].track),
        };
        if let [only] = &parts[..] { vec![work(only.clone())] } else { parallel::map(parts, work) }
    }

    fn plain_part(&self, tracks: &Range<Track>) -> &[TrackInfo] {
        let later = &self.plain[self.plain.partition_point(|info| info.track < tracks.start)..];
        &later[..later.partition_point(|info| info.track < tracks.end)]
    }

    fn iter_blocks(
        &self,
        tracks: Range<Track>,
        is_wanted: impl Fn(&Block) -> bool,
    ) -> impl Iterator<Item = TrackInfo> {
        let plain = self.plain_part(&tracks).iter().copied();
        let blocks = self.packed.blocks(&tracks).iter().filter(move |block| is_wanted(block));
        let unpacked = blocks.flat_map(|block| self.store.unpack(block));
        plain.chain(unpacked.filter(move |info| tracks.contains(&info.track)))
    }

    fn get_packed(&self, track: Track) -> Option<TrackInfo> {
        let position = self.packed.0.partition_point(|block| block.last < track);
        let block = self.packed.0.get(position).filter(|block| block.first <= track)?;
        let slot = &mut *self.cache[position % self.cache.len()].lock();
        if slot.block == Some(position) {
            return find(&slot.tracks, track);
        }
        if let Some(&known) = slot.recent_lookups.get(&track) {
            return known;
        }
        slot.tracks.clear();
        slot.tracks.extend(self.store.unpack(block));
        slot.block = Some(position);
        if slot.recent_lookups.len() == MAX_LOOKUPS_PER_SLOT {
            slot.recent_lookups.clear();
        }
        *slot.recent_lookups.entry(track).or_insert(find(&slot.tracks, track))
    }
}

#[inline]
fn find(tracks: &[TrackInfo], track: Track) -> Option<TrackInfo> {
    tracks.binary_search_by_key(&track, |info| info.track).ok().map(|position| tracks[position])
}

/// Cuts `tracks` into up to `count` parts, at some of `length` tracks in order that `track_at` gives.
fn divide(
    tracks: Range<Track>,
    length: usize,
    count: usize,
    track_at: impl Fn(usize) -> Track,
) -> Vec<Range<Track>> {
    let count = count.min(length);
    let cuts = (1..count).map(|part| track_at(part * length / count));
    let bounds: Vec<Track> = [tracks.start].into_iter().chain(cuts).chain([tracks.end]).collect();
    bounds.windows(2).map(|pair| pair[0]..pair[1]).collect()
}
