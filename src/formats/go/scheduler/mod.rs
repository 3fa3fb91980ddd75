//! Follows goroutines through one slice's events, and tells the sink.
//!
//! Events are taken in order of time. Where clocks disagree, that order contradicts the goroutine's
//! own sequence numbers, and the change of state that comes too late is dropped.

mod ahead;
mod annotations;
mod dispatch;

use rustc_hash::FxHashMap;

use super::Version;
use super::action::{Context, NOBODY, Reason, Status};
use super::clock::Clock;
use super::layout::Layout;
use super::merge::{CLOCK_REPAIR, Cursor};
use super::reasons::{Known, Reasons};
use super::tables::Names;
use crate::formats::sink::{Sink, Slot};
use crate::model::{Flags, Kind, Label, NO_CPU, Nanos, Span, StackId, TimeRange, Track, TrackClass};

pub use annotations::{level_track, unpack_sweep};

/// Events closer than this can be out of order on a sound clock, which is not worth a warning.
const HARMLESS_DISORDER: Nanos = 5000;
/// A goroutine's `holder` before the slice has shown it, and when it is on no thread.
const ANY_HOLDER: u32 = u32::MAX;
const NO_HOLDER: u32 = u32::MAX - 1;

/// What stays the same throughout a slice.
pub struct Setting<'a> {
    pub version: Version,
    pub clock: Clock,
    pub duration: Nanos,
    pub names: Names<'a>,
    /// The tables for the runtime's own reasons, whose ids are the same in every generation.
    pub reason_names: Names<'a>,
    pub reasons: &'a Reasons,
    pub generation_start: Nanos,
    pub is_first_generation: bool,
    pub listing_end: u64,
    /// The goroutine that another thread reported to be in a system call on this one.
    pub in_syscall_on: &'a dyn Fn(u64) -> Option<u64>,
}

impl Setting<'_> {
    #[inline]
    fn reason(&self, reason: Reason) -> (Label, Known) {
        match reason {
            Reason::Known(known) => (self.reasons.wait(known).1, known),
            Reason::String(id) => self.reason_names.string(id),
        }
    }

    #[inline]
    fn wait(&self, reason: Reason, stack: u64) -> Wait {
        let ((stack, shown), (given, known)) = (self.names.stack(stack), self.reason(reason));
        let (kind, label) = self.reasons.wait(known.refined_by(shown));
        Wait { kind, label: label.or(given), stack }
    }
}

#[derive(Clone, Copy)]
struct Goroutine {
    track: Track,
    slot: Slot,
}

/// How far a goroutine has got.
#[derive(Clone, Copy)]
struct Order {
    sequence: u64,
    changed: Nanos,
    /// The stream that may next change its state by an event that does not name it.
    holder: u32,
}

impl Order {
    /// The number of a change that has none: the next one, if the last one's is known.
    #[inline(always)]
    fn unnumbered(&self) -> u64 {
        self.sequence.saturating_add(self.sequence.min(1))
    }
}

/// What one stream's owner is doing.
struct Owner {
    goroutine: Option<Goroutine>,
    cpu: u16,
    thread: Track,
    amendable: (u64, u64),
}

/// What a reason and a stack, as an event gives them, come to.
#[derive(Clone, Copy)]
struct Wait {
    kind: Kind,
    label: Label,
    stack: StackId,
}

impl Wait {
    #[inline(always)]
    fn span(self, track: Track, time: Nanos) -> Span {
        Span { label: self.label, stack: self.stack, ..Span::at(self.kind, track, time) }
    }
}

/// The event in hand.
#[derive(Clone, Copy)]
struct Now {
    stream: usize,
    time: Nanos,
    offset: usize,
}

pub struct Scheduler<'a, 'b> {
    setting: Setting<'a>,
    sink: &'a mut Sink<'b>,
    owners: Vec<Owner>,
    /// By slot.
    orders: Vec<Order>,
    recent: ahead::Recent,
    task_lanes: FxHashMap<Label, Track>,
    /// By type, the events that ran ahead: within the range that is counted, and outside it.
    counts: [u64; 256],
    uncounted: [u64; 256],
}

