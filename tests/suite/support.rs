//! Bytes in, model out: what the tests of every format share.

use std::cmp::Reverse;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tracedive::engine::{Inputs, Options, Trace};
use tracedive::model::{self, Flags, Kind, Nanos, Progress, Span, StackId, TimeRange, Track};
use tracedive::source::Source;

/// The same cases on every run.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(0x7ace_d1fe),
        failure_persistence: None,
        ..Default::default()
    }
}

pub fn try_open(bytes: &[u8], slice_bytes: Option<usize>) -> model::Result<Trace> {
    let (options, progress) = (Options { slice_bytes, ..Options::default() }, Progress::default());
    Inputs::scan(Arc::new(Source::from_bytes(bytes.to_vec())), &options, &progress)?.replay(&progress)
}

pub fn open(bytes: &[u8]) -> Trace {
    try_open(bytes, None).unwrap()
}

pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

/// A span with its handles turned into text, so that it compares across readings.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seen {
    pub start: Nanos,
    pub end: Nanos,
    pub track: Track,
    pub kind: Kind,
    pub label: String,
    /// Function names, innermost first.
    pub stack: Vec<String>,
    pub peer: Track,
    pub peer_stack: Vec<String>,
    pub cpu: u16,
    pub flags: Flags,
    pub values: (u64, u64),
}

impl Seen {
    pub fn new(trace: &Trace, span: &Span) -> Self {
        let text = |label| trace.symbols().text(label).to_string();
        let functions =
            |stack: StackId| trace.symbols().frames(stack).iter().map(|frame| text(frame.function)).collect();
        let &Span { start, end, track, kind, peer, cpu, flags, .. } = span;
        let (label, stack, peer_stack) =
            (text(span.label), functions(span.stack), functions(span.peer_stack));
        Self {
            start,
            end,
            track,
            kind,
            label,
            stack,
            peer,
            peer_stack,
            cpu,
            flags,
            values: (span.value, span.end_value),
        }
    }
}

/// The spans that overlap `range` and that `keep` accepts, by start, with an enclosing span before
/// those inside it.
pub fn window(trace: &Trace, range: TimeRange, keep: impl Fn(&Span) -> bool) -> Vec<Span> {
    let mut spans = Vec::<Span>::new();
    for part in trace.parts(range) {
        trace.read(part, range, &mut |read| spans.extend(read.iter().filter(|span| keep(span)))).unwrap();
    }
    spans.reverse();
    spans.sort_by_key(|span| (span.start, Reverse(span.end), span.track));
    spans
}

/// Sorted.
pub fn spans_in(trace: &Trace, range: TimeRange) -> Vec<Seen> {
    let spans = window(trace, range, |_| true);
    let mut seen: Vec<Seen> = spans.iter().map(|span| Seen::new(trace, span)).collect();
    seen.sort();
    seen
}

pub fn spans_of(trace: &Trace, kind: Kind) -> Vec<Seen> {
    spans_in(trace, TimeRange::ALL).into_iter().filter(|span| span.kind == kind).collect()
}

/// One way to read a file, and the windows to take from it.
#[derive(Clone, Debug)]
pub struct Reading {
    pub threads: usize,
    /// About how many slices to cut it into.
    pub slices: usize,
    /// Start and length, as shares of the trace.
    pub windows: Vec<(f64, f64)>,
}

pub fn readings() -> impl Strategy<Value = Reading> {
    let window = (0.0..1.0f64, (0.0..1.0f64).prop_map(|share| share.powi(4)));
    (1..5usize, 1..40usize, prop::collection::vec(window, 4)).prop_map(|(threads, slices, windows)| Reading {
        threads,
        slices,
        windows,
    })
}

/// The engine's invariant: any window equals the same range of a full replay on one thread, in as
/// few slices as the format allows. The viewer's two shortcuts, excerpts and sums, are held to it too.
pub fn assert_windows_match(bytes: &[u8], reading: &Reading) {
    let whole = on_threads(1, || try_open(bytes, Some(usize::MAX / 4)).unwrap());
    let all = spans_in(&whole, TimeRange::ALL);
    assert!(!all.is_empty());
    on_threads(reading.threads, || {
        let sliced =
            try_open(bytes, Some((whole.inputs.source().bytes().len() / reading.slices).max(1))).unwrap();
        assert_eq!(sliced.extent(), whole.extent());
        let at = |share: f64| (whole.extent().end as f64 * share) as Nanos;
        let ranges =
            reading.windows.iter().map(|&(start, length)| TimeRange::new(at(start), at(start + length)));
        for range in ranges.chain([TimeRange::ALL]) {
            let expected = all.iter().filter(|span| TimeRange::new(span.start, span.end).overlaps(range));
            let expected: Vec<Seen> = expected.cloned().collect();
            // The second time, it comes from the cache.
            for _ in 0..2 {
                assert_same(&spans_in(&sliced, range), &expected, range);
            }
            let counts = |trace: &Trace| trace.totals(range, &Progress::default()).unwrap().event_counts;
            assert_eq!(counts(&sliced), counts(&whole), "in {range:?}");
            crate::provisional::assert_excerpt_is_true(&sliced, range);
        }
        crate::lanes::assert_sums_match(
            &sliced.inputs,
            whole.extent().end / (2 + 3 * reading.slices as Nanos) + 1,
        );
        assert_arguments_match(&sliced);
    });
}

/// An argument that is asked for alone, as by a filter, is the one that the span's whole list has.
fn assert_arguments_match(trace: &Trace) {
    let spans = window(trace, TimeRange::ALL, |_| true);
    for span in spans.iter().step_by(spans.len() / 100 + 1) {
        let arguments = trace.arguments(span);
        for argument @ (key, _) in &arguments {
            assert!(trace.inputs.arguments_on_path(span, key).contains(argument), "{key} of {span:?}");
        }
    }
}

/// Shows the first difference rather than two long lists.
pub fn assert_same(found: &[Seen], expected: &[Seen], range: TimeRange) {
    for position in 0..found.len().max(expected.len()) {
        assert_eq!(found.get(position), expected.get(position), "span {position} in {range:?}");
    }
}

/// Changes to a file: where, as a share of its length, and the byte to put there; then where to cut it.
pub type Damage = (Vec<(f64, u8)>, Option<f64>);

pub fn damages() -> impl Strategy<Value = Damage> {
    let byte = prop_oneof![any::<u8>(), Just(0), Just(0xff)];
    (prop::collection::vec((0.0..1.0f64, byte), 0..8), prop::option::of(0.0..1.0f64))
}

pub fn damaged(bytes: &[u8], (changes, cut): &Damage) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let length = bytes.len() as f64;
    for &(place, byte) in changes {
        bytes[(length * place) as usize] = byte;
    }
    bytes.truncate((length * cut.unwrap_or(1.0)) as usize);
    bytes
}

/// A damaged file is refused or read, and what is read lies within the trace.
pub fn assert_survives(bytes: &[u8], damage: &Damage) {
    let bytes = damaged(bytes, damage);
    let Ok(trace) = try_open(&bytes, Some(bytes.len() / 7 + 1)) else { return };
    for span in window(&trace, TimeRange::ALL, |_| true) {
        assert!(
            span.start <= span.end && trace.extent().covers(span.range()),
            "{span:?} in {:?}",
            trace.extent()
        );
        trace.arguments(&span);
    }
    trace.inputs.raw_events(&Progress::default(), |_| std::ops::ControlFlow::Continue(()));
}
