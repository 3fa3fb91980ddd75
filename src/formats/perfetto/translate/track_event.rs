//! Slices, instants, counters and flows.

use smallvec::SmallVec;

use super::{Event, NO_ENTRY, NO_TIME, Output, TaskKey, Translator, reference};
use crate::formats::kernel::tracks::hash;
use crate::formats::perfetto::cursor::Current;
use crate::formats::perfetto::interned::entry;
use crate::formats::perfetto::sequence::State;
use crate::formats::perfetto::tracks::{Descriptor, Lane, Purpose, hashed};
use crate::formats::protobuf::{Field, Fields, get, repeated};
use crate::formats::steps::{Op, Step};
use crate::model::{Label, Nanos, StackId, Track, TrackClass};

const SLICE_BEGIN: u64 = 1;
const SLICE_END: u64 = 2;
const INSTANT: u64 = 3;
const COUNTER: u64 = 4;
/// Its track is in the state that it names, until the next.
const STATE: u64 = 5;

/// The fields of a track event that its steps depend on.
#[derive(Default)]
pub(super) struct TrackEvent<'a> {
    pub message: &'a [u8],
    sort: u64,
    track: Option<u64>,
    name: Option<&'a [u8]>,
    name_id: Option<u64>,
    value: f64,
    pub legacy: &'a [u8],
    is_log: bool,
    has_stack: bool,
    thread_micros: Option<u64>,
    flows: SmallVec<[(Op, u64); 2]>,
    /// Integers, then doubles.
    extra_values: [SmallVec<[f64; 2]>; 2],
    names_extra_counters: bool,
}

impl<'a> TrackEvent<'a> {
    /// Returns whether the message is whole.
    #[inline(always)]
    fn read(&mut self, message: &'a [u8]) -> bool {
        let mut fields = Fields(message);
        #[expect(clippy::while_let_on_iterator, reason = "`by_ref` adds a call that a build for size keeps")]
        while let Some(field) = fields.next() {
            match field.number {
                9 => self.sort = field.value,
                10 => self.name_id = Some(field.value),
                11 => self.track = Some(field.value),
                23 => self.name = Some(field.bytes),
                30 => self.value = field.value as i64 as f64,
                44 => self.value = field.double(),
                6 => self.legacy = field.bytes,
                17 => self.thread_micros = Some(field.value),
                21 => self.is_log = true,
                55 | 56 => self.has_stack = true,
                12 => field.varints().for_each(|value| self.extra_values[0].push(value as i64 as f64)),
                46 => field.fixed64s().for_each(|bits| self.extra_values[1].push(f64::from_bits(bits))),
                31 | 45 => self.names_extra_counters = true,
                36 => field.varints().for_each(|id| self.flows.push((Op::FlowStep, id))),
                47 => field.fixed64s().for_each(|id| self.flows.push((Op::FlowStep, id))),
                42 => field.varints().for_each(|id| self.flows.push((Op::FlowEnd, id))),
                48 => field.fixed64s().for_each(|id| self.flows.push((Op::FlowEnd, id))),
                _ => {}
            }
        }
        self.message = message;
        fields.is_finished()
    }
}

/// Where an event goes, and a step with all that its own steps share.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub uuid: u64,
    pub descriptor: Descriptor,
    pub step: Step,
}

impl Placed {
    pub fn is_on_thread(&self) -> bool {
        self.descriptor.track.is(TrackClass::Thread)
    }
}

