//! How a row's durations are spread, for a histogram on the screen.

use crate::model::{Nanos, Stats};

/// Durations in equal steps of their logarithm.
#[derive(Clone, Debug, PartialEq)]
pub struct Spread {
    pub least: Nanos,
    pub greatest: Nanos,
    /// How many fall in each step. A bucket that covers several is shared out among them.
    pub steps: Vec<f64>,
}

impl Spread {
    /// `None` if no span finished.
    pub fn new(stats: &Stats, steps: usize) -> Option<Self> {
        let buckets = stats.buckets();
        let (least, greatest) = (buckets.first()?.least, buckets.last()?.greatest + 1);
        // Spans of nearly one length would otherwise fill the whole width.
        let least = least.min(greatest / 4);
        let mut spread = Self { least, greatest, steps: vec![0.0; steps.max(1)] };
        for bucket in buckets {
            let covered = spread.step_of(bucket.least)..=spread.step_of(bucket.greatest);
            let share = bucket.count as f64 / covered.clone().count() as f64;
            spread.steps[covered].iter_mut().for_each(|step| *step += share);
        }
        Some(spread)
    }

    pub fn step_of(&self, duration: Nanos) -> usize {
        let log = |duration: Nanos| (duration as f64).ln_1p();
        let share = (log(duration) - log(self.least)) / (log(self.greatest) - log(self.least));
        ((share * self.steps.len() as f64) as usize).min(self.steps.len() - 1)
    }
}
