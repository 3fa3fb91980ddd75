//! A scanned file: its slices are the file's own, then the sorted steps.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use super::event::{Event, has_thread};
use super::replay::{Replay, SliceContext};
use super::scan::Index;
use super::translate::{self, Pass, Translator};
use super::{listing, number, producers};
use crate::formats::sink::Sink;
use crate::formats::{ClockAnchors, Metrics, Reader, Slice, Totals, TraceMeta, TrackName, Visit};
use crate::model::{
    EventType, Field, Flags, Kind, Label, Nanos, Result, Span, Symbols, Track, TrackClass, TrackFacts,
    Warnings,
};
use crate::source::Source;

/// The reader of a scanned file.
pub struct JsonReader {
    pub source: Arc<Source>,
    pub symbols: Arc<Symbols>,
    pub index: Index,
}

impl JsonReader {
    pub fn meta(&self, warnings: Warnings) -> TraceMeta {
        let Index { chunks, tracks, extent, containers, clock, .. } = &self.index;
        let in_place = chunks.iter().map(|chunk| chunk.bytes.len());
        let sorted = self.index.sorted.slice_sizes();
        let slices = in_place.chain(sorted).map(|bytes| Slice { bytes: bytes as u64, batches: 1 });
        let counts = [("processes", tracks.process_count()), ("threads", tracks.threads().count())];
        TraceMeta {
            version: containers[0].form.to_string(),
            title: "Trace Event JSON".into(),
            duration: extent.duration(),
            clocks: ClockAnchors {
                own: (clock.origin + i128::from(extent.start)).try_into().ok(),
                wall: self.wall_clock().filter(|_| clock.origin == 0),
                ..ClockAnchors::default()
            },
            stamps_in_micros: true,
            slices: slices.collect(),
            properties: counts.map(|(name, count)| (name.into(), count.to_string())).into(),
            warnings,
            ..TraceMeta::default()
        }
    }

    /// The clock's origin is the writer's choice, but only a date makes the times this large.
    fn wall_clock(&self) -> Option<i64> {
        const YEARS_2001_TO_2096: Range<Nanos> = 1_000_000_000_000_000_000..4_000_000_000_000_000_000;
        let bytes = self.source.bytes();
        let base = self.index.containers[0]
            .member(bytes, "baseTimeNanoseconds")
            .and_then(|value| number::integer(&bytes[value]));
        self.index
            .extent
            .start
            .checked_add(base.unwrap_or(0))
            .filter(|date| YEARS_2001_TO_2096.contains(date))
    }

    fn replay_events(&self, chunk: Range<usize>, replay: &mut Replay) {
        let mut translator = Translator::new(&self.index.tracks, &self.symbols, Pass::Replay);
        self.index.event_list(self.source.bytes()).revisit(
            chunk,
            #[inline(always)]
            |event| {
                let phase = EventType(event.phase.into());
                let Some(time) = event.timestamp() else { return replay.sink.count_untimed(phase, 1) };
                let start = replay.elapsed(time);
                replay.sink.count(phase, start);
                let Some(thread) = translator.thread(event) else { return };
                if event.phase != b'X' {
                    return translator.translate(event, thread, time, |step| replay.apply(step));
                }
                let unfinished = if event.duration.is_none() { Flags::MISSING_END } else { Flags::empty() };
                replay.complete(Span {
                    end: replay.elapsed(event.duration.map_or(Nanos::MAX, |duration| time + duration)),
                    label: translator.label(event.name),
                    value: translate::reference(event),
                    flags: event.missing_ends() | unfinished,
                    ..Span::at(producers::kind_of(event), thread.track, start)
                });
            },
        );
    }

    fn event(&self, reference: u64) -> Option<Event<'_>> {
        let event = self.index.event_list(self.source.bytes()).event_at(reference.checked_sub(1)? as usize)?;
        self.source.consumed(event.bytes.len());
        Some(event)
    }

    fn describe(&self, span: &Span, is_wanted: impl Fn(&str) -> bool) -> Vec<Field<'static>> {
        let opener = match span.kind {
            Kind::Span | Kind::Annotation | Kind::Task | Kind::Instant => self.event(span.value),
            Kind::LinkOut | Kind::LinkIn => None,
            _ => return Vec::new(),
        };
        listing::describe(opener, self.event(span.end_value), is_wanted)
    }
}

impl Reader for JsonReader {
    fn replay(&self, slice: usize, sink: &mut Sink) -> Result<()> {
        let &Index { ref chunks, ref tracks, ref sorted, extent, parents_first, .. } = &self.index;
        let max_in_slice = chunks.get(slice).map_or(Nanos::MAX, |chunk| chunk.time_spread);
        let mut replay =
            Replay::new(SliceContext { tracks, extent, slice, max_in_slice, parents_first }, sink);
        if let Some(chunk) = chunks.get(slice) {
            self.replay_events(chunk.bytes.clone(), &mut replay);
        } else {
            sorted.read(slice - chunks.len(), |step| replay.apply(step))?;
        }
        replay.finish();
        Ok(())
    }

    fn raw_events(&self, visit: Visit) {
        let Index { chunks, tracks, extent, .. } = &self.index;
        let (list, mut flow) = (self.index.event_list(self.source.bytes()), ControlFlow::Continue(()));
        for chunk in chunks {
            list.walk(chunk.bytes.clone(), &mut Warnings::default(), |event| {
                let thread = tracks.thread((event.pid, event.tid)).filter(|_| has_thread(event));
                flow = listing::visit_event(
                    event,
                    0,
                    extent.start,
                    thread.map_or(Track::NONE, |it| it.track),
                    visit,
                );
                flow
            });
            self.source.consumed(chunk.bytes.len());
            if flow.is_break() {
                return;
            }
        }
    }

    fn event_name(&self, event: EventType) -> String {
        char::from(event.0 as u8).into()
    }

    fn track_name(&self, track: Track, _: &TrackFacts) -> TrackName {
        self.index
            .tracks
            .name(track)
            .unwrap_or_else(|| TrackName { name: "global".into(), ..TrackName::default() })
    }

    fn track_group(&self, track: Track, facts: &TrackFacts) -> Label {
        self.index.tracks.group(track).map_or(facts.group, |name| self.symbols.label(&name))
    }

    fn track_rank(&self, track: Track) -> i64 {
        self.index.tracks.rank(track)
    }

    fn os_thread_id(&self, track: Track) -> Option<u32> {
        u32::try_from(track.id()).ok().filter(|_| track.is(TrackClass::Thread))
    }

    fn arguments(&self, span: &Span) -> Vec<Field<'static>> {
        self.describe(span, |_| true)
    }

    fn arguments_on_path(&self, span: &Span, path: &str) -> Vec<Field<'static>> {
        self.describe(span, |key| path.starts_with(key))
    }

    fn telling_argument(&self, span: &Span) -> Option<String> {
        let name = self.symbols.text(span.label);
        let ends =
            [span.value, span.end_value].into_iter().filter(|_| matches!(span.kind, Kind::Span | Kind::Task));
        ends.filter_map(|end| self.event(end)).find_map(|event| producers::telling_argument(&name, &event))
    }

    fn metrics(&self, totals: &Totals) -> Metrics {
        let samples = Some(totals.of_kind(Kind::Sample).count).filter(|&count| count > 0);
        samples.map(|count| ("samples", count)).into_iter().collect()
    }
}
