//! Spans as events.

use std::hash::Hash;
use std::io::Write;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::event::{Events, Thread};
use super::lanes::{Lane, LaneId, Lanes, STATES, SpanLanes};
use super::metadata;
use super::stacks::FrameTree;
use crate::analysis::words;
use crate::engine::Trace;
use crate::export::output::write_failed;
use crate::model::{
    Field, Flags, Kind, Label, Nanos, Result, Span, StackId, TimeRange, Track, TrackClass, Value,
};
use crate::report::json;

/// About how much of the file is read to get a span's arguments.
const ARGUMENT_BYTES: usize = 512;
const MAX_CACHED_NAMES: usize = 1 << 15;

/// The file's `otherData`.
#[derive(Serialize)]
struct About<'a> {
    source: &'a str,
    from_ns: Nanos,
    to_ns: Nanos,
    /// Whether `--quick` left a part of the trace unread.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
}

/// One end of an arrow.
type Point = (LaneId, Nanos);

/// Writes each span as one event or a few.
pub struct Writer<'a> {
    trace: &'a Trace,
    range: TimeRange,
    events: Events<'a>,
    lanes: Lanes<'a>,
    threads: Vec<Thread>,
    frames: FrameTree,
    labels: TextCache<Label>,
    tracks: TextCache<Track>,
    places: TextCache<StackId>,
    /// Who woke each thread that has not run since.
    wakers: FxHashMap<Track, Point>,
    /// The latest link out.
    link_out: Option<Span>,
    /// The id that the latest task or arrow got.
    last_id: u64,
}

/// Text by its id, so that it is not made again for each span.
#[derive(Default)]
struct TextCache<K>(FxHashMap<K, Rc<str>>);

impl<K: Hash + Eq> TextCache<K> {
    fn get(&mut self, key: K, make: impl FnOnce() -> String) -> Rc<str> {
        if self.0.len() == MAX_CACHED_NAMES {
            self.0.clear();
        }
        Rc::clone(self.0.entry(key).or_insert_with(|| make().into()))
    }
}

impl<'a> Writer<'a> {
    /// `found` are the lanes of the spans that will come.
    pub fn begin(
        trace: &'a Trace,
        range: TimeRange,
        found: Vec<Lane>,
        out: &'a mut dyn Write,
    ) -> Result<Self> {
        let mut events = Events::begin(out)?;
        let threads = metadata::write(trace, &found, &mut events)?;
        Ok(Self {
            trace,
            range,
            events,
            lanes: Lanes::new(trace, range),
            threads,
            frames: FrameTree::default(),
            labels: TextCache::default(),
            tracks: TextCache::default(),
            places: TextCache::default(),
            wakers: FxHashMap::default(),
            link_out: None,
            last_id: 0,
        })
    }

    /// Spans come in order of their start. Links go to `defer`, to come back to [`link`](Self::link).
    pub fn span(&mut self, span: &Span, defer: &mut dyn FnMut(Span)) -> Result<()> {
        let Some(place) = self.lanes.place(span) else {
            if let Some((lane, enclosing)) = self.lanes.enclosing(span.track, Kind::Span, span.start) {
                defer(Span { end: enclosing.end, end_value: lane as u64, ..*span });
            }
            return Ok(());
        };
        let thread = self.threads[place.lane];
        match span.kind {
            Kind::Counter => self.counter(span, thread),
            Kind::Sample => self.sample(span, thread),
            _ => self.slice(span, place),
        }
    }

    /// Links come by input and `value`, those out before those in. `end_value` is the lane of the span that
    /// holds one, and `end` is the end of that span.
    pub fn link(&mut self, link: &Span) -> Result<()> {
        match self.link_out {
            _ if link.kind == Kind::LinkOut => self.link_out = Some(*link),
            // An arrow cannot run backwards, so its head moves on within its span.
            Some(out) if out.is_same_link(link) && (out.start <= link.start || out.start < link.end) => {
                let name = self.label(out.label.or(link.label), "link");
                let head = (link.end_value as LaneId, link.start.max(out.start));
                self.arrow("link", &name, (out.end_value as LaneId, out.start), head)?;
            }
            _ => {}
        }
        Ok(())
    }

