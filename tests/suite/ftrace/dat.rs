//! Writes events as a trace.dat file.

use std::io::Write;

use proptest::prelude::*;

use super::machine::{CPUS, Event, EventData, FUNCTIONS, name};

/// Pages are small, so that a few hundred events make many batches.
const PAGE: usize = 256;
pub const FIRST_FUNCTION: u64 = 0xc010_0000;

/// A name, and each field's declaration and size.
type EventFormat<'a> = (&'a str, &'a [(&'a str, usize)]);

#[derive(Clone, Copy, Debug)]
pub struct DatFormat {
    /// Version 6 has none; version 7 has `none`, `zlib` or `zstd`.
    pub compression: Option<&'static str>,
    pub big_endian: bool,
    pub long: usize,
}

pub fn dat_formats() -> impl Strategy<Value = DatFormat> {
    let compression = prop::sample::select(&[None, Some("none"), Some("zlib"), Some("zstd")]);
    (compression, any::<bool>(), prop::sample::select(&[4, 8]))
        .prop_map(|(compression, big_endian, long)| DatFormat { compression, big_endian, long })
}

impl DatFormat {
    pub fn write(self, events: &[Event]) -> Vec<u8> {
        let version: &[u8] = if self.compression.is_some() { b"7\0" } else { b"6\0" };
        let start =
            [b"\x17\x08\x44tracing", version, &[self.big_endian.into(), 8], &self.number(PAGE, 4)].concat();
        let cpus: Vec<_> =
            (0..CPUS).map(|cpu| self.pages(events.iter().filter(|it| it.cpu == cpu))).collect();
        match self.compression {
            None => self.version_6(start, cpus),
            Some(compression) => self.version_7([&start, compression.as_bytes(), b"\0\0"].concat(), cpus),
        }
    }

    fn version_6(self, start: Vec<u8>, cpus: Vec<Vec<u8>>) -> Vec<u8> {
        let mut file = [start, self.tables().concat(), self.number(CPUS, 4), b"flyrecord\0".into()].concat();
        let first = (file.len() + 16 * cpus.len()).next_multiple_of(PAGE);
        let mut offset = first;
        for pages in &cpus {
            file.extend([self.number(offset, 8), self.number(pages.len(), 8)].concat());
            offset += pages.len();
        }
        file.resize(first, 0);
        [file, cpus.concat()].concat()
    }

    fn version_7(self, mut file: Vec<u8>, cpus: Vec<Vec<u8>>) -> Vec<u8> {
        let is_packed = self.compression != Some("none");
        let section = |id: u16, is_packed: bool, body: &[u8]| {
            [self.number(id, 2), self.number(is_packed, 2), vec![0; 4], self.blob(body, 8)].concat()
        };
        let option = |id: u16, body: &[u8]| [self.number(id, 2), self.blob(body, 4)].concat();
        // The eight bytes before `link` are set to the offset of the new section of options.
        let add_options = |file: &mut Vec<u8>, link: usize, options: Vec<u8>| {
            let offset = self.number(file.len(), 8);
            file[link - 8..link].copy_from_slice(&offset);
            file.extend(section(0, false, &[options, option(0, &[0; 8])].concat()));
            file.len()
        };
        file.extend([0; 8]);
        let (link, mut options) = (file.len(), Vec::new());
        for (id, table) in (16..).zip(self.tables()) {
            options.extend(option(id, &self.number(file.len(), 8)));
            file.extend(section(id, is_packed, &self.pack(&table)));
        }
        let link = add_options(&mut file, link, options);
        let mut buffer =
            [self.number(link, 8), b"\0local\0".into(), self.number(PAGE, 4), self.number(CPUS, 4)].concat();
        file.extend(section(3, is_packed, &[]));
        for (cpu, pages) in cpus.iter().enumerate() {
            file.resize(file.len().next_multiple_of(PAGE), 0);
            let chunks: Vec<_> = pages.chunks(3 * PAGE).map(|chunk| self.pack(chunk)).collect();
            buffer.extend(
                [self.number(cpu, 4), self.number(file.len(), 8), self.number(chunks.concat().len(), 8)]
                    .concat(),
            );
            file.extend(if is_packed { self.number(chunks.len(), 4) } else { Vec::new() });
            file.extend(chunks.concat());
        }
        add_options(&mut file, link, option(3, &buffer));
        file
    }

