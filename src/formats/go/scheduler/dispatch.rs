//! From each event to what the scheduler does about it.

use super::{NO_HOLDER, Now, Order, Scheduler, cpu};
use crate::formats::go::action::{Action, Reason, Status};
use crate::formats::go::layout::Layout;
use crate::formats::go::merge::{Cursor, Follower};
use crate::formats::go::reasons::Known;
use crate::model::{EventType, Kind, NO_CPU, Span, Track, Warnings};

impl<L: Layout> Follower<L> for Scheduler<'_, '_> {
    #[inline(always)]
    fn follow(&mut self, stream: usize, cursor: &Cursor<L>) {
        let now = Now { stream, time: self.time(cursor.ticks), offset: cursor.offset };
        self.sink.count(EventType(cursor.event.kind.into()), now.time);
        self.act(now, cursor);
    }

    #[inline(always)]
    fn run_ahead(&mut self, stream: usize, cursor: &mut Cursor<L>, until: u64) {
        if cursor.ticks > self.setting.listing_end && cursor.is_before_common_event() {
            self.take_ahead(stream, cursor, until);
        }
    }

    #[inline]
    fn warnings(&mut self) -> &mut Warnings {
        self.sink.warnings()
    }
}

impl Scheduler<'_, '_> {
    /// Hands the sink the counts of the events that ran ahead.
    pub fn finish(self) {
        for (kind, count) in (0..).zip(self.counts).filter(|&(_, count)| count > 0) {
            self.sink.add_counted(EventType(kind), count);
        }
    }

    #[inline(always)]
    fn act<L: Layout>(&mut self, now: Now, cursor: &Cursor<L>) {
        match L::action(&cursor.event, self.setting.version) {
            Action::Start { goroutine, sequence, label } => {
                let goroutine = self.goroutine(goroutine);
                if cursor.ticks <= self.setting.listing_end && L::BATCHED_BY_PROCESSOR {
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
                self.owners[now.stream].amendable = (cursor.ticks, entry);
                if cursor.ticks <= self.setting.listing_end {
                    self.sink
                        .restate(Span { start: 0, ..self.state(now, goroutine, Status::Runnable, entry) });
                } else {
                    self.create(now, goroutine, entry, stack, is_blocked);
                }
            }
            Action::CreateInSyscall { goroutine } => {
                let goroutine = self.goroutine(goroutine);
                self.owners[now.stream].goroutine = Some(goroutine);
                *self.order(goroutine) = Order { sequence: 0, changed: now.time, holder: now.stream as u32 };
                self.enter_syscall(now, goroutine, now.time, 0);
            }
            Action::Destroy => {
                self.recall_syscall(now);
                self.destroy(now);
            }
            Action::Switch { goroutine, sequence, destroy } => {
                let goroutine = self.goroutine(goroutine);
                self.unblock(now, goroutine, sequence, 0);
                if destroy {
                    self.destroy(now)
                } else {
                    self.block(now, Reason::Known(Known::Coroutine), 0)
                }
                self.start(now, goroutine, sequence);
            }
            Action::Restate { goroutine, thread, status, stack } => {
                if status == Status::Running || (status == Status::Syscall && thread == cursor.owner) {
                    self.owners[now.stream].goroutine = Some(self.goroutine(goroutine));
                }
                let thread = if matches!(status, Status::Running | Status::Syscall) {
                    self.carrier(thread)
                } else {
                    Track::NONE
                };
                let state = self.state(now, goroutine, status, stack);
                self.sink.restate(Span { start: self.setting.generation_start, peer: thread, ..state });
            }
            Action::Correct { goroutine, status } => {
                let state = self.state(now, goroutine, status, self.owners[now.stream].amendable.1);
                let goroutine = self.goroutine(goroutine);
                self.sink.relabel(goroutine.slot, state);
            }
            Action::Label { label } => self.label_run(now, label),
            Action::SyscallBegin { stack } => {
                if let Some(goroutine) = self.held(now) {
                    self.enter_syscall(now, goroutine, now.time, stack);
                }
            }
            Action::SyscallEnd { kept_processor } => self.end_syscall(now, kept_processor),
            Action::SyscallNoted { stack } => {
                self.owners[now.stream].amendable = (cursor.ticks, stack);
                let span =
                    Span { label: self.setting.reasons.syscall, ..self.own_span(now, Kind::Instant, stack) };
                self.add_whole(span);
            }
            Action::SyscallBlocked => {
                let (ticks, stack) = self.owners[now.stream].amendable;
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
            Action::TakeProcessor { processor } => self.owners[now.stream].cpu = cpu(processor),
            Action::DropProcessor => self.owners[now.stream].cpu = NO_CPU,
            Action::TakeThread { thread } => self.owners[now.stream].thread = self.carrier(thread),
            other => self.annotate(now, other, cursor.owner),
        }
    }
}
