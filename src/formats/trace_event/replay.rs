//! Replays one slice's steps and `X` events into the sink.

use super::enclosing::Threshold;
use super::tracks::{Thread, Tracks};
use crate::formats::sink::{Sink, Slot, Unmatched, rules};
use crate::formats::steps::{Op, Step};
use crate::model::{Kind, Nanos, Span, TimeRange, Track};

/// What the replay of one slice needs to know from the scan.
#[derive(Clone, Copy)]
pub struct SliceContext<'a> {
    pub tracks: &'a Tracks,
    /// The trace, on the file's own clock.
    pub extent: TimeRange,
    pub slice: usize,
    /// A longer span goes to the span store, so that it does not widen the slice's time range.
    pub max_in_slice: Nanos,
    /// Whether the file has an `X` before those inside it, rather than after.
    pub parents_first: bool,
}

#[derive(Default)]
struct TrackState<'a> {
    thread: Option<&'a Thread>,
    /// Pairing these here, and not in the sink, lets a pair go to the span store like an `X`.
    open: Vec<Span>,
    /// The latest `X` events, which all have the same start and end.
    same_range: Vec<Span>,
    /// The last one looked up, which nearly always holds for the next span too.
    threshold: Threshold,
}

/// The state of the replay of one slice.
pub struct Replay<'a, 's> {
    context: SliceContext<'a>,
    pub sink: &'a mut Sink<'s>,
    states: Vec<TrackState<'a>>,
}

impl<'a, 's> Replay<'a, 's> {
    pub fn new(context: SliceContext<'a>, sink: &'a mut Sink<'s>) -> Self {
        Self { context, sink, states: Vec::new() }
    }

    /// Turns a time on the file's clock into the time since the trace's start.
    #[inline]
    pub fn elapsed(&self, time: Nanos) -> Nanos {
        time.clamp(self.context.extent.start, self.context.extent.end) - self.context.extent.start
    }

    #[inline(always)]
    pub fn complete(&mut self, span: Span) {
        let slot = self.slot(span.track);
        if !self.context.parents_first {
            return self.emit(slot, span);
        }
        if self.states[slot.0 as usize].same_range.last().is_some_and(|last| last.range() != span.range()) {
            self.flush_same_range(slot);
        }
        self.states[slot.0 as usize].same_range.push(span);
    }

    pub fn apply(&mut self, step: Step) {
        let Step { track, peer, event, key, label, stack, flags, .. } = step;
        let time = self.elapsed(step.time);
        let span = |kind| Span { value: event, peer, label, stack, flags, ..Span::at(kind, track, time) };
        let closer = |kind| Span { value: 0, end_value: event, ..span(kind) };
        let link = |kind| Span { value: key, ..closer(kind) };
        if step.op == Op::Close {
            return self.sink.close(key, closer(Kind::Task), Unmatched::Warn);
        }
        let slot = self.slot(track);
        match step.op {
            Op::Begin => self.states[slot.0 as usize].open.push(span(Kind::Span)),
            Op::End => {
                self.flush_same_range(slot);
                let open = &mut self.states[slot.0 as usize].open;
                match open.pop_if(|open| rules::names_match(open.label, label)) {
                    Some(open) => self.emit(slot, rules::close(open, &closer(Kind::Span))),
                    None => {
                        open.drain(..).for_each(|open| self.sink.begin(slot, open));
                        self.sink.end_named(slot, closer(Kind::Span), Unmatched::Warn);
                    }
                }
            }
            Op::Open => self.sink.open(key, span(Kind::Task)),
            Op::Level => self.sink.enter(slot, Span::counter(track, time, f64::from_bits(key))),
            Op::Instant => self.sink.complete(slot, span(Kind::Instant)),
            Op::Sample => self.sink.complete(slot, Span { value: key, ..span(Kind::Sample) }),
            Op::LinkOut => self.sink.complete(slot, link(Kind::LinkOut)),
            Op::LinkIn => self.sink.complete(slot, link(Kind::LinkIn)),
            // The points of flows became links when they were sorted.
            _ => {}
        }
    }

    pub fn finish(mut self) {
        for slot in (0..self.states.len() as u32).map(Slot) {
            self.flush_same_range(slot);
            self.states[slot.0 as usize].open.drain(..).for_each(|open| self.sink.begin(slot, open));
        }
    }

    #[inline(always)]
    fn slot(&mut self, track: Track) -> Slot {
        let slot = self.sink.slot(track);
        if slot.0 as usize >= self.states.len() {
            self.states.resize_with(slot.0 as usize + 1, TrackState::default);
            self.states[slot.0 as usize].thread =
                self.context.tracks.thread_on(track).map(|(_, thread)| thread);
        }
        slot
    }

    /// Emits the held spans innermost first, as the engine expects of spans with the same times.
    fn flush_same_range(&mut self, slot: Slot) {
        while let Some(span) = self.states[slot.0 as usize].same_range.pop() {
            self.emit(slot, span);
        }
    }

    #[inline(always)]
    fn emit(&mut self, slot: Slot, span: Span) {
        let SliceContext { extent, slice, max_in_slice, .. } = self.context;
        // On a thread with only `B` and `E`, a span that begins and ends in this slice encloses no other slice's.
        let TrackState { thread, threshold, .. } = &mut self.states[slot.0 as usize];
        let thread = thread.filter(|thread| thread.has_complete);
        let mut may_enclose = |thread: &Thread| {
            // Pairs that were sorted have left the slice that the scan saw them in.
            let own = (!thread.order.is_unsorted).then_some(slice);
            let start = extent.start + span.start;
            if !threshold.starts.contains(&start) {
                *threshold = thread.slice_bounds.threshold(own, start);
            }
            extent.start + span.end >= threshold.end
        };
        // What is left open is cut at the trace's end, so a span that ends there may enclose it.
        let is_far_reaching = span.duration() > max_in_slice || span.end == extent.duration();
        if thread.is_some_and(|thread| is_far_reaching || may_enclose(thread)) {
            self.sink.complete_stored(slot, span);
        } else {
            self.sink.complete(slot, span);
        }
    }
}
