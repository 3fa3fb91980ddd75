//! Adds spans up into a [`Tally`]. It is laid out for speed, where the tally is laid out for size.

use std::collections::BTreeSet;
use std::mem::take;

use parking_lot::Mutex;

use super::stats::{Summed, is_whole};
use super::{FastMap, InputId, Key, Kind, RunTime, Span, Tally, TimeRange, Track};

/// Above these sizes an aggregator is drained into the shared tally, so that memory does not grow with the
/// number of workers times the number of names or threads.
const MAX_KEYS: usize = 8192;
const MAX_THREADS: usize = 32768;

/// One worker's running sums of the spans that overlap a range.
#[derive(Debug)]
pub struct Aggregator {
    range: TimeRange,
    sums: FastMap<Key, Summed>,
    running: FastMap<Track, RunTime>,
    samples: FastMap<Track, u64>,
    processors: BTreeSet<Track>,
    /// For each [`cpu_index`], the input whose processor of that number was last added to `processors`. It
    /// saves a lookup in that set for most spans.
    known_cpus: Vec<Option<InputId>>,
}

impl Aggregator {
    pub fn new(range: TimeRange) -> Self {
        Self {
            range,
            sums: FastMap::default(),
            running: FastMap::default(),
            samples: FastMap::default(),
            processors: BTreeSet::new(),
            known_cpus: Vec::new(),
        }
    }

    pub fn range(&self) -> TimeRange {
        self.range
    }

    /// Adds spans, all of which must overlap the range.
    #[inline(never)]
    pub fn add(&mut self, mut spans: &[Span]) {
        loop {
            // The overview's range is a constant, so its loop is compiled without the clipping.
            let left = match self.range {
                TimeRange::ALL => self.add_known(spans, TimeRange::ALL),
                range => self.add_known(spans, range),
            };
            let [other, rest @ ..] = left else { return };
            self.add_any(other);
            spans = rest;
        }
    }

    /// Adds the sums of `other`, which must have the same range.
    pub fn merge(&mut self, other: Self) {
        other.sums.entries().iter().for_each(|(key, summed)| self.sums.entry(*key).merge(summed));
        other.running.entries().iter().for_each(|(track, time)| self.running.entry(*track).merge(*time));
        other.samples.entries().iter().for_each(|(track, count)| *self.samples.entry(*track) += count);
        self.processors.extend(other.processors);
    }

    /// Drains it into a tally that workers share, but only if it has grown large.
    pub fn flush_if_full(&mut self, shared: &Mutex<Tally>) {
        let threads = self.running.entries().len() + self.samples.entries().len();
        if self.sums.entries().len() > MAX_KEYS || threads > MAX_THREADS {
            self.drain_into(&mut shared.lock());
        }
    }

    /// Moves all that was added into a tally of the same range.
    pub fn drain_into(&mut self, tally: &mut Tally) {
        let sums = take(&mut self.sums).into_entries().into_iter().map(|(key, summed)| (key, summed.into()));
        self.known_cpus.clear();
        let (running, samples) =
            (take(&mut self.running).into_entries(), take(&mut self.samples).into_entries());
        tally.absorb(sums, running, samples, take(&mut self.processors));
    }

    /// Takes the running time of each thread, which the tally then does not get.
    pub fn take_running(&mut self) -> FastMap<Track, RunTime> {
        take(&mut self.running)
    }

    pub fn finish(mut self) -> Tally {
        let mut tally = Tally::default();
        self.drain_into(&mut tally);
        tally
    }

    /// The fast path of [`add_any`](Self::add_any). It stops at the first span that it cannot add, such as
    /// one with a new key, and returns the spans from there on. It calls no function, so its variables stay
    /// in registers.
    #[inline(always)]
    fn add_known<'a>(&mut self, mut spans: &'a [Span], range: TimeRange) -> &'a [Span] {
        let (mut sums, mut running, mut samples) =
            (self.sums.cached(), self.running.cached(), self.samples.cached());
        let known_cpus = &self.known_cpus[..];
        while let [span, rest @ ..] = spans
            && is_whole(span, range)
            && let Some(summed) = sums.get_mut(Key::of(span))
        {
            if span.kind == Kind::Sample {
                match samples.get_mut(span.track) {
                    Some(count) if summed.add_ordinary(span) => *count += 1,
                    _ => break,
                }
            } else if span.kind != Kind::Running {
                if !summed.add_ordinary(span) {
                    break;
                }
            } else if let Some(time) = running.get_mut(span.track)
                && known_cpus.get(cpu_index(span.cpu)) == Some(&Some(span.track.input()))
                && summed.add_ordinary(span)
            {
                time.finished = time.finished.wrapping_add(span.duration());
            } else {
                break;
            }
            spans = rest;
        }
        spans
    }

    #[inline(never)]
    fn add_any(&mut self, span: &Span) {
        if matches!(span.kind, Kind::Counter | Kind::LinkOut | Kind::LinkIn) {
            return;
        }
        if span.kind == Kind::Sample {
            *self.samples.entry(span.track) += 1;
        }
        if span.kind == Kind::Running {
            let time = self.running.entry(span.track);
            let part = if span.is_unfinished() { &mut time.unfinished } else { &mut time.finished };
            // One thread's runs do not overlap, so their sum fits unless the trace is damaged.
            *part = part.wrapping_add(span.range().intersection(self.range).duration());
            self.known_cpus.resize(self.known_cpus.len().max(cpu_index(span.cpu) + 1), None);
            let input = span.track.input();
            if self.known_cpus[cpu_index(span.cpu)].replace(input) != Some(input) {
                self.processors.extend(span.processor());
            }
        }
        self.sums.entry(Key::of(span)).add(span, self.range);
    }
}

