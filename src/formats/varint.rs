//! Unsigned LEB128 numbers of up to ten bytes, not always minimal.

/// Why bytes could not be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// They end too soon.
    Cut,
    Invalid,
}

pub const LONGEST: usize = 10;
pub const LONGEST_SHORT: usize = 5;

#[inline(always)]
pub fn read(bytes: &[u8], at: &mut usize) -> Result<u64, Fault> {
    let mut value = 0;
    for shift in (0..7 * LONGEST as u32).step_by(7) {
        let byte = *bytes.get(*at).ok_or(Fault::Cut)?;
        *at += 1;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Fault::Invalid)
}

/// Like [`read`], but gives up on a number of more than [`LONGEST_SHORT`] bytes.
#[inline(always)]
pub fn read_short<const N: usize>(bytes: &[u8; N], at: &mut usize) -> Option<u64> {
    let mut value = 0u64;
    for place in 0..LONGEST_SHORT {
        let byte = *bytes.get(*at + place)?;
        value = value & ((1 << (7 * place)) - 1) | u64::from(byte) << (7 * place);
        if byte < 0x80 {
            *at += place + 1;
            return Some(value);
        }
    }
    None
}

pub fn read_several<const N: usize>(bytes: &[u8], at: &mut usize) -> Result<[u64; N], Fault> {
    let mut numbers = [0; N];
    for number in &mut numbers {
        *number = read(bytes, at)?;
    }
    Ok(numbers)
}

/// A length of at most `limit`, then that many bytes.
pub fn read_bytes<'a>(bytes: &'a [u8], at: &mut usize, limit: u64) -> Result<&'a [u8], Fault> {
    let length = read(bytes, at)?;
    if length > limit {
        return Err(Fault::Invalid);
    }
    let found = bytes.get(*at..*at + length as usize).ok_or(Fault::Cut)?;
    *at += found.len();
    Ok(found)
}
