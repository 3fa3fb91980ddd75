//! The state that one writer's packets build up, and without which its later ones cannot be read.

use std::sync::Arc;

use smallvec::SmallVec;

use super::clocks;
use super::interned::TableId;
use super::packet::{Packet, kind};
use crate::formats::protobuf::{Field, get, pick, repeated};
use crate::model::Nanos;

/// What a sequence's packets mean where they leave a field out.
#[derive(Debug, Default)]
pub struct Defaults {
    pub clock: u32,
    /// The uuid of a track.
    pub track: u64,
    /// The uuids of the counters that an event's extra integers and extra doubles are values of.
    pub extra_counters: [Vec<u64>; 2],
}

impl Defaults {
    fn parse(message: &[u8]) -> Self {
        let [clock, event] = pick(message, [58, 11]);
        let uuids = |number| repeated(event.bytes, number).flat_map(Field::varints).collect();
        Self {
            clock: clock.value as u32,
            track: get(event.bytes, 11).value,
            extra_counters: [31, 45].map(uuids),
        }
    }
}

/// How far a packet moves its sequence's clocks. Those of many packets add up, which lets a worker
/// of the first pass sum them without knowing the state.
#[derive(Clone, Copy, Debug, Default)]
pub struct Advance {
    /// Zero for the sequence's default.
    pub clock: u32,
    /// They move the clock only if it is incremental.
    pub ticks: u64,
    /// Old Chrome, and Chrome's sampler, keep their steps inside the event.
    pub legacy_micros: u64,
}

impl Advance {
    #[inline(always)]
    pub fn of(packet: &Packet) -> Self {
        let is_usual = packet.kind == kind::TRACK_EVENT && packet.timestamp.is_some();
        let legacy_micros = if is_usual { 0 } else { legacy_micros(packet.kind, packet.body) };
        // A snapshot sets the clocks, whatever its own timestamp says.
        let ticks = packet.timestamp.filter(|_| packet.kind != kind::CLOCK_SNAPSHOT).unwrap_or(0);
        Self { clock: packet.clock, ticks, legacy_micros }
    }

    pub fn add(&mut self, more: Self) {
        self.ticks = self.ticks.wrapping_add(more.ticks);
        self.legacy_micros = self.legacy_micros.wrapping_add(more.legacy_micros);
    }
}

fn legacy_micros(kind: u32, message: &[u8]) -> u64 {
    match kind {
        kind::TRACK_EVENT => get(message, 1).value,
        kind::STREAMING_PROFILE => repeated(message, 2).flat_map(Field::varints).fold(0, u64::wrapping_add),
        _ => 0,
    }
}

#[derive(Clone, Copy, Debug)]
struct IncrementalClock {
    clock: u32,
    unit: i64,
    /// The ordinary clock that its snapshot paired it with, and that clock's reading by now.
    anchor: u32,
    now: Nanos,
}

/// The running sums of incremental counters, by uuid.
#[derive(Clone, Debug, Default)]
pub struct Sums(SmallVec<[(u64, f64); 1]>);

impl Sums {
    /// Returns the new sum.
    #[inline]
    pub fn add(&mut self, uuid: u64, step: f64) -> f64 {
        let position = self.0.binary_search_by_key(&uuid, |entry| entry.0).unwrap_or_else(|position| {
            self.0.insert(position, (uuid, 0.0));
            position
        });
        self.0[position].1 += step;
        self.0[position].1
    }

    pub fn add_all(&mut self, more: &Self) {
        for &(uuid, sum) in &more.0 {
            self.add(uuid, sum);
        }
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}

#[derive(Clone, Debug)]
pub struct State {
    pub sequence: u32,
    has_packets: bool,
    /// Whether it was cleared, and no packet was dropped since.
    pub is_valid: bool,
    pub table: TableId,
    pub defaults: Option<Arc<Defaults>>,
    /// The pid and tid that it last described.
    pub thread: Option<(u32, i64)>,
    incremental: SmallVec<[IncrementalClock; 1]>,
    /// On the monotonic clock.
    pub legacy_time: Nanos,
    pub sums: Sums,
}

impl State {
    pub fn new(sequence: u32) -> Self {
        let (has_packets, is_valid, defaults, thread, incremental, legacy_time, sums) = Default::default();
        let table = TableId::before_any_clear(sequence);
        Self { sequence, has_packets, is_valid, table, defaults, thread, incremental, legacy_time, sums }
    }

