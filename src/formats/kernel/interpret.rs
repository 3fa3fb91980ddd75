//! What kernel events mean, whether they came as text or as binary.
//!
//! A slice needs only one thing from those before it: which task each CPU was running. The other state
//! that is kept here only avoids calls to the sink that would change nothing.

use smallvec::SmallVec;

use super::block::Request;
use super::event::{
    BlockStage, Contents, Event, Irq, Loss, MAX_CPUS, Role, RunningTask, Switch, Task, TaskState,
};
use super::marker::{AsyncSlice, Marker};
use super::pid_filter::PidFilter;
use super::tracks;
use crate::formats::sink::{Sink, Slot, Unmatched};
use crate::model::{Flags, Kind, Label, LabelCache, Nanos, Span, Symbols, Track, TrackClass};

/// A span that is abandoned at this time gets no length, since its end could have been at any time.
const AT_ITS_START: Nanos = 0;
const LEAVING_IDLE: u32 = u32::MAX;

#[derive(Clone, Default)]
struct TrackState {
    name: SmallVec<[u8; 16]>,
    process: Option<u32>,
    /// How many buffers show it as running.
    running_on: u32,
    /// Whether it is known to be in no system call.
    in_user_space: bool,
}

#[derive(Clone, Copy, Default)]
struct BufferState {
    running: Option<RunningTask>,
    /// For each [`Irq`], whether the CPU is known not to be in one.
    outside_irq: [bool; 3],
}

/// Turns one slice's kernel events, given in order of time, into calls on the sink.
pub struct Interpreter<'a, 'sink> {
    pub sink: &'a mut Sink<'sink>,
    pub labels: LabelCache<'a>,
    contents: Contents,
    pid_filter: Option<&'a PidFilter>,
    /// The label of each [`TaskState`].
    reasons: [Label; 6],
    /// What is known of each track, by the sink's slot.
    tracks: Vec<TrackState>,
    buffers: Vec<BufferState>,
}

impl<'a, 'sink> Interpreter<'a, 'sink> {
    /// `running` says who is on the CPU of each buffer when the slice starts.
    pub fn new(
        sink: &'a mut Sink<'sink>,
        symbols: &'a Symbols,
        contents: Contents,
        running: &[Option<RunningTask>],
    ) -> Self {
        let mut interpreter = Self {
            sink,
            labels: LabelCache::new(symbols),
            contents,
            pid_filter: None,
            reasons: TaskState::ALL.map(|state| symbols.label(state.reason())),
            tracks: Vec::new(),
            buffers: vec![BufferState::default(); running.len()],
        };
        for (buffer, running) in running.iter().enumerate() {
            if let Some(running) = running {
                interpreter.set_running(buffer, *running);
            }
        }
        interpreter
    }

    /// Threads that the filter leaves out get no states, apart from the runs that are seen whole.
    pub fn with_pid_filter(self, filter: &'a PidFilter) -> Self {
        Self { pid_filter: Some(filter), ..self }
    }

    /// Call this before a buffer's first event, and its first after a loss, if the buffer records
    /// switches: the event's own task is the one that is running.
    pub fn resume(&mut self, event: &Event, after_loss: bool) {
        self.take_running(event.buffer);
        if !self.follows(event.pid) {
            return;
        }
        if event.pid != 0 {
            let (slot, state) = self.track(event.thread());
            if state.running_on == 0 {
                if after_loss {
                    self.cut_thread(event.pid, event.time);
                }
                let run = event.span(Kind::Running, event.thread(), Label::NONE);
                self.sink.enter(slot, Span { flags: Flags::MISSING_START, value: 0, ..run });
            }
        }
        self.set_running(event.buffer, RunningTask { pid: event.pid, cpu: event.cpu, since: event.time });
    }

    /// Call this right after `last`, the buffer's last event before a loss. It cuts what was open there.
    pub fn loss(&mut self, last: &Event, loss: Loss) {
        self.cut(last);
        self.gap(last.cpu, loss);
    }

    /// Cuts what is open on a buffer's CPU at `last`, its last event before a loss.
    pub fn cut(&mut self, last: &Event) {
        let without_switches = (!self.contents.switches).then_some(last.pid);
        if let Some(pid) = self.take_running(last.buffer).map(|running| running.pid).or(without_switches) {
            self.cut_thread(pid, last.time);
        }
        self.sink.lose_completions(last.time);
        for irq in [Irq::Handler, Irq::Vector, Irq::Soft] {
            self.sink.abandon(last.irq_key(irq), Kind::Interrupt, last.time);
        }
    }

    /// Shows a loss and cuts nothing, as is right before a buffer's first event.
    pub fn gap(&mut self, cpu: u16, loss: Loss) {
        let cause = "the kernel's buffer overflowed and events were lost, which is shown as a gap";
        self.sink.warnings().at(loss.offset, cause);
        self.show_gap(cpu, loss);
    }

