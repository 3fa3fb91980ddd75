//! The states of the threads that a recording follows one by one, rather than CPU by CPU.

use super::event::{Body, Event, Position};
use super::handover::{Fact, Facts};
use super::recording::Recording;
use super::stacks::StackCache;
use super::survey::Thread;
use super::timeline::{Scheduling, Timeline};
use crate::formats::kernel::event::TaskState;
use crate::formats::kernel::tracks::{self, locator};
use crate::formats::sink::Sink;
use crate::model::{Flags, Kind, Label, Span, Symbols, Track};

const UNSEEN_START: &str = "a thread began to run unrecorded, so the state before that was cut; \
                            record with --switch-events, and give `perf script` --show-switch-events";

/// Each method takes an event of a thread that [`Timeline::followed`] accepts.
pub struct States<'a, R> {
    timeline: &'a Timeline<R>,
    symbols: &'a Symbols,
    pub facts: Facts,
    /// By [`TaskState`].
    reasons: [Label; 6],
}

impl<'a, R: Recording> States<'a, R> {
    pub fn new(timeline: &'a Timeline<R>, symbols: &'a Symbols, facts: Facts) -> Self {
        Self { timeline, symbols, facts, reasons: TaskState::ALL.map(|state| symbols.label(state.reason())) }
    }

    pub fn is_running(&self, tid: u32) -> bool {
        self.facts.contains_key(&Fact::Running(tid))
    }

    /// Comes before an event. One that happens on a thread shows that the thread is running.
    pub fn find_running(&mut self, sink: &mut Sink, event: &Event, thread: &Thread) {
        let is_first = thread.events.first == event.at;
        let is_news = match self.timeline.scheduling {
            Scheduling::Departures => matches!(event.body, Body::Sample(_)) && !self.is_running(event.tid),
            _ => is_first && !matches!(event.body, Body::SwitchIn),
        };
        if !is_news {
            return;
        }
        if !is_first {
            sink.warnings().at(event.at.offset, UNSEEN_START);
        }
        let running =
            Span { flags: Flags::MISSING_START, value: 0, ..self.timeline.span(Kind::Running, event) };
        let slot = sink.slot(running.track);
        if self.timeline.scheduling == Scheduling::Departures {
            // A wait is most likely about as long as it seems, but a wait for a CPU is not.
            let last_known = self.facts.get(&Fact::Runnable(event.tid)).unwrap_or(&event.at);
            sink.lose(slot, self.timeline.time(last_known.time));
        }
        sink.enter(slot, running);
        self.facts.insert(Fact::Running(event.tid), event.at);
    }

    pub fn fork(&self, sink: &mut Sink, event: &Event, child: u32) {
        let runnable =
            Span::at(Kind::Runnable, Track::thread(child.into()), self.timeline.time(event.at.time));
        let slot = sink.slot(runnable.track);
        sink.wake(slot, Span { peer: tracks::thread_or_none(event.tid), ..runnable });
    }

    pub fn switch_in(&mut self, sink: &mut Sink, event: &Event) {
        let running = self.timeline.span(Kind::Running, event);
        let slot = sink.slot(running.track);
        // The end of its last run was lost, and may have been at any time.
        if let Some(since) = self.facts.insert(Fact::Running(event.tid), event.at) {
            sink.lose(slot, self.timeline.time(since.time));
        }
        sink.enter(slot, running);
    }

    pub fn switch_out(&mut self, sink: &mut Sink, stacks: &mut StackCache, event: &Event, thread: &Thread) {
        let (told, next) = self.next_state(stacks, event);
        let slot = sink.slot(next.track);
        if self.facts.remove(&Fact::Running(event.tid)).is_none() {
            sink.lose(slot, next.start);
        } else if event.cpu != next.cpu {
            // Switch records often have no CPU, but the tracepoint at the end of the run has.
            sink.relabel(slot, Span { cpu: next.cpu, ..self.timeline.span(Kind::Running, event) });
        }
        if told == TaskState::Dead || (thread.has_exited && thread.events.last == event.at) {
            sink.exit(slot, next.start);
        } else {
            sink.enter(slot, next);
        }
    }

    /// Comes after an event. A thread that exits has no record of leaving its CPU.
    pub fn end_last_run(&self, sink: &mut Sink, event: &Event, thread: &Thread) {
        let is_gone = thread.events.last == event.at && (thread.has_exited || !self.timeline.knows_exits);
        if is_gone && (self.is_running(event.tid) || matches!(event.body, Body::Exit)) {
            self.lose(sink, event);
        }
    }

    /// Cuts the thread's state at the event.
    pub fn lose(&self, sink: &mut Sink, event: &Event) {
        let slot = sink.slot(Track::thread(event.tid.into()));
        sink.lose(slot, self.timeline.time(event.at.time));
    }

    /// The state that a thread is left in, by a `sched_switch` itself or by the samples before a switch record.
    fn next_state(&self, stacks: &mut StackCache, event: &Event) -> (TaskState, Span) {
        let recording = &self.timeline.recording;
        let earlier = |fact| self.facts.get(&fact).and_then(|at: &Position| recording.event_at(at.offset).0);
        let tellers = match event.body {
            Body::Sample(_) => [None, Some(*event)],
            _ => [Fact::WaitStack(event.tid), Fact::Leaving(event.tid)].map(earlier),
        };
        let (mut told, mut next) = (TaskState::Sleeping, self.timeline.span(Kind::WaitOther, event));
        for teller in tellers.iter().flatten() {
            let Body::Sample(sample) = &teller.body else { continue };
            next.stack = recording.stack(teller, sample, stacks).or(next.stack);
            next.cpu = next.cpu.min(teller.cpu);
            if let Some(switch) = self.timeline.switch(teller) {
                (told, next.value) = (switch.state, locator(teller.at.offset as u64));
            }
        }
        if let Body::SwitchOut { preempted: true } = event.body {
            told = TaskState::Runnable;
        }
        let by_stack = stacks.meaning(next.stack, self.symbols).wait.filter(|_| told == TaskState::Sleeping);
        (next.kind, next.label) =
            by_stack.unwrap_or((told.kind().unwrap_or(next.kind), self.reasons[told as usize]));
        (told, next)
    }
}
