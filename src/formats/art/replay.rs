//! Records in, calls out.

use std::ops::{ControlFlow, Range};

use super::clock::{Unit, Unwrapper};
use super::items::{Action, Record, Visitor};
use super::scan::Layout;
use crate::formats::sink::{Orphan, Sink, Slot};
use crate::model::{EventType, Field, Flags, Kind, Label, Nanos, Span, TimeRange, Track, Value};

const RECENT_METHODS: usize = 4096;
/// A span's `value` and `end_value` hold the thread's CPU clock in this many low bits. The rest
/// hold the method's place in the table plus one, which tells overloads apart.
const CPU_BITS: u32 = 40;
const CPU_MASK: u64 = (1 << CPU_BITS) - 1;

/// A method as spans carry it.
#[derive(Clone, Copy)]
pub struct Resolved {
    pub label: Label,
    /// Its place in the table plus one, or zero.
    pub number: u32,
}

pub struct Replay<'a, 's> {
    sink: &'a mut Sink<'s>,
    resolve: &'a dyn Fn(Option<u64>) -> Resolved,
    unit: Unit,
    extent: TimeRange,
    unwrapper: Option<Unwrapper>,
    /// Spares nearly every call of `resolve`.
    recent: Vec<(u64, Resolved)>,
    /// By slot: the time of the thread's last record.
    latest: Vec<Nanos>,
    thread: Option<(u32, Slot)>,
}

impl<'a, 's> Replay<'a, 's> {
    pub fn new(
        layout: &Layout,
        slice: usize,
        resolve: &'a dyn Fn(Option<u64>) -> Resolved,
        sink: &'a mut Sink<'s>,
    ) -> Self {
        Self {
            sink,
            resolve,
            unit: layout.header.unit,
            extent: layout.extent,
            unwrapper: layout.unwrappers.get(slice).cloned(),
            recent: vec![(u64::MAX, resolve(None)); RECENT_METHODS],
            latest: Vec::new(),
            thread: None,
        }
    }

    #[inline(always)]
    fn method(&mut self, id: Option<u64>) -> Resolved {
        let key = id.unwrap_or(u64::MAX);
        let recent = &mut self.recent[(key >> 2 ^ key >> 14) as usize % RECENT_METHODS];
        if recent.0 != key {
            *recent = (key, (self.resolve)(id));
        }
        recent.1
    }

    #[inline(always)]
    fn slot(&mut self, thread: u32) -> Slot {
        match self.thread {
            Some((last, slot)) if last == thread => slot,
            _ => {
                let slot = self.sink.slot(Track::thread(thread.into()));
                self.latest.resize(self.latest.len().max(slot.0 as usize + 1), 0);
                self.thread.insert((thread, slot)).1
            }
        }
    }
}

impl Visitor for Replay<'_, '_> {
    #[inline(always)]
    fn record(&mut self, place: Range<usize>, record: Record) -> ControlFlow<()> {
        if record.action == Action::Unused {
            self.sink.warnings().at(place.start, "a record is neither an entry nor an exit, and was skipped");
            return ControlFlow::Continue(());
        }
        let written = self.unwrapper.as_mut().map_or(record.time, |unwrapper| unwrapper.unwrap(&record));
        let mut time = self.unit.nanos(written).min(self.extent.end) - self.extent.start;
        self.sink.count(EventType(record.action as u32), time.max(0));
        let slot = self.slot(record.thread);
        let latest = &mut self.latest[slot.0 as usize];
        if time < *latest {
            time = *latest;
            self.sink.warnings().at(place.start, "a thread's clock ran backwards, and was held still");
        }
        *latest = time;

        let Resolved { label, number } = self.method(record.method);
        let value = u64::from(number) << CPU_BITS | record.cpu & CPU_MASK;
        let span = Span { label, value, ..Span::at(Kind::Span, Track::thread(record.thread.into()), time) };
        if record.action == Action::Entry {
            self.sink.begin(slot, span);
            return ControlFlow::Continue(());
        }
        let flags = if record.action == Action::Unwind { Flags::THROWN } else { Flags::empty() };
        let closer = Span { end_value: value, flags, ..span };
        match record.method {
            Some(_) => self.sink.end_named(slot, closer, Orphan::FromTrackStart),
            None => self.sink.end(slot, closer, Orphan::FromTrackStart),
        }
        ControlFlow::Continue(())
    }
}

impl Resolved {
    pub fn new(label: Label, position: Option<usize>) -> Self {
        let number = position.map(|position| position + 1).filter(|&number| number < 1 << (64 - CPU_BITS));
        Self { label, number: number.unwrap_or(0) as u32 }
    }
}

pub fn describe(layout: &Layout, text: &[u8], span: &Span) -> Vec<Field<'static>> {
    let position = ((span.value >> CPU_BITS) as usize).checked_sub(1);
    let method = position.and_then(|position| layout.tables.method(text, position));
    let fields = [
        ("cpu_ns", cpu_time(layout, span).map(Value::Unsigned)),
        ("signature", method.as_ref().and_then(|it| it.signature()).map(|it| Value::Text(it.into()))),
        ("source", method.as_ref().and_then(|it| it.source()).map(|it| Value::Text(it.into()))),
    ];
    fields.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
}

/// Unknown for a call that is cut, or so long that the CPU clock may have come round again.
fn cpu_time(layout: &Layout, span: &Span) -> Option<u64> {
    let unit = layout.header.unit;
    let mask = if unit == Unit::Micros { u32::MAX.into() } else { CPU_MASK };
    let is_known = layout.header.decoder.has_two_clocks
        && !span.is_cut()
        && span.duration() as u64 / unit.cpu_step() < mask;
    is_known.then(|| (span.end_value.wrapping_sub(span.value) & mask) * unit.cpu_step())
}
