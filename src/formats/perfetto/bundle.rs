//! The kernel events of one CPU in one packet: plain ones, and the scheduler's as packed columns.

use super::clocks;
use super::ftrace_types::{GENERIC, SCHED_SWITCH, SCHED_WAKING};
use super::index::Index;
use super::packet::{Packet, offset_of};
use crate::formats::kernel::event::MAX_CPUS;
use crate::formats::protobuf::{Field, Fields, Varints, get, pick, take_varint};
use crate::model::Nanos;
use crate::source::prefetch_ahead;

/// The bits of `common_flags` for a hard, a soft and a non-maskable interrupt.
const IN_INTERRUPT: u64 = 0x08 | 0x10 | 0x40;
const MONOTONIC_RAW_CLOCK: u64 = 4;
/// No believable time is this early.
const NO_TIME: Nanos = Nanos::MIN;

const DAMAGED: &str = "a bundle of kernel events is damaged, and some of them were skipped";
const UNTIMED: &str = "a kernel event has no believable time, and was skipped";

/// It holds no reference, so that it can be kept beside the file.
#[derive(Clone, Copy, Debug)]
pub struct KernelEvent {
    /// On the trace's clock.
    pub time: Nanos,
    /// Of its field or, in a column, of its time.
    pub offset: usize,
    /// Where its message is or, for a row, the name of its task.
    start: usize,
    length: u32,
    /// Its type: see `ftrace_types`.
    pub number: u32,
    /// The task that it happened on. A row does not tell.
    pub pid: u32,
    pub cpu: u16,
    pub in_interrupt: bool,
    pub row: Option<Row>,
}

/// A switch to a task or the waking of one, from the columns.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub pid: u32,
    pub priority: i16,
    /// A switch's `prev_state`, or a waking's `target_cpu`.
    pub detail: u16,
}

/// The task that a switch put on a CPU, or that a row woke.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scheduled<'a> {
    pub pid: u32,
    pub priority: i64,
    pub name: &'a [u8],
}

impl KernelEvent {
    /// Its message or, for a row, the name of its task.
    #[inline]
    pub fn bytes<'a>(&self, file: &'a [u8]) -> &'a [u8] {
        &file[self.start..self.start + self.length as usize]
    }

    /// Only for a switch or a row.
    pub fn task<'a>(&self, file: &'a [u8]) -> Scheduled<'a> {
        if let Some(Row { pid, priority, .. }) = self.row {
            return Scheduled { pid, priority: priority.into(), name: self.bytes(file) };
        }
        let [name, pid, priority] = pick(self.bytes(file), [5, 6, 7]);
        Scheduled { pid: pid.value as u32, priority: priority.value as i64, name: name.bytes }
    }

    /// The name of its type, if the event itself has that.
    #[inline(never)]
    pub fn generic_name<'a>(&self, file: &'a [u8]) -> Option<&'a [u8]> {
        (self.number == GENERIC).then(|| get(self.bytes(file), 1).bytes)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Bundle {
    pub cpu: u16,
    /// Whether the kernel lost events of this CPU before it.
    pub follows_loss: bool,
    /// How many of its events are rows, and the bytes that those take.
    pub rows: usize,
    pub row_bytes: usize,
    /// Whether it names types of event that the schema does not have.
    pub describes_types: bool,
    /// Why some of its events were skipped.
    pub fault: Option<&'static str>,
}

impl Bundle {
    /// Appends the packet's events to `events`: the plain ones, the switches, then the wakings.
    pub fn read(index: &Index, packet: &Packet, events: &mut Vec<KernelEvent>) -> Self {
        let (file, first, mut bundle) = (index.file(), events.len(), Self::default());
        let (mut fields, mut header) = (Fields(packet.body), [Field::default(); 12]);
        while let (start, Some(field)) = (fields.0, fields.next()) {
            prefetch_ahead(start, 0);
            if field.number != 2 {
                header.get_mut(field.number as usize).into_iter().for_each(|place| *place = field);
            } else if let Some(event) = plain_event(file, offset_of(file, start), field.bytes) {
                events.push(event);
            } else {
                bundle.fault = Some(DAMAGED);
            }
        }
        let [_, cpu, _, lost, compact, clock, clock_reading, boot_reading, .., type_descriptors] = header;
        (bundle.row_bytes, bundle.describes_types) = (compact.bytes.len(), type_descriptors.is_present());
        let plain = events.len();
        if read_columns(file, compact.bytes, events).is_none() || !fields.is_finished() {
            bundle.fault = Some(DAMAGED);
        }
        if cpu.value >= MAX_CPUS.into() {
            events.truncate(first);
            return Self { fault: Some(DAMAGED), ..bundle };
        }
        (bundle.cpu, bundle.follows_loss, bundle.rows) =
            (cpu.value as u16, lost.value != 0, events.len() - plain);
        let (clock, shift) = match clock.value {
            0 => (clocks::BOOT_TIME, 0),
            MONOTONIC_RAW_CLOCK => (clocks::MONOTONIC_RAW, 0),
            _ => (clocks::BOOT_TIME, boot_reading.value.wrapping_sub(clock_reading.value) as i64),
        };
        let (mut converter, mut has_untimed) = (index.converter(), false);
        for event in &mut events[first..] {
            let time = converter.time(packet.sequence, clock, event.time.wrapping_add(shift));
            (event.cpu, event.time) = (bundle.cpu, time.unwrap_or(NO_TIME));
            has_untimed |= time.is_none();
        }
        if has_untimed {
            events.extract_if(first.., |event| event.time == NO_TIME).for_each(drop);
            bundle.fault = Some(UNTIMED);
        }
        bundle
    }
}

