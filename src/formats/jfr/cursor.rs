//! The numbers and strings that records are made of. `None` means that the bytes are damaged or end too soon.

use std::borrow::Cow;

use crate::formats::varint;
use crate::model::unrolled;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
}

/// A string as a record has it.
pub enum Text<'a> {
    Null,
    /// A key in the pool of strings.
    Pooled(u64),
    Inline(Cow<'a, str>),
}

impl<'a> Cursor<'a> {
    /// Seven bits a byte, lowest first, except that a ninth byte gives all eight.
    #[inline(always)]
    pub fn number(&mut self) -> Option<u64> {
        let mut value = 0;
        unrolled!(for shift in [0, 7, 14, 21, 28, 35, 42, 49] {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        });
        Some(value | u64::from(self.byte()?) << 56)
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Option<u8> {
        let byte = *self.bytes.get(self.at)?;
        self.at += 1;
        Some(byte)
    }

    /// The same as [`number`](Self::number), for a time. It takes no branch on the length, which varies
    /// from one event to the next.
    #[inline(always)]
    pub fn ticks(&mut self) -> Option<u64> {
        let Some((value, length)) = self.bytes.get(self.at..).and_then(varint::read_word) else {
            return self.number();
        };
        self.at += length;
        Some(value)
    }

    /// The number of items that follow. Each takes a byte or more, which bounds every loop over them.
    #[inline]
    pub fn count(&mut self) -> Option<usize> {
        usize::try_from(self.number()?).ok().filter(|&count| count <= self.bytes.len() - self.at)
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.at..self.at + length)?;
        self.at += length;
        Some(taken)
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    pub fn text(&mut self) -> Option<Text<'a>> {
        let encoding = self.byte()?;
        Some(Text::Inline(match encoding {
            NULL => return Some(Text::Null),
            EMPTY => "".into(),
            POOLED => return self.number().map(Text::Pooled),
            UTF8 => String::from_utf8_lossy(self.counted_bytes()?),
            UTF16 => {
                let units = (0..self.count()?).map(|_| self.number().map(|unit| unit as u16));
                String::from_utf16_lossy(&units.collect::<Option<Vec<_>>>()?).into()
            }
            LATIN1 => self.counted_bytes()?.iter().copied().map(char::from).collect(),
            _ => return None,
        }))
    }

    #[inline]
    pub fn skip_text(&mut self) -> Option<()> {
        match self.byte()? {
            NULL | EMPTY => Some(()),
            POOLED => self.number().map(drop),
            UTF8 | LATIN1 => self.counted_bytes().map(drop),
            UTF16 => (0..self.count()?).try_for_each(|_| self.number().map(drop)),
            _ => None,
        }
    }

    #[inline]
    fn counted_bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.count()?;
        self.take(length)
    }
}

// The byte that a string starts with.
const NULL: u8 = 0;
const EMPTY: u8 = 1;
const POOLED: u8 = 2;
const UTF8: u8 = 3;
const UTF16: u8 = 4;
const LATIN1: u8 = 5;

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn ticks_are_read_as_any_number_is(bytes in prop::collection::vec(prop_oneof![0..=255u8, 128..=255u8], 0..12)) {
            let [mut fast, mut general] = [Cursor { bytes: &bytes, at: 0 }; 2];
            prop_assert_eq!((fast.ticks(), fast.at), (general.number(), general.at));
        }
    }
}
