//! Files that hold several snapshots or traces, one after another.

use std::ops::ControlFlow;

use tracedive::engine::Trace;
use tracedive::model::Progress;

use super::program::Program;
use super::{go_metrics, new_sample, old_sample, warnings, writer};
use crate::binary::{DEMO, Scratch};
use crate::support::*;

/// The offsets of the raw events of this type.
fn offsets_of(trace: &Trace, name: &str) -> Vec<usize> {
    let mut offsets = Vec::new();
    trace.inputs.raw_events(&Progress::default(), |event| {
        offsets.extend((event.name == name).then_some(event.offset as usize));
        ControlFlow::Continue(())
    });
    offsets
}

/// The bytes of each generation of a trace that marks their ends.
fn generations_of(bytes: &[u8]) -> Vec<&[u8]> {
    let ends = offsets_of(&open(bytes), "EndOfGeneration").into_iter().map(|mark| mark + 1);
    let bounds: Vec<usize> = [16].into_iter().chain(ends).collect();
    bounds.windows(2).map(|pair| &bytes[pair[0]..pair[1]]).collect()
}

fn logs(trace: &Trace) -> u64 {
    go_metrics(trace, trace.extent())["logs"].as_u64().unwrap()
}

/// Traces of another program than that of the samples, which starts at the same ticks.
fn unrelated() -> [Vec<u8>; 2] {
    let choices: Vec<_> = (0..900u32).map(|n| (0, (n * 7 % 23) as u8, n as u8)).collect();
    let steps = Program::from_choices(&choices).steps;
    [writer::v2_trace(&steps, 400, 500), writer::v1_trace(&steps, 400, 0)]
}

#[test]
fn snapshots_of_one_recording_are_one_trace_with_each_generation_once() {
    let (whole, generations) = (open(DEMO), generations_of(DEMO));
    let snapshot = |generations: &[&[u8]]| [&DEMO[..16], &generations.concat()].concat();
    let (first, rest) = (snapshot(&generations[..1]), snapshot(&generations[1..]));
    let cut_short = &DEMO[..first.len() + 1000];
    for parts in [[&first, DEMO], [DEMO, &rest], [&first, &rest], [&rest, &first], [cut_short, &rest]] {
        let trace = open(&parts.concat());
        assert_eq!(go_metrics(&trace, trace.extent()), go_metrics(&whole, whole.extent()));
        assert_eq!(offsets_of(&trace, "GoStart").len(), offsets_of(&whole, "GoStart").len());
        assert!(warnings(&trace).contains("read once"), "{}", warnings(&trace));
    }
    assert_eq!(logs(&open(&old_sample().repeat(2))), logs(&open(&old_sample())));
}

#[test]
fn unrelated_traces_are_inputs_of_their_own() {
    for first in [new_sample(), old_sample(), new_sample()[..3001].to_vec(), old_sample()[..3001].to_vec()] {
        for second in unrelated() {
            let trace = open(&[&first[..], &second].concat());
            assert_eq!(trace.inputs.list().len(), 2);
            assert_eq!(logs(&trace), logs(&open(&first)) + logs(&open(&second)));
            assert!(warnings(&trace).contains(&format!("goroutines of its own (at byte {})", first.len())));
        }
    }
    let with_empty = open(&[new_sample(), writer::header(26)].concat());
    assert!(warnings(&with_empty).contains("has no events"), "{}", warnings(&with_empty));
}

#[test]
fn a_pipe_lists_each_trace_by_its_own_encoding() {
    let (scratch, joined) = (Scratch::new(), [b"ready\n".to_vec(), old_sample(), new_sample()].concat());
    let listed = scratch.pipe(&joined[..], &["events", "-", "--type", "UserLog"]).text();
    assert_eq!(listed.lines().count() as u64, 2 * logs(&open(&new_sample())));
}

#[test]
fn a_cut_has_each_generation_once_and_every_trace_in_its_range() {
    let (scratch, [other, _]) = (Scratch::new(), unrelated());
    scratch.write("in", &[&new_sample()[..], &other, &new_sample()].concat());
    scratch.run(&["cut", "in", "-o", "copy"]).text();
    assert!(std::fs::read(scratch.path("copy")).unwrap() == [new_sample(), other].concat());

    scratch.run(&["cut", "in", "--anonymize", "-o", "anonymous"]).text();
    let counts = |name: &str| {
        let regions = scratch.run(&["summary", "--json", name]).json()["go"]["regions"].clone();
        let mut counts: Vec<_> =
            regions.as_object().unwrap().values().map(|region| region["count"].as_u64()).collect();
        counts.sort();
        counts
    };
    assert_eq!(counts("anonymous"), counts("in"));
}
