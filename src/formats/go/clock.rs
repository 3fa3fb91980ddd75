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

    /// The same clock in quicker arithmetic, for a while from `ticks` on.
    #[inline]
    pub fn near(self, ticks: u64) -> Option<NearClock> {
        let fraction = ticks.checked_sub(self.origin)?.wrapping_mul(self.nanos_a_tick) as u32;
        let until = ticks.saturating_add(1 << self.nanos_a_tick.leading_zeros().saturating_sub(2));
        Some(NearClock {
            ticks,
            until,
            time: self.time(ticks),
            fraction: fraction.into(),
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
    ticks: u64,
    /// It is good for ticks below this.
    pub until: u64,
    time: Nanos,
    fraction: u64,
    nanos_a_tick: u64,
}

impl NearClock {
    /// May exceed [`MAX_TIME`].
    #[inline(always)]
    pub fn time(self, ticks: u64) -> Nanos {
        self.time + (((ticks - self.ticks) * self.nanos_a_tick + self.fraction) >> FRACTION_BITS) as Nanos
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_near_clock_tells_the_same_time(rate_bits in 0..40u32, rate: u64, since in 0..1u64 << 44, step: u64) {
            let clock = Clock::new(1000, rate % (2 << rate_bits));
            let near = clock.near(1000 + since).unwrap();
            let ticks = near.ticks + step % (near.until - near.ticks);
            prop_assert_eq!(near.time(ticks).min(MAX_TIME), clock.time(ticks));
        }
    }
}