/// [`NO_CPU`](super::NO_CPU) wraps to index zero, so that it needs no special case.
#[inline(always)]
fn cpu_index(cpu: u16) -> usize {
    cpu.wrapping_add(1).into()
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use proptest::prelude::*;

    use super::*;
    use crate::model::{Flags, Label};

    fn spans() -> impl Strategy<Value = Vec<Span>> {
        let kinds = prop::sample::select(&[Kind::Running, Kind::Span, Kind::Sample, Kind::Counter][..]);
        let span = (kinds, 0..3u32, 0..60i64, 0..6i64, 0..4u16, 0..30u8).prop_map(
            |(kind, label, start, length, cpu, rarely)| Span {
                end: start + length + if rarely < 3 { 5 } else { 0 },
                label: Label(label),
                cpu: cpu.wrapping_sub(1),
                flags: Flags::from_bits_retain(if rarely < 3 { rarely + 1 } else { 0 }),
                ..Span::at(kind, Track::thread(cpu.into()), start)
            },
        );
        prop::collection::vec(span, 0..900)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_plain_sums_however_it_was_drained(mut spans in spans(), is_all: bool, run in 1..900usize) {
            let range = if is_all { TimeRange::ALL } else { TimeRange::new(10, 50) };
            spans.retain(|span| span.range().overlaps(range));
            let (mut aggregator, mut tally) = (Aggregator::new(range), Tally::default());
            for run in spans.chunks(run) {
                let mut other = Aggregator::new(range);
                other.add(run);
                aggregator.merge(other);
                if run[0].start % 2 == 0 {
                    aggregator.drain_into(&mut tally);
                }
            }
            aggregator.drain_into(&mut tally);
            spans.retain(|span| span.kind != Kind::Counter);
            let clipped = |span: &Span| span.range().intersection(range).duration();
            let rank = |span: &Span| (Reverse(span.duration()), span.start, span.track);
            spans.sort_by_key(rank);
            let mut listed = 0;
            for (key, stats) in tally.iter() {
                let own = || spans.iter().filter(|span| Key::of(span) == key);
                let whole = || own().filter(|span| !span.is_unfinished());
                let begun = own().filter(|it| it.start >= range.start && !it.flags.contains(Flags::MISSING_START));
                prop_assert_eq!(stats.count(), whole().count() as u64);
                prop_assert_eq!(stats.begun(), begun.count() as u64);
                prop_assert_eq!(stats.total(), whole().map(clipped).sum::<i64>());
                prop_assert_eq!(stats.time(), own().map(clipped).sum::<i64>());
                prop_assert_eq!(stats.max(), whole().map(Span::duration).max().unwrap_or(0));
                prop_assert!(stats.worst().iter().map(rank).eq(own().map(rank).take(8)));
                let lengths = stats.buckets().into_iter().map(|bucket| bucket.least * bucket.count as i64);
                prop_assert_eq!(lengths.sum::<i64>(), whole().map(Span::duration).sum::<i64>());
                listed += stats.count() + stats.unfinished();
            }
            prop_assert_eq!(listed, spans.len() as u64);
            let runs = || spans.iter().filter(|span| span.kind == Kind::Running);
            let all_usage = tally.take_usage();
            for track in (0..4).map(Track::thread) {
                let usage = all_usage.get(track).copied().unwrap_or_default();
                let samples = spans.iter().filter(|span| span.kind == Kind::Sample && span.track == track).count();
                prop_assert_eq!(usage.samples, samples as u64);
                prop_assert_eq!(usage.running.total(), runs().filter(|run| run.track == track).map(clipped).sum::<i64>());
            }
            prop_assert!(tally.processors().eq((0..3).filter(|&cpu| runs().any(|run| run.cpu == cpu)).map(Track::processor)));
        }
    }
}
