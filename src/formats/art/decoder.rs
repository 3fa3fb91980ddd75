//! Walks the items of any version, and decodes the fixed-size records of versions 1 to 3.

use std::ops::{ControlFlow, Range};

use super::item::{Action, Definition, Encoding, Record, Stop, Visitor, length_prefixed, number};
use super::packets;

/// Versions 1 to 3, whose records are all of one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FixedRecords {
    pub size: usize,
    pub has_definitions: bool,
}

impl FixedRecords {
    /// The first `KNOWN` bytes of a record are the thread, the method, maybe the CPU time, and the time.
    #[inline(never)]
    fn walk<const THREAD: usize, const KNOWN: usize>(
        self,
        bytes: &[u8],
        range: Range<usize>,
        visitor: &mut impl Visitor,
    ) -> Stop {
        let (mut at, size) = (range.start, self.size.max(KNOWN));
        // A record that lies within these starts within the range.
        let reach = &bytes[..bytes.len().min(range.end.saturating_add(size - 1))];
        let no_thread = if self.has_definitions { 0 } else { u64::MAX };
        while at < range.end {
            let mut rest = reach.get(at..).unwrap_or_default();
            while let Some(fields) = rest.split_off(..size).and_then(<[u8]>::first_chunk::<KNOWN>)
                && number::<2>(fields, 0) != Some(no_thread)
            {
                let word = |at| number::<4>(fields, at).unwrap_or(0);
                let record = Record {
                    thread: number::<THREAD>(fields, 0).unwrap_or(0) as u32,
                    action: Action::in_low_bits(word(THREAD)),
                    method: Some(word(THREAD) & !3),
                    time: word(KNOWN - 4),
                    cpu: if KNOWN > THREAD + 8 { word(THREAD + 4) } else { 0 },
                };
                at += size;
                if visitor.record(at - size..at, record).is_break() {
                    return Stop::Before(at);
                }
            }
            if at >= range.end {
                break;
            }
            let read = if number::<2>(bytes, at) == Some(no_thread) {
                definition(bytes, at)
            } else {
                Err(Stop::Cut(at))
            };
            match read.map(|(definition, end)| (visitor.definition(at..end, definition), end)) {
                Ok((ControlFlow::Continue(()), end)) => at = end,
                Ok((ControlFlow::Break(()), end)) => return Stop::Before(end),
                Err(stop) => return stop,
            }
        }
        Stop::Before(at)
    }
}

/// How the items are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    Fixed(FixedRecords),
    Packets(Encoding),
}

/// All that is needed to decode items from any point between two of them.
#[derive(Clone, Copy, Debug)]
pub struct Decoder {
    pub framing: Framing,
    pub has_two_clocks: bool,
}

impl Decoder {
    /// Visits the items that start within `range`, which starts with one.
    pub fn walk(&self, bytes: &[u8], range: Range<usize>, visitor: &mut impl Visitor) -> Stop {
        match (self.framing, self.has_two_clocks) {
            (Framing::Fixed(records), true) => records.walk::<2, 14>(bytes, range, visitor),
            (Framing::Fixed(records), _) if records.size == 9 => records.walk::<1, 9>(bytes, range, visitor),
            (Framing::Fixed(records), _) => records.walk::<2, 10>(bytes, range, visitor),
            (Framing::Packets(encoding), two) => packets::walk(bytes, range, encoding, two, visitor),
        }
    }

    /// Where the first record in `range` seems to start, in a file whose first is at `first`.
    pub fn guess(&self, bytes: &[u8], first: usize, range: Range<usize>) -> Option<usize> {
        let Framing::Fixed(FixedRecords { size, has_definitions }) = self.framing else { return None };
        if !has_definitions {
            return Some(first + (range.start - first).next_multiple_of(size));
        }
        range.take(256).find(|&at| self.looks_aligned(bytes, at..bytes.len().min(at + 64 * size)))
    }

    /// When records are read from a wrong start, their actions are all alike or their times jump.
    fn looks_aligned(&self, bytes: &[u8], range: Range<usize>) -> bool {
        let (mut previous, mut seen, mut is_smooth) = (None::<Record>, [false; 4], true);
        let stop = self.walk(bytes, range, &mut |record: Record| {
            let same_thread = previous.replace(record).filter(|previous| previous.thread == record.thread);
            is_smooth &= same_thread.is_none_or(|previous| record.time.wrapping_sub(previous.time) < 1 << 16);
            seen[record.action.index()] |= same_thread.is_some();
            if is_smooth { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        is_smooth && matches!((stop, seen), (Stop::Before(_), [true, true, _, false]))
    }
}

/// The item of a streaming file that starts with a zero at `at`, and where it ends.
#[cold]
fn definition(bytes: &[u8], at: usize) -> Result<(Definition, usize), Stop> {
    let read = match bytes.get(at + 2) {
        Some(1) => {
            length_prefixed::<2>(bytes, at + 3).map(|line| (line.end, Definition::Method { id: None, line }))
        }
        Some(2) => (number::<2>(bytes, at + 3).zip(length_prefixed::<2>(bytes, at + 5)))
            .map(|(id, name)| (name.end, Definition::Thread { id: id as u32, name })),
        Some(3) => length_prefixed::<4>(bytes, at + 3).map(|text| (text.end, Definition::Summary(text))),
        Some(_) => return Err(Stop::Unknown(at)),
        None => None,
    };
    read.map(|(end, definition)| (definition, end)).ok_or(Stop::Cut(at))
}
