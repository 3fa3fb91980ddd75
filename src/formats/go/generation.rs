//! The batches that share one set of tables, filed by owner and cut into slices of time.
//! A trace of the old layout is a single generation.

use std::ops::Range;
use std::sync::OnceLock;

use super::Version;
use super::action::{Context, NOBODY};
use super::tables::Place;
use crate::formats::{ClockAnchors, Slice};
use crate::model::Warnings;

const SLICE_BYTES: usize = 2 << 20;
/// A slice decodes, and skips, the start of each batch that its first moment falls in. It is made
/// at least this many times as large as those.
const MIN_SLICE_TO_SKIPPED: usize = 3;

/// A run of one owner's timed events.
#[derive(Debug)]
pub struct Batch {
    pub owner: u64,
    pub body: Range<usize>,
    /// What the first event's delta counts from.
    pub base: u64,
    /// Its events are held within these, so that an owner's time never runs backwards.
    pub least: u64,
    pub greatest: u64,
    /// Found when first needed.
    pub ending: OnceLock<Ending>,
}

#[derive(Clone, Copy, Debug)]
pub struct Ending {
    /// Of its last event, if it has any.
    pub ticks: Option<u64>,
    /// What its own events leave set.
    pub context: Context,
}

impl Batch {
    pub fn new(owner: u64, base: u64, body: Range<usize>) -> Self {
        Self { owner, body, base, least: base, greatest: u64::MAX, ending: OnceLock::new() }
    }

    /// Its bytes, as slices are measured out. A batch of no owner's restates idle goroutines, and
    /// each of those takes several times its bytes until it is stitched.
    fn weight(&self) -> usize {
        self.body.len() * if self.owner == NOBODY { 4 } else { 1 }
    }
}

#[derive(Debug)]
pub struct SampleBatch {
    pub body: Range<usize>,
    /// Holds the ticks of its samples.
    pub ticks: Range<u64>,
}

/// Where a generation's strings and stacks are.
#[derive(Debug)]
pub enum TablePlaces {
    /// In these batches, which have not been read.
    Batches(Vec<Range<usize>>),
    Listed {
        strings: Vec<Place>,
        stacks: Vec<Place>,
    },
}

#[derive(Debug)]
pub struct Generation {
    pub number: u64,
    /// After [`file_by_owner`](Self::file_by_owner), each owner's lie together and in order.
    pub batches: Vec<Batch>,
    /// Ranges of `batches`, one an owner.
    pub streams: Vec<Range<usize>>,
    pub samples: Vec<SampleBatch>,
    pub tables: TablePlaces,
    /// Whether its strings were written, which happens as it ends.
    pub has_strings: bool,
    /// Whether the mark that ends a generation from Go 1.26 on was written.
    pub has_end_mark: bool,
    /// Where its batches of every sort begin, and the part of the file that they lie in.
    pub batch_offsets: Vec<usize>,
    pub bytes: Range<usize>,
    /// The least and the greatest ticks in any batch's header.
    pub first_base: u64,
    pub latest_base: u64,
    pub ticks_a_second: Option<u64>,
}

/// What a layout's scan finds.
pub struct Contents {
    pub version: Version,
    /// In order.
    pub generations: Vec<Generation>,
    /// A time in ticks, and what the system's clocks read then.
    pub clock_snapshot: Option<(u64, ClockAnchors)>,
    /// Goroutines "created" up to these ticks are only being listed: they were there already.
    pub listing_end: u64,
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
            tables: TablePlaces::Batches(Vec::new()),
            has_strings: false,
            has_end_mark: false,
            batch_offsets: Vec::new(),
            bytes: offset..offset,
            first_base: u64::MAX,
            latest_base: 0,
            ticks_a_second: None,
        }
    }

    /// `ownerless_apart` makes a stream of each batch that has no owner, for a runtime that writes
    /// several of those at once. A batch that starts no later than the one before starts a stream too.
    pub fn file_by_owner(&mut self, ownerless_apart: bool) {
        self.batches.sort_by_key(|batch| (batch.owner, batch.base));
        let same_stream = |a: &Batch, b: &Batch| {
            a.owner == b.owner && a.base != b.base && !(ownerless_apart && a.owner == NOBODY)
        };
        let mut start = 0;
        for stream in self.batches.chunk_by_mut(same_stream) {
            for position in 1..stream.len() {
                stream[position - 1].greatest = stream[position].least;
            }
            self.streams.push(start..start + stream.len());
            start += stream.len();
        }
    }

    /// Cuts it into slices of about equal bytes.
    pub fn slices(&self, position: usize, slice_bytes: Option<usize>) -> Vec<(TimeSlice, Slice)> {
        let largest = |stream: &Range<usize>| {
            let owned = self.batches[stream.clone()].iter().filter(|batch| batch.owner != NOBODY);
            owned.map(|batch| batch.body.len()).max().unwrap_or(0)
        };
        let skipped: usize = self.streams.iter().map(largest).sum();
        let slice_bytes = slice_bytes.unwrap_or(SLICE_BYTES.max(skipped * MIN_SLICE_TO_SKIPPED)).max(1);
        let bytes: usize = self.batches.iter().map(Batch::weight).sum();
        let cuts = self.cuts(bytes, bytes.div_ceil(slice_bytes));

        let count = cuts.len() as u64 + 1;
        let mut batches = vec![0; cuts.len() + 1];
        for batch in &self.batches {
            batches[cuts.partition_point(|&cut| cut <= batch.least)] += 1;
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

    /// The ticks that part `bytes` into equal shares, taking each batch as spread evenly over its time.
    fn cuts(&self, bytes: usize, shares: usize) -> Vec<u64> {
        if shares < 2 {
            return Vec::new();
        }
        let mut rate_changes = Vec::with_capacity(self.batches.len() * 2);
        for batch in &self.batches {
            let end = batch.ending.get().and_then(|ending| ending.ticks).unwrap_or(self.latest_base);
            let end = end.min(batch.greatest).max(batch.least.saturating_add(1));
            let rate = batch.weight() as f64 / (end - batch.least).max(1) as f64;
            rate_changes.extend([(batch.least, rate), (end, -rate)]);
        }
        rate_changes.sort_by_key(|&(ticks, _)| ticks);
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