    fn pack(self, bytes: &[u8]) -> Vec<u8> {
        let packed = match self.compression {
            Some("zstd") => zstd::bulk::compress(bytes, 1).unwrap(),
            Some("zlib") => {
                let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
                encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
            }
            _ => return bytes.into(),
        };
        [self.number(packed.len(), 4), self.number(bytes.len(), 4), packed].concat()
    }

    fn tables(self) -> [Vec<u8>; 6] {
        let long = self.long;
        let block =
            [("dev_t dev", 4), ("sector_t sector", 8), ("unsigned int nr_sector", 4), ("char rwbs[4]", 4)];
        let events: [EventFormat; 12] = [
            ("print", &[("unsigned long ip", long), ("char buf[]", 0)]),
            ("kernel_stack", &[("int size", 4), ("unsigned long caller[2]", 2 * long)]),
            (
                "sched_switch",
                &[
                    ("char prev_comm[16]", 16),
                    ("pid_t prev_pid", 4),
                    ("long prev_state", long),
                    ("char next_comm[16]", 16),
                    ("pid_t next_pid", 4),
                ],
            ),
            ("sched_waking", &[("char comm[16]", 16), ("pid_t pid", 4)]),
            ("irq_handler_entry", &[("int irq", 4), ("__data_loc char[] name", 4)]),
            ("irq_handler_exit", &[("int irq", 4)]),
            ("sys_enter_read", &[("unsigned int fd", long)]),
            ("sys_exit_read", &[("long ret", long)]),
            ("cpu_frequency", &[("u32 state", 4), ("u32 cpu_id", 4)]),
            ("funcgraph_exit", &[("unsigned long func", long), ("u64 calltime", 8), ("u64 rettime", 8)]),
            ("block_rq_issue", &block),
            ("block_rq_complete", &block),
        ];
        let format = |(id, (name, fields)): (usize, &EventFormat)| {
            let (mut text, mut offset) = (format!("name: {name}\nID: {}\nformat:\n", id + 1), 8);
            for (declaration, size) in *fields {
                text += &format!("\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:0;\n");
                offset += size;
            }
            // No kernel has these bits: only the file's own table can tell.
            text += "\nprint fmt: __print_flags(REC->prev_state, \"|\", { 1, \"I\"} , { 0x4, \"S\" }, { 16, \"D\" })\n";
            self.blob(text.as_bytes(), 8)
        };
        let formats: Vec<_> = events.iter().enumerate().map(format).collect();
        let page = format!("\tfield: local_t commit;\toffset:8;\tsize:{long};\tsigned:1;\n");
        let symbol = |(at, name): (u64, &str)| format!("{:x} T {name}\n", FIRST_FUNCTION + 0x100 * at);
        [
            [
                b"header_page\0".into(),
                self.blob(page.as_bytes(), 8),
                b"header_event\0".into(),
                self.blob(b"", 8),
            ]
            .concat(),
            [self.number(2, 4), formats[..2].concat()].concat(),
            [self.number(1, 4), b"all\0".into(), self.number(10, 4), formats[2..].concat()].concat(),
            self.blob((0..).zip(FUNCTIONS).map(symbol).collect::<String>().as_bytes(), 4),
            self.blob(b"", 4),
            self.blob(b"100 init\n", 8),
        ]
    }

