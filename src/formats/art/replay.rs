//! Pairs one slice's entries and exits into calls.

use std::ops::{ControlFlow, Range};

use super::clock::{SliceClock, Unit};
use super::item::{Action, Record, Visitor};
use super::scan::Index;
use crate::formats::sink::{Sink, Slot, Unmatched};
use crate::model::{Cache, EventType, Field, Flags, Kind, Label, Nanos, Span, TimeRange, Track, Value};

const RECENT_THREADS: usize = 1024;
const RECENT_METHODS: usize = 4096;
/// Stands for the method of a record that has none.
const UNNAMED: u64 = u64::MAX;
/// A span's `value` and `end_value` hold the thread's CPU clock in this many low bits. The rest
/// of `value` holds the method's position in the table plus one, which tells overloads apart.
const CPU_BITS: u32 = 40;
const CPU_MASK: u64 = (1 << CPU_BITS) - 1;

/// A method as spans carry it.
#[derive(Clone, Copy)]
pub struct MethodRef {
    pub label: Label,
    /// Its position in the table plus one, or zero.
    pub number: u32,
}

/// A call that has been entered. It takes half the room of a span.
#[derive(Clone, Copy)]
struct Call {
    time: Nanos,
    method: u64,
    value: u64,
    label: Label,
}

impl Call {
    #[inline(always)]
    fn span(self, thread: u32) -> Span {
        let Self { time, value, label, .. } = self;
        Span { label, value, ..Span::at(Kind::Span, Track::thread(thread.into()), time) }
    }
}

struct Thread {
    id: u32,
    /// The times of its first record and its last.
    first: Nanos,
    latest: Nanos,
    /// Nearly every call ends in its own slice, and is paired here without the sink.
    open: Vec<Call>,
}

struct Methods<'a> {
    resolve: &'a dyn Fn(Option<u64>) -> MethodRef,
    /// Spares nearly every call of `resolve`.
    recent: Cache<u64, MethodRef, RECENT_METHODS>,
}

impl Methods<'_> {
    #[inline(always)]
    fn call(&mut self, record: &Record, time: Nanos) -> Call {
        let method = record.method.unwrap_or(UNNAMED);
        let &MethodRef { label, number } = self.recent.get_or_insert_with(method, || {
            std::hint::cold_path();
            (self.resolve)(record.method)
        });
        Call { time, method, value: u64::from(number) << CPU_BITS | record.cpu & CPU_MASK, label }
    }
}

/// The state of the replay of one slice.
pub struct Replay<'a, 's> {
    sink: &'a mut Sink<'s>,
    methods: Methods<'a>,
    clock: SliceClock,
    /// Slots by thread id.
    recent_slots: Cache<u64, Slot, RECENT_THREADS>,
    /// By slot.
    threads: Vec<Thread>,
    /// The start and the length of the range that records are counted in.
    counting: (Nanos, u64),
    /// By action.
    counts: [u64; 4],
}

impl<'a, 's> Replay<'a, 's> {
    pub fn new(
        index: &Index,
        slice: usize,
        resolve: &'a dyn Fn(Option<u64>) -> MethodRef,
        sink: &'a mut Sink<'s>,
    ) -> Self {
        Self {
            counting: (sink.counting().start, sink.counting().duration() as u64),
            counts: [0; 4],
            sink,
            methods: Methods { resolve, recent: Cache::new(UNNAMED, resolve(None)) },
            clock: SliceClock::new(index.header.unit, index.extent, index.unwrappers.get(slice).cloned()),
            recent_slots: Cache::new(u64::MAX, Slot(0)),
            threads: Vec::new(),
        }
    }

    pub fn finish(mut self) {
        for slot in (0..self.threads.len() as u32).map(Slot) {
            let Thread { first, latest, .. } = self.threads[slot.0 as usize];
            self.sink.note(slot, Kind::Span, TimeRange::new(first, latest));
            self.defer_open_calls(slot);
        }
        (0..).zip(self.counts).for_each(|(action, count)| self.sink.add_counted(EventType(action), count));
    }

