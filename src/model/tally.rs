//! Sums of spans by kind, name and stack, from which summaries, tables, profiles and diffs are made.

use std::collections::BTreeSet;

use super::{FastKey, FastMap, Kind, Label, Nanos, Span, StackId, Stats, Track};

/// What a [`Tally`] groups spans by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub kind: Kind,
    pub label: Label,
    /// The span's own stack or, when it has none, that of whoever woke it.
    pub stack: StackId,
}

impl Key {
    #[inline]
    pub fn of(span: &Span) -> Self {
        Self { kind: span.kind, label: span.label, stack: span.stack.or(span.peer_stack) }
    }
}

impl FastKey for Key {
    #[inline]
    fn bits(self) -> u64 {
        u64::from(self.stack.0) << 32 | u64::from(self.label.0.wrapping_add((self.kind as u32) << 24))
    }
}

/// One thread's time on a processor, clipped to the range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunTime {
    pub finished: Nanos,
    pub unfinished: Nanos,
}

impl RunTime {
    pub fn total(self) -> Nanos {
        self.finished.saturating_add(self.unfinished)
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.finished = self.finished.saturating_add(other.finished);
        self.unfinished = self.unfinished.saturating_add(other.unfinished);
    }
}

/// [`Stats`] by [`Key`] for the spans that overlap a range. Counters and links are left out.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    stats: FastMap<Key, Stats>,
    running: FastMap<Track, RunTime>,
    samples: FastMap<Track, u64>,
    processors: BTreeSet<Track>,
    kinds: [bool; Kind::ALL.len()],
}

impl Tally {
    pub(super) fn absorb(
        &mut self,
        stats: impl IntoIterator<Item = (Key, Stats)>,
        running: Vec<(Track, RunTime)>,
        samples: Vec<(Track, u64)>,
        processors: impl IntoIterator<Item = Track>,
    ) {
        for (key, stats) in stats {
            self.kinds[key.kind as usize] = true;
            self.stats.entry(key).absorb(stats);
        }
        running.into_iter().for_each(|(track, time)| self.running.entry(track).merge(time));
        samples.into_iter().for_each(|(track, count)| *self.samples.entry(track) += count);
        self.processors.extend(processors);
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Key, &Stats)> {
        self.stats.entries().iter().map(|(key, stats)| (*key, stats))
    }

    pub fn key_count(&self) -> usize {
        self.stats.entries().len()
    }

    /// Whether it has any span of the `wanted` kinds.
    pub fn has(&self, wanted: impl Fn(Kind) -> bool) -> bool {
        Kind::ALL.into_iter().any(|kind| self.kinds[kind as usize] && wanted(kind))
    }

    pub fn get(&self, key: Key) -> Option<&Stats> {
        self.stats.get(key)
    }

    /// The processors that anything ran on, in order.
    pub fn processors(&self) -> impl Iterator<Item = Track> {
        self.processors.iter().copied()
    }

    /// The sum over the kinds that `wanted` accepts.
    pub fn sum(&self, wanted: impl Fn(Kind) -> bool) -> Stats {
        let mut sum = Stats::default();
        self.iter().filter(|(key, _)| wanted(key.kind)).for_each(|(_, stats)| sum.merge(stats));
        sum
    }

    /// One thread's time on a processor.
    pub fn run_time(&self, track: Track) -> Nanos {
        self.running.get(track).map_or(0, |time| time.total())
    }

    /// How many samples each thread has, in no particular order.
    pub fn samples(&self) -> impl Iterator<Item = (Track, u64)> {
        self.samples.entries().iter().copied()
    }

    /// In no particular order.
    pub fn running(&self) -> impl Iterator<Item = (Track, RunTime)> {
        self.running.entries().iter().copied()
    }
}
