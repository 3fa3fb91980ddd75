//! Merges the streams of one slice by time.
//!
//! A slice begins in the middle of each owner's stream. The owner's context at that moment comes from the
//! earlier part of the same batch, and whatever that does not set, from the ends of the batches before.

use std::ops::Range;

use super::action::OwnerContext;
use super::cursor::{Cursor, batch_end};
use super::encoding::Encoding;
use super::generation::Generation;
use super::header::Version;
use crate::model::Warnings;

/// Receives the merged events.
pub trait EventHandler<E> {
    /// Handles the cursor's event. `stream` is the cursor's index among those that [`open`] returned.
    fn handle(&mut self, stream: usize, cursor: &Cursor<E>);
    /// May handle further events of this stream before their turn, if they cannot depend on other streams.
    /// When threads run in parallel, the merge would otherwise switch streams at nearly every event.
    fn run_ahead(&mut self, stream: usize, cursor: &mut Cursor<E>, until: u64);
    fn warnings(&mut self) -> &mut Warnings;
}

/// For each stream that has events in the slice, returns a cursor on the first of them and the owner's
/// context before it.
pub fn open<'a, E: Encoding>(
    file: &'a [u8],
    generation: &'a Generation,
    slice: &Range<u64>,
    version: Version,
    warnings: &mut Warnings,
) -> (Vec<Cursor<'a, E>>, Vec<OwnerContext>) {
    let open_stream = |stream: &Range<usize>| {
        let batches = &generation.batches[stream.clone()];
        let (earlier, batches) =
            batches.split_at(batches.partition_point(|batch| batch.max_ticks < slice.start));
        let first = batches.first().filter(|batch| batch.min_ticks < slice.end)?;
        let known_end = first.end.get().and_then(|end| end.ticks);
        if batches.len() == 1 && known_end.is_some_and(|end| end.max(first.min_ticks) < slice.start) {
            return None;
        }
        let (mut cursor, mut context) = (Cursor::<E>::new(file, batches), OwnerContext::default());
        loop {
            if !cursor.advance(slice, warnings) {
                // With the batch's end known, later slices can skip this stream without decoding it.
                batch_end::<E>(file, first, version);
                return None;
            }
            if cursor.ticks >= slice.start {
                break;
            }
            cursor.observe_run(slice.start, &mut context, version);
        }
        if cursor.ticks >= slice.end {
            return None;
        }
        for batch in earlier.iter().rev() {
            let needs_provisional = E::BATCHED_BY_PROCESSOR && context.provisional.is_none();
            if context.goroutine.is_some() && context.paired_with.is_some() && !needs_provisional {
                break;
            }
            context = context.or(batch_end::<E>(file, batch, version).context);
        }
        Some((cursor, context))
    };
    generation.streams.iter().filter_map(open_stream).unzip()
}

/// Passes the events before `slice.end` to `handler`, earliest first except for those that run ahead.
#[inline(always)]
pub fn run<E: Encoding>(cursors: &mut [Cursor<E>], slice: &Range<u64>, handler: &mut impl EventHandler<E>) {
    // The queue has the latest key first. Few owners are busy at once, so a key nearly always goes back
    // near the end.
    let mut queue: Vec<u128> =
        cursors.iter().enumerate().map(|(position, cursor)| cursor.sort_key(position)).collect();
    queue.sort_unstable_by(|a, b| b.cmp(a));
    let end = u128::from(slice.end) << 64;
    while let Some(key) = queue.pop() {
        let (stream, limit) = (key as u32 as usize, queue.last().copied().unwrap_or(end));
        let cursor = &mut cursors[stream];
        let key = loop {
            handler.handle(stream, cursor);
            handler.run_ahead(stream, cursor, slice.end);
            let key = if cursor.advance(slice, handler.warnings()) { cursor.sort_key(stream) } else { end };
            if key >= limit {
                break key;
            }
        };
        if key < end {
            requeue(&mut queue, key);
        }
    }
}

#[inline(always)]
fn requeue(queue: &mut Vec<u128>, key: u128) {
    match **queue {
        [.., second, first] if second > key => {
            let last = queue.len() - 1;
            queue[last] = key;
            queue.push(first);
        }
        _ => queue.insert(queue.partition_point(|&other| other > key), key),
    }
}
