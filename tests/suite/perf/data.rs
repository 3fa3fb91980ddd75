//! Writes events as perf.data, in any of its layouts.

use std::io::Write;

use proptest::prelude::*;

use super::program::{Event, START, What};

const SAMPLE_TYPES: [(&str, u32, u64); 4] = [
    ("cycles:P", 0, 0),
    ("context-switches", 1, 3),
    ("sched:sched_switch", 2, 300),
    ("sched:sched_waking", 2, 301),
];
const MAP_BYTES: u64 = 1 << 20;
/// The time of day at [`START`].
pub const WALL: u64 = 1_700_000_000_000_000_000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub is_pipe: bool,
    pub is_big_endian: bool,
    /// The type of record that holds zstd, or zero.
    pub zstd: u32,
    /// Whether the id comes first in a sample, and last in other records.
    pub has_identifier: bool,
    /// Whether records other than tracepoints say which CPU they are from.
    pub has_cpus: bool,
    /// Whether samples carry a group's counter values.
    pub has_counters: bool,
    pub defers_chains: bool,
    /// Whether switch records are those of `perf record -a`.
    pub is_cpu_wide: bool,
    /// What tracepoints add to the id of a thread, as for one in a container.
    pub namespace: u32,
    /// How many events come between two rounds. Zero is all.
    pub round: usize,
    pub is_dwarf: bool,
}

pub fn styles() -> impl Strategy<Value = Style> {
    let zstd = prop::sample::select(&[0, 0, 81, 83][..]);
    (any::<[bool; 8]>(), zstd, 0..40usize).prop_map(|(flags, zstd, round)| {
        let [
            is_pipe,
            is_big_endian,
            has_identifier,
            has_cpus,
            has_counters,
            defers_chains,
            is_cpu_wide,
            is_contained,
        ] = flags;
        Style {
            is_pipe,
            is_big_endian,
            zstd,
            has_identifier,
            // Without an identifier, all events must have the same fields.
            has_cpus: has_cpus || !has_identifier,
            has_counters,
            defers_chains,
            is_cpu_wide,
            namespace: if is_contained { 5000 } else { 0 },
            round,
            is_dwarf: false,
        }
    })
}

impl Style {
    pub fn plain() -> Self {
        Self { has_identifier: true, ..Self::default() }
    }

    pub fn write(self, events: &[Event]) -> Vec<u8> {
        self.wrap(events, &self.records(events), &[])
    }

    /// The main file of a `--threads` folder, whose records are in the other files.
    pub fn write_main_file(self, events: &[Event]) -> Vec<u8> {
        self.wrap(events, &self.record(68, 0, &[]), &[(24, self.u64(1))])
    }

    /// Each round has one CPU's events after another's.
    pub fn records(self, events: &[Event]) -> Vec<u8> {
        let (mut all, mut encoder) = (Vec::new(), zstd::Encoder::new(Vec::new(), 1).unwrap());
        for round in events.chunks(if self.round == 0 { usize::MAX } else { self.round }) {
            let mut round: Vec<_> = round.iter().collect();
            round.sort_by_key(|event| event.cpu);
            let bytes: Vec<u8> = round.into_iter().flat_map(|event| self.event(event)).collect();
            // A piece ends in the middle of a record, and a plain record comes before the rest.
            for piece in bytes.chunks(if self.zstd == 0 { usize::MAX } else { 333 }) {
                encoder.write_all(piece).and_then(|()| encoder.flush()).unwrap();
                let packed = std::mem::take(encoder.get_mut());
                all.extend(match self.zstd {
                    0 => piece.into(),
                    81 => self.record(81, 0, &packed),
                    _ => self.record(83, 0, &padded([self.u64(packed.len() as u64), packed].concat())),
                });
                all.extend(self.record(68, 0, &[]));
            }
        }
        all
    }

