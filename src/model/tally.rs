//! The keyed aggregate behind summaries, tables, profiles and diffs.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{Flags, Histogram, Kind, Label, Nanos, Span, StackId, TimeRange, Track};

/// How many of its longest spans each key keeps.
const WORST_KEPT: usize = 8;
const RECENT_KEYS: usize = 1024;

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

    #[inline]
    fn recent_index(self) -> usize {
        let bits = u64::from(self.label.0) << 32 ^ u64::from(self.stack.0) << 5 ^ self.kind as u64;
        (bits.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_KEYS.ilog2())) as usize
    }
}

/// Figures for the spans that overlap a range. Totals are clipped to it; the rest take each span
/// at its full length.
#[derive(Clone, Debug, Default)]
pub struct Stats {
    /// Spans with both ends in the trace. `total`, `max` and `histogram` are of these alone.
    pub count: u64,
    pub total: Nanos,
    pub max: Nanos,
    pub histogram: Histogram,
    /// Spans cut at either end, and their time.
    pub unfinished: u64,
    pub unfinished_total: Nanos,
    /// Spans of either sort that began before the range or before the trace.
    pub carried_in: u64,
    /// The longest few of either sort, longest first.
    pub worst: Vec<Span>,
    /// A span shorter than this is not among the worst.
    worst_floor: Nanos,
}

impl Stats {
    /// `span` overlaps `range`.
    #[inline]
    pub fn add(&mut self, span: &Span, range: TimeRange) {
        if span.is_cut() || !range.covers(span.range()) {
            return self.add_partial(span, range);
        }
        self.add_finished(span.duration(), span.duration());
        if span.duration() >= self.worst_floor {
            self.offer(span);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.total = self.total.saturating_add(other.total);
        self.max = self.max.max(other.max);
        self.histogram.merge(&other.histogram);
        self.unfinished += other.unfinished;
        self.unfinished_total = self.unfinished_total.saturating_add(other.unfinished_total);
        self.carried_in += other.carried_in;
        other.worst.iter().for_each(|span| self.offer(span));
    }

    /// Time in the range, cut spans included.
    pub fn time(&self) -> Nanos {
        self.total.saturating_add(self.unfinished_total)
    }

    /// How many began in the range.
    pub fn begun(&self) -> u64 {
        self.count + self.unfinished - self.carried_in
    }

    /// Within 2%, and never above the maximum.
    pub fn quantile(&self, share: f64) -> Nanos {
        self.histogram.quantile(share).min(self.max)
    }

    #[inline]
    fn add_finished(&mut self, duration: Nanos, clipped: Nanos) {
        self.count += 1;
        self.total = self.total.saturating_add(clipped);
        self.max = self.max.max(duration);
        self.histogram.add(duration);
    }

    #[inline(never)]
    fn add_partial(&mut self, span: &Span, range: TimeRange) {
        let clipped = span.range().intersection(range).duration();
        if span.is_cut() {
            self.unfinished += 1;
            self.unfinished_total = self.unfinished_total.saturating_add(clipped);
        } else {
            self.add_finished(span.duration(), clipped);
        }
        self.carried_in += u64::from(span.start < range.start || span.flags.contains(Flags::CUT_START));
        self.offer(span);
    }

    #[inline(never)]
    fn offer(&mut self, span: &Span) {
        // Ties are broken by time and track, so that the order of merging does not show.
        let rank = |span: &Span| (Reverse(span.duration()), span.start, span.track);
        if self.worst.get(WORST_KEPT - 1).is_some_and(|last| rank(last) <= rank(span)) {
            return;
        }
        self.worst.truncate(WORST_KEPT - 1);
        self.worst.reserve_exact(1);
        self.worst.insert(self.worst.partition_point(|kept| rank(kept) <= rank(span)), *span);
        self.worst_floor = self.worst.get(WORST_KEPT - 1).map_or(0, Span::duration);
    }
}

/// One thread's time on a processor, clipped to the range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunTime {
    pub finished: Nanos,
    pub unfinished: Nanos,
}

/// [`Stats`] by [`Key`] for the spans that overlap a range. Counters and links are left out.
#[derive(Clone, Debug)]
pub struct Tally {
    range: TimeRange,
    entries: Vec<(Key, Stats)>,
    positions: FxHashMap<Key, u32>,
    /// A guess at each key's position, which spares nearly every lookup in `positions`.
    recent: Box<[u32; RECENT_KEYS]>,
    running: FxHashMap<Track, RunTime>,
}

impl Tally {
    pub fn new(range: TimeRange) -> Self {
        let (entries, positions, running) = Default::default();
        Self { range, entries, positions, recent: Box::new([0; RECENT_KEYS]), running }
    }

    pub fn range(&self) -> TimeRange {
        self.range
    }

    /// Every span overlaps the range.
    pub fn add(&mut self, spans: &[Span]) {
        let range = self.range;
        for span in spans {
            if matches!(span.kind, Kind::Counter | Kind::LinkOut | Kind::LinkIn) {
                continue;
            }
            self.stats_mut(Key::of(span)).add(span, range);
            if span.kind == Kind::Running {
                let time = self.running.entry(span.track).or_default();
                let part = if span.is_cut() { &mut time.unfinished } else { &mut time.finished };
                *part = part.saturating_add(span.range().intersection(range).duration());
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (key, stats) in other.entries {
            match self.stats_mut(key) {
                ours if ours.worst.is_empty() => *ours = stats,
                ours => ours.merge(&stats),
            }
        }
        for (track, theirs) in other.running {
            let ours = self.running.entry(track).or_default();
            ours.finished = ours.finished.saturating_add(theirs.finished);
            ours.unfinished = ours.unfinished.saturating_add(theirs.unfinished);
        }
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Key, &Stats)> {
        self.entries.iter().map(|(key, stats)| (*key, stats))
    }

    pub fn get(&self, key: Key) -> Option<&Stats> {
        self.positions.get(&key).map(|&position| &self.entries[position as usize].1)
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
        self.running.get(&track).map_or(0, |time| time.finished.saturating_add(time.unfinished))
    }

    /// In no particular order.
    pub fn running(&self) -> impl Iterator<Item = (Track, RunTime)> {
        self.running.iter().map(|(track, time)| (*track, *time))
    }

    #[inline]
    fn stats_mut(&mut self, key: Key) -> &mut Stats {
        let mut position = self.recent[key.recent_index()] as usize;
        if self.entries.get(position).is_none_or(|entry| entry.0 != key) {
            position = self.find_or_insert(key);
        }
        &mut self.entries[position].1
    }

    #[inline(never)]
    fn find_or_insert(&mut self, key: Key) -> usize {
        let position = *self.positions.entry(key).or_insert_with(|| {
            self.entries.push((key, Stats::default()));
            (self.entries.len() - 1) as u32
        });
        self.recent[key.recent_index()] = position;
        position as usize
    }
}
