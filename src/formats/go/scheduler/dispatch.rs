//! The general path: turns any event into a call on the scheduler.

use super::state::{CurrentEvent, LastChange, NO_HOLDER, Scheduler, cpu};
use crate::formats::go::action::{Action, ReasonRef, Status};
use crate::formats::go::cursor::Cursor;
use crate::formats::go::encoding::Encoding;
use crate::formats::go::merge::EventHandler;
use crate::formats::go::reasons::Reason;
use crate::model::{EventType, Kind, NO_CPU, Span, Track, Warnings};

impl<E: Encoding> EventHandler<E> for Scheduler<'_, '_> {
    #[inline(always)]
    fn handle(&mut self, stream: usize, cursor: &Cursor<E>) {
        let now = CurrentEvent { stream, time: self.time(cursor.ticks), offset: cursor.offset };
        self.sink.count(EventType(cursor.event.kind.into()), now.time);
        self.apply(now, cursor);
    }

    #[inline(always)]
    fn run_ahead(&mut self, stream: usize, cursor: &mut Cursor<E>, until: u64) {
        if cursor.ticks > self.context.initial_state_end && cursor.is_before_common_event() {
            self.run_fast_path(stream, cursor, until);
        }
    }

    #[inline]
    fn warnings(&mut self) -> &mut Warnings {
        self.sink.warnings()
    }
}

impl Scheduler<'_, '_> {
    /// Gives the sink the counts of the events that the fast path took.
    pub fn finish(self) {
        for (kind, count) in (0..).zip(self.counts).filter(|&(_, count)| count > 0) {
            self.sink.add_counted(EventType(kind), count);
        }
    }

    #[inline(always)]
    fn apply<E: Encoding>(&mut self, now: CurrentEvent, cursor: &Cursor<E>) {
        match E::action(&cursor.event, self.context.version) {
            Action::Start { goroutine, sequence, label } => {
                let goroutine = self.goroutine(goroutine);
                if cursor.ticks <= self.context.initial_state_end && E::BATCHED_BY_PROCESSOR {
                    self.owners[now.stream].goroutine = Some(goroutine);
                    return self.sink.relabel(goroutine.slot, self.running(now, goroutine));
                }
                self.start(now, goroutine, sequence);
                if label != 0 {
                    self.label_run(now, label);
                }
            }
            Action::Block { reason, stack } => self.block(now, reason, stack),
            Action::Unblock { goroutine, sequence, stack } => {
                let goroutine = self.goroutine(goroutine);
                self.unblock(now, goroutine, sequence, stack);
            }
            Action::Stop { reason, stack } => self.stop(now, reason, stack),
            Action::Create { goroutine, entry, stack, is_blocked } => {
                self.owners[now.stream].provisional = (cursor.ticks, entry);
                if cursor.ticks <= self.context.initial_state_end {
                    self.sink
                        .restate(Span { start: 0, ..self.state(now, goroutine, Status::Runnable, entry) });
                } else {
                    self.create(now, goroutine, entry, stack, is_blocked);
                }
            }
            Action::CreateInSyscall { goroutine } => {
                let goroutine = self.goroutine(goroutine);
                self.owners[now.stream].goroutine = Some(goroutine);
                *self.last_change(goroutine) =
                    LastChange { sequence: 0, time: now.time, holder: now.stream as u32 };
                self.enter_syscall(now, goroutine, now.time, 0);
            }
            Action::Destroy => {
                self.find_goroutine_in_syscall(now);
                self.destroy(now);
            }
            Action::Switch { goroutine, sequence, destroy } => {
                let goroutine = self.goroutine(goroutine);
                self.unblock(now, goroutine, sequence, 0);
                if destroy {
                    self.destroy(now)
                } else {
                    self.block(now, ReasonRef::Implied(Reason::Coroutine), 0)
                }
                self.start(now, goroutine, sequence);
            }
            Action::Status { goroutine, thread, status, stack } => {
                if status == Status::Running || (status == Status::Syscall && thread == cursor.owner) {
                    self.owners[now.stream].goroutine = Some(self.goroutine(goroutine));
                }
                let thread = if matches!(status, Status::Running | Status::Syscall) {
                    self.os_thread(thread)
                } else {
                    Track::NONE
                };
                let state = self.state(now, goroutine, status, stack);
                self.sink.restate(Span { start: self.context.generation_start, peer: thread, ..state });
            }
            Action::InitialStatus { goroutine, status } => {
                let state = self.state(now, goroutine, status, self.owners[now.stream].provisional.1);
                let goroutine = self.goroutine(goroutine);
                self.sink.relabel(goroutine.slot, state);
            }
            Action::Label { label } => self.label_run(now, label),
            Action::SyscallBegin { stack } => {
                if let Some(goroutine) = self.held_goroutine(now) {
                    self.enter_syscall(now, goroutine, now.time, stack);
                }
            }
            Action::SyscallEnd { kept_processor } => self.end_syscall(now, kept_processor),
            Action::SyscallInstant { stack } => {
                self.owners[now.stream].provisional = (cursor.ticks, stack);
                let span = Span {
                    label: self.context.labels.syscall,
                    ..self.span_on_owner(now, Kind::Instant, stack)
                };
                self.add_complete(span);
            }
            Action::SyscallBlocked => {
                let (ticks, stack) = self.owners[now.stream].provisional;
                if let Some(goroutine) = self.release(now) {
                    self.enter_syscall(
                        now,
                        goroutine,
                        if ticks == 0 { now.time } else { self.time(ticks) },
                        stack,
                    );
                }
            }
            Action::SyscallReturned { goroutine, sequence, ticks } => {
                let goroutine = self.goroutine(goroutine);
                let time = if ticks == 0 { now.time } else { self.time(ticks).min(now.time) };
                if self.advance(now, goroutine, sequence, NO_HOLDER) {
                    self.sink.enter(goroutine.slot, Span::at(Kind::Runnable, goroutine.track, time));
                }
            }
            Action::AcquireProcessor { processor } => self.owners[now.stream].cpu = cpu(processor),
            Action::ReleaseProcessor => self.owners[now.stream].cpu = NO_CPU,
            Action::AcquireThread { thread } => self.owners[now.stream].thread = self.os_thread(thread),
            other => self.annotate(now, other, cursor.owner),
        }
    }
}
