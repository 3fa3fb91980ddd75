//! The layout of Go 1.8 to 1.21: one run of events, in batches that have no length, each of one
//! processor. The tables and the clock's rate come last.

pub mod decode;
pub mod events;
mod scan;

pub use scan::scan;

use super::Version;
use super::action::Action;
use super::layout::{Event, Layout, Sample, Spec, Window, decode_common};
use super::raw::Lister;
use super::tables::text_at;
use crate::formats::varint::Fault;
use decode::Item;

pub struct V1;

impl Layout for V1 {
    const SAMPLE: u8 = events::CPU_SAMPLE;
    const BATCHED_BY_PROCESSOR: bool = true;
    /// A processor of 2.5 GHz, whose cycles the runtime divides by 64.
    const USUAL_TICKS_A_SECOND: u64 = 39_062_500;

    fn spec(kind: u8) -> Option<Spec> {
        events::spec(kind)
    }

    #[inline(always)]
    fn next_event(bytes: &[u8], at: &mut usize, event: &mut Event) -> Result<bool, Fault> {
        while *at < bytes.len() {
            if let Item::Timed { .. } = decode::item(bytes, at, event)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline(always)]
    fn common_event(window: &Window, take: impl FnOnce(&Event, usize) -> Option<()>) -> Option<()> {
        macro_rules! among {
            ($($kind:ident),*) => {
                match window[0] {
                    $(first if first == const { decode::first_byte(events::$kind) } => {
                        decode_common(window, events::$kind, events::NUMBERS[events::$kind as usize], take)
                    })*
                    _ => None,
                }
            };
        }
        among!(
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
        while let Ok(item) = decode::item(bytes, &mut at, &mut event) {
            if let Item::Sample = item {
                found(events::sample(&event));
            }
        }
    }

    fn list(bytes: &[u8], _: bool, lister: &mut Lister) -> Result<usize, Fault> {
        let (mut end, mut event) = (0, Event::default());
        let item = decode::item(bytes, &mut end, &mut event)?;
        let [first, second, .., last] = event.numbers;
        match item {
            Item::Batch => {
                lister.begin_batch(scan::GENERATION, first, second);
                lister.plain(0..end, "Batch", &[("p", first), ("ticks", second)]);
            }
            Item::Frequency => lister.plain(0..end, "Frequency", &[("ticks_a_second", first)]),
            Item::TimerGoroutine => lister.plain(0..end, "TimerGoroutine", &[("g", first)]),
            Item::String { offset } => lister.string(0..end, first, text_at(bytes, offset)),
            Item::Stack { offset } => lister.stack(0..end, first, &bytes[offset..end]),
            Item::Sample => lister.sample(0..end, events::sample(&event)),
            Item::Timed { count } if event.kind == events::USER_LOG => {
                lister.timed::<Self>(0..end, &event, count, Some(text_at(bytes, last as usize)));
            }
            Item::Timed { count } => lister.timed::<Self>(0..end, &event, count, None),
        }
        Ok(end)
    }

    fn find_batch(bytes: &[u8], within: usize, first_ticks: u64) -> Option<usize> {
        decode::find_batch(bytes, 0..within, first_ticks)
    }
}
