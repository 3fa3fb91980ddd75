//! The scheduler's state, and the changes of a goroutine's state that events cause.

use rustc_hash::FxHashMap;

use crate::formats::go::action::{NO_OWNER, OwnerContext, ReasonRef, Status};
use crate::formats::go::clock::Clock;
use crate::formats::go::cursor::{CLOCK_REPAIR, Cursor};
use crate::formats::go::encoding::Encoding;
use crate::formats::go::header::Version;
use crate::formats::go::reasons::{Labels, Reason};
use crate::formats::go::tables::Resolver;
use crate::formats::sink::{Sink, Slot};
use crate::model::{Cache, Flags, Kind, Label, NO_CPU, Nanos, Span, StackId, TimeRange, Track, TrackClass};

/// Events this close together can be out of order even on a sound clock, which is not worth a warning.
const MAX_HARMLESS_SKEW: Nanos = 5000;
/// The `holder` of a goroutine that the slice has not yet seen start or stop.
const UNKNOWN_HOLDER: u32 = u32::MAX;
/// The `holder` of a goroutine that is not running.
pub(super) const NO_HOLDER: u32 = u32::MAX - 1;

/// What the scheduler needs to know about the slice's trace and generation.
pub struct SliceContext<'a> {
    pub version: Version,
    pub clock: Clock,
    pub duration: Nanos,
    pub names: Resolver<'a>,
    /// Resolves the ids of the runtime's own reasons, even in a generation that has no strings.
    pub reason_names: Resolver<'a>,
    pub labels: &'a Labels,
    pub generation_start: Nanos,
    pub is_first_generation: bool,
    pub initial_state_end: u64,
    /// Given a thread, returns the goroutine that another thread reported to be in a system call on it.
    pub goroutine_in_syscall: &'a dyn Fn(u64) -> Option<u64>,
}

impl SliceContext<'_> {
    #[inline]
    pub(super) fn reason(&self, reason: ReasonRef) -> (Label, Reason) {
        match reason {
            ReasonRef::Implied(reason) => (self.labels.wait(reason).1, reason),
            ReasonRef::String(id) => self.reason_names.string(id),
        }
    }

    #[inline]
    pub(super) fn wait(&self, reason: ReasonRef, stack: u64) -> Wait {
        let ((stack, shown), (given_label, given)) = (self.names.stack(stack), self.reason(reason));
        let (kind, label) = self.labels.wait(given.refined_by(shown));
        Wait { kind, label: label.or(given_label), stack }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Goroutine {
    pub track: Track,
    pub slot: Slot,
}

/// A goroutine's latest change of state, by which a later event is judged to be in order or not.
#[derive(Clone, Copy)]
pub(super) struct LastChange {
    pub sequence: u64,
    pub time: Nanos,
    /// The stream that is running the goroutine. Only that one may stop it or block it.
    pub holder: u32,
}

impl LastChange {
    const UNKNOWN: Self = Self { sequence: 0, time: 0, holder: UNKNOWN_HOLDER };

    /// The sequence number of a change whose event gives none: the next one, or zero if the last is
    /// unknown.
    #[inline(always)]
    pub(super) fn implied_sequence(&self) -> u64 {
        self.sequence.saturating_add(self.sequence.min(1))
    }
}

/// What one stream's owner is doing. The fields mirror those of [`OwnerContext`].
pub(super) struct Owner {
    pub goroutine: Option<Goroutine>,
    pub cpu: u16,
    pub thread: Track,
    pub provisional: (u64, u64),
}

/// A wait, as resolved from an event's reason and stack.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub kind: Kind,
    pub label: Label,
    pub stack: StackId,
}

impl Wait {
    #[inline(always)]
    pub(super) fn span(self, track: Track, time: Nanos) -> Span {
        Span { label: self.label, stack: self.stack, ..Span::at(self.kind, track, time) }
    }
}

/// What the general path has lately looked up, for the fast path to reuse.
pub(super) struct RecentLookups {
    /// By [`wait_key`].
    pub waits: Cache<(u64, u64), Wait, 256>,
    /// By the file's id.
    pub stacks: Cache<u64, StackId, 256>,
}

