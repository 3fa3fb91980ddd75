//! What the fuzz targets do with an input.

use std::ops::ControlFlow;
use std::sync::{Arc, Once};

use tracedive::analysis::findings;
use tracedive::engine::{Options, Scanned};
use tracedive::formats;
use tracedive::model::{Progress, TimeRange};
use tracedive::source::Source;

/// Reads `bytes` in every way that a command does, if they look like a trace of this format.
pub fn read_as(format: &str, bytes: &[u8]) {
    static ONE_THREAD: Once = Once::new();
    ONE_THREAD.call_once(|| {
        rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap()
    });

    let Some(format) = formats::detect(bytes).ok().filter(|found| found.name() == format) else { return };
    if format.can_stream(bytes) {
        let _ = format.stream(&mut &*bytes, &mut |_| ControlFlow::Continue(()));
    }
    let progress = Progress::default();
    let options =
        Options { slice_bytes: Some(bytes.len() / (1 + bytes.len() % 3) + 1), ..Options::default() };
    let Ok(scanned) = Scanned::new(Arc::new(Source::from_bytes(bytes.to_vec())), &options, &progress) else {
        return;
    };
    let trace = scanned.replay(&progress).unwrap();
    for span in trace.window(TimeRange::ALL, &progress, |_| true).unwrap() {
        assert!(
            span.start <= span.end && trace.extent().covers(span.range()),
            "{span:?} in {:?}",
            trace.extent()
        );
        trace.reader().describe(&span);
    }
    for (track, _) in trace.tracks.all() {
        trace.track_name(*track);
    }
    trace.reader().raw_events(&mut |_| ControlFlow::Continue(()));
    trace.reader().summary(&trace.figures(trace.extent(), &progress).unwrap().named(trace.symbols()));
    findings::find(&trace, trace.extent(), &progress).unwrap();

    let middle = TimeRange::new(trace.extent().end / 3, trace.extent().end / 2);
    trace.reader().self_contained(middle);
    let range = if bytes.len().is_multiple_of(2) { middle } else { trace.extent() };
    let _ = trace.reader().rewrite(range, true, &mut std::io::sink(), &progress);
}

/// Whether these are the bytes of a Go trace of the layout of 1.22 on.
pub fn is_new_go(bytes: &[u8]) -> bool {
    bytes.get(5..7).is_some_and(|minor| minor[1].is_ascii_digit() && minor >= b"22".as_slice())
}

pub fn is_trace_dat(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x17\x08\x44tracing")
}
