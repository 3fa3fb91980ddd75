//! Unsigned LEB128 numbers of up to ten bytes. They may be padded with continuation bytes.

use crate::model::unrolled;

/// Why bytes could not be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeError {
    /// The bytes end before the value does.
    Truncated,
    Invalid,
}

pub const MAX_BYTES: usize = 10;
pub const MAX_SHORT_BYTES: usize = 5;

/// Decodes the number at `at`, and moves `at` past it.
#[inline(always)]
pub fn read(bytes: &[u8], at: &mut usize) -> Result<u64, DecodeError> {
    let mut value = 0;
    for shift in (0..7 * MAX_BYTES as u32).step_by(7) {
        let byte = *bytes.get(*at).ok_or(DecodeError::Truncated)?;
        *at += 1;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(DecodeError::Invalid)
}

/// Like [`read`], but gives up on a number of more than [`MAX_SHORT_BYTES`] bytes.
#[inline(always)]
pub fn read_short<const N: usize>(bytes: &[u8; N], at: &mut usize) -> Option<u64> {
    let mut value = 0u64;
    const { assert!(MAX_SHORT_BYTES == 5) };
    unrolled!(for place in [0, 1, 2, 3, 4] {
        let byte = *bytes.get(*at + place)?;
        value = value & ((1 << (7 * place)) - 1) | u64::from(byte) << (7 * place);
        if byte < 0x80 {
            *at += place + 1;
            return Some(value);
        }
    });
    None
}

/// The number that `bytes` start with, and its length, with no branch on that length. `None` unless there
/// are eight bytes, and it ends within them.
#[inline(always)]
pub fn read_word(bytes: &[u8]) -> Option<(u64, usize)> {
    let word = u64::from_le_bytes(*bytes.first_chunk()?);
    let ends = Some(!word & 0x8080_8080_8080_8080).filter(|&ends| ends != 0)?;
    let groups = word & (ends ^ (ends - 1));
    let pairs = groups & 0x007f_007f_007f_007f | (groups & 0x7f00_7f00_7f00_7f00) >> 1;
    let quads = pairs & 0x0000_3fff_0000_3fff | (pairs & 0x3fff_0000_3fff_0000) >> 2;
    Some((quads & 0x0fff_ffff | (quads >> 32) << 28, ends.trailing_zeros() as usize / 8 + 1))
}

pub fn read_several<const N: usize>(bytes: &[u8], at: &mut usize) -> Result<[u64; N], DecodeError> {
    let mut numbers = [0; N];
    for number in &mut numbers {
        *number = read(bytes, at)?;
    }
    Ok(numbers)
}

/// Reads a length of at most `limit`, and then that many bytes.
pub fn read_bytes<'a>(bytes: &'a [u8], at: &mut usize, limit: u64) -> Result<&'a [u8], DecodeError> {
    let length = read(bytes, at)?;
    if length > limit {
        return Err(DecodeError::Invalid);
    }
    let found = bytes.get(*at..*at + length as usize).ok_or(DecodeError::Truncated)?;
    *at += found.len();
    Ok(found)
}