impl<'a, 'b> Scheduler<'a, 'b> {
    pub fn new<L: Layout>(
        setting: Setting<'a>,
        sink: &'a mut Sink<'b>,
        cursors: &[Cursor<L>],
        contexts: &[Context],
    ) -> Self {
        let mut scheduler = Self {
            setting,
            sink,
            owners: Vec::new(),
            orders: Vec::new(),
            recent: ahead::Recent::new(),
            task_lanes: FxHashMap::default(),
            counts: [0; 256],
            uncounted: [0; 256],
        };
        for (cursor, context) in cursors.iter().zip(contexts) {
            let partner = context.partner.unwrap_or(NOBODY);
            let (processor, thread) =
                if L::BATCHED_BY_PROCESSOR { (cursor.owner, partner) } else { (partner, cursor.owner) };
            let goroutine = context.goroutine.filter(|&id| id != 0).map(|id| scheduler.goroutine(id));
            let thread = scheduler.carrier(thread);
            let amendable = context.amendable.unwrap_or_default();
            scheduler.owners.push(Owner { goroutine, cpu: cpu(processor), thread, amendable });
        }
        scheduler
    }

    #[inline(always)]
    fn start(&mut self, now: Now, goroutine: Goroutine, sequence: u64) {
        self.owners[now.stream].goroutine = Some(goroutine);
        if self.advance(now, goroutine, sequence, now.stream as u32) {
            self.sink.enter(goroutine.slot, self.running(now, goroutine));
        }
    }

    #[inline(always)]
    fn running(&self, now: Now, goroutine: Goroutine) -> Span {
        let Owner { cpu, thread, .. } = self.owners[now.stream];
        Span { cpu, peer: thread, ..Span::at(Kind::Running, goroutine.track, now.time) }
    }

    #[inline(always)]
    fn block(&mut self, now: Now, reason: Reason, stack: u64) {
        let Some(goroutine) = self.release(now) else { return };
        let wait = self.setting.wait(reason, stack);
        self.recent.note_wait(reason, stack, wait);
        self.sink.enter(goroutine.slot, wait.span(goroutine.track, now.time));
    }

    #[inline(always)]
    fn unblock(&mut self, now: Now, goroutine: Goroutine, sequence: u64, stack: u64) {
        if self.advance(now, goroutine, sequence, NO_HOLDER) {
            let (peer, peer_stack) = (self.current(now), self.setting.names.stack(stack).0);
            self.recent.note_stack(stack, peer_stack);
            self.sink.enter(
                goroutine.slot,
                Span { peer, peer_stack, ..Span::at(Kind::Runnable, goroutine.track, now.time) },
            );
        }
    }

    fn stop(&mut self, now: Now, reason: Reason, stack: u64) {
        let Some(goroutine) = self.release(now) else { return };
        let ((label, reason), (stack, _)) = (self.setting.reason(reason), self.setting.names.stack(stack));
        let flags = if reason == Known::Gosched { Flags::YIELDED } else { Flags::empty() };
        self.sink.enter(
            goroutine.slot,
            Span { label, stack, flags, ..Span::at(Kind::Runnable, goroutine.track, now.time) },
        );
    }

    fn create(&mut self, now: Now, goroutine: u64, entry: u64, stack: u64, is_blocked: bool) {
        let state = self.state(now, goroutine, Status::Runnable, entry);
        let goroutine = self.goroutine(goroutine);
        let (kind, label) =
            if is_blocked { self.setting.reasons.wait(Known::Coroutine) } else { (state.kind, state.label) };
        let (peer, peer_stack) = (self.current(now), self.setting.names.stack(stack).0);
        if self.order(goroutine).sequence == 0 {
            self.sink.enter(goroutine.slot, Span { kind, label, peer, peer_stack, ..state });
        } else {
            self.drop_late(now, goroutine);
        }
    }

    fn destroy(&mut self, now: Now) {
        if let Some(goroutine) = self.release(now) {
            // The id of a C thread's goroutine comes back, and counts from zero again.
            self.order(goroutine).sequence = 0;
            self.sink.exit(goroutine.slot, now.time);
        }
    }

    fn enter_syscall(&mut self, now: Now, goroutine: Goroutine, time: Nanos, stack: u64) {
        let (peer, stack) = (self.owners[now.stream].thread, self.setting.names.stack(stack).0);
        self.sink
            .enter(goroutine.slot, Span { peer, stack, ..Span::at(Kind::Syscall, goroutine.track, time) });
    }

    fn end_syscall(&mut self, now: Now, kept_processor: bool) {
        self.recall_syscall(now);
        if kept_processor {
            if let Some(goroutine) = self.held(now) {
                self.sink.enter(goroutine.slot, self.running(now, goroutine));
            }
        } else if let Some(goroutine) = self.release(now) {
            self.sink.enter(goroutine.slot, Span::at(Kind::Runnable, goroutine.track, now.time));
        }
    }

