//! Numbers in the file's byte order, and its compressed parts.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;

use crate::model::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endian {
    Little,
    Big,
}

impl Endian {
    #[inline(always)]
    pub fn u32(self, bytes: &[u8], at: usize) -> Option<u32> {
        let word = *bytes.get(at..)?.first_chunk()?;
        Some(if self == Self::Little { u32::from_le_bytes(word) } else { u32::from_be_bytes(word) })
    }

    /// `None` also for a size that no integer has.
    #[inline(always)]
    pub fn number(self, bytes: &[u8], at: usize, size: usize) -> Option<u64> {
        let (bytes, little) = (bytes.get(at..)?, self == Self::Little);
        match size {
            1 => bytes.first().map(|&byte| byte.into()),
            2 => bytes
                .first_chunk()
                .map(|&it| if little { u16::from_le_bytes(it) } else { u16::from_be_bytes(it) }.into()),
            4 => self.u32(bytes, 0).map(u64::from),
            8 => bytes
                .first_chunk()
                .map(|&it| if little { u64::from_le_bytes(it) } else { u64::from_be_bytes(it) }),
            _ => None,
        }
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
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// Reads metadata front to back.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
    pub endian: Endian,
}

impl<'a> Input<'a> {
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

    /// The two sizes of a compressed part, and its data.
    pub fn packed(&mut self, codec: Codec) -> Result<Block> {
        let (packed, unpacked) = (self.number(4)?, self.number(4)?);
        Ok(Block { range: self.skip(packed)?, packing: Some((codec, unpacked as u32)) })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Zstd,
    Zlib,
}

/// A part of the file, perhaps compressed.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub range: Range<usize>,
    /// With the unpacked size.
    pub packing: Option<(Codec, u32)>,
}

impl Block {
    pub fn plain(range: Range<usize>) -> Self {
        Self { range, packing: None }
    }

    pub fn unpacked_size(&self) -> usize {
        self.packing.map_or(self.range.len(), |(_, size)| size as usize)
    }

    /// A compressed part may unpack to at most `limit` bytes.
    pub fn read<'a>(&self, file: &'a [u8], limit: usize) -> Result<Cow<'a, [u8]>> {
        let (stored, size) = (&file[self.range.clone()], self.unpacked_size());
        let unpacked = match self.packing {
            None => return Ok(stored.into()),
            Some(_) if size > limit => {
                let cause = format!("a compressed part is larger than the limit of {} MiB", limit >> 20);
                return Err(Error::malformed(cause, self.range.start));
            }
            Some((Codec::Zstd, _)) => zstd::bulk::decompress(stored, size),
            Some((Codec::Zlib, _)) => {
                let mut bytes = Vec::new();
                flate2::bufread::ZlibDecoder::new(stored)
                    .take(size as u64)
                    .read_to_end(&mut bytes)
                    .map(|_| bytes)
            }
        };
        unpacked
            .map(Cow::Owned)
            .map_err(|_| Error::malformed("a compressed part is damaged", self.range.start))
    }
}
