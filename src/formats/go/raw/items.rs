//! Lists one item of a trace: an event in v1, and a whole batch in v2.
//!
//! Each function takes the bytes from the item's start on, and returns the item's length.

use super::lister::Lister;
use crate::formats::go::encoding::{Encoding, Event};
use crate::formats::go::tables::text_at;
use crate::formats::go::v1::decode::Item;
use crate::formats::go::v1::{self, V1};
use crate::formats::go::v2::batch::{self, Entry, Header, Section};
use crate::formats::go::v2::{V2, events};
use crate::formats::varint::DecodeError;

pub fn list_v1(bytes: &[u8], lister: &mut Lister) -> Result<usize, DecodeError> {
    let (mut end, mut event) = (0, Event::default());
    let item = v1::decode::read_item(bytes, &mut end, &mut event)?;
    let [first, second, .., last] = event.args;
    match item {
        Item::Batch => {
            lister.begin_batch(v1::GENERATION, first, second);
            lister.untimed(0..end, "Batch", &[("p", first), ("ticks", second)]);
        }
        Item::Frequency => lister.untimed(0..end, "Frequency", &[("ticks_a_second", first)]),
        Item::TimerGoroutine => lister.untimed(0..end, "TimerGoroutine", &[("g", first)]),
        Item::String { offset } => lister.string(0..end, first, text_at(bytes, offset)),
        Item::Stack { offset } => lister.stack(0..end, first, &bytes[offset..end]),
        Item::Sample => lister.sample(0..end, v1::events::sample(&event)),
        Item::Timed { count } if event.kind == v1::events::USER_LOG => {
            lister.timed::<V1>(0..end, &event, count, Some(text_at(bytes, last as usize)));
        }
        Item::Timed { count } => lister.timed::<V1>(0..end, &event, count, None),
    }
    Ok(end)
}

/// More bytes may yet arrive unless `is_last`.
pub fn list_v2(bytes: &[u8], is_last: bool, lister: &mut Lister) -> Result<usize, DecodeError> {
    if bytes.first() == Some(&events::END_OF_GENERATION) {
        lister.untimed(0..1, "EndOfGeneration", &[]);
        return Ok(1);
    }
    let header = Header::read(bytes, 0)?;
    if header.body.end > bytes.len() && !is_last {
        return Err(DecodeError::Truncated);
    }
    let bytes = &bytes[..header.body.end.min(bytes.len())];
    lister.begin_batch(header.generation, header.thread, header.ticks);
    let section = header.section(bytes);
    let fields = [
        ("generation", header.generation),
        ("m", header.thread),
        ("ticks", header.ticks),
        ("size", header.body.len() as u64),
    ];
    let listed = match section {
        Section::Experimental => {
            lister.untimed(0..bytes.len(), "ExperimentalBatch", &fields);
            Ok(())
        }
        _ => {
            lister.untimed(0..header.body.start, "EventBatch", &fields);
            list_body(bytes, header.body.start, section, lister)
        }
    };
    match listed {
        _ if bytes.len() < header.body.end => lister.warn(0, "the file ends inside a batch"),
        Err(at) => lister.warn(at, "an event could not be decoded, and the rest of its batch was skipped"),
        Ok(()) => {}
    }
    Ok(bytes.len())
}

/// Fails with the offset of the first event that cannot be decoded.
fn list_body(bytes: &[u8], mut at: usize, section: Section, lister: &mut Lister) -> Result<(), usize> {
    if section != Section::Events {
        return batch::entries(bytes, at, |range, entry| match entry {
            Entry::Marker(kind) => {
                lister.untimed(range, events::spec(kind).map_or("", |(name, _)| name), &[])
            }
            Entry::String { id, text, .. } => lister.string(range, id, text),
            Entry::Stack { id, offset } => lister.stack(range, id, &bytes[offset..]),
            Entry::Sample(sample) => lister.sample(range, sample),
            Entry::Frequency(rate) => {
                lister.set_rate(rate);
                lister.untimed(range, "Frequency", &[("ticks_a_second", rate)]);
            }
            Entry::Snapshot { monotonic, seconds, nanos, .. } => {
                lister.untimed(
                    range,
                    "ClockSnapshot",
                    &[("mono", monotonic), ("sec", seconds), ("nsec", nanos)],
                );
            }
        });
    }
    let mut event = Event::default();
    loop {
        let start = at;
        if !V2::next_event(bytes, &mut at, &mut event).map_err(|_| start)? {
            return Ok(());
        }
        lister.timed::<V2>(start..at, &event, events::ARG_COUNTS[usize::from(event.kind)].into(), None);
    }
}
