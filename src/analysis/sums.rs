//! [`Stats`] by key and by owner: what tables and profiles are both views of.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::engine::{Fold, Part, Trace};
use crate::model::{
    Cache, Key, Kind, Label, Nanos, Progress, Result, Span, Stats, Symbols, Tally, TimeRange, Track,
};

const CACHED_OWNERS: usize = 4096;

/// Whose spans a sum is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    Anyone,
    /// The threads of one name or group.
    Named(Label),
    Track(Track),
}

impl Owner {
    /// A track's entry function or process, or else its name.
    pub fn group_of(trace: &Trace, track: Track) -> Self {
        let facts = trace.tracks.facts(track);
        Self::Named(facts.group.or(facts.name))
    }

    /// A track's name, or else its entry function or process.
    pub fn name_of(trace: &Trace, track: Track) -> Self {
        let facts = trace.tracks.facts(track);
        Self::Named(facts.name.or(facts.group))
    }
}

/// What one sum is of.
pub type Entry = (Key, Owner);

/// The sums of a range.
pub enum Sums {
    /// As the engine has them, for any owner.
    Tallied(Arc<Tally>),
    /// From a replay of the range.
    Folded(FxHashMap<Entry, Stats>),
}

impl Sums {
    /// The engine's own sums, which cost nothing for the whole trace.
    pub fn by_key(trace: &Trace, range: TimeRange, progress: &Progress) -> Result<Self> {
        Ok(Self::Tallied(trace.totals(range, progress)?.tally))
    }

    /// Sums by stack, and by thread name too in a trace whose waits mostly have no stack. They
    /// hold at least the `wanted` kinds.
    pub fn by_place(
        trace: &Trace,
        range: TimeRange,
        progress: &Progress,
        wanted: impl Fn(Kind) -> bool + Sync,
    ) -> Result<Self> {
        match has_stacks(trace, &wanted) {
            true => Self::by_key(trace, range, progress),
            false => Self::by_name(trace, range, progress, wanted),
        }
    }

    /// Sums by stack and by thread name, or by group where threads have no names.
    pub fn by_name(
        trace: &Trace,
        range: TimeRange,
        progress: &Progress,
        wanted: impl Fn(Kind) -> bool + Sync,
    ) -> Result<Self> {
        let name = |track| Owner::name_of(trace, track);
        Self::by_owner(trace, range, progress, |span| wanted(span.kind).then(|| Key::of(span)), name)
    }

    /// Replays the range. Spans without a key are left out.
    pub fn by_owner(
        trace: &Trace,
        range: TimeRange,
        progress: &Progress,
        key_of: impl Fn(&Span) -> Option<Key> + Sync,
        owner_of: impl Fn(Track) -> Owner + Sync,
    ) -> Result<Self> {
        let start =
            || ByOwner { range, key_of: &key_of, owners: Owners::new(&owner_of), sums: FxHashMap::default() };
        Ok(Self::Folded(trace.fold(range, progress, start)?.sums))
    }

    /// In no particular order.
    pub fn iter(&self) -> Box<dyn Iterator<Item = (Entry, Cow<'_, Stats>)> + '_> {
        match self {
            Self::Tallied(tally) => Box::new(tally.iter().map(|(key, stats)| ((key, Owner::Anyone), stats))),
            Self::Folded(sums) => Box::new(sums.iter().map(|(entry, stats)| (*entry, Cow::Borrowed(stats)))),
        }
    }
}

/// The keys of the `wanted` kinds, with those of one label side by side.
pub fn keys_by_label(tally: &Tally, wanted: impl Fn(Kind) -> bool) -> Vec<Key> {
    let mut keys = tally.keys(wanted);
    keys.sort_unstable_by_key(|key| key.label);
    keys
}

/// The sum over some keys.
pub fn of_keys(tally: &Tally, keys: &[Key]) -> Stats {
    let mut sum = Stats::default();
    keys.iter().filter_map(|&key| tally.get(key)).for_each(|stats| sum.merge(&stats));
    sum
}

/// The sum over all the stacks of one name.
pub fn of_name(tally: &Tally, kind: Kind, label: Label) -> Stats {
    let mut sum = Stats::default();
    tally
        .iter()
        .filter(|(key, _)| (key.kind, key.label) == (kind, label))
        .for_each(|(_, stats)| sum.merge(&stats));
    sum
}

/// How many names spans of this kind have, and the `limit` with the most time, finished time first.
pub fn heaviest_names(tally: &Tally, symbols: &Symbols, kind: Kind, limit: usize) -> (usize, Vec<Label>) {
    let (mut names, mut heaviest, texts) = (0, BinaryHeap::new(), symbols.texts());
    for keys in keys_by_label(tally, |other| other == kind).chunk_by(|a, b| a.label == b.label) {
        let time = |of: fn(&Stats) -> Nanos| {
            keys.iter()
                .filter_map(|&key| tally.get(key))
                .map(|stats| of(&stats))
                .fold(0, Nanos::saturating_add)
        };
        let label = keys[0].label;
        heaviest.push((Reverse((time(Stats::total), time(Stats::time))), texts.get(label), label));
        if heaviest.len() > limit {
            heaviest.pop();
        }
        names += 1;
    }
    (names, heaviest.into_sorted_vec().into_iter().map(|(.., label)| label).collect())
}

/// Whether these spans have no stack of their own, so that their [`Key`] has their waker's, if any.
pub fn is_wakers_stack(stats: &Stats) -> bool {
    stats.worst().iter().all(|span| span.stack.is_none())
}

/// Whether most of the trace's states have stacks.
pub fn states_have_stacks(trace: &Trace) -> bool {
    has_stacks(trace, |_| false)
}

/// Whether most of these spans have stacks. Runs are left out, since one that ends with its thread
/// has no stack in any format.
fn has_stacks(trace: &Trace, wanted: impl Fn(Kind) -> bool) -> bool {
    let is_counted = |kind: Kind| kind != Kind::Running && (wanted(kind) || kind.is_state());
    let (mut with, mut without) = (0, 0);
    for (key, stats) in trace.tally.of_kinds(is_counted) {
        *if key.stack.is_none() { &mut without } else { &mut with } += stats.count();
    }
    with > without
}

/// Caches the owners of tracks, since finding one is a search among all tracks.
pub struct Owners<'a> {
    find: &'a (dyn Fn(Track) -> Owner + Sync),
    known: Cache<Track, Owner, CACHED_OWNERS>,
}

impl<'a> Owners<'a> {
    pub fn new(find: &'a (dyn Fn(Track) -> Owner + Sync)) -> Self {
        Self { find, known: Cache::new(Track::NONE, Owner::Anyone) }
    }

    #[inline]
    pub fn of(&mut self, track: Track) -> Owner {
        *self.known.get_or_insert_with(track, || (self.find)(track))
    }
}

struct ByOwner<'a, K> {
    range: TimeRange,
    key_of: &'a K,
    owners: Owners<'a>,
    sums: FxHashMap<Entry, Stats>,
}

impl<K: Fn(&Span) -> Option<Key> + Sync> Fold for ByOwner<'_, K> {
    fn add(&mut self, _: Part, spans: &[Span]) {
        for span in spans {
            if let Some(key) = (self.key_of)(span) {
                self.sums.entry((key, self.owners.of(span.track))).or_default().add(span, self.range);
            }
        }
    }

    fn merge(&mut self, other: Self) {
        for (entry, stats) in other.sums {
            self.sums.entry(entry).or_default().merge(&stats);
        }
    }
}
