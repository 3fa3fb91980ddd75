//! The keyed aggregate behind summaries, tables, profiles and diffs.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{Kind, Label, Nanos, QuickKey, QuickMap, Span, StackId, Stats, TimeRange, Track};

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

impl QuickKey for Key {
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
#[derive(Clone, Debug)]
pub struct Tally {
    range: TimeRange,
    stats: QuickMap<Key, Stats>,
    running: QuickMap<Track, RunTime>,
    processors: BTreeSet<u16>,
}

impl Tally {
    pub fn new(range: TimeRange) -> Self {
        Self { range, stats: QuickMap::default(), running: QuickMap::default(), processors: BTreeSet::new() }
    }

    pub fn range(&self) -> TimeRange {
        self.range
    }

    pub(super) fn absorb(
        &mut self,
        stats: impl IntoIterator<Item = (Key, Stats)>,
        running: Vec<(Track, RunTime)>,
        processors: impl IntoIterator<Item = u16>,
    ) {
        stats.into_iter().for_each(|(key, stats)| self.stats.entry(key).absorb(stats));
        running.into_iter().for_each(|(track, time)| self.running.entry(track).merge(time));
        self.processors.extend(processors);
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Key, &Stats)> {
        self.stats.entries().iter().map(|(key, stats)| (*key, stats))
    }

    pub fn get(&self, key: Key) -> Option<&Stats> {
        self.stats.get(key)
    }

    /// The numbers of those that anything ran on, in order.
    pub fn processors(&self) -> impl Iterator<Item = u16> {
        self.processors.iter().copied()
    }

    /// The sum over the kinds that `wanted` accepts.
    pub fn sum(&self, wanted: impl Fn(Kind) -> bool) -> Stats {
        let mut sum = Stats::default();
        self.iter().filter(|(key, _)| wanted(key.kind)).for_each(|(_, stats)| sum.merge(stats));
        sum
    }

    /// The sums for each label of one kind.
    pub fn by_label(&self, kind: Kind) -> FxHashMap<Label, Stats> {
        let mut sums = FxHashMap::<Label, Stats>::default();
        for (key, stats) in self.iter().filter(|(key, _)| key.kind == kind) {
            sums.entry(key.label).or_default().merge(stats);
        }
        sums
    }

    /// One thread's time on a processor.
    pub fn run_time(&self, track: Track) -> Nanos {
        self.running.get(track).map_or(0, |time| time.total())
    }

    /// In no particular order.
    pub fn running(&self) -> impl Iterator<Item = (Track, RunTime)> {
        self.running.entries().iter().copied()
    }
}
