//! Decoding gzip, zstd and UTF-16, and refusing a decompression bomb.

use std::io::{self, Read};

use crate::model::text;

/// Real traces shrink 3 to 40 times.
const MAX_RATIO: u64 = 250;
/// Up to this size, any ratio passes.
const RATIO_CHECKED_FROM: u64 = 128 << 20;

pub type Stream = Box<dyn Read + Send>;

/// A compression or an encoding around a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Packing {
    Gzip,
    Zstd,
    #[strum(serialize = "UTF-16")]
    Utf16,
}

impl Packing {
    /// How many bytes [`Packing::of`] wants to see.
    pub const HEAD_BYTES: usize = 32;

    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            // The second is a skippable frame, which pzstd puts first.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Some(Self::Utf16),
            _ => None,
        }
    }

    pub fn decoder(self, packed: Stream) -> io::Result<Stream> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(packed)),
            Self::Zstd => Box::new(zstd::Decoder::new(packed)?),
            Self::Utf16 => Box::new(encoding_rs_io::DecodeReaderBytes::new(packed)),
        })
    }
}

/// Whether zstd refused a frame for the memory that it asks for. The crate tells only by its text.
pub fn wants_larger_window(error: &io::Error) -> bool {
    error.to_string().contains("requires too much memory")
}

/// The error of a stream that unpacks to far more than a trace would.
#[derive(Debug, thiserror::Error)]
#[error(
    "it unpacks to over {} and {MAX_RATIO} times its size, unlike any real trace; \
     if you trust it, unpack it yourself first",
    text::size(RATIO_CHECKED_FROM)
)]
pub struct Bomb;

impl Bomb {
    pub fn caused(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

/// Fails with [`Bomb`] when a stream outgrows the packed bytes behind it.
pub struct RatioLimited<R, F> {
    unpacked: R,
    packed_bytes: F,
    unpacked_bytes: u64,
}

impl<R: Read, F: Fn() -> u64> RatioLimited<R, F> {
    pub fn new(unpacked: R, packed_bytes: F) -> Self {
        Self { unpacked, packed_bytes, unpacked_bytes: 0 }
    }
}

impl<R: Read, F: Fn() -> u64> Read for RatioLimited<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unpacked_bytes > RATIO_CHECKED_FROM && self.unpacked_bytes / MAX_RATIO > (self.packed_bytes)()
        {
            return Err(io::Error::other(Bomb));
        }
        let count = self.unpacked.read(buffer)?;
        self.unpacked_bytes += count as u64;
        Ok(count)
    }
}
