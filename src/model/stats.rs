//! Statistics of a set of spans: count, total, quantiles and the longest few.

use std::cmp::Reverse;

use super::histogram::{Bucket, Histogram};
use super::{Flags, Kind, Nanos, Span, TimeRange};

/// How many of its longest spans a set keeps.
const WORST_KEPT: usize = 8;

/// Statistics of the spans that overlap a range. Totals are clipped to the range; all else takes each span at
/// its full length.
#[derive(Clone, Debug, Default)]
pub struct Stats(Storage);

/// In a trace with very many names, most occur once. A single span is stored as it is, to save memory.
#[derive(Clone, Debug, Default)]
enum Storage {
    #[default]
    Empty,
    /// One span, which is finished and lies within the range.
    Single(Span),
    Summed(Box<Summed>),
}

impl Stats {
    /// How many spans have both ends in the trace. `total`, `max`, `buckets` and `quantile` cover only these.
    pub fn count(&self) -> u64 {
        self.statistic(|_| 1, |summed| summed.count)
    }

    pub fn total(&self) -> Nanos {
        self.statistic(Span::duration, |summed| summed.total)
    }

    pub fn max(&self) -> Nanos {
        self.statistic(Span::duration, |summed| summed.max)
    }

    /// The sum of [`Span::weight`], for a set of samples.
    pub fn weight(&self) -> u64 {
        self.statistic(Span::weight, |summed| summed.weight)
    }

    /// How many spans have a start or an end that is missing from the trace.
    pub fn unfinished(&self) -> u64 {
        self.statistic(|_| 0, |summed| summed.unfinished)
    }

    pub fn unfinished_total(&self) -> Nanos {
        self.statistic(|_| 0, |summed| summed.unfinished_total)
    }

    /// The time within the range of all spans, finished or not.
    pub fn time(&self) -> Nanos {
        self.total().saturating_add(self.unfinished_total())
    }

    /// How many began in the range.
    pub fn begun(&self) -> u64 {
        self.statistic(|_| 1, |summed| summed.count + summed.unfinished - summed.begun_earlier)
    }

    /// The longest few spans, finished or not, longest first.
    pub fn worst(&self) -> &[Span] {
        self.statistic(std::slice::from_ref, |summed| &summed.worst[..])
    }

    /// The histogram's buckets that hold anything, shortest first.
    pub fn buckets(&self) -> Vec<Bucket> {
        self.statistic(|span| vec![Bucket::of(span.duration())], |summed| summed.histogram.buckets())
    }

    /// A quantile of the durations, within 2%. It is exact if it falls on one of the longest few spans, so
    /// the median of a single span is its length.
    pub fn quantile(&self, share: f64) -> Nanos {
        self.statistic(Span::duration, |summed| summed.quantile(share))
    }

