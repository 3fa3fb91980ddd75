//! Takes one owner's events ahead of their turn, for as long as none can depend on another owner's.
//!
//! This is the quick twin of `dispatch` for starts, blocks and wake-ups of goroutines that the slice
//! has met. It stops, having changed nothing, at any other event.

use super::{Goroutine, NO_HOLDER, Order, Owner, Scheduler, Wait};
use crate::formats::go::action::{Action, Reason};
use crate::formats::go::layout::Layout;
use crate::formats::go::merge::Cursor;
use crate::formats::sink::{Slot, StateWriter};
use crate::model::{Kind, Nanos, Span, StackId, Track};

const REMEMBERED: usize = 256;
/// The numbers of a common event are short, so none is this.
const NO_ID: u64 = u64::MAX;
const NO_GOROUTINE: Goroutine = Goroutine { track: Track::NONE, slot: Slot(u32::MAX) };

/// What ids came to when they were last seen, by the low bits of the stack's.
pub(super) struct Recent {
    waits: [([u64; 2], Wait); REMEMBERED],
    stacks: [(u64, StackId); REMEMBERED],
}

impl Recent {
    pub fn new() -> Self {
        let wait = Wait { kind: Kind::WaitOther, label: Default::default(), stack: StackId::NONE };
        Self { waits: [([NO_ID; 2], wait); REMEMBERED], stacks: [(NO_ID, StackId::NONE); REMEMBERED] }
    }

    #[inline(always)]
    fn wait(&self, reason: Reason, stack: u64) -> Option<Wait> {
        let ([known_stack, known_reason], wait) = &self.waits[stack as usize % REMEMBERED];
        (*known_stack == stack && *known_reason == reason_id(reason)).then_some(*wait)
    }

    #[inline(always)]
    fn stack(&self, id: u64) -> Option<StackId> {
        let (known, stack) = self.stacks[id as usize % REMEMBERED];
        (known == id).then_some(stack)
    }

    pub fn note_wait(&mut self, reason: Reason, stack: u64, wait: Wait) {
        self.waits[stack as usize % REMEMBERED] = ([stack, reason_id(reason)], wait);
    }

    pub fn note_stack(&mut self, id: u64, stack: StackId) {
        self.stacks[id as usize % REMEMBERED] = (id, stack);
    }
}

#[inline(always)]
fn reason_id(reason: Reason) -> u64 {
    match reason {
        Reason::Known(known) => !(known as u64),
        Reason::String(id) => id,
    }
}

impl Scheduler<'_, '_> {
    #[inline(never)]
    pub(super) fn take_ahead<L: Layout>(&mut self, stream: usize, cursor: &mut Cursor<L>, until: u64) {
        let Self { setting, sink, owners, orders, recent, counts, uncounted, .. } = self;
        // Either all the events are counted or none is.
        let (now, counting) = (setting.clock.time(cursor.ticks), sink.counting());
        let (counts, last) = match now {
            _ if now < counting.start => (uncounted, counting.start - 1),
            _ if now <= counting.end => (counts, counting.end),
            _ => (uncounted, Nanos::MAX),
        };
        let Some(clock) = setting.clock.near(cursor.ticks, last.min(setting.duration)) else { return };
        let Owner { goroutine, cpu, thread, .. } = owners[stream];
        let mut current = goroutine.unwrap_or(NO_GOROUTINE);
        let mut threads = Threads { changes: sink.state_writer(), orders };
        let holder = stream as u32;
        cursor.sprint(
            until.min(clock.until),
            #[inline(always)]
            |event, ticks| {
                let time = clock.time(ticks);
                match L::action(event, setting.version) {
                    Action::Start { goroutine, sequence, label: 0 } => {
                        let running = Span::at(Kind::Running, Track::thread(goroutine), time);
                        current =
                            threads.advance::<L>(Span { cpu, peer: thread, ..running }, sequence, holder)?;
                    }
                    Action::Unblock { goroutine, sequence, stack } => {
                        let runnable = Span::at(Kind::Runnable, Track::thread(goroutine), time);
                        let (peer, peer_stack) = (current.track, recent.stack(stack)?);
                        threads.advance::<L>(Span { peer, peer_stack, ..runnable }, sequence, NO_HOLDER)?;
                    }
                    // Nothing else happens to a goroutine while it runs.
                    Action::Block { reason, stack } => {
                        let waiting = recent.wait(reason, stack)?.span(current.track, time);
                        threads.release(current.slot, waiting, holder)?;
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

struct Threads<'s> {
    changes: StateWriter<'s>,
    orders: &'s mut [Order],
}

impl Threads<'_> {
    /// Takes a change of state if it is provably the goroutine's next.
    #[inline(always)]
    fn advance<L: Layout>(&mut self, next: Span, sequence: u64, holder: u32) -> Option<Goroutine> {
        let slot = self.changes.slot(next.track)?;
        let order = self.orders.get_mut(slot.0 as usize)?;
        let sequence = match sequence {
            // The old layout leaves the number out when the change before was on the same processor.
            0 if L::BATCHED_BY_PROCESSOR => order.unnumbered(),
            _ if order.holder == NO_HOLDER && sequence == order.sequence.wrapping_add(1) => sequence,
            _ => return None,
        };
        self.changes.enter(slot, next)?;
        *order = Order { sequence, changed: next.start, holder };
        Some(Goroutine { track: next.track, slot })
    }

    #[inline(always)]
    fn release(&mut self, slot: Slot, next: Span, holder: u32) -> Option<()> {
        let order = self.orders.get_mut(slot.0 as usize).filter(|order| order.holder == holder)?;
        self.changes.enter(slot, next)?;
        order.holder = NO_HOLDER;
        Some(())
    }
}
