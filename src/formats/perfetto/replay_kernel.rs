//! Puts one slice's kernel events in order of time, and feeds them to the kernel's interpreter.

use super::bundle::{Bundle, Handover, KernelEvent};
use super::cursor::Cursor;
use super::ftrace_types::*;
use super::index::Index;
use super::loss::Loss;
use super::packet::kind;
use super::plan::{Piece, SlicePlan};
use super::survey::Survey;
use crate::formats::kernel::block::Request;
use crate::formats::kernel::event::{
    self, BlockStage, Contents, Event, Irq, RunningTask, Switch, Task, TaskState,
};
use crate::formats::kernel::interpret::Interpreter;
use crate::formats::kernel::marker::Marker;
use crate::formats::kernel::tracks;
use crate::formats::protobuf::{Field, get, pick};
use crate::formats::sink::Sink;
use crate::model::{EventType, Kind, Label, Nanos, StackId, TimeRange};
use crate::source::prefetch;

const FETCHED_AHEAD: usize = 8;
/// A little less than an event takes, for reserving room.
const EVENT_BYTES: usize = 28;

pub fn replay(index: &Index, survey: &Survey, slice: &SlicePlan, sink: &mut Sink) {
    let (Gathered { events, lists, handovers }, origin) =
        (Gathered::of(index, survey, slice), survey.extent.start);
    let running_task = |handover: &Option<Handover>| {
        let switch = handover.as_ref()?.switch?;
        Some(RunningTask { pid: switch.task(index.file()).pid, cpu: switch.cpu, since: switch.time - origin })
    };
    let running_tasks: Vec<_> = handovers.iter().map(running_task).collect();
    let block_requests = BlockStage::can_pair(|stage| survey.block_stages[stage as usize]);
    let contents = Contents { switches: survey.has_switches, calls: false, block_requests };
    let mut replay = Replay {
        index,
        file: index.file(),
        survey,
        interpreter: Interpreter::new(sink, &index.symbols, contents, &running_tasks),
        running: running_tasks.iter().map(|running_task| running_task.map_or(0, |it| it.pid)).collect(),
        state_letters: index.system.state_letters(),
        marker: index.symbols.label("marker"),
        labels: Vec::new(),
    };
    if slice.times.start == origin && index.system.overwritten_chunks > 0 {
        replay.show_overwritten();
    }
    let position = |time| survey.losses.partition_point(|loss| loss.from.unwrap_or(origin) < time);
    let losses = &survey.losses[position(slice.times.start)..position(slice.times.end + 1)];
    // Each list is in order already, and the sort merges such runs.
    let mut order = lists.into_iter().flatten().collect::<Vec<_>>().concat();
    order.sort_by_key(|&(time, _)| time);
    let mut order = &order[..];
    for loss in losses.iter().map(Some).chain([None]) {
        let count =
            loss.map_or(order.len(), |loss| order.partition_point(|&(time, _)| Some(time) <= loss.from));
        replay.play_all(&events, order.split_off(..count).unwrap_or_default());
        loss.into_iter().for_each(|loss| replay.lose(loss));
    }
}

struct Gathered {
    events: Vec<KernelEvent>,
    /// By CPU: the times and positions of its wakings, its plain events and its switches. Events of
    /// one time go in that order.
    lists: Vec<[Vec<(Nanos, usize)>; 3]>,
    /// By CPU, the last before the slice.
    handovers: Vec<Option<Handover>>,
}

impl Gathered {
    fn of(index: &Index, survey: &Survey, slice: &SlicePlan) -> Self {
        let cpus = 0..survey.cpu_count() as u16;
        let handovers = cpus.clone().map(|cpu| survey.handover_before(cpu, slice.times.start)).collect();
        let has_events = slice.pieces.iter().any(|piece| matches!(piece, Piece::Kernel(_)));
        let events = Vec::with_capacity(if has_events { slice.size.bytes as usize / EVENT_BYTES } else { 0 });
        let mut gathered = Self { events, lists: cpus.map(|_| Default::default()).collect(), handovers };
        for piece in &slice.pieces {
            let &Piece::Kernel(batch) = piece else { continue };
            let mut cursor = Cursor::new(index, &index.batches[batch]);
            while let Some(current) = cursor.next() {
                if current.packet.kind == kind::FTRACE_BUNDLE {
                    let first = gathered.events.len();
                    let bundle = Bundle::read(index, &current.packet, &mut gathered.events);
                    gathered.add_to_lists(first, bundle.cpu.into(), slice.times);
                }
            }
        }
        gathered
    }

