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
//! | `pipeline` | Runs the two halves of each pass side by side |
//! | `estimate` | Tells the size beforehand |

mod estimate;
mod event;
mod lanes;
mod metadata;
mod pipeline;
mod placer;
mod stacks;
mod texts;
mod writer;

use std::cmp::Reverse;
use std::io::Write;

pub use estimate::estimate_bytes;
use lanes::Lanes;
use pipeline::{BATCH_ITEMS, Sender};
use placer::{PlacedSpan, Placer};
use serde::Serialize;
use stacks::FrameTree;
use writer::Writer;

use super::output::write_failed;
use crate::engine::Trace;
use crate::model::{Kind, Nanos, Progress, Result, Span, TimeRange, parallel};
use crate::report::json;
use crate::spill::{Sorted, Sorter};

/// The extension of the file, when the user gives it no name.
pub const EXTENSION: &str = "json.gz";
/// Progress is reported, and cancellation checked, once in this many spans.
const PROGRESS_STEP: u64 = 4096;
/// With this many, a writer's part of a batch seldom makes more JSON than it may hold.
const WRITERS: usize = 8;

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
    // The sweeps take about three times as long as the reading.
    let cost: u64 = trace.parts(range).into_iter().map(|part| trace.cost(part)).sum();
    progress.restart(cost * 4);
    let mut sorter = Sorter::new(trace.memory(), by_start);
    pipeline::run(&mut |sender| read(trace, range, progress, sender), &mut |spans| {
        spans.iter().for_each(|&span| sorter.push(span));
        sorter.check()
    })?;
    let spans = sorter.finish()?;

    let mut lanes = Lanes::new(trace, range);
    pipeline::run(
        &mut |sender| sweep(&spans, progress, cost / 2, |&span| sender.send(span)),
        &mut |spans| {
            spans.iter().for_each(|span| _ = lanes.place(span));
            Ok(())
        },
    )?;

    let mut placer = Placer::new(trace, range, metadata::write(trace, &lanes.finish(), out)?);
    let mut place_all = |sender: &mut Sender<PlacedSpan>| {
        let mut pass_on = |placed: Option<PlacedSpan>| placed.map_or(Ok(()), |placed| sender.send(placed));
        let by_link = |link: &Span| (link.track.input(), link.value, link.kind, link.start);
        let mut links = Sorter::new(trace.memory(), by_link);
        sweep(&spans, progress, cost * 5 / 2, |span| {
            pass_on(placer.span(span, &mut |link| links.push(link)))
        })?;
        sweep(&links.finish()?, progress, 0, |link| pass_on(placer.link(link)))
    };
    let mut writers: [_; WRITERS] = std::array::from_fn(|_| Writer::new(trace, range));
    pipeline::run(&mut place_all, &mut |batch| write_batch(&mut writers, batch, out))?;
    write_end(trace, range, &placer.finish(), out)
}

fn read(trace: &Trace, range: TimeRange, progress: &Progress, sender: &mut Sender<Span>) -> Result<()> {
    for part in trace.parts(range) {
        let mut sent = progress.check();
        trace.read(part, range, &mut |spans| {
            if sent.is_ok() {
                sent = spans.iter().try_for_each(|&span| sender.send(span));
            }
        })?;
        sent?;
        progress.advance(trace.cost(part));
    }
    Ok(())
}

fn write_batch(writers: &mut [Writer; WRITERS], batch: &[PlacedSpan], out: &mut dyn Write) -> Result<()> {
    let mut shares: Vec<_> = writers.iter_mut().zip(batch.chunks(BATCH_ITEMS / WRITERS)).collect();
    parallel::map(&mut shares, |(writer, spans)| writer.add(spans));
    for (writer, mut left) in shares {
        while writer.events.size() > 0 {
            writer.events.flush(out)?;
            writer.add(&mut left);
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
    spans.for_each(
        #[inline(always)]
        |span| {
            seen += 1;
            if seen.is_multiple_of(PROGRESS_STEP) {
                progress.check()?;
                progress.advance(step_cost);
            }
            visit(span)
        },
    )
}