#[inline(always)]
fn plain_event(file: &[u8], offset: usize, message: &[u8]) -> Option<KernelEvent> {
    const TIME_KEY: u8 = 1 << 3;
    const PID_KEY: u8 = 2 << 3;
    let (mut fields, mut time) = (Fields(message), None);
    let (mut pid, mut flags, mut payload) = (0, 0, Field::default());
    // Recorders write the time and the pid first. Taking those in line spares two turns of the loop.
    if let Some((&TIME_KEY, mut rest)) = message.split_first() {
        time = Some(take_varint(&mut rest)? as Nanos);
        if let Some((&PID_KEY, after)) = rest.split_first() {
            rest = after;
            pid = take_varint(&mut rest)? as u32;
        }
        fields = Fields(rest);
    }
    #[expect(clippy::while_let_on_iterator, reason = "`by_ref` adds a call that a build for size keeps")]
    while let Some(field) = fields.next() {
        match field.number {
            _ if field.has_length => payload = field,
            1 => time = Some(field.value as Nanos),
            2 => pid = field.value as u32,
            5 => flags = field.value,
            _ => {}
        }
    }
    Some(KernelEvent {
        time: time.filter(|_| fields.is_finished())?,
        offset,
        start: offset_of(file, payload.bytes),
        length: payload.bytes.len() as u32,
        number: payload.number,
        pid,
        cpu: 0,
        in_interrupt: flags & IN_INTERRUPT != 0,
        row: None,
    })
}

/// `None` if they are damaged.
fn read_columns(file: &[u8], message: &[u8], events: &mut Vec<KernelEvent>) -> Option<()> {
    let (mut fields, mut names, mut columns) = (Fields(message), Vec::new(), [&[][..]; 13]);
    #[expect(clippy::while_let_on_iterator, reason = "`by_ref` adds a call that a build for size keeps")]
    while let Some(field) = fields.next() {
        match (field.number, columns.get_mut(field.number as usize)) {
            (5, _) => names.push(field.bytes),
            (_, Some(column)) if field.has_length && column.is_empty() => *column = field.bytes,
            // The schema has each column packed, in one piece.
            (_, Some(_)) => return None,
            (_, None) => {}
        }
    }
    let table = |number, [times, pids, priorities, details, name_indexes, flags]: [usize; 6]| Columns {
        number,
        times: Varints(columns[times]),
        required: [pids, priorities, details, name_indexes].map(|column| Varints(columns[column])),
        flags: Varints(columns[flags]),
    };
    let tables = [table(SCHED_SWITCH, [1, 3, 4, 2, 6, 0]), table(SCHED_WAKING, [7, 8, 10, 9, 11, 12])];
    let read = tables.map(|columns| {
        let first = events.len();
        // Columns of different lengths cannot be lined up, so none of their rows is kept.
        columns.read(file, &names, events).is_some() || {
            events.truncate(first);
            false
        }
    });
    (read == [true; 2] && fields.is_finished()).then_some(())
}

struct Columns<'a> {
    number: u32,
    /// Each is a step from the one before.
    times: Varints<'a>,
    /// The pids, priorities, details and indexes of names.
    required: [Varints<'a>; 4],
    flags: Varints<'a>,
}

impl Columns<'_> {
    #[inline]
    fn read(mut self, file: &[u8], names: &[&[u8]], events: &mut Vec<KernelEvent>) -> Option<()> {
        let ([pids, priorities, details, name_indexes], mut time) = (&mut self.required, 0u64);
        while !self.times.0.is_empty() {
            let offset = offset_of(file, self.times.0);
            time = time.wrapping_add(self.times.next()?);
            let name = names.get(name_indexes.next()? as usize)?;
            events.push(KernelEvent {
                time: time as Nanos,
                offset,
                start: offset_of(file, name),
                length: name.len() as u32,
                number: self.number,
                pid: 0,
                cpu: 0,
                in_interrupt: self.flags.next().is_some_and(|flags| flags & IN_INTERRUPT != 0),
                row: Some(Row {
                    pid: pids.next()? as u32,
                    priority: priorities.next()? as i16,
                    detail: details.next()? as u16,
                }),
            });
        }
        self.required.iter().all(|column| column.0.is_empty()).then_some(())
    }
}

/// The last change of a CPU's task that a batch has: a switch, or a loss, after which it is unknown.
#[derive(Clone, Copy, Debug)]
pub struct Handover {
    pub time: Nanos,
    pub switch: Option<KernelEvent>,
}

impl Handover {
    pub fn at_switch(switch: &KernelEvent) -> Self {
        Self { time: switch.time, switch: Some(*switch) }
    }

    /// The order of the replay, in which a loss follows the events of its time.
    #[inline]
    pub fn rank(&self) -> (Nanos, usize) {
        (self.time, self.switch.map_or(usize::MAX, |switch| switch.offset))
    }

    /// Keeps the later of the two.
    #[inline]
    pub fn keep_latest(latest: &mut Option<Self>, switch: &KernelEvent) {
        if latest.as_ref().is_none_or(|known| known.rank() < (switch.time, switch.offset)) {
            *latest = Some(Self::at_switch(switch));
        }
    }
}
