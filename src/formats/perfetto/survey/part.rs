//! What one worker of the second pass learns of a few batches.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::formats::kernel::tracks::thread_or_none;
use crate::formats::perfetto::bundle::{Bundle, Handover, KernelEvent};
use crate::formats::perfetto::cursor::{Current, Cursor};
use crate::formats::perfetto::ftrace_types::{EventTypes, SCHED_SWITCH, block_stage, schema_name};
use crate::formats::perfetto::index::{Batch, Index};
use crate::formats::perfetto::loss::Mark;
use crate::formats::perfetto::packet::{Packet, kind};
use crate::formats::perfetto::sequence::{State, Sums};
use crate::formats::perfetto::tracks::{Lane, Thread};
use crate::formats::perfetto::translate::{Event, Output, Translator};
use crate::formats::protobuf::{get, pick, repeated};
use crate::formats::steps::Step;
use crate::model::{Label, Nanos, TimeRange, Track, Warnings};

/// The identity of a union of times, which unlike a trace's may be anywhere.
pub const NO_TIME: TimeRange = TimeRange::new(Nanos::MAX, Nanos::MIN);
/// A row takes about as long to replay as this many bytes of plain events, beside its own.
const ROW_BYTES: usize = 16;
const MAX_TYPE_NAME_BYTES: usize = 256;

/// The time that some of a batch's events lie in, and about how many bytes they take.
#[derive(Clone, Copy, Debug)]
pub struct Reach {
    pub times: TimeRange,
    pub bytes: usize,
}

impl Default for Reach {
    fn default() -> Self {
        Self { times: NO_TIME, bytes: 0 }
    }
}

impl Reach {
    pub fn is_empty(&self) -> bool {
        self.times.start > self.times.end
    }

