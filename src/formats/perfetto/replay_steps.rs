//! Replays all of one slice's events that are not the kernel's.
//!
//! Slices on a thread are paired by key, apart from the thread's markers, so that an end that one
//! of the two lacks cannot upset the other.

use rustc_hash::FxHashMap;

use super::cursor::Cursor;
use super::index::Index;
use super::packet::kind;
use super::plan::{Piece, SlicePlan};
use super::translate::{EXPECTED_FRAME, Event, Output, Translator};
use crate::formats::sink::{Sink, Unmatched};
use crate::formats::steps::{Op, SortedSteps, Step};
use crate::model::{EventType, Kind, Nanos, Result, Span, TimeRange, Track};

/// `origin` is the time of the trace's first event.
pub fn replay(
    index: &Index,
    sorted: &SortedSteps,
    slice: &SlicePlan,
    origin: Nanos,
    sink: &mut Sink,
) -> Result<()> {
    let player = Player { index, times: slice.times, origin, sink, waiting: Vec::new() };
    let mut translator = Translator::new(index, player);
    for &piece in &slice.pieces {
        match piece {
            Piece::Steps(batch) => {
                let mut cursor = Cursor::new(index, &index.batches[batch]);
                while let Some(mut current) = cursor.next() {
                    if current.packet.kind != kind::FTRACE_BUNDLE {
                        translator.translate(&mut current);
                    }
                }
            }
            Piece::Sorted(run) => sorted.read(run, |step| translator.output.step(step))?,
            Piece::Kernel(_) => {}
        }
    }
    translator.output.finish();
    Ok(())
}

struct Player<'a, 'sink> {
    index: &'a Index,
    times: TimeRange,
    origin: Nanos,
    sink: &'a mut Sink<'sink>,
    /// The steps whose meaning depends on their order.
    waiting: Vec<Step>,
}

impl Output for Player<'_, '_> {
    #[inline]
    fn event(&mut self, event: &Event) {
        if let Some(time) = event.time.filter(|&time| self.times.contains(time)) {
            self.sink.count(EventType(event.kind), time - self.origin);
        }
    }

    #[inline]
    fn step(&mut self, step: Step) {
        match step.op {
            _ if !self.times.contains(step.time) => {}
            Op::Begin | Op::End | Op::Open | Op::Close | Op::Level | Op::Gap => self.waiting.push(step),
            _ => self.play(&step),
        }
    }
}

impl Player<'_, '_> {
    fn finish(mut self) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_by_key(|step| (step.time, step.event));
        // An app's expected frame is written once for each of its layers.
        let (expected, mut last_expected) = (self.index.symbols.label(EXPECTED_FRAME), FxHashMap::default());
        for step in &waiting {
            let is_expected = step.op == Op::Open && step.label == expected;
            if !is_expected || last_expected.insert(step.track, step.time) != Some(step.time) {
                self.play(step);
            }
        }
    }

    #[inline]
    fn play(&mut self, &Step { op, time, track, peer, event, key, label, stack, flags }: &Step) {
        let (time, tracks) = (time - self.origin, &self.index.tracks);
        let span = |kind| Span {
            value: event,
            peer,
            label,
            stack,
            flags,
            ..Span::at(kind, tracks.shown(track), time)
        };
        let closer = |kind| Span { end_value: event, label, ..Span::at(kind, track, time) };
        let link = |kind| Span { value: key, end_value: event, peer: tracks.shown(peer), ..span(kind) };
        match op {
            Op::Begin => self.sink.open(key, span(Kind::Span)),
            Op::Open => self.sink.open(key, span(Kind::Task)),
            // A recording may start inside any slice.
            Op::End => self.sink.close(key, closer(Kind::Span), Unmatched::Ignore),
            Op::Close => self.sink.close(key, closer(Kind::Task), Unmatched::Ignore),
            Op::Level if f64::from_bits(key).is_finite() => {
                let slot = self.sink.slot(track);
                self.sink.enter(slot, Span::counter(track, time, f64::from_bits(key)));
            }
            Op::Instant => self.complete(span(Kind::Instant)),
            Op::Log => self.complete(span(Kind::Log)),
            Op::Sample => self.complete(span(Kind::Sample)),
            Op::LinkOut => self.complete(link(Kind::LinkOut)),
            Op::LinkIn => self.complete(link(Kind::LinkIn)),
            Op::Gap => self.gap(track, time, key as Nanos - self.origin),
            Op::Count => self.sink.count(EventType(key as u32), time),
            // The scan has turned the points of flows into links.
            _ => {}
        }
    }

    #[inline]
    fn complete(&mut self, span: Span) {
        let slot = self.sink.slot(span.track);
        self.sink.complete(slot, span);
    }

    fn gap(&mut self, track: Track, from: Nanos, until: Nanos) {
        self.sink.abandon(track.to_bits(), Kind::Span, from);
        let slot = self.sink.slot(track);
        self.sink.complete_stored(slot, Span { end: until.max(from), ..Span::at(Kind::Gap, track, from) });
    }
}
