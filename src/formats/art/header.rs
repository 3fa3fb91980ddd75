//! Tells the layouts apart, and reads the binary header.

use std::ops::Range;

use memchr::memmem;

use super::clock::Unit;
use super::decoder::{Decoder, FixedRecords, Framing};
use super::item::{Encoding, number};
use crate::model::{Error, Result};

const MAGIC: &[u8] = b"SLOW";
const TEXT_START: &[u8] = b"*version";
const TEXT_END: &[u8] = b"\n*end\n";
const STREAMING: u16 = 0xf0;
const PACKET_HEADER_BYTES: usize = 32;
/// How much other text may come before the text part.
const MAX_PREAMBLE: usize = 4 << 10;

/// What the start of the file says about the rest.
#[derive(Clone, Debug)]
pub struct Header {
    pub version: u16,
    pub is_streaming: bool,
    /// Where the text part of a classic file lies.
    pub text: Range<usize>,
    /// Microseconds since 1970 in Dalvik, and on a monotonic clock in ART.
    pub start_time: u64,
    pub first_item: usize,
    /// For packets, both of these are guesses until the summary and the first block are known.
    pub decoder: Decoder,
    pub unit: Unit,
}

pub fn recognise(bytes: &[u8]) -> bool {
    let is_binary = bytes.starts_with(MAGIC) && bytes.get(5) == Some(&0);
    is_binary || text_start(bytes).is_some()
}

/// Whether the file is made of packets, whose meaning is known only at its end.
pub fn has_packets(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) && bytes.get(4).is_some_and(|version| version & 0x0f >= 4)
}

fn text_start(bytes: &[u8]) -> Option<usize> {
    let head = &bytes[..bytes.len().min(MAX_PREAMBLE)];
    memmem::find_iter(head, TEXT_START).find(|&at| {
        let starts_line = matches!(head[..at], [] | [.., b'\n'] | [0xef, 0xbb, 0xbf]);
        let rest = &head[at + TEXT_START.len()..];
        starts_line
            && matches!(rest.first(), Some(b'\r' | b'\n'))
            && rest.trim_ascii_start().first().is_some_and(u8::is_ascii_digit)
    })
}

impl Header {
    /// `None` if the bytes end before the header does.
    pub fn read(bytes: &[u8]) -> Result<Option<Self>> {
        let text = match text_start(bytes).filter(|_| !bytes.starts_with(MAGIC)) {
            None => 0..0,
            Some(start) if bytes[start + TEXT_START.len()] == b'\r' => {
                return Err(Error::Unsupported(
                    "this Android method trace had its line ends changed, which damages its binary records; \
                     copy it again with `adb pull` or `adb exec-out`"
                        .into(),
                ));
            }
            Some(start) => match memmem::find(bytes, TEXT_END) {
                Some(end) if end > start => start..end + TEXT_END.len(),
                _ => return Ok(None),
            },
        };
        let at = text.end;
        let Some(fields) = bytes.get(at..at + 18) else { return Ok(None) };
        if !fields.starts_with(MAGIC) {
            return Err(Error::malformed(
                "the method table is not followed by the header of the records",
                at,
            ));
        }
        let short = |at| u16::from_le_bytes([fields[at], fields[at + 1]]);
        let is_streaming = short(4) & STREAMING == STREAMING;
        let version = if is_streaming { short(4) - STREAMING } else { short(4) };
        let size = match version {
            1 => 9,
            2 => 10,
            3 if short(16) >= 10 => usize::from(short(16)),
            3 => {
                return Err(Error::malformed(format!("records cannot be {} bytes long", short(16)), at + 16));
            }
            4 | 5 => return Ok(Self::of_packets(bytes, text, version, is_streaming)),
            _ => {
                let cause =
                    format!("Android method traces of version {version} are unknown (1 to 5 are read)");
                return Err(Error::malformed(cause, at + 4));
            }
        };
        let first_item = at + usize::from(short(6));
        if first_item < at + 16 {
            return Err(Error::malformed("the header puts the first record inside itself", at + 6));
        }
        let framing = Framing::Fixed(FixedRecords { size, has_definitions: is_streaming });
        Ok((first_item <= bytes.len()).then(|| Self {
            version,
            is_streaming,
            text,
            start_time: number::<8>(fields, 8).unwrap_or(0),
            first_item,
            decoder: Decoder { framing, has_two_clocks: size >= 14 },
            unit: Unit::Micros,
        }))
    }

    fn of_packets(bytes: &[u8], text: Range<usize>, version: u16, is_streaming: bool) -> Option<Self> {
        let fields = bytes.get(text.end..text.end + PACKET_HEADER_BYTES)?;
        let (encoding, unit) = match (number::<8>(fields, 14)?, number::<8>(fields, 22)?) {
            (_, 0) => (Encoding::A, Unit::Nanos),
            // The "ticks" are nanoseconds of the thread's CPU time.
            (_, 1) => (Encoding::B, Unit::Nanos),
            (start, rate) => (Encoding::B, Unit::Ticks { start, rate }),
        };
        Some(Self {
            version,
            is_streaming,
            start_time: number::<8>(fields, 6)?,
            first_item: text.end + PACKET_HEADER_BYTES,
            text,
            decoder: Decoder { framing: Framing::Packets(encoding), has_two_clocks: version == 5 },
            unit,
        })
    }

    /// The error for a file that ends, at `length`, before its header does.
    pub fn missing(length: usize) -> Error {
        Error::malformed(
            "this Android method trace has no records (append NAME.data if this is NAME.key): it ends",
            length,
        )
    }
}
