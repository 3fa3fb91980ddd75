//! Feeds a slice's events to the sink: samples as they are, and switches as the states of threads.

use super::event::{Body, Event, Position, Sample};
use super::handover::{self, Fact, Facts};
use super::recording::Recording;
use super::stacks::StackCache;
use super::survey::{Loss, Thread};
use super::timeline::{Scheduling, Timeline};
use super::types::{self, Purpose, SampleType};
use crate::formats::kernel::event::{
    self as kernel, Contents, MALFORMED, Role, RunningTask, Task, TaskState,
};
use crate::formats::kernel::interpret::Interpreter;
use crate::formats::kernel::tracks::{self, locator};
use crate::formats::sink::Sink;
use crate::model::{Flags, Kind, Label, NO_CPU, Nanos, Span, StackId, Symbols, Track};

const NO_CPU_COLUMN: &str =
    "a tracepoint has no CPU, so it is shown as an instant; add `-F +cpu` to `perf script`";

pub struct Replay<'a, 'sink, R> {
    timeline: &'a Timeline<R>,
    symbols: &'a Symbols,
    interpreter: Interpreter<'a, 'sink>,
    stacks: &'a mut StackCache,
    facts: Facts,
    /// Whether a thread that never exits may be taken to live on. Text has no exits unless asked to.
    knows_exits: bool,
    has_wake_ups: bool,
    /// By [`TaskState`].
    reasons: [Label; 6],
}

impl<'a, 'sink, R: Recording> Replay<'a, 'sink, R> {
    pub fn new(
        timeline: &'a Timeline<R>,
        facts: &Facts,
        knows_exits: bool,
        symbols: &'a Symbols,
        stacks: &'a mut StackCache,
        sink: &'a mut Sink<'sink>,
    ) -> Self {
        let contents = Contents { switches: timeline.scheduling == Scheduling::Tracepoints, calls: false };
        let cpus = 0..timeline.cpus.keys().max().map_or(0, |last| last + 1);
        let running_tasks: Vec<_> =
            cpus.map(|cpu| running_task(timeline, *facts.get(&Fact::Occupied(cpu))?)).collect();
        Self {
            interpreter: Interpreter::new(sink, symbols, contents, &running_tasks),
            has_wake_ups: timeline.types.iter().any(|kind| kind.purpose == Purpose::Tracepoint(Role::Wake)),
            reasons: TaskState::ALL.map(|state| symbols.label(state.reason())),
            facts: facts.clone(),
            timeline,
            symbols,
            stacks,
            knows_exits,
        }
    }

    pub fn run(mut self, slice: usize) {
        self.timeline.for_each(slice, |event, losses| self.event(event, losses));
    }

    #[inline(always)]
    fn event(&mut self, event: &Event, losses: &[Loss]) {
        let timeline = self.timeline;
        let (time, thread) = (timeline.time(event.at.time), timeline.followed(event.tid));
        if timeline.scheduling != Scheduling::None {
            self.find_running(event, thread, time);
        }
        match event.body {
            Body::Sample(ref sample) => self.sample(event, sample, time),
            Body::SwitchIn => self.switch_in(event, thread, time),
            Body::SwitchOut { preempted } => self.switch_out(event, thread, preempted, time),
            Body::Fork { child } => self.fork(event, child, time),
            Body::Exit | Body::Lost { .. } => {}
        }
        losses.iter().for_each(|loss| self.loss(event, loss));
        if timeline.scheduling != Scheduling::None {
            thread.into_iter().for_each(|thread| self.end_last_run(event, thread, time));
            let set = |fact, holds: bool| handover::apply(&mut self.facts, fact, holds.then_some(event.at));
            handover::changes(timeline, event, losses, set);
        }
    }

    /// The first event of a thread, or of a CPU, shows who was running when the recording began.
    fn find_running(&mut self, event: &Event, thread: Option<&Thread>, time: Nanos) {
        if self.timeline.scheduling == Scheduling::Tracepoints && self.timeline.is_first_on_cpu(event) {
            self.interpreter.resume(&self.kernel_event(event), false);
        }
        if thread.is_some_and(|it| it.events.first == event.at) && !matches!(event.body, Body::SwitchIn) {
            self.enter(Span { flags: Flags::MISSING_START, value: 0, ..state(Kind::Running, event, time) });
            self.facts.insert(Fact::Running(event.tid), event.at);
        }
    }

    #[inline(always)]
    fn sample(&mut self, event: &Event, sample: &Sample, time: Nanos) {
        let kind = &self.timeline.types[sample.type_index];
        self.interpreter.sink.count(types::event_type(sample.type_index), time);
        match kind.purpose {
            Purpose::Profile => {
                let span = self.moment(event, sample, Kind::Sample, time);
                self.complete(Span { value: sample.period, end_value: span.value, ..span });
            }
            Purpose::Instant => self.instant(event, sample, time),
            Purpose::WaitStack => {}
            Purpose::Tracepoint(role) => self.tracepoint(event, sample, kind, role),
        }
    }