    /// A thread that has been in a system call since before the generation has not said for whom.
    fn recall_syscall(&mut self, now: Now) {
        if self.owners[now.stream].goroutine.is_none() {
            let reported = (self.setting.in_syscall_on)(self.owners[now.stream].thread.id());
            self.owners[now.stream].goroutine = reported.map(|id| self.goroutine(id));
        }
    }

    /// Only the collector's workers get labels.
    fn label_run(&mut self, now: Now, label: u64) {
        let Some(goroutine) = self.held(now) else { return };
        let (label, mode) = self.setting.reason_names.string(label);
        let flags = if mode == Known::IdleWorker {
            Flags::GC_WORKER | Flags::GC_IDLE_WORKER
        } else {
            Flags::GC_WORKER
        };
        self.sink.relabel(goroutine.slot, Span { label, flags, ..self.running(now, goroutine) });
    }

    fn state(&self, now: Now, goroutine: u64, status: Status, stack: u64) -> Span {
        let (stack, shown) = self.setting.names.stack(stack);
        let (kind, label) = match status {
            Status::Runnable => (Kind::Runnable, Label::NONE),
            Status::Running => (Kind::Running, Label::NONE),
            Status::Syscall => (Kind::Syscall, Label::NONE),
            Status::Waiting => self.setting.reasons.wait(shown),
        };
        let cpu = if status == Status::Running { self.owners[now.stream].cpu } else { NO_CPU };
        Span { label, stack, cpu, ..Span::at(kind, Track::thread(goroutine), now.time) }
    }

    /// Takes a change of state that names its goroutine, unless a later one has been taken.
    #[inline(always)]
    fn advance(&mut self, now: Now, goroutine: Goroutine, sequence: u64, holder: u32) -> bool {
        let order = self.order(goroutine);
        if sequence < order.sequence && sequence != 0 {
            self.drop_late(now, goroutine);
            return false;
        }
        let sequence = if sequence == 0 { order.unnumbered() } else { sequence };
        *order = Order { sequence, changed: now.time, holder };
        true
    }

    /// The owner's goroutine, unless that has been seen to move on.
    #[inline(always)]
    fn held(&mut self, now: Now) -> Option<Goroutine> {
        let goroutine = self.owners[now.stream].goroutine?;
        let holder = self.order(goroutine).holder;
        if holder == now.stream as u32 || holder == ANY_HOLDER {
            return Some(goroutine);
        }
        self.drop_late(now, goroutine);
        None
    }

    /// Like [`held`](Self::held), and the owner lets it go.
    #[inline(always)]
    fn release(&mut self, now: Now) -> Option<Goroutine> {
        let goroutine = self.held(now);
        self.owners[now.stream].goroutine = None;
        self.order(goroutine?).holder = NO_HOLDER;
        goroutine
    }

    #[cold]
    fn drop_late(&mut self, now: Now, goroutine: Goroutine) {
        if now.time - self.order(goroutine).changed > HARMLESS_DISORDER {
            self.sink.warnings().at(now.offset, CLOCK_REPAIR);
        }
    }

    #[inline(always)]
    fn current(&self, now: Now) -> Track {
        self.owners[now.stream].goroutine.map_or(Track::NONE, |goroutine| goroutine.track)
    }

    #[inline(always)]
    fn goroutine(&mut self, id: u64) -> Goroutine {
        let track = Track::thread(id);
        let slot = self.sink.slot(track);
        if slot.0 as usize >= self.orders.len() {
            self.make_room(slot);
        }
        Goroutine { track, slot }
    }

    #[cold]
    fn make_room(&mut self, slot: Slot) {
        self.orders.resize(slot.0 as usize + 1, Order { sequence: 0, changed: 0, holder: ANY_HOLDER });
    }

    #[inline(always)]
    fn order(&mut self, goroutine: Goroutine) -> &mut Order {
        &mut self.orders[goroutine.slot.0 as usize]
    }

    fn carrier(&mut self, thread: u64) -> Track {
        if thread == NOBODY {
            return Track::NONE;
        }
        let track = Track::new(TrackClass::Carrier, thread);
        self.sink.mention(track, Kind::Running, TimeRange::new(0, self.setting.duration));
        track
    }

    #[inline(always)]
    fn time(&self, ticks: u64) -> Nanos {
        self.setting.clock.time(ticks).min(self.setting.duration)
    }
}

fn cpu(processor: u64) -> u16 {
    u16::try_from(processor).unwrap_or(NO_CPU)
}
