//! The items that follow the header: records of calls, and definitions of methods and threads.

use std::ops::{ControlFlow, Range};

/// Whether a record is an entry or an exit. It is not an enum, since making one from bits compiles
/// to a jump that the processor predicts badly.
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

/// An entry to a method or an exit from it.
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

/// An item that names something. Its text stays in the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Definition {
    /// A line of the method table. If `id` is `None`, the line starts with it.
    Method {
        id: Option<u64>,
        line: Range<usize>,
    },
    Thread {
        id: u32,
        name: Range<usize>,
    },
    /// The text part, with the properties and maybe the tables.
    Summary(Range<usize>),
}

/// Gets each item with the bytes that it lies in.
pub trait Visitor {
    fn record(&mut self, location: Range<usize>, record: Record) -> ControlFlow<()>;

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

/// How the records in a packet are encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// Up to Android 16: the method with the action, then the times.
    A,
    /// From Android 17: the time with the action, and a method only for an entry.
    B,
}

/// The little-endian number in `bytes[at..at + N]`.
#[inline(always)]
pub fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<u64> {
    let mut word = [0; 8];
    word[..N].copy_from_slice(bytes.get(at..at + N)?);
    Some(u64::from_le_bytes(word))
}

/// The bytes that an `N`-byte length at `at` announces, if they are all there.
pub fn length_prefixed<const N: usize>(bytes: &[u8], at: usize) -> Option<Range<usize>> {
    let end = (at + N).checked_add(number::<N>(bytes, at)? as usize)?;
    (end <= bytes.len()).then_some(at + N..end)
}
