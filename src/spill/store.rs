//! An interval index, which the engine fills with the spans that no single slice yields.
//!
//! They arrive roughly in order of their ends. Sorted into blocks by length, the spans of one block
//! lie close together, so a window unpacks few blocks in vain. Blocks are packed to about a quarter,
//! and past a budget they go to an unlinked temporary file.

use std::ops::Range;

use rayon::prelude::*;

use super::bytes::{ByteStore, Storage};
use super::words::{Packer, Unpacker, Words};
use crate::model::{Error, Flags, Kind, Label, Result, Span, StackId, TimeRange, Track};

const BLOCK_SPANS: usize = 1024;

struct Block {
    reach: TimeRange,
    storage: Storage,
}

/// Spans in packed blocks, which can be found by time.
pub struct SpanStore {
    /// The spans that are in no block yet, by the order of magnitude of their length.
    pending: [Vec<Span>; 33],
    blocks: Vec<Block>,
    bytes: ByteStore,
    failure: Option<Error>,
}

impl SpanStore {
    pub fn new(memory: usize) -> Self {
        let pending = std::array::from_fn(|_| Vec::new());
        Self { pending, blocks: Vec::new(), bytes: ByteStore::new(memory), failure: None }
    }

    /// Spans of equal length keep their order.
    pub fn push(&mut self, span: Span) {
        let class = (64 - span.duration().leading_zeros() as usize) / 2;
        self.pending[class].push(span);
        if self.pending[class].len() == BLOCK_SPANS {
            self.flush_class(class);
        }
    }

    /// Stores spans as they are, in blocks of their own, and returns the numbers of those. It packs them
    /// in parallel.
    pub fn push_run(&mut self, spans: &[Span]) -> Range<usize> {
        let first = self.blocks.len();
        let packed: Vec<_> = spans.par_chunks(BLOCK_SPANS).map(pack).collect();
        packed.into_iter().for_each(|block| self.add_block(block));
        first..self.blocks.len()
    }

    pub fn finish(&mut self) -> Result<()> {
        (0..self.pending.len()).for_each(|class| self.flush_class(class));
        self.check()
    }

    /// Fails if the temporary file could not take a block. The store is of no use after that.
    pub fn check(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    pub fn blocks_touching(&self, range: TimeRange) -> impl Iterator<Item = usize> {
        (0..self.blocks.len()).filter(move |&block| self.blocks[block].reach.touches(range))
    }

    /// The time that the spans of a block lie in.
    pub fn reach(&self, block: usize) -> TimeRange {
        self.blocks[block].reach
    }

    pub fn read(&self, block: usize) -> Result<Vec<Span>> {
        Ok(unpack(&self.bytes.read(&self.blocks[block].storage)?))
    }

    fn flush_class(&mut self, class: usize) {
        let spans = std::mem::take(&mut self.pending[class]);
        if !spans.is_empty() {
            self.add_block(pack(&spans));
        }
    }

    fn add_block(&mut self, (reach, bytes): (TimeRange, Vec<u8>)) {
        if self.failure.is_some() {
            return;
        }
        match self.bytes.keep(bytes) {
            Ok(storage) => self.blocks.push(Block { reach, storage }),
            Err(cause) => self.failure = Some(cause),
        }
    }
}

#[inline(always)]
fn to_words(span: &Span) -> Words {
    [
        span.start as u64,
        span.end as u64,
        span.track.to_bits(),
        span.peer.to_bits().rotate_left(3),
        span.value,
        span.end_value,
        span.label.0.into(),
        span.stack.0.into(),
        span.peer_stack.0.into(),
        u64::from(span.cpu.wrapping_add(1)) << 16 | u64::from(span.flags.bits()) << 8 | span.kind as u64,
    ]
}

#[inline(always)]
fn from_words(words: Words) -> Span {
    let [start, end, track, peer, value, end_value, label, stack, peer_stack, small] = words;
    Span {
        start: start as i64,
        end: end as i64,
        track: Track::from_bits(track),
        peer: Track::from_bits(peer.rotate_right(3)),
        value,
        end_value,
        label: Label(label as u32),
        stack: StackId(stack as u32),
        peer_stack: StackId(peer_stack as u32),
        cpu: ((small >> 16) as u16).wrapping_sub(1),
        kind: Kind::ALL[usize::from(small as u8)],
        flags: Flags::from_bits_retain((small >> 8) as u8),
    }
}

/// Also returns the time that the spans lie in.
pub fn pack(spans: &[Span]) -> (TimeRange, Vec<u8>) {
    let mut packer = Packer::with_capacity(spans.len() * 24);
    spans.iter().for_each(|span| packer.push(to_words(span)));
    (spans.iter().fold(TimeRange::EMPTY, |reach, span| reach.union(span.range())), packer.finish())
}

pub fn unpack(bytes: &[u8]) -> Vec<Span> {
    let mut spans = Vec::with_capacity(BLOCK_SPANS);
    for words in Unpacker::new(bytes) {
        spans.push(from_words(words));
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_come_back_the_same_from_memory_and_from_disk() {
        let span = |n: i64| Span {
            end: n * 7 + 100,
            peer: Track::thread(n as u64 % 5),
            value: u64::MAX / (n as u64 + 1),
            label: Label(n as u32),
            cpu: (n % 3 - 1) as u16,
            flags: Flags::MISSING_END,
            ..Span::at(Kind::ALL[n as usize % Kind::ALL.len()], Track::thread(n as u64), n * 7)
        };
        let spans: Vec<Span> = (0..5000).map(span).collect();
        let mut store = SpanStore::new(40_000);
        spans.iter().for_each(|&span| store.push(span));
        store.finish().unwrap();
        assert!(matches!(store.blocks[0].storage, Storage::Memory(_)));
        assert!(matches!(store.blocks[4].storage, Storage::Disk { .. }));
        let read = store.blocks_touching(TimeRange::ALL).flat_map(|block| store.read(block).unwrap());
        assert_eq!(read.collect::<Vec<_>>(), spans);
        assert_eq!(store.blocks_touching(TimeRange::at(50)).count(), 1);
    }
}
