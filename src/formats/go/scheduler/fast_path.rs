//! Handles a stream's common events ahead of their turn, for as long as none can depend on another stream.
//!
//! This does the same as `dispatch` for the starts, blocks and wake-ups of goroutines and stacks that the
//! slice has already seen. At any other event it stops, and leaves that event to `dispatch`.

use super::state::{Goroutine, LastChange, NO_HOLDER, Owner, Scheduler, wait_key};
use crate::formats::go::action::Action;
use crate::formats::go::cursor::Cursor;
use crate::formats::go::encoding::Encoding;
use crate::formats::sink::{Slot, StateWriter};
use crate::model::{Kind, Nanos, Span, Track};

const NO_GOROUTINE: Goroutine = Goroutine { track: Track::NONE, slot: Slot(u32::MAX) };

impl Scheduler<'_, '_> {
    #[inline(never)]
    pub(super) fn run_fast_path<E: Encoding>(&mut self, stream: usize, cursor: &mut Cursor<E>, until: u64) {
        let Self { context, sink, owners, last_changes, recent, counts, uncounted, .. } = self;
        // The run stops at the edge of the counting range, so that all its events count or none does.
        let (now, counting) = (context.clock.time(cursor.ticks), sink.counting());
        let (counts, last) = match now {
            _ if now < counting.start => (uncounted, counting.start - 1),
            _ if now <= counting.end => (counts, counting.end),
            _ => (uncounted, Nanos::MAX),
        };
        let Some(clock) = context.clock.fast_from(cursor.ticks, last.min(context.duration)) else { return };
        let Owner { goroutine, cpu, thread, .. } = owners[stream];
        let mut current = goroutine.unwrap_or(NO_GOROUTINE);
        let mut goroutines = Goroutines { states: sink.state_writer(), last_changes };
        let holder = stream as u32;
        cursor.decode_run(
            until.min(clock.until),
            #[inline(always)]
            |event, ticks| {
                let time = clock.time(ticks);
                match E::action(event, context.version) {
                    Action::Start { goroutine, sequence, label: 0 } => {
                        let running = Span::at(Kind::Running, Track::thread(goroutine), time);
                        current = goroutines.advance::<E>(
                            Span { cpu, peer: thread, ..running },
                            sequence,
                            holder,
                        )?;
                    }
                    Action::Unblock { goroutine, sequence, stack } => {
                        let runnable = Span::at(Kind::Runnable, Track::thread(goroutine), time);
                        let (peer, peer_stack) = (current.track, *recent.stacks.get(stack)?);
                        goroutines.advance::<E>(
                            Span { peer, peer_stack, ..runnable },
                            sequence,
                            NO_HOLDER,
                        )?;
                    }
                    // No other stream can change the state of a running goroutine.
                    Action::Block { reason, stack } => {
                        let waiting = recent.waits.get(wait_key(reason, stack))?.span(current.track, time);
                        goroutines.release(current.slot, waiting, holder)?;
                        current = NO_GOROUTINE;
                    }
                    _ => return None,
                }
                counts[usize::from(event.kind)] += 1;
                Some(())
            },
        );
        owners[stream].goroutine = Some(current).filter(|goroutine| goroutine.track != Track::NONE);
    }
}

/// The parts of the scheduler that the loop changes.
struct Goroutines<'s> {
    states: StateWriter<'s>,
    last_changes: &'s mut [LastChange],
}

impl Goroutines<'_> {
    /// Records a change of state if its sequence number proves it to be the goroutine's next.
    #[inline(always)]
    fn advance<E: Encoding>(&mut self, next: Span, sequence: u64, holder: u32) -> Option<Goroutine> {
        let slot = self.states.slot(next.track)?;
        let last = self.last_changes.get_mut(slot.0 as usize)?;
        let sequence = match sequence {
            // V1 leaves the number out when the previous change was on the same processor.
            0 if E::BATCHED_BY_PROCESSOR => last.implied_sequence(),
            _ if last.holder == NO_HOLDER && sequence == last.sequence.wrapping_add(1) => sequence,
            _ => return None,
        };
        self.states.enter(slot, next)?;
        *last = LastChange { sequence, time: next.start, holder };
        Some(Goroutine { track: next.track, slot })
    }

    #[inline(always)]
    fn release(&mut self, slot: Slot, next: Span, holder: u32) -> Option<()> {
        let last = self.last_changes.get_mut(slot.0 as usize).filter(|last| last.holder == holder)?;
        self.states.enter(slot, next)?;
        last.holder = NO_HOLDER;
        Some(())
    }
}
