//! Threads, code and states as parts of a sentence. Nothing here is made printable.

use crate::engine::Trace;
use crate::formats::names;
use crate::model::{Frame, FrameRole, Kind, Span, StackId, Track, text};

/// What a table calls the spans that have no name.
pub const UNNAMED: &str = "(unnamed)";

/// What a runtime's thread is said to have while the kernel keeps it waiting.
pub const NO_CPU: &str = "no CPU";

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

/// A stack without the innermost frames that only carry out the wait or record it. Of the runtime's own
/// thread it is all frames, unless a kernel recorded them: then they are just the way into the scheduler.
pub fn without_scheduler(frames: &[Frame]) -> &[Frame] {
    match frames.iter().position(|frame| frame.role < FrameRole::Runtime) {
        Some(first) => &frames[first..],
        None if frames.first().is_some_and(|frame| frame.role == FrameRole::Tracer) => &[],
        None => frames,
    }
}

/// The frame to look at: the user's innermost, or else the entry function. A kernel's stacks all begin
/// alike, so there it is the innermost that is not the scheduler's.
pub fn place_frame(trace: &Trace, stack: StackId) -> Option<Frame> {
    let frames = trace.symbols().frames(stack);
    let is_library = |frame: &&Frame| frame.role == FrameRole::StandardLibrary;
    let library = frames.last().filter(is_library).or_else(|| frames.iter().find(is_library));
    trace.user_frame(stack).or(library.or(without_scheduler(&frames).last()).copied())
}

/// A frame without its import path: `backend.(*backend).defrag backend.go:380`.
pub fn short_frame(trace: &Trace, frame: Frame) -> String {
    let (function, place) = (trace.symbols().text(frame.function), trace.symbols().file_and_line(frame));
    format!("{} {place}", names::short(&function)).trim().into()
}

/// What a thread did in a state: `slept`, `waited on chan send`.
pub fn did(trace: &Trace, state: &Span) -> String {
    match state.kind {
        Kind::Running => "ran".into(),
        Kind::Runnable => format!("waited for a {}", trace.vocabulary(state.track).processor),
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
