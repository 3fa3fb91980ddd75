//! From the clock of a packet to the trace's, by the snapshots that read several clocks at once.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::formats::protobuf::{get, pick, repeated};
use crate::model::{CompactSort, Nanos, TimeRange};

/// Stands for whichever clock is the trace's.
pub const TRACE: u32 = 0;
pub const REAL_TIME: u32 = 1;
pub const MONOTONIC: u32 = 3;
pub const MONOTONIC_RAW: u32 = 5;
pub const BOOT_TIME: u32 = 6;
/// Far more than any writer reads at once.
const MAX_READINGS: usize = 64;

/// One clock in a snapshot.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub clock: u32,
    pub nanos: Nanos,
    /// The nanoseconds in one tick.
    pub unit: i64,
    /// Whether a timestamp on this clock is a step from the one before.
    pub is_incremental: bool,
}

pub fn readings(snapshot: &[u8]) -> impl Iterator<Item = Reading> {
    repeated(snapshot, 1).take(MAX_READINGS).map(|reading| {
        let [clock, ticks, incremental, unit] = pick(reading.bytes, [1, 2, 3, 4]).map(|field| field.value);
        let unit = unit.max(1) as i64;
        Reading {
            clock: clock as u32,
            nanos: unit.wrapping_mul(ticks as i64),
            unit,
            is_incremental: incremental != 0,
        }
    })
}

/// The reading that a snapshot's other clocks are converted through, for want of the trace's own.
/// The preference is the same for all snapshots, so that conversions cannot go round in a circle.
pub fn anchor(readings: impl Iterator<Item = Reading>) -> Option<Reading> {
    let shared = readings.filter(|reading| !reading.is_incremental && !is_private(reading.clock));
    shared.min_by_key(|reading| (reading.clock != BOOT_TIME, reading.clock != MONOTONIC, reading.clock))
}

/// Whether a clock belongs to one sequence.
pub fn is_private(clock: u32) -> bool {
    (64..128).contains(&clock)
}

fn key(sequence: u32, clock: u32) -> (u32, u32) {
    (if is_private(clock) { sequence } else { 0 }, clock)
}

/// The snapshots of a file, as the first pass meets them.
#[derive(Default)]
pub struct Snapshots {
    trace_clock: Option<u32>,
    /// With their sequences.
    list: Vec<(u32, SmallVec<[Reading; 2]>)>,
}

impl Snapshots {
    /// Incremental clocks are left out, since they are part of their sequence's state.
    pub fn add(&mut self, sequence: u32, snapshot: &[u8]) {
        self.trace_clock =
            self.trace_clock.or(Some(get(snapshot, 2).value as u32).filter(|&clock| clock != 0));
        let absolute: SmallVec<_> = readings(snapshot).filter(|reading| !reading.is_incremental).collect();
        if absolute.len() > 1 {
            self.list.push((sequence, absolute));
        }
    }

    pub fn count(&self) -> usize {
        self.list.len()
    }

    pub fn finish(self) -> Clocks {
        let trace = self.trace_clock.unwrap_or(BOOT_TIME);
        let mut clocks = FxHashMap::<_, Clock>::default();
        for (sequence, readings) in &self.list {
            let own = readings.iter().copied().find(|reading| reading.clock == trace);
            let Some(target) = own.or_else(|| anchor(readings.iter().copied())) else { continue };
            for reading in readings.iter().filter(|reading| reading.clock != target.clock) {
                let new = || Clock { unit: reading.unit, shifts: Vec::new() };
                let shift = Shift {
                    from: reading.nanos,
                    target: target.clock,
                    by: target.nanos.wrapping_sub(reading.nanos),
                };
                clocks.entry(key(*sequence, reading.clock)).or_insert_with(new).shifts.push(shift);
            }
        }
        for Clock { shifts, .. } in clocks.values_mut() {
            if shifts.iter().any(|shift| shift.target == trace) {
                shifts.retain(|shift| shift.target == trace);
            }
            shifts.compact_sort_by_key(|shift| shift.from);
        }
        Clocks { trace, clocks }
    }
}

/// What to add to a clock's readings, from one of them on, to get those of another clock.
#[derive(Clone, Copy)]
struct Shift {
    from: Nanos,
    target: u32,
    by: Nanos,
}