    fn wrap(self, events: &[Event], records: &[u8], more: &[(u64, Vec<u8>)]) -> Vec<u8> {
        let has = |index| index == 0 || events.iter().any(|event| type_of(event) == Some(index));
        let types: Vec<usize> = (0..SAMPLE_TYPES.len()).filter(|&index| has(index)).collect();
        let name = |&index: &usize| {
            [self.attr(index), self.u32(1), self.string(SAMPLE_TYPES[index].0), self.id(index)].concat()
        };
        let names =
            [self.u32(types.len() as u32), self.u32(128), types.iter().flat_map(name).collect()].concat();
        let clock = [self.u32(1), self.u32(1), self.u64(WALL), self.u64(START)].concat();
        let build_ids: Vec<u8> = events.iter().flat_map(|event| self.build_id(event)).collect();
        let mut features = vec![(3, self.string("shop-7")), (4, self.string("6.1.0-shop")), (12, names)];
        features.extend(more.iter().cloned().chain([(29, clock)]));
        let magic = self.u64(u64::from_le_bytes(*b"PERFILE2"));
        if self.is_pipe {
            let attrs = types
                .iter()
                .flat_map(|&index| self.record(64, 0, &[self.attr(index), self.id(index)].concat()));
            let features = features
                .into_iter()
                .flat_map(|(id, body)| self.record(80, 0, &[self.u64(id), body].concat()));
            let tracing = padded(self.tracing_data());
            let tracing =
                [self.record(66, 0, &[self.u32(tracing.len() as u32), self.u32(0)].concat()), tracing]
                    .concat();
            return [
                magic,
                self.u64(16),
                attrs.collect(),
                features.collect(),
                tracing,
                records.into(),
                build_ids,
            ]
            .concat();
        }
        features.splice(0..0, [(1, self.tracing_data()), (2, build_ids)]);
        let section = |offset: usize, size: usize| [self.u64(offset as u64), self.u64(size as u64)].concat();
        let (attrs_at, data_at) = (104 + 8 * types.len(), 104 + (8 + 144) * types.len());
        let bits = self.u64(features.iter().map(|(id, _)| 1 << id).sum());
        let places = [section(attrs_at, 144 * types.len()), section(data_at, records.len()), section(0, 0)];
        let mut file = [magic, self.u64(104), self.u64(144), places.concat(), bits, vec![0; 24]].concat();
        file.extend(types.iter().flat_map(|&index| self.id(index)));
        file.extend(
            types
                .iter()
                .enumerate()
                .flat_map(|(at, &index)| [self.attr(index), section(104 + 8 * at, 8)].concat()),
        );
        file.extend(records);
        let mut offset = file.len() + 16 * features.len();
        for (_, body) in &features {
            file.extend(section(offset, body.len()));
            offset += body.len();
        }
        file.extend(features.into_iter().flat_map(|(_, body)| body));
        file
    }

    fn attr(self, index: usize) -> Vec<u8> {
        let ((_, kind, config), bit) =
            (SAMPLE_TYPES[index], |bit: u32, is_set: bool| u64::from(is_set) << bit);
        let sample_type = 0b1_0010_0111
            | bit(4, self.has_counters)
            | bit(7, self.has_cpu(index))
            | bit(10, kind == 2)
            | bit(13, self.is_dwarf)
            | bit(if self.has_identifier { 16 } else { 6 }, true);
        let flags: u64 = 1 << 18 | 1 << 25;
        let flags = if self.is_big_endian { flags.reverse_bits() } else { flags };
        let numbers = [config, 1, sample_type, 0b1101, flags].map(|number| self.u64(number));
        [self.u32(kind), self.u32(128), numbers.concat(), vec![0; 44], self.u32(1), vec![0; 32]].concat()
    }

    fn event(self, event: &Event) -> Vec<u8> {
        let task = |pid, tid| {
            [self.u32(pid), self.u32(event.pid), self.u32(tid), self.u32(event.tid), self.u64(event.time)]
        };
        let ids = [self.u32(event.pid), self.u32(event.tid)].concat();
        let switch = |misc| if self.is_cpu_wide { (15, misc, vec![0; 8]) } else { (14, misc, Vec::new()) };
        let (kind, misc, body) = match &event.what {
            What::In => switch(0),
            What::Out { preempted } => switch(1 << 13 | u16::from(*preempted) << 14),
            What::Lost(count) => (2, 0, [self.id(0), self.u64(*count)].concat()),
            What::Exit => (4, 0, task(event.pid, event.tid).concat()),
            What::Fork { pid, tid } => (7, 0, task(*pid, *tid).concat()),
            What::Name { name, is_exec } => (3, u16::from(*is_exec) << 13, [ids, text(name)].concat()),
            What::Map { start, offset, path, .. } => (
                10,
                2,
                [ids, self.u64(*start), self.u64(MAP_BYTES), self.u64(*offset), vec![0; 32], text(path)]
                    .concat(),
            ),
            _ => return self.sample(event),
        };
        self.record(kind, misc, &[body, self.trailer(event)].concat())
    }

    fn trailer(self, event: &Event) -> Vec<u8> {
        let (before, last) = self.id_places(0);
        [self.u32(event.pid), self.u32(event.tid), self.u64(event.time), before, self.cpu(event, 0), last]
            .concat()
    }

    fn sample(self, event: &Event) -> Vec<u8> {
        let index = type_of(event).unwrap();
        let (kernel, user): (Vec<u64>, Vec<u64>) =
            event.stack.iter().partition(|&&address| address >> 63 == 1);
        let returns =
            |part: &[u64]| (0..).zip(part).map(|(depth, at)| at + u64::from(depth > 0)).collect::<Vec<_>>();
        let list = |entries: &[u64]| {
            [entries.len() as u64].iter().chain(entries).flat_map(|&it| self.u64(it)).collect::<Vec<_>>()
        };
        let mut chain =
            [vec![-128i64 as u64], returns(&kernel), vec![-512i64 as u64], returns(&user)].concat();
        let mut deferred = Vec::new();
        if self.defers_chains {
            chain.splice(1 + kernel.len().., [-640i64 as u64, event.time]);
            deferred = self.record(
                22,
                0,
                &[self.u64(event.time), list(&returns(&user)), self.trailer(event)].concat(),
            );
        }
        let (id, identifier) = self.id_places(index);
        let period = if let What::Sample { period } = event.what { period } else { 1 };
        let counters =
            if self.has_counters { [2, 9, 9, 9, 9, 9].map(|it| self.u64(it)).concat() } else { Vec::new() };
        let fields = [
            identifier,
            self.u64(event.stack.first().copied().unwrap_or(0)),
            [self.u32(event.pid), self.u32(event.tid), self.u64(event.time)].concat(),
            id,
            self.cpu(event, index),
            self.u64(period),
            counters,
            list(&chain),
            self.payload(event),
        ];
        [self.record(9, if kernel.is_empty() { 2 } else { 1 }, &fields.concat()), deferred].concat()
    }