impl<O: Output> Translator<'_, O> {
    #[inline]
    pub(super) fn track_event(&mut self, current: &mut Current, mut event: Event) {
        let mut parsed = TrackEvent::default();
        if !parsed.read(current.packet.body) {
            return self.skip(&event, "a track event is damaged, and was skipped");
        }
        let state = &mut *current.state;
        let [phase, legacy_name] = if parsed.legacy.is_empty() {
            Default::default()
        } else {
            [2, 1].map(|at| get(parsed.legacy, at))
        };
        let label = self.event_name(&event, parsed.name, parsed.name_id.or(legacy_name.optional()));
        let mut placed = self.place(&parsed, state);
        (placed.step.label, placed.step.event) = (label, reference(event.offset));
        if phase.value == u64::from(b'M') {
            self.metadata(&parsed, &placed);
            return self.output.event(&event);
        }
        let Some(time) = current.time else { return self.skip(&event, NO_TIME) };
        placed.step.time = time;
        if parsed.has_stack {
            let stack = self.resolver.stack(event.table, get(parsed.message, 56), get(parsed.message, 55));
            placed.step.stack = stack.unwrap_or(StackId::NONE);
        }
        let legacy_thread_time = parsed.thread_micros.map(|micros| (micros as i64).wrapping_mul(1000));
        event.thread_time = self
            .extra_counters(&parsed, state, Step { label: Label::NONE, ..placed.step })
            .or(legacy_thread_time);
        (event.time, event.thread) =
            (Some(time), if placed.is_on_thread() { placed.step.track } else { placed.step.peer });
        self.output.event(&event);
        match parsed.sort {
            SLICE_BEGIN => self.begin(&placed),
            SLICE_END => self.end(&placed),
            INSTANT => self.instant(&parsed, &placed),
            COUNTER => {
                self.counter(placed.uuid, &placed.descriptor, parsed.value, state, Some(placed.step));
            }
            STATE => self.change_state(&placed),
            _ => self.legacy_phase(phase.value as u8, &parsed, &placed, &event),
        }
        if !parsed.legacy.is_empty() {
            self.legacy_flow(&parsed, &placed);
        }
        for &(op, key) in &parsed.flows {
            self.flow_point(op, key, &placed);
        }
    }

    #[inline]
    fn event_name(&mut self, event: &Event, name: Option<&[u8]>, id: Option<u64>) -> Label {
        let Some(id) = id.filter(|_| name.is_none()) else {
            return name.map_or(Label::NONE, |name| self.resolver.labels.label(name));
        };
        self.resolver.name(event.table, entry::EVENT_NAME, id).unwrap_or_else(|| {
            self.output.warn(event.offset, NO_ENTRY);
            Label::NONE
        })
    }

    /// An event without a track is on its sequence's thread, or else on a lane of no process.
    #[inline]
    fn place(&mut self, parsed: &TrackEvent, state: &State) -> Placed {
        let uuid = parsed.track.or(state.defaults.as_ref().map(|defaults| defaults.track)).unwrap_or(0);
        let mut descriptor = self.index.tracks.descriptor(uuid);
        if uuid == 0
            && let Some((pid, tid)) = super::legacy::thread_of(parsed, state.thread)
        {
            (descriptor.track, descriptor.process) = (self.thread(pid, tid), Some(pid));
        }
        let peer =
            if descriptor.track.is(TrackClass::Thread) { Track::NONE } else { self.index.writer(state) };
        Placed { uuid, descriptor, step: Step { peer, ..Step::new(Op::Instant, descriptor.track, 0) } }
    }

    /// A track without a name takes that of its first event.
    #[inline]
    fn note_lane(&mut self, Placed { descriptor, step, .. }: &Placed) {
        if descriptor.track.is(TrackClass::Tasks) {
            let lane =
                Lane { name: descriptor.name.or(step.label), process: descriptor.process, ..Lane::default() };
            self.output.lane(descriptor.track, lane);
        }
    }

    #[inline]
    pub(super) fn begin(&mut self, placed: &Placed) {
        self.note_lane(placed);
        self.slice_edge(placed, [Op::Begin, Op::Open]);
    }

    #[inline]
    pub(super) fn end(&mut self, placed: &Placed) {
        self.slice_edge(placed, [Op::End, Op::Close]);
    }

    #[inline]
    fn slice_edge(&mut self, placed: &Placed, [on_thread, on_lane]: [Op; 2]) {
        let (op, key) = match placed.is_on_thread() {
            true => (on_thread, placed.step.track.to_bits()),
            false => (on_lane, hash(TaskKey::Track(placed.uuid))),
        };
        self.output.step(Step { op, key, ..placed.step });
    }

    /// A slice whose end is known at its start. It is paired by a key of its own, since the next
    /// may begin just as it ends.
    pub(super) fn complete(&mut self, placed: &Placed, offset: usize, end: Option<Nanos>) {
        self.note_lane(placed);
        let [begin, close] = if placed.is_on_thread() { [Op::Begin, Op::End] } else { [Op::Open, Op::Close] };
        let step = Step { op: begin, key: hash(TaskKey::Complete(offset)), ..placed.step };
        self.output.step(step);
        if let Some(time) = end {
            self.output.step(Step { op: close, time, ..step });
        }
    }

    pub(super) fn instant(&mut self, parsed: &TrackEvent, placed: &Placed) {
        const GLOBAL_SCOPE: u64 = 1;
        let op = if parsed.is_log { Op::Log } else { Op::Instant };
        if (placed.uuid == 0 && !placed.is_on_thread()) || get(parsed.legacy, 14).value == GLOBAL_SCOPE {
            return self.output.step(Step { op, track: Track::GLOBAL, ..placed.step });
        }
        self.note_lane(placed);
        self.output.step(Step { op, ..placed.step });
    }

    fn change_state(&mut self, placed: &Placed) {
        self.end(placed);
        if !placed.step.label.is_none() {
            self.begin(placed);
        }
    }

    pub(super) fn flow_point(&mut self, op: Op, key: u64, placed: &Placed) {
        self.note_lane(placed);
        self.output.step(Step { op, key, peer: Track::NONE, stack: StackId::NONE, ..placed.step });
    }

    /// Returns the counter's level, which is also shown if there is a step to show it like.
    #[inline]
    fn counter(
        &mut self,
        uuid: u64,
        descriptor: &Descriptor,
        value: f64,
        state: &mut State,
        like: Option<Step>,
    ) -> f64 {
        let counter = descriptor.counter();
        let level =
            counter.multiplier * if counter.is_incremental { state.sums.add(uuid, value) } else { value };
        if let Some(like) = like {
            let lane = Lane {
                name: descriptor.name.or(like.label),
                process: descriptor.process,
                unit: counter.unit,
            };
            let track = hashed(TrackClass::Counter, uuid);
            self.output.lane(track, lane);
            self.level(track, level, like);
        }
        level
    }

    pub(super) fn level(&mut self, track: Track, level: f64, like: Step) {
        self.output.step(Step {
            key: level.to_bits(),
            event: like.event,
            ..Step::new(Op::Level, track, like.time)
        });
    }

    /// Returns the thread's CPU time, if that is among them.
    #[inline]
    fn extra_counters(&mut self, parsed: &TrackEvent, state: &mut State, like: Step) -> Option<Nanos> {
        let mut thread_time = None;
        for (sort, number) in
            [31, 45].into_iter().enumerate().filter(|&(sort, _)| !parsed.extra_values[sort].is_empty())
        {
            let mut own = Vec::new();
            if parsed.names_extra_counters {
                own.extend(repeated(parsed.message, number).flat_map(Field::varints));
            }
            for (position, &value) in parsed.extra_values[sort].iter().enumerate() {
                let defaults = state.defaults.as_ref().filter(|_| own.is_empty());
                let Some(&uuid) = defaults.map_or(&own, |it| &it.extra_counters[sort]).get(position) else {
                    break;
                };
                let descriptor = self.index.tracks.descriptor(uuid);
                let purpose = descriptor.counter().purpose;
                let level =
                    self.counter(uuid, &descriptor, value, state, (purpose == Purpose::Lane).then_some(like));
                thread_time = thread_time.or((purpose == Purpose::ThreadTime).then_some(level as Nanos));
            }
        }
        thread_time
    }
}
