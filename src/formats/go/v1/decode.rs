//! One event of the old layout, and finding a batch without having read up to it.

use std::ops::Range;

use super::events::{self, NUMBERS};
use crate::formats::go::action::NOBODY;
use crate::formats::go::layout::{DEEPEST_STACK, Event, LONGEST_STRING};
use crate::formats::go::tables::read_frames;
use crate::formats::varint::{self, Fault};

/// The first byte has the type below this, and above it one less than the count of numbers.
pub const COUNT_SHIFT: u32 = 6;
/// From this count on, a length in bytes comes before the numbers.
pub const COUNT_WITH_LENGTH: usize = 4;
const BATCH_BYTE: u8 = events::BATCH | 1 << COUNT_SHIFT;
const LONGEST_EVENT: u64 = (2 + 4 * DEEPEST_STACK) * varint::LONGEST as u64;
/// No trace lasts for this many ticks, which is days.
const LONGEST_TRACE_TICKS: u64 = 1 << 44;

/// What an event is. Its numbers are in the [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    /// A log's last number is the offset of its message.
    Timed {
        count: usize,
    },
    Batch,
    Frequency,
    TimerGoroutine,
    Sample,
    /// `offset` is that of its length.
    String {
        offset: usize,
    },
    /// `offset` is that of its count of frames.
    Stack {
        offset: usize,
    },
}

/// Of a timed event that has too few numbers to need a length.
pub const fn first_byte(kind: u8) -> u8 {
    assert!((NUMBERS[kind as usize] as usize) < COUNT_WITH_LENGTH);
    kind | (NUMBERS[kind as usize] - 1) << COUNT_SHIFT
}

#[inline(always)]
pub fn item(bytes: &[u8], at: &mut usize, event: &mut Event) -> Result<Item, Fault> {
    let first = *bytes.get(*at).ok_or(Fault::Cut)?;
    *at += 1;
    event.kind = first & ((1 << COUNT_SHIFT) - 1);
    let count = usize::from(first >> COUNT_SHIFT) + 1;
    if count == COUNT_WITH_LENGTH || count != usize::from(NUMBERS[usize::from(event.kind)]) {
        let mut end = *at;
        let item = rarer_item(bytes, &mut end, event, count);
        *at = end;
        return item;
    }
    for number in event.numbers.iter_mut().take(count) {
        *number = varint::read(bytes, at)?;
    }
    Ok(Item::Timed { count })
}

#[inline(never)]
fn rarer_item(bytes: &[u8], at: &mut usize, event: &mut Event, mut count: usize) -> Result<Item, Fault> {
    event.numbers = [0; 5];
    if event.kind == events::STRING && count == 1 {
        event.numbers[0] = varint::read(bytes, at)?;
        let offset = *at;
        return varint::read_bytes(bytes, at, LONGEST_STRING).map(|_| Item::String { offset });
    }
    if count < COUNT_WITH_LENGTH {
        for number in &mut event.numbers[..count] {
            *number = varint::read(bytes, at)?;
        }
    } else {
        let length = varint::read_bytes(bytes, at, LONGEST_EVENT)?.len();
        let (body, mut inside) = (&bytes[..*at], *at - length);
        if event.kind == events::STACK {
            event.numbers[0] = varint::read(body, &mut inside).map_err(|_| Fault::Invalid)?;
            let offset = inside;
            let is_whole = read_frames(body, &mut inside, |_| {}).is_ok() && inside == body.len();
            return if is_whole { Ok(Item::Stack { offset }) } else { Err(Fault::Invalid) };
        }
        count = 0;
        while inside < body.len() {
            *event.numbers.get_mut(count).ok_or(Fault::Invalid)? =
                varint::read(body, &mut inside).map_err(|_| Fault::Invalid)?;
            count += 1;
        }
    }
    match (event.kind, count) {
        (events::BATCH, 2) if event.numbers[0] == NOBODY || event.numbers[0] <= u16::MAX.into() => {
            Ok(Item::Batch)
        }
        (events::FREQUENCY, 1) => Ok(Item::Frequency),
        (events::TIMER_GOROUTINE, 1) => Ok(Item::TimerGoroutine),
        (events::CPU_SAMPLE, 5) => Ok(Item::Sample),
        (events::USER_LOG, 4) => {
            event.numbers[4] = *at as u64;
            varint::read_bytes(bytes, at, LONGEST_STRING).map(|_| Item::Timed { count })
        }
        // These had no arguments at first.
        (events::STW_START | events::GC_SWEEP_DONE, 1) => Ok(Item::Timed { count }),
        (kind, 1..) if count == usize::from(NUMBERS[usize::from(kind)]) => Ok(Item::Timed { count }),
        _ => Err(Fault::Invalid),
    }
}

/// Whether a batch with these ticks can be of the same trace as its first one.
pub fn is_plausible(ticks: u64, first_ticks: u64) -> bool {
    first_ticks == 0 || (ticks >= first_ticks / 2 && ticks.saturating_sub(first_ticks) < LONGEST_TRACE_TICKS)
}

/// The first place in `range` that reads as a batch with some sound events in it.
pub fn find_batch(bytes: &[u8], range: Range<usize>, first_ticks: u64) -> Option<usize> {
    let is_batch = |&start: &usize| {
        let (mut at, mut event) = (start, Event::default());
        item(bytes, &mut at, &mut event) == Ok(Item::Batch)
            && is_plausible(event.numbers[1], first_ticks)
            && (0..16).all(|_| at == bytes.len() || item(bytes, &mut at, &mut event).is_ok())
    };
    memchr::memchr_iter(BATCH_BYTE, &bytes[range.clone()]).map(|found| range.start + found).find(is_batch)
}
