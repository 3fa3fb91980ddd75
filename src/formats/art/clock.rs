//! From the times in records to nanoseconds since tracing began.

use rustc_hash::FxHashMap;

use super::item::Record;
use crate::model::{MAX_TIME, Nanos, TimeRange};

/// A 32-bit clock has wrapped when it seems to fall by more than this.
pub const HALF_WRAP: u64 = 1 << 31;
/// Where threads are interleaved, no record is this many microseconds older than the one before.
pub const INTERLEAVING_SLACK: u64 = 10_000_000;

/// What the times in records count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Microseconds in 32 bits, which wrap after 71 minutes.
    Micros,
    Nanos,
    Ticks {
        start: u64,
        rate: u64,
    },
}

impl Unit {
    /// Never falls as `time` rises.
    #[inline(always)]
    pub fn nanos(self, time: u64) -> Nanos {
        let nanos = match self {
            Self::Micros => time.min(u64::MAX / 1000) * 1000,
            Self::Nanos => time,
            Self::Ticks { start, rate } => {
                let exact = u128::from(time.saturating_sub(start)) * 1_000_000_000 / u128::from(rate);
                exact.try_into().unwrap_or(u64::MAX)
            }
        };
        nanos.min(MAX_TIME as u64) as Nanos
    }

    /// Nanoseconds in one step of the thread's CPU clock.
    pub fn nanos_per_cpu_tick(self) -> u64 {
        if self == Self::Micros { 1000 } else { 1 }
    }
}

/// Gives the records of one slice their times since the trace's start.
pub struct SliceClock {
    unit: Unit,
    extent: TimeRange,
    unwrapper: Option<Unwrapper>,
    /// A time that is written as less than this need only be multiplied by `scale`.
    fast_path_below: u64,
    scale: u64,
}

impl SliceClock {
    pub fn new(unit: Unit, extent: TimeRange, unwrapper: Option<Unwrapper>) -> Self {
        let has_fast_path = unwrapper.is_none() && !matches!(unit, Unit::Ticks { .. });
        let scale = unit.nanos_per_cpu_tick();
        Self {
            unit,
            extent,
            unwrapper,
            fast_path_below: if has_fast_path { extent.end as u64 / scale } else { 0 },
            scale,
        }
    }

    #[inline(always)]
    pub fn time(&mut self, record: &Record) -> Nanos {
        if record.time < self.fast_path_below {
            return (record.time * self.scale) as Nanos - self.extent.start;
        }
        self.general_time(record.thread, record.time)
    }

    #[inline(never)]
    fn general_time(&mut self, thread: u32, written: u64) -> Nanos {
        let unwrapped =
            self.unwrapper.as_mut().map_or(written, |unwrapper| unwrapper.unwrap(thread, written));
        self.unit.nanos(unwrapped).min(self.extent.end) - self.extent.start
    }
}

/// Undoes the wrapping of microseconds, given every record in file order.
#[derive(Clone, Debug, Default)]
pub struct Unwrapper {
    /// Whether all threads' records are in one order of time. Then a thread that was silent for
    /// long still learns from the others how often the clock has wrapped.
    is_interleaved: bool,
    latest: FxHashMap<u32, u64>,
}

impl Unwrapper {
    pub fn new(is_interleaved: bool) -> Self {
        Self { is_interleaved, latest: FxHashMap::default() }
    }

    pub fn unwrap(&mut self, thread: u32, written: u64) -> u64 {
        let written = written & u64::from(u32::MAX);
        let latest = self.latest.entry(if self.is_interleaved { 0 } else { thread }).or_insert(written);
        let floor = latest.saturating_sub(if self.is_interleaved { INTERLEAVING_SLACK } else { HALF_WRAP });
        *latest = floor + u64::from((written as u32).wrapping_sub(floor as u32));
        *latest
    }
}
