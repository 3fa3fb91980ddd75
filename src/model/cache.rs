//! A small direct-mapped cache, to put in front of a slower lookup in a hot loop.

use std::hash::Hash;

/// A key that can be hashed with one multiplication.
pub trait FastKey: Copy + Eq + Hash {
    /// The bits to hash. They must be cheap to compute, and should differ between most keys.
    fn bits(self) -> u64;
}

impl FastKey for u64 {
    #[inline(always)]
    fn bits(self) -> u64 {
        self
    }
}

impl<A: FastKey, B: FastKey> FastKey for (A, B) {
    #[inline(always)]
    fn bits(self) -> u64 {
        self.0.bits() ^ self.1.bits().rotate_left(32)
    }
}

/// Which of `N` slots a key belongs in. Fibonacci hashing spreads consecutive ids evenly.
#[inline(always)]
pub(super) fn slot_of<const N: usize>(key: impl FastKey) -> usize {
    const { assert!(N > 1 && N.is_power_of_two()) };
    (key.bits().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - N.ilog2())) as usize
}

/// Remembers up to `N` values. Each key has one slot, and evicts whichever key was in it.
pub struct Cache<K, V, const N: usize> {
    slots: Box<[(K, V); N]>,
}

impl<K: FastKey, V: Clone, const N: usize> Cache<K, V, N> {
    /// Starts with one entry in every slot, so that a lookup need not test for an empty one.
    /// Give a key with its true value, or a key that is never looked up.
    pub fn new(key: K, value: V) -> Self {
        let Ok(slots) = vec![(key, value); N].try_into() else { unreachable!("there are N slots") };
        Self { slots }
    }

    #[inline(always)]
    pub fn get(&self, key: K) -> Option<&V> {
        let (cached, value) = &self.slots[slot_of::<N>(key)];
        (*cached == key).then_some(value)
    }

    #[inline(always)]
    pub fn insert(&mut self, key: K, value: V) {
        self.slots[slot_of::<N>(key)] = (key, value);
    }

    /// Forgets `key`. Its slot gets `unused`, a key that is never looked up.
    pub fn remove(&mut self, key: K, unused: K) {
        let (cached, _) = &mut self.slots[slot_of::<N>(key)];
        if *cached == key {
            *cached = unused;
        }
    }

    #[inline(always)]
    pub fn get_or_insert_with(&mut self, key: K, look_up: impl FnOnce() -> V) -> &V {
        let slot = &mut self.slots[slot_of::<N>(key)];
        if slot.0 != key {
            *slot = (key, look_up());
        }
        &slot.1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_gets_its_own_value_or_none() {
        let mut cache = Cache::<u64, u64, 8>::new(0, 0);
        for key in (0..100).chain(0..100) {
            assert!(cache.get(key).is_none_or(|&value| value == key * 3));
            assert_eq!(*cache.get_or_insert_with(key, || key * 3), key * 3);
            assert_eq!(cache.get(key), Some(&(key * 3)));
        }
        assert!((0..100).filter(|&key| cache.get(key).is_some()).count() <= 8);
    }
}