impl RecentLookups {
    pub(super) fn new() -> Self {
        // The arguments of a common event are short, so the fast path never looks this one up.
        const NO_ID: u64 = u64::MAX;
        let wait = Wait { kind: Kind::WaitOther, label: Label::NONE, stack: StackId::NONE };
        Self { waits: Cache::new((NO_ID, NO_ID), wait), stacks: Cache::new(NO_ID, StackId::NONE) }
    }
}

#[inline(always)]
pub(super) fn wait_key(reason: ReasonRef, stack: u64) -> (u64, u64) {
    match reason {
        ReasonRef::Implied(reason) => (stack, !(reason as u64)),
        ReasonRef::String(id) => (stack, id),
    }
}

/// The stream, the time and the file offset of the event that is being handled.
#[derive(Clone, Copy)]
pub(super) struct CurrentEvent {
    pub stream: usize,
    pub time: Nanos,
    pub offset: usize,
}

/// Replays the events of one slice into a sink.
pub struct Scheduler<'a, 'b> {
    pub(super) context: SliceContext<'a>,
    pub(super) sink: &'a mut Sink<'b>,
    pub(super) owners: Vec<Owner>,
    /// Indexed by the goroutine's slot in the sink.
    pub(super) last_changes: Vec<LastChange>,
    pub(super) recent: RecentLookups,
    pub(super) task_lanes: FxHashMap<Label, Track>,
    /// How many events of each type the fast path took, inside the sink's counting range and outside it.
    pub(super) counts: [u64; 256],
    pub(super) uncounted: [u64; 256],
}

impl<'a, 'b> Scheduler<'a, 'b> {
    pub fn new<E: Encoding>(
        context: SliceContext<'a>,
        sink: &'a mut Sink<'b>,
        cursors: &[Cursor<E>],
        contexts: &[OwnerContext],
    ) -> Self {
        let mut scheduler = Self {
            context,
            sink,
            owners: Vec::new(),
            last_changes: Vec::new(),
            recent: RecentLookups::new(),
            task_lanes: FxHashMap::default(),
            counts: [0; 256],
            uncounted: [0; 256],
        };
        for (cursor, context) in cursors.iter().zip(contexts) {
            let paired_with = context.paired_with.unwrap_or(NO_OWNER);
            let (processor, thread) = if E::BATCHED_BY_PROCESSOR {
                (cursor.owner, paired_with)
            } else {
                (paired_with, cursor.owner)
            };
            let goroutine = context.goroutine.filter(|&id| id != 0).map(|id| scheduler.goroutine(id));
            let thread = scheduler.os_thread(thread);
            let provisional = context.provisional.unwrap_or_default();
            scheduler.owners.push(Owner { goroutine, cpu: cpu(processor), thread, provisional });
        }
        scheduler
    }

    #[inline(always)]
    pub(super) fn start(&mut self, now: CurrentEvent, goroutine: Goroutine, sequence: u64) {
        self.owners[now.stream].goroutine = Some(goroutine);
        if self.advance(now, goroutine, sequence, now.stream as u32) {
            self.sink.enter(goroutine.slot, self.running(now, goroutine));
        }
    }

    #[inline(always)]
    pub(super) fn running(&self, now: CurrentEvent, goroutine: Goroutine) -> Span {
        let Owner { cpu, thread, .. } = self.owners[now.stream];
        Span { cpu, peer: thread, ..Span::at(Kind::Running, goroutine.track, now.time) }
    }

    #[inline(always)]
    pub(super) fn block(&mut self, now: CurrentEvent, reason: ReasonRef, stack: u64) {
        let Some(goroutine) = self.release(now) else { return };
        let wait = self.context.wait(reason, stack);
        self.recent.waits.insert(wait_key(reason, stack), wait);
        self.sink.enter(goroutine.slot, wait.span(goroutine.track, now.time));
    }

    #[inline(always)]
    pub(super) fn unblock(&mut self, now: CurrentEvent, goroutine: Goroutine, sequence: u64, stack: u64) {
        if self.advance(now, goroutine, sequence, NO_HOLDER) {
            let (peer, peer_stack) = (self.current(now), self.context.names.stack(stack).0);
            self.recent.stacks.insert(stack, peer_stack);
            self.sink.enter(
                goroutine.slot,
                Span { peer, peer_stack, ..Span::at(Kind::Runnable, goroutine.track, now.time) },
            );
        }
    }