struct Clock {
    unit: i64,
    /// In order, and never empty.
    shifts: Vec<Shift>,
}

impl Clock {
    /// The last shift that `has_begun`, or else the first.
    #[inline]
    fn shift(&self, has_begun: impl Fn(&Shift) -> bool) -> Shift {
        self.shifts[self.shifts.partition_point(has_begun).saturating_sub(1)]
    }
}

#[derive(Default)]
pub struct Clocks {
    trace: u32,
    clocks: FxHashMap<(u32, u32), Clock>,
}

impl Clocks {
    #[inline]
    pub fn is_trace_clock(&self, clock: u32) -> bool {
        clock == TRACE || clock == self.trace
    }

    /// The readings of `clock` around `ticks` that one addition converts, as nearly all do.
    fn stretch(&self, clock: u32, ticks: i64) -> Option<Stretch> {
        if self.is_trace_clock(clock) {
            return Some(Stretch { clock, ticks: i64::MIN..i64::MAX, by: 0 });
        }
        let shifts =
            &self.clocks.get(&(0, clock)).filter(|known| known.unit == 1 && !is_private(clock))?.shifts;
        let next = shifts.partition_point(|shift| shift.from <= ticks).max(1);
        let (shift, until) = (shifts[next - 1], shifts.get(next).map_or(i64::MAX, |next| next.from));
        let from = if next == 1 { i64::MIN } else { shift.from };
        (shift.target == self.trace).then_some(Stretch { clock, ticks: from..until, by: shift.by })
    }

    /// The time on the trace's clock. That of a clock without snapshots is taken as it is, unless
    /// the clock is a sequence's own: then its unit is unknown, and even whether it counts steps.
    fn convert(&self, sequence: u32, clock: u32, ticks: i64) -> Option<Nanos> {
        let Some(mut known) = self.clocks.get(&key(sequence, clock)) else {
            return (!is_private(clock) || self.clocks.is_empty()).then_some(ticks);
        };
        let mut nanos = ticks.wrapping_mul(known.unit);
        // Real files take two steps at most.
        for _ in 0..4 {
            let shift = known.shift(|shift| shift.from <= nanos);
            nanos = nanos.wrapping_add(shift.by);
            if shift.target == self.trace {
                break;
            }
            let Some(next) = self.clocks.get(&key(sequence, shift.target)) else { break };
            known = next;
        }
        Some(nanos)
    }

    /// What `clock` read at a time of the trace, if the snapshots tell.
    pub fn reading(&self, clock: u32, time: Nanos) -> Option<Nanos> {
        if clock == self.trace {
            return (!self.clocks.is_empty()).then_some(time);
        }
        let shift = self.clocks.get(&key(0, clock))?.shift(|shift| shift.from.wrapping_add(shift.by) <= time);
        time.checked_sub(shift.by).filter(|_| shift.target == self.trace)
    }
}

/// Readings of one clock, and what to add to them.
#[derive(Default)]
struct Stretch {
    clock: u32,
    ticks: Range<i64>,
    by: Nanos,
}

/// One worker's front for [`Clocks`]. The next time nearly always lies in the stretch of the last.
pub struct Converter<'a> {
    clocks: &'a Clocks,
    believable: TimeRange,
    last: Stretch,
}

impl<'a> Converter<'a> {
    pub fn new(clocks: &'a Clocks, believable: TimeRange) -> Self {
        Self { clocks, believable, last: Stretch::default() }
    }

    /// The time on the trace's clock, if it can be told and believed.
    #[inline(always)]
    pub fn time(&mut self, sequence: u32, clock: u32, ticks: i64) -> Option<Nanos> {
        let time = if clock == self.last.clock && self.last.ticks.contains(&ticks) {
            ticks.wrapping_add(self.last.by)
        } else {
            self.convert(sequence, clock, ticks)?
        };
        self.believable.contains(time).then_some(time)
    }

    #[cold]
    fn convert(&mut self, sequence: u32, clock: u32, ticks: i64) -> Option<Nanos> {
        let Some(stretch) = self.clocks.stretch(clock, ticks) else {
            return self.clocks.convert(sequence, clock, ticks);
        };
        self.last = stretch;
        Some(ticks.wrapping_add(self.last.by))
    }
}
