//! The sums of a range, and the figures that a format makes of them for the summary.

use rayon::prelude::*;

use crate::model::{Key, Kind, Nanos, Stats, Symbols, Tally, Texts, TimeRange, Track, Usage};
use crate::spill::TrackList;

/// The sums of a range, by kind and by name.
pub struct Totals<'a> {
    pub tally: &'a Tally,
    pub symbols: &'a Symbols,
    pub range: TimeRange,
    /// Threads or goroutines that exist at some time in the range.
    pub threads: u64,
    /// Has the usage of each thread within the range.
    pub tracks: &'a TrackList,
}

/// One entry of `spans` in `summary --json`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct SpanTotals {
    pub count: u64,
    pub total_ns: Nanos,
    pub max_ns: Nanos,
    pub unfinished: u64,
}

impl SpanTotals {
    pub fn add(&mut self, stats: &Stats) {
        self.count += stats.count();
        self.total_ns = self.total_ns.saturating_add(stats.total());
        self.max_ns = self.max_ns.max(stats.max());
        self.unfinished += stats.unfinished();
    }
}

impl Totals<'_> {
    pub fn usage(&self) -> impl Iterator<Item = (Track, Usage)> {
        self.tracks.iter(Track::ALL).map(|info| (info.track, info.usage))
    }

    pub fn of_kind(&self, kind: Kind) -> SpanTotals {
        let mut sum = SpanTotals::default();
        self.tally.of_kinds(|other| other == kind).for_each(|(_, stats)| sum.add(&stats));
        sum
    }

    pub fn by_name(&self, kinds: &[Kind]) -> ByName<'_> {
        let (tally, texts) = (self.tally, self.symbols.texts());
        let mut keys = tally.keys(|kind| kinds.contains(&kind));
        keys.par_sort_unstable_by(|one, other| texts.get(one.label).cmp(texts.get(other.label)));
        ByName { tally, texts, keys }
    }
}

/// Serialises as [`SpanTotals`] by name, in order. They are summed on the way out, since there may
/// be a million names.
pub struct ByName<'a> {
    tally: &'a Tally,
    texts: Texts,
    keys: Vec<Key>,
}

impl ByName<'_> {
    pub fn iter(&self) -> impl Iterator<Item = (&str, SpanTotals)> {
        self.keys.chunk_by(|one, other| one.label == other.label).map(|same| {
            let mut sum = SpanTotals::default();
            same.iter().filter_map(|&key| self.tally.get(key)).for_each(|stats| sum.add(&stats));
            (self.texts.get(same[0].label), sum)
        })
    }
}

impl serde::Serialize for ByName<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

/// A figure that only some formats have, or a group of such.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Metric {
    /// A count, or nanoseconds if its name ends in `_ns`.
    Number(u64),
    Spans(SpanTotals),
    Group(Metrics),
}

impl From<u64> for Metric {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl From<SpanTotals> for Metric {
    fn from(totals: SpanTotals) -> Self {
        Self::Spans(totals)
    }
}

impl From<Metrics> for Metric {
    fn from(group: Metrics) -> Self {
        Self::Group(group)
    }
}

/// Figures by name, in the order that they are shown in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metrics(Vec<(String, Metric)>);

impl Metrics {
    pub fn with(mut self, name: &str, metric: impl Into<Metric>) -> Self {
        self.0.push((name.into(), metric.into()));
        self
    }

    pub fn get(&self, wanted: &str) -> Option<&Metric> {
        self.0.iter().find(|(name, _)| name == wanted).map(|(_, metric)| metric)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Metric)> {
        self.0.iter().map(|(name, metric)| (name.as_str(), metric))
    }

    /// Adds those of `other` whose names are new.
    pub fn or(mut self, mut other: Self) -> Self {
        other.0.retain(|(name, _)| self.get(name).is_none());
        self.0.append(&mut other.0);
        self
    }
}

impl<N: ToString, M: Into<Metric>> FromIterator<(N, M)> for Metrics {
    fn from_iter<I: IntoIterator<Item = (N, M)>>(named: I) -> Self {
        Self(named.into_iter().map(|(name, metric)| (name.to_string(), metric.into())).collect())
    }
}

impl serde::Serialize for Metrics {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
