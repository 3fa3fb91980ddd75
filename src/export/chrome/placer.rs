//! The part of the export that has to go in order: each span's thread, id, stack and arrow.

use rustc_hash::FxHashMap;

use super::event::Thread;
use super::lanes::{LaneId, Lanes, STATES};
use super::stacks::FrameTree;
use crate::engine::Trace;
use crate::model::{Kind, Nanos, Span, TimeRange, Track, TrackClass};

/// A span with all that depends on the spans before it, so that any worker can write it.
#[derive(Clone, Copy)]
pub struct PlacedSpan {
    pub span: Span,
    pub thread: Thread,
    /// A run is shown on its processor too.
    pub processor: Option<Thread>,
    /// The number of its innermost frame.
    pub frame: Option<u32>,
    /// The tail of an arrow that leads to its start.
    pub arrow_from: Option<(Thread, Nanos)>,
    /// The id of its arrow or, for a task, its own.
    pub id: u64,
}

/// Places spans, which must come in order of their start.
pub struct Placer<'a> {
    trace: &'a Trace,
    range: TimeRange,
    lanes: Lanes<'a>,
    /// The thread of each lane.
    threads: Vec<Thread>,
    frames: FrameTree,
    /// Who woke each thread that has not run since.
    wakers: FxHashMap<Track, (Thread, Nanos)>,
    /// The latest link out.
    link_out: Option<Span>,
    /// The id that the latest task or arrow got.
    last_id: u64,
}

impl<'a> Placer<'a> {
    /// `threads` are those of the lanes that the coming spans take.
    pub fn new(trace: &'a Trace, range: TimeRange, threads: Vec<Thread>) -> Self {
        let (lanes, (frames, wakers)) = (Lanes::new(trace, range), Default::default());
        Self { trace, range, lanes, threads, frames, wakers, link_out: None, last_id: 0 }
    }

    /// Links go to `defer`, to come back to [`link`](Self::link).
    pub fn span(&mut self, span: &Span, defer: &mut dyn FnMut(Span)) -> Option<PlacedSpan> {
        let Some(lanes) = self.lanes.place(span) else {
            let (lane, enclosing) = self.lanes.enclosing(span.track, Kind::Span, span.start)?;
            defer(Span { end: enclosing.end, end_value: lane as u64, ..*span });
            return None;
        };
        let arrow_from = if span.kind.is_state() { self.wake_up(span) } else { None };
        self.last_id += u64::from(span.kind.is_async() || arrow_from.is_some());
        Some(PlacedSpan {
            span: *span,
            thread: self.threads[lanes.lane],
            processor: lanes.processor.map(|lane| self.threads[lane]),
            frame: self.frames.leaf(span.stack, self.trace.symbols()),
            arrow_from,
            id: self.last_id,
        })
    }

    /// Links come by input and `value`, those out before those in. `end_value` is the lane of the span that
    /// holds one, and `end` is the end of that span. Returns a link in, as the head of its arrow.
    pub fn link(&mut self, link: &Span) -> Option<PlacedSpan> {
        if link.kind == Kind::LinkOut {
            self.link_out = Some(*link);
            return None;
        }
        // An arrow cannot run backwards, so its head moves on within its span.
        let leads_here =
            |out: &Span| out.is_same_link(link) && (out.start <= link.start || out.start < link.end);
        let out = self.link_out.filter(leads_here)?;
        self.last_id += 1;
        Some(PlacedSpan {
            span: Span { start: link.start.max(out.start), label: out.label.or(link.label), ..*link },
            thread: self.threads[link.end_value as LaneId],
            processor: None,
            frame: None,
            arrow_from: Some((self.threads[out.end_value as LaneId], out.start)),
            id: self.last_id,
        })
    }

    pub fn finish(self) -> FrameTree {
        self.frames
    }

    /// An arrow leads from the waker to where the woken thread next runs. Returns its tail for such a run.
    fn wake_up(&mut self, state: &Span) -> Option<(Thread, Nanos)> {
        let tail = self.wakers.remove(&state.track);
        if state.kind == Kind::Runnable
            && state.start >= self.range.start
            && state.peer.is(TrackClass::Thread)
            && let Some((waker, _)) = self.lanes.enclosing(state.peer, STATES, state.start)
        {
            self.wakers.insert(state.track, (self.threads[waker], state.start));
        }
        tail.filter(|_| state.kind == Kind::Running)
    }
}
