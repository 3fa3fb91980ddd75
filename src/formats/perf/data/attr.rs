//! One recorded event's `perf_event_attr`: what it counts, and where its records keep their fields.

use crate::formats::kernel::bytes::Endian;

/// The size of a record's header. No field lies in it, so an offset of zero means "absent".
pub const HEADER_BYTES: usize = 8;

/// The bits of `sample_type`.
mod field {
    pub const IP: u32 = 0;
    pub const TID: u32 = 1;
    pub const TIME: u32 = 2;
    pub const ADDRESS: u32 = 3;
    pub const COUNTERS: u32 = 4;
    pub const CHAIN: u32 = 5;
    pub const ID: u32 = 6;
    pub const CPU: u32 = 7;
    pub const PERIOD: u32 = 8;
    pub const STREAM: u32 = 9;
    pub const RAW: u32 = 10;
    pub const USER_STACK: u32 = 13;
    pub const IDENTIFIER: u32 = 16;
}

/// The bits of the attr's flags.
mod flag {
    pub const EXCLUDE_KERNEL: u32 = 5;
    pub const FREQUENCY: u32 = 10;
    pub const SAMPLE_ID_ALL: u32 = 18;
    pub const EXCLUDE_USER_CHAIN: u32 = 22;
    pub const USE_CLOCK: u32 = 25;
}

const HARDWARE: u32 = 0;
const SOFTWARE: u32 = 1;
const TRACEPOINT: u32 = 2;

const HARDWARE_NAMES: &[&str] = &[
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
];

const SOFTWARE_NAMES: &[&str] = &[
    "cpu-clock",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "dummy",
    "bpf-output",
];

/// Where the fields of fixed size are, or zero for those that were not recorded.
#[derive(Clone, Copy, Debug, Default)]
pub struct Offsets {
    pub id: usize,
    pub ip: usize,
    pub tid: usize,
    pub time: usize,
    pub address: usize,
    pub cpu: usize,
    pub period: usize,
    /// Where they end.
    pub end: usize,
}

impl Offsets {
    /// Lays out those of `order` that `sample_type` has, from the end of a record's header.
    fn of(sample_type: u64, order: &[u32]) -> Self {
        let mut offsets = Self { end: HEADER_BYTES, ..Self::default() };
        for &bit in order.iter().filter(|&&bit| sample_type >> bit & 1 == 1) {
            let at = offsets.end;
            match bit {
                field::IDENTIFIER => offsets.id = at,
                field::ID if offsets.id == 0 => offsets.id = at,
                field::IP => offsets.ip = at,
                field::TID => offsets.tid = at,
                field::TIME => offsets.time = at,
                field::ADDRESS => offsets.address = at,
                field::CPU => offsets.cpu = at,
                field::PERIOD => offsets.period = at,
                _ => {}
            }
            offsets.end += 8;
        }
        offsets
    }
}

/// The size of the counter values that a sample may carry.
#[derive(Clone, Copy, Debug)]
pub struct CounterSizes {
    pub fixed: usize,
    /// For each counter of a group, whose number comes first. Zero without a group.
    pub each: usize,
}

impl CounterSizes {
    fn of(read_format: u64) -> Self {
        let bytes = |bits: u64| 8 + 8 * (read_format & bits).count_ones() as usize;
        let (times, id_and_lost, is_group) = (0b11, 0b1_0100, read_format & 0b1000 != 0);
        match is_group {
            true => Self { fixed: bytes(times), each: bytes(id_and_lost) },
            false => Self { fixed: bytes(times | id_and_lost), each: 0 },
        }
    }
}

#[derive(Clone, Debug)]
pub struct Attr {
    /// As it was typed, if the file tells.
    pub name: Option<String>,
    kind: u32,
    config: u64,
    /// The weight of a sample that does not carry its own.
    pub period: u64,
    pub sample: Offsets,
    /// The fields at the end of the other records, as if only a header came before them.
    pub trailer: Offsets,
    pub counters: Option<CounterSizes>,
    pub has_chain: bool,
    pub has_payload: bool,
    /// Whether the user part of a chain is left to be unwound later, as with `--call-graph dwarf`.
    pub needs_unwinding: bool,
    pub samples_kernel: bool,
    /// The id that `clock_gettime` takes, if one was chosen with `-k`.
    pub clock: Option<u32>,
}

impl Attr {
    /// Older files have shorter attrs, whose missing fields are zero.
    pub fn parse(bytes: &[u8], endian: Endian) -> Self {
        use field::*;
        let number = |at, size| endian.number(bytes, at, size).unwrap_or(0);
        let sample_type = number(24, 8);
        // C's bit fields start at the high end on a big-endian machine.
        let flags = if endian == Endian::Big { number(40, 8).reverse_bits() } else { number(40, 8) };
        let (has, is) = (|bit: u32| sample_type >> bit & 1 == 1, |bit: u32| flags >> bit & 1 == 1);
        let in_trailer = if is(flag::SAMPLE_ID_ALL) { sample_type } else { 0 };
        Self {
            name: None,
            kind: number(0, 4) as u32,
            config: number(8, 8),
            period: if is(flag::FREQUENCY) { 1 } else { number(16, 8).max(1) },
            sample: Offsets::of(sample_type, &[IDENTIFIER, IP, TID, TIME, ADDRESS, ID, STREAM, CPU, PERIOD]),
            trailer: Offsets::of(in_trailer, &[TID, TIME, ID, STREAM, CPU, IDENTIFIER]),
            counters: has(COUNTERS).then(|| CounterSizes::of(number(32, 8))),
            has_chain: has(CHAIN),
            has_payload: has(RAW),
            needs_unwinding: has(CHAIN) && (has(USER_STACK) || is(flag::EXCLUDE_USER_CHAIN)),
            samples_kernel: !is(flag::EXCLUDE_KERNEL),
            clock: is(flag::USE_CLOCK).then(|| number(92, 4) as u32),
        }
    }

    /// The id of a tracepoint's format.
    pub fn tracepoint(&self) -> Option<u16> {
        (self.kind == TRACEPOINT).then_some(self.config as u16)
    }

    /// The kernel's own name for a counter that every machine has.
    pub fn counter(&self) -> Option<&'static str> {
        // On a machine with two kinds of core, the upper half says which.
        let config = self.config as u32 as usize;
        match self.kind {
            HARDWARE => HARDWARE_NAMES.get(config).copied(),
            SOFTWARE => SOFTWARE_NAMES.get(config).copied(),
            _ => None,
        }
    }

    /// For a file that has lost its list of names.
    pub fn plain_name(&self) -> String {
        match (self.counter(), self.tracepoint()) {
            (Some(counter), _) => counter.into(),
            (_, Some(id)) => format!("tracepoint {id}"),
            _ => format!("event {}:{:#x}", self.kind, self.config),
        }
    }
}
