//! What every rule works with: the range in question, the places where threads wait, and what is usual.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::Arc;

use super::baseline::Baseline;
use super::levels::Levels;
use crate::analysis::requests::{Places, is_runtime_only};
use crate::analysis::why::has_waker;
use crate::analysis::words;
use crate::engine::{Series, Trace};
use crate::model::{Key, Kind, Nanos, Progress, Result, Span, Stats, Tally, TimeRange, Track, TrackClass};
use crate::spill::TrackList;

/// With fewer spans than this, a key has no usual length.
pub const COMMON: u64 = 10;
/// Something that lasts this share of the trace goes on throughout it.
const THROUGHOUT: f64 = 0.9;

pub struct Context<'a> {
    /// The one input that is being judged.
    pub trace: &'a Trace,
    /// All inputs.
    pub whole: &'a Trace,
    pub range: TimeRange,
    /// The sums of `range`.
    pub tally: Arc<Tally>,
    pub usage: Arc<TrackList>,
    pub places: Places,
    pub baseline: Option<&'a Baseline>,
    pub progress: &'a Progress,
}

/// The median length, if there are enough spans to tell.
pub fn usual(stats: &Stats) -> Option<Nanos> {
    (stats.count() >= COMMON).then(|| stats.quantile(0.5))
}

/// Sorts the longest first, with the same choice among equals on every run.
pub fn by_length(span: &Span) -> (Reverse<Nanos>, Nanos, Track) {
    (Reverse(span.duration()), span.start, span.track)
}

/// For how long a span lies in a range.
pub fn time_in(span: &Span, range: TimeRange) -> Nanos {
    span.range().intersection(range).duration()
}

/// A sum of times that cannot overflow, however damaged the trace.
pub fn total(times: impl IntoIterator<Item = Nanos>) -> Nanos {
    times.into_iter().fold(0, Nanos::saturating_add)
}

impl<'a> Context<'a> {
    pub fn new(
        trace: &'a Trace,
        range: TimeRange,
        baseline: Option<&'a Baseline>,
        progress: &'a Progress,
    ) -> Result<Self> {
        let is_whole = range.covers(trace.covered);
        let (tally, usage) = match is_whole {
            true => (Arc::clone(&trace.tally), Arc::clone(&trace.tracks.list)),
            false => trace.totals(range, progress).map(|totals| (totals.tally, totals.usage))?,
        };
        let (range, places) = (range.intersection(trace.covered), Places::of(trace));
        Ok(Self { trace, whole: trace, range, tally, usage, places, baseline, progress })
    }

    /// Each key of this kind in the range, with its figures there.
    pub fn keys(&self, kind: Kind) -> impl Iterator<Item = (Key, Cow<'_, Stats>)> {
        self.tally.of_kinds(move |other| other == kind)
    }

    /// The longest few spans of each key of this kind in the range.
    pub fn longest(&self, kind: Kind) -> impl Iterator<Item = Span> {
        self.tally.longest(move |other| other == kind)
    }

    /// A thread's time on a processor in the range.
    pub fn run_time(&self, track: Track) -> Nanos {
        self.usage.get(track).map_or(0, |info| info.usage.running.total())
    }

    /// The usual length of spans with the same kind, label and stack.
    pub fn usual(&self, span: &Span) -> Option<Nanos> {
        self.trace.tally.get(Key::of(span)).and_then(|stats| usual(&stats))
    }

    /// How many spans of this kind were open, over time.
    pub fn level(&self, kind: Kind) -> Levels {
        Levels::of(&self.trace.activity, &[Series::Of(kind)])
    }

    /// Where the trace does not number them, as many as were ever seen in use.
    pub fn processors(&self) -> f64 {
        match self.trace.processors.len() {
            0 => self.level(Kind::Running).quantile(0.99).round().max(1.0),
            known => known as f64,
        }
    }

    /// Whether the threads are scheduled inside the process. They then seem to run, or to be ready, while
    /// the host keeps the whole process from running.
    pub fn has_own_scheduler(&self) -> bool {
        self.trace.tracks.has(TrackClass::Carrier)
    }

    pub fn is_throughout(&self, range: TimeRange) -> bool {
        let covered = self.trace.covered;
        range.intersection(covered).duration() as f64 >= THROUGHOUT * covered.duration() as f64
    }

    /// Whether `time` in spans of this kind may be only that of spans whose ends a damaged file lost.
    pub fn is_damage(&self, kind: Kind, time: f64) -> bool {
        let unfinished = self.keys(kind).map(|(_, stats)| stats.unfinished_total() as f64);
        !self.trace.warnings.is_empty() && unfinished.sum::<f64>() >= time / 2.0
    }

    /// Whether one of the program's threads ended a wait, and not a timer or the runtime.
    pub fn was_woken(&self, wait: &Span) -> bool {
        has_waker(wait) && !is_runtime_only(self.trace, self.trace.tracks.facts(wait.peer).stack)
    }

    pub fn who(&self, track: Track) -> String {
        words::who(self.trace, track)
    }

    /// `6 goroutines`.
    pub fn threads(&self, number: usize) -> String {
        words::counted(number as u64, self.trace.meta().vocabulary.thread)
    }
}
