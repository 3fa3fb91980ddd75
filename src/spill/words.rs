//! Packs records that differ little from one to the next.
//!
//! A record is the difference of each word from that of the record before, in zigzag form and with its
//! leading zero bytes left out. Before those come their lengths, in four bits each. Unlike varints, this takes
//! no branch on a length, which the processor could not predict.

use crate::model::unrolled;

const WORDS: usize = 10;
const HEADER_BYTES: usize = WORDS / 2;
/// Room for a record of any lengths that a header can hold, and to read a word at its end.
type Window = [u8; HEADER_BYTES + WORDS * 16];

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

    #[inline(always)]
    pub fn push(&mut self, words: Words) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&[0; HEADER_BYTES + size_of::<Words>()]);
        let (record, mut lengths, mut end) = (&mut self.bytes[start..], 0u64, HEADER_BYTES);
        const { assert!(WORDS == 10) };
        unrolled!(for at in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9] {
            let step = words[at].wrapping_sub(std::mem::replace(&mut self.previous[at], words[at])) as i64;
            let zigzag = (step << 1 ^ step >> 63) as u64;
            let length = (u64::BITS - zigzag.leading_zeros()).div_ceil(8);
            record[end..end + 8].copy_from_slice(&zigzag.to_le_bytes());
            (lengths, end) = (lengths | u64::from(length) << (4 * at), end + length as usize);
        });
        record[..HEADER_BYTES].copy_from_slice(&lengths.to_le_bytes()[..HEADER_BYTES]);
        self.bytes.truncate(start + end);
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

    #[inline(always)]
    fn next(&mut self) -> Option<Words> {
        /// By length, the bits of a word that belong to a number.
        const MASKS: [u64; 16] = {
            let (mut masks, mut length) = ([u64::MAX; _], 0);
            while length < 8 {
                masks[length] = (1 << (8 * length)) - 1;
                length += 1;
            }
            masks
        };
        let rest = self.bytes.as_ref().get(self.position..).filter(|rest| !rest.is_empty())?;
        let mut padded: Window;
        let record = match rest.first_chunk() {
            Some(window) => window,
            None => {
                padded = [0; _];
                padded[..rest.len()].copy_from_slice(rest);
                &padded
            }
        };
        let (lengths, mut end) = (u64::from_le_bytes(*record.first_chunk()?), HEADER_BYTES);
        unrolled!(for at in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9] {
            let length = (lengths >> (4 * at) & 15) as usize;
            let zigzag = u64::from_le_bytes(*record[end..].first_chunk()?) & MASKS[length];
            self.words[at] = self.words[at].wrapping_add(zigzag >> 1 ^ (zigzag & 1).wrapping_neg());
            end += length;
        });
        self.position += end;
        Some(self.words)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn records_come_back_the_same(records in prop::collection::vec(prop::array::uniform10((any::<i64>(), 0..64)), 0..40)) {
            let records = records.iter().map(|record| record.map(|(bits, shift)| (bits >> shift) as u64));
            let mut packer = Packer::default();
            records.clone().for_each(|record| packer.push(record));
            prop_assert!(Unpacker::new(packer.finish()).eq(records));
        }
    }
}
