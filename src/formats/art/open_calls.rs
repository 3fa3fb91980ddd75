//! Names the calls that are still open at the last record, for a warning.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use rayon::prelude::*;

use super::decoder::Decoder;
use super::item::{Action, Record};
use super::tables::Tables;
use crate::formats::ScanContext;
use crate::model::{CompactSort, Result, text};

const NAMED_THREADS: usize = 3;
const NAMED_CALLS: usize = 3;

/// What some records do to one thread's stack.
#[derive(Default)]
struct StackChange {
    /// Exits from calls that were open before.
    popped: usize,
    /// The methods that were entered and not left, outermost first.
    pushed: Vec<u64>,
}

type ByThread = BTreeMap<u32, StackChange>;

/// A clause such as `main was in Db.lock, called by Main.onClick`.
pub fn describe(
    context: &ScanContext,
    decoder: &Decoder,
    slices: &[Range<usize>],
    tables: &Tables,
) -> Result<String> {
    let bytes = context.source.bytes();
    let read = |slice: &Range<usize>| {
        let mut threads = ByThread::new();
        decoder.walk(bytes, slice.clone(), &mut |record: Record| {
            let stack = threads.entry(record.thread).or_default();
            match record.action {
                Action::ENTRY => stack.pushed.extend(record.method),
                Action::UNUSED => {}
                _ => stack.popped += usize::from(stack.pushed.pop().is_none()),
            }
            ControlFlow::Continue(())
        });
        context.source.consumed(slice.len());
        context.progress.check().map(|()| threads)
    };
    let threads =
        slices.par_iter().map(read).try_reduce(ByThread::new, |earlier, later| Ok(append(earlier, later)))?;
    let name =
        |id: u32| tables.threads.get(&id).map_or_else(|| format!("thread {id}"), |name| name.to_string());
    let mut open: Vec<_> = threads.into_iter().filter(|(_, stack)| !stack.pushed.is_empty()).collect();
    open.compact_sort_by_cached_key(|&(id, _)| name(id) != "main");
    let clause = |(id, stack): &(u32, StackChange)| {
        let calls =
            stack.pushed.iter().rev().take(NAMED_CALLS).map(|&method| tables.method_name(bytes, method));
        format!("{} was in {}", name(*id), calls.collect::<Vec<_>>().join(", called by "))
    };
    let mut clauses: Vec<_> = open.iter().take(NAMED_THREADS).map(clause).collect();
    if open.is_empty() {
        clauses.push("no call was open".into());
    } else if open.len() > NAMED_THREADS {
        clauses.push(format!("{} threads in all had calls open", open.len()));
    }
    Ok(text::printable(&clauses.join("; ")).into())
}

fn append(mut earlier: ByThread, later: ByThread) -> ByThread {
    for (thread, StackChange { popped, pushed }) in later {
        let stack = earlier.entry(thread).or_default();
        stack.popped += popped.saturating_sub(stack.pushed.len());
        stack.pushed.truncate(stack.pushed.len().saturating_sub(popped));
        stack.pushed.extend(pushed);
    }
    earlier
}
