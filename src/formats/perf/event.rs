//! What perf records, whether it came as perf.data or as text.

/// The thread id of a task that is so far gone that it has none.
pub const NO_THREAD: u32 = u32::MAX;

/// Puts all events in one order: by time, and then as the file has them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// In nanoseconds of the recording's clock.
    pub time: u64,
    pub offset: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    pub at: Position,
    /// Text may leave it out.
    pub pid: Option<u32>,
    pub tid: u32,
    /// Often [`NO_CPU`](crate::model::NO_CPU).
    pub cpu: u16,
    pub body: Body<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Body<'a> {
    Sample(Sample<'a>),
    SwitchIn,
    SwitchOut { preempted: bool },
    Fork { child: u32 },
    Exit,
    Lost { count: u64 },
}

impl Body<'_> {
    /// Only samples and switches are counted as events, and give the trace its extent.
    #[inline]
    pub fn is_counted(&self) -> bool {
        matches!(self, Self::Sample(_) | Self::SwitchIn | Self::SwitchOut { .. })
    }
}

/// A counter that overflowed, or a tracepoint that was passed.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    /// Its place in the recording's list of [`SampleType`](super::types::SampleType)s.
    pub type_index: usize,
    pub period: u64,
    /// The call chain, as the file has it.
    pub chain: &'a [u8],
    /// A tracepoint's fields, as the file has them.
    pub payload: &'a [u8],
}