    pub fn end(self) -> Result<()> {
        let out = self.events.end()?;
        let mut tail = b",\n\"displayTimeUnit\":\"ns\",\n\"otherData\":".to_vec();
        let (source, partial) = (&*self.trace.meta().title, self.trace.is_partial());
        let about = About { source, from_ns: self.range.start, to_ns: self.range.end, partial };
        json::any(&mut tail, &about);
        tail.extend_from_slice(b",\n\"stackFrames\":{");
        out.write_all(&tail).map_err(write_failed)?;
        self.frames
            .write(self.trace.symbols(), out)
            .and_then(|()| out.write_all(b"}}\n"))
            .map_err(write_failed)
    }

    fn slice(&mut self, span: &Span, place: SpanLanes) -> Result<()> {
        let (thread, shown) = (self.threads[place.lane], span.range().intersection(self.range));
        let name = self.label(span.label, if span.kind == Kind::Span { "" } else { span.kind.name() });
        let category = self.category(category_of(span.kind), span);
        let frame = self.frames.leaf(span.stack, self.trace.symbols());
        let model_arguments = self.model_arguments(span);
        let mut arguments: Vec<Field> = self.trace.arguments(span);
        if !arguments.is_empty() {
            self.trace.inputs.of_track(span.track).input.source.consumed(ARGUMENT_BYTES);
        }
        for (key, text) in model_arguments.iter().flatten() {
            if arguments.iter().all(|(taken, _)| taken != key) {
                arguments.push(((*key).into(), Value::Text((**text).into())));
            }
        }
        let event = match span.kind {
            Kind::Task | Kind::Io => {
                self.last_id += 1;
                self.events.add("b", &name, thread).number("id", self.last_id)
            }
            kind if kind.is_moment() => self
                .events
                .add("i", &name, thread)
                .text("s", if span.track.local() == Track::GLOBAL { "g" } else { "t" }),
            _ => self.events.add("X", &name, thread).time("dur", shown.duration()),
        };
        event.time("ts", shown.start).category(&category).stack(frame).arguments(&arguments).end()?;
        if span.kind.is_async() {
            let end = self.events.add("e", &name, thread).number("id", self.last_id);
            end.time("ts", shown.end).category(&category).end()?;
        }
        if let Some(lane) = place.processor {
            let (name, category) = (self.track(span.track), self.category("processor", span));
            let run = self.events.add("X", &name, self.threads[lane]).time("dur", shown.duration());
            run.time("ts", shown.start).category(&category).end()?;
        }
        if span.kind.is_state() { self.wake_up(span, place.lane) } else { Ok(()) }
    }

    /// An arrow leads from the waker to where the woken thread next runs.
    fn wake_up(&mut self, state: &Span, lane: LaneId) -> Result<()> {
        let waker = self.wakers.remove(&state.track);
        if state.kind == Kind::Runnable
            && state.start >= self.range.start
            && state.peer.is(TrackClass::Thread)
            && let Some((waker, _)) = self.lanes.enclosing(state.peer, STATES, state.start)
        {
            self.wakers.insert(state.track, (waker, state.start));
        }
        match waker {
            Some(tail) if state.kind == Kind::Running => {
                self.arrow("wake-up", "wake-up", tail, (lane, state.start))
            }
            _ => Ok(()),
        }
    }

    fn arrow(&mut self, category: &str, name: &str, tail: Point, head: Point) -> Result<()> {
        self.last_id += 1;
        let start = self.events.add("s", name, self.threads[tail.0]);
        start.number("id", self.last_id).time("ts", tail.1).category(category).end()?;
        let finish = self.events.add("f", name, self.threads[head.0]).text("bp", "e");
        finish.number("id", self.last_id).time("ts", head.1).category(category).end()
    }

