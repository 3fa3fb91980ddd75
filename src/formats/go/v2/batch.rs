//! Batch headers, and the batches that hold something other than timed events.

use std::ops::Range;

use super::events::{self, BATCH, END_OF_GENERATION, EXPERIMENTAL_BATCH};
use crate::formats::go::encoding::{MAX_STRING_BYTES, Sample};
use crate::formats::go::tables::read_frames;
use crate::formats::varint::{self, DecodeError};

/// The runtime's limit is 64 KiB. This leaves room for later releases to raise it.
const MAX_BODY_BYTES: u64 = 1 << 20;

/// The header of a batch.
#[derive(Clone, Debug)]
pub struct Header {
    pub offset: usize,
    pub generation: u64,
    pub thread: u64,
    pub ticks: u64,
    /// Where the batch's content is. It reaches past the end of a file that was cut short.
    pub body: Range<usize>,
    is_experimental: bool,
    /// Whether the length takes ten bytes. The runtime reserves that many, and fills them in later.
    is_padded: bool,
}

/// What a batch holds, which its first byte tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Events,
    Stacks,
    Strings,
    Samples,
    Clocks,
    Experimental,
}

impl Header {
    pub fn read(bytes: &[u8], offset: usize) -> Result<Self, DecodeError> {
        let is_experimental = match *bytes.get(offset).ok_or(DecodeError::Truncated)? {
            BATCH => false,
            EXPERIMENTAL_BATCH => true,
            _ => return Err(DecodeError::Invalid),
        };
        let mut at = offset + 1 + usize::from(is_experimental);
        let [generation, thread, ticks] = varint::read_several(bytes, &mut at)?;
        let length_offset = at;
        let length = varint::read(bytes, &mut at)?;
        let is_padded = at - length_offset == varint::MAX_BYTES;
        // An experimental batch starts with the character `1`, as a line of text may, so it must be padded.
        if generation == 0 || length > MAX_BODY_BYTES || (is_experimental && !is_padded) {
            return Err(DecodeError::Invalid);
        }
        Ok(Self {
            offset,
            generation,
            thread,
            ticks,
            body: at..at + length as usize,
            is_experimental,
            is_padded,
        })
    }

    pub fn section(&self, bytes: &[u8]) -> Section {
        match bytes.get(self.body.start).filter(|_| !self.body.is_empty()) {
            _ if self.is_experimental => Section::Experimental,
            Some(&events::STACKS) => Section::Stacks,
            Some(&events::STRINGS) => Section::Strings,
            Some(&events::CPU_SAMPLES) => Section::Samples,
            Some(&(events::FREQUENCY | events::SYNC)) => Section::Clocks,
            _ => Section::Events,
        }
    }
}

/// The first offset in `range` where a batch begins.
pub fn find(bytes: &[u8], range: Range<usize>) -> Option<usize> {
    let mut candidates = memchr::memchr_iter(BATCH, &bytes[range.clone()]).map(|found| range.start + found);
    candidates.find(|&offset| is_batch_start(bytes, offset))
}

/// Tells a batch by the runtime's padding or, in a file that another program wrote, by the headers that
/// follow it.
fn is_batch_start(bytes: &[u8], offset: usize) -> bool {
    let Ok(mut header) = Header::read(bytes, offset) else { return false };
    if header.is_padded {
        return true;
    }
    for _ in 0..3 {
        let next = header.body.end + usize::from(bytes.get(header.body.end) == Some(&END_OF_GENERATION));
        match Header::read(bytes, next) {
            Ok(following)
                if !following.is_padded && following.generation.wrapping_sub(header.generation) <= 1 =>
            {
                header = following;
            }
            _ => return false,
        }
    }
    true
}

/// One item of a batch that holds no timed events.
pub enum Entry<'a> {
    /// The byte that says what the batch holds.
    Marker(u8),
    /// A string, whose length is at `offset`.
    String {
        id: u64,
        offset: usize,
        text: &'a [u8],
    },
    /// A stack, whose count of frames is at `offset`.
    Stack {
        id: u64,
        offset: usize,
    },
    Sample(Sample),
    Frequency(u64),
    Snapshot {
        delta: u64,
        monotonic: u64,
        seconds: u64,
        nanos: u64,
    },
}

/// Calls `found` with the byte range and the value of each entry from `at` to the end of `bytes`. Fails
/// with the offset of the first that cannot be decoded.
pub fn entries<'a>(
    bytes: &'a [u8],
    mut at: usize,
    mut found: impl FnMut(Range<usize>, Entry<'a>),
) -> Result<(), usize> {
    while at < bytes.len() {
        let start = at;
        let entry = read_entry(bytes, &mut at).map_err(|_| start)?;
        found(start..at, entry);
    }
    Ok(())
}

pub fn read_entry<'a>(bytes: &'a [u8], at: &mut usize) -> Result<Entry<'a>, DecodeError> {
    let kind = bytes[*at];
    *at += 1;
    Ok(match kind {
        events::STACKS | events::STRINGS | events::CPU_SAMPLES | events::SYNC => Entry::Marker(kind),
        events::STRING => {
            let id = varint::read(bytes, at)?;
            Entry::String { id, offset: *at, text: varint::read_bytes(bytes, at, MAX_STRING_BYTES)? }
        }
        events::STACK => {
            let (id, offset) = (varint::read(bytes, at)?, *at);
            read_frames(bytes, at, |_| {})?;
            Entry::Stack { id, offset }
        }
        events::CPU_SAMPLE => {
            let [ticks, _thread, processor, goroutine, stack] = varint::read_several(bytes, at)?;
            Entry::Sample(Sample { ticks, processor, goroutine, stack })
        }
        events::FREQUENCY => Entry::Frequency(varint::read(bytes, at)?),
        events::CLOCK_SNAPSHOT => {
            let [delta, monotonic, seconds, nanos] = varint::read_several(bytes, at)?;
            Entry::Snapshot { delta, monotonic, seconds, nanos }
        }
        _ => return Err(DecodeError::Invalid),
    })
}
