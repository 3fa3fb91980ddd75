//! Sums up a range by replaying the slices that overlap it.

use std::sync::Arc;

use parking_lot::Mutex;

use super::inputs::EventCounts;
use super::ranges::{Part, only};
use super::trace::Trace;
use super::track_collector::TrackCollector;
use crate::formats::Totals;
use crate::model::{Aggregator, Progress, Result, Span, Symbols, Tally, TimeRange};
use crate::spill::TrackList;

/// The exact sums and counts of a range.
pub struct RangeTotals {
    pub range: TimeRange,
    pub tally: Arc<Tally>,
    pub event_counts: EventCounts,
    /// Threads or goroutines that exist at some time in the range.
    pub threads: u64,
    /// Has the usage of each thread within the range. Its facts mean nothing.
    pub usage: Arc<TrackList>,
}

impl RangeTotals {
    /// Borrows the totals together with the symbols, so that spans can be summed by name.
    pub fn named<'a>(&'a self, symbols: &'a Symbols) -> Totals<'a> {
        Totals { tally: &self.tally, symbols, range: self.range, threads: self.threads, tracks: &self.usage }
    }
}

impl Trace {
    /// The totals of `range`. Those of the whole trace are already known; for a shorter range, or with a
    /// filter, the slices that overlap it are replayed.
    pub fn totals(&self, range: TimeRange, progress: &Progress) -> Result<RangeTotals> {
        let threads = self.tracks.count_threads_in(range) as u64;
        if range.covers(self.extent()) && !self.is_filtered() {
            let (tally, event_counts) = (Arc::clone(&self.tally), self.event_counts.clone());
            return Ok(RangeTotals {
                range,
                tally,
                event_counts,
                threads,
                usage: Arc::clone(&self.tracks.list),
            });
        }
        let slices = self.slices.clone().zip(self.slice_times.iter());
        let mut parts = self.parts(range);
        parts.extend(
            slices.filter(|(_, times)| times.events.touches(range)).map(|(slice, _)| Part::Slice(slice)),
        );
        parts.sort_unstable();
        parts.dedup();
        let (tally, collector) = (Mutex::new(Tally::default()), TrackCollector::new(self.memory()));
        collector.note_alive(self.tracks.most_alive);
        let start = || Worker {
            trace: self,
            tally: &tally,
            collector: &collector,
            aggregator: Aggregator::new(range),
            event_counts: EventCounts::new(),
        };
        let Worker { mut aggregator, event_counts, .. } =
            self.for_parts(&parts, progress, start, Worker::read, Worker::merge)?;
        let mut tally = tally.into_inner();
        aggregator.drain_into(&mut tally);
        let usage = Arc::new(collector.finish(Vec::new(), tally.take_usage(), &|_| ())?);
        Ok(RangeTotals { range, tally: Arc::new(tally), event_counts, threads, usage })
    }
}

struct Worker<'a> {
    trace: &'a Trace,
    tally: &'a Mutex<Tally>,
    collector: &'a TrackCollector,
    aggregator: Aggregator,
    event_counts: EventCounts,
}

impl Worker<'_> {
    fn read(&mut self, part: Part) -> Result<()> {
        self.aggregator.flush_if_full(self.tally);
        self.collector.flush_usage_if_full(self.tally)?;
        let (inputs, range) = (&self.trace.inputs, self.aggregator.range());
        let Part::Slice(slice) = part else {
            return self.trace.read(part, range, &mut |spans| self.aggregator.add(spans));
        };
        let is_kept = |span: &Span| span.range().overlaps(range) && self.trace.keeps(span);
        let mut add = |aggregator: &mut Aggregator, spans: &[Span]| {
            only(is_kept, &mut |kept| aggregator.add(kept))(spans)
        };
        let (output, ended) =
            self.collector.replay(inputs, slice, &mut self.aggregator, self.tally, &mut add)?;
        inputs.of_slice(slice).add_counts(&output.counts, &mut self.event_counts);
        ended.into_iter().for_each(|run| self.collector.push(run));
        Ok(())
    }

    fn merge(&mut self, mut other: Self) {
        other.aggregator.drain_into(&mut self.tally.lock());
        for (name, count) in other.event_counts {
            *self.event_counts.entry(name).or_default() += count;
        }
    }
}