    /// Leaves a thread's open calls to the sink.
    fn defer_open_calls(&mut self, slot: Slot) {
        let Thread { id, open, .. } = &mut self.threads[slot.0 as usize];
        open.drain(..).for_each(|call| self.sink.begin(slot, call.span(*id)));
    }

    /// Passes the sink an exit that does not match the slice's innermost open call.
    #[cold]
    fn defer_exit(&mut self, slot: Slot, closer: Span, is_named: bool) {
        self.defer_open_calls(slot);
        if is_named {
            self.sink.end_named(slot, closer, Unmatched::FromTrackStart);
        } else {
            self.sink.end(slot, closer, Unmatched::FromTrackStart);
        }
    }

    #[cold]
    fn find_or_add(&mut self, thread: u32, time: Nanos) -> Slot {
        let slot = self.sink.slot(Track::thread(thread.into()));
        if slot.0 as usize == self.threads.len() {
            self.threads.push(Thread { id: thread, first: time.max(0), latest: 0, open: Vec::new() });
        }
        self.recent_slots.insert(thread.into(), slot);
        slot
    }
}

impl Visitor for Replay<'_, '_> {
    #[inline(always)]
    fn record(&mut self, location: Range<usize>, record: Record) -> ControlFlow<()> {
        if record.action == Action::UNUSED {
            self.sink
                .warnings()
                .at(location.start, "a record is neither an entry nor an exit, and was skipped");
            return ControlFlow::Continue(());
        }
        let mut time = self.clock.time(&record);
        let cached = self.recent_slots.get(record.thread.into()).copied();
        let slot = cached.unwrap_or_else(|| self.find_or_add(record.thread, time));
        let thread = &mut self.threads[slot.0 as usize];
        if time < thread.latest {
            time = thread.latest;
            self.sink.warnings().at(location.start, "a thread's clock ran backwards, and was held still");
        }
        thread.latest = time;
        self.counts[record.action.index()] += u64::from((time - self.counting.0) as u64 <= self.counting.1);
        if record.action == Action::ENTRY {
            thread.open.push(self.methods.call(&record, time));
            return ControlFlow::Continue(());
        }
        let flags = if record.action == Action::UNWIND { Flags::THROWN } else { Flags::empty() };
        let end_value = record.cpu & CPU_MASK;
        let ended = |call: Call| Span { end: time, end_value, flags, ..call.span(record.thread) };
        match thread.open.pop_if(|open| record.method.is_none_or(|method| method == open.method)) {
            Some(open) => self.sink.emit(ended(open)),
            None => {
                let closer = ended(self.methods.call(&record, time));
                self.defer_exit(slot, closer, record.method.is_some());
            }
        }
        ControlFlow::Continue(())
    }
}

impl MethodRef {
    pub fn new(label: Label, position: Option<usize>) -> Self {
        let number = position.map(|position| position + 1).filter(|&number| number < 1 << (64 - CPU_BITS));
        Self { label, number: number.unwrap_or(0) as u32 }
    }
}

/// A call's CPU time, signature and source file.
pub fn describe(index: &Index, text: &[u8], span: &Span) -> Vec<Field<'static>> {
    let position = ((span.value >> CPU_BITS) as usize).checked_sub(1);
    let method = position.and_then(|position| index.tables.method(text, position));
    let fields = [
        ("cpu_ns", cpu_time(index, span).map(Value::Unsigned)),
        ("signature", method.as_ref().and_then(|it| it.signature()).map(|it| Value::Text(it.into()))),
        ("source", method.as_ref().and_then(|it| it.source()).map(|it| Value::Text(it.into()))),
    ];
    fields.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
}

/// Unknown for a call that is cut, or so long that the CPU clock may have come round again.
fn cpu_time(index: &Index, span: &Span) -> Option<u64> {
    let unit = index.header.unit;
    let mask = if unit == Unit::Micros { u32::MAX.into() } else { CPU_MASK };
    let is_known = index.header.decoder.has_two_clocks
        && !span.is_unfinished()
        && span.duration() as u64 / unit.nanos_per_cpu_tick() < mask;
    is_known.then(|| (span.end_value.wrapping_sub(span.value) & mask) * unit.nanos_per_cpu_tick())
}
