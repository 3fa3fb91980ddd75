//! Stretches of trouble, and trouble that comes back.

use rustc_hash::FxHashSet;

use super::context::{Context, by_length, total};
use super::draft::{Draft, MILLISECOND};
use crate::model::{CompactSort, Nanos, Span, TimeRange, Track};
use crate::query::when;

/// Spans this close together are always one episode.
const SMALL_GAP: Nanos = 10 * MILLISECOND;
/// From this many on, like episodes are one repeating fault, whose range takes them all in.
const REPEATING: usize = 3;
/// An episode is like the worst if it has these shares of its length and of its weight.
const ALIKE: (f64, f64) = (0.33, 0.1);

/// One stretch of trouble.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Episode {
    pub range: TimeRange,
    /// The time lost in it, summed over threads.
    pub weight: f64,
}

/// The worst episode, and those like it.
#[derive(Clone)]
pub struct Recurrence {
    pub worst: Episode,
    /// What a finding covers.
    pub range: TimeRange,
    /// In order of time, with the worst among them.
    alike: Vec<Episode>,
}

impl Recurrence {
    /// The worst is one of those that overlap `within`.
    pub fn of(episodes: &[Episode], within: TimeRange) -> Option<Self> {
        let wanted = episodes.iter().filter(|episode| episode.range.overlaps(within));
        let worst = *wanted.max_by(|one, other| one.weight.total_cmp(&other.weight))?;
        let is_alike = |other: &&Episode| {
            other.range.duration() as f64 >= ALIKE.0 * worst.range.duration() as f64
                && other.weight >= ALIKE.1 * worst.weight
        };
        let alike: Vec<Episode> = episodes.iter().filter(is_alike).copied().collect();
        let all = alike.iter().fold(worst.range, |all, episode| all.union(episode.range));
        let lasted = total(alike.iter().map(|episode| episode.range.duration()));
        let is_one_fault = alike.len() >= REPEATING || lasted >= all.duration() / 2;
        Some(Self { worst, range: if is_one_fault { all } else { worst.range }, alike })
    }

    pub fn repeats(&self) -> bool {
        self.alike.len() >= REPEATING
    }

    /// The time lost in all the episodes that the range takes in.
    pub fn harm(&self) -> Nanos {
        let included = self.alike.iter().filter(|episode| self.range.covers(episode.range));
        included.map(|episode| episode.weight).sum::<f64>() as Nanos
    }

    /// Whether it lasts all of the trace, or comes back from its start to its end.
    pub fn is_throughout(&self, context: &Context) -> bool {
        let period = if self.repeats() { self.range.duration() / (self.alike.len() as Nanos - 1) } else { 0 };
        context.is_throughout(self.range.padded(period * 3 / 4))
    }

    /// How many times it happened.
    pub fn count(&self) -> usize {
        self.alike.len()
    }

    /// Whether it comes back again and again over most of the trace.
    pub fn is_scattered(&self, context: &Context) -> bool {
        self.alike.len() > REPEATING && self.range.duration() >= context.trace.covered.duration() / 2
    }

    /// Gives a draft about the worst episode the range and the harm of them all, and says how often it happened.
    pub fn apply(&self, draft: &mut Draft) {
        let others =
            self.alike.iter().map(|episode| episode.range).filter(|range| *range != self.worst.range);
        draft.episodes = [self.worst.range].into_iter().chain(others).collect();
        (draft.range, draft.harm) = (self.range, self.harm());
        let at = |range: TimeRange| when::exact(range.start / MILLISECOND * MILLISECOND);
        let worst = at(self.worst.range);
        match draft.episodes[..] {
            [_] => {}
            [_, other] => draft.detail(format!("That was at {worst}. It also happened at {}.", at(other))),
            _ => draft.detail(format!("It happened {} times, and was worst at {worst}.", self.alike.len())),
        }
    }
}

/// Joins episodes, in order of time, whose gap is small beside them both.
pub fn joined(episodes: impl IntoIterator<Item = Episode>) -> Vec<Episode> {
    let runs_on = |first: TimeRange, second: TimeRange| {
        let (one, other) = (first.duration(), second.duration());
        second.start - first.end <= SMALL_GAP.max(((one + other) / 4).min(4 * one.min(other)))
    };
    let mut joined = Vec::<Episode>::new();
    for mut next in episodes {
        while let Some(last) = joined.pop_if(|last| runs_on(last.range, next.range)) {
            next = Episode { range: last.range.union(next.range), weight: last.weight + next.weight };
        }
        joined.push(next);
    }
    joined
}

/// Slow spans that overlap or follow closely on one another.
pub struct Crowd {
    pub recurrence: Recurrence,
    /// Those of the worst episode, longest first.
    pub spans: Vec<Span>,
}

impl Crowd {
    /// The worst episode is one of those that overlap `within`.
    pub fn of(spans: impl Iterator<Item = Span>, within: TimeRange) -> Option<Self> {
        let mut spans: Vec<Span> = spans.collect();
        spans.sort_unstable();
        spans.dedup();
        let each = spans.iter().map(|span| Episode { range: span.range(), weight: span.duration() as f64 });
        let recurrence = Recurrence::of(&joined(each), within)?;
        spans.retain(|span| recurrence.worst.range.covers(span.range()));
        spans.compact_sort_by_key(by_length);
        Some(Self { recurrence, spans })
    }

    /// The range of the worst episode.
    pub fn range(&self) -> TimeRange {
        self.recurrence.worst.range
    }

    pub fn longest(&self) -> Span {
        self.spans[0]
    }

    /// Each once, in the order of their longest spans.
    pub fn tracks(&self) -> Vec<Track> {
        let mut seen = FxHashSet::default();
        self.spans.iter().map(|span| span.track).filter(|&track| seen.insert(track)).collect()
    }

    /// How many spans were open on average.
    pub fn mean_size(&self) -> f64 {
        self.recurrence.worst.weight / self.range().duration().max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kind;

    fn crowd(waits: &[(i64, i64)]) -> Crowd {
        let wait = |(id, &(start, end)): (u64, &(i64, i64))| Span {
            end: end * MILLISECOND,
            ..Span::at(Kind::WaitLock, Track::thread(id), start * MILLISECOND)
        };
        Crowd::of((1..).zip(waits).map(wait), TimeRange::ALL).unwrap()
    }

    fn milliseconds(range: TimeRange) -> (i64, i64) {
        (range.start / MILLISECOND, range.end / MILLISECOND)
    }

    #[test]
    fn a_small_episode_elsewhere_does_not_widen_the_range() {
        let crowd = crowd(&[(100, 120), (1000, 1300), (1100, 1301), (2000, 2250)]);
        assert_eq!((milliseconds(crowd.recurrence.range), crowd.tracks().len()), ((1000, 1301), 2));
    }

    #[test]
    fn a_fault_that_repeats_covers_every_time() {
        let crowd = crowd(&[(100, 150), (400, 460), (700, 750), (2000, 2005)]);
        assert_eq!(milliseconds(crowd.range()), (400, 460));
        assert_eq!(milliseconds(crowd.recurrence.range), (100, 750));
        assert_eq!(crowd.recurrence.harm(), 160 * MILLISECOND);
    }
}
