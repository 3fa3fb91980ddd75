//! The trait that v1 and v2 implement, and the decoded events that it yields.

use super::action::Action;
use super::header::Version;
use crate::formats::varint::{self, DecodeError};
use crate::model::unrolled;

/// Go's own reader has the same two limits.
pub const MAX_STRING_BYTES: u64 = 1_000_000;
pub const MAX_STACK_DEPTH: u64 = 1000;

/// A decoded event. The first argument of a timed one is the ticks since its owner's previous event.
#[derive(Clone, Copy, Debug, Default)]
pub struct Event {
    pub args: [u64; 5],
    pub kind: u8,
}

/// Enough bytes for any common event, so that decoding one needs no bounds check.
pub type EventBytes = [u8; 1 + 4 * varint::MAX_SHORT_BYTES];

/// Decodes the `count` arguments that follow the first byte, and passes the event and its length to `take`.
#[inline(always)]
pub fn decode_common(
    bytes: &EventBytes,
    kind: u8,
    count: u8,
    take: impl FnOnce(&Event, usize) -> Option<()>,
) -> Option<()> {
    let (mut event, mut at) = (Event { kind, args: [0; 5] }, 1);
    unrolled!(for position in [0, 1, 2, 3, 4] {
        if position < count.into() {
            event.args[position] = varint::read_short(bytes, &mut at)?;
        }
    });
    take(&event, at)
}

/// The name of a type of event, and the names of its arguments after the ticks. A name that starts with `$`
/// is of a string's id.
pub type EventSpec = (&'static str, &'static [&'static str]);

/// How one version of the format stores its events.
pub trait Encoding: 'static {
    /// The event type of a CPU sample.
    const SAMPLE: u8;
    /// Whether a batch belongs to a processor. If not, it belongs to a thread.
    const BATCHED_BY_PROCESSOR: bool;
    /// The clock rate to assume for a trace that does not give one.
    const DEFAULT_TICKS_PER_SECOND: u64;

    fn spec(kind: u8) -> Option<EventSpec>;

    /// Decodes the next timed event of the batch that `bytes` end with. Returns false if there is none.
    fn next_event(bytes: &[u8], at: &mut usize, event: &mut Event) -> Result<bool, DecodeError>;

    /// Whether an event with this first byte is *common*: a start, a block or a wake-up. Those make up most
    /// of a busy trace.
    #[inline(always)]
    fn is_common(first: u8) -> bool {
        let mut bytes: EventBytes = [0; _];
        bytes[0] = first;
        Self::common_event(&bytes, |_, _| Some(())).is_some()
    }

    /// If `bytes` start with a common event, decodes it and passes it and its length to `take`. `take` is
    /// inlined once for each type, so it needs no dispatch of its own.
    fn common_event(bytes: &EventBytes, take: impl FnOnce(&Event, usize) -> Option<()>) -> Option<()>;

    /// Orders events of different owners that have the same ticks: a goroutine stops before it is
    /// woken, and is woken before it starts.
    fn tie_rank(kind: u8) -> u8;

    fn action(event: &Event, version: Version) -> Action;

    /// Calls `found` for each CPU sample from `start` to the end of `bytes`.
    fn samples(bytes: &[u8], start: usize, found: &mut dyn FnMut(Sample));
}

/// A CPU sample. Unlike other events, it carries its own absolute ticks.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub ticks: u64,
    pub processor: u64,
    pub goroutine: u64,
    pub stack: u64,
}

/// Takes a table of timed events, and defines a constant for each, `timed_spec` and `ARG_COUNTS`.
macro_rules! timed_events {
    ($($kind:literal $constant:ident $name:literal [$($argument:literal),*];)*) => {
        // Some events are only counted, so nothing refers to their constants.
        $(#[allow(dead_code)] pub const $constant: u8 = $kind;)*

        fn timed_spec(kind: u8) -> Option<EventSpec> {
            match kind {
                $($kind => Some(($name, &[$($argument),*])),)*
                _ => None,
            }
        }

        /// How many arguments each type of timed event has, its ticks included. Zero for any other type.
        pub const ARG_COUNTS: [u8; 256] = {
            let mut counts = [0; 256];
            $(counts[$kind] = <[&str]>::len(&[$($argument),*]) as u8 + 1;)*
            counts
        };
    };
}

pub(super) use timed_events;