    pub(super) fn stop(&mut self, now: CurrentEvent, reason: ReasonRef, stack: u64) {
        let Some(goroutine) = self.release(now) else { return };
        let ((label, reason), (stack, _)) = (self.context.reason(reason), self.context.names.stack(stack));
        let flags = if reason == Reason::Gosched { Flags::YIELDED } else { Flags::empty() };
        self.sink.enter(
            goroutine.slot,
            Span { label, stack, flags, ..Span::at(Kind::Runnable, goroutine.track, now.time) },
        );
    }

    pub(super) fn create(
        &mut self,
        now: CurrentEvent,
        goroutine: u64,
        entry: u64,
        stack: u64,
        is_blocked: bool,
    ) {
        if self.sink.has_many_ended() {
            self.forget_ended();
        }
        let state = self.state(now, goroutine, Status::Runnable, entry);
        let goroutine = self.goroutine(goroutine);
        let (kind, label) =
            if is_blocked { self.context.labels.wait(Reason::Coroutine) } else { (state.kind, state.label) };
        let (peer, peer_stack) = (self.current(now), self.context.names.stack(stack).0);
        if self.last_change(goroutine).sequence == 0 {
            self.sink.enter(goroutine.slot, Span { kind, label, peer, peer_stack, ..state });
        } else {
            self.drop_late(now, goroutine);
        }
    }

    /// A goroutine takes as little as 17 bytes, so a slice may hold over a hundred thousand.
    #[cold]
    fn forget_ended(&mut self) {
        let mut in_use = self.owners.iter().filter_map(|owner| Some(owner.goroutine?.slot));
        for slot in self.sink.free_ended(&mut in_use) {
            self.last_changes[slot.0 as usize] = LastChange::UNKNOWN;
        }
    }

    pub(super) fn destroy(&mut self, now: CurrentEvent) {
        if let Some(goroutine) = self.release(now) {
            // The id of a C thread's goroutine is used again, and its sequence then starts from zero.
            self.last_change(goroutine).sequence = 0;
            self.sink.exit(goroutine.slot, now.time);
        }
    }

    pub(super) fn enter_syscall(&mut self, now: CurrentEvent, goroutine: Goroutine, time: Nanos, stack: u64) {
        let (peer, stack) = (self.owners[now.stream].thread, self.context.names.stack(stack).0);
        self.sink
            .enter(goroutine.slot, Span { peer, stack, ..Span::at(Kind::Syscall, goroutine.track, time) });
    }

    pub(super) fn end_syscall(&mut self, now: CurrentEvent, kept_processor: bool) {
        self.find_goroutine_in_syscall(now);
        if kept_processor {
            if let Some(goroutine) = self.held_goroutine(now) {
                self.sink.enter(goroutine.slot, self.running(now, goroutine));
            }
        } else if let Some(goroutine) = self.release(now) {
            self.sink.enter(goroutine.slot, Span::at(Kind::Runnable, goroutine.track, now.time));
        }
    }

    /// A thread that has been in a system call since before the generation has not named its goroutine.
    pub(super) fn find_goroutine_in_syscall(&mut self, now: CurrentEvent) {
        if self.owners[now.stream].goroutine.is_none() {
            let reported = (self.context.goroutine_in_syscall)(self.owners[now.stream].thread.id());
            self.owners[now.stream].goroutine = reported.map(|id| self.goroutine(id));
        }
    }

    /// Labels the current run. The runtime labels only the runs of the collector's workers.
    pub(super) fn label_run(&mut self, now: CurrentEvent, label: u64) {
        let Some(goroutine) = self.held_goroutine(now) else { return };
        let (label, mode) = self.context.reason_names.string(label);
        let flags = if mode == Reason::IdleWorker {
            Flags::GC_WORKER | Flags::GC_IDLE_WORKER
        } else {
            Flags::GC_WORKER
        };
        self.sink.relabel(goroutine.slot, Span { label, flags, ..self.running(now, goroutine) });
    }

