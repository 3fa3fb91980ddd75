//! The file's clock: which times to believe, and what to subtract from those too large for 64 bits.

use super::event::Event;
use super::json;
use super::number::{self, MAX_TIMESTAMP};
use crate::model::{Nanos, TimeRange};

/// Every time that could be parsed without saturating.
pub const ANY_TIME: TimeRange = TimeRange::new(1 - MAX_TIMESTAMP, MAX_TIMESTAMP - 1);
/// Times up to this, the year 2096 on the Unix clock, are used as they are.
const MAX_PLAIN_TIME: i128 = 4_000_000_000_000_000_000;

/// Turns a `ts` into the time that the reader works with.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    /// Nanoseconds to subtract. It is zero unless the times are very large, as they are when they
    /// count from 1601 or are nanoseconds by mistake.
    pub origin: i128,
    /// An event that reaches outside this loses its time.
    pub plausible: TimeRange,
}

impl Default for Clock {
    fn default() -> Self {
        Self { origin: 0, plausible: ANY_TIME }
    }
}

impl Clock {
    /// The clock for a file with these `ts`. It goes by their median, since any one may be nonsense.
    pub fn fitting(mut times: Vec<i128>) -> Self {
        times.sort_unstable();
        let median = times.get(times.len() / 2).filter(|time| time.abs() > MAX_PLAIN_TIME);
        Self { origin: median.copied().unwrap_or(0), ..Self::default() }
    }

    /// The time of a `ts` as written.
    pub fn time(&self, value: &[u8]) -> Option<Nanos> {
        let time = Nanos::try_from(number::wide_nanos(value)? - self.origin).ok()?;
        ANY_TIME.contains(time).then_some(time)
    }

    /// Moves the time of a newly parsed event to this clock, or takes it away.
    #[inline(always)]
    pub fn correct(&self, event: &mut Event) {
        if self.origin != 0 {
            std::hint::cold_path();
            event.time = json::member(event.bytes, "ts").and_then(|value| self.time(value));
        }
        let length = event.length();
        event.time.take_if(|time| !self.plausible.covers(TimeRange::new(*time, *time + length)));
    }
}
