//! One slice's events in order of time, each with the context of its owner.
//!
//! A slice begins in the middle of its owners' batches. What an owner was doing at that moment comes
//! from the start of its batch, and failing that from the endings of the batches before, each of
//! which is worked out once.

use std::marker::PhantomData;
use std::ops::Range;

use super::Version;
use super::action::{Context, NOBODY};
use super::generation::{Batch, Ending, Generation};
use super::layout::{Event, Layout};
use crate::model::Warnings;

/// The runtime nudges ticks to keep them increasing within a batch. More than this is a fault.
const NUDGE_TICKS: u64 = 256;
pub const CLOCK_REPAIR: &str =
    "the clocks of two CPUs disagree, and an event was moved or dropped to keep the order";

/// A place in one owner's events.
pub struct Cursor<'a, L> {
    /// The file up to the end of the batch.
    bytes: &'a [u8],
    file: &'a [u8],
    at: usize,
    later: &'a [Batch],
    written_ticks: u64,
    greatest: u64,
    pub owner: u64,
    /// The event that it is on.
    pub event: Event,
    pub offset: usize,
    pub ticks: u64,
    layout: PhantomData<L>,
}

impl<'a, L: Layout> Cursor<'a, L> {
    /// Before the first event of `batches`, which are one owner's.
    pub fn new(file: &'a [u8], batches: &'a [Batch]) -> Self {
        Self {
            bytes: &[],
            file,
            at: 0,
            later: batches,
            written_ticks: 0,
            greatest: 0,
            owner: batches.first().map_or(0, |batch| batch.owner),
            event: Event::default(),
            offset: 0,
            ticks: 0,
            layout: PhantomData,
        }
    }

    /// Moves to the next event, if there is one. Faults are reported only if they come at ticks in
    /// `slice`, so that each is reported once.
    #[inline(always)]
    pub fn advance(&mut self, slice: &Range<u64>, warnings: &mut Warnings) -> bool {
        loop {
            let mut at = self.at;
            self.offset = at;
            match L::next_event(self.bytes, &mut at, &mut self.event) {
                Ok(true) => {
                    self.at = at;
                    break;
                }
                outcome if self.next_batch(outcome.is_err(), slice, warnings) => {}
                _ => return false,
            }
        }
        self.written_ticks = self.written_ticks.wrapping_add(self.event.numbers[0]);
        if self.ticks <= self.written_ticks && self.written_ticks <= self.greatest {
            self.ticks = self.written_ticks;
        } else {
            self.repair_ticks(slice, warnings);
        }
        true
    }

    #[inline(always)]
    pub fn is_before_common_event(&self) -> bool {
        self.bytes.get(self.at).is_some_and(|&first| L::is_common(first))
    }

    /// Moves on past the common events that come next, before the ticks `until`, for as long as `take`
    /// accepts them. Only [`advance`](Self::advance) puts the cursor on an event again.
    #[inline(always)]
    pub fn sprint(&mut self, until: u64, take: impl FnMut(&Event, u64) -> Option<()>) {
        self.pass(
            until,
            #[inline(always)]
            |bytes, at, ticks, last| sprint::<L>(bytes, at, ticks, last, take),
        );
    }

    fn skim(&mut self, until: u64, context: &mut Context, version: Version) {
        self.pass(until, |bytes, at, ticks, last| skim::<L>(bytes, at, ticks, last, context, version));
    }

    #[inline(always)]
    fn pass(&mut self, until: u64, pass: impl FnOnce(&[u8], usize, u64, u64) -> (usize, u64)) {
        if self.ticks == self.written_ticks {
            let last = self.greatest.min(until.saturating_sub(1));
            (self.at, self.ticks) = pass(self.bytes, self.at, self.ticks, last);
            self.written_ticks = self.ticks;
        }
    }

    #[cold]
    fn next_batch(&mut self, is_faulty: bool, slice: &Range<u64>, warnings: &mut Warnings) -> bool {
        // The scan has spoken of a batch that the file ends in.
        if is_faulty && slice.contains(&self.ticks) && self.bytes.len() < self.file.len() {
            warnings.at(self.offset, "an event could not be decoded, and the rest of its batch was skipped");
        }
        let Some(batch) = self.later.split_off_first() else { return false };
        (self.bytes, self.at) = (&self.file[..batch.body.end], batch.body.start);
        (self.written_ticks, self.ticks, self.greatest) = (batch.base, batch.least, batch.greatest);
        true
    }

    #[cold]
    fn repair_ticks(&mut self, slice: &Range<u64>, warnings: &mut Warnings) {
        self.ticks = self.written_ticks.min(self.greatest).max(self.ticks);
        if self.ticks.abs_diff(self.written_ticks) > NUDGE_TICKS && slice.contains(&self.ticks) {
            warnings.at(self.offset, CLOCK_REPAIR);
        }
    }

    #[inline(always)]
    fn key(&self, position: usize) -> u128 {
        u128::from(self.ticks) << 64 | u128::from(L::tie_rank(self.event.kind)) << 32 | position as u128
    }
}

/// Offers `take` the common events from `at` on, with their ticks, up to the ticks `last`. Returns
/// the place and the ticks that it got to.
#[inline(always)]
fn sprint<L: Layout>(
    bytes: &[u8],
    at: usize,
    mut ticks: u64,
    last: u64,
    mut take: impl FnMut(&Event, u64) -> Option<()>,
) -> (usize, u64) {
    // With this bound the ticks cannot overflow.
    let last = last.min(u64::MAX / 2);
    let Some(mut rest) = bytes.get(at..).filter(|_| ticks <= last) else { return (at, ticks) };
    while let Some(window) = rest.first_chunk() {
        let taken = L::common_event(
            window,
            #[inline(always)]
            |event, length| {
                let then = Some(ticks + event.numbers[0]).filter(|&then| then <= last)?;
                take(event, then)?;
                (rest, ticks) = (&rest[length..], then);
                Some(())
            },
        );
        if taken.is_none() {
            break;
        }
    }
    (bytes.len() - rest.len(), ticks)
}

