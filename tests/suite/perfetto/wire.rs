//! Writes protocol buffers, and the packets that most tests need.

use std::io::Write;

use prost::encoding::encode_varint;

pub const BEGIN: u64 = 1;
pub const END: u64 = 2;
pub const INSTANT: u64 = 3;
pub const COUNTER: u64 = 4;
/// The values of a packet's flags.
pub const CLEARS: u64 = 1;
pub const NEEDS_STATE: u64 = 2;

#[derive(Clone, Debug, Default)]
pub struct Message(pub Vec<u8>);

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// A message of varints.
pub fn numbers<const N: usize>(fields: [(u64, u64); N]) -> Message {
    fields.into_iter().fold(Message::default(), |message, (number, value)| message.number(number, value))
}

/// A message of one text or message.
pub fn holding(number: u64, bytes: impl AsRef<[u8]>) -> Message {
    Message::default().bytes(number, bytes)
}

impl Message {
    pub fn number(mut self, number: u64, value: u64) -> Self {
        encode_varint(number << 3, &mut self.0);
        encode_varint(value, &mut self.0);
        self
    }

    pub fn fixed(mut self, number: u64, value: u64) -> Self {
        encode_varint(number << 3 | 1, &mut self.0);
        self.0.extend(value.to_le_bytes());
        self
    }

    /// The length of an odd number of bytes is padded to four, as Perfetto pads that of a message.
    pub fn bytes(mut self, number: u64, bytes: impl AsRef<[u8]>) -> Self {
        let length = bytes.as_ref().len();
        encode_varint(number << 3 | 2, &mut self.0);
        if length % 2 == 1 {
            self.0.extend([0, 7, 14].map(|shift| (length >> shift) as u8 | 0x80));
            self.0.push((length >> 21) as u8);
        } else {
            encode_varint(length as u64, &mut self.0);
        }
        self.0.extend(bytes.as_ref());
        self
    }

    pub fn packed(self, number: u64, values: impl IntoIterator<Item = u64>) -> Self {
        let mut list = Vec::new();
        values.into_iter().for_each(|value| encode_varint(value, &mut list));
        self.bytes(number, list)
    }

    pub fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    pub fn on_sequence(self, sequence: u64) -> Self {
        self.number(10, sequence)
    }
}

pub fn file(packets: impl IntoIterator<Item = Message>) -> Vec<u8> {
    packets.into_iter().fold(Message::default(), |file, packet| file.bytes(1, packet)).0
}

pub fn zlib_packet(packets: &[u8]) -> Message {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(packets).unwrap();
    holding(50, encoder.finish().unwrap())
}

pub fn zstd_packet(packets: &[u8]) -> Message {
    holding(133, zstd::encode_all(packets, 1).unwrap())
}

/// Each clock with its reading.
pub fn snapshot(readings: &[(u64, u64)]) -> Message {
    let add = |snapshot: Message, &(clock, nanos): &(u64, u64)| {
        snapshot.bytes(1, numbers([(1, clock), (2, nanos)]))
    };
    holding(6, readings.iter().fold(Message::default(), add))
}

pub fn process_track(uuid: u64, pid: u64, name: &str) -> Message {
    holding(60, numbers([(1, uuid)]).bytes(3, numbers([(1, pid)]).bytes(6, name)))
}

pub fn thread_track(uuid: u64, pid: u64, tid: u64, name: &str) -> Message {
    holding(60, numbers([(1, uuid)]).bytes(4, numbers([(1, pid), (2, tid)]).bytes(5, name)))
}

pub fn child_track(uuid: u64, parent: u64, more: Message) -> Message {
    holding(60, numbers([(1, uuid), (5, parent)]).and(more))
}

/// An entry of the interned table that `kind` is the number of.
pub fn interned(kind: u64, id: u64, text: &str) -> Message {
    holding(kind, numbers([(1, id)]).bytes(2, text))
}

/// The message of a track event. An empty name is left out.
pub fn event(sort: u64, track: u64, name: &str) -> Message {
    let event = numbers([(9, sort), (11, track)]);
    if name.is_empty() { event } else { event.bytes(23, name) }
}

/// The packet of a track event.
pub fn at(time: u64, event: Message) -> Message {
    numbers([(8, time)]).bytes(11, event)
}

/// A bundle's field for one plain event of the type that `number` stands for.
pub fn kernel_event(time: u64, tid: u64, number: u64, fields: Message) -> Message {
    holding(2, numbers([(1, time), (2, tid)]).bytes(number, fields))
}

pub fn task_name(pid: u64) -> String {
    format!("task{pid}")
}

pub fn switch(time: u64, prev: u64, state: u64, next: u64) -> Message {
    let fields = numbers([(2, prev), (3, 120), (4, state), (6, next), (7, 110)]);
    kernel_event(time, prev, 4, fields.bytes(1, task_name(prev)).bytes(5, task_name(next)))
}

pub fn marker(time: u64, tid: u64, text: &str) -> Message {
    kernel_event(time, tid, 3, holding(2, format!("{text}\n")))
}

pub fn bundle(cpu: u64, fields: impl IntoIterator<Item = Message>) -> Message {
    holding(1, fields.into_iter().fold(numbers([(1, cpu)]), Message::and))
}

/// A bundle's field for switches and wakings as columns. Each is a time, a pid, and a switch's
/// `prev_state` or a waking's target CPU.
pub fn columns(switches: &[[u64; 3]], wakings: &[[u64; 3]]) -> Message {
    let mut pids: Vec<u64> = switches.iter().chain(wakings).map(|row| row[1]).collect();
    pids.sort_unstable();
    pids.dedup();
    let mut message = pids.iter().fold(Message::default(), |names, &pid| names.bytes(5, task_name(pid)));
    for (rows, [times, pid, detail, priority, name]) in
        [(switches, [1, 3, 2, 4, 6]), (wakings, [7, 8, 9, 10, 11])]
    {
        let steps = rows.iter().scan(0, |last, row| Some(row[0] - std::mem::replace(last, row[0])));
        message = message.packed(times, steps).packed(pid, rows.iter().map(|row| row[1]));
        message =
            message.packed(detail, rows.iter().map(|row| row[2])).packed(priority, rows.iter().map(|_| 110));
        message = message.packed(name, rows.iter().map(|row| pids.binary_search(&row[1]).unwrap() as u64));
    }
    holding(4, message)
}
