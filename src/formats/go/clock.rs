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

    /// The same clock in quicker arithmetic, for a while from `ticks` on, but not past the time `last`.
    #[inline]
    pub fn near(self, ticks: u64, last: Nanos) -> Option<NearClock> {
        let fraction = ticks.checked_sub(self.origin)?.wrapping_mul(self.nanos_a_tick) as u32;
        let time = self.time(ticks);
        let room = u64::try_from(last - time).ok()?.min(u32::MAX.into());
        Some(NearClock {
            until: ticks.saturating_add((room << FRACTION_BITS) / self.nanos_a_tick.max(1)),
            time,
            offset: u64::from(fraction).wrapping_sub(ticks.wrapping_mul(self.nanos_a_tick)),
            nanos_a_tick: self.nanos_a_tick,
        })
    }

    pub fn signed_time(self, ticks: u64) -> Nanos {
        self.time(ticks) - self.length(self.origin.saturating_sub(ticks))
    }

    #[inline]
    fn length(self, ticks: u64) -> Nanos {
        ((u128::from(ticks) * u128::from(self.nanos_a_tick)) >> FRACTION_BITS).min(MAX_TIME as u128) as Nanos
    }
}

#[derive(Clone, Copy)]
pub struct NearClock {
    /// It is good for ticks below this.
    pub until: u64,
    time: Nanos,
    offset: u64,
    nanos_a_tick: u64,
}

impl NearClock {
    #[inline(always)]
    pub fn time(self, ticks: u64) -> Nanos {
        self.time
            + (ticks.wrapping_mul(self.nanos_a_tick).wrapping_add(self.offset) >> FRACTION_BITS) as Nanos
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
            let near = clock.near(first, last).unwrap();
            for ticks in [first, first.midpoint(near.until), near.until - 1] {
                prop_assert_eq!(near.time(ticks), clock.time(ticks));
                prop_assert!(near.time(ticks) <= last);
            }
        }
    }
}
