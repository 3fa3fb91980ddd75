//! The one record that every format is turned into. Instants and samples are spans of no length.

use super::{Label, Nanos, StackId, TimeRange, Track};

/// The `cpu` of a span whose processor is unknown.
pub const NO_CPU: u16 = u16::MAX;

/// What a span records: a thread's state, another interval, or a moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum Kind {
    // States. A thread is in one at a time.
    /// On processor `cpu`, carried by `peer` if it is a goroutine. `stack` is where the run stopped.
    Running,
    /// Waiting for a processor: woken or created by `peer` at `peer_stack`, else preempted at `stack`.
    Runnable,
    /// A goroutine outside the scheduler, in a system call or in C.
    Syscall,
    // The waits: `label` is the reason, `stack` the place, `peer` and `peer_stack` the waker.
    /// On a mutex, a condition or a wait group.
    WaitLock,
    /// On a channel or a select.
    WaitChannel,
    WaitNetwork,
    /// On a timer of its own choosing.
    WaitSleep,
    /// For the garbage collector.
    WaitGc,
    /// In uninterruptible sleep.
    WaitDisk,
    /// Parked by the runtime or the kernel until there is work.
    WaitIdle,
    /// For a reason that the trace does not give.
    WaitOther,

    /// A call, region or slice on a thread. These nest by time.
    Span,
    /// Shown like a `Span`, but not work: a sum of other spans, a copy of one, or a wrapper around all.
    /// It is in no table, profile or finding.
    Annotation,
    /// A system call that lasts across the thread's changes of state.
    KernelCall,
    /// Asynchronous work on a `Tasks` track, begun by `peer`. `value` is its id where it has one.
    Task,
    /// A request to a block device, from its issue by `peer` to its completion, on the device's `Tasks` track.
    Io,
    /// A hard or soft interrupt, on a `Processor` track.
    Interrupt,
    /// The concurrent part of a garbage collection, on the global track.
    GcCycle,
    /// The world is stopped, by `peer`. On the global track.
    Pause,
    /// The thread marks for the collector instead of doing its own work.
    Assist,
    Sweep,
    /// Events were lost here. `value` is their number, if known.
    Gap,
    /// A counter holds [`Span::level`].
    Counter,

    // Moments.
    Instant,
    /// A message that the program wrote. Its text is the argument `message`.
    Log,
    /// A profiler's sample of `stack`, which counts for [`Span::weight`].
    Sample,
    /// A sample of the allocations at `stack`, which stands for [`Span::weight`] bytes.
    Allocation,
    /// The tail of an arrow: it leads to each `LinkIn` of the same `value`, and belongs to the
    /// innermost span of its track that holds its time.
    LinkOut,
    LinkIn,
}

impl Kind {
    pub const ALL: [Kind; 29] = {
        use Kind::*;
        [
            Running,
            Runnable,
            Syscall,
            WaitLock,
            WaitChannel,
            WaitNetwork,
            WaitSleep,
            WaitGc,
            WaitDisk,
            WaitIdle,
            WaitOther,
            Span,
            Annotation,
            KernelCall,
            Task,
            Io,
            Interrupt,
            GcCycle,
            Pause,
            Assist,
            Sweep,
            Gap,
            Counter,
            Instant,
            Log,
            Sample,
            Allocation,
            LinkOut,
            LinkIn,
        ]
    };

    #[inline]
    pub fn is_state(self) -> bool {
        self <= Kind::WaitOther
    }

    #[inline]
    pub fn is_wait(self) -> bool {
        Kind::WaitLock <= self && self <= Kind::WaitOther
    }

    #[inline]
    pub fn is_moment(self) -> bool {
        self >= Kind::Instant
    }

    /// Whether spans of this kind overlap freely on their track, and were begun by their `peer`.
    #[inline]
    pub fn is_async(self) -> bool {
        matches!(self, Kind::Task | Kind::Io)
    }

