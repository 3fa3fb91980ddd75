//! Trace Event JSON, as Perfetto and `chrome://tracing` read it.
//!
//! The spans of the range are sorted by start and swept twice. The first sweep finds the lanes, so
//! that their names can come first in the file; the second writes the events.
//!
//! `event` has the syntax, `lanes` puts spans on threads, `metadata` names those threads, `stacks` numbers
//! the frames, and `writer` turns spans into events. `estimate` tells the size beforehand.

mod estimate;
mod event;
mod lanes;
mod metadata;
mod stacks;
mod writer;

use std::cmp::Reverse;
use std::io::Write;

pub use estimate::estimate_bytes;
use lanes::Lanes;
use writer::Writer;

use crate::engine::Trace;
use crate::model::{Kind, Progress, Result, Span, TimeRange};
use crate::spill::{Sorted, Sorter};

/// The extension of the file, when the user gives it no name.
pub const EXTENSION: &str = "json.gz";
/// Progress is reported, and cancellation checked, once in this many spans.
const PROGRESS_STEP: u64 = 4096;

/// Writes the spans that overlap `range`, cut to it. Times count from the trace's first event.
pub fn write(trace: &Trace, range: TimeRange, out: &mut dyn Write, progress: &Progress) -> Result<()> {
    let memory = trace.memory();
    let mut sorter = Sorter::new(memory, by_start);
    let parts = trace.parts(range);
    // The sweeps take about three times as long as the reading.
    let cost: u64 = parts.iter().map(|&part| trace.cost(part)).sum();
    progress.restart(cost * 4);
    for part in parts {
        progress.check()?;
        trace.read(part, range, &mut |spans| spans.iter().for_each(|&span| sorter.push(span)))?;
        sorter.check()?;
        progress.advance(trace.cost(part));
    }
    let spans = sorter.finish()?;

    let mut lanes = Lanes::new(trace, range);
    sweep(&spans, progress, cost / 2, |span| {
        lanes.place(span);
        Ok(())
    })?;
    let mut writer = Writer::begin(trace, range, lanes.finish(), out)?;
    let mut links =
        Sorter::new(memory, |link: &Span| (link.track.input(), link.value, link.kind, link.start));
    sweep(&spans, progress, cost * 5 / 2, |span| writer.span(span, &mut |link| links.push(link)))?;
    sweep(&links.finish()?, progress, 0, |link| writer.link(link))?;
    writer.end()
}

/// An enclosing span comes before those inside it, and a moment after the spans that begin with it.
/// A state or a counter's value that lasted no time comes before the one that replaced it.
fn by_start(span: &Span) -> impl Ord + use<> {
    let is_replaced_at_once = span.start == span.end && (span.kind.is_state() || span.kind == Kind::Counter);
    let id = if span.kind == Kind::Task { span.value } else { 0 };
    (span.start, !is_replaced_at_once, Reverse(span.end), span.kind, span.track, id)
}

/// Visits the spans in order, and advances `progress` by about `cost` in all.
fn sweep<O: Ord>(
    spans: &Sorted<impl Fn(&Span) -> O>,
    progress: &Progress,
    cost: u64,
    mut visit: impl FnMut(&Span) -> Result<()>,
) -> Result<()> {
    let (mut seen, step_cost) = (0u64, cost / (spans.count() / PROGRESS_STEP).max(1));
    spans.for_each(|span| {
        seen += 1;
        if seen.is_multiple_of(PROGRESS_STEP) {
            progress.check()?;
            progress.advance(step_cost);
        }
        visit(span)
    })
}
