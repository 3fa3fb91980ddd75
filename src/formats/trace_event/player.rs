//! Plays one slice's steps and `X` events into the sink.

use super::nesting::Threshold;
use super::tracks::{Thread, Tracks};
use crate::formats::sink::{Sink, Slot, Unmatched, rules};
use crate::formats::steps::{Op, Step};
use crate::model::{Kind, Nanos, Span, TimeRange, Track};

/// What the scan learnt that bears on playing one slice.
#[derive(Clone, Copy)]
pub struct Stage<'a> {
    pub tracks: &'a Tracks,
    /// The trace, on the file's own clock.
    pub extent: TimeRange,
    pub slice: usize,
    /// A longer span is kept apart, so that it does not widen the slice's reach in time.
    pub longest: Nanos,
    /// Whether the file has an `X` before those inside it, rather than after.
    pub parents_first: bool,
}

#[derive(Default)]
struct TrackState<'a> {
    thread: Option<&'a Thread>,
    /// Pairing these here, and not in the sink, lets a pair be kept apart like an `X`.
    open: Vec<Span>,
    /// The latest `X` events, which all have the same start and end.
    equals: Vec<Span>,
    /// The last one looked up, which nearly always holds for the next span too.
    threshold: Threshold,
}

pub struct Player<'a, 's> {
    stage: Stage<'a>,
    pub sink: &'a mut Sink<'s>,
    states: Vec<TrackState<'a>>,
}

impl<'a, 's> Player<'a, 's> {
    pub fn new(stage: Stage<'a>, sink: &'a mut Sink<'s>) -> Self {
        Self { stage, sink, states: Vec::new() }
    }

    /// From the file's clock to the trace's.
    #[inline]
    pub fn elapsed(&self, time: Nanos) -> Nanos {
        time.clamp(self.stage.extent.start, self.stage.extent.end) - self.stage.extent.start
    }

    #[inline(always)]
    pub fn complete(&mut self, span: Span) {
        let slot = self.slot(span.track);
        if !self.stage.parents_first {
            return self.pass_on(slot, span);
        }
        if self.states[slot.0 as usize].equals.last().is_some_and(|last| last.range() != span.range()) {
            self.release_equals(slot);
        }
        self.states[slot.0 as usize].equals.push(span);
    }

    pub fn play(&mut self, step: Step) {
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
                self.release_equals(slot);
                let open = &mut self.states[slot.0 as usize].open;
                match open.pop_if(|open| rules::names_match(open.label, label)) {
                    Some(open) => self.pass_on(slot, rules::close(open, &closer(Kind::Span))),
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
            self.release_equals(slot);
            self.states[slot.0 as usize].open.drain(..).for_each(|open| self.sink.begin(slot, open));
        }
    }

    #[inline(always)]
    fn slot(&mut self, track: Track) -> Slot {
        let slot = self.sink.slot(track);
        if slot.0 as usize >= self.states.len() {
            self.states.resize_with(slot.0 as usize + 1, TrackState::default);
            self.states[slot.0 as usize].thread =
                self.stage.tracks.thread_on(track).map(|(_, thread)| thread);
        }
        slot
    }

    /// Innermost first, as the engine expects of spans that are alike in time.
    fn release_equals(&mut self, slot: Slot) {
        while let Some(span) = self.states[slot.0 as usize].equals.pop() {
            self.pass_on(slot, span);
        }
    }

    #[inline(always)]
    fn pass_on(&mut self, slot: Slot, span: Span) {
        let Stage { extent, slice, longest, .. } = self.stage;
        // Pairs alone nest in the order of their events, so only the stitched ones reach other slices.
        let TrackState { thread, threshold, .. } = &mut self.states[slot.0 as usize];
        let thread = thread.filter(|thread| thread.has_complete);
        let mut may_enclose = |thread: &Thread| {
            // Pairs that were sorted have left the slice that the scan saw them in.
            let own = (!thread.order.is_broken).then_some(slice);
            let start = extent.start + span.start;
            if !threshold.starts.contains(&start) {
                *threshold = thread.neighbours.threshold(own, start);
            }
            extent.start + span.end >= threshold.end
        };
        // What is left open is cut at the trace's end, so a span that ends there may enclose it.
        let is_far_reaching = span.duration() > longest || span.end == extent.duration();
        if thread.is_some_and(|thread| is_far_reaching || may_enclose(thread)) {
            self.sink.complete_stored(slot, span);
        } else {
            self.sink.complete(slot, span);
        }
    }
}
