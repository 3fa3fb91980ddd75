//! What every packet but a bundle of kernel events means, as steps.
//!
//! [`Translator`] tells its [`Output`] of each event once, and then of the steps that the event
//! makes. This file has samples, frames and logs; `track_event` has slices, counters and flows, and
//! `legacy` the phases that Chrome kept from its JSON.

mod legacy;
mod track_event;

use super::clocks::{self, Converter};
use super::cursor::Current;
use super::index::Index;
use super::interned::{TableId, entry};
use super::packet::{kind, offset_of};
use super::symbols::Resolver;
use super::tracks::{Lane, Thread, hashed};
use crate::formats::kernel::tracks::{hash, threadless};
use crate::formats::protobuf::{Field, Fields, get, pick, repeated};
use crate::formats::steps::{Op, Step};
use crate::model::{Flags, Label, Nanos, StackId, Track, TrackClass};

/// The label of the time that a frame was given.
pub const EXPECTED_FRAME: &str = "expected frame";
/// The bit of a frame's jank that says that the app itself was late.
const APP_DEADLINE_MISSED: u64 = 64;
/// Tells a span's `value` from that of a kernel event.
const REFERENCE: u64 = 1 << 63;

const NO_STATE: &str =
    "a packet was skipped, because the earlier ones that it builds on are not in the trace";
const NO_TIME: &str = "an event has no believable time, and was skipped";
const NO_ENTRY: &str = "an event refers to a name or a stack that is not in the trace";

/// How a span refers to the event at `offset`. They sort as the offsets do.
#[inline]
pub fn reference(offset: usize) -> u64 {
    REFERENCE | offset as u64
}

pub fn referred_offset(value: u64) -> Option<usize> {
    (value & REFERENCE != 0).then_some((value ^ REFERENCE) as usize)
}

/// What pairs the two ends of a task. Each sort has its own numbers.
#[derive(Hash)]
enum TaskKey {
    Track(u64),
    Frame(u64),
    Legacy(u64),
    /// A slice whose one event has both ends, by its offset.
    Complete(usize),
}

/// One event of the file: a packet, or an entry of a packet of logs.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub kind: u32,
    pub offset: usize,
    pub bytes: usize,
    /// `None` for descriptions, and for an event that is skipped.
    pub time: Option<Nanos>,
    pub thread: Track,
    pub table: TableId,
    /// The thread's CPU time so far.
    pub thread_time: Option<Nanos>,
}

/// Only the scan has a use for what the last four tell.
pub trait Output {
    fn event(&mut self, event: &Event);
    fn step(&mut self, step: Step);
    fn lane(&mut self, _track: Track, _lane: Lane) {}
    fn thread(&mut self, _track: Track, _thread: Thread) {}
    fn process(&mut self, _pid: u32, _name: Label) {}
    fn warn(&mut self, _offset: usize, _cause: &'static str) {}
}

pub struct Translator<'a, O> {
    index: &'a Index,
    resolver: Resolver<'a>,
    converter: Converter<'a>,
    pub output: O,
}

impl<'a, O: Output> Translator<'a, O> {
    pub fn new(index: &'a Index, output: O) -> Self {
        Self { index, resolver: Resolver::new(index), converter: index.converter(), output }
    }

    #[inline]
    pub fn translate(&mut self, current: &mut Current) {
        let (packet, table) = (&current.packet, current.state.table);
        let (kind, offset, bytes) = (packet.kind, packet.offset, packet.end - packet.offset);
        let untimed =
            Event { kind, offset, bytes, time: None, thread: Track::NONE, table, thread_time: None };
        match (kind, current.time) {
            _ if !current.state.can_read(packet) => self.skip(&untimed, NO_STATE),
            (kind::TRACK_EVENT, _) => self.track_event(current, untimed),
            (kind::PERF_SAMPLE, Some(time)) => self.perf_sample(packet.body, time, untimed),
            (kind::STACK_SAMPLE, Some(time)) => self.stack_sample(packet.body, time, untimed),
            // The compositor writes zero for a time that it does not know.
            (kind::FRAME_TIMELINE, Some(time)) if packet.timestamp != Some(0) => {
                self.frame(packet.body, time, untimed)
            }
            (kind::PERF_SAMPLE | kind::STACK_SAMPLE | kind::FRAME_TIMELINE, _) => {
                self.skip(&untimed, NO_TIME)
            }
            (kind::STREAMING_PROFILE, _) => self.streaming_profile(current, untimed),
            (kind::ANDROID_LOG, _) => self.logs(packet.body, untimed),
            _ => self.output.event(&untimed),
        }
    }

    #[cold]
    fn skip(&mut self, untimed: &Event, cause: &'static str) {
        self.output.warn(untimed.offset, cause);
        self.output.event(untimed);
    }

    fn thread(&mut self, pid: u32, tid: i64) -> Track {
        let track = self.index.tracks.thread(pid, tid);
        self.output.thread(track, Thread { pid, tid, name: Label::NONE });
        track
    }

    /// The lane of a process that has this name.
    fn named_lane(&mut self, class: TrackClass, process: Option<u32>, name: Label, text: &str) -> Track {
        let track = hashed(class, (process, text));
        self.output.lane(track, Lane { name, process, ..Lane::default() });
        track
    }

