//! Tracks: the threads, processors and counters that spans belong to.

use std::fmt;
use std::ops::Range;

use super::{Label, Nanos, StackId, TimeRange};

/// What a track stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum TrackClass {
    /// The traced program as a whole: collections, pauses, global instants.
    Global = 1,
    /// One series of [`Kind::Counter`](super::Kind::Counter) spans.
    Counter,
    /// What happens on a processor outside any thread. The id is the `cpu` of running spans.
    Processor,
    /// What the trace schedules or records calls of: a goroutine, a kernel or an app thread.
    Thread,
    /// An operating-system thread that runs goroutines. It is the `peer` of their running spans.
    Carrier,
    /// A lane of tasks or of block requests, which may overlap freely.
    Tasks,
}

/// An input's position among those of the trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InputId(pub u16);

impl InputId {
    pub const FIRST: Self = Self(0);
    /// How many inputs a [`Track`] has room for.
    pub const MAX_COUNT: usize = 1 << INPUT_BITS;

    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A class, an input and an id of up to 47 bits, which sort in that order. The reader picks the ids,
/// the same on every run, so that workers need not agree on anything. The engine adds the input.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Track(u64);

const ID_BITS: u32 = 47;
const INPUT_BITS: u32 = 14;
const CLASS_SHIFT: u32 = ID_BITS + INPUT_BITS;
const INPUT_MASK: u64 = ((1 << INPUT_BITS) - 1) << ID_BITS;

impl Track {
    pub const NONE: Self = Self(0);
    /// That of the first input, or of a reader's own. Each input has one.
    pub const GLOBAL: Self = Self::new(TrackClass::Global, 0);
    pub const MAX_ID: u64 = (1 << ID_BITS) - 1;
    pub const ALL: Range<Self> = Self::NONE..Self(u64::MAX);

    /// The tracks of one class, of all inputs.
    pub const fn all_of(class: TrackClass) -> Range<Self> {
        Self::new(class, 0)..Self((class as u64 + 1) << CLASS_SHIFT)
    }

    /// One input's tracks of one class.
    pub const fn all_in(class: TrackClass, input: InputId) -> Range<Self> {
        Self::new(class, 0).in_input(input)..Self::new(class, Self::MAX_ID).in_input(input).next()
    }

    /// The one that sorts right after it.
    pub const fn next(self) -> Self {
        Self(self.0 + 1)
    }

    #[inline]
    pub const fn new(class: TrackClass, id: u64) -> Self {
        Self((class as u64) << CLASS_SHIFT | id & Self::MAX_ID)
    }

    #[inline]
    pub const fn thread(id: u64) -> Self {
        Self::new(TrackClass::Thread, id)
    }

    pub const fn processor(cpu: u16) -> Self {
        Self::new(TrackClass::Processor, cpu as u64)
    }

    #[inline]
    pub const fn id(self) -> u64 {
        self.0 & Self::MAX_ID
    }

    #[inline]
    pub const fn input(self) -> InputId {
        InputId(((self.0 & INPUT_MASK) >> ID_BITS) as u16)
    }

    /// The track with this class and id in another input. [`Track::NONE`] stays itself.
    #[inline]
    pub const fn in_input(self, input: InputId) -> Self {
        if self.0 == 0 { self } else { Self(self.local().0 | (input.0 as u64) << ID_BITS) }
    }

    /// The track as its reader knows it.
    #[inline]
    pub const fn local(self) -> Self {
        Self(self.0 & !INPUT_MASK)
    }

    /// `None` for [`Track::NONE`].
    #[inline]
    pub fn class(self) -> Option<TrackClass> {
        use TrackClass::*;
        let classes = [Global, Counter, Processor, Thread, Carrier, Tasks];
        classes.get(((self.0 >> CLASS_SHIFT) as usize).wrapping_sub(1)).copied()
    }

    #[inline]
    pub fn is(self, class: TrackClass) -> bool {
        self.0 >> CLASS_SHIFT == class as u64
    }

    #[inline]
    pub const fn to_bits(self) -> u64 {
        self.0
    }

    #[inline]
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

impl super::FastKey for Track {
    #[inline]
    fn bits(self) -> u64 {
        self.0
    }
}

impl fmt::Debug for Track {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.class() {
            Some(class) if self.input() == InputId::FIRST => write!(f, "{class:?}#{}", self.id()),
            Some(class) => write!(f, "{class:?}#{} of input {}", self.id(), self.input().0),
            None => f.write_str("None"),
        }
    }
}

/// What the replay learnt about a track. The format makes a name and a group out of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrackFacts {
    /// Holds every span of the track.
    pub lifetime: TimeRange,
    /// The last name and group that the replay gave it, if any.
    pub name: Label,
    pub group: Label,
    /// The first stack that one of its states had.
    pub stack: StackId,
    /// Bit `kind as u32` is set for each kind of span on the track.
    pub kinds: u32,
}

impl Default for TrackFacts {
    fn default() -> Self {
        let (name, group, stack) = Default::default();
        Self { lifetime: TimeRange::EMPTY, name, group, stack, kinds: 0 }
    }
}

impl TrackFacts {
    pub fn has(&self, kind: super::Kind) -> bool {
        self.kinds & 1 << kind as u32 != 0
    }

    pub fn has_states(&self) -> bool {
        super::Kind::ALL.iter().any(|&kind| kind.is_state() && self.has(kind))
    }

    /// Notes that the track has a span of this kind which reaches at least over `range`.
    #[inline]
    pub fn note(&mut self, kind: super::Kind, range: TimeRange) {
        self.lifetime = self.lifetime.union(range);
        self.kinds |= 1 << kind as u32;
    }

    /// Adds what a later part of the trace learnt.
    pub fn absorb(&mut self, later: &Self) {
        self.lifetime = self.lifetime.union(later.lifetime);
        self.name = later.name.or(self.name);
        self.group = later.group.or(self.group);
        self.stack = self.stack.or(later.stack);
        self.kinds |= later.kinds;
    }
}

/// One thread's time on a processor, clipped to the range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunTime {
    pub finished: Nanos,
    pub unfinished: Nanos,
}

impl RunTime {
    pub fn total(self) -> Nanos {
        self.finished.saturating_add(self.unfinished)
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.finished = self.finished.saturating_add(other.finished);
        self.unfinished = self.unfinished.saturating_add(other.unfinished);
    }
}

/// What one thread took of the processors within a range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub running: RunTime,
    /// How many samples it has.
    pub samples: u64,
}

impl Usage {
    pub fn merge(&mut self, other: Self) {
        self.running.merge(other.running);
        self.samples += other.samples;
    }
}

/// A track, and all that is kept for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TrackInfo {
    pub track: Track,
    pub facts: TrackFacts,
    pub usage: Usage,
}

impl TrackInfo {
    pub fn new(track: Track, facts: TrackFacts) -> Self {
        Self { track, facts, usage: Usage::default() }
    }
}
