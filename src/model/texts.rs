//! The text of every label, end to end, so that each costs four bytes besides its own.

use std::sync::Arc;

use super::Label;

const CHUNK_LABELS: usize = 1024;

#[derive(Clone, Default)]
struct Chunk {
    text: String,
    /// Where each label ends in `text`.
    ends: Vec<u32>,
}

/// The text of the labels so far. A clone shares all but the last few, and can be read without a lock.
#[derive(Clone, Default)]
pub struct Texts {
    full: Vec<Arc<Chunk>>,
    open: Chunk,
}

impl Texts {
    #[inline]
    pub fn get(&self, label: Label) -> &str {
        let (chunk, position) = (label.0 as usize / CHUNK_LABELS, label.0 as usize % CHUNK_LABELS);
        let Chunk { text, ends } = self.full.get(chunk).map_or(&self.open, |chunk| chunk);
        let start = position.checked_sub(1).map_or(0, |before| ends[before]);
        &text[start as usize..ends[position] as usize]
    }

    /// Labels are numbered from zero up to this.
    pub fn count(&self) -> u32 {
        (self.full.len() * CHUNK_LABELS + self.open.ends.len()) as u32
    }

    /// About how much memory they take.
    pub(super) fn bytes(&self) -> usize {
        let chunks = self.full.iter().map(|chunk| &**chunk).chain([&self.open]);
        chunks.map(|chunk| chunk.text.len() + size_of_val(&chunk.ends[..])).sum()
    }

    /// `text` is so short that a chunk of such takes less than 4 GiB.
    pub(super) fn push(&mut self, text: &str) {
        self.open.text.push_str(text);
        self.open.ends.push(self.open.text.len() as u32);
        if self.open.ends.len() == CHUNK_LABELS {
            self.full.push(Arc::new(self.open.clone()));
            self.open.text.clear();
            self.open.ends.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clone_keeps_the_texts_that_it_had() {
        let (mut texts, text) = (Texts::default(), |number: u32| {
            "é".repeat(number as usize % 3) + &"x".repeat(number as usize % 7)
        });
        (0..2500).for_each(|number| texts.push(&text(number)));
        let clone = texts.clone();
        (2500..5000).for_each(|number| texts.push(&text(number)));
        assert_eq!((clone.count(), texts.count()), (2500, 5000));
        for texts in [clone, texts] {
            assert!((0..texts.count()).all(|number| texts.get(Label(number)) == text(number)));
        }
    }
}
