//! Made-up programs whose calls are known, for the tests of the formats that record calls.

use std::io::BufReader;
use std::ops::ControlFlow;

use tracedive::engine::Trace;
use tracedive::formats;
use tracedive::model::{Flags, Kind, Nanos, Progress, RawEvent, TimeRange};

use crate::support::{spans_of, window};

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) % limit
    }
}

pub const FUNCTIONS: u64 = 12;

/// An entry or an exit.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub thread: u64,
    pub function: u64,
    pub is_entry: bool,
    pub time: Nanos,
    /// The time of the exit of an entry, or of the entry of an exit.
    pub other_time: Nanos,
}

/// Balanced marks on threads 1 to 3, in time order from zero, at multiples of `tick`. Many share a time.
pub fn marks(seed: u64, calls: usize, tick: Nanos) -> Vec<Mark> {
    let (mut random, mut marks, mut time, mut entered) = (Random(seed), Vec::<Mark>::new(), 0, 0);
    let mut stacks: [Vec<usize>; 3] = Default::default();
    while marks.len() < 2 * calls {
        let thread = 1 + random.below(3);
        let stack = &mut stacks[thread as usize - 1];
        if entered < calls && random.below(8) >= stack.len() as u64 {
            stack.push(marks.len());
            marks.push(Mark {
                thread,
                function: random.below(FUNCTIONS),
                is_entry: true,
                time,
                other_time: 0,
            });
            entered += 1;
        } else if let Some(entry) = stack.pop() {
            marks[entry].other_time = time;
            marks.push(Mark { is_entry: false, time, other_time: marks[entry].time, ..marks[entry] });
        }
        time += tick * random.below(4) as Nanos;
    }
    marks
}

/// Thread, name, start, end and flags.
pub type Call = (u64, String, Nanos, Nanos, Flags);

pub fn call(thread: u64, name: &str, start: Nanos, end: Nanos, flags: Flags) -> Call {
    (thread, name.into(), start, end, flags)
}

/// Sorted.
pub fn expected_calls(marks: &[Mark], name: impl Fn(u64) -> String) -> Vec<Call> {
    let entries = marks.iter().filter(|mark| mark.is_entry);
    let mut calls: Vec<Call> =
        entries.map(|it| (it.thread, name(it.function), it.time, it.other_time, Flags::empty())).collect();
    calls.sort();
    calls
}

/// Sorted.
pub fn calls_of(trace: &Trace) -> Vec<Call> {
    let spans = spans_of(trace, Kind::Span).into_iter();
    let mut calls: Vec<Call> =
        spans.map(|it| (it.track.id(), it.label, it.start, it.end, it.flags)).collect();
    calls.sort();
    calls
}

/// What the detail pane would show of the first span of this name.
pub fn details(trace: &Trace, name: &str) -> Vec<String> {
    let label = trace.symbols().label(name);
    let spans = window(trace, TimeRange::ALL, |span| span.label == label);
    trace.arguments(&spans[0]).iter().map(|(key, value)| format!("{key}={value}")).collect()
}

fn list_into(lines: &mut Vec<String>) -> impl FnMut(&RawEvent) -> ControlFlow<()> {
    |event| {
        lines.push(format!("{event:?}"));
        ControlFlow::Continue(())
    }
}

/// A file whose first event is its earliest lists the same from a pipe, however the bytes arrive.
pub fn assert_streams_alike(bytes: &[u8]) {
    let (trace, mut listed) = (crate::support::open(bytes), Vec::new());
    trace.inputs.raw_events(&Progress::default(), list_into(&mut listed));
    let format = formats::detect(bytes).unwrap();
    let decoder = format.stream_decoder(bytes).unwrap();
    assert!(!listed.is_empty());
    for piece in [13, 4096] {
        let mut streamed = Vec::new();
        let warnings =
            decoder.decode(&mut BufReader::with_capacity(piece, bytes), &mut list_into(&mut streamed));
        assert_eq!(warnings.unwrap().sentences(), trace.meta().warnings.sentences());
        assert_eq!(streamed, listed);
    }
}
