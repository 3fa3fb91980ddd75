//! Chrome's Trace Event JSON, and the dialects of PerfMark, PyTorch, Bazel, Node.js and others.
//!
//! Slices are stretches of the list of events, in whatever order the file has them. The events
//! whose meaning depends on an order that the file does not keep are sorted during the scan, and
//! make further slices.

mod container;
mod event;
mod items;
mod json;
mod nesting;
mod number;
mod player;
mod raw;
mod reorder;
mod samples;
mod scan;
mod sorter;
mod steps;
mod survey;
mod tracks;

use std::io::BufRead;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use container::Container;
use event::Event;
use player::{Player, Stage};
use scan::Layout;
use sorter::STEP_BYTES;
use steps::{Translator, Wanted};

use super::sink::Sink;
use super::{Figures, Format, Index, Reader, Scan, Slice, TrackName, Visit};
use crate::model::{
    Error, EventType, Field, Flags, Frame, Kind, Label, Nanos, Result, Span, Symbols, TimeRange, Track,
    TrackFacts, Warnings,
};
use crate::source::Source;

/// How much of a file is looked at to tell whether it is a trace.
const RECOGNISED_BYTES: usize = 16 << 20;

pub struct TraceEvent;

impl Format for TraceEvent {
    fn name(&self) -> &'static str {
        "trace-event"
    }

    fn recognise(&self, bytes: &[u8]) -> bool {
        Container::find(&bytes[..bytes.len().min(RECOGNISED_BYTES)]).is_some()
    }

    fn scan(&self, scan: &Scan) -> Result<(Index, Box<dyn Reader>)> {
        let found =
            Container::find(scan.source.bytes()).and_then(|container| Some((container.events?, container)));
        let (start, mut container) = found
            .ok_or_else(|| Error::Refused("the JSON has no \"traceEvents\" list that can be read".into()))?;
        let mut layout = Layout::of(scan, &mut container, start)?;
        if layout.extent.start > layout.extent.end {
            layout.extent = TimeRange::at(0);
            layout.warnings.note("the trace has no event with a time");
        }
        let warnings = std::mem::take(&mut layout.warnings);
        let reader =
            JsonReader { source: Arc::clone(&scan.source), symbols: Arc::clone(&scan.symbols), layout };
        Ok((reader.index(&container, warnings), Box::new(reader)))
    }

    fn can_stream(&self, head: &[u8]) -> bool {
        Container::find(head).is_some_and(|container| container.events.is_some())
    }

    fn stream(&self, input: &mut dyn BufRead, visit: Visit) -> Result<Warnings> {
        raw::stream(input, visit)
    }
}

struct JsonReader {
    source: Arc<Source>,
    symbols: Arc<Symbols>,
    layout: Layout,
}

impl JsonReader {
    fn index(&self, container: &Container, warnings: Warnings) -> Index {
        let Layout { chunks, tracks, extent, .. } = &self.layout;
        let in_place = chunks.iter().map(|chunk| chunk.bytes.len());
        let sorted = self.sorted_slices().map(|steps| steps.len() * STEP_BYTES);
        let counts = [("processes", tracks.process_count()), ("threads", tracks.threads().count())];
        Index {
            version: container.form.name().into(),
            title: "Trace Event JSON".into(),
            duration: extent.duration(),
            wall_clock: self.wall_clock(container),
            slices: in_place.chain(sorted).map(|bytes| Slice { bytes: bytes as u64, batches: 1 }).collect(),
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

    /// The stretches of the sorted steps that make the slices after those of the file.
    fn sorted_slices(&self) -> impl Iterator<Item = Range<usize>> {
        let (length, steps) = (self.layout.sorted.len(), self.layout.slice_bytes.div_ceil(STEP_BYTES).max(1));
        (0..length).step_by(steps).map(move |start| start..length.min(start + steps))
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

    fn event(&self, reference: u64) -> Option<Event<'_>> {
        let event = Event::parse(self.source.bytes(), reference.checked_sub(1)? as usize).ok()?;
        self.source.consumed(event.bytes.len());
        Some(event)
    }
}

impl Reader for JsonReader {
    fn replay(&self, slice: usize, sink: &mut Sink) {
        let &Layout { ref chunks, ref tracks, ref sorted, extent, parents_first, .. } = &self.layout;
        let longest = chunks.get(slice).map_or(Nanos::MAX, |chunk| chunk.core);
        let mut player = Player::new(Stage { tracks, extent, slice, longest, parents_first }, sink);
        if let Some(chunk) = chunks.get(slice) {
            self.replay_events(chunk.bytes.clone(), &mut player);
        } else if let Some(steps) = self.sorted_slices().nth(slice - chunks.len()) {
            match sorted.read(steps) {
                Ok(steps) => steps.into_iter().for_each(|step| player.play(step)),
                Err(cause) => {
                    player.sink.warnings().note(format!("cannot read back a temporary file: {cause}"))
                }
            }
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
    }

    fn event_name(&self, event: EventType) -> String {
        char::from(event.0 as u8).into()
    }

    fn track_name(&self, track: Track, _: &TrackFacts) -> TrackName {
        let name = if track == Track::GLOBAL { "global" } else { "" };
        self.layout
            .tracks
            .name(track)
            .unwrap_or_else(|| TrackName { name: name.into(), ..TrackName::default() })
    }

    fn track_group(&self, track: Track, facts: &TrackFacts) -> Label {
        self.layout.tracks.group(track).map_or(facts.group, |name| self.symbols.label(&name))
    }

    fn track_rank(&self, track: Track) -> i64 {
        self.layout.tracks.rank(track)
    }

    fn describe(&self, span: &Span) -> Vec<Field<'static>> {
        match span.kind {
            Kind::Span | Kind::Task | Kind::Instant => {
                raw::describe(self.event(span.value), self.event(span.end_value))
            }
            Kind::LinkOut | Kind::LinkIn => raw::describe(None, self.event(span.end_value)),
            _ => Vec::new(),
        }
    }

    fn is_user_code(&self, frame: &Frame) -> bool {
        let is_engine =
            matches!(&*self.symbols.text(frame.function), "(program)" | "(idle)" | "(garbage collector)");
        !is_engine && !self.symbols.text(frame.file).starts_with("node:")
    }

    fn summary(&self, figures: &Figures) -> serde_json::Map<String, serde_json::Value> {
        let samples = Some(figures.of_kind(Kind::Sample).count).filter(|&count| count > 0);
        samples.map(|count| ("samples".into(), count.into())).into_iter().collect()
    }
}
