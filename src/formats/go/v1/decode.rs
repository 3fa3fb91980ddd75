//! Decodes one v1 event, and finds a batch without decoding all that comes before it.

use std::ops::Range;

use super::events::{self, ARG_COUNTS};
use crate::formats::go::action::{Action, NO_OWNER};
use crate::formats::go::encoding::{
    Encoding, Event, EventBytes, EventSpec, MAX_STACK_DEPTH, MAX_STRING_BYTES, Sample, decode_common,
};
use crate::formats::go::header::Version;
use crate::formats::go::tables::read_frames;
use crate::formats::varint::{self, DecodeError};

/// An event's first byte has its type in this many low bits. The high bits are its number of arguments,
/// less one.
pub const COUNT_SHIFT: u32 = 6;
/// An event with this many arguments or more has its length in bytes before them.
pub const COUNT_WITH_LENGTH: usize = 4;
const BATCH_BYTE: u8 = events::BATCH | 1 << COUNT_SHIFT;
const MAX_EVENT_BYTES: u64 = (2 + 4 * MAX_STACK_DEPTH) * varint::MAX_BYTES as u64;
/// No trace lasts this many ticks, which would be several days.
const MAX_TRACE_TICKS: u64 = 1 << 44;

/// What [`read_item`] found. The arguments are in the [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    /// An event with `count` arguments. A log has the offset of its message after those.
    Timed {
        count: usize,
    },
    Batch,
    Frequency,
    TimerGoroutine,
    Sample,
    /// A string, whose length is at `offset`.
    String {
        offset: usize,
    },
    /// A stack, whose count of frames is at `offset`.
    Stack {
        offset: usize,
    },
}

/// The first byte of a timed event that has too few arguments to need a length.
pub const fn first_byte(kind: u8) -> u8 {
    assert!((ARG_COUNTS[kind as usize] as usize) < COUNT_WITH_LENGTH);
    kind | (ARG_COUNTS[kind as usize] - 1) << COUNT_SHIFT
}

/// Decodes the event at `at` into `event`, and moves `at` past it.
#[inline(always)]
pub fn read_item(bytes: &[u8], at: &mut usize, event: &mut Event) -> Result<Item, DecodeError> {
    let first = *bytes.get(*at).ok_or(DecodeError::Truncated)?;
    *at += 1;
    event.kind = first & ((1 << COUNT_SHIFT) - 1);
    let count = usize::from(first >> COUNT_SHIFT) + 1;
    if count == COUNT_WITH_LENGTH || count != usize::from(ARG_COUNTS[usize::from(event.kind)]) {
        let mut end = *at;
        let item = uncommon_item(bytes, &mut end, event, count);
        *at = end;
        return item;
    }
    for number in event.args.iter_mut().take(count) {
        *number = varint::read(bytes, at)?;
    }
    Ok(Item::Timed { count })
}

#[inline(never)]
fn uncommon_item(
    bytes: &[u8],
    at: &mut usize,
    event: &mut Event,
    mut count: usize,
) -> Result<Item, DecodeError> {
    event.args = [0; 5];
    if event.kind == events::STRING && count == 1 {
        event.args[0] = varint::read(bytes, at)?;
        let offset = *at;
        return varint::read_bytes(bytes, at, MAX_STRING_BYTES).map(|_| Item::String { offset });
    }
    if count < COUNT_WITH_LENGTH {
        for number in &mut event.args[..count] {
            *number = varint::read(bytes, at)?;
        }
    } else {
        let length = varint::read_bytes(bytes, at, MAX_EVENT_BYTES)?.len();
        let (body, mut inside) = (&bytes[..*at], *at - length);
        if event.kind == events::STACK {
            event.args[0] = varint::read(body, &mut inside).map_err(|_| DecodeError::Invalid)?;
            let offset = inside;
            let is_whole = read_frames(body, &mut inside, |_| {}).is_ok() && inside == body.len();
            return if is_whole { Ok(Item::Stack { offset }) } else { Err(DecodeError::Invalid) };
        }
        count = 0;
        while inside < body.len() {
            *event.args.get_mut(count).ok_or(DecodeError::Invalid)? =
                varint::read(body, &mut inside).map_err(|_| DecodeError::Invalid)?;
            count += 1;
        }
    }
    match (event.kind, count) {
        (events::BATCH, 2) if event.args[0] == NO_OWNER || event.args[0] <= u16::MAX.into() => {
            Ok(Item::Batch)
        }
        (events::FREQUENCY, 1) => Ok(Item::Frequency),
        (events::TIMER_GOROUTINE, 1) => Ok(Item::TimerGoroutine),
        (events::CPU_SAMPLE, 5) => Ok(Item::Sample),
        (events::USER_LOG, 4) => {
            event.args[4] = *at as u64;
            varint::read_bytes(bytes, at, MAX_STRING_BYTES).map(|_| Item::Timed { count })
        }
        // In the oldest versions these two have no argument but their ticks.
        (events::STW_START | events::GC_SWEEP_DONE, 1) => Ok(Item::Timed { count }),
        (kind, 1..) if count == usize::from(ARG_COUNTS[usize::from(kind)]) => Ok(Item::Timed { count }),
        _ => Err(DecodeError::Invalid),
    }
}

