//! The table of the requests that [`requests`] finds, by entry function and handler.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::row::Row;
use crate::analysis::requests::{Places, Request, requests};
use crate::engine::Trace;
use crate::formats::names;
use crate::model::{
    Frame, FrameRole, Kind, Label, Progress, Purpose, Result, Span, StackId, Stats, TimeRange,
};

/// The name of the requests whose stacks show no handler.
const NO_HANDLER: &str = "request";

/// One worker's sums by group and handler, and the handlers of the stacks that it has met.
#[derive(Default)]
struct Sums {
    stats: FxHashMap<(Label, Label), Stats>,
    handlers: FxHashMap<StackId, Label>,
}

/// A request is a span of [`Kind::Span`] with its handler's name, so that the viewer can go to it, `why` can
/// explain it, and a filter can test it.
pub(super) fn rows(trace: &Trace, range: TimeRange, progress: &Progress) -> Result<Vec<Row<'static>>> {
    let (places, symbols) = (Places::of(trace), trace.symbols());
    let waits = trace.tally.iter().filter_map(|(_, stats)| stats.worst().first().copied());
    // A request that never blocks has only the stack at which its thread went back to idling.
    let idle: FxHashSet<StackId> = waits.filter(|wait| places.is_idle(wait)).map(|wait| wait.stack).collect();
    let name = |stack: StackId| match handler(trace, stack).filter(|_| !idle.contains(&stack)) {
        Some(frame) => frame.function,
        None => symbols.label(NO_HANDLER),
    };
    let add = |sums: &mut Sums, Request { track, range: time, flags, stack }: Request| {
        let label = *sums.handlers.entry(stack).or_insert_with(|| name(stack));
        let span = Span { end: time.end, label, stack, flags, ..Span::at(Kind::Span, track, time.start) };
        if trace.keeps(&span) {
            let facts = trace.tracks.facts(track);
            sums.stats.entry((facts.group.or(facts.name), label)).or_default().add(&span, range);
        }
    };
    let merge = |sums: &mut Sums, more: Sums| {
        more.stats.into_iter().for_each(|(key, stats)| sums.stats.entry(key).or_default().merge(&stats));
    };
    let sums = requests(trace.unfiltered(), &places, range, progress, Sums::default, add, merge)?;
    let row = |((group, handler), stats)| Row {
        detail: group,
        ..Row::new(symbols.text(handler), Cow::Owned(stats))
    };
    Ok(sums.stats.into_iter().map(row).collect())
}

/// The user's function that a request was handed to, by the last of a server's dispatchers or else by
/// the thread's entry function. If a library's handler does the work, it is the user's nearest caller.
fn handler(trace: &Trace, stack: StackId) -> Option<Frame> {
    let (symbols, frames) = (trace.symbols(), trace.symbols().frames(stack));
    let purpose = |frame: &Frame| names::purpose(&symbols.text(frame.function));
    let outermost_user = |called: &[Frame]| {
        called.iter().rev().copied().filter(|frame| frame.role.is_user_code()).min_by_key(|frame| frame.role)
    };
    match frames.iter().position(|frame| purpose(frame) == Purpose::Handler) {
        Some(dispatcher) => outermost_user(&frames[..=dispatcher]).or_else(|| trace.user_frame(stack)),
        None => {
            let is_entry =
                |frame: &Frame| frame.role < FrameRole::Runtime && purpose(frame) != Purpose::ThreadStart;
            outermost_user(&frames[..frames.iter().rposition(is_entry)?])
        }
    }
}
