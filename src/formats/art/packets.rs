//! Versions 4 and 5: packets that say how long they are, with blocks of delta-coded records.

use std::ops::{ControlFlow, Range};

use super::item::{Action, Definition, Encoding, Record, Stop, Visitor, length_prefixed, number};

const BLOCK_HEADER_BYTES: usize = 12;

/// One item of versions 4 and 5.
pub enum Packet {
    Definition(Definition),
    Block(Block),
}

/// Records of one thread.
#[derive(Clone, Debug)]
pub struct Block {
    thread: u32,
    /// Only the low 16 bits can be trusted.
    count: u16,
    /// May reach past the end of the file.
    pub payload: Range<usize>,
}

/// The packet at `at`, and where it ends.
pub fn read(bytes: &[u8], at: usize) -> Result<(Packet, usize), Stop> {
    let defined = |end, definition| (Packet::Definition(definition), end);
    let thread = number::<4>(bytes, at + 1).unwrap_or(0) as u32;
    let packet = match bytes[at] {
        0 => length_prefixed::<2>(bytes, at + 5)
            .map(|name| defined(name.end, Definition::Thread { id: thread, name })),
        1 => length_prefixed::<2>(bytes, at + 9)
            .map(|line| defined(line.end, Definition::Method { id: number::<8>(bytes, at + 1), line })),
        2 => number::<2>(bytes, at + 5).zip(number::<4>(bytes, at + 8)).map(|(count, length)| {
            let payload = at + BLOCK_HEADER_BYTES..at + BLOCK_HEADER_BYTES + length as usize;
            let end = payload.end.min(bytes.len());
            (Packet::Block(Block { thread, count: count as u16, payload }), end)
        }),
        3 => length_prefixed::<2>(bytes, at + 1).map(|text| defined(text.end, Definition::Summary(text))),
        _ => return Err(Stop::Unknown(at)),
    };
    packet.ok_or(Stop::Cut(at))
}

pub fn walk(
    bytes: &[u8],
    range: Range<usize>,
    encoding: Encoding,
    has_two_clocks: bool,
    visitor: &mut impl Visitor,
) -> Stop {
    let mut at = range.start;
    while at < range.end {
        let (packet, end) = match read(bytes, at) {
            Ok(read) => read,
            Err(stop) => return stop,
        };
        let flow = match packet {
            Packet::Definition(definition) => visitor.definition(at..end, definition),
            Packet::Block(block) => match block.decode(bytes, encoding, has_two_clocks, visitor) {
                ControlFlow::Continue(read) if block.payload.end > bytes.len() => return Stop::Cut(read),
                ControlFlow::Continue(read) if read < end => {
                    visitor.damaged_block(read);
                    ControlFlow::Continue(())
                }
                flow => flow.map_continue(drop),
            },
        };
        at = end;
        if flow.is_break() {
            break;
        }
    }
    Stop::Before(at)
}

impl Block {
    /// Returns where the whole records end.
    fn decode(
        &self,
        bytes: &[u8],
        encoding: Encoding,
        has_two_clocks: bool,
        visitor: &mut impl Visitor,
    ) -> ControlFlow<(), usize> {
        let bytes = &bytes[..bytes.len().min(self.payload.end)];
        let mut deltas = Deltas { bytes, at: self.payload.start, method: 0, time: 0, cpu: 0 };
        loop {
            let start = deltas.at;
            match deltas.record(self.thread, encoding, has_two_clocks) {
                Some(record) => visitor.record(start..deltas.at, record)?,
                None => return ControlFlow::Continue(start),
            }
        }
    }

    /// How well an encoding explains the block: `None` if not at all, else how many of its entries
    /// are of methods that `is_listed`.
    pub fn score(
        &self,
        bytes: &[u8],
        encoding: Encoding,
        has_two_clocks: bool,
        is_listed: impl Fn(u64) -> bool,
    ) -> Option<usize> {
        let (mut count, mut listed) = (0u16, 0);
        let end = self.decode(bytes, encoding, has_two_clocks, &mut |record: Record| {
            count = count.wrapping_add(1);
            listed += usize::from(record.action == Action::ENTRY && record.method.is_some_and(&is_listed));
            ControlFlow::Continue(())
        });
        let is_exact = end == ControlFlow::Continue(self.payload.end) && count == self.count;
        (is_exact || (self.payload.end > bytes.len() && listed > 0)).then_some(listed)
    }
}

/// The running values of a block. The action is in the low bits of `method` or of `time`.
struct Deltas<'a> {
    bytes: &'a [u8],
    at: usize,
    method: u64,
    time: u64,
    cpu: u64,
}

impl Deltas<'_> {
    #[inline(always)]
    fn record(&mut self, thread: u32, encoding: Encoding, has_two_clocks: bool) -> Option<Record> {
        if encoding == Encoding::A {
            self.method = self.method.wrapping_add(self.leb128(true)?);
        }
        self.time = self.time.wrapping_add(self.leb128(encoding == Encoding::B)?);
        if has_two_clocks {
            self.cpu = self.cpu.wrapping_add(self.leb128(false)?);
        }
        let (action, method, time) = match (encoding, Action::in_low_bits(self.time)) {
            (Encoding::A, _) => (Action::in_low_bits(self.method), Some(self.method & !3), self.time),
            (Encoding::B, Action::ENTRY) => {
                self.method = self.method.wrapping_add(self.leb128(true)?);
                (Action::ENTRY, Some(self.method), self.time >> 2)
            }
            (Encoding::B, action) => (action, None, self.time >> 2),
        };
        Some(Record { thread, action, method, time, cpu: self.cpu })
    }

    #[inline(always)]
    fn leb128(&mut self, is_signed: bool) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.bytes.get(self.at)?;
            self.at += 1;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                let is_negative = is_signed && byte & 0x40 != 0;
                return Some(if is_negative { value | u64::MAX.unbounded_shl(shift + 7) } else { value });
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_encodings_decode_to_the_same_call() {
        let a = [0x80, 0x20, 0x64, 0x00, 0x01, 0xc8, 0x01, 0x32];
        let b = [0xb0, 0x22, 0x00, 0x80, 0x20, 0xa1, 0x06, 0x32];
        let decoded = |bytes: &[u8], encoding| {
            let mut deltas = Deltas { bytes, at: 0, method: 0, time: 0, cpu: 0 };
            let records = std::iter::from_fn(|| deltas.record(1, encoding, true));
            records.map(|it| (it.action, it.method, it.time, it.cpu)).collect::<Vec<_>>()
        };
        let (entry, exit, id) = (Action::ENTRY, Action::in_low_bits(1), Some(0x1000));
        assert_eq!(decoded(&a, Encoding::A), [(entry, id, 100, 0), (exit, id, 300, 50)]);
        assert_eq!(decoded(&b, Encoding::B), [(entry, id, 1100, 0), (exit, None, 1300, 50)]);
    }
}
