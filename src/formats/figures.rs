//! The figures of a range, from which a format writes its own part of the summary.

use std::sync::Arc;

use rayon::prelude::*;

use crate::model::{Kind, Nanos, Stats, Symbols, Tally};

pub struct Figures<'a> {
    pub tally: &'a Tally,
    pub symbols: &'a Symbols,
    /// Threads or goroutines that exist at some time in the range.
    pub threads: u64,
}

/// One entry of `spans` in `summary --json`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct SpanFigures {
    pub count: u64,
    pub total_ns: Nanos,
    pub max_ns: Nanos,
    pub unfinished: u64,
}

impl SpanFigures {
    fn add(&mut self, stats: &Stats) {
        self.count += stats.count();
        self.total_ns = self.total_ns.saturating_add(stats.total());
        self.max_ns = self.max_ns.max(stats.max());
        self.unfinished += stats.unfinished();
    }
}

impl Figures<'_> {
    fn stats(&self, kind: Kind) -> impl Iterator<Item = (crate::model::Key, &Stats)> {
        self.tally.iter().filter(move |(key, _)| key.kind == kind)
    }

    pub fn of_kind(&self, kind: Kind) -> SpanFigures {
        let mut sum = SpanFigures::default();
        self.stats(kind).for_each(|(_, stats)| sum.add(stats));
        sum
    }

    pub fn by_name(&self, kind: Kind) -> ByName<'_> {
        let mut named: Vec<_> =
            self.stats(kind).map(|(key, stats)| (self.symbols.text(key.label), stats)).collect();
        named.par_sort_unstable_by(|one, other| one.0.cmp(&other.0));
        ByName(named)
    }
}

/// Serialises as [`SpanFigures`] by name, in order. They are summed on the way out, since there may
/// be a million names.
pub struct ByName<'a>(Vec<(Arc<str>, &'a Stats)>);

impl serde::Serialize for ByName<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.chunk_by(|one, other| one.0 == other.0).map(|same| {
            let mut sum = SpanFigures::default();
            same.iter().for_each(|(_, stats)| sum.add(stats));
            (&*same[0].0, sum)
        }))
    }
}
