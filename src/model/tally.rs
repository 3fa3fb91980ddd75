//! Sums of spans by kind, name and stack, from which summaries, tables, profiles and diffs are made.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::singles::Singles;
use super::{FastKey, FastMap, Kind, Label, RunTime, Span, StackId, Stats, Track, Usage};

/// Once a tally has this many keys, it packs each further one that has only one span.
const MAX_PLAIN_KEYS: usize = 4096;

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
    /// The keys that are not in `stats`.
    singles: Singles,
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
            let is_packable = self.stats.entries().len() >= MAX_PLAIN_KEYS && self.stats.get(key).is_none();
            if is_packable && let Some(earlier) = self.singles.take(key) {
                *self.stats.entry(key) = Stats::of_single(earlier);
            } else if is_packable && stats.as_single().is_some_and(|span| self.singles.try_insert(span)) {
                continue;
            }
            self.stats.entry(key).absorb(stats);
        }
        self.add_running(running);
        samples.into_iter().for_each(|(track, count)| self.usage.entry(track).samples += count);
        self.processors.extend(processors);
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Key, Cow<'_, Stats>)> {
        self.of_kinds(|_| true)
    }

    /// The keys of the `wanted` kinds, in no particular order. It is faster than a filter on [`iter`](Self::iter).
    pub fn of_kinds<W: Fn(Kind) -> bool + Copy>(
        &self,
        wanted: W,
    ) -> impl Iterator<Item = (Key, Cow<'_, Stats>)> + use<'_, W> {
        let plain = self.stats.entries().iter().filter(move |(key, _)| wanted(key.kind));
        let singles =
            self.singles.iter(wanted).map(|span| (Key::of(&span), Cow::Owned(Stats::of_single(span))));
        plain.map(|(key, stats)| (*key, Cow::Borrowed(stats))).chain(singles)
    }

    /// The keys of the `wanted` kinds, in no particular order.
    pub fn keys(&self, wanted: impl Fn(Kind) -> bool) -> Vec<Key> {
        let mut keys = Vec::with_capacity(self.of_kinds(&wanted).count());
        self.of_kinds(&wanted).for_each(|(key, _)| keys.push(key));
        keys
    }

    /// The longest few spans of each key of the `wanted` kinds.
    pub fn longest<W: Fn(Kind) -> bool + Copy>(&self, wanted: W) -> impl Iterator<Item = Span> + use<'_, W> {
        let plain = self.stats.entries().iter().filter(move |(key, _)| wanted(key.kind));
        plain.flat_map(|(_, stats)| stats.worst()).copied().chain(self.singles.iter(wanted))
    }

    pub fn key_count(&self) -> usize {
        self.stats.entries().len() + self.singles.count()
    }

    /// The least memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of_val(self.stats.entries()) + self.singles.bytes()
    }

    /// Whether it has any span of the `wanted` kinds.
    pub fn has(&self, wanted: impl Fn(Kind) -> bool) -> bool {
        Kind::ALL.into_iter().any(|kind| self.kinds[kind as usize] && wanted(kind))
    }

    pub fn get(&self, key: Key) -> Option<Cow<'_, Stats>> {
        let single = || Some(Cow::Owned(Stats::of_single(self.singles.get(key)?)));
        self.stats.get(key).map(Cow::Borrowed).or_else(single)
    }

    /// The processors that anything ran on, in order.
    pub fn processors(&self) -> impl Iterator<Item = Track> {
        self.processors.iter().copied()
    }

    /// The sum over the kinds that `wanted` accepts.
    pub fn sum(&self, wanted: impl Fn(Kind) -> bool) -> Stats {
        let mut sum = Stats::default();
        self.of_kinds(&wanted).for_each(|(_, stats)| sum.merge(&stats));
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rustc_hash::FxHashMap;

    use super::*;
    use crate::model::{Flags, TimeRange};

    fn spans() -> impl Strategy<Value = Vec<Span>> {
        let number =
            || prop_oneof![0..3u64, Just(1 << 31), Just((1 << 31) + 1), Just(u64::MAX), any::<u64>()];
        let length = prop_oneof![0..9i64, Just(u32::MAX.into()), Just(1 << 32)];
        let span = (0..60u32, 0..9u32, 0..99i64, length, number(), number()).prop_map(
            |(label, sort, start, length, value, end_value)| Span {
                end: start + length,
                label: Label(label),
                stack: StackId(sort / 7),
                flags: if sort == 1 { Flags::MISSING_END } else { Flags::empty() },
                value,
                end_value,
                ..Span::at(if sort == 0 { Kind::Task } else { Kind::Span }, Track::thread(sort.into()), start)
            },
        );
        prop::collection::vec(span, 0..150)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 32, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default()
        })]

        #[test]
        fn packed_keys_have_the_same_figures_as_plain_ones(spans in spans()) {
            let filler = |n| Span { label: Label(1000 + n as u32), ..Span::at(Kind::Log, Track::GLOBAL, 0) };
            let (mut tally, mut plain) = (Tally::default(), FxHashMap::<Key, Stats>::default());
            for span in (0..MAX_PLAIN_KEYS + 1).map(filler).chain(spans) {
                let mut stats = Stats::default();
                stats.add(&span, TimeRange::ALL);
                plain.entry(Key::of(&span)).or_default().merge(&stats);
                tally.absorb([(Key::of(&span), stats)], Vec::new(), Vec::new(), []);
            }
            prop_assert!(tally.singles.count() > 0);
            prop_assert_eq!((tally.key_count(), tally.iter().count()), (plain.len(), plain.len()));
            let figures = |stats: &Stats| (stats.count(), stats.time(), stats.worst().to_vec());
            for (key, stats) in tally.iter() {
                prop_assert_eq!(figures(&stats), figures(&plain[&key]));
                prop_assert_eq!(figures(&stats), figures(&tally.get(key).unwrap()));
            }
            let kept = plain.iter().filter(|(key, _)| key.kind == Kind::Span).map(|(_, stats)| stats.worst().len());
            prop_assert_eq!(tally.longest(|kind| kind == Kind::Span).count(), kept.sum::<usize>());
        }
    }
}
