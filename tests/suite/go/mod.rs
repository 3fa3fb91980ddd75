//! Go traces: bytes in, model out.
//!
//! `program` simulates a Go program and the spans that it makes, `writer` encodes its steps as v1 or v2,
//! and `reference` replays real recordings in the simplest way. The tests here compare the reader with
//! those. The other files test particular kinds of trace.

mod annotations;
mod damaged;
mod joined;
pub mod program;
mod reference;
mod waits;
pub mod writer;

use std::io::Read;
use std::ops::ControlFlow;

use proptest::prelude::*;
use tracedive::engine::Trace;
use tracedive::model::{Kind, Progress, RawEvent, TimeRange, Track, Value};

use crate::binary::DEMO;
use crate::support::*;
use program::{ExpectedSpan, Program, programs};

pub fn old_sample() -> Vec<u8> {
    writer::v1_trace(&Program::typical().steps, 400, 0)
}

fn new_sample() -> Vec<u8> {
    writer::v2_trace(&Program::typical().steps, 400, 500)
}

/// Small traces in each encoding, for fuzzing to start from.
pub fn seeds() -> Vec<Vec<u8>> {
    let steps = &Program::typical().steps[..120];
    vec![writer::v1_trace(steps, 200, 0), writer::v2_trace(steps, 200, 50)]
}

