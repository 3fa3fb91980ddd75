//! The layout of Go 1.22 on: generations of batches, each with a length, each of one thread.

pub mod batch;
pub mod events;
mod scan;

pub use scan::{is_unfinished, read_tables, scan};

use super::Version;
use super::action::Action;
use super::layout::{Event, Layout, Sample, Spec, Window, decode_common};
use super::raw::Lister;
use crate::formats::varint::{self, Fault};
use batch::{Entry, Header, Section};

pub struct V2;

impl Layout for V2 {
    const SAMPLE: u8 = events::CPU_SAMPLE;
    const BATCHED_BY_PROCESSOR: bool = false;
    const USUAL_TICKS_A_SECOND: u64 = 15_625_000;

    fn spec(kind: u8) -> Option<Spec> {
        events::spec(kind)
    }

    #[inline(always)]
    fn next_event(bytes: &[u8], at: &mut usize, event: &mut Event) -> Result<bool, Fault> {
        let Some(&kind) = bytes.get(*at) else { return Ok(false) };
        let count = usize::from(events::NUMBERS[usize::from(kind)]);
        if count == 0 {
            return Err(Fault::Invalid);
        }
        *at += 1;
        event.kind = kind;
        for number in event.numbers.iter_mut().take(count) {
            *number = varint::read(bytes, at)?;
        }
        Ok(true)
    }

    #[inline(always)]
    fn common_event(window: &Window, take: impl FnOnce(&Event, usize) -> Option<()>) -> Option<()> {
        use events::{GO_BLOCK, GO_START, GO_UNBLOCK, NUMBERS};
        match window[0] {
            GO_START => decode_common(window, GO_START, NUMBERS[GO_START as usize], take),
            GO_BLOCK => decode_common(window, GO_BLOCK, NUMBERS[GO_BLOCK as usize], take),
            GO_UNBLOCK => decode_common(window, GO_UNBLOCK, NUMBERS[GO_UNBLOCK as usize], take),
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

    fn list(bytes: &[u8], is_last: bool, lister: &mut Lister) -> Result<usize, Fault> {
        if bytes.first() == Some(&events::END_OF_GENERATION) {
            lister.plain(0..1, "EndOfGeneration", &[]);
            return Ok(1);
        }
        let header = Header::read(bytes, 0)?;
        if header.body.end > bytes.len() && !is_last {
            return Err(Fault::Cut);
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
                lister.plain(0..bytes.len(), "ExperimentalBatch", &fields);
                Ok(())
            }
            _ => {
                lister.plain(0..header.body.start, "EventBatch", &fields);
                list_body(bytes, header.body.start, section, lister)
            }
        };
        match listed {
            _ if bytes.len() < header.body.end => lister.warn(0, "the file ends inside a batch"),
            Err(at) => {
                lister.warn(at, "an event could not be decoded, and the rest of its batch was skipped")
            }
            Ok(()) => {}
        }
        Ok(bytes.len())
    }

    fn find_batch(bytes: &[u8], within: usize, _: u64) -> Option<usize> {
        batch::find(bytes, 0..within)
    }
}

/// Fails with the place of the first event that cannot be decoded.
fn list_body(bytes: &[u8], mut at: usize, section: Section, lister: &mut Lister) -> Result<(), usize> {
    if section != Section::Events {
        return batch::entries(bytes, at, |place, entry| match entry {
            Entry::Marker(kind) => lister.plain(place, events::spec(kind).map_or("", |(name, _)| name), &[]),
            Entry::String { id, text, .. } => lister.string(place, id, text),
            Entry::Stack { id, offset } => lister.stack(place, id, &bytes[offset..]),
            Entry::Sample(sample) => lister.sample(place, sample),
            Entry::Frequency(rate) => {
                lister.set_rate(rate);
                lister.plain(place, "Frequency", &[("ticks_a_second", rate)]);
            }
            Entry::Snapshot { monotonic, seconds, nanos, .. } => {
                lister.plain(
                    place,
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
        lister.timed::<V2>(start..at, &event, events::NUMBERS[usize::from(event.kind)].into(), None);
    }
}