    fn tracepoint(&mut self, event: &Event, sample: &Sample, kind: &SampleType, role: Role) {
        let (scheduling, time) = (self.timeline.scheduling, self.timeline.time(event.at.time));
        if role == Role::Switch && scheduling == Scheduling::SwitchRecords {
            return;
        }
        if event.cpu == NO_CPU {
            self.interpreter.sink.warnings().at(event.at.offset, NO_CPU_COLUMN);
            return self.instant(event, sample, time);
        }
        let recording = &self.timeline.recording;
        let stack = recording.stack(event, sample, self.stacks);
        let in_interrupt = match recording.common(sample) {
            Some(common) => common.in_interrupt,
            None => self.stacks.meaning(stack, self.symbols).in_interrupt,
        };
        let event = kernel::Event { stack, in_interrupt, ..self.kernel_event(event) };
        let done = match role {
            Role::Switch => self.switch(&event, sample),
            Role::Wake => recording.woken(sample).map(|woken| self.wake(&event, woken, kind.label)),
            _ => recording.interpret(&mut self.interpreter, &event, sample, kind),
        };
        if done.is_none() {
            self.interpreter.sink.warnings().at(event.offset, MALFORMED);
            self.interpreter.moment(&event, Kind::Instant, kind.label);
        }
    }

    fn switch(&mut self, event: &kernel::Event, sample: &Sample) -> Option<()> {
        let switch = self.timeline.recording.switch(sample)?;
        let is_first = self.timeline.cpus.get(&event.cpu).is_some_and(|it| it.first.offset == event.offset);
        if !is_first && !self.facts.contains_key(&Fact::Occupied(event.cpu)) {
            self.interpreter.resume(&kernel::Event { pid: switch.prev.pid, ..*event }, true);
        }
        self.interpreter.switch(event, &switch);
        if switch.state == TaskState::Sleeping
            && switch.prev.pid != 0
            && let Some((kind, label)) = self.stacks.meaning(event.stack, self.symbols).wait
        {
            let wait = event.span(kind, Track::thread(switch.prev.pid.into()), label);
            let slot = self.interpreter.sink.slot(wait.track);
            self.interpreter.sink.relabel(slot, wait);
        }
        Some(())
    }

    /// A thread whose switches were not recorded would seem to wait for a CPU for ever.
    fn wake(&mut self, event: &kernel::Event, woken: Task, label: Label) {
        let pid = self.timeline.track_of_kernel_id(woken.pid);
        if self.timeline.scheduling == Scheduling::Tracepoints || self.timeline.followed(pid).is_some() {
            self.interpreter.wake(event, Task { pid, ..woken });
        } else {
            self.interpreter.moment(event, Kind::Instant, label);
        }
    }

    /// Where wake-ups are recorded, `sched_wakeup_new` says the same, and has a stack.
    fn fork(&mut self, event: &Event, child: u32, time: Nanos) {
        if !self.has_wake_ups
            && event.at.time >= self.timeline.origin
            && self.timeline.followed(child).is_some()
        {
            let runnable = Span::at(Kind::Runnable, Track::thread(child.into()), time);
            let slot = self.interpreter.sink.slot(runnable.track);
            self.interpreter.sink.wake(slot, Span { peer: tracks::thread_or_none(event.tid), ..runnable });
        }
    }

    fn switch_in(&mut self, event: &Event, thread: Option<&Thread>, time: Nanos) {
        self.interpreter.sink.count(types::SWITCH_IN, time);
        if thread.is_none() {
            return;
        }
        // The end of its last run was lost, and may have been at any time.
        if let Some(since) = self.facts.insert(Fact::Running(event.tid), event.at) {
            self.lose(event.tid, self.timeline.time(since.time));
        }
        self.enter(state(Kind::Running, event, time));
    }

    fn switch_out(&mut self, event: &Event, thread: Option<&Thread>, preempted: bool, time: Nanos) {
        self.interpreter.sink.count(types::SWITCH_OUT, time);
        let Some(thread) = thread else { return };
        let (told, next) = self.next_state(event, preempted, time);
        let slot = self.interpreter.sink.slot(next.track);
        if self.facts.remove(&Fact::Running(event.tid)).is_none() {
            self.interpreter.sink.lose(slot, time);
        } else if event.cpu != next.cpu {
            // Switch records often have no CPU, but the tracepoint at the end of the run has.
            self.interpreter.sink.relabel(slot, Span { cpu: next.cpu, ..state(Kind::Running, event, time) });
        }
        if told == TaskState::Dead || (thread.has_exited && thread.events.last == event.at) {
            self.interpreter.sink.exit(slot, time);
        } else {
            self.interpreter.sink.enter(slot, next);
        }
    }