    fn sample(&mut self, thread: Track, time: Nanos, stack: Option<StackId>, offset: usize) {
        match stack {
            Some(stack) => self.output.step(Step { stack, ..Step::new(Op::Sample, thread, time) }),
            None => self.output.warn(offset, NO_ENTRY),
        }
    }

    fn perf_sample(&mut self, message: &[u8], time: Nanos, event: Event) {
        let [cpu, pid, tid, stack, lost] = pick(message, [1, 2, 3, 4, 17]);
        let thread = match tid.value {
            0 if stack.is_present() => threadless(cpu.value as u16),
            0 => Track::NONE,
            tid => self.thread(pid.value as u32, tid as i64),
        };
        self.output.event(&Event { time: Some(time), thread, ..event });
        if lost.value > 0 {
            self.output.warn(event.offset, "the kernel's buffer of samples overflowed, and some were lost");
        }
        if let Some(id) = stack.optional() {
            let stack = self.resolver.interned_stack(event.table, id);
            self.sample(thread, time, stack, event.offset);
        }
    }

    fn stack_sample(&mut self, message: &[u8], time: Nanos, event: Event) {
        let [task, task_id, inline, id] = pick(message, [1, 2, 5, 6]);
        let interned =
            task_id.optional().and_then(|id| self.index.entry(event.table, entry::TASK_CONTEXT, id));
        let [pid, tid] = pick(interned.unwrap_or(task.bytes), [2, 3]);
        let thread = self.thread(pid.value as u32, tid.optional().unwrap_or(pid.value) as i64);
        self.output.event(&Event { time: Some(time), thread, ..event });
        if id.is_present() || inline.is_present() {
            let stack = self.resolver.stack(event.table, id, inline);
            self.sample(thread, time, stack, event.offset);
        }
    }

    /// Chrome's sampler writes several samples of the sequence's thread in one packet.
    fn streaming_profile(&mut self, current: &Current, mut event: Event) {
        let (pid, tid) = current.state.thread.unwrap_or_default();
        let (thread, mut reading) = (self.thread(pid, tid), current.earlier_legacy_time);
        let [ids, steps] =
            [1, 2].map(|number| repeated(current.packet.body, number).flat_map(Field::varints));
        for (id, micros) in ids.zip(steps) {
            reading = reading.wrapping_add((micros as i64).wrapping_mul(1000));
            let Some(time) = self.converter.time(current.packet.sequence, clocks::MONOTONIC, reading) else {
                self.output.warn(event.offset, NO_TIME);
                continue;
            };
            event.time.get_or_insert(time);
            let stack = self.resolver.interned_stack(event.table, id);
            self.sample(thread, time, stack, event.offset);
        }
        self.output.event(&Event { thread, ..event });
    }

    fn frame(&mut self, message: &[u8], time: Nanos, event: Event) {
        self.output.event(&Event { time: Some(time), ..event });
        let Some(Field { number: sort @ 1..=5, bytes: frame, .. }) = Fields(message).next() else { return };
        let key = hash(TaskKey::Frame(get(frame, 1).value));
        let step = Step { key, event: reference(event.offset), ..Step::new(Op::Close, Track::GLOBAL, time) };
        let (lane, name, pid, flags) = match sort {
            1 => ("expected frames", EXPECTED_FRAME, 3, Flags::empty()),
            2 => ("frames", "frame", 3, Flags::empty()),
            3 => ("expected frames", EXPECTED_FRAME, 4, Flags::empty()),
            4 if get(frame, 9).value & APP_DEADLINE_MISSED != 0 => {
                ("frames", "late frame", 4, Flags::MISSED_DEADLINE)
            }
            4 => ("frames", "frame", 4, Flags::empty()),
            _ => return self.output.step(step),
        };
        let pid = get(frame, pid).value as u32;
        let [lane_name, label] = [lane, name].map(|text| self.resolver.labels.label(text.as_bytes()));
        let track = self.named_lane(TrackClass::Tasks, Some(pid), lane_name, lane);
        // A frame starts on its process's main thread.
        let peer = if pid == 0 { Track::NONE } else { self.thread(pid, pid.into()) };
        self.output.step(Step { op: Op::Open, track, peer, label, flags, ..step });
    }

    fn logs(&mut self, message: &[u8], packet: Event) {
        let mut fields = Fields(message);
        while let (start, Some(field)) = (fields.0, fields.next()) {
            if field.number == 1 {
                let (offset, bytes) = (offset_of(self.index.file(), start), start.len() - fields.0.len());
                self.log(field.bytes, Event { offset, bytes, ..packet });
            }
        }
    }

    fn log(&mut self, message: &[u8], event: Event) {
        let [pid, tid, time, tag] = pick(message, [2, 3, 5, 6]);
        let Some(time) =
            time.optional().and_then(|time| self.converter.time(0, clocks::REAL_TIME, time as i64))
        else {
            return self.skip(&event, NO_TIME);
        };
        let thread = (tid.value != 0).then(|| self.thread(pid.value as u32, tid.value as i64));
        self.output.event(&Event { time: Some(time), thread: thread.unwrap_or_default(), ..event });
        let (label, step) = (
            self.resolver.labels.label(tag.bytes),
            Step::new(Op::Log, thread.unwrap_or(Track::GLOBAL), time),
        );
        self.output.step(Step { label, event: reference(event.offset), ..step });
    }
}