    #[inline]
    fn add(&mut self, time: Nanos) {
        self.times = self.times.union(TimeRange::at(time));
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct BatchReach {
    pub kernel: Reach,
    pub steps: Reach,
}

#[derive(Default)]
pub struct Part {
    /// For each batch, with the states that it ends in if its incremental counters start at zero.
    pub batches: Vec<(BatchReach, Vec<State>)>,
    /// Those of the batch that is being read.
    reach: BatchReach,
    last_switches: BTreeMap<u16, Option<Handover>>,
    pub handovers: Vec<Handover>,
    pub marks: Vec<Mark>,
    pub flows: Vec<Step>,
    pub lanes: FxHashMap<Track, Lane>,
    pub threads: FxHashMap<Track, Thread>,
    pub processes: Vec<(u32, Label)>,
    /// The names of types of kernel event, by [`EventTypes::extra_key`].
    pub types: FxHashMap<u64, String>,
    /// Events without a time, by kind.
    pub untimed: BTreeMap<u32, u64>,
    pub block_stages: [bool; 3],
    pub warnings: Warnings,
}

impl Part {
    pub fn of(index: &Index, batches: &[Batch]) -> Self {
        let (mut translator, mut events) = (Translator::new(index, Self::default()), Vec::new());
        for batch in batches {
            let mut cursor = Cursor::new(index, batch);
            cursor.states.iter_mut().for_each(|state| state.sums = Sums::default());
            while let Some(mut current) = cursor.next() {
                if current.follows_loss {
                    translator.output.add_drop(&current.packet);
                }
                if current.packet.kind == kind::FTRACE_BUNDLE {
                    translator.output.add_bundle(index, &current.packet, &mut events);
                } else {
                    translator.translate(&mut current);
                    translator.output.mark_track_event(index, &current);
                }
            }
            translator.output.end_batch(cursor);
        }
        translator.output
    }

    #[cold]
    fn add_drop(&mut self, &Packet { sequence, offset, .. }: &Packet) {
        self.warnings.at(offset, "a writer's packets were dropped while recording, which is shown as a gap");
        self.marks.push(Mark::Dropped { sequence, offset });
    }

    /// Those of a sequence that follow one another share a mark.
    #[inline]
    fn mark_track_event(&mut self, index: &Index, Current { packet, state, time, .. }: &Current) {
        let Some(time) = time.filter(|_| packet.kind == kind::TRACK_EVENT && state.can_read(packet)) else {
            return;
        };
        let (own, at) = ((packet.sequence, None), TimeRange::at(time));
        match self.marks.last_mut() {
            Some(Mark::Events { stream, times, .. }) if *stream == own => *times = times.union(at),
            _ => self.marks.push(Mark::Events {
                stream: own,
                times: at,
                thread: index.writer(state),
                offset: packet.offset,
            }),
        }
    }

    fn add_bundle(&mut self, index: &Index, packet: &Packet, events: &mut Vec<KernelEvent>) {
        events.clear();
        let (bundle, offset) = (Bundle::read(index, packet, events), packet.offset);
        let stream = (packet.sequence, Some(bundle.cpu));
        bundle.fault.into_iter().for_each(|cause| self.warnings.at(offset, cause));
        if bundle.follows_loss {
            self.marks.push(Mark::Overrun { stream, offset });
        }
        if bundle.describes_types {
            for descriptor in repeated(packet.body, 11) {
                let [number, message] = pick(descriptor.bytes, [1, 2]);
                self.types.insert(number.value, type_name(get(message.bytes, 1).bytes));
            }
        }
        let (mut times, file) = (NO_TIME, index.file());
        let last_switch = self.last_switches.entry(bundle.cpu).or_default();
        for event in events.iter() {
            times = times.union(TimeRange::at(event.time));
            if event.number == SCHED_SWITCH {
                Handover::keep_latest(last_switch, event);
            } else if let Some(stage) = block_stage(event.number) {
                self.block_stages[stage as usize] = true;
            } else if let Some(key) = EventTypes::extra_key(event, file) {
                let name =
                    || event.generic_name(file).map_or_else(|| schema_name(event.number).into(), type_name);
                self.types.entry(key).or_insert_with(name);
            }
        }
        if let Some(last) = events.last() {
            self.marks.push(Mark::Events { stream, times, thread: thread_or_none(last.pid), offset });
            self.reach.kernel.times = self.reach.kernel.times.union(times);
            self.reach.kernel.bytes += packet.end - offset + ROW_BYTES * bundle.rows;
        }
    }

    fn end_batch(&mut self, cursor: Cursor) {
        for offset in cursor.remote {
            self.warnings.at(offset, "a packet is from another machine, and was skipped");
        }
        self.handovers.extend(std::mem::take(&mut self.last_switches).into_values().flatten());
        self.batches.push((std::mem::take(&mut self.reach), cursor.states));
    }
}

impl Output for Part {
    #[inline]
    fn event(&mut self, event: &Event) {
        self.reach.steps.bytes += event.bytes;
        match event.time {
            Some(time) => self.reach.steps.add(time),
            None => *self.untimed.entry(event.kind).or_default() += 1,
        }
    }

    #[inline]
    fn step(&mut self, step: Step) {
        self.reach.steps.add(step.time);
        if step.op.is_flow_point() {
            self.flows.push(step);
        }
    }

    fn lane(&mut self, track: Track, lane: Lane) {
        add_lane(&mut self.lanes, track, lane);
    }

    fn thread(&mut self, track: Track, thread: Thread) {
        add_thread(&mut self.threads, track, thread);
    }

    fn process(&mut self, pid: u32, name: Label) {
        self.processes.push((pid, name));
    }

    fn warn(&mut self, offset: usize, cause: &'static str) {
        self.warnings.at(offset, cause);
    }
}

/// A lane keeps its first name.
pub fn add_lane(lanes: &mut FxHashMap<Track, Lane>, track: Track, lane: Lane) {
    let known = lanes.entry(track).or_insert(lane);
    known.name = known.name.or(lane.name);
}

/// A thread keeps its first process, and takes its last name.
pub fn add_thread(threads: &mut FxHashMap<Track, Thread>, track: Track, thread: Thread) {
    let known = threads.entry(track).or_insert(thread);
    known.name = thread.name.or(known.name);
}

fn type_name(name: &[u8]) -> String {
    String::from_utf8_lossy(&name[..name.len().min(MAX_TYPE_NAME_BYTES)]).into()
}