    fn payload(self, event: &Event) -> Vec<u8> {
        let id = |tid: u32| self.u32(if tid == 0 { 0 } else { tid + self.namespace });
        let task = |tid| [format!("{:\0<16}", format!("t{tid}")).into_bytes(), id(tid)].concat();
        let (format, fields) = match event.what {
            What::SchedSwitch { state, next } => {
                (300, [task(event.tid), self.u32("RSD".find(state).unwrap() as u32), task(next)].concat())
            }
            What::Waking { woken } => (301, [task(woken), vec![0; 8]].concat()),
            _ => return Vec::new(),
        };
        [self.u32(8 + fields.len() as u32), self.number(format, 2), vec![0; 2], id(event.tid), fields]
            .concat()
    }

    fn tracing_data(self) -> Vec<u8> {
        let blob = |text: &str| [self.u64(text.len() as u64), text.into()].concat();
        let task = |prefix: &str, at: usize| {
            format!(
                "field:char {prefix}comm[16]; offset:{at}; size:16;\nfield:pid_t {prefix}pid; offset:{}; size:4;\n",
                at + 16
            )
        };
        let state = "field:int prev_state; offset:28; size:4;\n";
        let switch = format!("name: sched_switch\nID: 300\n{}{state}{}", task("prev_", 8), task("next_", 32));
        let waking = format!("name: sched_waking\nID: 301\n{}", task("", 8));
        let start = [b"\x17\x08\x44tracing0.6\0".into(), vec![self.is_big_endian.into(), 8], self.u32(4096)];
        let headers = [b"header_page\0".into(), blob(""), b"header_event\0".into(), blob("")];
        let formats =
            [self.u32(0), self.u32(1), b"sched\0".into(), self.u32(2), blob(&switch), blob(&waking)];
        [start.concat(), headers.concat(), formats.concat(), vec![0; 16]].concat()
    }

    fn build_id(self, event: &Event) -> Vec<u8> {
        let What::Map { path, build_id, .. } = &event.what else { return Vec::new() };
        let mut id = build_id.clone();
        id.resize(24, 0);
        if build_id.is_empty() {
            Vec::new()
        } else {
            self.record(67, 0, &[self.u32(0), id, text(path)].concat())
        }
    }

    /// The id in its usual place, and as an identifier. One of them is empty.
    fn id_places(self, index: usize) -> (Vec<u8>, Vec<u8>) {
        if self.has_identifier { (Vec::new(), self.id(index)) } else { (self.id(index), Vec::new()) }
    }

    fn id(self, index: usize) -> Vec<u8> {
        self.u64(40 + index as u64)
    }

    fn has_cpu(self, index: usize) -> bool {
        self.has_cpus || SAMPLE_TYPES[index].1 == 2
    }

    fn cpu(self, event: &Event, index: usize) -> Vec<u8> {
        if self.has_cpu(index) { [self.u32(event.cpu), self.u32(0)].concat() } else { Vec::new() }
    }

    fn record(self, kind: u32, misc: u16, body: &[u8]) -> Vec<u8> {
        [self.u32(kind), self.number(misc.into(), 2), self.number(8 + body.len() as u64, 2), body.into()]
            .concat()
    }

    fn string(self, string: &str) -> Vec<u8> {
        [self.u32(text(string).len() as u32), text(string)].concat()
    }

    fn u32(self, number: u32) -> Vec<u8> {
        self.number(number.into(), 4)
    }

    fn u64(self, number: u64) -> Vec<u8> {
        self.number(number, 8)
    }

    fn number(self, number: u64, size: usize) -> Vec<u8> {
        if self.is_big_endian {
            number.to_be_bytes()[8 - size..].into()
        } else {
            number.to_le_bytes()[..size].into()
        }
    }
}

fn type_of(event: &Event) -> Option<usize> {
    match event.what {
        What::Sample { .. } => Some(0),
        What::WaitStack => Some(1),
        What::SchedSwitch { .. } => Some(2),
        What::Waking { .. } => Some(3),
        _ => None,
    }
}

fn text(text: &str) -> Vec<u8> {
    padded([text.as_bytes(), b"\0"].concat())
}

fn padded(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes
}
