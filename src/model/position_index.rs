//! Finds an item's position in a list that is kept elsewhere, at about six bytes an item.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// A hash table of positions in a list that only grows. In each method, `key_at` gives the key of the
/// item at a position.
#[derive(Clone, Debug, Default)]
pub struct PositionIndex(HashTable<u32>);

impl PositionIndex {
    #[inline]
    pub fn find<K: Hash + Eq>(&self, key: K, key_at: impl Fn(usize) -> K) -> Option<usize> {
        let found = self.0.find(FxBuildHasher.hash_one(&key), |&position| key_at(position as usize) == key);
        found.map(|&position| position as usize)
    }

    /// How much memory it takes.
    pub fn bytes(&self) -> usize {
        self.0.allocation_size()
    }

    /// Indexes the next item of the list, whose key must be new, and returns its position.
    pub fn push<K: Hash>(&mut self, key_at: impl Fn(usize) -> K) -> usize {
        let (next, hash_at) =
            (self.0.len(), |&position: &u32| FxBuildHasher.hash_one(key_at(position as usize)));
        // The table is rebuilt here, since its own resizing would hold two tables at once and read the list
        // in random order.
        if next == self.0.capacity() {
            self.0 = HashTable::new();
            self.0.reserve(2 * next, hash_at);
        }
        for position in self.0.len() as u32..=next as u32 {
            self.0.insert_unique(hash_at(&position), position, hash_at);
        }
        next
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_is_found_as_the_table_grows() {
        let (key_at, mut positions) = (|position: usize| position * 7, PositionIndex::default());
        for position in 0..1000 {
            assert_eq!(positions.find(position * 7, key_at), None);
            assert_eq!(positions.push(key_at), position);
            assert_eq!(positions.find(position / 2 * 7, key_at), Some(position / 2));
        }
    }
}