    /// Whether [`apply`](Self::apply) has anything to do.
    #[inline]
    pub fn is_changed_by(packet: &Packet) -> bool {
        packet.clears_state
            || packet.follows_dropped
            || packet.defaults.is_some()
            || matches!(packet.kind, kind::CLOCK_SNAPSHOT | kind::TRACK_DESCRIPTOR | kind::THREAD_DESCRIPTOR)
    }

    /// Whether packets were lost just before this one. The service says so of every sequence's first.
    #[inline]
    pub fn has_lost_before(&self, packet: &Packet) -> bool {
        packet.follows_dropped && self.has_packets && !packet.is_first_of_sequence
    }

    /// Whether a packet, once applied, has the state that it needs.
    #[inline]
    pub fn can_read(&self, packet: &Packet) -> bool {
        self.is_valid || !packet.needs_state
    }

    pub fn apply(&mut self, packet: &Packet) {
        if packet.clears_state {
            (self.table, self.defaults, self.sums) =
                (TableId::cleared_at(packet.offset), None, Sums::default());
        }
        self.is_valid = packet.clears_state || (self.is_valid && !packet.follows_dropped);
        if let Some(defaults) = packet.defaults {
            self.defaults = Some(Arc::new(Defaults::parse(defaults)));
        }
        match packet.kind {
            kind::CLOCK_SNAPSHOT => self.set_clocks(packet.body),
            kind::TRACK_DESCRIPTOR => self.set_thread(get(packet.body, 4).bytes),
            kind::THREAD_DESCRIPTOR => self.set_thread(packet.body),
            _ => {}
        }
    }

    /// Returns the clock and the ticks that the packet's timestamp stands for.
    #[inline]
    pub fn advance(&mut self, by: Advance) -> (u32, i64) {
        self.has_packets = true;
        self.legacy_time = self.legacy_time.wrapping_add((by.legacy_micros as i64).wrapping_mul(1000));
        let default = || self.defaults.as_ref().map_or(clocks::TRACE, |defaults| defaults.clock);
        let clock = if by.clock == 0 { default() } else { by.clock };
        let Some(incremental) = self.incremental.iter_mut().find(|known| known.clock == clock) else {
            return (clock, by.ticks as i64);
        };
        incremental.now = incremental.now.wrapping_add(incremental.unit.wrapping_mul(by.ticks as i64));
        (incremental.anchor, incremental.now)
    }

    fn set_clocks(&mut self, snapshot: &[u8]) {
        let anchor = clocks::anchor(clocks::readings(snapshot));
        for reading in clocks::readings(snapshot) {
            self.incremental.retain(|known| known.clock != reading.clock);
            // Only a sequence's own clocks may be incremental, which also bounds their number.
            if reading.is_incremental && clocks::is_private(reading.clock) {
                let (anchor, now) = anchor.map_or((clocks::TRACE, reading.nanos), |it| (it.clock, it.nanos));
                self.incremental.push(IncrementalClock {
                    clock: reading.clock,
                    unit: reading.unit,
                    anchor,
                    now,
                });
            }
        }
    }

    fn set_thread(&mut self, descriptor: &[u8]) {
        let [pid, tid, micros] = pick(descriptor, [1, 2, 6]);
        if tid.is_present() {
            self.thread = Some((pid.value as u32, tid.value as i64));
        }
        if micros.is_present() {
            self.legacy_time = (micros.value as i64).wrapping_mul(1000);
        }
    }
}