    /// Adds a span, which must overlap `range`.
    #[inline]
    pub fn add(&mut self, span: &Span, range: TimeRange) {
        match self.0 {
            Storage::Empty if is_whole(span, range) => self.0 = Storage::Single(*span),
            _ => self.summed().add(span, range),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        match &other.0 {
            Storage::Empty => {}
            Storage::Single(span) => self.add(span, TimeRange::ALL),
            Storage::Summed(other) => self.summed().merge(other),
        }
    }

    /// Of one span, which is finished and lies within the range.
    #[inline]
    pub(super) fn of_single(span: Span) -> Self {
        Self(Storage::Single(span))
    }

    /// The inverse of [`of_single`](Self::of_single).
    pub(super) fn as_single(&self) -> Option<&Span> {
        if let Storage::Single(span) = &self.0 { Some(span) } else { None }
    }

    /// Like [`merge`](Self::merge), but takes over `other` without a copy if `self` is empty.
    pub(super) fn absorb(&mut self, other: Self) {
        if matches!(self.0, Storage::Empty) { *self = other } else { self.merge(&other) }
    }

    fn statistic<'a, T: Default>(
        &'a self,
        single: impl Fn(&'a Span) -> T,
        summed: impl Fn(&'a Summed) -> T,
    ) -> T {
        match &self.0 {
            Storage::Empty => T::default(),
            Storage::Single(span) => single(span),
            Storage::Summed(all) => summed(all),
        }
    }

    #[inline]
    fn summed(&mut self) -> &mut Summed {
        if !matches!(self.0, Storage::Summed(_)) {
            let mut summed = Box::<Summed>::default();
            self.worst().iter().for_each(|span| summed.add(span, TimeRange::ALL));
            self.0 = Storage::Summed(summed);
        }
        let Storage::Summed(summed) = &mut self.0 else { unreachable!() };
        summed
    }
}

impl From<Summed> for Stats {
    fn from(summed: Summed) -> Self {
        Self(match summed.worst[..] {
            [span] if !span.is_unfinished() && summed.total == span.duration() => Storage::Single(span),
            _ => Storage::Summed(Box::new(summed)),
        })
    }
}

/// Whether a span is finished and lies entirely within `range`.
#[inline(always)]
pub(super) fn is_whole(span: &Span, range: TimeRange) -> bool {
    !span.is_unfinished() && (range == TimeRange::ALL || range.covers(span.range()))
}

/// The sums behind [`Stats`]. The fields that most spans update come first, so that they share a cache line
/// or two.
#[derive(Clone, Debug, Default)]
#[repr(C)]
pub(super) struct Summed {
    count: u64,
    total: Nanos,
    threshold: Threshold,
    histogram: Histogram,
    max: Nanos,
    weight: u64,
    unfinished: u64,
    unfinished_total: Nanos,
    /// How many spans, finished or not, began before the range or before the trace.
    begun_earlier: u64,
    worst: Vec<Span>,
}

/// A span that is shorter than this, or as long and later, changes neither `max` nor `worst`.
#[derive(Clone, Copy, Debug)]
struct Threshold {
    length: Nanos,
    start: Nanos,
}

impl Default for Threshold {
    fn default() -> Self {
        Self { length: -1, start: 0 }
    }
}

impl Summed {
    #[inline]
    pub fn add(&mut self, span: &Span, range: TimeRange) {
        if !(is_whole(span, range) && self.add_ordinary(span)) {
            self.add_any(span, range);
        }
    }

    /// The fast path of [`add_any`](Self::add_any), for a whole span that changes neither `max` nor `worst`.
    /// If it cannot add the span, it changes nothing and returns false.
    #[inline(always)]
    pub fn add_ordinary(&mut self, span: &Span) -> bool {
        let duration = span.duration();
        // Coarse clocks make ties common, so a branch on them would be mispredicted.
        if duration + Nanos::from(span.start <= self.threshold.start) > self.threshold.length {
            return false;
        }
        let Some(total) = self.total.checked_add(duration) else { return false };
        if !self.histogram.try_add(duration) {
            return false;
        }
        (self.count, self.total) = (self.count + 1, total);
        self.add_weight(span);
        true
    }

    #[inline(never)]
    pub fn add_any(&mut self, span: &Span, range: TimeRange) {
        let clipped = span.range().intersection(range).duration();
        if span.is_unfinished() {
            self.unfinished += 1;
            self.unfinished_total = self.unfinished_total.saturating_add(clipped);
        } else {
            self.count += 1;
            self.total = self.total.saturating_add(clipped);
            self.max = self.max.max(span.duration());
            self.histogram.add(span.duration());
        }
        self.begun_earlier +=
            u64::from(span.start < range.start || span.flags.contains(Flags::MISSING_START));
        self.add_weight(span);
        self.update_worst(span);
    }

    #[inline(always)]
    fn add_weight(&mut self, span: &Span) {
        if span.kind == Kind::Sample {
            self.weight = self.weight.saturating_add(span.weight());
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.total = self.total.saturating_add(other.total);
        self.max = self.max.max(other.max);
        self.weight = self.weight.saturating_add(other.weight);
        self.histogram.merge(&other.histogram);
        self.unfinished += other.unfinished;
        self.unfinished_total = self.unfinished_total.saturating_add(other.unfinished_total);
        self.begun_earlier += other.begun_earlier;
        other.worst.iter().for_each(|span| self.update_worst(span));
    }

    fn quantile(&self, share: f64) -> Nanos {
        let longer = self.count.saturating_sub((self.count as f64 * share).ceil() as u64);
        let kept = || self.worst.iter().filter(|span| !span.is_unfinished()).map(Span::duration);
        // The middle of a bucket may lie above spans that are known to rank higher.
        let estimate = || self.histogram.quantile(share).min(kept().next_back().unwrap_or(self.max));
        kept().nth(longer as usize).unwrap_or_else(estimate)
    }

    fn update_worst(&mut self, span: &Span) {
        // Ties are broken by time and track, so that the order of merging does not show.
        let rank = |span: &Span| (Reverse(span.duration()), span.start, span.track);
        if self.worst.get(WORST_KEPT - 1).is_none_or(|last| rank(span) < rank(last)) {
            self.worst.truncate(WORST_KEPT - 1);
            if self.worst.len() == self.worst.capacity() {
                self.worst.reserve_exact(self.worst.len().clamp(1, WORST_KEPT - self.worst.len()));
            }
            self.worst.insert(self.worst.partition_point(|kept| rank(kept) <= rank(span)), *span);
        }
        self.threshold = match self.worst.get(WORST_KEPT - 1) {
            Some(last) if last.duration() <= self.max => {
                Threshold { length: last.duration(), start: last.start }
            }
            // All spans in `worst` are unfinished, so a shorter span may still raise `max`.
            Some(_) => Threshold { length: self.max, start: -1 },
            None => Threshold::default(),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Track;

    fn stats_of(spans: impl Iterator<Item = Span>) -> Stats {
        let mut stats = Stats::default();
        spans.for_each(|span| stats.add(&span, TimeRange::ALL));
        stats
    }

    #[test]
    fn a_lower_quantile_never_exceeds_a_higher_one() {
        for length in (1_000_000..1_040_000).step_by(1000) {
            let stats =
                stats_of((0..100).map(|n| Span { end: length + n, ..Span::at(Kind::Span, Track::NONE, 0) }));
            assert!([0.1, 0.5, 0.9, 0.95, 0.99, 1.0].map(|share| stats.quantile(share)).is_sorted());
        }
    }

    #[test]
    fn the_weights_of_samples_add_up() {
        let sample = |value| Span { value, ..Span::at(Kind::Sample, Track::NONE, value as Nanos) };
        let mut stats = stats_of((0..=100).map(sample));
        stats.merge(&stats.clone());
        stats.merge(&stats_of([7].into_iter().map(sample)));
        assert_eq!((stats.count(), stats.weight()), (203, 2 * 5051 + 7));
    }
}