    /// Takes those of the events from `first` on that lie in the slice.
    fn add_to_lists(&mut self, first: usize, cpu: usize, times: TimeRange) {
        let (Some(lists), Some(handover)) = (self.lists.get_mut(cpu), self.handovers.get_mut(cpu)) else {
            return self.events.truncate(first);
        };
        let mut listed_end = first;
        for (position, event) in (first..).zip(&self.events[first..]) {
            let is_switch = event.number == SCHED_SWITCH;
            if times.contains(event.time) {
                lists[if event.row.is_none() { 1 } else { 2 * usize::from(is_switch) }]
                    .push((event.time, position));
                listed_end = position + 1;
            } else if is_switch && event.time < times.start {
                Handover::keep_latest(handover, event);
            }
        }
        self.events.truncate(listed_end);
    }
}

struct Replay<'a, 'sink> {
    index: &'a Index,
    file: &'a [u8],
    survey: &'a Survey,
    interpreter: Interpreter<'a, 'sink>,
    /// By CPU, the task that a row happens on. Zero also where that is unknown.
    running: Vec<u32>,
    state_letters: &'static [(u64, u8)],
    marker: Label,
    /// By type of event, its name once it was needed.
    labels: Vec<Label>,
}

impl Replay<'_, '_> {
    /// The events lie scattered over more memory than the caches hold, so each is fetched ahead of its turn,
    /// and then the bytes that it points to.
    fn play_all(&mut self, events: &[KernelEvent], order: &[(Nanos, usize)]) {
        for (turn, &(_, position)) in order.iter().enumerate() {
            if let Some(&[(_, near), .., (_, far)]) =
                order.get(turn + FETCHED_AHEAD..=turn + 2 * FETCHED_AHEAD)
            {
                prefetch(&raw const events[far]);
                prefetch(events[near].bytes(self.file).as_ptr());
            }
            self.play(&events[position]);
        }
    }

    #[inline(always)]
    fn play(&mut self, recorded: &KernelEvent) {
        let (file, cpu) = (self.file, usize::from(recorded.cpu));
        let mut event = self.event(recorded.cpu, recorded.pid, recorded.time, recorded.offset);
        event.in_interrupt = recorded.in_interrupt;
        let (event_type, bytes) = (self.survey.types.of(recorded, file), recorded.bytes(file));
        self.interpreter.sink.count(event_type, event.time);
        let Some(row) = recorded.row else {
            return self.play_plain(&event, recorded.number, event_type, bytes);
        };
        let task = Task { pid: row.pid, name: bytes };
        event.pid = self.running[cpu];
        if recorded.number == SCHED_SWITCH {
            self.switch(&event, Task { pid: event.pid, name: b"" }, row.detail.into(), task);
        } else {
            self.interpreter.wake(&event, task);
        }
    }

    #[inline(always)]
    fn event(&self, cpu: u16, pid: u32, time: Nanos, offset: usize) -> Event {
        let (time, locator) = (time - self.survey.extent.start, tracks::locator(offset as u64));
        Event {
            time,
            buffer: cpu.into(),
            cpu,
            pid,
            in_interrupt: false,
            locator,
            stack: StackId::NONE,
            offset,
        }
    }

    #[inline]
    fn switch(&mut self, event: &Event, prev: Task, state: u64, next: Task) {
        self.running[event.buffer] = next.pid;
        self.interpreter
            .switch(event, &Switch { prev, state: TaskState::from_bits(state, self.state_letters), next });
    }

    #[inline(always)]
    fn play_plain(&mut self, event: &Event, number: u32, event_type: EventType, message: &[u8]) {
        let to = &mut self.interpreter;
        match number {
            PRINT => to.marker(event, marker_text(get(message, 2).bytes), self.marker),
            SCHED_SWITCH => {
                let [prev_name, prev, state, next_name, next] = pick(message, [1, 2, 4, 5, 6]);
                self.switch(event, task(prev, prev_name), state.value, task(next, next_name));
            }
            SCHED_WAKING | SCHED_WAKEUP | SCHED_WAKEUP_NEW => {
                let [name, pid] = pick(message, [1, 2]);
                to.wake(event, task(pid, name));
            }
            CPU_FREQUENCY | CPU_IDLE => {
                let [state, cpu] = pick(message, [1, 2]).map(|field| field.value);
                if number == CPU_IDLE { to.idle(event, cpu, state) } else { to.frequency(event, cpu, state) }
            }
            IRQ_HANDLER_ENTRY => to.named_irq_entry(event, Irq::Handler, get(message, 2).bytes),
            IRQ_HANDLER_EXIT => to.irq_exit(event, Irq::Handler),
            SOFTIRQ_ENTRY => to.named_irq_entry(event, Irq::Soft, event::softirq_name(get(message, 1).value)),
            SOFTIRQ_EXIT => to.irq_exit(event, Irq::Soft),
            IPI_ENTRY => to.named_irq_entry(event, Irq::Vector, b"ipi"),
            IPI_EXIT => to.irq_exit(event, Irq::Vector),
            SYS_ENTER => to.numbered_syscall_entry(event, get(message, 1).value as i64),
            SYS_EXIT => to.syscall_exit(event),
            TASK_NEWTASK | TASK_RENAME => {
                let [pid, name] = pick(message, [1, if number == TASK_NEWTASK { 2 } else { 3 }]);
                let (renamed, label) = (pid.is_present().then(|| task(pid, name)), self.label(event_type));
                self.interpreter.rename(event, renamed, label);
            }
            _ if let Some(stage) = block_stage(number).filter(|_| to.pairs_block_requests()) => {
                let [device, sector, sectors, rwbs] = pick(message, [1, 2, 3, 5]);
                let (device, sector, sectors) = (kernel_device(device.value), sector.value, sectors.value);
                let (request, label) =
                    (Request { device, sector, sectors, rwbs: rwbs.bytes }, self.label(event_type));
                self.interpreter.block(event, stage, request, label);
            }
            _ if let Some(marker) = driver_marker(number, message) => {
                to.apply_marker(event, marker, self.marker)
            }
            _ => {
                let label = self.label(event_type);
                self.interpreter.moment(event, Kind::Instant, label);
            }
        }
    }

