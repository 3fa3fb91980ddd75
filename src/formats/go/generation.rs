//! A generation is the batches that share one set of tables. A v1 trace is a single generation.

use std::ops::Range;
use std::sync::OnceLock;

use super::action::{NO_OWNER, OwnerContext};
use super::header::Version;
use super::tables::EntryLocation;
use crate::formats::{ClockAnchors, Slice};
use crate::model::{CompactSort, Warnings};

const SLICE_BYTES: usize = 2 << 20;
/// A slice begins in the middle of one batch for each owner, and has to decode and skip the first part of
/// those. It is made at least this many times as large as they are.
const MIN_SLICE_TO_SKIPPED_RATIO: usize = 3;

/// A batch of one owner's timed events.
#[derive(Debug)]
pub struct Batch {
    pub owner: u64,
    pub body: Range<usize>,
    /// The ticks that the first event's delta counts from.
    pub base: u64,
    /// The ticks of its events are clamped to these bounds, so that an owner's time never runs backwards.
    pub min_ticks: u64,
    pub max_ticks: u64,
    /// Computed when it is first needed, since that takes decoding the batch.
    pub end: OnceLock<BatchEnd>,
}

/// The state of an owner after one of its batches.
#[derive(Clone, Copy, Debug)]
pub struct BatchEnd {
    /// The ticks of the batch's last event, if it has any.
    pub ticks: Option<u64>,
    /// What the batch's own events have set.
    pub context: OwnerContext,
}

impl Batch {
    pub fn new(owner: u64, base: u64, body: Range<usize>) -> Self {
        Self { owner, body, base, min_ticks: base, max_ticks: u64::MAX, end: OnceLock::new() }
    }

    /// The size that the batch counts for when slices are cut. One without an owner lists idle goroutines,
    /// each of which takes several times its bytes in memory until the slice is stitched.
    fn weight(&self) -> usize {
        self.body.len() * if self.owner == NO_OWNER { 4 } else { 1 }
    }
}

/// A batch that holds CPU samples.
#[derive(Debug)]
pub struct SampleBatch {
    pub body: Range<usize>,
    /// A range that contains the ticks of all its samples. It is unbounded if they have not been decoded.
    pub ticks: Range<u64>,
}

/// Where a generation's strings and stacks are.
#[derive(Debug)]
pub enum TableLocations {
    /// In these bodies of batches, which have not been decoded yet.
    InBatches(Vec<Range<usize>>),
    Entries {
        strings: Vec<EntryLocation>,
        stacks: Vec<EntryLocation>,
    },
}

/// Where everything of one generation is in the file.
#[derive(Debug)]
pub struct Generation {
    pub number: u64,
    /// After [`group_by_owner`](Self::group_by_owner), these are sorted by owner and then by time.
    pub batches: Vec<Batch>,
    /// The range of `batches` that makes up each stream.
    pub streams: Vec<Range<usize>>,
    pub samples: Vec<SampleBatch>,
    pub tables: TableLocations,
    /// Whether its strings were written. The runtime does that when the generation ends.
    pub has_strings: bool,
    /// Whether the mark that ends a generation from Go 1.26 on was written.
    pub has_end_mark: bool,
    /// Where its batches of every sort begin, and the part of the file that they lie in.
    pub batch_offsets: Vec<usize>,
    pub bytes: Range<usize>,
    /// The lowest and the highest ticks in the header of any batch.
    pub first_base: u64,
    pub latest_base: u64,
    pub ticks_per_second: Option<u64>,
}

/// What the scan finds of one trace.
pub struct ScannedTrace {
    pub version: Version,
    /// Sorted by number.
    pub generations: Vec<Generation>,
    /// A time in ticks, and what the system's clocks read then.
    pub clock_snapshot: Option<(u64, ClockAnchors)>,
    /// A v1 trace begins by listing the goroutines that exist, as if it created them. The list ends at
    /// these ticks.
    pub initial_state_end: u64,
    /// The offset of the first bytes that were skipped or are cut short.
    pub first_damage: Option<usize>,
    pub warnings: Warnings,
}

/// The events of one generation from `ticks.start` up to `ticks.end`.
#[derive(Clone, Debug)]
pub struct TimeSlice {
    pub generation: usize,
    pub ticks: Range<u64>,
}

