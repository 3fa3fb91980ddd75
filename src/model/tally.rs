//! The keyed aggregate behind summaries, tables, profiles and diffs.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{
    Flags, Histogram, Kind, Label, NO_CPU, Nanos, QuickKey, QuickMap, Span, StackId, TimeRange, Track,
};

/// How many of its longest spans each key keeps.
const WORST_KEPT: usize = 8;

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
        u64::from(self.label.0) << 32 ^ u64::from(self.stack.0) << 5 ^ self.kind as u64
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
    worst_floor: Floor,
}

/// The last of the worst, which a span must outrank to join them.
#[derive(Clone, Copy, Debug)]
struct Floor {
    length: Nanos,
    start: Nanos,
}

impl Default for Floor {
    fn default() -> Self {
        Self { length: -1, start: 0 }
    }
}

impl Stats {
    /// `span` overlaps `range`.
    #[inline]
    pub fn add(&mut self, span: &Span, range: TimeRange) {
        if span.is_cut() || !range.covers(span.range()) {
            self.add_partial(span, range);
        } else {
            self.add_whole(span);
        }
    }

    #[inline(always)]
    fn add_whole(&mut self, span: &Span) {
        self.add_finished(span.duration(), span.duration());
        let Floor { length, start } = self.worst_floor;
        if span.duration() >= length && (span.duration() > length || span.start <= start) {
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

    /// Within 2%, and exact where it is one of the longest few, so that a lone span's median is its length.
    pub fn quantile(&self, share: f64) -> Nanos {
        let longer = self.count.saturating_sub((self.count as f64 * share).ceil() as u64);
        let kept = self.worst.iter().filter(|span| !span.is_cut()).nth(longer as usize);
        kept.map_or_else(|| self.histogram.quantile(share).min(self.max), Span::duration)
    }

    #[inline]
    fn add_finished(&mut self, duration: Nanos, clipped: Nanos) {
        self.count += 1;
        match self.total.checked_add(clipped) {
            Some(total) if duration <= self.max => self.total = total,
            _ => self.add_longest(duration, clipped),
        }
        self.histogram.add(duration);
    }

    #[cold]
    fn add_longest(&mut self, duration: Nanos, clipped: Nanos) {
        self.total = self.total.saturating_add(clipped);
        self.max = self.max.max(duration);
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
        // Most names in a trace of very many come only once.
        self.worst.reserve_exact(if self.worst.is_empty() { 1 } else { WORST_KEPT - self.worst.len() });
        self.worst.insert(self.worst.partition_point(|kept| rank(kept) <= rank(span)), *span);
        self.worst_floor = self
            .worst
            .get(WORST_KEPT - 1)
            .map_or_else(Floor::default, |last| Floor { length: last.duration(), start: last.start });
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
    stats: QuickMap<Key, Stats>,
    running: QuickMap<Track, RunTime>,
    /// By number, whether anything ran on a processor.
    processors: Vec<bool>,
}

impl Tally {
    pub fn new(range: TimeRange) -> Self {
        Self { range, stats: QuickMap::default(), running: QuickMap::default(), processors: Vec::new() }
    }

    pub fn range(&self) -> TimeRange {
        self.range
    }

    /// Every span overlaps the range.
    pub fn add(&mut self, spans: &[Span]) {
        // The overview's range is a constant, so its loop is compiled without the clipping.
        match self.range {
            TimeRange::ALL => spans.iter().for_each(|span| self.add_one(span, !span.is_cut())),
            range => {
                spans.iter().for_each(|span| self.add_one(span, !span.is_cut() && range.covers(span.range())))
            }
        }
    }

    #[inline(always)]
    fn add_one(&mut self, span: &Span, is_whole: bool) {
        if span.kind == Kind::Running {
            self.add_run(span, is_whole);
        } else if matches!(span.kind, Kind::Counter | Kind::LinkOut | Kind::LinkIn) {
            return;
        }
        let stats = self.stats.entry(Key::of(span));
        if is_whole { stats.add_whole(span) } else { stats.add_partial(span, self.range) }
    }

    #[inline(always)]
    fn add_run(&mut self, span: &Span, is_whole: bool) {
        let time = self.running.entry(span.track);
        // One thread's runs do not overlap, so their sum fits unless the trace is damaged.
        if is_whole {
            time.finished = time.finished.wrapping_add(span.duration());
        } else {
            let part = if span.is_cut() { &mut time.unfinished } else { &mut time.finished };
            *part = part.wrapping_add(span.range().intersection(self.range).duration());
        }
        if self.processors.get(usize::from(span.cpu)) != Some(&true) {
            self.use_processor(span.cpu);
        }
    }

    #[cold]
    fn use_processor(&mut self, cpu: u16) {
        if cpu != NO_CPU {
            self.processors.resize(self.processors.len().max(usize::from(cpu) + 1), false);
            self.processors[usize::from(cpu)] = true;
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.processors().for_each(|cpu| self.use_processor(cpu));
        for (key, stats) in other.stats.into_entries() {
            match self.stats.entry(key) {
                ours if ours.worst.is_empty() => *ours = stats,
                ours => ours.merge(&stats),
            }
        }
        for (track, theirs) in other.running.into_entries() {
            let ours = self.running.entry(track);
            ours.finished = ours.finished.saturating_add(theirs.finished);
            ours.unfinished = ours.unfinished.saturating_add(theirs.unfinished);
        }
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Key, &Stats)> {
        self.stats.entries().iter().map(|(key, stats)| (*key, stats))
    }

    pub fn keys(&self) -> usize {
        self.stats.entries().len()
    }

    pub fn get(&self, key: Key) -> Option<&Stats> {
        self.stats.get(key)
    }

    /// The numbers of those that anything ran on, in order.
    pub fn processors(&self) -> impl Iterator<Item = u16> {
        (0..NO_CPU).zip(&self.processors).filter(|(_, used)| **used).map(|(cpu, _)| cpu)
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
        self.running.get(track).map_or(0, |time| time.finished.saturating_add(time.unfinished))
    }

    /// In no particular order.
    pub fn running(&self) -> impl Iterator<Item = (Track, RunTime)> {
        self.running.entries().iter().copied()
    }
}
