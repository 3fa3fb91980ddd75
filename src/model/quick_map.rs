//! A map for hot loops whose keys mostly repeat.

use std::hash::Hash;

use super::Positions;

const GUESSES: usize = 8192;

pub trait QuickKey: Copy + Eq + Hash {
    /// Cheap to compute, and different for most keys.
    fn bits(self) -> u64;
}

/// Entries stay in the order of their insertion.
#[derive(Clone, Debug)]
pub struct QuickMap<K, V> {
    entries: Vec<(K, V)>,
    positions: Positions,
    /// A guess at each key's position, which spares nearly every lookup in `positions`.
    guesses: Box<[u32; GUESSES]>,
    /// Just after the last key that was not guessed. Many keys tend to come again in the same order.
    next: usize,
}

impl<K, V> Default for QuickMap<K, V> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            positions: Positions::default(),
            guesses: Box::new([0; GUESSES]),
            next: 0,
        }
    }
}

impl<K: QuickKey, V: Default> QuickMap<K, V> {
    pub fn get(&self, key: K) -> Option<&V> {
        self.positions
            .find(key, |position| self.entries[position].0)
            .map(|position| &self.entries[position].1)
    }

    /// Inserts a default value for a new key.
    #[inline(always)]
    pub fn entry(&mut self, key: K) -> &mut V {
        let position = self.guesses[guess_index(key)] as usize;
        if position < self.entries.len() && self.entries[position].0 == key {
            return &mut self.entries[position].1;
        }
        self.find_or_insert(key)
    }

    /// For a hot loop that leaves new keys, and those that it cannot guess, to [`entry`](Self::entry).
    #[inline(always)]
    pub fn guesser(&mut self) -> Guesser<'_, K, V> {
        Guesser { entries: &mut self.entries, guesses: &self.guesses }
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
        (self.guesses[guess_index(key)], self.next) = (position as u32, position + 1);
        &mut self.entries[position].1
    }

    fn position(&mut self, key: K) -> usize {
        self.positions.find(key, |position| self.entries[position].0).unwrap_or_else(|| {
            self.entries.push((key, V::default()));
            self.positions.push(|position| self.entries[position].0)
        })
    }
}

pub struct Guesser<'a, K, V> {
    entries: &'a mut [(K, V)],
    guesses: &'a [u32; GUESSES],
}

impl<K: QuickKey, V> Guesser<'_, K, V> {
    #[inline(always)]
    pub fn guess(&mut self, key: K) -> Option<&mut V> {
        let (guessed, value) = self.entries.get_mut(self.guesses[guess_index(key)] as usize)?;
        (*guessed == key).then_some(value)
    }
}

#[inline(always)]
fn guess_index(key: impl QuickKey) -> usize {
    (key.bits().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - GUESSES.ilog2())) as usize
}
