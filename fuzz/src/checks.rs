//! What is done with an input: by the fuzz targets, and by the tests with those that once failed.

use std::ops::ControlFlow;
use std::sync::Arc;

use tracedive::analysis::findings;
use tracedive::engine::{Inputs, Options};
use tracedive::formats::{self, ClockAnchors, TraceMeta};
use tracedive::model::{MAX_TIME, Progress, Span, TimeRange, Track};
use tracedive::query::when;
use tracedive::source::{Capture, Source};

/// The target for the parser that these bytes would go to.
pub fn target_of(bytes: &[u8]) -> Option<&'static str> {
    Some(match (formats::detect(bytes).ok()?.name(), bytes) {
        ("go", [_, _, _, _, _, b'2', b'2'..=b'9', ..] | [_, _, _, _, _, b'3'..=b'9', b'0'..=b'9', ..]) => {
            "go_new"
        }
        ("go", _) => "go_old",
        ("ftrace", [0x17, 0x08, 0x44, ..]) => "ftrace_binary",
        ("ftrace", _) => "ftrace_text",
        ("perf", _) if bytes.starts_with(b"PERFILE2") || bytes.starts_with(b"2ELIFREP") => "perf_data",
        ("perf", _) => "perf_text",
        ("art", _) => "android",
        ("trace-event", _) => "trace_event",
        (name, _) => name,
    })
}

/// Reads a trace in every way that a command does.
pub fn read(bytes: &[u8]) {
    if let Some(decoder) = formats::detect(bytes).ok().and_then(|format| format.stream_decoder(bytes)) {
        let _ = decoder.decode(&mut &*bytes, &mut |_| ControlFlow::Continue(()));
    }
    let progress = Progress::default();
    let options =
        Options { slice_bytes: Some(bytes.len() / (1 + bytes.len() % 3) + 1), ..Options::default() };
    let Ok(inputs) = Inputs::scan(Arc::new(Source::from_bytes(bytes.to_vec())), &options, &progress) else {
        return;
    };
    let trace = inputs.replay(&progress).unwrap();
    let mut check = |spans: &[Span]| {
        for span in spans {
            let extent = trace.extent();
            assert!(span.start <= span.end && extent.covers(span.range()), "{span:?} in {extent:?}");
            trace.arguments(span);
        }
    };
    for part in trace.parts(TimeRange::ALL) {
        trace.read(part, TimeRange::ALL, &mut check).unwrap();
    }
    for info in trace.tracks.iter(Track::ALL) {
        trace.track_name(info.track);
    }
    inputs.raw_events(&progress, |_| ControlFlow::Continue(()));
    inputs.metrics(&trace.totals(trace.extent(), &progress).unwrap().named(trace.symbols()));
    findings::find(&trace, trace.extent(), Default::default(), &progress).unwrap();

    let middle = TimeRange::new(trace.extent().end / 3, trace.extent().end / 2);
    let Some(generations) = inputs.generations() else { return };
    generations.slices_covering(middle);
    let range = if bytes.len().is_multiple_of(2) { middle } else { trace.extent() };
    let _ = generations.rewrite(range, true, &mut std::io::sink(), &progress);
}

/// Opens a file, which unpacks it, and names what it is.
pub fn unpack(bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), bytes).unwrap();
    if let Ok(source) = formats::open(file.path(), &Capture::new(None)) {
        let _ = formats::detect(source.bytes());
    }
}

/// Parses keys, and a range of time, which must mean the same when it is printed and typed again.
pub fn parse_typed(bytes: &[u8]) {
    let typed = String::from_utf8_lossy(bytes);
    let _ = tracedive::tui::keys::parse(&typed);
    for (duration, wall) in [(0, None), (3_000_000_000, Some(1 << 60)), (MAX_TIME, Some(i64::MIN))] {
        let meta = TraceMeta {
            duration,
            clocks: ClockAnchors { wall, ..ClockAnchors::default() },
            ..TraceMeta::default()
        };
        if let Ok(range) = when::parse_range(&typed, &meta) {
            assert!(range.start <= range.end && TimeRange::new(0, duration).covers(range));
            let again = format!("{}..{}", when::exact(range.start), when::exact(range.end));
            assert_eq!(when::parse_range(&again, &meta), Ok(range));
        }
    }
}