    /// The state that a switch record leaves its thread in, by the samples that came just before it.
    fn next_state(&mut self, event: &Event, preempted: bool, time: Nanos) -> (TaskState, Span) {
        let recording = &self.timeline.recording;
        let mut next = state(Kind::WaitOther, event, time);
        let mut told = TaskState::Sleeping;
        for fact in [Fact::WaitStack(event.tid), Fact::Leaving(event.tid)] {
            let Some(before) = self.facts.get(&fact).and_then(|at| recording.event_at(at.offset).0) else {
                continue;
            };
            let Body::Sample(sample) = &before.body else { continue };
            next.stack = recording.stack(&before, sample, self.stacks).or(next.stack);
            next.cpu = next.cpu.min(before.cpu);
            if let Some(switch) = recording.switch(sample).filter(|_| matches!(fact, Fact::Leaving(_))) {
                (told, next.value) = (switch.state, locator(before.at.offset as u64));
            }
        }
        let told = if preempted { TaskState::Runnable } else { told };
        let by_stack =
            self.stacks.meaning(next.stack, self.symbols).wait.filter(|_| told == TaskState::Sleeping);
        (next.kind, next.label) =
            by_stack.unwrap_or((told.kind().unwrap_or(next.kind), self.reasons[told as usize]));
        (told, next)
    }

    /// A thread that exits has no record of leaving its CPU.
    fn end_last_run(&mut self, event: &Event, thread: &Thread, time: Nanos) {
        let is_gone = thread.events.last == event.at && (thread.has_exited || !self.knows_exits);
        if is_gone && (self.facts.contains_key(&Fact::Running(event.tid)) || matches!(event.body, Body::Exit))
        {
            self.lose(event.tid, time);
        }
    }

    /// `event` is the last before the loss or, if none is known, the record that tells of it.
    #[cold]
    fn loss(&mut self, event: &Event, loss: &Loss) {
        let (last, until) = (self.kernel_event(event), self.timeline.time(loss.told.time));
        let is_waiting = self.timeline.followed(event.tid).is_some()
            && !self.facts.contains_key(&Fact::Running(event.tid));
        let offset = loss.told.offset;
        let gap = kernel::Loss { from: last.time, until, count: loss.count, offset };
        match (loss.cpu, event.at == loss.told) {
            (NO_CPU, is_told) => {
                // A thread that was off its CPU says nothing about when that CPU's buffer filled up.
                let from = if is_waiting { until } else { last.time };
                self.complete(Span {
                    end: until,
                    value: loss.count,
                    ..Span::at(Kind::Gap, Track::GLOBAL, from)
                });
                if !is_told && self.facts.contains_key(&Fact::Running(event.tid)) {
                    self.lose(event.tid, last.time);
                }
            }
            (cpu, true) => self.interpreter.gap(cpu, gap),
            (_, false) if is_waiting => self.interpreter.loss(&kernel::Event { pid: 0, ..last }, gap),
            (_, false) => self.interpreter.loss(&last, gap),
        }
    }

    fn kernel_event(&self, event: &Event) -> kernel::Event {
        kernel::Event {
            time: self.timeline.time(event.at.time),
            buffer: event.cpu.into(),
            cpu: event.cpu,
            pid: self.timeline.track_id(event),
            in_interrupt: false,
            locator: locator(event.at.offset as u64),
            stack: StackId::NONE,
            offset: event.at.offset,
        }
    }

    fn instant(&mut self, event: &Event, sample: &Sample, time: Nanos) {
        let span = self.moment(event, sample, Kind::Instant, time);
        self.complete(span);
    }

    #[inline(always)]
    fn moment(&mut self, event: &Event, sample: &Sample, kind: Kind, time: Nanos) -> Span {
        Span {
            track: Track::thread(self.timeline.track_id(event).into()),
            label: self.timeline.types[sample.type_index].label,
            stack: self.timeline.recording.stack(event, sample, self.stacks),
            ..state(kind, event, time)
        }
    }

    #[inline(always)]
    fn complete(&mut self, span: Span) {
        let slot = self.interpreter.sink.slot(span.track);
        self.interpreter.sink.complete(slot, span);
    }

    fn enter(&mut self, next: Span) {
        let slot = self.interpreter.sink.slot(next.track);
        self.interpreter.sink.enter(slot, next);
    }

    fn lose(&mut self, tid: u32, time: Nanos) {
        let slot = self.interpreter.sink.slot(Track::thread(tid.into()));
        self.interpreter.sink.lose(slot, time);
    }
}

/// A span that begins with an event, on the event's own thread.
#[inline(always)]
fn state(kind: Kind, event: &Event, time: Nanos) -> Span {
    let value = locator(event.at.offset as u64);
    Span { cpu: event.cpu, value, ..Span::at(kind, Track::thread(event.tid.into()), time) }
}

/// Who has a CPU after the event that [`Fact::Occupied`] is held by.
fn running_task<R: Recording>(timeline: &Timeline<R>, position: Position) -> Option<RunningTask> {
    let event = timeline.recording.event_at(position.offset).0?;
    let switch = match (&event.body, timeline.purpose(&event)) {
        (Body::Sample(sample), Some(Purpose::Tracepoint(Role::Switch))) => timeline.recording.switch(sample),
        _ => None,
    };
    let pid = switch.map_or_else(|| timeline.track_id(&event), |switch| switch.next.pid);
    Some(RunningTask { pid, cpu: event.cpu, since: timeline.time(position.time) })
}
