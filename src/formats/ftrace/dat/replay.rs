//! Merges the buffers' events over a range of time, and feeds them to the interpreter.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::DatReader;
use super::buffer::{Buffer, Cursor, Entry};
use crate::formats::kernel::event::{Event, Loss, MALFORMED, Occupant, Role};
use crate::formats::kernel::fields;
use crate::formats::kernel::format::Layout;
use crate::formats::kernel::interpret::Interpreter;
use crate::formats::kernel::payload::{Common, Payload};
use crate::formats::kernel::tracks::frame_role;
use crate::formats::sink::Sink;
use crate::model::{EventType, Frame, Kind, StackId};

pub fn replay(reader: &DatReader, ticks: RangeInclusive<u64>, sink: &mut Sink) {
    let (mut cursors, occupants): (Vec<_>, Vec<_>) =
        (0..reader.buffers.len()).map(|buffer| seek(reader, buffer, *ticks.start())).unzip();
    let interpreter = Interpreter::new(sink, &reader.tracks.symbols, reader.contents, &occupants)
        .with_pid_filter(&reader.pid_filter);
    let mut replay = Replay { reader, interpreter, functions: FxHashMap::default() };
    let due =
        |cursor: &Cursor| cursor.head.as_ref().map(|head| head.record.ticks).filter(|at| at <= ticks.end());
    let heads =
        cursors.iter().enumerate().filter_map(|(buffer, cursor)| Some(Reverse((due(cursor)?, buffer))));
    let mut queue: BinaryHeap<_> = heads.collect();
    let mut turn = queue.pop();
    while let Some(Reverse((_, buffer))) = turn {
        // A CPU's events come in bursts, so the queue is touched only when another's is due.
        let (cursor, rival) =
            (&mut cursors[buffer], queue.peek().map_or((u64::MAX, usize::MAX), |rival| rival.0));
        let next = loop {
            replay.next(buffer, cursor);
            match due(cursor).map(|at| (at, buffer)) {
                Some(next) if next < rival => {}
                next => break next,
            }
        };
        turn = match next {
            Some(next) => queue.peek_mut().map(|mut rival| std::mem::replace(&mut *rival, Reverse(next))),
            None => queue.pop(),
        };
    }
    cursors.into_iter().for_each(|cursor| sink.warnings().merge(cursor.warnings));
}

/// A cursor at the buffer's first event from `ticks` on, and who is on its CPU by then.
fn seek(reader: &DatReader, buffer: usize, ticks: u64) -> (Cursor<'_>, Option<Occupant>) {
    let batches = &reader.buffers[buffer].batches;
    let batch = batches.partition_point(|batch| batch.ticks < ticks).saturating_sub(1);
    let mut cursor = Cursor::new(reader.source.bytes(), &reader.buffers[buffer], batch);
    let skipped = skip_while(reader, &mut cursor, |entry| entry.record.ticks < ticks);
    if batches[batch].ticks < ticks {
        // They belong to the slice that the skipped events do.
        cursor.warnings = Default::default();
    }
    let earlier = || (0..batch).rev().find_map(|batch| handover(reader, &reader.buffers[buffer], batch));
    (cursor, reader.switch_id.and_then(|_| skipped.or_else(earlier).flatten()))
}

fn handover(reader: &DatReader, buffer: &Buffer, batch: usize) -> Option<Option<Occupant>> {
    *buffer.batches[batch].handover.get_or_init(|| {
        reader.source.consumed(buffer.batches[batch].block.range.len());
        skip_while(reader, &mut Cursor::new(reader.source.bytes(), buffer, batch), |entry| {
            entry.batch == batch
        })
    })
}

/// Returns who the skipped events leave on the CPU, if they change that, as the interpreter has it.
fn skip_while(
    reader: &DatReader,
    cursor: &mut Cursor,
    skip: impl Fn(&Entry) -> bool,
) -> Option<Option<Occupant>> {
    let mut change = None;
    while cursor.head.as_ref().is_some_and(&skip)
        && let Some(entry) = cursor.take()
    {
        let payload = cursor.payload(&entry);
        let common = entry.record.common;
        let (cpu, since) = (cursor.buffer.place.cpu, reader.time(entry.record.ticks));
        if begins_run(cursor, &entry) && reader.schedules(cursor.buffer) {
            change = Some(reader.pid_filter.follows(common.pid).then_some(Occupant {
                pid: common.pid,
                cpu,
                since,
            }));
        }
        if Some(common.id) == reader.switch_id
            && let Some(layout) = reader.layout(common.id).filter(|layout| layout.role == Role::Switch)
            && let Some(switch) = (Payload { layout, bytes: payload, endian: reader.endian }).switch()
        {
            change = Some(Some(Occupant { pid: switch.next.pid, cpu, since }));
        }
        if cursor.head.as_ref().is_some_and(|next| next.record.lost.is_some()) {
            change = Some(None);
        }
    }
    change
}

