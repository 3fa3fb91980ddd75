//! Placed spans as events.

use std::borrow::Cow;

use super::event::Events;
use super::placer::PlacedSpan;
use super::texts::{Text, Texts};
use crate::engine::Trace;
use crate::model::{Flags, Kind, Span, TimeRange, Track, TrackClass, Value};

/// About how much of the file is read to get a span's arguments.
const ARGUMENT_BYTES: usize = 512;
/// Arguments can be of any size, so a writer stops once it holds this much.
const MAX_HELD_BYTES: usize = 1 << 20;

/// The scopes of an instant.
const ON_ITS_THREAD: &str = r#","s":"t""#;
const ON_ALL_THREADS: &str = r#","s":"g""#;

/// Turns each span into one event or a few. Several writers can work side by side.
pub struct Writer<'a> {
    trace: &'a Trace,
    range: TimeRange,
    texts: Texts<'a>,
    pub events: Events,
}

impl<'a> Writer<'a> {
    pub fn new(trace: &'a Trace, range: TimeRange) -> Self {
        Self { trace, range, texts: Texts::new(trace), events: Events::default() }
    }

    /// Takes spans off the front of `spans`, until there are none or its events need to be flushed.
    pub fn add(&mut self, spans: &mut &[PlacedSpan]) {
        while self.events.size() < MAX_HELD_BYTES
            && let Some(placed) = spans.split_off_first()
        {
            match placed.span.kind {
                Kind::Counter => self.counter(placed),
                Kind::Sample => self.sample(placed),
                Kind::LinkIn => self.arrow("link", Text::label_or(placed.span.label, "link"), placed),
                _ => self.slice(placed),
            }
        }
    }

    fn slice(&mut self, placed: &PlacedSpan) {
        let &PlacedSpan { ref span, thread, id, .. } = placed;
        let (shown, category) = (span.range().intersection(self.range), self.category(span));
        let name = Text::label_or(span.label, if span.kind == Kind::Span { "" } else { span.kind.name() });
        let (events, escaped) = (&mut self.events, self.texts.get(name));
        let event = match span.kind {
            kind if kind.is_async() => events.add(b'b', escaped, thread).id(id),
            kind if kind.is_moment() => {
                let scope = if span.track.local() == Track::GLOBAL { ON_ALL_THREADS } else { ON_ITS_THREAD };
                events.add(b'i', escaped, thread).raw(scope)
            }
            _ => events.add(b'X', escaped, thread).duration(shown.duration()),
        };
        let mut event = event.time(shown.start).category(&category).stack(placed.frame);
        let arguments = self.trace.arguments(span);
        if !arguments.is_empty() {
            self.trace.inputs.of_track(span.track).input.source.consumed(ARGUMENT_BYTES);
        }
        for (key, value) in &arguments {
            event = event.argument(key, value);
        }
        for known in &model_arguments(span) {
            if let &Some((key, text)) = known
                && arguments.iter().all(|(taken, _)| taken != key)
            {
                event = event.text_argument(key, self.texts.get(text));
            }
        }
        event.end();
        if span.kind.is_async() {
            let end = self.events.add(b'e', self.texts.get(name), thread).id(id);
            end.time(shown.end).category(&category).end();
        }
        if let Some(processor) = placed.processor {
            let category = self.with_cut_ends("processor", span);
            let run = self.events.add(b'X', self.texts.get(Text::Track(span.track)), processor);
            run.duration(shown.duration()).time(shown.start).category(&category).end();
        }
        self.arrow("wake-up", Text::Word("wake-up"), placed);
    }

    /// Adds the arrow that leads to a span, if there is one.
    #[inline(always)]
    fn arrow(&mut self, category: &str, name: Text, head: &PlacedSpan) {
        let Some((thread, time)) = head.arrow_from else { return };
        let name = self.texts.get(name);
        self.events.add(b's', name, thread).id(head.id).time(time).category(category).end();
        let finish = self.events.add(b'f', name, head.thread).raw(r#","bp":"e""#).id(head.id);
        finish.time(head.span.start).category(category).end();
    }

    fn counter(&mut self, PlacedSpan { span, thread, .. }: &PlacedSpan) {
        let value = match span.level() {
            level if !level.is_finite() => return,
            level if level == level as i64 as f64 => Value::Signed(level as i64),
            level => Value::Json(level.into()),
        };
        let event = self.events.add(b'C', self.texts.get(Text::Track(span.track)), *thread);
        event.time(span.start.max(self.range.start)).argument("value", &value).end();
    }

    /// Perfetto does not draw the format's own samples, so each is also an instant with its stack.
    fn sample(&mut self, &PlacedSpan { ref span, thread, frame, .. }: &PlacedSpan) {
        let symbols = self.trace.symbols();
        let frames = symbols.frames(span.stack);
        let function = frames.first().map_or(span.label, |leaf| leaf.function);
        let name = self.texts.get(Text::label_or(function, "sample"));
        let sample = self.events.add(b'P', name, thread).time(span.start).category("sample").stack(frame);
        if span.weight() == 1 { sample } else { sample.weight(span.weight()) }.end();
        let stack = frames.iter().map(|&frame| symbols.frame_text(frame)).collect();
        let instant = self.events.add(b'i', name, thread).raw(ON_ITS_THREAD).time(span.start);
        instant.category("sample").argument("stack", &Value::Json(stack)).end();
    }

    /// The `cat` of a span. A plain span has none, as in PerfMark's files.
    fn category(&self, span: &Span) -> Cow<'static, str> {
        let base = match span.kind {
            Kind::Span => "",
            Kind::Annotation => "annotation only",
            Kind::KernelCall => "kernel call",
            kind if kind.is_wait() => "waiting",
            kind => kind.name(),
        };
        self.with_cut_ends(base, span)
    }

    /// Adds PerfMark's marks for the ends that the trace or the range cut off.
    fn with_cut_ends(&self, category: &'static str, span: &Span) -> Cow<'static, str> {
        let lacks_start = span.flags.contains(Flags::MISSING_START) || span.start < self.range.start;
        let lacks_end = span.flags.contains(Flags::MISSING_END) || span.end > self.range.end;
        if !lacks_start && !lacks_end {
            return category.into();
        }
        let parts =
            [(category, !category.is_empty()), ("unknownStart", lacks_start), ("unfinished", lacks_end)];
        let parts: Vec<_> = parts.iter().filter(|(_, applies)| *applies).map(|(part, _)| *part).collect();
        parts.join(",").into()
    }
}

/// What the model itself knows about a span, as arguments.
#[inline(always)]
fn model_arguments(span: &Span) -> [Option<(&'static str, Text)>; 4] {
    let is_woken = span.kind.is_wait() || span.kind == Kind::Runnable;
    let (peer, peer_place) = match span.kind {
        _ if span.peer.is(TrackClass::Carrier) => ("on", "woken at"),
        _ if is_woken => ("woken by", "woken at"),
        _ => ("begun by", "begun at"),
    };
    let place = if span.kind == Kind::Running { "stopped at" } else { "at" };
    [
        (!span.stack.is_none()).then_some((place, Text::Place(span.stack))),
        (span.peer != Track::NONE).then_some((peer, Text::Track(span.peer))),
        (!span.peer_stack.is_none()).then_some((peer_place, Text::Place(span.peer_stack))),
        span.flags.contains(Flags::THROWN).then_some(("left by", Text::Word("exception"))),
    ]
}
