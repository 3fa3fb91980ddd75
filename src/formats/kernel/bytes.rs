//! Numbers and strings in the byte order of the machine that recorded them.

use std::ops::Range;

use wide::u8x16;

use crate::model::{Error, Result};

/// A byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Endian {
    Little,
    Big,
}

impl Endian {
    #[inline(always)]
    pub fn u32(self, bytes: &[u8], at: usize) -> Option<u32> {
        self.read(bytes, at, u32::from_le_bytes, u32::swap_bytes)
    }

    /// `None` also for a size that no integer has.
    #[inline(always)]
    pub fn number(self, bytes: &[u8], at: usize, size: usize) -> Option<u64> {
        match size {
            1 => bytes.get(at).map(|&byte| byte.into()),
            2 => self.read(bytes, at, u16::from_le_bytes, u16::swap_bytes).map(u64::from),
            4 => self.u32(bytes, at).map(u64::from),
            8 => self.read(bytes, at, u64::from_le_bytes, u64::swap_bytes),
            _ => None,
        }
    }

    #[inline(always)]
    fn read<T, const N: usize>(
        self,
        bytes: &[u8],
        at: usize,
        little: fn([u8; N]) -> T,
        swap: fn(T) -> T,
    ) -> Option<T> {
        let number = little(*bytes.get(at..)?.first_chunk()?);
        if self == Self::Big {
            std::hint::cold_path();
            return Some(swap(number));
        }
        Some(number)
    }
}

/// Extends the sign of a number of `size` bytes.
#[inline]
pub fn signed(number: u64, size: usize) -> i64 {
    let spare = 64 - 8 * size.clamp(1, 8);
    (number << spare) as i64 >> spare
}

#[inline]
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    // Task names and most markers end within one vector, which is quicker than a call to memchr.
    let zeros =
        bytes.first_chunk().map_or(0, |&first| u8x16::from_array(first).simd_eq(u8x16::ZERO).to_bitmask());
    let length = if zeros == 0 { memchr::memchr(0, bytes) } else { Some(zeros.trailing_zeros() as usize) };
    &bytes[..length.unwrap_or(bytes.len())]
}

/// Reads metadata front to back.
#[derive(Clone, Copy)]
pub struct ByteReader<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
    pub endian: Endian,
}

impl<'a> ByteReader<'a> {
    /// The same file, from elsewhere.
    pub fn seek(self, offset: u64) -> Self {
        Self { at: offset.min(self.bytes.len() as u64) as usize, ..self }
    }

    /// The same file, ending where `range` does.
    pub fn within(self, range: Range<usize>) -> Self {
        Self { bytes: &self.bytes[..range.end], at: range.start, ..self }
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    pub fn skip(&mut self, length: u64) -> Result<Range<usize>> {
        if length > self.rest().len() as u64 {
            return Err(Error::malformed("the file's tables are cut short or damaged", self.at));
        }
        self.at += length as usize;
        Ok(self.at - length as usize..self.at)
    }

    pub fn number(&mut self, size: usize) -> Result<u64> {
        let at = self.skip(size as u64)?.start;
        Ok(self.endian.number(self.bytes, at, size).unwrap_or(0))
    }

    /// Skips what follows a count of bytes of this `size`.
    pub fn blob(&mut self, size: usize) -> Result<Range<usize>> {
        let length = self.number(size)?;
        self.skip(length)
    }

    pub fn string(&mut self) -> Result<&'a [u8]> {
        let text = until_nul(self.rest());
        self.skip(text.len() as u64 + 1).map(|_| text)
    }

    /// Skips `tag` if it comes next.
    pub fn take(&mut self, tag: &[u8]) -> bool {
        self.rest().starts_with(tag) && self.skip(tag.len() as u64).is_ok()
    }
}
