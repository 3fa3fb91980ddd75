//! What the first pass keeps of each slice, so that any lanes of the whole trace can be drawn without a second pass.
//!
//! Which lanes the screen opens with is known only at the end, so every track is summed. A slice that this
//! would hardly shrink keeps nothing, and is replayed.

use std::sync::OnceLock;

use parking_lot::RwLock;
use prost::encoding::{decode_varint, encode_varint};

use super::cell::Grid;
use super::lane::Lane;
use super::summing::{Sum, Summed, Summing};
use crate::engine::{Inputs, Observer, SliceObserver};
use crate::model::{Result, Span, TrackClass};
use crate::spill::{ByteStore, Storage, pack, unpack};

/// The memory budget is divided by this to give what stays in memory. The rest goes to a temporary file.
const MEMORY_SHARE: usize = 32;
/// The sums take at most the memory budget divided by this.
const BUDGET_DIVISOR: u64 = 4;
/// They may take the file's size divided by this instead, if that is more.
const FILE_SIZE_DIVISOR: u64 = 64;
/// About what a sum or a span takes once it is packed.
const RECORD_BYTES: u64 = 28;

/// The spans of each slice, summed by track, kind and cell of one grid.
pub struct SliceSums {
    grid: Grid,
    slices: Vec<SliceEntry>,
    memory: usize,
    bytes: RwLock<ByteStore>,
}

struct SliceEntry {
    max_records: usize,
    /// The spans that were not summed, the longest span of each sum, and the numbers of each sum.
    packed: OnceLock<[Storage; 3]>,
}

impl SliceSums {
    /// Makes empty sums with cells of this width, for the first pass to fill.
    pub fn new(inputs: &Inputs, cell: i64) -> Self {
        let (slices, memory) = (&inputs.meta.slices, inputs.options.memory);
        let total: u64 = slices.iter().map(|slice| slice.bytes).sum();
        let records = (memory as u64 / BUDGET_DIVISOR).max(total / FILE_SIZE_DIVISOR) / RECORD_BYTES;
        let entry = |bytes: u64| SliceEntry {
            max_records: (records as f64 * bytes as f64 / total.max(1) as f64) as usize,
            packed: OnceLock::new(),
        };
        Self {
            grid: Grid::over(inputs.extent(), cell, inputs.extent().end),
            slices: slices.iter().map(|slice| entry(slice.bytes)).collect(),
            memory: memory / MEMORY_SHARE,
            bytes: RwLock::new(ByteStore::new(memory / MEMORY_SHARE)),
        }
    }

    /// It covers the whole trace.
    pub fn grid(&self) -> Grid {
        self.grid
    }

    /// Whether a lane can be made from sums. Those of carriers start folded, and are not worth slowing the first pass.
    pub fn serves(lane: Lane) -> bool {
        !matches!(lane, Lane::Runs(track) if track.is(TrackClass::Carrier))
    }

    pub fn has(&self, slice: usize) -> bool {
        self.slices[slice].packed.get().is_some()
    }

    pub(super) fn read(&self, slice: usize) -> Result<Option<Summed>> {
        let Some([spans, longest, numbers]) = self.slices[slice].packed.get() else { return Ok(None) };
        let bytes = self.bytes.read();
        let (spans, longest, numbers) = (bytes.read(spans)?, bytes.read(longest)?, bytes.read(numbers)?);
        let mut numbers = &numbers[..];
        let mut sum = |longest| {
            let (place, time) = (decode_varint(&mut numbers).ok()?, decode_varint(&mut numbers).ok()?);
            Some(Sum {
                longest,
                cell: (place / 2) as usize,
                is_of_processor: place % 2 == 1,
                time: time as i64,
            })
        };
        Ok(Some(Summed {
            sums: unpack(&longest).into_iter().map_while(&mut sum).collect(),
            spans: unpack(&spans),
        }))
    }

    /// A slice that the temporary file has no room for is left to be replayed.
    fn keep(&self, slice: usize, Summed { sums, spans }: Summed) {
        let (longest, mut numbers): (Vec<Span>, _) =
            (sums.iter().map(|sum| sum.longest).collect(), Vec::new());
        for sum in &sums {
            encode_varint(sum.cell as u64 * 2 + u64::from(sum.is_of_processor), &mut numbers);
            encode_varint(sum.time as u64, &mut numbers);
        }
        let packed = [pack(&spans).1, pack(&longest).1, numbers];
        let mut bytes = self.bytes.write();
        if let [Ok(spans), Ok(longest), Ok(numbers)] = packed.map(|packed| bytes.keep(packed)) {
            self.slices[slice].packed.get_or_init(|| [spans, longest, numbers]);
        }
    }
}

impl Observer for SliceSums {
    fn begin(&self, slice: usize) -> Box<dyn SliceObserver + '_> {
        Box::new(OpenSlice { all: self, slice, summing: Some(Summing::new(self.grid)) })
    }

    fn max_bytes(&self) -> usize {
        self.memory
    }
}

struct OpenSlice<'a> {
    all: &'a SliceSums,
    slice: usize,
    /// `None` once the slice has proved to need too many records.
    summing: Option<Summing>,
}

impl SliceObserver for OpenSlice<'_> {
    fn add(&mut self, spans: &[Span]) {
        let Some(summing) = &mut self.summing else { return };
        summing.add(spans);
        if summing.records() > self.all.slices[self.slice].max_records {
            self.summing = None;
        }
    }

    fn finish(&mut self) {
        if let Some(summing) = self.summing.take() {
            self.all.keep(self.slice, summing.finish());
        }
    }
}
