//! From the runtime's ticks to nanoseconds since the first event.

use crate::model::{MAX_TIME, Nanos};

const FRACTION_BITS: u32 = 32;

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    origin: u64,
    nanos_a_tick: u64,
}

impl Clock {
    pub fn new(origin: u64, ticks_a_second: u64) -> Self {
        Self { origin, nanos_a_tick: (1_000_000_000 << FRACTION_BITS) / ticks_a_second.max(1) }
    }

    /// Zero for ticks before the first event.
    #[inline]
    pub fn time(self, ticks: u64) -> Nanos {
        self.length(ticks.saturating_sub(self.origin))
    }

    pub fn signed_time(self, ticks: u64) -> Nanos {
        self.time(ticks) - self.length(self.origin.saturating_sub(ticks))
    }

    #[inline]
    pub fn length(self, ticks: u64) -> Nanos {
        ((u128::from(ticks) * u128::from(self.nanos_a_tick)) >> FRACTION_BITS).min(MAX_TIME as u128) as Nanos
    }
}
