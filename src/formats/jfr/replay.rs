//! Turns one run of records into spans.

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use super::chunk::Record;
use super::constants::{Constants, Method, VIRTUAL_THREAD};
use super::event::{Decoder, Event, Role};
use super::java::{self, Purpose};
use super::scan::{Chunk, Recording};
use crate::formats::sink::Sink;
use crate::model::{
    EventType, FastKey, FastMap, Kind, Label, Nanos, Span, StackId, Symbols, TimeRange, Track, WaitReason,
};

/// A longer span is stored, so that a narrow window need not replay this slice for its sake.
const LONG_SPAN: Nanos = 250_000_000;

/// What the replays learn for the reader. Each adds only what its own slice has.
#[derive(Default)]
pub struct Learnt {
    pub os_thread_ids: RwLock<FxHashMap<Track, u32>>,
    /// The class of event behind the spans of each kind and label.
    pub event_types: RwLock<FxHashMap<(Kind, Label), EventType>>,
}

pub struct Replay<'a, 's> {
    recording: &'a Recording,
    chunk: &'a Chunk,
    constants: Constants<'a>,
    symbols: &'a Symbols,
    learnt: &'a Learnt,
    sink: &'a mut Sink<'s>,
    // These three are by the key of the constant.
    threads: FastMap<u64, Track>,
    stacks: FastMap<u64, Option<(StackId, Purpose)>>,
    methods: FxHashMap<u64, Method>,
    /// By first detail, and by whatever else decides them.
    names: FastMap<(u64, Variant), Option<(Kind, Label)>>,
    /// For each thread, when the first of the program's own events in this slice ended.
    first_ends: FastMap<Track, Option<Nanos>>,
}

/// What besides its first detail decides an event's kind of span.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Variant {
    class: u32,
    purpose: Purpose,
    has_length: bool,
    is_own_pause: bool,
}

impl FastKey for Variant {
    #[inline(always)]
    fn bits(self) -> u64 {
        u64::from(self.class) << 8 | (self.purpose as u64) << 1 | u64::from(self.has_length)
    }
}

impl<'a, 's> Replay<'a, 's> {
    pub fn new(
        (recording, chunk): (&'a Recording, &'a Chunk),
        constants: Constants<'a>,
        symbols: &'a Symbols,
        learnt: &'a Learnt,
        sink: &'a mut Sink<'s>,
    ) -> Self {
        let (threads, stacks, methods, names, first_ends) = Default::default();
        Self {
            recording,
            chunk,
            constants,
            symbols,
            learnt,
            sink,
            threads,
            stacks,
            methods,
            names,
            first_ends,
        }
    }

    #[inline]
    pub fn record(&mut self, record: &Record) {
        let Some(decoder) = self.chunk.classes.decoder(record) else {
            if record.type_id > super::chunk::CHECKPOINT {
                self.sink.warnings().at(record.offset, "an event is of no known class, and was skipped");
            }
            return;
        };
        let event = decoder.decode(self.constants.schema, record);
        let Some((range, event)) = event.and_then(|event| Some((event.range(&self.chunk.header)?, event)))
        else {
            return self.sink.warnings().at(record.offset, "an event is damaged, and was skipped");
        };
        self.sink.count(decoder.event_type, self.recording.elapsed(range.start));
        match decoder.role {
            Role::Private | Role::HeapSummary | Role::CpuLoad => return,
            Role::DataLoss => {
                self.sink.warnings().at(record.offset, "the JVM's buffers overflowed, and events were lost")
            }
            _ => {}
        }
        let span = Span { end_value: record.offset as u64, ..self.span(decoder, &event, range) };
        let slot = self.sink.slot(span.track);
        if span.duration() > LONG_SPAN
            || (span.kind == Kind::Span && self.may_enclose_other_slices(decoder, &span))
        {
            self.sink.complete_stored(slot, span);
        } else {
            self.sink.complete(slot, span);
        }
    }

    #[inline]
    fn span(&mut self, decoder: &Decoder, event: &Event, range: TimeRange) -> Span {
        let [subject, second, third] = event.details();
        let (stack, purpose) = self.stack(event.stack_key());
        let is_own_pause =
            decoder.role == Role::VmOperation && third != 0 && !self.has_collection_pause(range);
        let variant =
            Variant { class: decoder.class as u32, purpose, has_length: range.duration() > 0, is_own_pause };
        let known = *self.names.entry((subject, variant));
        let (kind, label) = known.unwrap_or_else(|| self.name(decoder, subject, variant));
        let track = match (kind, self.thread(event.thread_key())) {
            (Kind::GcCycle | Kind::Pause | Kind::Gap, _) | (_, Track::NONE) => Track::GLOBAL,
            (_, thread) => thread,
        };
        let peer = match decoder.role {
            Role::MonitorEnter | Role::MonitorWait | Role::VmOperation => self.thread(second),
            Role::ThreadStart => self.thread(subject),
            _ => Track::NONE,
        };
        let start = self.recording.elapsed(range.start);
        let end = if kind.is_moment() { start } else { self.recording.elapsed(range.end) };
        let value = if kind == Kind::Allocation { second } else { 0 };
        Span { end, peer, value, label, stack, ..Span::at(kind, track, start) }
    }

