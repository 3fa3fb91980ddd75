//! The names of a Go trace's tracks, the arguments of its spans, and its metrics in the summary.

use strum::IntoEnumIterator;

use super::action::Counter;
use super::scheduler::unpack_sweep;
use super::tables::text_at;
use crate::formats::{Metrics, Totals, TrackName, Unit};
use crate::model::{Field, FrameRole, Kind, Label, Span, Symbols, Track, TrackClass, TrackFacts, Value};

pub fn track_name(track: Track, facts: &TrackFacts, symbols: &Symbols) -> TrackName {
    let numbered = |letter: char| TrackName { id: format!("{letter}{}", track.id()), ..TrackName::default() };
    let named = |name: &str, unit| TrackName { name: name.into(), unit, ..TrackName::default() };
    match track.class() {
        Some(TrackClass::Thread) => numbered('g'),
        Some(TrackClass::Processor) => numbered('P'),
        Some(TrackClass::Carrier) => numbered('M'),
        Some(TrackClass::Tasks) => named(&symbols.text(facts.name), Unit::Count),
        _ => match Counter::iter().find(|counter| counter.track() == track) {
            Some(counter @ Counter::Gomaxprocs) => named(&counter.to_string(), Unit::Count),
            Some(counter) => named(&counter.to_string(), Unit::Bytes),
            None => named("runtime", Unit::Count),
        },
    }
}

/// A goroutine's group is its entry function: the outermost frame of its stacks, but for `root_functions`.
/// The tracer's goroutines share one group.
pub fn track_group(track: Track, facts: &TrackFacts, symbols: &Symbols, root_functions: &[Label]) -> Label {
    if !track.is(TrackClass::Thread) {
        return Label::NONE;
    }
    let frames = symbols.frames(facts.stack);
    match frames.iter().rfind(|frame| !root_functions.contains(&frame.function)).or(frames.last()) {
        Some(entry) if entry.role == FrameRole::Tracer => symbols.label("(tracer)"),
        entry => entry.map_or(Label::NONE, |entry| entry.function),
    }
}

pub fn arguments(span: &Span, file: &[u8]) -> Vec<Field<'static>> {
    let number = |name: &'static str, value: u64| (value != 0).then(|| (name.into(), Value::Unsigned(value)));
    let fields = match span.kind {
        Kind::Span => [number("task", span.value), None],
        Kind::Task => [number("task", span.value), number("parent", span.end_value)],
        Kind::Sweep => {
            let (swept, reclaimed) = unpack_sweep(span.end_value);
            [number("swept bytes", swept), number("reclaimed bytes", reclaimed)]
        }
        Kind::Log => {
            let message = || String::from_utf8_lossy(text_at(file, span.end_value as usize)).into_owned();
            [
                (span.end_value != 0).then(|| ("message".into(), Value::Text(message().into()))),
                number("task", span.value),
            ]
        }
        _ => [None, None],
    };
    fields.into_iter().flatten().collect()
}

pub fn metrics(totals: &Totals) -> Metrics {
    let time = |wanted: &dyn Fn(Kind) -> bool| {
        let stats = totals.tally.iter().filter(|(key, _)| wanted(key.kind));
        stats.fold(0i64, |sum, (_, stats)| sum.saturating_add(stats.time())) as u64
    };
    let by_name = |kind| totals.by_name(&[kind]).iter().collect::<Metrics>();
    let go = Metrics::default()
        .with("running_ns", time(&|kind| kind == Kind::Running))
        .with("runnable_ns", time(&|kind| kind == Kind::Runnable))
        .with("syscall_ns", time(&|kind| kind == Kind::Syscall))
        .with("waiting_ns", time(&Kind::is_wait))
        .with("goroutines", totals.threads)
        .with("gc_cycles", totals.tally.sum(|kind| kind == Kind::GcCycle).begun())
        .with("stw", totals.of_kind(Kind::Pause))
        .with("regions", by_name(Kind::Span))
        .with("tasks", by_name(Kind::Task))
        .with("logs", totals.of_kind(Kind::Log).count)
        .with("cpu_samples", totals.of_kind(Kind::Sample).count);
    Metrics::default().with("go", go)
}
