//! Cuts a recording into ranges of time.
//!
//! perf copies one CPU's buffer after another, so a thread that migrates is out of order in the
//! file. The scan notes the times in each batch of records, and a slice takes its events from every
//! batch that reaches into its range.

use std::ops::{Range, RangeInclusive};

use crate::formats::Slice;
use crate::model::{CompactSort, DEFAULT_MEMORY, Error, Result, text};

const SLICE_BYTES: usize = 2 << 20;
const BATCH_BYTES: usize = 16 << 10;
/// Batches grow with the file, so that there are at most four times as many as this.
const USUAL_MAX_BATCHES: usize = 1 << 17;

/// A run of whole records.
#[derive(Clone, Debug)]
pub struct Batch {
    pub bytes: Range<usize>,
    pub first: u64,
    pub last: u64,
}

/// How many bytes to put in a batch.
pub fn batch_bytes(file_bytes: usize, slice_bytes: Option<usize>) -> usize {
    BATCH_BYTES.min(slice_bytes.unwrap_or(usize::MAX) / 2).max(file_bytes / USUAL_MAX_BATCHES)
}

struct TimeSlice {
    start: u64,
    /// The batches that begin in it.
    own: Range<usize>,
    /// Those that begin earlier and reach into it.
    earlier: Vec<usize>,
}

pub struct Slices {
    /// By their first times.
    batches: Vec<Batch>,
    slices: Vec<TimeSlice>,
}

impl Slices {
    pub fn cut(mut batches: Vec<Batch>, slice_bytes: Option<usize>, memory: usize) -> Result<Self> {
        batches.compact_sort_by_key(|batch| (batch.first, batch.bytes.start));
        let size_of =
            |listed: &[usize]| listed.iter().map(|&index| batches[index].bytes.len()).sum::<usize>();
        let mut slices = vec![TimeSlice { start: 0, own: 0..0, earlier: Vec::new() }];
        let (mut open, mut bytes) = (Vec::new(), 0);
        let mut wanted = slice_bytes.unwrap_or(SLICE_BYTES);
        for (index, batch) in batches.iter().enumerate() {
            if bytes >= wanted.max(1) && batch.first > batches[index - 1].first {
                open.retain(|&earlier: &usize| batches[earlier].last >= batch.first);
                slices.push(TimeSlice { start: batch.first, own: index..index, earlier: open.clone() });
                // A slice reads the earlier batches in part for nothing, so its own must outweigh them.
                (bytes, wanted) = (0, slice_bytes.unwrap_or(SLICE_BYTES).max(size_of(&open)));
            }
            open.push(index);
            bytes += batch.bytes.len();
            slices.last_mut().into_iter().for_each(|slice| slice.own.end = index + 1);
        }
        let cut = Self { batches, slices };
        cut.check_sizes(memory.max(DEFAULT_MEMORY))?;
        Ok(cut)
    }

    /// A slice's events are sorted in memory.
    fn check_sizes(&self, limit: usize) -> Result<()> {
        if (0..self.len()).all(|slice| self.batches(slice).map(|batch| batch.len()).sum::<usize>() <= limit) {
            return Ok(());
        }
        let limit = text::size(limit as u64);
        Err(Error::LimitExceeded(format!(
            "over {limit} of records have the same time or are out of order; a larger --memory allows more"
        )))
    }

    pub fn len(&self) -> usize {
        self.slices.len()
    }

    pub fn times(&self, slice: usize) -> RangeInclusive<u64> {
        self.slices[slice].start..=self.slices.get(slice + 1).map_or(u64::MAX, |next| next.start - 1)
    }

    /// The bytes of the batches that may have events of a slice.
    pub fn batches(&self, slice: usize) -> impl Iterator<Item = Range<usize>> {
        let TimeSlice { own, earlier, .. } = &self.slices[slice];
        earlier.iter().copied().chain(own.clone()).map(|index| self.batches[index].bytes.clone())
    }

    pub fn batches_in_file_order(&self) -> Vec<Range<usize>> {
        let mut all: Vec<_> = self.batches.iter().map(|batch| batch.bytes.clone()).collect();
        all.compact_sort_by_key(|bytes| bytes.start);
        all
    }

    pub fn sizes(&self) -> Vec<Slice> {
        let size = |slice: &TimeSlice| Slice {
            bytes: self.batches[slice.own.clone()].iter().map(|batch| batch.bytes.len() as u64).sum(),
            batches: slice.own.len() as u64,
        };
        self.slices.iter().map(size).collect()
    }
}