    fn counter(&mut self, span: &Span, thread: Thread) -> Result<()> {
        let value = match span.level() {
            level if !level.is_finite() => return Ok(()),
            level if level == level as i64 as f64 => Value::Signed(level as i64),
            level => Value::Json(level.into()),
        };
        let name = self.track(span.track);
        let event = self.events.add("C", &name, thread).time("ts", span.start.max(self.range.start));
        event.arguments(&[("value".into(), value)]).end()
    }

    /// Perfetto does not draw the format's own samples, so each is also an instant with its stack.
    fn sample(&mut self, span: &Span, thread: Thread) -> Result<()> {
        let symbols = self.trace.symbols();
        let frames = symbols.frames(span.stack);
        let name = self.label(frames.first().map_or(span.label, |leaf| leaf.function), "sample");
        let leaf = self.frames.leaf(span.stack, symbols);
        let sample =
            self.events.add("P", &name, thread).time("ts", span.start).category("sample").stack(leaf);
        if span.weight() == 1 { sample } else { sample.number("weight", span.weight()) }.end()?;
        let stack = frames.iter().map(|&frame| symbols.frame_text(frame)).collect();
        let instant = self.events.add("i", &name, thread).text("s", "t").time("ts", span.start);
        instant.category("sample").arguments(&[("stack".into(), Value::Json(stack))]).end()
    }

    /// What the model itself knows about a span, as arguments.
    fn model_arguments(&mut self, span: &Span) -> [Option<(&'static str, Rc<str>)>; 4] {
        let is_woken = span.kind.is_wait() || span.kind == Kind::Runnable;
        let (peer, peer_place) = match span.kind {
            _ if span.peer.is(TrackClass::Carrier) => ("on", "woken at"),
            _ if is_woken => ("woken by", "woken at"),
            _ => ("begun by", "begun at"),
        };
        let place = if span.kind == Kind::Running { "stopped at" } else { "at" };
        [
            (!span.stack.is_none()).then(|| (place, self.place(span.stack))),
            (span.peer != Track::NONE).then(|| (peer, self.track(span.peer))),
            (!span.peer_stack.is_none()).then(|| (peer_place, self.place(span.peer_stack))),
            span.flags.contains(Flags::THROWN).then(|| ("left by", "exception".into())),
        ]
    }

    /// Adds PerfMark's marks for the ends that the trace or the range cut off.
    fn category(&self, base: &'static str, span: &Span) -> std::borrow::Cow<'static, str> {
        let lacks_start = span.flags.contains(Flags::MISSING_START) || span.start < self.range.start;
        let lacks_end = span.flags.contains(Flags::MISSING_END) || span.end > self.range.end;
        if !lacks_start && !lacks_end {
            return base.into();
        }
        let parts = [(base, !base.is_empty()), ("unknownStart", lacks_start), ("unfinished", lacks_end)];
        parts
            .iter()
            .filter(|(_, applies)| *applies)
            .map(|(part, _)| *part)
            .collect::<Vec<_>>()
            .join(",")
            .into()
    }

    fn label(&mut self, label: Label, otherwise: &str) -> Rc<str> {
        if label.is_none() {
            return otherwise.into();
        }
        self.labels.get(label, || self.trace.symbols().text(label).to_string())
    }

    /// A track with no name of its own goes by its group's.
    fn track(&mut self, track: Track) -> Rc<str> {
        self.tracks.get(track, || {
            let mut name = self.trace.track_name(track);
            if name.name.is_empty() {
                name.name = self.trace.symbols().text(self.trace.tracks.facts(track).group).to_string();
            }
            name.to_string()
        })
    }

    fn place(&mut self, stack: StackId) -> Rc<str> {
        let frame = || words::telling_frame(self.trace, stack).unwrap_or_default();
        self.places.get(stack, || self.trace.symbols().frame_text(frame()))
    }
}

/// The `cat` of a kind. A plain span has none, as in PerfMark's files.
fn category_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Span => "",
        Kind::Annotation => "annotation only",
        Kind::KernelCall => "kernel call",
        kind if kind.is_wait() => "waiting",
        kind => kind.name(),
    }
}
