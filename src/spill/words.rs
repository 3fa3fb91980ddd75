//! Packs records that differ little from one to the next.
//!
//! A record is two bytes that tell which of its words differ from those of the record before, then each
//! difference as a zigzag varint.

const WORDS: usize = 10;

/// A record as numbers.
pub type Words = [u64; WORDS];

#[derive(Debug, Default)]
pub struct Packer {
    bytes: Vec<u8>,
    previous: Words,
}

impl Packer {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), previous: Words::default() }
    }

    #[inline]
    pub fn push(&mut self, words: Words) {
        let (header, mut changed) = (self.bytes.len(), 0u16);
        self.bytes.extend([0; 2]);
        for (at, (word, previous)) in words.iter().zip(&self.previous).enumerate() {
            let step = word.wrapping_sub(*previous) as i64;
            if step != 0 {
                changed |= 1 << at;
                let mut zigzag = (step << 1 ^ step >> 63) as u64;
                while zigzag >= 0x80 {
                    self.bytes.push(zigzag as u8 | 0x80);
                    zigzag >>= 7;
                }
                self.bytes.push(zigzag as u8);
            }
        }
        self.bytes[header..header + 2].copy_from_slice(&changed.to_le_bytes());
        self.previous = words;
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Starts again, in the same memory.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.previous = Words::default();
    }

    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }
}

/// Yields the records that a [`Packer`] took.
#[derive(Default)]
pub struct Unpacker<B> {
    bytes: B,
    position: usize,
    words: Words,
}

impl<B> Unpacker<B> {
    pub fn new(bytes: B) -> Self {
        Self { bytes, position: 0, words: Words::default() }
    }
}

impl<B: AsRef<[u8]>> Iterator for Unpacker<B> {
    type Item = Words;

    #[inline]
    fn next(&mut self) -> Option<Words> {
        let bytes = self.bytes.as_ref();
        let mut changed = u16::from_le_bytes(*bytes.get(self.position..)?.first_chunk()?);
        let mut position = self.position + 2;
        while changed != 0 {
            let (mut zigzag, mut shift) = (0u64, 0);
            loop {
                let byte = *bytes.get(position)?;
                zigzag |= u64::from(byte & 0x7f).wrapping_shl(shift);
                (position, shift) = (position + 1, shift + 7);
                if byte < 0x80 {
                    break;
                }
            }
            let word = self.words.get_mut(changed.trailing_zeros() as usize)?;
            *word = word.wrapping_add(zigzag >> 1 ^ (zigzag & 1).wrapping_neg());
            changed &= changed - 1;
        }
        self.position = position;
        Some(self.words)
    }
}
