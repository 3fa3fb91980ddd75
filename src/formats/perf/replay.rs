//! Feeds a slice's events to the sink: samples as they are, switches to [`States`], and
//! tracepoints to the kernel's interpreter.

use super::event::{Body, Event, Position, Sample};
use super::handover::{self, Fact, Facts};
use super::recording::Recording;
use super::stacks::StackCache;
use super::states::States;
use super::survey::{Loss, Thread};
use super::timeline::{Scheduling, Timeline};
use super::types::{self, Purpose, SampleType};
use crate::formats::kernel::event::{
    self as kernel, Contents, MALFORMED, Role, RunningTask, Task, TaskState,
};
use crate::formats::kernel::interpret::Interpreter;
use crate::formats::kernel::tracks::locator;
use crate::formats::sink::Sink;
use crate::model::{Kind, Label, NO_CPU, Span, StackId, Symbols, Track};

const NO_CPU_COLUMN: &str =
    "a tracepoint has no CPU, so it is shown as an instant; add `-F +cpu` to `perf script`";

pub struct Replay<'a, 'sink, R> {
    timeline: &'a Timeline<R>,
    symbols: &'a Symbols,
    interpreter: Interpreter<'a, 'sink>,
    states: States<'a, R>,
    stacks: &'a mut StackCache,
    /// Whether a fork is what makes a new thread runnable. `sched_wakeup_new` is better, as it has a stack.
    forks_wake: bool,
}

impl<'a, 'sink, R: Recording> Replay<'a, 'sink, R> {
    pub fn new(
        timeline: &'a Timeline<R>,
        facts: &Facts,
        symbols: &'a Symbols,
        stacks: &'a mut StackCache,
        sink: &'a mut Sink<'sink>,
    ) -> Self {
        let has =
            |stage| timeline.types.iter().any(|kind| kind.purpose == Purpose::Tracepoint(Role::Block(stage)));
        let switches = timeline.scheduling == Scheduling::Tracepoints;
        let contents = Contents { switches, calls: false, block_requests: kernel::BlockStage::can_pair(has) };
        let cpus = 0..timeline.cpus.keys().max().map_or(0, |last| last + 1);
        let running: Vec<_> =
            cpus.map(|cpu| running_task(timeline, *facts.get(&Fact::Occupied(cpu))?)).collect();
        let has_wake_ups = timeline.types.iter().any(|kind| kind.purpose == Purpose::Tracepoint(Role::Wake));
        Self {
            interpreter: Interpreter::new(sink, symbols, contents, &running),
            states: States::new(timeline, symbols, facts.clone()),
            forks_wake: timeline.scheduling == Scheduling::SwitchRecords && !has_wake_ups,
            timeline,
            symbols,
            stacks,
        }
    }

    pub fn run(mut self, slice: usize) {
        self.timeline.for_each(slice, |event, losses| self.event(event, losses));
    }

    #[inline(always)]
    fn event(&mut self, event: &Event, losses: &[Loss]) {
        let (timeline, thread) = (self.timeline, self.timeline.followed(event.tid));
        if let Some(thread) = thread {
            self.states.find_running(self.interpreter.sink, event, thread);
        } else if timeline.scheduling == Scheduling::Tracepoints && timeline.is_first_on_cpu(event) {
            self.interpreter.resume(&self.kernel_event(event), false);
        }
        match &event.body {
            Body::Sample(sample) => self.sample(event, sample),
            _ => self.task_event(event, thread),
        }
        losses.iter().for_each(|loss| self.loss(event, loss));
        if let Some(thread) = thread {
            self.states.end_last_run(self.interpreter.sink, event, thread);
        }
        if timeline.scheduling != Scheduling::None {
            let set =
                |fact, holds: bool| handover::apply(&mut self.states.facts, fact, holds.then_some(event.at));
            handover::changes(timeline, event, losses, set);
        }
    }

    #[inline(always)]
    fn sample(&mut self, event: &Event, sample: &Sample) {
        let kind = &self.timeline.types[sample.type_index];
        self.interpreter.sink.count(types::event_type(sample.type_index), self.timeline.time(event.at.time));
        match kind.purpose {
            Purpose::Profile => {
                let span = self.moment(event, sample, Kind::Sample);
                self.complete(Span { value: sample.period, end_value: span.value, ..span });
            }
            Purpose::Instant => self.instant(event, sample),
            Purpose::WaitStack => {}
            Purpose::Tracepoint(Role::Switch) if self.timeline.scheduling == Scheduling::SwitchRecords => {}
            Purpose::Tracepoint(role) => self.tracepoint(event, sample, kind, role),
        }
    }

