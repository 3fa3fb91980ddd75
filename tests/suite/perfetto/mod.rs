//! Perfetto's protobuf: generated recordings with known answers, and an example of each rule.

mod damage;
mod kernel;
mod others;
mod recording;
mod track_events;
pub mod wire;

use proptest::prelude::*;
use tracedive::engine::Trace;
use tracedive::model::{Flags, Kind, Nanos, Span, TimeRange, TrackClass};

use crate::support::{self, damages, on_threads, readings, seeded, spans_in, try_open, window};
use recording::{Recording, START, SUSPENDED, Truth, Writer, recordings};

const PLAIN: Recording = Recording {
    seed: 1,
    length: 60,
    writer: Writer::Sdk,
    is_by_sequence: false,
    is_compact: true,
    is_compressed: false,
    is_lossy: false,
};

pub fn sample() -> Vec<u8> {
    PLAIN.write().0
}

/// Small traces of each kind, for fuzzing to start from.
pub fn seeds() -> Vec<Vec<u8>> {
    let small = Recording { length: 4, ..PLAIN };
    let recordings = [
        small,
        Recording { writer: Writer::OldChrome, is_compact: false, ..small },
        Recording { writer: Writer::Script, is_compressed: true, ..small },
    ];
    let examples = [
        track_events::with_arguments(),
        track_events::legacy_phases(),
        kernel::many_types(),
        others::samples(),
        others::frames(),
        others::logs(),
    ];
    recordings.map(|recording| recording.write().0).into_iter().chain(examples).collect()
}

/// Checks that small slices give the same.
fn read(bytes: &[u8]) -> Trace {
    let [whole, sliced] = [None, Some(64)].map(|slice_bytes| try_open(bytes, slice_bytes).unwrap());
    support::assert_same(
        &spans_in(&sliced, TimeRange::ALL),
        &spans_in(&whole, TimeRange::ALL),
        TimeRange::ALL,
    );
    assert_eq!(sliced.warnings, whole.warnings);
    whole
}

fn spans(trace: &Trace, kind: Kind) -> Vec<Span> {
    window(trace, TimeRange::ALL, |span| span.kind == kind)
}

/// Each span of a kind as `group/track label start..end`, with `+` after an unfinished one.
fn shown(trace: &Trace, kind: Kind) -> Vec<String> {
    let line = |span: &Span| {
        let text = |label| trace.symbols().text(label);
        let what = if kind == Kind::Counter { span.level().to_string().into() } else { text(span.label) };
        let (group, more) =
            (text(trace.tracks.facts(span.track).group), if span.is_unfinished() { "+" } else { "" });
        format!("{group}/{} {what} {}..{}{more}", trace.track_name(span.track), span.start, span.end)
    };
    spans(trace, kind).iter().map(line).collect()
}

/// Those of each span of a kind, as `name=value`.
fn arguments(trace: &Trace, kind: Kind) -> Vec<String> {
    let line = |span| {
        trace
            .arguments(span)
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect::<Vec<_>>()
            .join(" ")
    };
    spans(trace, kind).iter().map(line).collect()
}

#[track_caller]
fn assert_warns(trace: &Trace, parts: &[&str]) {
    let sentences = trace.warnings.sentences();
    let matches =
        sentences.len() == parts.len() && sentences.iter().zip(parts).all(|(all, part)| all.contains(part));
    assert!(matches, "{sentences:?}");
}

fn as_truth(trace: &Trace) -> Vec<Truth> {
    let told = |span: support::Seen| {
        let is_finished = !span.flags.intersects(Flags::UNFINISHED);
        let thread = if span.track.is(TrackClass::Thread) { span.track.id() } else { 0 };
        match span.kind {
            Kind::Counter => {
                Some((span.kind, span.start, 0, span.label, f64::from_bits(span.values.0) as u64))
            }
            Kind::Running if !is_finished => None,
            Kind::Running | Kind::Span | Kind::Task | Kind::LinkOut | Kind::LinkIn => {
                Some((span.kind, span.start, span.end, span.label, thread))
            }
            _ => None,
        }
    };
    let mut found: Vec<_> = spans_in(trace, TimeRange::ALL).into_iter().filter_map(told).collect();
    found.sort();
    found
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn every_way_of_writing_gives_the_programs_spans(recording in recordings(false), reading in readings()) {
        let (bytes, truth) = recording.write();
        let trace = on_threads(reading.threads, || try_open(&bytes, Some(bytes.len() / reading.slices)).unwrap());
        prop_assert_eq!(trace.warnings.sentences(), [""; 0]);
        prop_assert_eq!(as_truth(&trace), truth);
    }

    #[test]
    fn any_window_equals_the_full_replay(recording in any::<bool>().prop_flat_map(recordings), reading in readings()) {
        support::assert_windows_match(&recording.write().0, &reading);
    }

    #[test]
    fn damage_is_survived(recording in recordings(true), damage in damages()) {
        support::assert_survives(&recording.write().0, &damage);
    }
}

#[test]
fn the_clocks_are_anchored_at_the_first_event() {
    let trace = read(&sample());
    let clocks = &trace.meta().clocks;
    let (boot, monotonic) = (START as Nanos, (START - SUSPENDED) as Nanos);
    assert_eq!(
        (clocks.boot, clocks.monotonic, clocks.wall),
        (Some(boot), Some(monotonic), Some(1_700_000_000_000_000_000))
    );
}

#[test]
fn a_narrow_window_decodes_few_batches_though_the_threads_follow_one_another() {
    let bytes = Recording { length: 3000, is_by_sequence: true, ..PLAIN }.write().0;
    let trace = try_open(&bytes, Some(bytes.len() / 40)).unwrap();
    let middle = TimeRange::at(trace.extent().end / 2);
    assert!(trace.batches_in(middle) * 10 < trace.batches_decoded(), "{}", trace.batches_in(middle));
}

#[test]
fn events_lists_what_the_summary_counts() {
    let scratch = crate::binary::Scratch::new();
    scratch.write("a.pftrace", &Recording { is_lossy: true, ..PLAIN }.write().0);
    let summary = scratch.run(&["summary", "a.pftrace", "--json"]).json();
    let mut counts = std::collections::BTreeMap::<String, u64>::new();
    let trace = support::open(&std::fs::read(scratch.path("a.pftrace")).unwrap());
    trace.inputs.raw_events(&Default::default(), |event| {
        *counts.entry(event.name.into()).or_default() += 1;
        std::ops::ControlFlow::Continue(())
    });
    assert!(counts["sched_switch"] > 0 && counts["track_event"] > 0);
    assert_eq!(
        (&summary["format"], &summary["event_counts"]),
        (&"perfetto".into(), &serde_json::json!(counts))
    );
}
