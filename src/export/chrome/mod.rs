//! Trace Event JSON, as Perfetto and `chrome://tracing` read it.
//!
//! The spans of the range are sorted by start and swept twice. The first sweep finds the lanes, so
//! that their names can come first in the file. The second places each span, and hands batches of them to
//! workers that make the events.
//!
//! | File | Job |
//! |---|---|
//! | `lanes`, `metadata` | Puts spans on the output's threads, and names those |
//! | `placer`, `stacks` | Gives each span its thread, its id, its arrow and the number of its stack |
//! | `writer`, `texts`, `event` | Turns placed spans into events |
//! | `estimate` | Tells the size beforehand |

mod estimate;
mod event;
mod lanes;
mod metadata;
mod placer;
mod stacks;
mod texts;
mod writer;

use std::cmp::Reverse;
use std::io::Write;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver};
use std::thread;

pub use estimate::estimate_bytes;
use lanes::Lanes;
use placer::{PlacedSpan, Placer};
use serde::Serialize;
use stacks::FrameTree;
use writer::Writer;

use super::output::write_failed;
use crate::engine::Trace;
use crate::model::{Error, Kind, Nanos, Progress, Result, Span, TimeRange, parallel};
use crate::report::json;
use crate::spill::{Sorted, Sorter};

/// The extension of the file, when the user gives it no name.
pub const EXTENSION: &str = "json.gz";
/// Progress is reported, and cancellation checked, once in this many spans.
const PROGRESS_STEP: u64 = 4096;
const BATCH_SPANS: usize = 8192;
/// More writers than this would only wait for the sweep.
const WRITERS: usize = 4;

/// The file's `otherData`.
#[derive(Serialize)]
struct About<'a> {
    source: &'a str,
    from_ns: Nanos,
    to_ns: Nanos,
    /// Whether `--quick` left a part of the trace unread.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
}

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
    let mut placer = Placer::new(trace, range, metadata::write(trace, &lanes.finish(), out)?);
    let (sender, batches) = mpsc::sync_channel(1);
    let place_all = move || {
        let mut batch = Vec::new();
        // Sending fails only once the writing has, and that error is the one reported.
        let send = |batch| sender.send(batch).map_err(|_| Error::Cancelled);
        let mut pass_on = |placed: Option<PlacedSpan>| {
            batch.extend(placed);
            match batch.len() {
                BATCH_SPANS => send(std::mem::replace(&mut batch, Vec::with_capacity(BATCH_SPANS))),
                _ => Ok(()),
            }
        };
        let mut links =
            Sorter::new(memory, |link: &Span| (link.track.input(), link.value, link.kind, link.start));
        sweep(&spans, progress, cost * 5 / 2, |span| {
            pass_on(placer.span(span, &mut |link| links.push(link)))
        })?;
        sweep(&links.finish()?, progress, 0, |link| pass_on(placer.link(link)))?;
        send(batch).map(|()| placer.finish())
    };
    let frames = thread::scope(|scope| {
        let placing = scope.spawn(place_all);
        write_batches(trace, range, batches, out)?;
        placing.join().unwrap_or_else(|panic| resume_unwind(panic))
    })?;
    write_end(trace, range, &frames, out)
}

fn write_batches(
    trace: &Trace,
    range: TimeRange,
    batches: Receiver<Vec<PlacedSpan>>,
    out: &mut dyn Write,
) -> Result<()> {
    let mut writers: [_; WRITERS] = std::array::from_fn(|_| Writer::new(trace, range));
    for batch in batches {
        let mut shares: Vec<_> = writers.iter_mut().zip(batch.chunks(BATCH_SPANS / WRITERS)).collect();
        parallel::map(&mut shares, |(writer, spans)| writer.add(spans));
        for (writer, mut left) in shares {
            while writer.events.size() > 0 {
                writer.events.flush(out)?;
                writer.add(&mut left);
            }
        }
    }
    Ok(())
}

fn write_end(trace: &Trace, range: TimeRange, frames: &FrameTree, out: &mut dyn Write) -> Result<()> {
    let mut tail = b"\n],\n\"displayTimeUnit\":\"ns\",\n\"otherData\":".to_vec();
    let (source, partial) = (&*trace.meta().title, trace.is_partial());
    json::any(&mut tail, &About { source, from_ns: range.start, to_ns: range.end, partial });
    tail.extend_from_slice(b",\n\"stackFrames\":{");
    out.write_all(&tail).map_err(write_failed)?;
    frames.write(trace.symbols(), out).and_then(|()| out.write_all(b"}}\n")).map_err(write_failed)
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
