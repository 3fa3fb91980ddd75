//! One call to the sink, in a form that can be sorted and stored.

use strum::VariantArray;

use crate::model::{Flags, Kind, Label, Nanos, Span, StackId, Track};

/// What a step does. Points of a flow that have the same time are sorted in the order of these variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, VariantArray)]
pub enum Op {
    FlowStart,
    FlowStep,
    /// Links the flow's latest point to this one. Further targets link from that same point.
    FlowTarget,
    FlowEnd,
    /// A `FlowEnd` that belongs to the next span to begin on its thread.
    FlowEndAtNextSpan,
    /// Begins a span that nests on its thread, and that an `End` ends.
    Begin,
    End,
    /// Begins an asynchronous span, which a `Close` with the same `key` ends.
    Open,
    Close,
    /// A counter takes a value.
    Level,
    Instant,
    Sample,
    LinkOut,
    LinkIn,
    Log,
    /// Events were lost from here until the time in `key`.
    Gap,
    /// Counts a raw event of the type in `key`, for a reader that does not decode it again.
    Count,
}

impl Op {
    /// Whether it is a point of a flow, which the sorter turns into links.
    #[inline]
    pub fn is_flow_point(self) -> bool {
        self <= Op::FlowEndAtNextSpan
    }
}

/// What one event does to one track.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub op: Op,
    /// On the file's own clock.
    pub time: Nanos,
    pub track: Track,
    pub peer: Track,
    /// A reference by which the reader finds the event again, to decode its arguments. It is zero if there is
    /// none.
    pub event: u64,
    /// Depending on `op`: the id that pairs it with other steps, the bits of a counter's value, or a sample's
    /// weight.
    pub key: u64,
    pub label: Label,
    pub stack: StackId,
    pub flags: Flags,
}

impl Step {
    pub fn new(op: Op, track: Track, time: Nanos) -> Self {
        let (peer, event, key, label, stack, flags) = Default::default();
        Self { op, time, track, peer, event, key, label, stack, flags }
    }
}

/// A step is sorted and stored in the shape of a span, which has room for it.
impl From<Step> for Span {
    #[inline]
    fn from(Step { op, time, track, peer, event, key, label, stack, flags }: Step) -> Self {
        let blank = Span::at(Kind::Instant, track, time);
        Span { cpu: op as u16, peer, value: event, end_value: key, label, stack, flags, ..blank }
    }
}

impl From<&Span> for Step {
    #[inline]
    fn from(&Span { cpu, start, track, peer, value, end_value, label, stack, flags, .. }: &Span) -> Self {
        let op = Op::VARIANTS[usize::from(cpu)];
        Self { op, time: start, track, peer, event: value, key: end_value, label, stack, flags }
    }
}
