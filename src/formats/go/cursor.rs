//! Decodes one stream of events, and keeps its time running forward.

use std::marker::PhantomData;
use std::ops::Range;

use super::action::{NO_OWNER, OwnerContext};
use super::encoding::{Encoding, Event};
use super::generation::{Batch, BatchEnd};
use super::header::Version;
use crate::model::Warnings;

/// The runtime adjusts ticks to keep them increasing within a batch, so a repair of up to this many is not
/// worth a warning.
const MAX_RUNTIME_ADJUSTMENT: u64 = 256;
pub const CLOCK_REPAIR: &str =
    "the clocks of two CPUs disagree, and an event was moved or dropped to keep the order";

/// A position in one stream.
pub struct Cursor<'a, E> {
    /// The file up to the end of the current batch.
    bytes: &'a [u8],
    file: &'a [u8],
    /// The offset of the next event.
    at: usize,
    later_batches: &'a [Batch],
    /// The ticks as the file has them. `ticks` differs where a repair was needed.
    recorded_ticks: u64,
    max_ticks: u64,
    pub owner: u64,
    /// The current event, its offset in the file, and its ticks.
    pub event: Event,
    pub offset: usize,
    pub ticks: u64,
    encoding: PhantomData<E>,
}

impl<'a, E: Encoding> Cursor<'a, E> {
    /// A cursor before the first event of `batches`, which all have one owner.
    pub fn new(file: &'a [u8], batches: &'a [Batch]) -> Self {
        Self {
            bytes: &[],
            file,
            at: 0,
            later_batches: batches,
            recorded_ticks: 0,
            max_ticks: 0,
            owner: batches.first().map_or(0, |batch| batch.owner),
            event: Event::default(),
            offset: 0,
            ticks: 0,
            encoding: PhantomData,
        }
    }

    /// Moves to the next event, and returns whether there is one. Damage is reported only if it lies within
    /// the ticks of `slice`, so that only one slice reports it.
    #[inline(always)]
    pub fn advance(&mut self, slice: &Range<u64>, warnings: &mut Warnings) -> bool {
        loop {
            let mut at = self.at;
            self.offset = at;
            match E::next_event(self.bytes, &mut at, &mut self.event) {
                Ok(true) => {
                    self.at = at;
                    break;
                }
                outcome if self.next_batch(outcome.is_err(), slice, warnings) => {}
                _ => return false,
            }
        }
        self.recorded_ticks = self.recorded_ticks.wrapping_add(self.event.args[0]);
        if self.ticks <= self.recorded_ticks && self.recorded_ticks <= self.max_ticks {
            self.ticks = self.recorded_ticks;
        } else {
            self.repair_ticks(slice, warnings);
        }
        true
    }

    /// Like [`advance`](Self::advance), but reports no damage.
    pub fn advance_quietly(&mut self) -> bool {
        self.advance(&(0..0), &mut Warnings::default())
    }

    #[inline(always)]
    pub fn is_before_common_event(&self) -> bool {
        self.bytes.get(self.at).is_some_and(|&first| E::is_common(first))
    }

    /// Passes the common events that come next to `take`, for as long as it accepts them and they lie
    /// before the ticks `until`. Afterwards `event` is stale until the next [`advance`](Self::advance).
    #[inline(always)]
    pub fn decode_run(&mut self, until: u64, take: impl FnMut(&Event, u64) -> Option<()>) {
        self.advance_by(
            until,
            #[inline(always)]
            |bytes, at, ticks, last| decode_run::<E>(bytes, at, ticks, last, take),
        );
    }

    /// Updates `context` for the current event, and for the common ones after it before the ticks `until`.
    pub fn observe_run(&mut self, until: u64, context: &mut OwnerContext, version: Version) {
        context.observe(E::action(&self.event, version), self.owner, self.ticks);
        self.advance_by(until, |bytes, at, ticks, last| {
            observe_run::<E>(bytes, at, ticks, last, context, version)
        });
    }