/// [`sprint`] for nothing but the context.
#[inline(never)]
pub fn skim<L: Layout>(
    bytes: &[u8],
    at: usize,
    ticks: u64,
    last: u64,
    context: &mut Context,
    version: Version,
) -> (usize, u64) {
    let mut seen = *context;
    let reached = sprint::<L>(
        bytes,
        at,
        ticks,
        last,
        #[inline(always)]
        |event, ticks| {
            // The owner matters to no common event.
            seen.observe(L::action(event, version), NOBODY, ticks);
            Some(())
        },
    );
    *context = seen;
    reached
}

/// Calls `visit` on each event of a batch.
pub fn walk<L: Layout>(file: &[u8], batch: &Batch, mut visit: impl FnMut(&Cursor<L>)) {
    let mut cursor = Cursor::<L>::new(file, std::slice::from_ref(batch));
    while cursor.advance(&(0..0), &mut Warnings::default()) {
        visit(&cursor);
    }
}

pub fn ending<L: Layout>(file: &[u8], batch: &Batch, version: Version) -> Ending {
    *batch.ending.get_or_init(|| {
        let mut ending = Ending { ticks: None, context: Context::default() };
        let mut cursor = Cursor::<L>::new(file, std::slice::from_ref(batch));
        while cursor.advance(&(0..0), &mut Warnings::default()) {
            ending.context.observe(L::action(&cursor.event, version), cursor.owner, cursor.ticks);
            cursor.skim(u64::MAX, &mut ending.context, version);
            ending.ticks = Some(cursor.ticks);
        }
        ending
    })
}

/// Whoever takes the merged events.
pub trait Follower<L> {
    /// `stream` numbers the owners in the order that [`open`] returned them.
    fn follow(&mut self, stream: usize, cursor: &Cursor<L>);
    /// Takes those of the owner's next events that cannot depend on other owners' earlier ones. Where
    /// threads run side by side, that spares switching between them at nearly every event.
    fn run_ahead(&mut self, stream: usize, cursor: &mut Cursor<L>, until: u64);
    fn warnings(&mut self) -> &mut Warnings;
}

/// For each owner with events in the slice, a cursor on the first of them and the context before it.
pub fn open<'a, L: Layout>(
    file: &'a [u8],
    generation: &'a Generation,
    slice: &Range<u64>,
    version: Version,
    warnings: &mut Warnings,
) -> (Vec<Cursor<'a, L>>, Vec<Context>) {
    let open_stream = |stream: &Range<usize>| {
        let batches = &generation.batches[stream.clone()];
        let (earlier, batches) =
            batches.split_at(batches.partition_point(|batch| batch.greatest < slice.start));
        let first = batches.first().filter(|batch| batch.least < slice.end)?;
        let known_end = first.ending.get().and_then(|ending| ending.ticks);
        if batches.len() == 1 && known_end.is_some_and(|end| end.max(first.least) < slice.start) {
            return None;
        }
        let (mut cursor, mut context) = (Cursor::<L>::new(file, batches), Context::default());
        loop {
            if !cursor.advance(slice, warnings) {
                // Spares later slices the same walk.
                ending::<L>(file, first, version);
                return None;
            }
            if cursor.ticks >= slice.start {
                break;
            }
            context.observe(L::action(&cursor.event, version), cursor.owner, cursor.ticks);
            cursor.skim(slice.start, &mut context, version);
        }
        if cursor.ticks >= slice.end {
            return None;
        }
        for batch in earlier.iter().rev() {
            let needs_amendable = L::BATCHED_BY_PROCESSOR && context.amendable.is_none();
            if context.goroutine.is_some() && context.partner.is_some() && !needs_amendable {
                break;
            }
            context = context.after(ending::<L>(file, batch, version).context);
        }
        Some((cursor, context))
    };
    generation.streams.iter().filter_map(open_stream).unzip()
}

/// Hands over the events before `slice.end`, earliest first but for those that run ahead.
#[inline(always)]
pub fn run<L: Layout>(cursors: &mut [Cursor<L>], slice: &Range<u64>, follower: &mut impl Follower<L>) {
    // Latest first. Few owners are busy at once, so a key is nearly always put back near the end.
    let mut queue: Vec<u128> =
        cursors.iter().enumerate().map(|(position, cursor)| cursor.key(position)).collect();
    queue.sort_unstable_by(|a, b| b.cmp(a));
    let end = u128::from(slice.end) << 64;
    while let Some(key) = queue.pop() {
        let (stream, limit) = (key as u32 as usize, queue.last().copied().unwrap_or(end));
        let cursor = &mut cursors[stream];
        let key = loop {
            follower.follow(stream, cursor);
            follower.run_ahead(stream, cursor, slice.end);
            let key = if cursor.advance(slice, follower.warnings()) { cursor.key(stream) } else { end };
            if key >= limit {
                break key;
            }
        };
        if key < end {
            put_back(&mut queue, key);
        }
    }
}

#[inline(always)]
fn put_back(queue: &mut Vec<u128>, key: u128) {
    match **queue {
        [.., second, first] if second > key => {
            let last = queue.len() - 1;
            queue[last] = key;
            queue.push(first);
        }
        _ => queue.insert(queue.partition_point(|&other| other > key), key),
    }
}
