//! Taking gzip, zstd and UTF-16 off a stream, without unpacking a bomb.

use std::fmt;
use std::io::{self, Read};

use super::utf16::{self, ByteOrder};
use crate::model::text;

/// Real traces shrink 3 to 40 times.
const MAX_RATIO: u64 = 250;
/// Up to this size, any ratio passes.
const ALWAYS_UNPACKED: u64 = 128 << 20;

pub type Stream = Box<dyn Read + Send>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    Gzip,
    Zstd,
    Utf16(ByteOrder),
}

impl Packing {
    /// How many bytes [`Packing::of`] wants to see.
    pub const HEAD_BYTES: usize = 32;

    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            // The second is a skippable frame, which pzstd puts first.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => ByteOrder::of(head).map(Self::Utf16),
        }
    }

    pub fn take_off(self, packed: Stream) -> io::Result<Stream> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(packed)),
            Self::Zstd => Box::new(zstd::Decoder::new(packed)?),
            Self::Utf16(order) => Box::new(utf16::Decoder::new(packed, order)),
        })
    }
}

impl fmt::Display for Packing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
            Self::Utf16(_) => "UTF-16",
        })
    }
}

/// Whether zstd refused a frame for the memory that it asks for. The crate tells only by its text.
pub fn wants_larger_window(error: &io::Error) -> bool {
    error.to_string().contains("requires too much memory")
}

/// The failure of a stream that has grown out of all proportion.
#[derive(Debug, thiserror::Error)]
#[error(
    "it unpacks to over {} and {MAX_RATIO} times its size, unlike any real trace; \
     if you trust it, unpack it yourself first",
    text::size(ALWAYS_UNPACKED)
)]
pub struct Bomb;

impl Bomb {
    pub fn caused(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

/// Fails with [`Bomb`] when a stream outgrows the packed bytes behind it.
pub struct InProportion<R, F> {
    unpacked: R,
    packed_bytes: F,
    given: u64,
}

impl<R: Read, F: Fn() -> u64> InProportion<R, F> {
    pub fn new(unpacked: R, packed_bytes: F) -> Self {
        Self { unpacked, packed_bytes, given: 0 }
    }
}

impl<R: Read, F: Fn() -> u64> Read for InProportion<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.given > ALWAYS_UNPACKED && self.given / MAX_RATIO > (self.packed_bytes)() {
            return Err(io::Error::other(Bomb));
        }
        let count = self.unpacked.read(buffer)?;
        self.given += count as u64;
        Ok(count)
    }
}