    #[cold]
    fn name(&mut self, decoder: &Decoder, subject: u64, variant: Variant) -> (Kind, Label) {
        let (schema, constants) = (self.constants.schema, self.constants);
        let class = &*schema.classes[decoder.class].name;
        let text = decoder
            .detail_field(schema, 0)
            .and_then(|field| constants.text(field, subject))
            .unwrap_or_default();
        let on = |verb: &str, object: &str| format!("{verb} {}", java::outer_name(object)).trim().to_string();
        let (kind, name, reason) = match decoder.role {
            Role::Wait(kind, name) => (kind, name.into(), WaitReason::Unknown),
            Role::MonitorEnter => (Kind::WaitLock, on("monitor", &text), WaitReason::Mutex),
            Role::MonitorWait | Role::Park => {
                let (kind, reason) = variant.purpose.park_state(&text);
                let verb = match (decoder.role, reason) {
                    (Role::MonitorWait, WaitReason::Join) => "join",
                    (Role::MonitorWait, _) => "wait on",
                    (_, WaitReason::Receive) => "take, parked on",
                    (_, WaitReason::Send) => "put, parked on",
                    _ if text.is_empty() => "park",
                    _ => "park on",
                };
                (kind, on(verb, &text), reason)
            }
            Role::Collection => (Kind::GcCycle, text.into(), WaitReason::Unknown),
            Role::CollectionPause => (Kind::Pause, text.into(), WaitReason::GarbageCollection),
            Role::VmOperation if variant.is_own_pause => (Kind::Pause, text.into(), WaitReason::Unknown),
            Role::Allocation => (Kind::Allocation, text.into(), WaitReason::Unknown),
            role => (self.plain_kind(role, &text, variant), class.into(), WaitReason::Unknown),
        };
        let named = (kind, self.symbols.wait_label(&name, reason));
        self.learnt.event_types.write().insert(named, decoder.event_type);
        *self.names.entry((subject, variant)) = Some(named);
        named
    }

    /// The kind of an event that goes by the name of its class. Only one class gives the samples, so
    /// that a profile never adds up two ways of sampling.
    fn plain_kind(&self, role: Role, state: &str, variant: Variant) -> Kind {
        match role {
            Role::CpuTimeSample => Kind::Sample,
            Role::ExecutionSample if !self.recording.has_cpu_time_samples && state != "STATE_SLEEPING" => {
                Kind::Sample
            }
            Role::DataLoss => Kind::Gap,
            _ if variant.has_length => Kind::Span,
            _ => Kind::Instant,
        }
    }

    /// A collection's pause lies inside the operation that ran it, and only one of them may count.
    fn has_collection_pause(&self, operation: TimeRange) -> bool {
        let pauses = &self.recording.collection_pauses;
        pauses[..pauses.partition_point(|pause| pause.start < operation.end)]
            .last()
            .is_some_and(|pause| pause.end > operation.start)
    }

    /// A thread writes the program's events in the order in which they end, so one that began after
    /// the slice's first had ended holds nothing of an earlier slice. That order is lost for the
    /// JVM's own events, and for a virtual thread, which writes wherever it happens to run.
    fn may_enclose_other_slices(&mut self, decoder: &Decoder, span: &Span) -> bool {
        let is_ordered = decoder.role == Role::Custom && span.track.id() & VIRTUAL_THREAD == 0;
        !is_ordered || span.start <= *self.first_ends.entry(span.track).get_or_insert(span.end)
    }

    #[inline]
    fn stack(&mut self, key: u64) -> (StackId, Purpose) {
        *self
            .stacks
            .entry(key)
            .get_or_insert_with(|| self.constants.stack(key, self.symbols, &mut self.methods))
    }

    #[inline]
    fn thread(&mut self, key: u64) -> Track {
        self.threads.get(key).copied().unwrap_or_else(|| self.new_thread(key))
    }

    #[cold]
    fn new_thread(&mut self, key: u64) -> Track {
        let Some(thread) = self.constants.thread(key) else { return *self.threads.entry(key) };
        let is_virtual = thread.track.id() & VIRTUAL_THREAD != 0;
        let group = if is_virtual { "virtual threads" } else { java::thread_group(&thread.name) };
        let slot = self.sink.slot(thread.track);
        self.sink.name(slot, self.symbols.label(&thread.name), self.symbols.label(group));
        self.learnt.os_thread_ids.write().extend(thread.os_id.map(|id| (thread.track, id)));
        *self.threads.entry(key) = thread.track;
        thread.track
    }
}
