//! What every rule works with: the range in question, and what is usual in the trace.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::engine::Trace;
use crate::model::{
    Flags, Key, Kind, Label, Nanos, Progress, Result, Span, StackId, Stats, Tally, TimeRange, Track,
    TrackClass,
};

/// With fewer spans than this, a key has no normal of its own.
pub const COMMON: u64 = 10;

pub struct Case<'a> {
    pub trace: &'a Trace,
    pub range: TimeRange,
    /// Of `range`.
    pub tally: Arc<Tally>,
    group_lives: OnceCell<FxHashMap<Label, f64>>,
}

/// The median length, if there are enough to tell.
pub fn usual(stats: &Stats) -> Option<Nanos> {
    (stats.count() >= COMMON).then(|| stats.quantile(0.5))
}

/// The longest of a key's spans whose beginning is in the trace.
pub fn longest_begun(stats: &Stats) -> impl Iterator<Item = &Span> {
    stats.worst().iter().filter(|span| !span.flags.contains(Flags::MISSING_START))
}

/// The same choice among equals on every run.
pub fn by_length(span: &Span) -> (Reverse<Nanos>, Nanos, Track) {
    (Reverse(span.duration()), span.start, span.track)
}

impl<'a> Case<'a> {
    pub fn new(trace: &'a Trace, range: TimeRange, progress: &Progress) -> Result<Self> {
        let tally = if range.covers(trace.covered) {
            Arc::clone(&trace.tally)
        } else {
            trace.totals(range, progress)?.tally
        };
        Ok(Self { trace, range: range.intersection(trace.covered), tally, group_lives: OnceCell::new() })
    }

    /// Each key of these kinds in the range, with its figures there and in the whole trace.
    pub fn keys(&self, kinds: &[Kind]) -> impl Iterator<Item = (Key, &Stats, &Stats)> {
        let wanted = self.tally.iter().filter(|(key, _)| kinds.contains(&key.kind));
        wanted.map(|(key, stats)| (key, stats, self.trace.tally.get(key).unwrap_or(stats)))
    }

    pub fn processors(&self) -> f64 {
        self.trace.processors.len().max(1) as f64
    }

    /// Whether something lasts so nearly all of the trace that it is no departure from it.
    pub fn is_throughout(&self, range: TimeRange) -> bool {
        range.duration() as f64 >= 0.92 * self.trace.covered.duration() as f64
    }

    /// Whether `time` in spans of these kinds may be only that of spans whose ends a damaged file lost.
    pub fn is_damage(&self, kinds: &[Kind], time: f64) -> bool {
        let cut = self.keys(kinds).map(|(_, stats, _)| stats.unfinished_total() as f64);
        !self.trace.warnings.is_empty() && cut.sum::<f64>() >= time / 2.0
    }

    pub fn group(&self, track: Track) -> Label {
        self.trace.tracks.facts(track).group
    }

    pub fn is_long_lived(&self, track: Track) -> bool {
        self.trace.tracks.facts(track).lifetime.duration() >= self.trace.covered.duration() / 2
    }

    /// The share of their lives that threads like `track` spend in spans of `stats`, when those from
    /// `floor` up are left out of both.
    pub fn share_of_life(&self, track: Track, stats: &Stats, floor: Nanos) -> f64 {
        let lives = self.group_lives.get_or_init(|| {
            let mut lives = FxHashMap::default();
            for (_, facts) in self.trace.tracks.of_class(TrackClass::Thread) {
                *lives.entry(facts.group).or_default() += facts.lifetime.duration() as f64;
            }
            lives
        });
        let buckets = stats.buckets();
        let long = buckets.iter().filter(|bucket| bucket.least >= floor);
        let long: f64 = long.map(|bucket| bucket.least as f64 * bucket.count as f64).sum();
        let life = lives.get(&self.group(track)).copied().unwrap_or_default();
        (stats.time() as f64 - long) / (life - long).max(1.0)
    }

    /// Whether a thread is in the very function that it started with, as one that waits for work is.
    pub fn is_in_main_loop(&self, stack: StackId) -> bool {
        let frames = self.trace.symbols().frames(stack);
        frames.iter().filter(|frame| frame.role.is_user_code()).count() <= 1
    }

    /// The reason for a wait and the function that it is in, in lower case.
    pub fn waited_on(&self, key: Key) -> String {
        let symbols = self.trace.symbols();
        let innermost = symbols.frames(key.stack).first().copied().unwrap_or_default();
        format!("{} {}", symbols.text(key.label), symbols.text(innermost.function)).to_lowercase()
    }
}