    pub fn name(self) -> &'static str {
        match self {
            Kind::Running => "running",
            Kind::Runnable => "runnable",
            Kind::Syscall | Kind::KernelCall => "syscall",
            Kind::WaitLock => "lock",
            Kind::WaitChannel => "channel",
            Kind::WaitNetwork => "network",
            Kind::WaitSleep => "sleep",
            Kind::WaitGc => "GC wait",
            Kind::WaitDisk => "uninterruptible",
            Kind::WaitIdle => "idle",
            Kind::WaitOther => "waiting",
            Kind::Span => "span",
            Kind::Annotation => "annotation",
            Kind::Task => "task",
            Kind::Io => "block I/O",
            Kind::Interrupt => "interrupt",
            Kind::GcCycle => "GC",
            Kind::Pause => "pause",
            Kind::Assist => "GC assist",
            Kind::Sweep => "GC sweep",
            Kind::Gap => "lost events",
            Kind::Counter => "counter",
            Kind::Instant => "instant",
            Kind::Log => "log",
            Kind::Sample => "sample",
            Kind::Allocation => "allocation",
            Kind::LinkOut => "link out",
            Kind::LinkIn => "link in",
        }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub struct Flags: u8 {
        /// It began before the trace shows it, so its length is a lower bound.
        const MISSING_START = 1;
        /// Its end is not in the trace.
        const MISSING_END = 2;
        const UNFINISHED = 3;
        /// A call that was left by an exception.
        const THROWN = 4;
        /// A run of one of the garbage collector's workers.
        const GC_WORKER = 8;
        /// With `GC_WORKER`: only because the processor had nothing else to do.
        const GC_IDLE_WORKER = 16;
        /// Runnable because it gave way of its own accord, not because it was preempted.
        const YIELDED = 32;
        /// A task that had a deadline and missed it by its own fault, as a janky frame does. Its
        /// `peer` is the thread that was to meet it.
        const MISSED_DEADLINE = 64;
    }
}

/// An interval or a moment on one track. It fits in one cache line. Depth is not stored: it follows from
/// which spans enclose which.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: Nanos,
    pub end: Nanos,
    pub track: Track,
    /// The other party, if any: see [`Kind`].
    pub peer: Track,
    /// From the opening event. Unless [`Kind`] says what it holds, only the format knows.
    pub value: u64,
    /// The same from the closing event.
    pub end_value: u64,
    pub label: Label,
    pub stack: StackId,
    pub peer_stack: StackId,
    pub cpu: u16,
    pub kind: Kind,
    pub flags: Flags,
}

impl Span {
    /// A span of no length and no particulars, to fill in with `..`.
    #[inline]
    pub const fn at(kind: Kind, track: Track, time: Nanos) -> Self {
        Self {
            start: time,
            end: time,
            track,
            peer: Track::NONE,
            value: 0,
            end_value: 0,
            label: Label::NONE,
            stack: StackId::NONE,
            peer_stack: StackId::NONE,
            cpu: NO_CPU,
            kind,
            flags: Flags::empty(),
        }
    }

    pub const fn counter(track: Track, time: Nanos, level: f64) -> Self {
        Self { value: level.to_bits(), ..Self::at(Kind::Counter, track, time) }
    }

    /// The value of a [`Kind::Counter`].
    pub fn level(&self) -> f64 {
        f64::from_bits(self.value)
    }

    /// How much a sample counts for: its `value`, or one where the reader gives none.
    #[inline]
    pub fn weight(&self) -> u64 {
        self.value.max(1)
    }

    /// The thread that it belongs to: for a task or a block request, the one that began it, if that is known.
    #[inline]
    pub fn thread(&self) -> Track {
        if self.kind.is_async() && self.peer != Track::NONE { self.peer } else { self.track }
    }

    /// The processor that `cpu` is the number of, in the span's own input.
    #[inline]
    pub fn processor(&self) -> Option<Track> {
        (self.cpu != NO_CPU).then(|| Track::processor(self.cpu).in_input(self.track.input()))
    }

    /// Whether two ends of links have the same id. Each input has its own ids.
    pub fn is_same_link(&self, other: &Self) -> bool {
        self.value == other.value && self.track.input() == other.track.input()
    }

    #[inline]
    pub fn range(&self) -> TimeRange {
        TimeRange::new(self.start, self.end)
    }

    #[inline]
    pub fn duration(&self) -> Nanos {
        self.end - self.start
    }

    #[inline]
    pub fn is_unfinished(&self) -> bool {
        self.flags.intersects(Flags::UNFINISHED)
    }
}
