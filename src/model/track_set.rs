//! A set of tracks that takes a few bits for each where their ids lie close together.

use rustc_hash::FxHashMap;

use super::Track;

/// A word of bits for each 64 consecutive ids of which it has any.
#[derive(Clone, Debug, Default)]
pub struct TrackSet(FxHashMap<u64, u64>);

#[inline]
fn word_and_bit(track: Track) -> (u64, u64) {
    (track.to_bits() / 64, 1 << (track.to_bits() % 64))
}

impl TrackSet {
    #[inline]
    pub fn insert(&mut self, track: Track) {
        let (word, bit) = word_and_bit(track);
        *self.0.entry(word).or_default() |= bit;
    }

    #[inline]
    pub fn contains(&self, track: Track) -> bool {
        let (word, bit) = word_and_bit(track);
        self.0.get(&word).is_some_and(|bits| bits & bit != 0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn merge(&mut self, mut other: Self) {
        if other.0.len() > self.0.len() {
            std::mem::swap(self, &mut other);
        }
        other.0.into_iter().for_each(|(word, bits)| *self.0.entry(word).or_default() |= bits);
    }
}

impl FromIterator<Track> for TrackSet {
    fn from_iter<I: IntoIterator<Item = Track>>(tracks: I) -> Self {
        let mut set = Self::default();
        tracks.into_iter().for_each(|track| set.insert(track));
        set
    }
}
