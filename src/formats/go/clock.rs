//! Converts the runtime's ticks to nanoseconds since the first event.

use crate::model::{MAX_TIME, Nanos};

/// The length of a tick is a fixed-point number with this many bits after the point.
const FRACTION_BITS: u32 = 32;

/// A linear map from ticks to time, which reads `origin_time` at the ticks `origin`.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    origin: u64,
    origin_time: Nanos,
    nanos_per_tick: u64,
}

impl Clock {
    pub fn new(origin: u64, ticks_per_second: u64) -> Self {
        Self {
            origin,
            origin_time: 0,
            nanos_per_tick: (1_000_000_000 << FRACTION_BITS) / ticks_per_second.max(1),
        }
    }

    /// The clock that continues this one from `ticks` on, at another rate. On systems where the runtime has
    /// to measure the rate, each generation gives its own.
    pub fn continued(self, ticks: u64, ticks_per_second: u64) -> Self {
        let next =
            Self { origin_time: self.time(ticks), ..Self::new(ticks.max(self.origin), ticks_per_second) };
        if next.nanos_per_tick == self.nanos_per_tick { self } else { next }
    }

    /// Ticks before the origin count as the origin.
    #[inline]
    pub fn time(self, ticks: u64) -> Nanos {
        (self.origin_time + self.length(ticks.saturating_sub(self.origin))).min(MAX_TIME)
    }

    /// The same clock in 64-bit arithmetic. It is valid from `ticks` on for about four seconds, and not
    /// past the time `last`.
    #[inline]
    pub fn fast_from(self, ticks: u64, last: Nanos) -> Option<FastClock> {
        let fraction = ticks.checked_sub(self.origin)?.wrapping_mul(self.nanos_per_tick) as u32;
        let time = self.time(ticks);
        let room = u64::try_from(last - time).ok()?.min(u32::MAX.into());
        Some(FastClock {
            until: ticks.saturating_add((room << FRACTION_BITS) / self.nanos_per_tick.max(1)),
            time,
            offset: u64::from(fraction).wrapping_sub(ticks.wrapping_mul(self.nanos_per_tick)),
            nanos_per_tick: self.nanos_per_tick,
        })
    }

    /// Like [`time`](Self::time), but negative for ticks before the origin.
    pub fn signed_time(self, ticks: u64) -> Nanos {
        self.time(ticks) - self.length(self.origin.saturating_sub(ticks))
    }

    #[inline]
    fn length(self, ticks: u64) -> Nanos {
        ((u128::from(ticks) * u128::from(self.nanos_per_tick)) >> FRACTION_BITS).min(MAX_TIME as u128)
            as Nanos
    }
}

/// A [`Clock`] that is cheaper to read, and valid only for a short range of ticks.
#[derive(Clone, Copy)]
pub struct FastClock {
    /// The end of that range, exclusive.
    pub until: u64,
    time: Nanos,
    offset: u64,
    nanos_per_tick: u64,
}

impl FastClock {
    #[inline(always)]
    pub fn time(self, ticks: u64) -> Nanos {
        self.time
            + (ticks.wrapping_mul(self.nanos_per_tick).wrapping_add(self.offset) >> FRACTION_BITS) as Nanos
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_near_clock_tells_the_same_time(rate_bits in 10..40u32, rate: u64, since in 0..1u64 << 36, room in 0..1i64 << 33) {
            let clock = Clock::new(1000, 1000 + rate % (2 << rate_bits));
            let (first, last) = (1000 + since, clock.time(1000 + since) + room);
            let fast = clock.fast_from(first, last).unwrap();
            for ticks in [first, first.midpoint(fast.until), fast.until - 1] {
                prop_assert_eq!(fast.time(ticks), clock.time(ticks));
                prop_assert!(fast.time(ticks) <= last);
            }
        }
    }
}
