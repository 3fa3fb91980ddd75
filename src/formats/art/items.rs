//! The one decoder of what follows the header: records, and definitions among them.

use std::ops::{ControlFlow, Range};

use super::header::number;
use super::packets;

/// Not an enum, since making one from bits becomes a jump that the processor guesses badly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Action(u8);

impl Action {
    pub const ENTRY: Self = Self(0);
    /// An exit by exception.
    pub const UNWIND: Self = Self(2);
    /// No runtime writes this one.
    pub const UNUSED: Self = Self(3);

    #[inline(always)]
    pub fn in_low_bits(word: u64) -> Self {
        Self(word as u8 & 3)
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        usize::from(self.0 & 3)
    }

    pub fn name(self) -> &'static str {
        ["entry", "exit", "unwind", "unused"][self.index()]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub thread: u32,
    pub action: Action,
    /// `None` for an exit in [`Encoding::B`].
    pub method: Option<u64>,
    /// The wall clock or the only clock, as written.
    pub time: u64,
    /// The second clock as written, or zero.
    pub cpu: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Definition {
    /// Without an id, the line starts with it.
    Method {
        id: Option<u64>,
        line: Range<usize>,
    },
    Thread {
        id: u32,
        name: Range<usize>,
    },
    Summary(Range<usize>),
}

/// Gets each item with the bytes that it lies in.
pub trait Visitor {
    fn record(&mut self, place: Range<usize>, record: Record) -> ControlFlow<()>;

    fn definition(&mut self, _place: Range<usize>, _definition: Definition) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// A block of records ends inside one, at `offset`.
    fn damaged_block(&mut self, _offset: usize) {}
}

impl<F: FnMut(Record) -> ControlFlow<()>> Visitor for F {
    #[inline(always)]
    fn record(&mut self, _: Range<usize>, record: Record) -> ControlFlow<()> {
        self(record)
    }
}

/// Why a walk stopped, and where the next item starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Before(usize),
    /// The bytes end inside it.
    Cut(usize),
    /// It is of an unknown type, and so of unknown length.
    Unknown(usize),
}

impl Stop {
    pub fn offset(self) -> usize {
        let (Self::Before(offset) | Self::Cut(offset) | Self::Unknown(offset)) = self;
        offset
    }

    /// What was lost, if this is how a file of `length` bytes ends.
    pub fn loss(self, length: usize) -> Option<String> {
        let (offset, lost) = (self.offset(), length.saturating_sub(self.offset()));
        let cause = match self {
            Self::Before(_) => return None,
            Self::Cut(_) => "the file ends inside an item",
            Self::Unknown(_) => "there is an item of an unknown type",
        };
        Some(format!("{cause} at byte {offset}; the last {lost} bytes were not read"))
    }
}

/// How the records in a packet are spelt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// Up to Android 16: the method with the action, then the times.
    A,
    /// From Android 17: the time with the action, and a method only for an entry.
    B,
}

/// Versions 1 to 3, whose records are all of one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Records {
    pub size: usize,
    pub has_definitions: bool,
}

impl Records {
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    Records(Records),
    Packets(Encoding),
}

#[derive(Clone, Copy, Debug)]
pub struct Decoder {
    pub framing: Framing,
    pub has_two_clocks: bool,
}

impl Decoder {
    /// Visits the items that start within `range`, which starts with one.
    pub fn walk(&self, bytes: &[u8], range: Range<usize>, visitor: &mut impl Visitor) -> Stop {
        match (self.framing, self.has_two_clocks) {
            (Framing::Records(records), true) => records.walk::<2, 14>(bytes, range, visitor),
            (Framing::Records(records), _) if records.size == 9 => {
                records.walk::<1, 9>(bytes, range, visitor)
            }
            (Framing::Records(records), _) => records.walk::<2, 10>(bytes, range, visitor),
            (Framing::Packets(encoding), two) => packets::walk(bytes, range, encoding, two, visitor),
        }
    }

    /// Where the first record in `range` seems to start, in a file whose first is at `first`.
    pub fn guess(&self, bytes: &[u8], first: usize, range: Range<usize>) -> Option<usize> {
        let Framing::Records(Records { size, has_definitions }) = self.framing else { return None };
        if !has_definitions {
            return Some(first + (range.start - first).next_multiple_of(size));
        }
        range.take(256).find(|&at| self.looks_aligned(bytes, at..bytes.len().min(at + 64 * size)))
    }

    /// Read from a wrong start, the actions are all alike or the times leap about.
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

/// The bytes that an `N`-byte length at `at` announces, if they are all there.
pub fn counted<const N: usize>(bytes: &[u8], at: usize) -> Option<Range<usize>> {
    let end = (at + N).checked_add(number::<N>(bytes, at)? as usize)?;
    (end <= bytes.len()).then_some(at + N..end)
}

/// The item of a streaming file that starts with a zero at `at`, and where it ends.
#[cold]
fn definition(bytes: &[u8], at: usize) -> Result<(Definition, usize), Stop> {
    let read = match bytes.get(at + 2) {
        Some(1) => counted::<2>(bytes, at + 3).map(|line| (line.end, Definition::Method { id: None, line })),
        Some(2) => (number::<2>(bytes, at + 3).zip(counted::<2>(bytes, at + 5)))
            .map(|(id, name)| (name.end, Definition::Thread { id: id as u32, name })),
        Some(3) => counted::<4>(bytes, at + 3).map(|text| (text.end, Definition::Summary(text))),
        Some(_) => return Err(Stop::Unknown(at)),
        None => None,
    };
    read.map(|(end, definition)| (definition, end)).ok_or(Stop::Cut(at))
}
