//! Sorting for lists that are short or seldom sorted. Each use of the standard sorts adds about 8 kB to the
//! binary. These share one, which sorts positions, and take two or three times as long.

use std::cmp::Ordering;

/// Stable sorts that add little code.
pub trait CompactSort<T> {
    fn compact_sort_by(&mut self, compare: impl FnMut(&T, &T) -> Ordering);

    fn compact_sort_by_key<K: Ord>(&mut self, mut key: impl FnMut(&T) -> K) {
        self.compact_sort_by(|one, other| key(one).cmp(&key(other)));
    }

    /// Makes each key only once.
    fn compact_sort_by_cached_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K);
}

impl<T> CompactSort<T> for [T] {
    fn compact_sort_by(&mut self, mut compare: impl FnMut(&T, &T) -> Ordering) {
        let sources = sorted_positions(self.len(), &mut |one, other| compare(&self[one], &self[other]));
        permute(sources, &mut |one, other| self.swap(one, other));
    }

    fn compact_sort_by_cached_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K) {
        let keys: Vec<K> = self.iter().map(key).collect();
        let sources = sorted_positions(self.len(), &mut |one, other| keys[one].cmp(&keys[other]));
        permute(sources, &mut |one, other| self.swap(one, other));
    }
}

#[inline(never)]
fn sorted_positions(count: usize, compare: &mut dyn FnMut(usize, usize) -> Ordering) -> Vec<usize> {
    let mut positions: Vec<usize> = (0..count).collect();
    positions.sort_by(|&one, &other| compare(one, other));
    positions
}

/// Brings the item at `sources[n]` to position `n`, one cycle at a time.
#[inline(never)]
pub fn permute(mut sources: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..sources.len() {
        let mut position = start;
        while sources[position] != start {
            let source = std::mem::replace(&mut sources[position], position);
            swap(position, source);
            position = source;
        }
        sources[position] = position;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_the_standard_stable_sort(items in prop::collection::vec((0..9u8, any::<u8>()), 0..60)) {
            let [mut expected, mut plain, mut cached] = std::array::from_fn(|_| items.clone());
            expected.sort_by_key(|item| item.0);
            plain.compact_sort_by_key(|item| item.0);
            cached.compact_sort_by_cached_key(|item| item.0);
            prop_assert_eq!((&plain, &cached), (&expected, &expected));
        }
    }
}
