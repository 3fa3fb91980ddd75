//! Durations counted in buckets that are at most 1/32 as wide as the values in them, so that the
//! middle of a bucket is within 1.6% of each.

use smallvec::SmallVec;

use super::Nanos;

const STEPS_PER_OCTAVE_LOG2: u32 = 5;
const BUCKET_SHIFT: u32 = f64::MANTISSA_DIGITS - 1 - STEPS_PER_OCTAVE_LOG2;
const BUCKET_OF_A_HALF: u64 = 0.5f64.to_bits() >> BUCKET_SHIFT;
/// Up to this many values are listed one by one: most names in a trace are rare.
const MAX_LISTED: usize = 32;
/// The count that is carried out of a counter in `dense` when it overflows.
const CARRY: u64 = 1 << u16::BITS;

/// A histogram of durations. Its counters are 16 bits wide, so that thousands of histograms fit in the
/// processor's cache.
#[derive(Clone, Debug, Default)]
#[repr(C)]
pub struct Histogram {
    /// The low bits of the counts for the buckets from `first` on.
    dense: Vec<u16>,
    first: usize,
    /// The bucket of each value while `dense` is empty; after that, of each carry out of `dense`.
    listed: SmallVec<[u16; 8]>,
}

/// How many durations lie from `least` to `greatest`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bucket {
    pub least: Nanos,
    pub greatest: Nanos,
    pub count: u64,
}

impl Bucket {
    /// The bucket of a single value.
    pub fn of(value: Nanos) -> Self {
        Self::numbered(bucket_of(value), 1)
    }

    fn numbered(bucket: usize, count: u64) -> Self {
        Self { least: least_in(bucket), greatest: least_in(bucket + 1) - 1, count }
    }
}

/// The bucket is the exponent and the top mantissa bits of the value as a float, which is cheaper to compute
/// than a bit scan.
#[inline]
fn bucket_of(value: Nanos) -> usize {
    ((value as f64).to_bits() >> BUCKET_SHIFT).saturating_sub(BUCKET_OF_A_HALF) as usize
}

fn least_in(bucket: usize) -> Nanos {
    let least = f64::from_bits((bucket as u64 + BUCKET_OF_A_HALF) << BUCKET_SHIFT);
    if bucket == 0 { 0 } else { least.ceil() as Nanos }
}

impl Histogram {
    /// Counts a value, which must be from zero to [`MAX_TIME`](super::MAX_TIME).
    #[inline]
    pub fn add(&mut self, value: Nanos) {
        if !self.try_add(value) {
            self.add_to_bucket(bucket_of(value), 1);
        }
    }

    /// The fast path of [`add`](Self::add). It changes nothing and returns false if the bucket has no counter
    /// yet, or the counter would overflow.
    #[inline(always)]
    pub fn try_add(&mut self, value: Nanos) -> bool {
        let count = self.dense.get_mut(bucket_of(value).wrapping_sub(self.first));
        count.and_then(|count| count.checked_add(1).map(|more| *count = more)).is_some()
    }

    pub fn merge(&mut self, other: &Self) {
        other.counts().for_each(|(bucket, count)| self.add_to_bucket(bucket, count));
    }

    /// The buckets that hold anything, shortest first.
    pub fn buckets(&self) -> Vec<Bucket> {
        let mut counts: Vec<_> = self.counts().collect();
        counts.sort_by_key(|&(bucket, _)| bucket);
        let bucket =
            |same: &[(usize, u64)]| Bucket::numbered(same[0].0, same.iter().map(|(_, count)| count).sum());
        counts.chunk_by(|one, other| one.0 == other.0).map(bucket).collect()
    }

    /// Estimates the value that this share of all values are at or below. It is zero if there are none.
    pub fn quantile(&self, share: f64) -> Nanos {
        let buckets = self.buckets();
        let rank = (buckets.iter().map(|bucket| bucket.count).sum::<u64>() as f64 * share).ceil() as u64;
        let mut cumulative = 0;
        let containing = buckets.iter().find(|bucket| {
            cumulative += bucket.count;
            cumulative >= rank
        });
        containing.map_or(0, |bucket| bucket.least.midpoint(bucket.greatest))
    }

    /// Each bucket with a count. A bucket may come several times, and its counts then add up.
    fn counts(&self) -> impl Iterator<Item = (usize, u64)> {
        let weight = if self.dense.is_empty() { 1 } else { CARRY };
        let dense = (self.first..).zip(self.dense.iter().map(|&count| count.into()));
        dense
            .filter(|&(_, count)| count > 0)
            .chain(self.listed.iter().map(move |&bucket| (bucket.into(), weight)))
    }

    #[inline(never)]
    fn add_to_bucket(&mut self, bucket: usize, count: u64) {
        if self.dense.is_empty() {
            if self.listed.len() as u64 + count <= MAX_LISTED as u64 {
                self.listed.extend((0..count).map(|_| bucket as u16));
                return;
            }
            let listed = std::mem::take(&mut self.listed);
            let buckets = || listed.iter().map(|&listed| usize::from(listed));
            self.first = buckets().fold(bucket, usize::min);
            self.dense = vec![0; buckets().fold(bucket, usize::max) - self.first + 1];
            buckets().for_each(|listed| self.dense[listed - self.first] += 1);
        }
        if bucket < self.first {
            self.dense.splice(..0, (bucket..self.first).map(|_| 0));
            self.first = bucket;
        }
        let index = bucket - self.first;
        self.dense.resize(self.dense.len().max(index + 1), 0);
        let sum = u64::from(self.dense[index]) + count;
        self.dense[index] = sum as u16;
        self.listed.extend((0..sum / CARRY).map(|_| bucket as u16));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn counts_outgrow_the_small_counters() {
        let mut histogram = Histogram::default();
        (0..300_000).for_each(|n| histogram.add(if n % 3 == 0 { 5 } else { 9 }));
        histogram.merge(&histogram.clone());
        let counts: Vec<_> = histogram.buckets().iter().map(|bucket| (bucket.least, bucket.count)).collect();
        assert_eq!(counts, [(5, 200_000), (9, 400_000)]);
    }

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
