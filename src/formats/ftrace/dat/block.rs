//! The parts of a trace.dat file, which may be compressed.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;

use crate::formats::kernel::bytes::ByteReader;
use crate::model::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Codec {
    Zstd,
    Zlib,
}

/// A part of the file, perhaps compressed.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub range: Range<usize>,
    /// The compression, if there is any, and the size once it is unpacked.
    pub packing: Option<(Codec, u32)>,
}

impl Block {
    pub fn plain(range: Range<usize>) -> Self {
        Self { range, packing: None }
    }

    pub fn unpacked_size(&self) -> usize {
        self.packing.map_or(self.range.len(), |(_, size)| size as usize)
    }

    /// Returns its bytes. A compressed block that would unpack to over `limit` is an error.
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

impl ByteReader<'_> {
    /// Reads the two sizes of a compressed block, and skips its data.
    pub fn packed(&mut self, codec: Codec) -> Result<Block> {
        let (packed, unpacked) = (self.number(4)?, self.number(4)?);
        Ok(Block { range: self.skip(packed)?, packing: Some((codec, unpacked as u32)) })
    }
}
