//! Decodes the timed events of v2. Each is a type byte and a fixed number of arguments.

use super::batch::{self, Entry};
use super::events;
use crate::formats::go::action::Action;
use crate::formats::go::encoding::{Encoding, Event, EventBytes, EventSpec, Sample, decode_common};
use crate::formats::go::header::Version;
use crate::formats::varint::{self, DecodeError};

/// The encoding of Go 1.22 and later.
pub struct V2;

impl Encoding for V2 {
    const SAMPLE: u8 = events::CPU_SAMPLE;
    const BATCHED_BY_PROCESSOR: bool = false;
    const DEFAULT_TICKS_PER_SECOND: u64 = 15_625_000;

    fn spec(kind: u8) -> Option<EventSpec> {
        events::spec(kind)
    }

    #[inline(always)]
    fn next_event(bytes: &[u8], at: &mut usize, event: &mut Event) -> Result<bool, DecodeError> {
        let Some(&kind) = bytes.get(*at) else { return Ok(false) };
        let count = usize::from(events::ARG_COUNTS[usize::from(kind)]);
        if count == 0 {
            return Err(DecodeError::Invalid);
        }
        *at += 1;
        event.kind = kind;
        for number in event.args.iter_mut().take(count) {
            *number = varint::read(bytes, at)?;
        }
        Ok(true)
    }

    #[inline(always)]
    fn common_event(bytes: &EventBytes, take: impl FnOnce(&Event, usize) -> Option<()>) -> Option<()> {
        use events::{ARG_COUNTS, GO_BLOCK, GO_START, GO_UNBLOCK};
        match bytes[0] {
            GO_START => decode_common(bytes, GO_START, ARG_COUNTS[GO_START as usize], take),
            GO_BLOCK => decode_common(bytes, GO_BLOCK, ARG_COUNTS[GO_BLOCK as usize], take),
            GO_UNBLOCK => decode_common(bytes, GO_UNBLOCK, ARG_COUNTS[GO_UNBLOCK as usize], take),
            _ => None,
        }
    }

    #[inline(always)]
    fn tie_rank(kind: u8) -> u8 {
        events::TIE_RANKS[usize::from(kind)]
    }

    #[inline(always)]
    fn action(event: &Event, _: Version) -> Action {
        events::action(event)
    }

    fn samples(bytes: &[u8], start: usize, found: &mut dyn FnMut(Sample)) {
        let _ = batch::entries(bytes, start, |_, entry| {
            if let Entry::Sample(sample) = entry {
                found(sample);
            }
        });
    }
}
