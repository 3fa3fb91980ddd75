//! A scanned file: its slices are the file's own, then the sorted steps, then the kernel's text.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use super::container::Container;
use super::event::Event;
use super::player::{Player, Stage};
use super::scan::Layout;
use super::steps::{self, Translator, Wanted};
use super::system::{FIRST_EVENT_TYPE, System};
use super::{number, raw, tracks};
use crate::formats::ftrace::{TextReader, is_own};
use crate::formats::sink::Sink;
use crate::formats::{Figures, Index, Reader, Slice, TrackName, Visit};
use crate::model::{
    EventType, Field, Flags, Frame, Kind, Label, Nanos, RawEvent, Span, Symbols, Track, TrackClass,
    TrackFacts, Warnings,
};
use crate::source::Source;

pub struct JsonReader {
    pub source: Arc<Source>,
    pub symbols: Arc<Symbols>,
    pub layout: Layout,
    pub system: Option<System>,
}

impl JsonReader {
    pub fn index(&self, container: &Container, warnings: Warnings) -> Index {
        let Layout { chunks, tracks, extent, .. } = &self.layout;
        let in_place = chunks.iter().map(|chunk| chunk.bytes.len());
        let sorted = self.layout.sorted.slice_sizes();
        let own = in_place.chain(sorted).map(|bytes| Slice { bytes: bytes as u64, batches: 1 });
        let system = self.system.iter().map(|system| &system.index);
        let counts = [("processes", tracks.process_count()), ("threads", tracks.threads().count())];
        Index {
            version: container.form.name().into(),
            title: "Trace Event JSON".into(),
            duration: extent.duration(),
            wall_clock: self.wall_clock(container),
            slices: own.chain(system.clone().flat_map(|index| index.slices.clone())).collect(),
            processors: system.flat_map(|index| index.processors.clone()).collect(),
            properties: counts.map(|(name, count)| (name.into(), count.to_string())).into(),
            warnings,
            ..Index::default()
        }
    }

    /// The clock's origin is the writer's choice, but only a date makes the times this large.
    fn wall_clock(&self, container: &Container) -> Option<i64> {
        const YEARS_2001_TO_2096: Range<Nanos> = 1_000_000_000_000_000_000..4_000_000_000_000_000_000;
        let bytes = self.source.bytes();
        let base =
            container.member(bytes, "baseTimeNanoseconds").and_then(|value| number::integer(&bytes[value]));
        self.layout
            .extent
            .start
            .checked_add(base.unwrap_or(0))
            .filter(|date| YEARS_2001_TO_2096.contains(date))
    }

    fn replay_events(&self, chunk: Range<usize>, player: &mut Player) {
        let mut translator = Translator::new(&self.layout.tracks, &self.symbols, Wanted::InPlace);
        self.layout.items(self.source.bytes()).revisit(
            chunk,
            #[inline(always)]
            |event| {
                let phase = EventType(event.phase.into());
                let Some(time) = event.moment() else { return player.sink.count_untimed(phase, 1) };
                let start = player.elapsed(time);
                player.sink.count(phase, start);
                let Some(thread) = translator.thread(event) else { return };
                if event.phase != b'X' {
                    return translator.translate(event, thread, time, |step| player.play(step));
                }
                let unfinished = if event.duration.is_none() { Flags::CUT_END } else { Flags::empty() };
                player.complete(Span {
                    end: player.elapsed(event.duration.map_or(Nanos::MAX, |duration| time + duration)),
                    label: translator.label(event.name),
                    value: steps::reference(event),
                    flags: event.cuts() | unfinished,
                    ..Span::at(Kind::Span, thread.track, start)
                });
            },
        );
    }

    fn kernel(&self) -> Option<&TextReader> {
        self.system.as_ref().map(|system| &system.reader)
    }

    fn event(&self, reference: u64) -> Option<Event<'_>> {
        let event = Event::parse(self.source.bytes(), reference.checked_sub(1)? as usize).ok()?;
        self.source.consumed(event.bytes.len());
        Some(event)
    }
}