/// Whether nothing is known of the time just before this entry.
#[inline(always)]
fn begins_run(cursor: &Cursor, entry: &Entry) -> bool {
    entry.record.lost.is_some() || is_first(cursor, entry)
}

#[inline(always)]
fn is_first(cursor: &Cursor, entry: &Entry) -> bool {
    entry.batch == 0 && entry.record.offset == cursor.buffer.first_offset
}

struct Replay<'a, 'sink> {
    reader: &'a DatReader,
    interpreter: Interpreter<'a, 'sink>,
    /// By address.
    functions: FxHashMap<u64, Frame>,
}

impl Replay<'_, '_> {
    #[inline(always)]
    fn next(&mut self, buffer: usize, cursor: &mut Cursor) {
        let (reader, Some(entry)) = (self.reader, cursor.take()) else { return };
        let payload = cursor.payload(&entry);
        let Common { id, pid, in_interrupt } = entry.record.common;
        let mut event = Event {
            time: reader.time(entry.record.ticks),
            buffer,
            cpu: cursor.buffer.place.cpu,
            pid,
            in_interrupt,
            locator: super::locator(cursor.buffer.first_batch + entry.batch, entry.record.offset),
            stack: StackId::NONE,
            offset: cursor.offset(entry.batch, entry.record.offset),
        };
        self.interpreter.sink.count(EventType(id.into()), event.time);
        if begins_run(cursor, &entry) {
            self.resume(&event, cursor, &entry);
        }
        let next = cursor.head.as_ref();
        if let Some(next) = next
            && Some(next.record.common.id) == reader.stack_id
            && next.record.lost.is_none()
        {
            event.stack = self.stack(cursor.payload(next)).unwrap_or_default();
        }
        match reader.layout(id) {
            Some(layout) if self.interpret(&event, layout, payload).is_some() => {}
            Some(layout) => {
                self.interpreter.sink.warnings().at(event.offset, MALFORMED);
                self.interpreter.moment(&event, Kind::Instant, layout.label);
            }
            None => self
                .interpreter
                .sink
                .warnings()
                .at(event.offset, "an event has no format, and was only counted"),
        }
        if let Some(next) = next
            && let Some(count) = next.record.lost
        {
            let (until, offset) =
                (reader.time(next.record.ticks), cursor.offset(next.batch, next.record.offset));
            self.interpreter.loss(&event, Loss { from: event.time, until, count, offset });
        }
    }

    #[cold]
    fn resume(&mut self, event: &Event, cursor: &Cursor, entry: &Entry) {
        if let Some(count) = entry.record.lost.filter(|_| is_first(cursor, entry)) {
            self.interpreter.gap(event.cpu, Loss { from: 0, until: event.time, count, offset: event.offset });
        }
        if self.reader.schedules(cursor.buffer) {
            self.interpreter.resume(event, entry.record.lost.is_some());
        }
    }

    #[inline(always)]
    fn interpret(&mut self, event: &Event, layout: &Layout, bytes: &[u8]) -> Option<()> {
        let Self { reader, interpreter, functions } = self;
        let function = |address| frame(reader, functions, address).function;
        Payload { layout, bytes, endian: reader.endian }
            .interpret(interpreter, event, function, |ticks| reader.nanos(ticks))
    }

    fn stack(&mut self, payload: &[u8]) -> Option<StackId> {
        let reader = self.reader;
        let layout = reader.layout(reader.stack_id?).filter(|layout| layout.role == Role::Stack)?;
        let callers = fields::callers(Payload { layout, bytes: payload, endian: reader.endian }, reader.long);
        let frames: SmallVec<[Frame; 32]> =
            callers.map(|address| frame(reader, &mut self.functions, address)).collect();
        Some(reader.tracks.symbols.stack(&frames))
    }
}

/// `known` has the frames that were made so far, by address.
fn frame(reader: &DatReader, known: &mut FxHashMap<u64, Frame>, address: u64) -> Frame {
    *known.entry(address).or_insert_with(|| {
        let name = reader.kernel_symbols().name(address);
        let (function, role) = (reader.tracks.symbols.label(&name), frame_role(name.as_bytes()));
        Frame { function, role, ..Frame::default() }
    })
}