    fn task_event(&mut self, event: &Event, thread: Option<&Thread>) {
        let (sink, time) = (&mut *self.interpreter.sink, self.timeline.time(event.at.time));
        match event.body {
            Body::SwitchIn => {
                sink.count(types::SWITCH_IN, time);
                thread.into_iter().for_each(|_| self.states.switch_in(sink, event));
            }
            Body::SwitchOut { .. } => {
                sink.count(types::SWITCH_OUT, time);
                thread
                    .into_iter()
                    .for_each(|thread| self.states.switch_out(sink, self.stacks, event, thread));
            }
            // perf makes up a fork at time zero for each task that it finds running.
            Body::Fork { child }
                if self.forks_wake
                    && event.at.time >= self.timeline.origin
                    && self.timeline.followed(child).is_some() =>
            {
                self.states.fork(sink, event, child);
            }
            _ => {}
        }
    }

    fn tracepoint(&mut self, event: &Event, sample: &Sample, kind: &SampleType, role: Role) {
        if role == Role::Switch
            && self.timeline.scheduling == Scheduling::Departures
            && self.depart(event).is_some()
        {
            return;
        }
        if event.cpu == NO_CPU {
            self.interpreter.sink.warnings().at(event.at.offset, NO_CPU_COLUMN);
            return self.instant(event, sample);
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

    /// A `sched_switch` in a recording of some threads. The next one's run is of interest only if it is among them.
    fn depart(&mut self, event: &Event) -> Option<()> {
        let next = self.timeline.track_of_kernel_id(self.timeline.switch(event)?.next.pid);
        if let Some(thread) = self.timeline.followed(event.tid) {
            self.states.switch_out(self.interpreter.sink, self.stacks, event, thread);
        }
        if next != event.tid && self.timeline.followed(next).is_some() {
            self.states.switch_in(self.interpreter.sink, &Event { tid: next, ..*event });
        }
        Some(())
    }

    /// A `sched_switch` in a recording of whole CPUs.
    fn switch(&mut self, event: &kernel::Event, sample: &Sample) -> Option<()> {
        let switch = self.timeline.recording.switch(sample)?;
        let is_first = self.timeline.cpus.get(&event.cpu).is_some_and(|it| it.first.offset == event.offset);
        if !is_first && !self.states.facts.contains_key(&Fact::Occupied(event.cpu)) {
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

    /// `event` is the last before the loss or, if none is known, the record that tells of it.
    #[cold]
    fn loss(&mut self, event: &Event, loss: &Loss) {
        let (last, until) = (self.kernel_event(event), self.timeline.time(loss.told.time));
        let is_running = self.states.is_running(event.tid);
        let is_waiting = self.timeline.followed(event.tid).is_some() && !is_running;
        let gap = kernel::Loss { from: last.time, until, count: loss.count, offset: loss.told.offset };
        match (loss.cpu, event.at == loss.told) {
            (NO_CPU, is_told) => {
                // A thread that was off its CPU says nothing about when that CPU's buffer filled up.
                let gap = Span::at(Kind::Gap, Track::GLOBAL, if is_waiting { until } else { last.time });
                self.complete(Span { end: until, value: loss.count, ..gap });
                if is_running && !is_told {
                    self.states.lose(self.interpreter.sink, event);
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

    fn instant(&mut self, event: &Event, sample: &Sample) {
        let span = self.moment(event, sample, Kind::Instant);
        self.complete(span);
    }

    #[inline(always)]
    fn moment(&mut self, event: &Event, sample: &Sample, kind: Kind) -> Span {
        let stack = self.timeline.recording.stack(event, sample, self.stacks);
        Span { label: self.timeline.types[sample.type_index].label, stack, ..self.timeline.span(kind, event) }
    }

    #[inline(always)]
    fn complete(&mut self, span: Span) {
        let slot = self.interpreter.sink.slot(span.track);
        self.interpreter.sink.complete(slot, span);
    }
}

/// Who has a CPU after the event that [`Fact::Occupied`] is held by.
fn running_task<R: Recording>(timeline: &Timeline<R>, position: Position) -> Option<RunningTask> {
    let event = timeline.recording.event_at(position.offset).0?;
    let pid = timeline.switch(&event).map_or_else(|| timeline.track_id(&event), |switch| switch.next.pid);
    Some(RunningTask { pid, cpu: event.cpu, since: timeline.time(position.time) })
}