fn recording(name: &str) -> Vec<u8> {
    let packed =
        std::fs::File::open(format!("{}/tests/data/{name}.trace.gz", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(packed).read_to_end(&mut bytes).unwrap();
    bytes
}

/// The `go` object of `summary --json` for this range.
fn go_metrics(trace: &Trace, range: TimeRange) -> serde_json::Value {
    let figures = trace.totals(range, &Progress::default()).unwrap();
    serde_json::json!(trace.inputs.metrics(&figures.named(trace.symbols())))["go"].clone()
}

fn warnings(trace: &Trace) -> String {
    trace.warnings.sentences().join("\n")
}

fn refusal(bytes: &[u8]) -> String {
    try_open(bytes, None).err().unwrap().to_string()
}

pub fn assert_matches_program(program: &Program, bytes: &[u8], reading: &Reading) {
    let trace = on_threads(reading.threads, || try_open(bytes, Some(bytes.len() / reading.slices)).unwrap());
    assert_eq!(trace.warnings.sentences(), [""; 0]);
    let known = |span: Seen| ExpectedSpan {
        start: span.start,
        end: span.end,
        kind: span.kind,
        id: if span.kind == Kind::Task { span.values.0 } else { span.track.id() },
        waker: if span.kind.is_wait() { span.peer } else { Track::NONE },
        cpu: (span.kind == Kind::Running).then_some(span.cpu.into()),
    };
    let spans = spans_in(&trace, TimeRange::ALL).into_iter();
    let mut found: Vec<ExpectedSpan> =
        spans.filter(|span| !matches!(span.kind, Kind::Counter | Kind::Instant)).map(known).collect();
    found.sort();
    for position in 0..found.len().max(program.expected.len()) {
        assert_eq!(found.get(position), program.expected.get(position));
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn v2_gives_the_programs_spans_for_any_slicing(
        program in programs(), batch_bytes in 10..600usize, generation_steps in 20..900usize, reading in readings(),
    ) {
        let bytes = writer::v2_trace(&program.steps, batch_bytes, generation_steps);
        assert_matches_program(&program, &bytes, &reading);
        assert_windows_match(&bytes, &reading);
    }

    #[test]
    fn v1_gives_the_programs_spans_for_any_slicing(
        program in programs(), batch_bytes in 10..600usize, reading in readings(),
    ) {
        let bytes = writer::v1_trace(&program.steps, batch_bytes, 0);
        assert_matches_program(&program, &bytes, &reading);
        assert_windows_match(&bytes, &reading);
    }

    #[test]
    fn a_range_read_alone_has_the_state_totals_of_the_whole(program in programs(), shares in (0.0..1.0f64, 0.0..1.0f64)) {
        let whole = open(&writer::v2_trace(&program.steps, 200, 60));
        let at = |share: f64| (whole.extent().end as f64 * share) as i64;
        let range = TimeRange::new(at(shares.0.min(shares.1)), at(shares.0.max(shares.1)));
        let part = whole.inputs.replay_around(range, &Progress::default()).unwrap();
        for key in ["running_ns", "runnable_ns", "syscall_ns", "waiting_ns", "logs"] {
            prop_assert_eq!(&go_metrics(&part, range)[key], &go_metrics(&whole, range)[key], "{}", key);
        }
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn damage_is_survived(damage in damages()) {
        assert_survives(&new_sample(), &damage);
        assert_survives(&old_sample(), &damage);
    }
}

proptest! {
    #![proptest_config(seeded(3))]

    #[test]
    fn windows_on_recordings_equal_the_reference_replay(reading in readings()) {
        for name in ["go-odd-1.26", "go-flight-1.26"] {
            let bytes = recording(name);
            let trace = on_threads(reading.threads, || try_open(&bytes, Some(bytes.len() / reading.slices)).unwrap());
            let (all, at) = (reference::states(&trace), |share: f64| (trace.extent().end as f64 * share) as i64);
            for &(start, length) in &reading.windows {
                let range = TimeRange::new(at(start), at(start + length));
                let states = spans_in(&trace, range).into_iter().filter(|span| span.kind.is_state() && span.start < span.end);
                let states: Vec<reference::State> = states
                    .map(|span| (span.start, span.end, span.track.id(), if span.kind.is_wait() { Kind::WaitOther } else { span.kind }))
                    .collect();
                let expected = all.iter().filter(|state| TimeRange::new(state.0, state.1).overlaps(range));
                prop_assert_eq!(states, expected.copied().collect::<Vec<_>>());
            }
        }
        assert_windows_match(DEMO, &reading);
    }
}

#[test]
fn the_stall_in_the_demo_has_its_reason_its_stack_and_its_waker() {
    let trace = open(DEMO);
    let stalls =
        spans_of(&trace, Kind::WaitLock).into_iter().filter(|wait| wait.end - wait.start > 250_000_000);
    let first = stalls.filter(|wait| wait.label == "sync.Mutex").min_by_key(|wait| wait.end).unwrap();
    assert!(first.stack.contains(&"main.reserveStock".into()));
    assert!(first.peer_stack.contains(&"main.rebuildIndex".into()));
    assert_eq!(&*trace.symbols().text(trace.tracks.facts(first.peer).group), "main.rebuildIndex");
}

#[test]
fn logs_keep_their_text_and_the_wall_clock_is_read() {
    for bytes in [new_sample(), old_sample()] {
        let trace = open(&bytes);
        let log = window(&trace, TimeRange::ALL, |span| span.kind == Kind::Log)[0];
        assert_eq!(trace.arguments(&log), [("message".into(), Value::Text("hello".into()))]);
    }
    assert_eq!(open(&new_sample()).meta().clocks.wall, Some(1_700_000_000_000_000_000));
}

#[test]
fn a_pipe_that_arrives_in_small_pieces_gives_the_events_of_the_file() {
    for bytes in [new_sample(), old_sample()] {
        let (mut listed, mut streamed) = (Vec::new(), Vec::new());
        let note = |all: &mut Vec<_>, event: &RawEvent| {
            all.push((event.offset, event.bytes, event.track, event.name.to_string()));
            ControlFlow::Continue(())
        };
        open(&bytes).inputs.raw_events(&Progress::default(), |event| note(&mut listed, event));
        let mut trickle = std::io::BufReader::with_capacity(7, &bytes[..]);
        let format = tracedive::formats::detect(&bytes).unwrap();
        assert!(
            format
                .stream_decoder(&bytes)
                .unwrap()
                .decode(&mut trickle, &mut |event| note(&mut streamed, event))
                .unwrap()
                .is_empty()
        );
        assert_eq!(streamed, listed);
        assert_eq!(listed.iter().map(|event| event.1).sum::<u64>() + 16, bytes.len() as u64);
    }
}