    /// The same without a warning, for a loss that is not the kernel's.
    pub fn show_gap(&mut self, cpu: u16, loss: Loss) {
        let gap = Span::at(Kind::Gap, Track::processor(cpu), loss.from);
        let slot = self.sink.slot(gap.track);
        self.sink.complete(slot, Span { end: loss.until.max(loss.from), value: loss.count, cpu, ..gap });
    }

    #[inline]
    pub fn switch(&mut self, event: &Event, switch: &Switch) {
        let Switch { prev, state, next } = *switch;
        let running = self.take_running(event.buffer);
        if let Some(running) = running.filter(|running| running.pid != prev.pid) {
            self.missed_switch(event, running, prev.pid);
        }
        if !self.follows(prev.pid) {
            self.unfollowed_run(event, prev, running);
        } else if prev.pid != 0 {
            let (track, slot) = (Track::thread(prev.pid.into()), self.name(prev));
            match state.kind() {
                Some(kind) => {
                    let span = event.span(kind, track, self.reasons[state as usize]);
                    self.sink.enter(slot, Span { stack: event.stack, ..span });
                }
                None => {
                    self.abandon_calls(prev.pid, event.time);
                    self.sink.exit(slot, event.time);
                }
            }
        }
        self.buffers[event.buffer].running =
            Some(RunningTask { pid: next.pid, cpu: event.cpu, since: event.time });
        if next.pid != 0 {
            let (track, slot) = (Track::thread(next.pid.into()), self.name(next));
            self.tracks[slot.0 as usize].running_on += 1;
            if !self.follows(next.pid) {
                return;
            }
            if self.tracks[slot.0 as usize].running_on > 1 && self.runs_elsewhere(next.pid, event.cpu) {
                self.sink
                    .relabel(slot, Span { flags: Flags::MISSING_END, ..Span::at(Kind::Running, track, 0) });
            }
            self.sink.enter(slot, event.span(Kind::Running, track, Label::NONE));
        }
    }

    #[inline]
    pub fn wake(&mut self, event: &Event, woken: Task) {
        if woken.pid != 0 && self.follows(woken.pid) {
            let slot = self.name(woken);
            let runnable = event.span(Kind::Runnable, Track::thread(woken.pid.into()), Label::NONE);
            self.sink.wake(slot, Span { peer: event.actor(), peer_stack: event.stack, ..runnable });
        }
    }

    /// An event that creates or renames a task. Newer kernels leave out the pid of a renamed one.
    pub fn rename(&mut self, event: &Event, task: Option<Task>, label: Label) {
        if let Some(task) = task {
            self.name(task);
        }
        self.moment(event, Kind::Instant, label);
    }

    #[inline]
    pub fn named_irq_entry(&mut self, event: &Event, irq: Irq, name: &[u8]) {
        let name = self.labels.label(name);
        self.irq_entry(event, irq, name);
    }

    #[inline]
    fn name(&mut self, task: Task) -> Slot {
        self.name_track(Track::thread(task.pid.into()), task.name)
    }

    #[inline]
    pub fn irq_entry(&mut self, event: &Event, irq: Irq, name: Label) {
        if !std::mem::take(&mut self.buffers[event.buffer].outside_irq[irq as usize]) {
            self.sink.abandon(event.irq_key(irq), Kind::Interrupt, AT_ITS_START);
        }
        self.sink.open(event.irq_key(irq), event.span(Kind::Interrupt, Track::processor(event.cpu), name));
    }

    #[inline]
    pub fn irq_exit(&mut self, event: &Event, irq: Irq) {
        if !std::mem::replace(&mut self.buffers[event.buffer].outside_irq[irq as usize], true) {
            let closer = event.closer(Kind::Interrupt, Track::processor(event.cpu));
            self.sink.close(event.irq_key(irq), closer, Unmatched::Ignore);
        }
    }

    #[inline]
    pub fn syscall_entry(&mut self, event: &Event, name: Label) {
        let track = event.thread();
        if !std::mem::take(&mut self.track(track).1.in_user_space) {
            self.sink.abandon(track.id(), Kind::KernelCall, AT_ITS_START);
        }
        self.sink.open(track.id(), Span { stack: event.stack, ..event.span(Kind::KernelCall, track, name) });
    }

    /// The span is named `syscall 59`, because names depend on an architecture that the trace need not tell.
    pub fn numbered_syscall_entry(&mut self, event: &Event, number: i64) {
        use std::io::Write;
        let mut name = std::io::Cursor::new([0; 32]);
        let _ = write!(name, "syscall {number}");
        let name = self.labels.label(&name.get_ref()[..name.position() as usize]);
        self.syscall_entry(event, name);
    }

