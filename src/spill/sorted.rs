//! Any number of spans in any order of the caller's choosing, in bounded memory: sorted runs are
//! packed away, and merged as they are read.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::Range;

use rayon::prelude::*;

use super::store::SpanStore;
use crate::model::{Kind, Result, Span};

/// The run being filled, the room to sort it, and the packed runs each take this share of the budget.
const MEMORY_SHARE: usize = 12;

struct Run {
    first: Span,
    blocks: Range<usize>,
}

/// Sorts spans by a key.
///
/// Spans of equal keys keep their order, except for [`Kind::Span`]. Of those the later comes first,
/// because the engine yields a span after those inside it.
pub struct Sorter<K> {
    pending: Vec<Span>,
    run_length: usize,
    sorted: Sorted<K>,
}

/// The result of a [`Sorter`], which can be read any number of times.
pub struct Sorted<K> {
    key: K,
    runs: Vec<Run>,
    store: SpanStore,
    count: u64,
}

impl<O: Ord, K: Fn(&Span) -> O + Sync> Sorter<K> {
    /// Spans of equal keys are of one kind. `memory` is the whole program's budget.
    pub fn new(memory: usize, key: K) -> Self {
        let sorted = Sorted { key, runs: Vec::new(), store: SpanStore::new(memory / MEMORY_SHARE), count: 0 };
        Self { pending: Vec::new(), run_length: (memory / MEMORY_SHARE / size_of::<Span>()).max(1), sorted }
    }

    pub fn push(&mut self, span: Span) {
        self.pending.push(span);
        if self.pending.len() == self.run_length {
            self.flush_run();
        }
    }

    /// Fails if the spans could not all be kept, so that a long job need not run to its end.
    pub fn check(&mut self) -> Result<()> {
        self.sorted.store.check()
    }

    pub fn finish(mut self) -> Result<Sorted<K>> {
        self.flush_run();
        self.sorted.store.finish()?;
        Ok(self.sorted)
    }

    fn flush_run(&mut self) {
        let Sorted { key, runs, store, count } = &mut self.sorted;
        self.pending.par_sort_by_key(&*key);
        let ties = self.pending.chunk_by_mut(|one, next| one.kind == Kind::Span && key(one) == key(next));
        ties.for_each(<[Span]>::reverse);
        if let Some(&first) = self.pending.first() {
            runs.push(Run { first, blocks: store.push_run(&self.pending) });
        }
        *count += self.pending.len() as u64;
        self.pending.clear();
    }
}

impl<O: Ord, K: Fn(&Span) -> O> Sorted<K> {
    pub fn count(&self) -> u64 {
        self.count
    }

    /// A run is unpacked a block at a time, and only once the merge has reached it.
    pub fn for_each(&self, mut visit: impl FnMut(&Span) -> Result<()>) -> Result<()> {
        let rank = |span: &Span, run: usize| {
            Reverse(((self.key)(span), if span.kind == Kind::Span { !run } else { run }, run))
        };
        let mut heads: BinaryHeap<_> =
            self.runs.iter().enumerate().map(|(at, run)| rank(&run.first, at)).collect();
        let mut unread: Vec<_> =
            self.runs.iter().map(|run| (Vec::new().into_iter(), run.blocks.clone())).collect();
        let refill = |(spans, blocks): &mut (std::vec::IntoIter<Span>, Range<usize>)| -> Result<()> {
            if spans.len() == 0 {
                *spans = blocks.next().map_or(Ok(Vec::new()), |block| self.store.read(block))?.into_iter();
            }
            Ok(())
        };
        while let Some(mut head) = heads.peek_mut() {
            let Reverse((_, _, at)) = *head;
            let run = &mut unread[at];
            refill(run)?;
            run.0.next().map_or(Ok(()), |span| visit(&span))?;
            refill(run)?;
            match run.0.as_slice().first() {
                Some(next) => *head = rank(next, at),
                None => drop(PeekMut::pop(head)),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Track;

    #[test]
    fn the_order_is_the_same_however_many_runs_there_are() {
        let span = |n: u64| {
            let kind = if n.is_multiple_of(2) { Kind::Span } else { Kind::Log };
            Span { value: n, ..Span::at(kind, Track::thread(1), (n * 7919 % 101) as i64) }
        };
        let mut expected: Vec<Span> = (0..6000).map(span).collect();
        expected.sort_by_key(|span| {
            (span.start, span.kind, if span.kind == Kind::Span { !span.value } else { span.value })
        });
        for memory in [0, 50_000, 2 << 20, 100 << 20] {
            let mut sorter = Sorter::new(memory, |span: &Span| (span.start, span.kind));
            (0..6000).for_each(|n| sorter.push(span(n)));
            let mut found = Vec::new();
            let keep = |span: &Span| {
                found.push(*span);
                Ok(())
            };
            sorter.finish().unwrap().for_each(keep).unwrap();
            assert!(found == expected, "with {memory} bytes");
        }
    }
}
