//! Regions and tasks that the program ends too seldom or too often.

use tracedive::model::{Flags, Kind};

use super::program::{FIRST_TICKS, NANOS_PER_TICK, Op, Step};
use super::{warnings, writer};
use crate::support::*;

/// In each encoding, a trace in which the first goroutine does one of `ops` every 10 ticks.
fn traces_of(ops: &[Op]) -> [Vec<u8>; 2] {
    let step =
        |(number, &op): (u64, &Op)| Step { ticks: FIRST_TICKS + 10 * number, processor: 0, goroutine: 1, op };
    let steps: Vec<Step> = (1..).zip(ops).map(step).collect();
    [writer::v2_trace(&steps, 10, 2), writer::v1_trace(&steps, 10, 0)]
}

/// Checks the name, the first and the last step, and the flags of each span, in one slice and in many.
fn assert_spans(ops: &[Op], kind: Kind, expected: &[(&str, i64, i64, Flags)], warns: bool) {
    for bytes in traces_of(ops) {
        for slice_bytes in [None, Some(8)] {
            let trace = try_open(&bytes, slice_bytes).unwrap();
            let (spans, step) = (spans_of(&trace, kind), 10 * NANOS_PER_TICK);
            let found: Vec<_> = spans
                .iter()
                .map(|span| (&*span.label, span.start / step, span.end / step, span.flags))
                .collect();
            assert_eq!(found, expected);
            assert_eq!(!trace.warnings.is_empty(), warns, "{}", warnings(&trace));
        }
    }
}

#[test]
fn an_end_closes_the_region_that_it_names() {
    let ops = [Op::BeginRegion("parse"), Op::BeginRegion("store"), Op::EndRegion("parse"), Op::Heap(1)];
    let expected = [("parse", 1, 3, Flags::empty()), ("store", 2, 3, Flags::MISSING_END)];
    assert_spans(&ops, Kind::Span, &expected, true);
}

#[test]
fn only_the_first_end_of_a_task_counts() {
    // Task 3 began before the trace.
    let ops =
        [Op::BeginTask(7), Op::EndTask(7), Op::EndTask(7), Op::EndTask(3), Op::EndTask(7), Op::EndTask(3)];
    let expected = [("(unnamed)", 0, 4, Flags::MISSING_START), ("order", 1, 2, Flags::empty())];
    assert_spans(&ops, Kind::Task, &expected, false);
}
