//! The limits that hold for every format.

use std::sync::Arc;

use tracedive::engine::{Inputs, Options};
use tracedive::model::{Limits, Progress};
use tracedive::source::Source;

use crate::support::on_threads;

fn small_limits() -> Limits {
    let mut limits = Limits::for_memory(0);
    (limits.tracks.max, limits.keys.max, limits.open_spans.max) = (100, 100, 100);
    limits
}

/// The refusal, if any, and the share of the file that was replayed.
fn replay(count: usize, event: impl Fn(usize) -> String) -> (Option<String>, f64) {
    let events = (0..count).map(|number| format!(r#"{{"pid":1,"ts":{number},{}}}"#, event(number)));
    let text = format!("[{}]", events.collect::<Vec<_>>().join(",\n"));
    let options = Options { limits: small_limits(), slice_bytes: Some(1000), ..Options::default() };
    let (source, progress) = (Arc::new(Source::from_bytes(text.into())), Progress::default());
    let replayed = on_threads(3, || Inputs::scan(source, &options, &progress).unwrap().replay(&progress));
    (replayed.err().map(|error| error.to_string()), progress.fraction())
}

fn assert_limited(what: &str, far_too_many: usize, event: fn(usize) -> String) {
    assert_eq!(replay(100, event), (None, 1.0));
    let expected = format!("the trace has more than 100 {what}; a larger --memory allows more");
    assert_eq!(replay(150, event).0.as_ref(), Some(&expected));
    let (refusal, replayed) = replay(far_too_many, event);
    assert_eq!(refusal, Some(expected));
    assert!(replayed < 0.7, "{replayed}");
}

#[test]
fn too_many_threads_are_refused_early() {
    assert_limited("threads, goroutines and counters at once", 2000, |tid| {
        format!(r#""ph":"i","tid":{tid}"#)
    });
}

#[test]
fn too_many_threads_in_a_text_are_refused_by_its_scan() {
    let lines: [fn(usize) -> String; 2] = [
        |tid| format!("{{\"ph\":\"i\",\"pid\":1,\"tid\":{tid},\"ts\":1}}\n"),
        |pid| format!("sh-{pid} [000] 1.000000: sched_process_exit: comm=sh\n"),
    ];
    let mut options = Options::default();
    options.limits.named_tracks.max = 100;
    for line in lines {
        let refusal = |count| {
            let source = Source::from_bytes((1..=count).map(line).collect::<String>().into());
            Inputs::scan(Arc::new(source), &options, &Progress::default())
                .err()
                .map(|error| error.to_string())
        };
        assert_eq!(refusal(99), None);
        assert!(refusal(101).unwrap().contains("more than 100 threads, processes and counters"));
    }
}

#[test]
fn too_many_names_are_refused_early() {
    assert_limited("distinct names and stacks", 40_000, |name| format!(r#""ph":"i","name":"{name}""#));
}

#[test]
fn too_many_open_spans_are_refused_early() {
    assert_limited("spans open at once", 2000, |_| r#""ph":"B""#.into());
    assert_limited("spans open at once", 2000, |id| format!(r#""ph":"b","name":"n","id":{id}"#));
}

#[test]
fn spans_that_have_closed_do_not_count() {
    for [begin, end] in [["B", "E"], ["b", "e"]] {
        let phase = |number| if number % 160 < 80 { begin } else { end };
        let event = |number| format!(r#""ph":"{}","name":"n","id":{}"#, phase(number), number % 80);
        assert_eq!(replay(1600, event), (None, 1.0));
    }
}

#[test]
fn a_larger_budget_raises_the_limits_and_a_smaller_does_not_lower_them() {
    let tracks = [1, 150, 600].map(|mib| Limits::for_memory(mib << 20).tracks.max);
    assert_eq!(tracks, [10_000_000, 10_000_000, 40_000_000]);
}