impl Generation {
    pub fn new(number: u64, offset: usize) -> Self {
        Self {
            number,
            batches: Vec::new(),
            streams: Vec::new(),
            samples: Vec::new(),
            tables: TableLocations::InBatches(Vec::new()),
            has_strings: false,
            has_end_mark: false,
            batch_offsets: Vec::new(),
            bytes: offset..offset,
            first_base: u64::MAX,
            latest_base: 0,
            ticks_per_second: None,
        }
    }

    /// Sorts the batches into streams. With `split_ownerless`, each batch without an owner is a stream of
    /// its own, since the v2 runtime fills several of those at once. Two batches of one owner that start at
    /// the same ticks are also kept apart.
    pub fn group_by_owner(&mut self, split_ownerless: bool) {
        self.batches.sort_by_key(|batch| (batch.owner, batch.base));
        let same_stream = |a: &Batch, b: &Batch| {
            a.owner == b.owner && a.base != b.base && !(split_ownerless && a.owner == NO_OWNER)
        };
        let mut start = 0;
        for stream in self.batches.chunk_by_mut(same_stream) {
            for position in 1..stream.len() {
                stream[position - 1].max_ticks = stream[position].min_ticks;
            }
            self.streams.push(start..start + stream.len());
            start += stream.len();
        }
    }

    /// Cuts the generation, which is at this `position` in the trace, into slices of about equal size.
    pub fn slices(&self, position: usize, slice_bytes: Option<usize>) -> Vec<(TimeSlice, Slice)> {
        let largest = |stream: &Range<usize>| {
            let owned = self.batches[stream.clone()].iter().filter(|batch| batch.owner != NO_OWNER);
            owned.map(|batch| batch.body.len()).max().unwrap_or(0)
        };
        let skipped: usize = self.streams.iter().map(largest).sum();
        let slice_bytes = slice_bytes.unwrap_or(SLICE_BYTES.max(skipped * MIN_SLICE_TO_SKIPPED_RATIO)).max(1);
        let bytes: usize = self.batches.iter().map(Batch::weight).sum();
        let cuts = self.cut_points(bytes, bytes.div_ceil(slice_bytes));

        let count = cuts.len() as u64 + 1;
        let mut batches = vec![0; cuts.len() + 1];
        for batch in &self.batches {
            batches[cuts.partition_point(|&cut| cut <= batch.min_ticks)] += 1;
        }
        batches[0] += self.batch_offsets.len().saturating_sub(self.batches.len()) as u64;
        let starts = [0].into_iter().chain(cuts.iter().copied());
        let ends = cuts.iter().copied().chain([u64::MAX]);
        let bytes = (self.bytes.len() as u64).div_ceil(count);
        let slice = |((start, end), batches)| {
            (TimeSlice { generation: position, ticks: start..end }, Slice { bytes, batches })
        };
        starts.zip(ends).zip(batches).map(slice).collect()
    }

    /// The ticks that divide `bytes` into equal shares, if each batch is spread evenly over its time.
    fn cut_points(&self, bytes: usize, shares: usize) -> Vec<u64> {
        if shares < 2 {
            return Vec::new();
        }
        let mut rate_changes = Vec::with_capacity(self.batches.len() * 2);
        for batch in &self.batches {
            let end = batch.end.get().and_then(|end| end.ticks).unwrap_or(self.latest_base);
            let end = end.min(batch.max_ticks).max(batch.min_ticks.saturating_add(1));
            let rate = batch.weight() as f64 / (end - batch.min_ticks).max(1) as f64;
            rate_changes.extend([(batch.min_ticks, rate), (end, -rate)]);
        }
        rate_changes.compact_sort_by_key(|&(ticks, _)| ticks);
        let share = bytes as f64 / shares as f64;
        let (mut cuts, mut passed, mut rate) = (Vec::new(), 0.0, 0.0);
        for pair in rate_changes.windows(2) {
            let (start, length) = (pair[0].0, pair[1].0 - pair[0].0);
            rate += pair[0].1;
            let reached = passed + rate * length as f64;
            while cuts.len() + 1 < shares && reached >= share * (cuts.len() + 1) as f64 {
                let into = (share * (cuts.len() + 1) as f64 - passed) / rate;
                cuts.push(start + (into as u64).min(length));
            }
            passed = reached;
        }
        cuts.dedup();
        cuts
    }
}
