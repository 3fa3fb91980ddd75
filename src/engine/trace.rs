//! A trace that has been replayed once.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::cache::SliceCache;
use super::{Activity, Part, Scanned, Tracks};
use crate::formats::{Figures, Index, Reader, TrackName};
use crate::model::{
    EventType, Frame, Progress, Result, Span, StackId, Symbols, Tallier, Tally, TimeRange, Track, TrackClass,
    Warnings,
};
use crate::spill::SpanStore;

pub struct Trace {
    pub scanned: Arc<Scanned>,
    /// The time that was replayed: all of the trace, unless it [`is_partial`](Self::is_partial).
    pub covered: TimeRange,
    /// Of all that was replayed.
    pub tally: Arc<Tally>,
    pub activity: Activity,
    pub tracks: Tracks,
    /// Their numbers, in order.
    pub processors: Vec<u16>,
    /// From the scan and from the replay.
    pub warnings: Warnings,
    pub(super) counts: Vec<u64>,
    pub(super) slices: Range<usize>,
    /// For each of `slices`, the time that its own spans lie in.
    pub(super) reaches: Vec<TimeRange>,
    /// The same for its raw events, among which are those of the spans that it keeps apart.
    pub(super) counted: Vec<TimeRange>,
    pub(super) store: SpanStore,
    pub(super) cache: SliceCache,
}

/// The exact figures of a range.
pub struct RangeFigures {
    pub tally: Arc<Tally>,
    /// Raw events by the name of their type.
    pub event_counts: BTreeMap<String, u64>,
    /// Threads or goroutines that exist at some time in the range.
    pub threads: u64,
}

pub(super) fn add_counts(sum: &mut Vec<u64>, more: &[u64]) {
    sum.resize(sum.len().max(more.len()), 0);
    sum.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}

impl Trace {
    pub fn index(&self) -> &Index {
        &self.scanned.index
    }

    pub fn reader(&self) -> &dyn Reader {
        &*self.scanned.reader
    }

    pub fn symbols(&self) -> &Symbols {
        &self.scanned.symbols
    }

    /// From the file's first event to its last.
    pub fn extent(&self) -> TimeRange {
        self.scanned.extent()
    }

    /// Whether only a part was replayed, so that spans which began before it are cut or unseen.
    pub fn is_partial(&self) -> bool {
        self.slices.len() < self.index().slices.len()
    }

    pub fn batches_decoded(&self) -> u64 {
        self.index().slices[self.slices.clone()].iter().map(|slice| slice.batches).sum()
    }

    pub fn track_name(&self, track: Track) -> TrackName {
        self.reader().track_name(track, &self.tracks.facts(track))
    }

    /// The innermost frame of the user's own code.
    pub fn user_frame(&self, stack: StackId) -> Option<Frame> {
        self.symbols().frames(stack).iter().copied().find(|frame| self.reader().is_user_code(frame))
    }

    /// Costs nothing for the whole trace; for less, the slices that reach `range` are replayed.
    pub fn figures(&self, range: TimeRange, progress: &Progress) -> Result<RangeFigures> {
        let (tally, counts) = if range.covers(self.extent()) {
            (Arc::clone(&self.tally), self.counts.clone())
        } else {
            let tally = Mutex::new(Tally::default());
            let start = || CountingTally {
                trace: self,
                tally: &tally,
                tallier: Tallier::new(range),
                counts: Vec::new(),
            };
            let counted = self.slices.clone().zip(&self.counted).filter(|(_, times)| times.touches(range));
            let mut parts = self.parts(range);
            parts.extend(counted.map(|(slice, _)| Part::Slice(slice)));
            parts.sort_unstable();
            parts.dedup();
            let CountingTally { mut tallier, counts, .. } =
                self.for_parts(&parts, progress, start, CountingTally::read, CountingTally::merge)?;
            let mut tally = tally.into_inner();
            tallier.drain_into(&mut tally);
            (Arc::new(tally), counts)
        };
        let mut event_counts = BTreeMap::new();
        for (event, count) in (0..).map(EventType).zip(counts).filter(|&(_, count)| count > 0) {
            *event_counts.entry(self.reader().event_name(event)).or_default() += count;
        }
        let threads =
            self.tracks.of_class(TrackClass::Thread).iter().filter(|(_, facts)| facts.life.touches(range));
        Ok(RangeFigures { tally, event_counts, threads: threads.count() as u64 })
    }
}

impl RangeFigures {
    /// The view of them that a format's summary takes.
    pub fn named<'a>(&'a self, symbols: &'a Symbols) -> Figures<'a> {
        Figures { tally: &self.tally, symbols, threads: self.threads }
    }
}

struct CountingTally<'a> {
    trace: &'a Trace,
    tally: &'a Mutex<Tally>,
    tallier: Tallier,
    counts: Vec<u64>,
}

impl CountingTally<'_> {
    fn read(&mut self, part: Part) -> Result<()> {
        self.tallier.relieve(self.tally);
        let range = self.tallier.range();
        let mut add = |spans: &[Span]| self.tallier.add(spans);
        match part {
            Part::Slice(slice) => {
                add_counts(&mut self.counts, &self.trace.replay_slice(slice, range, &mut add))
            }
            Part::Apart(_) => self.trace.read(part, range, &mut add)?,
        }
        Ok(())
    }

    fn merge(&mut self, mut other: Self) {
        other.tallier.drain_into(&mut self.tally.lock());
        add_counts(&mut self.counts, &other.counts);
    }
}
