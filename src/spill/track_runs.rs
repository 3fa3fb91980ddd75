//! Sorted runs of tracks in packed blocks, and the merging of them.
//!
//! A track may be in several runs, each with a part of what is known of it. The merge adds the parts up in
//! the order of the runs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::Range;

use parking_lot::RwLock;

use super::bytes::{ByteStore, Storage};
use super::words::{Packer, Unpacker, Words};
use crate::model::{Label, Result, RunTime, StackId, TimeRange, Track, TrackFacts, TrackInfo, Usage};

/// Few enough that unpacking a block for the sake of one track takes only microseconds.
pub(super) const BLOCK_TRACKS: usize = 512;

pub(super) struct Block {
    pub first: Track,
    pub last: Track,
    pub count: usize,
    /// The union of its tracks' lifetimes.
    pub lifetimes: TimeRange,
    storage: Storage,
}

/// Tracks in order, whose bytes are in a [`TrackStore`].
#[derive(Default)]
pub struct TrackRun(pub(super) Vec<Block>);

impl TrackRun {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The blocks that may have any of `tracks`.
    pub(super) fn blocks(&self, tracks: &Range<Track>) -> &[Block] {
        let later = &self.0[self.0.partition_point(|block| block.last < tracks.start)..];
        &later[..later.partition_point(|block| block.first < tracks.end)]
    }
}

/// Holds the bytes of runs. Workers pack and unpack side by side, and take turns only to write.
pub struct TrackStore(RwLock<ByteStore>);

impl TrackStore {
    /// What does not fit in `memory` bytes goes to a temporary file.
    pub fn new(memory: usize) -> Self {
        Self(RwLock::new(ByteStore::new(memory)))
    }

    /// `tracks` are in order. Of two that are the same track, the later in time comes later.
    pub fn pack(&self, tracks: &mut dyn Iterator<Item = TrackInfo>) -> Result<TrackRun> {
        let (mut run, mut block) = (TrackRun::default(), Vec::new());
        loop {
            block.clear();
            block.extend(tracks.take(BLOCK_TRACKS));
            if block.is_empty() {
                return Ok(run);
            }
            self.append(&mut run, &block)?;
        }
    }

    /// Adds one block to a run, unless there are no `tracks`.
    pub(super) fn append(&self, run: &mut TrackRun, tracks: &[TrackInfo]) -> Result<()> {
        let (Some(first), Some(last)) = (tracks.first(), tracks.last()) else { return Ok(()) };
        let (mut packer, mut lifetimes) = (Packer::with_capacity(tracks.len() * 16), TimeRange::EMPTY);
        for info in tracks {
            packer.push(to_words(info));
            lifetimes = lifetimes.union(info.facts.lifetime);
        }
        let storage = self.0.write().keep(packer.finish())?;
        run.0.push(Block { first: first.track, last: last.track, count: tracks.len(), lifetimes, storage });
        Ok(())
    }

    pub(super) fn unpack(&self, block: &Block) -> impl Iterator<Item = TrackInfo> + use<> {
        self.open(block).map(from_words)
    }

    /// Each of `tracks` that is in any run, once and in order.
    pub fn merge<'a>(
        &'a self,
        runs: &'a [TrackRun],
        tracks: Range<Track>,
    ) -> impl Iterator<Item = TrackInfo> {
        let mut merge = Merge { store: self, cursors: Vec::new(), heads: BinaryHeap::new() };
        for blocks in runs.iter().map(|run| run.blocks(&tracks)).filter(|blocks| !blocks.is_empty()) {
            merge.heads.push(Reverse((blocks[0].first, merge.cursors.len())));
            let head = TrackInfo::new(blocks[0].first, TrackFacts::default());
            merge.cursors.push(Cursor {
                head,
                open: Unpacker::default(),
                blocks: blocks.iter(),
                tracks: tracks.clone(),
            });
        }
        merge.filter(move |info| tracks.contains(&info.track))
    }

    /// A track is looked up in places that cannot fail. The file has no name and has been written in full, so
    /// only a failing disk keeps it from being read, and no figure could be trusted after that.
    fn open(&self, block: &Block) -> Unpacker<Vec<u8>> {
        let bytes = self.0.read().read(&block.storage).unwrap_or_else(|error| panic!("{error}"));
        Unpacker::new(bytes.into_owned())
    }
}

/// A place in one run. It starts with a `head` that adds nothing, so that a run is opened only once the merge
/// has reached it.
struct Cursor<'a> {
    head: TrackInfo,
    open: Unpacker<Vec<u8>>,
    blocks: std::slice::Iter<'a, Block>,
    tracks: Range<Track>,
}

impl Cursor<'_> {
    /// Moves `head` to the next of `tracks`. Returns false if there is none.
    #[inline]
    fn advance(&mut self, store: &TrackStore) -> bool {
        loop {
            match self.open.next().map(from_words) {
                Some(next) if next.track < self.tracks.start => {}
                Some(next) => {
                    self.head = next;
                    return next.track < self.tracks.end;
                }
                None => {
                    let block = self.blocks.next();
                    self.open = block.map(|block| store.open(block)).unwrap_or_default();
                    if block.is_none() {
                        return false;
                    }
                }
            }
        }
    }
}

struct Merge<'a> {
    store: &'a TrackStore,
    cursors: Vec<Cursor<'a>>,
    /// The track at the head of each cursor that has any left, and the cursor's position.
    heads: BinaryHeap<Reverse<(Track, usize)>>,
}

impl Iterator for Merge<'_> {
    type Item = TrackInfo;

    fn next(&mut self) -> Option<TrackInfo> {
        let mut sum = TrackInfo::new(self.heads.peek()?.0.0, TrackFacts::default());
        while let Some(mut head) = self.heads.peek_mut().filter(|head| head.0.0 == sum.track) {
            let cursor = &mut self.cursors[head.0.1];
            sum.facts.absorb(&cursor.head.facts);
            sum.usage.merge(cursor.head.usage);
            match cursor.advance(self.store) {
                true => head.0.0 = cursor.head.track,
                false => drop(PeekMut::pop(head)),
            }
        }
        Some(sum)
    }
}

#[inline]
fn to_words(&TrackInfo { track, facts, usage }: &TrackInfo) -> Words {
    [
        track.to_bits(),
        facts.lifetime.start as u64,
        facts.lifetime.end as u64,
        facts.name.0.into(),
        facts.group.0.into(),
        facts.stack.0.into(),
        facts.kinds.into(),
        usage.running.finished as u64,
        usage.running.unfinished as u64,
        usage.samples,
    ]
}

#[inline]
fn from_words(words: Words) -> TrackInfo {
    let [track, start, end, name, group, stack, kinds, finished, unfinished, samples] = words;
    let facts = TrackFacts {
        lifetime: TimeRange::new(start as i64, end as i64),
        name: Label(name as u32),
        group: Label(group as u32),
        stack: StackId(stack as u32),
        kinds: kinds as u32,
    };
    let running = RunTime { finished: finished as i64, unfinished: unfinished as i64 };
    TrackInfo { track: Track::from_bits(track), facts, usage: Usage { running, samples } }
}
