//! Damaged and unusual files. A test whose name has a number is for that report in the golang/go tracker.

use tracedive::engine::Trace;
use tracedive::model::{Flags, Kind, Progress, TimeRange};

use super::program::Program;
use super::writer::{self, NO_THREAD, TICKS_PER_SECOND, batch, header, numbers};
use super::{go_metrics, new_sample, old_sample, recording, refusal, warnings};
use crate::binary::DEMO;
use crate::support::*;

/// One thread that runs goroutine 1 from the start, and then has these events.
fn one_thread(version: u32, events: &[Vec<u8>]) -> Vec<u8> {
    let body = [numbers(13, &[0, 0, 1]), numbers(25, &[0, 1, 7, 2]), events.concat()].concat();
    let strings = [&[4, 5, 1, 4][..], b"load"].concat();
    [
        header(version),
        batch(1, 7, 1000, &body),
        batch(1, NO_THREAD, 1000, &numbers(8, &[TICKS_PER_SECOND])),
        batch(1, NO_THREAD, 1000, &strings),
    ]
    .concat()
}

#[test]
fn go_65316_a_cut_tail_gives_all_that_decodes_and_a_warning() {
    for bytes in [DEMO.to_vec(), old_sample()] {
        let logs = |trace: &Trace| go_metrics(trace, trace.extent())["logs"].as_u64().unwrap();
        let (whole, cut) = (open(&bytes), open(&bytes[..bytes.len() * 7 / 10]));
        assert!(warnings(&cut).contains("cut short"), "{}", warnings(&cut));
        assert!((logs(&whole) / 2..logs(&whole)).contains(&logs(&cut)));
    }
    assert!(warnings(&open(&old_sample()[..4000])).contains("estimates"));
}

#[test]
fn go_16755_clocks_that_differ_between_cpus_are_repaired_and_counted() {
    let trace = open(&writer::v1_trace(&Program::typical().steps, 400, 2000));
    assert!(
        warnings(&trace).contains("clocks of two CPUs disagree")
            && warnings(&trace).contains("times, first at")
    );
    let mut states: Vec<Seen> =
        spans_in(&trace, TimeRange::ALL).into_iter().filter(|span| span.kind.is_state()).collect();
    states.sort_by_key(|state| (state.track, state.start, state.end));
    assert!(states.windows(2).all(|pair| pair[0].track != pair[1].track || pair[0].end <= pair[1].start));
}

#[test]
fn go_29707_c_threads_that_call_into_go_are_read() {
    let trace = open(&recording("go-cgo-callbacks-1.21"));
    assert!(go_metrics(&trace, trace.extent())["regions"]["pack"]["count"].as_u64().unwrap() >= 1050);
}

#[test]
fn go_67602_text_in_the_stream_is_skipped_with_its_offset() {
    for bytes in [DEMO.to_vec(), old_sample()] {
        let mut batches = Vec::new();
        open(&bytes).inputs.raw_events(&Progress::default(), |event| {
            batches.extend(event.name.ends_with("Batch").then_some(event.offset as usize));
            std::ops::ControlFlow::Continue(())
        });
        let at = batches[batches.len() / 2];
        let mixed = open(&[&bytes[..at], b"panic: send on closed channel\n", &bytes[at..]].concat());
        assert!(
            warnings(&mixed)
                .contains(&format!("30 bytes that are not trace data were skipped, at byte {at}")),
            "{}",
            warnings(&mixed)
        );
        let whole = open(&bytes);
        assert_eq!(go_metrics(&mixed, mixed.extent()), go_metrics(&whole, whole.extent()));
    }
}

#[test]
fn go_73962_a_cycle_under_way_starts_at_zero_and_is_unfinished() {
    let trace = open(&one_thread(23, &[numbers(28, &[5, 1]), numbers(30, &[5, 2])]));
    let cycles = spans_of(&trace, Kind::GcCycle);
    assert_eq!(
        (cycles.len(), cycles[0].start, cycles[0].end, cycles[0].flags),
        (1, 0, 640, Flags::MISSING_START)
    );
    assert_eq!(go_metrics(&trace, trace.extent())["gc_cycles"], 0);
}

#[test]
fn go_62627_a_region_that_began_before_the_trace_starts_at_zero_and_is_unfinished() {
    let trace = open(&one_thread(23, &[numbers(43, &[10, 0, 1, 0])]));
    let region = &spans_of(&trace, Kind::Span)[0];
    assert_eq!(
        (&*region.label, region.start, region.end, region.flags),
        ("load", 0, 640, Flags::MISSING_START)
    );
    assert_eq!(go_metrics(&trace, trace.extent())["regions"]["load"]["unfinished"], 1);
}

#[test]
fn go_21911_a_span_is_the_same_at_every_zoom() {
    let trace = try_open(DEMO, Some(4096)).unwrap();
    let stall =
        spans_of(&trace, Kind::Span).into_iter().max_by_key(|region| region.end - region.start).unwrap();
    for width in [0, 1000, 1_000_000, 1_000_000_000] {
        assert!(
            spans_in(&trace, TimeRange::at(stall.start.midpoint(stall.end)).padded(width)).contains(&stall)
        );
    }
}

#[test]
fn go_18755_an_http_error_is_refused_and_quoted() {
    assert!(
        refusal(b"Could not enable tracing: tracing is already enabled\n")
            .contains("Could not enable tracing")
    );
}

#[test]
fn versions_too_old_are_refused_by_name_and_newer_ones_are_tried() {
    assert!(refusal(&header(5)).contains("Go 1.5"));
    assert!(refusal(&header(7)).contains("Go 1.7"));
    assert!(refusal(&header(26)).contains("no events"));
    let newer = open(&one_thread(31, &[numbers(37, &[10, 5]), vec![99, 1, 2]]));
    assert_eq!(newer.extent().end, 640);
    assert!(warnings(&newer).contains("Go 1.31") && warnings(&newer).contains("rest of its batch"));
    assert!(warnings(&open(&new_sample())).is_empty());
}

#[test]
fn text_before_the_header_is_skipped() {
    let http = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
    for bytes in [new_sample(), old_sample()] {
        let whole = open(&bytes);
        for text in ["listening on :8080\n", "go 1.26 starts; trace follows: ", http] {
            let trace = open(&[text.as_bytes(), &bytes].concat());
            assert_eq!(go_metrics(&trace, trace.extent()), go_metrics(&whole, whole.extent()));
            assert!(warnings(&trace).starts_with(&format!("{} bytes that are not", text.len())));
        }
        assert!(refusal(&[http.as_bytes(), b"1f40\r\n", &bytes].concat()).contains("chunked"));
    }
}

#[test]
fn a_trace_that_went_through_a_terminal_is_refused_by_that_cause() {
    let through_terminal =
        |bytes: &[u8]| bytes.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
    // The added CR takes the place of a time here, and the rest still decodes.
    let decodable =
        [header(21), writer::v1_event(1, &[0, 1000]), writer::v1_event(8, &[10]), vec![5]].concat();
    for bytes in [DEMO.to_vec(), new_sample(), old_sample(), decodable] {
        assert!(refusal(&through_terminal(&bytes)).contains("line ends"));
    }
    // A ProcStatus event after 10 ticks is the bytes CR LF.
    assert_eq!(warnings(&open(&one_thread(23, &[numbers(13, &[10, 1, 2])]))), "");
}
