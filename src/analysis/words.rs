//! Threads, code and states as parts of a sentence. Nothing here is made printable.

use crate::engine::Trace;
use crate::model::{Frame, Kind, Span, StackId, Track, text};

/// What a table calls the spans that have no name.
pub const UNNAMED: &str = "(unnamed)";

pub fn who(trace: &Trace, track: Track) -> String {
    trace.track_name(track).to_string()
}

/// `1 goroutine`, `1,200 goroutines`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", text::count(number), if number == 1 { "" } else { "s" })
}

pub fn capitalised(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// What the trace calls a span of this kind.
pub fn noun(trace: &Trace, kind: Kind) -> &'static str {
    match kind {
        Kind::Span => trace.meta().vocabulary.span,
        Kind::Task => trace.meta().vocabulary.task,
        _ => kind.name(),
    }
}

/// A span's name or reason, or else its kind.
pub fn reason(trace: &Trace, span: &Span) -> String {
    if span.label.is_none() { span.kind.name().into() } else { trace.symbols().text(span.label).to_string() }
}

/// The same for one span alone, so with its telling argument if its name is generic: `Source vector`.
pub fn title(trace: &Trace, span: &Span) -> String {
    reason(trace, &Span { label: trace.title(span), ..*span })
}

/// The user's innermost frame, or else the innermost that is not the runtime's or the tracer's.
pub fn telling_frame(trace: &Trace, stack: StackId) -> Option<Frame> {
    trace.symbols().frames(stack).iter().copied().min_by_key(|frame| frame.role)
}

/// What a thread did in a state: `slept`, `waited on chan send`.
pub fn did(trace: &Trace, state: &Span) -> String {
    match state.kind {
        Kind::Running => "ran".into(),
        Kind::Runnable => format!("waited for a {}", trace.meta().vocabulary.processor),
        Kind::Syscall => "was in a syscall".into(),
        Kind::WaitNetwork => "waited for the network".into(),
        Kind::WaitSleep => "slept".into(),
        Kind::WaitGc => "waited for the collector".into(),
        Kind::WaitDisk => "was in uninterruptible sleep".into(),
        Kind::WaitLock | Kind::WaitChannel => format!("waited on {}", reason(trace, state)),
        _ => "waited".into(),
    }
}

/// A share from 0 to 1, in whole percent.
pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// A span's length, marked as a lower bound where the trace cuts the span off.
pub fn length_text(span: &Span) -> String {
    format!("{}{}", if span.is_unfinished() { "≥" } else { "" }, text::duration(span.duration()))
}
