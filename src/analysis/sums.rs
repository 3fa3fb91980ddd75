//! [`Stats`] by key and by owner: what tables and profiles are both views of.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use crate::engine::{Fold, Part, Trace};
use crate::model::{
    Cache, FastKey, FastMap, Key, Kind, Label, Nanos, Progress, Result, Span, StackId, Stats, Tally,
    TimeRange, Track,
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

impl FastKey for Owner {
    #[inline]
    fn bits(self) -> u64 {
        match self {
            Self::Anyone => 0,
            Self::Named(name) => u64::from(name.0) << 12,
            Self::Track(track) => track.bits(),
        }
    }
}

/// What one sum is of.
pub type Entry = (Key, Owner);

/// What tells one sum from another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum By {
    /// As in the engine's own sums, which cost nothing for the whole trace.
    Key,
    /// The key and [`Owner::name_of`].
    KeyAndName,
    /// The key without its stack, and [`Owner::group_of`].
    LabelAndGroup,
    /// The kind and [`Owner::group_of`].
    Group,
}

/// A request for [`Sums`]. They hold at least the kinds of span that it names.
#[derive(Clone, Copy)]
pub struct Wanted {
    by: By,
    kinds: [bool; Kind::ALL.len()],
}

impl Wanted {
    pub fn new(by: By, is_wanted: impl Fn(Kind) -> bool) -> Self {
        Self { by, kinds: Kind::ALL.map(is_wanted) }
    }

    /// By stack, and by thread name too in a trace whose waits mostly have no stack.
    pub fn by_place(trace: &Trace, is_wanted: impl Fn(Kind) -> bool) -> Self {
        Self::new(if has_stacks(trace, &is_wanted) { By::Key } else { By::KeyAndName }, is_wanted)
    }
}

/// The sums of a range.
pub enum Sums {
    /// As the engine has them, for any owner.
    Tallied(Arc<Tally>),
    /// From a replay of the range.
    Folded(Vec<(Entry, Stats)>),
}

impl Sums {
    pub fn new(trace: &Trace, wanted: Wanted, range: TimeRange, progress: &Progress) -> Result<Self> {
        Ok(Self::several(trace, &[wanted], range, progress)?.remove(0))
    }

    /// Answers each request, in order. Those that are by owner share one replay.
    pub fn several(
        trace: &Trace,
        wanted: &[Wanted],
        range: TimeRange,
        progress: &Progress,
    ) -> Result<Vec<Self>> {
        let (by_key, by_owner): (Vec<_>, Vec<_>) = wanted.iter().partition(|wanted| wanted.by == By::Key);
        let tally = if by_key.is_empty() { Arc::default() } else { trace.totals(range, progress)?.tally };
        let (name, group) = (|track| Owner::name_of(trace, track), |track| Owner::group_of(trace, track));
        let start = |&wanted: &Wanted| {
            let owners = if wanted.by == By::KeyAndName { Owners::new(&name) } else { Owners::new(&group) };
            ByOwner { wanted, range, owners, sums: FastMap::default() }
        };
        let start_all = || by_owner.iter().map(start).collect();
        let folds = if by_owner.is_empty() { Vec::new() } else { trace.fold(range, progress, start_all)? };
        let mut folded = folds.into_iter().map(|fold| fold.sums.into_entries());
        let sums = |wanted: &Wanted| match wanted.by {
            By::Key => Self::Tallied(Arc::clone(&tally)),
            _ => Self::Folded(folded.next().unwrap_or_default()),
        };
        Ok(wanted.iter().map(sums).collect())
    }

    /// In no particular order.
    pub fn iter(&self) -> Box<dyn Iterator<Item = (Entry, Cow<'_, Stats>)> + '_> {
        match self {
            Self::Tallied(tally) => Box::new(tally.iter().map(|(key, stats)| ((key, Owner::Anyone), stats))),
            Self::Folded(sums) => Box::new(sums.iter().map(|(entry, stats)| (*entry, Cow::Borrowed(stats)))),
        }
    }
}

/// The keys of the `wanted` kinds, with those that count under one name side by side.
pub fn keys_by_name(trace: &Trace, tally: &Tally, wanted: &dyn Fn(Kind) -> bool) -> Vec<Key> {
    let (mut keys, numbered) = (tally.keys(wanted), trace.numbered_names());
    keys.sort_unstable_by_key(|key| numbered.common(key.label));
    keys
}

/// The sum over some keys.
pub fn of_keys(tally: &Tally, keys: &[Key]) -> Stats {
    let mut sum = Stats::default();
    keys.iter().filter_map(|&key| tally.get(key)).for_each(|stats| sum.merge(&stats));
    sum
}

/// How many names spans of this kind have, and the `limit` with the most time, finished time first.
pub fn heaviest_names(
    trace: &Trace,
    tally: &Tally,
    kind: Kind,
    limit: usize,
) -> (usize, Vec<(Label, Stats)>) {
    let (keys, numbered) = (keys_by_name(trace, tally, &|other| other == kind), trace.numbered_names());
    let name = |key: &Key| numbered.common(key.label);
    let (mut names, mut heaviest, texts) = (0, BinaryHeap::new(), trace.symbols().texts());
    let mut start = 0;
    for namesakes in keys.chunk_by(|one, next| name(one) == name(next)) {
        let time = |of: fn(&Stats) -> Nanos| {
            let all = namesakes.iter().filter_map(|&key| tally.get(key));
            all.map(|stats| of(&stats)).fold(0, Nanos::saturating_add)
        };
        let (times, end) = (Reverse((time(Stats::total), time(Stats::time))), start + namesakes.len());
        heaviest.push((times, texts.get(name(&namesakes[0])), start, end));
        if heaviest.len() > limit {
            heaviest.pop();
        }
        (names, start) = (names + 1, end);
    }
    let sum = |(_, _, start, end)| (name(&keys[start]), of_keys(tally, &keys[start..end]));
    (names, heaviest.into_sorted_vec().into_iter().map(sum).collect())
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

struct ByOwner<'a> {
    wanted: Wanted,
    range: TimeRange,
    owners: Owners<'a>,
    sums: FastMap<Entry, Stats>,
}

impl Fold for Vec<ByOwner<'_>> {
    fn add(&mut self, _: Part, spans: &[Span]) {
        for ByOwner { wanted, range, owners, sums } in self {
            for span in spans.iter().filter(|span| wanted.kinds[span.kind as usize]) {
                let key = match wanted.by {
                    By::Key | By::KeyAndName => Key::of(span),
                    By::LabelAndGroup => Key { stack: StackId::NONE, ..Key::of(span) },
                    By::Group => Key { kind: span.kind, label: Label::NONE, stack: StackId::NONE },
                };
                sums.entry((key, owners.of(span.track))).add(span, *range);
            }
        }
    }

    fn merge(&mut self, others: Self) {
        for (ours, theirs) in self.iter_mut().zip(others) {
            theirs.sums.entries().iter().for_each(|(entry, stats)| ours.sums.entry(*entry).merge(stats));
        }
    }
}
