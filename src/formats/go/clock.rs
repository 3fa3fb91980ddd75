//! From the runtime's ticks to nanoseconds since the first event.

use crate::model::{MAX_TIME, Nanos};

const FRACTION_BITS: u32 = 32;

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    origin: u64,
    origin_time: Nanos,
    nanos_a_tick: u64,
}

impl Clock {
    pub fn new(origin: u64, ticks_a_second: u64) -> Self {
        Self {
            origin,
            origin_time: 0,
            nanos_a_tick: (1_000_000_000 << FRACTION_BITS) / ticks_a_second.max(1),
        }
    }

    /// The clock that takes over from this one at `ticks`. Where the runtime has to measure the rate,
    /// each generation gives its own.
    pub fn continued(self, ticks: u64, ticks_a_second: u64) -> Self {
        let next =
            Self { origin_time: self.time(ticks), ..Self::new(ticks.max(self.origin), ticks_a_second) };
        if next.nanos_a_tick == self.nanos_a_tick { self } else { next }
    }

    /// Ticks before the origin count as the origin.
    #[inline]
    pub fn time(self, ticks: u64) -> Nanos {
        (self.origin_time + self.length(ticks.saturating_sub(self.origin))).min(MAX_TIME)
    }

    pub fn signed_time(self, ticks: u64) -> Nanos {
        self.time(ticks) - self.length(self.origin.saturating_sub(ticks))
    }

    #[inline]
    fn length(self, ticks: u64) -> Nanos {
        ((u128::from(ticks) * u128::from(self.nanos_a_tick)) >> FRACTION_BITS).min(MAX_TIME as u128) as Nanos
    }
}
