//! What the rest of the reader needs to know about a layout's bytes.

use super::Version;
use super::action::Action;
use super::raw::Lister;
use crate::formats::varint::{self, Fault};

/// The limits of Go's own reader.
pub const LONGEST_STRING: u64 = 1_000_000;
pub const DEEPEST_STACK: u64 = 1000;

/// An event as decoded. For a timed one, the first number is the ticks since the one before.
#[derive(Clone, Copy, Debug, Default)]
pub struct Event {
    pub numbers: [u64; 5],
    pub kind: u8,
}

/// Enough bytes for any common event, so that decoding one needs no check on their end.
pub type Window = [u8; 1 + 4 * varint::LONGEST_SHORT];

/// Decodes the `count` numbers that follow the first byte.
#[inline(always)]
pub fn decode_common(
    window: &Window,
    kind: u8,
    count: u8,
    take: impl FnOnce(&Event, usize) -> Option<()>,
) -> Option<()> {
    let (mut event, mut at) = (Event { kind, numbers: [0; 5] }, 1);
    for number in &mut event.numbers[..count.into()] {
        *number = varint::read_short(window, &mut at)?;
    }
    take(&event, at)
}

/// An event's name, and those of its numbers after the ticks. A `$` marks a string's id.
pub type Spec = (&'static str, &'static [&'static str]);

pub trait Layout: 'static {
    /// The type of a profiler's sample, which is dated by a number of its own.
    const SAMPLE: u8;
    /// Whether a batch belongs to a processor. If not, it belongs to a thread.
    const BATCHED_BY_PROCESSOR: bool;
    /// What to assume of a trace that does not tell.
    const USUAL_TICKS_A_SECOND: u64;

    fn spec(kind: u8) -> Option<Spec>;

    /// Decodes the next timed event of a batch, which ends with `bytes`. False at its end.
    fn next_event(bytes: &[u8], at: &mut usize, event: &mut Event) -> Result<bool, Fault>;

    /// Whether an event with this first byte is of the few types that make up most of a busy trace.
    #[inline(always)]
    fn is_common(first: u8) -> bool {
        let mut window: Window = [0; _];
        window[0] = first;
        Self::common_event(&window, |_, _| Some(())).is_some()
    }

    /// If `window` starts with a common event, decodes it and passes it, with its length, to `take`.
    /// That is inlined once a type, and so needs no dispatch.
    fn common_event(window: &Window, take: impl FnOnce(&Event, usize) -> Option<()>) -> Option<()>;

    /// Orders events of different owners that have the same ticks: a goroutine stops before it is
    /// woken, and is woken before it starts.
    fn tie_rank(kind: u8) -> u8;

    fn action(event: &Event, version: Version) -> Action;

    /// Calls `found` for each sample in a batch of them.
    fn samples(bytes: &[u8], start: usize, found: &mut dyn FnMut(Sample));

    /// Lists the events of the item at the start of `bytes`, and returns its length. More bytes may
    /// follow unless `is_last`.
    fn list(bytes: &[u8], is_last: bool, lister: &mut Lister) -> Result<usize, Fault>;

    /// Where the first thing that is surely a batch begins, among the first `within` bytes.
    fn find_batch(bytes: &[u8], within: usize, first_ticks: u64) -> Option<usize>;
}

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub ticks: u64,
    pub processor: u64,
    pub goroutine: u64,
    pub stack: u64,
}

/// From a table of a layout's timed events, defines a constant for each, `timed_spec` and `NUMBERS`.
macro_rules! timed_events {
    ($($kind:literal $constant:ident $name:literal [$($argument:literal),*];)*) => {
        // Not every event has a meaning beyond its being counted.
        $(#[allow(dead_code)] pub const $constant: u8 = $kind;)*

        fn timed_spec(kind: u8) -> Option<Spec> {
            match kind {
                $($kind => Some(($name, &[$($argument),*])),)*
                _ => None,
            }
        }

        /// How many numbers each type of timed event has, its ticks included. Zero for any other type.
        pub const NUMBERS: [u8; 256] = {
            let mut numbers = [0; 256];
            $(numbers[$kind] = <[&str]>::len(&[$($argument),*]) as u8 + 1;)*
            numbers
        };
    };
}

pub(super) use timed_events;
