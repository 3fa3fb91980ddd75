//! Batch headers, and the batches that hold something other than timed events.

use std::ops::Range;

use super::events::{self, BATCH, END_OF_GENERATION, EXPERIMENTAL_BATCH};
use crate::formats::go::layout::{LONGEST_STRING, Sample};
use crate::formats::go::tables::read_frames;
use crate::formats::varint::{self, Fault};

/// The runtime's limit is 64 KiB. This leaves later releases room.
const LONGEST_BODY: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Header {
    pub offset: usize,
    pub generation: u64,
    pub thread: u64,
    pub ticks: u64,
    /// May reach past the end of the file.
    pub body: Range<usize>,
    is_experimental: bool,
    /// The runtime leaves ten bytes for the length, and fills them in later.
    is_padded: bool,
}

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
    pub fn read(bytes: &[u8], offset: usize) -> Result<Self, Fault> {
        let is_experimental = match *bytes.get(offset).ok_or(Fault::Cut)? {
            BATCH => false,
            EXPERIMENTAL_BATCH => true,
            _ => return Err(Fault::Invalid),
        };
        let mut at = offset + 1 + usize::from(is_experimental);
        let [generation, thread, ticks] = varint::read_several(bytes, &mut at)?;
        let length_offset = at;
        let length = varint::read(bytes, &mut at)?;
        let is_padded = at - length_offset == varint::LONGEST;
        // An experimental batch starts with a `1`, as any line of text may.
        if generation == 0 || length > LONGEST_BODY || (is_experimental && !is_padded) {
            return Err(Fault::Invalid);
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

/// The first place in `range` where a batch surely begins.
pub fn find(bytes: &[u8], range: Range<usize>) -> Option<usize> {
    let mut candidates = memchr::memchr_iter(BATCH, &bytes[range.clone()]).map(|found| range.start + found);
    candidates.find(|&offset| is_sure(bytes, offset))
}

/// By the runtime's padding or, in a file that was written otherwise, by the headers that follow.
fn is_sure(bytes: &[u8], offset: usize) -> bool {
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

pub enum Entry<'a> {
    /// The byte that says what the batch holds.
    Marker(u8),
    /// `offset` is that of its length.
    String {
        id: u64,
        offset: usize,
        text: &'a [u8],
    },
    /// `offset` is that of its count of frames.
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

/// Calls `found` with each entry from `at` to the end of `bytes`, and where it lies. Fails with the
/// place of the first that cannot be decoded.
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

pub fn read_entry<'a>(bytes: &'a [u8], at: &mut usize) -> Result<Entry<'a>, Fault> {
    let kind = bytes[*at];
    *at += 1;
    Ok(match kind {
        events::STACKS | events::STRINGS | events::CPU_SAMPLES | events::SYNC => Entry::Marker(kind),
        events::STRING => {
            let id = varint::read(bytes, at)?;
            Entry::String { id, offset: *at, text: varint::read_bytes(bytes, at, LONGEST_STRING)? }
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
        _ => return Err(Fault::Invalid),
    })
}
