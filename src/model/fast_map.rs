//! A map for hot loops whose keys mostly repeat.

use super::PositionIndex;
use super::cache::{FastKey, slot_of};

const CACHE_SLOTS: usize = 8192;

/// A hash map with a cache in front of it. Entries stay in the order of their insertion, and are never
/// removed.
#[derive(Clone, Debug)]
pub struct FastMap<K, V> {
    entries: Vec<(K, V)>,
    positions: PositionIndex,
    /// A direct-mapped cache of positions, which spares nearly every lookup in `positions`.
    cache: Box<[u32; CACHE_SLOTS]>,
    /// The position after the last key that missed the cache. It is tried first on the next miss, since keys
    /// often repeat in the same order.
    next: usize,
}

impl<K, V> Default for FastMap<K, V> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            positions: PositionIndex::default(),
            cache: Box::new([0; CACHE_SLOTS]),
            next: 0,
        }
    }
}

impl<K: FastKey, V: Default> FastMap<K, V> {
    #[inline(always)]
    pub fn get(&self, key: K) -> Option<&V> {
        match self.entries.get(self.cache[slot_of::<CACHE_SLOTS>(key)] as usize) {
            Some((found, value)) if *found == key => Some(value),
            _ => self.find(key),
        }
    }

    #[inline(never)]
    fn find(&self, key: K) -> Option<&V> {
        self.positions
            .find(key, |position| self.entries[position].0)
            .map(|position| &self.entries[position].1)
    }

    pub fn get_mut(&mut self, key: K) -> Option<&mut V> {
        let position = self.positions.find(key, |position| self.entries[position].0)?;
        Some(&mut self.entries[position].1)
    }

    /// Inserts a default value for a new key.
    #[inline(always)]
    pub fn entry(&mut self, key: K) -> &mut V {
        let position = self.cache[slot_of::<CACHE_SLOTS>(key)] as usize;
        if position < self.entries.len() && self.entries[position].0 == key {
            return &mut self.entries[position].1;
        }
        self.find_or_insert(key)
    }

    /// A view for a hot loop, which finds only cached keys. The caller passes any other to
    /// [`entry`](Self::entry).
    #[inline(always)]
    pub fn cached(&mut self) -> CachedEntries<'_, K, V> {
        CachedEntries { entries: &mut self.entries, cache: &self.cache }
    }

    pub fn entries(&self) -> &[(K, V)] {
        &self.entries
    }

    pub fn into_entries(self) -> Vec<(K, V)> {
        self.entries
    }

    #[cold]
    fn find_or_insert(&mut self, key: K) -> &mut V {
        let is_next = self.entries.get(self.next).is_some_and(|entry| entry.0 == key);
        let position = if is_next { self.next } else { self.position(key) };
        (self.cache[slot_of::<CACHE_SLOTS>(key)], self.next) = (position as u32, position + 1);
        &mut self.entries[position].1
    }

    fn position(&mut self, key: K) -> usize {
        self.positions.find(key, |position| self.entries[position].0).unwrap_or_else(|| {
            self.entries.push((key, V::default()));
            self.positions.push(|position| self.entries[position].0)
        })
    }
}

/// The entries of a [`FastMap`] that its cache finds.
pub struct CachedEntries<'a, K, V> {
    entries: &'a mut [(K, V)],
    cache: &'a [u32; CACHE_SLOTS],
}

impl<K: FastKey, V> CachedEntries<'_, K, V> {
    #[inline(always)]
    pub fn get_mut(&mut self, key: K) -> Option<&mut V> {
        let (found, value) = self.entries.get_mut(self.cache[slot_of::<CACHE_SLOTS>(key)] as usize)?;
        (*found == key).then_some(value)
    }
}