    #[inline]
    fn label(&mut self, event_type: EventType) -> Label {
        let position = event_type.0 as usize;
        if self.labels.get(position).is_none_or(|label| label.is_none()) {
            self.labels.resize(self.labels.len().max(position + 1), Label::NONE);
            self.labels[position] = self.index.symbols.label(&self.survey.types.name(event_type));
        }
        self.labels[position]
    }

    fn lose(&mut self, loss: &Loss) {
        let (Some(cpu), extent) = (loss.cpu, self.survey.extent) else { return };
        let last = self.event(
            cpu,
            tracks::pid_of(loss.thread).unwrap_or(0),
            loss.from.unwrap_or(extent.start),
            loss.offset,
        );
        let until = loss.until.unwrap_or(extent.end) - extent.start;
        let lost = event::Loss { from: last.time, until, count: 0, offset: loss.offset };
        if loss.from.is_some() {
            self.running[last.buffer] = 0;
            self.interpreter.cut(&last);
        }
        // The scan has warned of dropped packets.
        if loss.is_overrun { self.interpreter.gap(cpu, lost) } else { self.interpreter.show_gap(cpu, lost) }
    }

    /// After a ring buffer has wrapped, the time before a CPU's first event is unknown, not idle.
    fn show_overwritten(&mut self) {
        let origin = self.survey.extent.start;
        for (&cpu, &first) in self.survey.cpus.iter().filter(|&(_, &first)| first > origin) {
            self.interpreter
                .show_gap(cpu, event::Loss { from: 0, until: first - origin, count: 0, offset: 0 });
        }
    }
}

#[inline]
fn task<'a>(pid: Field, name: Field<'a>) -> Task<'a> {
    Task { pid: pid.value as u32, name: name.bytes }
}

/// Some recorders keep the zero that ends the text.
#[inline]
fn marker_text(text: &[u8]) -> &[u8] {
    text.strip_suffix(b"\0").unwrap_or(text)
}

/// Drivers have types of event of their own for what programs write to `trace_marker`.
#[inline]
fn driver_marker(number: u32, message: &[u8]) -> Option<Marker<'_>> {
    /// No field has this number.
    const NONE: u32 = 0;
    // The fields of the letter, of an older flag for a begin, of the name, an older name, and the value.
    let numbers = match number {
        ZERO => [1, NONE, 2, NONE, 4],
        MDSS_MARKER => [NONE, 3, 2, NONE, NONE],
        SDE_MARKER => [3, 5, 2, NONE, 4],
        DPU_MARKER => [5, 3, 4, 2, 6],
        G2D_MARKER => [5, NONE, 4, NONE, 6],
        MALI_MARKER => [3, NONE, 1, NONE, 4],
        LWIS_MARKER => [2, NONE, 4, NONE, 5],
        SAMSUNG_MARKER => [4, 3, 2, NONE, 5],
        _ => return None,
    };
    let [letter, begins, name, older_name, value] = pick(message, numbers);
    let name = if name.is_present() { name.bytes } else { older_name.bytes };
    let letter = match letter.value as u8 {
        flags if number == ZERO => {
            [(1, b'B'), (2, b'E'), (4, b'C')].iter().find(|(bit, _)| flags & bit != 0)?.1
        }
        0 if begins.value != 0 => b'B',
        0 => b'E',
        letter => letter,
    };
    // Their pid is a thread's or made up, so they belong to no process.
    match letter {
        b'B' => Some(Marker::Begin { process: 0, name }),
        b'E' => Some(Marker::End),
        b'C' => Some(Marker::Counter { process: 0, name, value: value.value as i64 as f64 }),
        _ => None,
    }
}