    fn pages<'a>(self, events: impl Iterator<Item = &'a Event>) -> Vec<u8> {
        let room = PAGE - 8 - 2 * self.long;
        // The time of the first event, the number lost before it, and the records.
        let (mut pages, mut last) = (Vec::<(u64, u32, Vec<u8>)>::new(), 0);
        for event in events {
            let record = self.record(event, event.time - std::mem::replace(&mut last, event.time));
            match pages.last_mut() {
                Some((_, _, data)) if event.lost == 0 && data.len() + record.len() <= room => {
                    data.extend(record)
                }
                _ => pages.push((event.time, event.lost, self.record(event, 0))),
            }
        }
        let page = |(time, lost, data): (u64, u32, Vec<u8>)| {
            let commit = data.len() as u64 | if lost > 0 { u64::MAX << 30 } else { 0 };
            let mut page =
                [self.number(time, 8), self.number(commit, self.long), data, self.number(lost, self.long)]
                    .concat();
            page.resize(PAGE, 0xaa);
            page
        };
        pages.into_iter().flat_map(page).collect()
    }

    fn record(self, event: &Event, delta: u64) -> Vec<u8> {
        let header = |kind: usize, delta: u64| {
            let (kind, delta) = (kind as u64, delta % (1 << 27));
            self.number(if self.big_endian { kind << 27 | delta } else { delta << 5 | kind }, 4)
        };
        // Time also passes by an absolute stamp, an extension or a discarded event.
        let (before, delta) = match delta {
            _ if event.time.is_multiple_of(11) => {
                ([header(31, event.time), self.number(event.time >> 27, 4)].concat(), 0)
            }
            0x800_0000.. => ([header(30, delta), self.number(delta >> 27, 4)].concat(), 0),
            1.. if event.time.is_multiple_of(7) => {
                ([header(29, 1), self.number(8, 4), vec![0xaa; 4]].concat(), delta - 1)
            }
            _ => (Vec::new(), delta),
        };
        let mut payload = self.payload(event);
        payload.resize(payload.len().next_multiple_of(4), 0);
        match payload.len() / 4 {
            words @ ..=28 => [before, header(words, delta), payload].concat(),
            _ => [before, header(0, delta), self.number(payload.len() + 4, 4), payload].concat(),
        }
    }

    fn payload(self, event: &Event) -> Vec<u8> {
        let (int, long) =
            (|number: u32| self.number(number, 4), |number: u64| self.number(number, self.long));
        let task = |pid| [format!("{:\0<16}", name(pid)).into_bytes(), int(pid)].concat();
        let (id, fields) = match &event.data {
            EventData::Marker(text) => (1, vec![long(0), format!("{text}\n\0").into()]),
            EventData::Stack => (
                2,
                [int(3)].into_iter().chain((0..3).map(|at| long(FIRST_FUNCTION + 0x100 * at + 5))).collect(),
            ),
            &EventData::Switch { prev, state, next } => {
                (3, vec![task(prev), long([1, 4, 16, 32]["ISDR".find(state).unwrap()]), task(next)])
            }
            &EventData::Waking(pid) => (4, vec![task(pid)]),
            EventData::IrqEntry => (5, vec![int(9), int(5 << 16 | 16), b"eth0\0".into()]),
            EventData::IrqExit => (6, vec![int(9)]),
            EventData::SyscallEntry => (7, vec![long(3)]),
            EventData::SyscallExit => (8, vec![long(4)]),
            &EventData::CallExit(function, nanos) => {
                let times = [event.time - nanos, event.time].map(|time| self.number(time, 8));
                (10, vec![long(FIRST_FUNCTION + 0x100 * function as u64), times.concat()])
            }
            &EventData::BlockRequest { is_complete, device, sector } => (
                11 + i32::from(is_complete),
                vec![int(device), self.number(sector, 8), int(8), b"WS\0\0".into()],
            ),
            &EventData::Frequency(state) => (9, vec![int(state), int(event.cpu.into())]),
        };
        [self.number(id, 2), vec![u8::from(event.in_irq) * 8, 0], int(event.pid), fields.concat()].concat()
    }

    fn blob(self, bytes: &[u8], size: usize) -> Vec<u8> {
        [&self.number(bytes.len(), size), bytes].concat()
    }

    fn number(self, number: impl TryInto<u64>, size: usize) -> Vec<u8> {
        let number: u64 = number.try_into().ok().unwrap();
        if self.big_endian {
            number.to_be_bytes()[8 - size..].into()
        } else {
            number.to_le_bytes()[..size].into()
        }
    }
}