    #[inline]
    pub fn syscall_exit(&mut self, event: &Event) {
        let track = event.thread();
        if !std::mem::replace(&mut self.track(track).1.in_user_space, true) {
            self.sink.close(track.id(), event.closer(Kind::KernelCall, track), Unmatched::Ignore);
        }
    }

    /// The entry to a kernel function or the exit from it, or else a call whose exit is not traced.
    /// `duration` matters only for an exit whose entry is not in the trace.
    #[inline]
    pub fn call(&mut self, event: &Event, role: Role, function: Label, duration: Option<Nanos>) {
        let (track, slot) = (event.thread(), self.sink.slot(event.thread()));
        match role {
            Role::CallEntry => self.sink.begin(slot, event.span(Kind::Span, track, function)),
            Role::CallExit => {
                let start = event.time - duration.unwrap_or(0);
                let closer = Span { start, label: function, ..event.closer(Kind::Span, track) };
                self.sink.end_named(
                    slot,
                    closer,
                    duration.map_or(Unmatched::FromTrackStart, |_| Unmatched::OwnStart),
                );
            }
            _ => self.moment(event, Kind::Instant, function),
        }
    }

    /// `note` labels text that follows no convention.
    #[inline]
    pub fn marker(&mut self, event: &Event, text: &[u8], note: Label) {
        self.apply_marker(event, Marker::parse(text), note);
    }

    /// A marker of process 0 belongs to none.
    #[inline]
    pub fn apply_marker(&mut self, event: &Event, marker: Marker, note: Label) {
        let thread = event.thread();
        match marker {
            Marker::Begin { process, name } => {
                let (slot, _) = self.track(thread);
                self.set_process(slot, process);
                let span = event.span(Kind::Span, thread, self.labels.label(name));
                if self.contents.calls {
                    self.sink.open(thread.id(), span)
                } else {
                    self.sink.begin(slot, span)
                }
            }
            Marker::End if self.contents.calls => {
                self.sink.close(thread.id(), event.closer(Kind::Span, thread), Unmatched::Ignore);
            }
            Marker::End => {
                let slot = self.sink.slot(thread);
                self.sink.end(slot, event.closer(Kind::Span, thread), Unmatched::Ignore);
            }
            Marker::Instant { name } => {
                let name = self.labels.label(name);
                self.moment(event, Kind::Instant, name);
            }
            Marker::Counter { process, name, value } => {
                let (track, slot) = self.named_track(TrackClass::Counter, process, name);
                self.sink.enter(slot, Span::counter(track, event.time, value));
            }
            Marker::Start(slice) => {
                let (track, _) = self.named_track(TrackClass::Tasks, slice.process, slice.lane);
                let span = event.span(Kind::Task, track, self.labels.label(slice.name));
                let value = slice.number().unwrap_or(0) as u64;
                self.sink.open(async_key(slice), Span { peer: thread, value, ..span });
            }
            Marker::Finish(slice) => {
                self.sink.close(async_key(slice), event.closer(Kind::Task, thread), Unmatched::Ignore);
            }
            Marker::Note => self.moment(event, Kind::Log, note),
        }
    }

    pub fn pairs_block_requests(&self) -> bool {
        self.contents.block_requests
    }

    /// An issue is also an instant, named `label`, on the thread that made it.
    ///
    /// A request counts from its last issue. A completion with no issue is dropped: besides those from
    /// before the trace, the kernel completes some requests that it never gave to the device.
    pub fn block(&mut self, event: &Event, stage: BlockStage, request: Request, label: Label) {
        let (key, disk) = (request.key(), tracks::disk(request.device));
        match stage {
            BlockStage::Issue => {
                self.moment(event, Kind::Instant, label);
                self.sink.abandon(key, Kind::Io, AT_ITS_START);
                let name = format!("{} {}", tracks::device_name(request.device.into()), request.operation());
                let span = event.span(Kind::Io, disk, self.labels.label(name.as_bytes()));
                self.sink.open(key, Span { peer: event.actor(), peer_stack: event.stack, ..span });
            }
            BlockStage::Requeue => self.sink.abandon(key, Kind::Io, event.time),
            BlockStage::Complete => self.sink.close(key, event.closer(Kind::Io, disk), Unmatched::Ignore),
        }
    }

    pub fn frequency(&mut self, event: &Event, cpu: u64, kilohertz: u64) {
        self.cpu_counter(event, tracks::frequency, cpu, kilohertz as f64);
    }

    /// The level is zero while the CPU is awake, and one more than the kernel's state otherwise.
    #[inline]
    pub fn idle(&mut self, event: &Event, cpu: u64, state: u64) {
        let level = if state as u32 == LEAVING_IDLE { 0.0 } else { state as f64 + 1.0 };
        self.cpu_counter(event, tracks::idle_level, cpu, level);
    }

