//! A quantity over time, from the overview, and the stretches in which it is high.

use super::draft::{COSTLY, NOTICEABLE};
use super::episodes::Episode;
use crate::engine::{Activity, Series};
use crate::model::{Nanos, TimeRange};

/// For each cell of time, how many spans were open on average.
pub struct Levels(Vec<(TimeRange, f64)>);

impl Levels {
    /// The sum of several series.
    pub fn of(activity: &Activity, series: &[Series]) -> Self {
        let all: Vec<Vec<i64>> = series.iter().map(|&series| activity.series(series)).collect();
        let level = |cell: usize| {
            let range = activity.cell_range(cell);
            (range, all.iter().map(|times| times[cell] as f64).sum::<f64>() / range.duration().max(1) as f64)
        };
        Self((0..activity.cell_count()).map(level).collect())
    }

    /// Combines two levels of one trace, cell by cell.
    pub fn zip(mut self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        self.0.iter_mut().zip(&other.0).for_each(|((_, ours), (_, theirs))| *ours = combine(*ours, *theirs));
        self
    }

    /// Averaged over about `width`, for what comes in pulses.
    pub fn smoothed(&self, width: Nanos) -> Self {
        let cell_width = self.0.iter().take(2).map(|(range, _)| range.duration()).max().unwrap_or(0);
        let reach = (width / 2 / cell_width.max(1)).min(64) as usize;
        let level = |(cell, (range, _)): (usize, &(TimeRange, f64))| {
            let near = &self.0[cell.saturating_sub(reach)..self.0.len().min(cell + reach + 1)];
            (*range, near.iter().map(|(_, level)| level).sum::<f64>() / near.len() as f64)
        };
        Self(self.0.iter().enumerate().map(level).collect())
    }

    pub fn quantile(&self, share: f64) -> f64 {
        let mut levels: Vec<f64> = self.0.iter().map(|(_, level)| *level).collect();
        let rank = ((levels.len() - 1) as f64 * share) as usize;
        *levels.select_nth_unstable_by(rank, f64::total_cmp).1
    }

    pub fn mean(&self, range: TimeRange) -> f64 {
        self.sum(range) / range.duration().max(1) as f64
    }

    /// The mean of all the rest.
    pub fn mean_outside(&self, range: TimeRange) -> f64 {
        let all = self.0.iter().fold(range, |all, (cell, _)| all.union(*cell));
        (self.sum(all) - self.sum(range)).max(0.0) / (all.duration() - range.duration()).max(1) as f64
    }

    /// Where the level is three times its normal plus `margin`, for long enough to notice. Normal is
    /// the median or, should the trouble last most of the trace, the calmest part.
    pub fn surges(&self, margin: f64, within: TimeRange) -> Vec<Episode> {
        let above = |share| {
            let mut episodes = self.above(3.0 * self.quantile(share) + margin);
            episodes
                .retain(|episode| episode.range.duration() >= NOTICEABLE && episode.range.overlaps(within));
            episodes
        };
        let over_median = above(0.5);
        if over_median.iter().any(|episode| episode.range.duration() >= COSTLY) {
            over_median
        } else {
            above(0.05)
        }
    }

    /// Stretches that begin and end above `threshold`, and bridge a dip if what follows makes up for it.
    pub fn above(&self, threshold: f64) -> Vec<Episode> {
        let mut episodes = Vec::new();
        let mut next = 0;
        while let Some(first) = (next..self.0.len()).find(|&cell| self.0[cell].1 > threshold) {
            let (mut score, mut best, mut last) = (0, 0, first);
            for cell in first..self.0.len() {
                score += if self.0[cell].1 > threshold { 1 } else { -1 };
                if score < 0 {
                    break;
                }
                if score > best {
                    (best, last) = (score, cell);
                }
            }
            let range = self.0[first].0.union(self.0[last].0);
            let weight =
                self.0[first..=last].iter().map(|(cell, level)| cell.duration() as f64 * level).sum();
            episodes.push(Episode { range, weight });
            next = last + 1;
        }
        episodes
    }

    /// `range` without the cells at its ends that are not above `threshold`, such as smoothing adds.
    pub fn trimmed(&self, range: TimeRange, threshold: f64) -> TimeRange {
        let high = self.0.iter().filter(|(cell, level)| range.covers(*cell) && *level > threshold);
        high.fold(TimeRange::EMPTY, |all, (cell, _)| all.union(*cell))
    }

    /// The time in spans over a range.
    pub fn sum(&self, range: TimeRange) -> f64 {
        self.0.iter().map(|(cell, level)| cell.intersection(range).duration() as f64 * level).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::super::draft::MILLISECOND;
    use super::*;

    /// One cell a millisecond, for a second.
    fn surges(level: impl Fn(i64) -> f64) -> Vec<(i64, i64)> {
        let cell = |at: i64| (TimeRange::new(at * MILLISECOND, (at + 1) * MILLISECOND), level(at));
        let episodes = Levels((0..1000).map(cell).collect()).surges(1.0, TimeRange::ALL);
        episodes
            .iter()
            .map(|episode| (episode.range.start / MILLISECOND, episode.range.end / MILLISECOND))
            .collect()
    }

    #[test]
    fn a_surge_bridges_a_dip_and_leaves_out_a_spike() {
        let level = |at| if matches!(at, 100..102 | 400..450 | 460..500) { 9.0 } else { 1.0 };
        assert_eq!(surges(level), [(400, 500)]);
    }

    #[test]
    fn trouble_may_last_most_of_the_trace_but_not_all() {
        assert_eq!(surges(|at| if at < 150 { 0.2 } else { 8.0 }), [(150, 1000)]);
        assert_eq!(surges(|_| 8.0), []);
    }
}