/// Whether a batch at `ticks` can belong to the trace whose first batch is at `first_ticks`. Zero means
/// that those are unknown.
pub fn is_plausible(ticks: u64, first_ticks: u64) -> bool {
    first_ticks == 0 || (ticks >= first_ticks / 2 && ticks.saturating_sub(first_ticks) < MAX_TRACE_TICKS)
}

/// The first offset in `range` that decodes as a batch header and some valid events.
pub fn find_batch(bytes: &[u8], range: Range<usize>, first_ticks: u64) -> Option<usize> {
    let is_batch = |&start: &usize| {
        let (mut at, mut event) = (start, Event::default());
        read_item(bytes, &mut at, &mut event) == Ok(Item::Batch)
            && is_plausible(event.args[1], first_ticks)
            && (0..16).all(|_| at == bytes.len() || read_item(bytes, &mut at, &mut event).is_ok())
    };
    memchr::memchr_iter(BATCH_BYTE, &bytes[range.clone()]).map(|found| range.start + found).find(is_batch)
}

/// The encoding of Go 1.8 to 1.21.
pub struct V1;

impl Encoding for V1 {
    const SAMPLE: u8 = events::CPU_SAMPLE;
    const BATCHED_BY_PROCESSOR: bool = true;
    /// The rate of a 2.5 GHz processor, whose cycles the runtime divides by 64.
    const DEFAULT_TICKS_PER_SECOND: u64 = 39_062_500;

    fn spec(kind: u8) -> Option<EventSpec> {
        events::spec(kind)
    }

    #[inline(always)]
    fn next_event(bytes: &[u8], at: &mut usize, event: &mut Event) -> Result<bool, DecodeError> {
        while *at < bytes.len() {
            if let Item::Timed { .. } = read_item(bytes, at, event)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline(always)]
    fn common_event(bytes: &EventBytes, take: impl FnOnce(&Event, usize) -> Option<()>) -> Option<()> {
        macro_rules! match_types {
            ($($kind:ident),*) => {
                match bytes[0] {
                    $(first if first == const { first_byte(events::$kind) } => {
                        decode_common(bytes, events::$kind, ARG_COUNTS[events::$kind as usize], take)
                    })*
                    _ => None,
                }
            };
        }
        match_types!(
            GO_START_LOCAL,
            GO_UNBLOCK_LOCAL,
            GO_BLOCK_RECV,
            GO_BLOCK_SEND,
            GO_BLOCK_SELECT,
            GO_BLOCK_SYNC,
            GO_START
        )
    }

    #[inline(always)]
    fn tie_rank(kind: u8) -> u8 {
        events::TIE_RANKS[usize::from(kind)]
    }

    #[inline(always)]
    fn action(event: &Event, version: Version) -> Action {
        events::action(event, version)
    }

    fn samples(bytes: &[u8], mut at: usize, found: &mut dyn FnMut(Sample)) {
        let mut event = Event::default();
        while let Ok(item) = read_item(bytes, &mut at, &mut event) {
            if let Item::Sample = item {
                found(events::sample(&event));
            }
        }
    }
}