    #[inline]
    pub fn moment(&mut self, event: &Event, kind: Kind, name: Label) {
        let slot = self.sink.slot(event.actor());
        self.sink.complete(slot, Span { stack: event.stack, ..event.span(kind, event.actor(), name) });
    }

    #[inline]
    fn cpu_counter(&mut self, event: &Event, track_of: fn(u16) -> Track, cpu: u64, level: f64) {
        if cpu < MAX_CPUS.into() {
            let track = track_of(cpu as u16);
            let slot = self.sink.slot(track);
            self.sink.enter(slot, Span::counter(track, event.time, level));
        }
    }

    #[inline]
    fn follows(&self, pid: u32) -> bool {
        self.pid_filter.is_none_or(|filter| filter.follows(pid))
    }

    /// A thread that is not followed leaves the CPU. What it does next is not recorded.
    #[cold]
    fn unfollowed_run(&mut self, event: &Event, task: Task, running: Option<RunningTask>) {
        let (track, slot) = (Track::thread(task.pid.into()), self.name(task));
        if let Some(RunningTask { since, .. }) = running.filter(|running| running.pid == task.pid) {
            let run = event.span(Kind::Running, track, Label::NONE);
            self.sink.complete(slot, Span { start: since.min(event.time), value: 0, ..run });
        }
    }

    /// The task that leaves is not the one that came. The kernel reports every loss, so this is no
    /// gap: the switches between were filtered out.
    #[cold]
    fn missed_switch(&mut self, event: &Event, running: RunningTask, leaving: u32) {
        for pid in [running.pid, leaving] {
            if self.follows(pid) && !self.runs_elsewhere(pid, event.cpu) {
                self.cut_thread(pid, running.since);
            }
        }
        if !self.pid_filter.is_some_and(PidFilter::is_active) {
            let cause = "a task switch did not follow from the one before, so the states around it were cut";
            self.sink.warnings().at(event.offset, cause);
        }
    }

    fn runs_elsewhere(&self, pid: u32, cpu: u16) -> bool {
        self.buffers
            .iter()
            .filter_map(|buffer| buffer.running)
            .any(|other| other.pid == pid && other.cpu != cpu)
    }

    /// Cuts a thread's state and open calls, because what it did next is unknown.
    fn cut_thread(&mut self, pid: u32, time: Nanos) {
        if pid != 0 {
            self.abandon_calls(pid, time);
            let slot = self.sink.slot(Track::thread(pid.into()));
            self.sink.lose(slot, time);
        }
    }

    fn abandon_calls(&mut self, pid: u32, time: Nanos) {
        self.sink.abandon(pid.into(), Kind::KernelCall, time);
        if self.contents.calls {
            self.sink.abandon(pid.into(), Kind::Span, time);
        }
    }

    fn set_running(&mut self, buffer: usize, running: RunningTask) {
        self.buffers[buffer].running = Some(running);
        if running.pid != 0 {
            self.track(Track::thread(running.pid.into())).1.running_on += 1;
        }
    }

    #[inline]
    fn take_running(&mut self, buffer: usize) -> Option<RunningTask> {
        let running = self.buffers[buffer].running.take()?;
        if running.pid != 0 {
            self.track(Track::thread(running.pid.into())).1.running_on -= 1;
        }
        Some(running)
    }

    #[inline(always)]
    fn track(&mut self, track: Track) -> (Slot, &mut TrackState) {
        let slot = self.sink.slot(track);
        let index = slot.0 as usize;
        if index >= self.tracks.len() {
            self.grow_tracks(index);
        }
        (slot, &mut self.tracks[index])
    }

    #[cold]
    fn grow_tracks(&mut self, index: usize) {
        self.tracks.resize(index + 1, TrackState::default());
    }

    /// An empty name stands for one that the event does not tell.
    #[inline]
    fn name_track(&mut self, track: Track, name: &[u8]) -> Slot {
        let (slot, state) = self.track(track);
        if !name.is_empty() && state.name[..] != *name {
            state.name = name.into();
            self.sink.name(slot, self.labels.label(name), Label::NONE);
        }
        slot
    }

    #[inline]
    fn named_track(&mut self, class: TrackClass, process: u32, name: &[u8]) -> (Track, Slot) {
        let track = tracks::named(class, process, name);
        let slot = self.name_track(track, name);
        self.set_process(slot, process);
        (track, slot)
    }

    #[inline]
    fn set_process(&mut self, slot: Slot, process: u32) {
        if process != 0 && self.tracks[slot.0 as usize].process.replace(process) != Some(process) {
            self.sink.name(slot, Label::NONE, self.labels.label(process.to_string().as_bytes()));
        }
    }
}

fn async_key(slice: AsyncSlice) -> u64 {
    tracks::hash((slice.process, slice.lane, slice.cookie))
}
