//! Durations counted in buckets that are at most 1/32 as wide as the values in them, so that the
//! middle of a bucket is within 1.6% of each.

use smallvec::SmallVec;

use super::Nanos;

const STEPS_PER_OCTAVE_LOG2: u32 = 5;
/// Up to this many values are listed one by one: most names in a trace are rare.
const MOST_LISTED: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Histogram {
    listed: SmallVec<[u16; 8]>,
    /// Counts for the buckets from `first` on.
    dense: Vec<u64>,
    first: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bucket {
    pub least: Nanos,
    pub greatest: Nanos,
    pub count: u64,
}

#[inline]
fn bucket_of(value: Nanos) -> usize {
    let shift = (value as u64 | 1 << STEPS_PER_OCTAVE_LOG2).ilog2() - STEPS_PER_OCTAVE_LOG2;
    ((shift as usize) << STEPS_PER_OCTAVE_LOG2) + (value as u64 >> shift) as usize
}

fn least_in(bucket: usize) -> Nanos {
    let shift = (bucket >> STEPS_PER_OCTAVE_LOG2).saturating_sub(1);
    ((bucket - (shift << STEPS_PER_OCTAVE_LOG2)) as Nanos) << shift
}

impl Histogram {
    /// `value` is from zero to [`MAX_TIME`](super::MAX_TIME).
    #[inline]
    pub fn add(&mut self, value: Nanos) {
        let bucket = bucket_of(value);
        match self.dense.get_mut(bucket.wrapping_sub(self.first)) {
            Some(count) => *count += 1,
            None => self.add_to_bucket(bucket, 1),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for &bucket in &other.listed {
            self.add_to_bucket(bucket.into(), 1);
        }
        for (bucket, &count) in (other.first..).zip(&other.dense).filter(|(_, count)| **count > 0) {
            self.add_to_bucket(bucket, count);
        }
    }

    /// Those that hold anything, shortest first.
    pub fn buckets(&self) -> Vec<Bucket> {
        let mut listed = self.listed.clone();
        listed.sort_unstable();
        let listed = listed.chunk_by(|a, b| a == b).map(|run| (run[0].into(), run.len() as u64));
        let dense = (self.first..).zip(self.dense.iter().copied()).filter(|&(_, count)| count > 0);
        let bucket = |(at, count)| Bucket { least: least_in(at), greatest: least_in(at + 1) - 1, count };
        listed.chain(dense).map(bucket).collect()
    }

    /// The least value that at least this share of all are no greater than. Zero when empty.
    pub fn quantile(&self, share: f64) -> Nanos {
        let buckets = self.buckets();
        let rank = (buckets.iter().map(|bucket| bucket.count).sum::<u64>() as f64 * share).ceil() as u64;
        let mut passed = 0;
        let holder = buckets.iter().find(|bucket| {
            passed += bucket.count;
            passed >= rank
        });
        holder.map_or(0, |bucket| bucket.least.midpoint(bucket.greatest))
    }

    #[inline(never)]
    fn add_to_bucket(&mut self, bucket: usize, count: u64) {
        if self.dense.is_empty() {
            if self.listed.len() as u64 + count <= MOST_LISTED as u64 {
                self.listed.extend((0..count).map(|_| bucket as u16));
                return;
            }
            (self.first, self.dense) = (bucket, vec![0]);
            for listed in std::mem::take(&mut self.listed) {
                self.add_to_bucket(listed.into(), 1);
            }
        }
        if bucket < self.first {
            self.dense.splice(..0, (bucket..self.first).map(|_| 0));
            self.first = bucket;
        }
        let index = bucket - self.first;
        self.dense.resize(self.dense.len().max(index + 1), 0);
        self.dense[index] += count;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn quantiles_are_within_two_percent_however_it_was_merged(
            mut values in prop::collection::vec((0..60u32).prop_flat_map(|bits| 0..1i64 << bits), 1..300),
            split in 0..300usize,
            share in 0.01..1.0f64,
        ) {
            let (mut left, mut right) = (Histogram::default(), Histogram::default());
            for (index, &value) in values.iter().enumerate() {
                if index < split { left.add(value) } else { right.add(value) }
            }
            left.merge(&right);
            values.sort_unstable();
            let exact = values[(values.len() as f64 * share).ceil() as usize - 1];
            prop_assert!((left.quantile(share) - exact).abs() <= exact / 50);
        }
    }
}