    /// Moves to the offset and the ticks that `run` reaches, unless the clock is being repaired.
    #[inline(always)]
    fn advance_by(&mut self, until: u64, run: impl FnOnce(&[u8], usize, u64, u64) -> (usize, u64)) {
        if self.ticks == self.recorded_ticks {
            let last = self.max_ticks.min(until.saturating_sub(1));
            (self.at, self.ticks) = run(self.bytes, self.at, self.ticks, last);
            self.recorded_ticks = self.ticks;
        }
    }

    #[cold]
    fn next_batch(&mut self, is_faulty: bool, slice: &Range<u64>, warnings: &mut Warnings) -> bool {
        // The scan has already warned of a batch that the file ends in.
        if is_faulty && slice.contains(&self.ticks) && self.bytes.len() < self.file.len() {
            warnings.at(self.offset, "an event could not be decoded, and the rest of its batch was skipped");
        }
        let Some(batch) = self.later_batches.split_off_first() else { return false };
        (self.bytes, self.at) = (&self.file[..batch.body.end], batch.body.start);
        (self.recorded_ticks, self.ticks, self.max_ticks) = (batch.base, batch.min_ticks, batch.max_ticks);
        true
    }

    #[cold]
    fn repair_ticks(&mut self, slice: &Range<u64>, warnings: &mut Warnings) {
        self.ticks = self.recorded_ticks.min(self.max_ticks).max(self.ticks);
        if self.ticks.abs_diff(self.recorded_ticks) > MAX_RUNTIME_ADJUSTMENT && slice.contains(&self.ticks) {
            warnings.at(self.offset, CLOCK_REPAIR);
        }
    }

    /// Orders cursors by ticks, then by the rank of their event, and then by `position`.
    #[inline(always)]
    pub fn sort_key(&self, position: usize) -> u128 {
        u128::from(self.ticks) << 64 | u128::from(E::tie_rank(self.event.kind)) << 32 | position as u128
    }
}

/// Passes `take` each common event from `at` on with its ticks, up to the ticks `last`. Returns the offset
/// and the ticks that it reached.
#[inline(always)]
fn decode_run<E: Encoding>(
    bytes: &[u8],
    at: usize,
    mut ticks: u64,
    last: u64,
    mut take: impl FnMut(&Event, u64) -> Option<()>,
) -> (usize, u64) {
    // With this bound the ticks cannot overflow.
    let last = last.min(u64::MAX / 2);
    let Some(mut rest) = bytes.get(at..).filter(|_| ticks <= last) else { return (at, ticks) };
    while let Some(first_bytes) = rest.first_chunk() {
        let taken = E::common_event(
            first_bytes,
            #[inline(always)]
            |event, length| {
                let then = Some(ticks + event.args[0]).filter(|&then| then <= last)?;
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

/// A [`decode_run`] that only updates `context`.
#[inline(never)]
pub fn observe_run<E: Encoding>(
    bytes: &[u8],
    at: usize,
    ticks: u64,
    last: u64,
    context: &mut OwnerContext,
    version: Version,
) -> (usize, u64) {
    let mut seen = *context;
    let reached = decode_run::<E>(
        bytes,
        at,
        ticks,
        last,
        #[inline(always)]
        |event, ticks| {
            // No common event depends on the owner.
            seen.observe(E::action(event, version), NO_OWNER, ticks);
            Some(())
        },
    );
    *context = seen;
    reached
}

/// The state of the owner after `batch`. The first call decodes the batch.
pub fn batch_end<E: Encoding>(file: &[u8], batch: &Batch, version: Version) -> BatchEnd {
    *batch.end.get_or_init(|| {
        let mut end = BatchEnd { ticks: None, context: OwnerContext::default() };
        let mut cursor = Cursor::<E>::new(file, std::slice::from_ref(batch));
        while cursor.advance_quietly() {
            cursor.observe_run(u64::MAX, &mut end.context, version);
            end.ticks = Some(cursor.ticks);
        }
        end
    })
}