    /// The span that begins when a goroutine is reported to have this status.
    pub(super) fn state(&self, now: CurrentEvent, goroutine: u64, status: Status, stack: u64) -> Span {
        let (stack, shown) = self.context.names.stack(stack);
        let (kind, label) = match status {
            Status::Runnable => (Kind::Runnable, Label::NONE),
            Status::Running => (Kind::Running, Label::NONE),
            Status::Syscall => (Kind::Syscall, Label::NONE),
            Status::Waiting => self.context.labels.wait(shown),
        };
        let cpu = if status == Status::Running { self.owners[now.stream].cpu } else { NO_CPU };
        Span { label, stack, cpu, ..Span::at(kind, Track::thread(goroutine), now.time) }
    }

    /// Records a change of state that names its goroutine. Returns false if a later one has already been
    /// recorded.
    #[inline(always)]
    pub(super) fn advance(
        &mut self,
        now: CurrentEvent,
        goroutine: Goroutine,
        sequence: u64,
        holder: u32,
    ) -> bool {
        let last = self.last_change(goroutine);
        if sequence < last.sequence && sequence != 0 {
            self.drop_late(now, goroutine);
            return false;
        }
        let sequence = if sequence == 0 { last.implied_sequence() } else { sequence };
        *last = LastChange { sequence, time: now.time, holder };
        true
    }

    /// The goroutine that the owner is running, unless another stream has since changed its state.
    #[inline(always)]
    pub(super) fn held_goroutine(&mut self, now: CurrentEvent) -> Option<Goroutine> {
        let goroutine = self.owners[now.stream].goroutine?;
        let holder = self.last_change(goroutine).holder;
        if holder == now.stream as u32 || holder == UNKNOWN_HOLDER {
            return Some(goroutine);
        }
        self.drop_late(now, goroutine);
        None
    }

    /// Like [`held_goroutine`](Self::held_goroutine), but the owner also stops running it.
    #[inline(always)]
    pub(super) fn release(&mut self, now: CurrentEvent) -> Option<Goroutine> {
        let goroutine = self.held_goroutine(now);
        self.owners[now.stream].goroutine = None;
        self.last_change(goroutine?).holder = NO_HOLDER;
        goroutine
    }

    #[cold]
    fn drop_late(&mut self, now: CurrentEvent, goroutine: Goroutine) {
        if now.time - self.last_change(goroutine).time > MAX_HARMLESS_SKEW {
            self.sink.warnings().at(now.offset, CLOCK_REPAIR);
        }
    }

    /// The track of the goroutine that the owner is running, if any.
    #[inline(always)]
    pub(super) fn current(&self, now: CurrentEvent) -> Track {
        self.owners[now.stream].goroutine.map_or(Track::NONE, |goroutine| goroutine.track)
    }

    #[inline(always)]
    pub(super) fn goroutine(&mut self, id: u64) -> Goroutine {
        let track = Track::thread(id);
        let slot = self.sink.slot(track);
        if slot.0 as usize >= self.last_changes.len() {
            self.grow_last_changes(slot);
        }
        Goroutine { track, slot }
    }

    #[cold]
    fn grow_last_changes(&mut self, slot: Slot) {
        self.last_changes.resize(slot.0 as usize + 1, LastChange::UNKNOWN);
    }

    #[inline(always)]
    pub(super) fn last_change(&mut self, goroutine: Goroutine) -> &mut LastChange {
        &mut self.last_changes[goroutine.slot.0 as usize]
    }

    /// The track of an operating-system thread, which this also lists in the sink.
    pub(super) fn os_thread(&mut self, thread: u64) -> Track {
        if thread == NO_OWNER {
            return Track::NONE;
        }
        let track = Track::new(TrackClass::Carrier, thread);
        self.sink.mention(track, Kind::Running, TimeRange::new(0, self.context.duration));
        track
    }

    #[inline(always)]
    pub(super) fn time(&self, ticks: u64) -> Nanos {
        self.context.clock.time(ticks).min(self.context.duration)
    }
}

pub(super) fn cpu(processor: u64) -> u16 {
    u16::try_from(processor).unwrap_or(NO_CPU)
}
