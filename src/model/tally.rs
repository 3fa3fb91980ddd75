//! Sums of spans by kind, name and stack, from which summaries, tables, profiles and diffs are made.

use std::collections::BTreeSet;

use super::{FastKey, FastMap, Kind, Label, RunTime, Span, StackId, Stats, Track, Usage};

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

/// [`Stats`] by [`Key`] for the spans that overlap a range. Counters and links are left out.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    stats: FastMap<Key, Stats>,
    /// Until it is taken. There may be more threads than fit in memory, so it is not kept here.
    usage: FastMap<Track, Usage>,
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
        self.add_running(running);
        samples.into_iter().for_each(|(track, count)| self.usage.entry(track).samples += count);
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

    pub fn add_running(&mut self, running: Vec<(Track, RunTime)>) {
        running.into_iter().for_each(|(track, time)| self.usage.entry(track).running.merge(time));
    }

    /// How many threads [`take_usage`](Self::take_usage) would return.
    pub fn thread_count(&self) -> usize {
        self.usage.entries().len()
    }

    /// Takes what has been added for each thread since the last call.
    pub fn take_usage(&mut self) -> FastMap<Track, Usage> {
        std::mem::take(&mut self.usage)
    }
}
