//! Stretches of trouble, and trouble that comes back.

use rustc_hash::FxHashSet;

use super::case::{Case, by_length};
use super::finding::{Draft, MILLISECOND};
use crate::analysis::when;
use crate::model::{Nanos, Span, TimeRange, Track};

/// Spans this close together are always one episode.
const SMALL_GAP: Nanos = 10 * MILLISECOND;
/// From this many on, like episodes are one repeating fault, whose range takes them all in.
const REPEATING: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Episode {
    pub range: TimeRange,
    /// Time lost in it, summed over threads.
    pub weight: f64,
}

/// The worst episode, and those like it.
pub struct Recurrence {
    pub worst: Episode,
    /// What a finding covers.
    pub range: TimeRange,
    /// In the order given, with the worst among them.
    alike: Vec<TimeRange>,
}

impl Recurrence {
    pub fn of(episodes: &[Episode]) -> Option<Self> {
        let worst = *episodes.iter().max_by(|a, b| a.weight.total_cmp(&b.weight))?;
        let is_alike = |other: &&Episode| {
            other.range.duration() >= worst.range.duration() / 3 && other.weight >= worst.weight / 10.0
        };
        let alike: Vec<TimeRange> = episodes.iter().filter(is_alike).map(|episode| episode.range).collect();
        let all = alike.iter().fold(worst.range, |union, range| union.union(*range));
        let is_one_fault = alike.len() >= REPEATING || 2 * lasted(&alike) >= all.duration();
        Some(Self { worst, range: if is_one_fault { all } else { worst.range }, alike })
    }

    pub fn repeats(&self) -> bool {
        self.alike.len() >= REPEATING
    }

    /// Whether it lasts all of the trace, or comes back from its start to its end.
    pub fn is_throughout(&self, case: &Case) -> bool {
        let period = if self.repeats() { self.range.duration() / (self.alike.len() as Nanos - 1) } else { 0 };
        case.is_throughout(self.range.padded(period / 2).intersection(case.trace.covered))
    }

    /// Adds to a draft about the worst episode how often it happened.
    pub fn tell(&self, draft: &mut Draft) {
        draft.finding.range = self.range;
        draft.others = self.alike.iter().copied().filter(|range| *range != self.worst.range).collect();
        if self.range != self.worst.range {
            draft.finding.cost = lasted(&self.alike);
        }
        if self.repeats() {
            draft.finding.title += &format!(" (the worst of {} times)", self.alike.len());
        } else if let Some(other) = draft.others.first() {
            let at = |range: &TimeRange| when::exact(range.start / MILLISECOND * MILLISECOND);
            draft.detail(format!(
                "That was at {}; it also happened at {}.",
                at(&self.worst.range),
                at(other)
            ));
        }
    }
}

fn lasted(ranges: &[TimeRange]) -> Nanos {
    ranges.iter().map(|range| range.duration()).sum()
}

/// Whether the gap between two stretches is small beside them both.
fn runs_on(first: TimeRange, second: TimeRange) -> bool {
    let (a, b) = (first.duration(), second.duration());
    second.start - first.end <= SMALL_GAP.max(((a + b) / 4).min(4 * a.min(b)))
}

/// Slow spans that overlap or follow closely on one another.
pub struct Crowd {
    pub recurrence: Recurrence,
    /// Those of the worst episode, longest first.
    pub spans: Vec<Span>,
}

impl Crowd {
    pub fn of(spans: impl Iterator<Item = Span>) -> Option<Self> {
        let mut spans: Vec<Span> = spans.collect();
        spans.sort_unstable();
        spans.dedup();
        let mut episodes = Vec::<Episode>::new();
        for span in &spans {
            let mut next = Episode { range: span.range(), weight: span.duration() as f64 };
            while let Some(last) = episodes.pop_if(|last| runs_on(last.range, next.range)) {
                next = Episode { range: last.range.union(next.range), weight: last.weight + next.weight };
            }
            episodes.push(next);
        }
        let recurrence = Recurrence::of(&episodes)?;
        spans.retain(|span| recurrence.worst.range.covers(span.range()));
        spans.sort_by_key(by_length);
        Some(Self { recurrence, spans })
    }

    /// Of the worst episode.
    pub fn range(&self) -> TimeRange {
        self.recurrence.worst.range
    }

    pub fn longest(&self) -> Span {
        self.spans[0]
    }

    /// Each once, by their longest span.
    pub fn tracks(&self) -> Vec<Track> {
        let mut seen = FxHashSet::default();
        self.spans.iter().map(|span| span.track).filter(|&track| seen.insert(track)).collect()
    }

    /// How many spans were open on average.
    pub fn depth(&self) -> f64 {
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
        Crowd::of((1..).zip(waits).map(wait)).unwrap()
    }

    fn milliseconds(range: TimeRange) -> (i64, i64) {
        (range.start / MILLISECOND, range.end / MILLISECOND)
    }

    #[test]
    fn a_small_episode_elsewhere_does_not_widen_the_range() {
        let crowd = crowd(&[(100, 120), (1000, 1300), (1100, 1301), (2000, 2250)]);
        assert_eq!((milliseconds(crowd.recurrence.range), crowd.tracks().len()), ((1000, 1301), 2));
        assert_eq!(crowd.recurrence.alike.last().copied().map(milliseconds), Some((2000, 2250)));
    }

    #[test]
    fn a_fault_that_repeats_covers_every_time() {
        let crowd = crowd(&[(100, 150), (400, 460), (700, 750), (2000, 2005)]);
        assert_eq!(milliseconds(crowd.range()), (400, 460));
        assert_eq!((milliseconds(crowd.recurrence.range), crowd.recurrence.alike.len()), ((100, 750), 3));
    }
}
