//! One entry of the Events view: its line in the list, and its pane of details.

use crate::analysis::instances::SpanOrder;
use crate::analysis::words;
use crate::analysis::words::length_text;
use crate::engine::Trace;
use crate::formats::Unit;
use crate::model::{Key, Kind, Nanos, Span, Track, text};
use crate::query::when;
use crate::report::{theme, wrap};
use crate::tui::canvas::Canvas;
use crate::tui::views::{arguments, names, widgets};

const SECOND: Nanos = 1_000_000_000;

/// The positions of the columns: the right edges of the figures, and the left edges of the texts.
pub struct Columns {
    time_end: usize,
    length_end: usize,
    track: usize,
    kind: usize,
    what: usize,
}

impl Columns {
    pub fn new(trace: &Trace, width: usize) -> Self {
        let time_end = 2 + time_text(trace.extent().end).len();
        let (length_end, track) = (time_end + 9, time_end + 11);
        let kind = track + (width / 6).clamp(8, 40) + 1;
        Self { time_end, length_end, track, kind, what: kind + if width < 120 { 11 } else { 18 } }
    }

    pub fn draw_headings(&self, canvas: &mut Canvas, trace: &Trace, order: SpanOrder) {
        canvas.text_right(self.time_end, 0, "seconds", theme::DIM);
        match order {
            SpanOrder::Start => canvas.text_right(self.length_end, 0, "length", theme::DIM),
            SpanOrder::Length => canvas.text_right(self.length_end, 0, "▼length", theme::ACCENT),
        };
        for (x, heading) in
            [(self.track, trace.meta().vocabulary.thread), (self.kind, "kind"), (self.what, "what")]
        {
            canvas.text(x, 0, heading, theme::DIM);
        }
    }

    pub fn draw_entry(&self, canvas: &mut Canvas, y: usize, trace: &Trace, span: &Span) {
        canvas.text_right(self.time_end, y, &time_text(span.start), theme::DIM);
        if !span.kind.is_moment() {
            canvas.text_right(self.length_end, y, &length_text(span), theme::PLAIN);
        }
        widgets::draw_track(
            &mut canvas.area(self.track, y, self.kind - self.track - 1, 1),
            trace,
            span.track,
        );
        let kind = words::noun(trace, span.kind);
        canvas.area(self.kind, y, self.what - self.kind - 1, 1).text(0, 0, kind, theme::of(span.kind));
        let place = trace.user_frame(span.stack).map(|frame| trace.symbols().frame_text(frame));
        let detail = joined([
            processor_or_waker(trace, span),
            place.unwrap_or_default(),
            other_arguments(trace, span),
        ]);
        let (mut rest, headline) = (canvas.area(self.what, y, usize::MAX, 1), headline(trace, span));
        let room = if span.kind == Kind::Span { rest.width() } else { usize::MAX };
        widgets::draw_named(&mut rest, text::shorten_name(&headline, room), &detail);
    }
}

fn time_text(time: Nanos) -> String {
    format!("{}.{:09}", time / SECOND, time % SECOND)
}

fn joined(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("  ")
}

/// The span's name, or nothing if that would only repeat its kind.
fn label(trace: &Trace, span: &Span) -> String {
    let label = trace.symbols().text(span.label);
    if *label == *span.kind.name() { String::new() } else { label.to_string() }
}

/// The span's name, followed by the message of a log or the value of a counter.
fn headline(trace: &Trace, span: &Span) -> String {
    let content = match (span.kind, trace.track_name(span.track).unit) {
        (Kind::Counter, Unit::Bytes) => text::size(span.level() as u64),
        (Kind::Counter, _) => span.level().to_string(),
        (Kind::Log, _) => arguments::line(trace, span),
        _ => String::new(),
    };
    joined([label(trace, span), content])
}

/// The arguments that the headline does not already show.
fn other_arguments(trace: &Trace, span: &Span) -> String {
    let is_shown = matches!(span.kind, Kind::Log | Kind::Counter);
    if is_shown { String::new() } else { arguments::line(trace, span) }
}

/// The processor that the span ran on, or the thread that woke it.
fn processor_or_waker(trace: &Trace, span: &Span) -> String {
    let short = |track| {
        let name = trace.track_name(track);
        if name.id.is_empty() { name.name } else { name.id }
    };
    match span.kind {
        Kind::Running if let Some(processor) = span.processor() => format!("on {}", short(processor)),
        _ if span.peer == Track::NONE => String::new(),
        kind if kind.is_wait() || kind == Kind::Runnable => format!("woken by {}", short(span.peer)),
        _ => String::new(),
    }
}

/// Draws what the line has no room for: the arguments in full, and the stack.
pub fn draw_detail(canvas: &mut Canvas, trace: &Trace, span: &Span) {
    canvas.rule(0);
    let clock = when::clock_time(trace.meta(), span.start).map(|time| format!(" {time} "));
    let end = canvas.text_right(canvas.width().saturating_sub(1), 0, &clock.unwrap_or_default(), theme::DIM);
    let (track, kind) = (names::track(trace, span.track, 32), words::noun(trace, span.kind));
    let title = joined([track, kind.into(), label(trace, span), processor_or_waker(trace, span)]);
    canvas.area(1, 0, end.saturating_sub(2), 1).text(0, 0, &format!(" {title} "), theme::STRONG);

    let until = (!span.kind.is_moment()).then(|| format!("until {}", time_text(span.end)));
    let arguments = joined([until.unwrap_or_default(), arguments::line(trace, span)]);
    let arguments: String = arguments.chars().take(canvas.width() * canvas.height()).collect();
    let mut y = 1;
    for line in wrap::text(&arguments, theme::PLAIN, canvas.width().saturating_sub(3)) {
        canvas.line(2, y, &line);
        y += 1;
    }
    if span.stack.is_none() && !span.peer_stack.is_none() {
        canvas.text(2, y, &format!("{} was at:", trace.track_name(span.peer)), theme::DIM);
        y += 1;
    }
    widgets::draw_stack(&mut canvas.area(2, y, usize::MAX, usize::MAX), trace, Key::of(span).stack);
}