impl Reader for JsonReader {
    fn replay(&self, slice: usize, sink: &mut Sink) {
        let &Layout { ref chunks, ref tracks, ref sorted, extent, parents_first, .. } = &self.layout;
        if let Some((kernel, slice)) =
            self.kernel().zip(slice.checked_sub(chunks.len() + sorted.slice_sizes().len()))
        {
            return kernel.replay(slice, sink);
        }
        let longest = chunks.get(slice).map_or(Nanos::MAX, |chunk| chunk.core);
        let mut player = Player::new(Stage { tracks, extent, slice, longest, parents_first }, sink);
        if let Some(chunk) = chunks.get(slice) {
            self.replay_events(chunk.bytes.clone(), &mut player);
        } else if let Err(error) = sorted.read(slice - chunks.len(), |step| player.play(step)) {
            player.sink.warnings().note(error.to_string());
        }
        player.finish();
    }

    fn raw_events(&self, visit: Visit) {
        let Layout { chunks, tracks, extent, .. } = &self.layout;
        let (items, mut flow) = (self.layout.items(self.source.bytes()), ControlFlow::Continue(()));
        for chunk in chunks {
            items.walk(chunk.bytes.clone(), &mut Warnings::default(), |event| {
                let thread = tracks.thread((event.pid, event.tid)).filter(|_| tracks::has_thread(event));
                flow = raw::visit_event(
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
        if let Some(System { reader, offset, .. }) = &self.system {
            reader.raw_events(&mut |event| visit(&RawEvent { offset: *offset as u64, ..event.clone() }));
        }
    }

    fn event_name(&self, event: EventType) -> String {
        let kernel = self.kernel().filter(|_| event.0 >= FIRST_EVENT_TYPE);
        kernel.map_or_else(|| char::from(event.0 as u8).into(), |kernel| kernel.event_name(event))
    }

    fn track_name(&self, track: Track, facts: &TrackFacts) -> TrackName {
        match (self.layout.tracks.name(track), self.kernel()) {
            (Some(own), Some(kernel)) if own.name.is_empty() && track.is(TrackClass::Thread) => {
                TrackName { id: own.id, ..kernel.track_name(track, facts) }
            }
            (Some(own), _) => own,
            (None, Some(kernel)) if track != Track::GLOBAL => kernel.track_name(track, facts),
            (None, _) => TrackName { name: "global".into(), ..TrackName::default() },
        }
    }

    fn track_group(&self, track: Track, facts: &TrackFacts) -> Label {
        let own = self.layout.tracks.group(track).map(|name| self.symbols.label(&name));
        own.or_else(|| Some(self.kernel()?.track_group(track, facts))).unwrap_or(facts.group)
    }

    fn track_rank(&self, track: Track) -> i64 {
        self.layout.tracks.rank(track)
    }

    fn describe(&self, span: &Span) -> Vec<Field<'static>> {
        let is_kernels = is_own(span.value) || is_own(span.track.id());
        match span.kind {
            Kind::Span | Kind::Task | Kind::Instant if !is_kernels => {
                raw::describe(self.event(span.value), self.event(span.end_value))
            }
            Kind::LinkOut | Kind::LinkIn => raw::describe(None, self.event(span.end_value)),
            _ => self.kernel().map_or_else(Vec::new, |kernel| kernel.describe(span)),
        }
    }

    fn is_user_code(&self, frame: &Frame) -> bool {
        let is_engine =
            matches!(&*self.symbols.text(frame.function), "(program)" | "(idle)" | "(garbage collector)");
        !is_engine
            && !self.symbols.text(frame.file).starts_with("node:")
            && self.kernel().is_none_or(|kernel| kernel.is_user_code(frame))
    }

    fn summary(&self, figures: &Figures) -> serde_json::Map<String, serde_json::Value> {
        let samples = Some(figures.of_kind(Kind::Sample).count).filter(|&count| count > 0);
        let mut summary = self.kernel().map(|kernel| kernel.summary(figures)).unwrap_or_default();
        summary.extend(samples.map(|count| ("samples".into(), count.into())));
        summary
    }
}
