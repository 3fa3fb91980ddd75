//! Merges the buffers' events over a range of time, and feeds them to the interpreter.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::buffer::{BatchRecord, Buffer, BufferCursor};
use super::file::{DatFile, locator};
use crate::formats::kernel::event::{Event, Loss, MALFORMED, Role, RunningTask};
use crate::formats::kernel::fields;
use crate::formats::kernel::format::EventLayout;
use crate::formats::kernel::interpret::Interpreter;
use crate::formats::kernel::payload::{Common, Payload};
use crate::formats::kernel::tracks::frame_role;
use crate::formats::sink::Sink;
use crate::model::{EventType, Frame, Kind, StackId};

pub fn replay(file: &DatFile, ticks: RangeInclusive<u64>, sink: &mut Sink) {
    let (mut cursors, running_tasks): (Vec<_>, Vec<_>) =
        (0..file.buffers.len()).map(|buffer| seek(file, buffer, *ticks.start())).unzip();
    let interpreter = Interpreter::new(sink, &file.tracks.symbols, file.contents, &running_tasks)
        .with_pid_filter(&file.pid_filter);
    let mut replay = Replay { file, interpreter, functions: FxHashMap::default() };
    let due = |cursor: &BufferCursor| {
        cursor.head.as_ref().map(|head| head.record.ticks).filter(|at| at <= ticks.end())
    };
    let heads =
        cursors.iter().enumerate().filter_map(|(buffer, cursor)| Some(Reverse((due(cursor)?, buffer))));
    let mut queue: BinaryHeap<_> = heads.collect();
    let mut current = queue.pop();
    while let Some(Reverse((_, buffer))) = current {
        // A CPU's events come in bursts, so the queue is touched only when another's is due.
        let (cursor, next_other) =
            (&mut cursors[buffer], queue.peek().map_or((u64::MAX, usize::MAX), |next_other| next_other.0));
        let next = loop {
            replay.next(buffer, cursor);
            match due(cursor).map(|at| (at, buffer)) {
                Some(next) if next < next_other => {}
                next => break next,
            }
        };
        current = match next {
            Some(next) => {
                queue.peek_mut().map(|mut next_other| std::mem::replace(&mut *next_other, Reverse(next)))
            }
            None => queue.pop(),
        };
    }
    cursors.into_iter().for_each(|cursor| sink.warnings().merge(cursor.warnings));
}

/// A cursor at the buffer's first event from `ticks` on, and who is on its CPU by then.
fn seek(file: &DatFile, buffer: usize, ticks: u64) -> (BufferCursor<'_>, Option<RunningTask>) {
    let batches = &file.buffers[buffer].batches;
    let batch = batches.partition_point(|batch| batch.ticks < ticks).saturating_sub(1);
    let mut cursor = BufferCursor::new(file.source.bytes(), &file.buffers[buffer], batch);
    let skipped = skip_while(file, &mut cursor, |entry| entry.record.ticks < ticks);
    if batches[batch].ticks < ticks {
        // Warnings about the skipped events belong to an earlier slice.
        cursor.warnings = Default::default();
    }
    let earlier = || (0..batch).rev().find_map(|batch| running_after(file, &file.buffers[buffer], batch));
    (cursor, file.switch_id.and_then(|_| skipped.or_else(earlier).flatten()))
}

fn running_after(file: &DatFile, buffer: &Buffer, batch: usize) -> Option<Option<RunningTask>> {
    *buffer.batches[batch].running_after.get_or_init(|| {
        file.source.consumed(buffer.batches[batch].block.range.len());
        skip_while(file, &mut BufferCursor::new(file.source.bytes(), buffer, batch), |entry| {
            entry.batch == batch
        })
    })
}

/// Skips events, and returns who they leave on the CPU by the interpreter's rules. The outer `None`
/// means no change, and the inner one that nobody is known to be running.
fn skip_while(
    file: &DatFile,
    cursor: &mut BufferCursor,
    skip: impl Fn(&BatchRecord) -> bool,
) -> Option<Option<RunningTask>> {
    let mut change = None;
    while cursor.head.as_ref().is_some_and(&skip)
        && let Some(entry) = cursor.take()
    {
        let payload = cursor.payload(&entry);
        let common = entry.record.common;
        let (cpu, since) = (cursor.buffer.location.cpu, file.time(entry.record.ticks));
        if follows_gap(cursor, &entry) && file.records_switches(cursor.buffer) {
            change = Some(file.pid_filter.follows(common.pid).then_some(RunningTask {
                pid: common.pid,
                cpu,
                since,
            }));
        }
        if Some(common.id) == file.switch_id
            && let Some(layout) = file.layout(common.id).filter(|layout| layout.role == Role::Switch)
            && let Some(switch) = (Payload { layout, bytes: payload, endian: file.endian }).switch()
        {
            change = Some(Some(RunningTask { pid: switch.next.pid, cpu, since }));
        }
        if cursor.head.as_ref().is_some_and(|next| next.record.lost.is_some()) {
            change = Some(None);
        }
    }
    change
}

/// Whether nothing is known of the time just before this entry.
#[inline(always)]
fn follows_gap(cursor: &BufferCursor, entry: &BatchRecord) -> bool {
    entry.record.lost.is_some() || is_first(cursor, entry)
}

#[inline(always)]
fn is_first(cursor: &BufferCursor, entry: &BatchRecord) -> bool {
    entry.batch == 0 && entry.record.offset == cursor.buffer.first_offset
}

struct Replay<'a, 'sink> {
    file: &'a DatFile,
    interpreter: Interpreter<'a, 'sink>,
    /// The frames that were made so far, by address.
    functions: FxHashMap<u64, Frame>,
}

impl Replay<'_, '_> {
    #[inline(always)]
    fn next(&mut self, buffer: usize, cursor: &mut BufferCursor) {
        let (file, Some(entry)) = (self.file, cursor.take()) else { return };
        let payload = cursor.payload(&entry);
        let Common { id, pid, in_interrupt } = entry.record.common;
        let mut event = Event {
            time: file.time(entry.record.ticks),
            buffer,
            cpu: cursor.buffer.location.cpu,
            pid,
            in_interrupt,
            locator: locator(cursor.buffer.first_batch + entry.batch, entry.record.offset),
            stack: StackId::NONE,
            offset: cursor.offset(entry.batch, entry.record.offset),
        };
        self.interpreter.sink.count(EventType(id.into()), event.time);
        if follows_gap(cursor, &entry) {
            self.resume(&event, cursor, &entry);
        }
        let next = cursor.head.as_ref();
        if let Some(next) = next
            && Some(next.record.common.id) == file.stack_id
            && next.record.lost.is_none()
        {
            event.stack = self.stack(cursor.payload(next)).unwrap_or_default();
        }
        match file.layout(id) {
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
                (file.time(next.record.ticks), cursor.offset(next.batch, next.record.offset));
            self.interpreter.loss(&event, Loss { from: event.time, until, count, offset });
        }
    }

    #[cold]
    fn resume(&mut self, event: &Event, cursor: &BufferCursor, entry: &BatchRecord) {
        if let Some(count) = entry.record.lost.filter(|_| is_first(cursor, entry)) {
            self.interpreter.gap(event.cpu, Loss { from: 0, until: event.time, count, offset: event.offset });
        }
        if self.file.records_switches(cursor.buffer) {
            self.interpreter.resume(event, entry.record.lost.is_some());
        }
    }

    #[inline(always)]
    fn interpret(&mut self, event: &Event, layout: &EventLayout, bytes: &[u8]) -> Option<()> {
        let Self { file, interpreter, functions } = self;
        let function = |address| frame(file, functions, address).function;
        Payload { layout, bytes, endian: file.endian }
            .interpret(interpreter, event, function, |ticks| file.nanos(ticks))
    }

    fn stack(&mut self, payload: &[u8]) -> Option<StackId> {
        let file = self.file;
        let layout = file.layout(file.stack_id?).filter(|layout| layout.role == Role::Stack)?;
        let callers = fields::callers(Payload { layout, bytes: payload, endian: file.endian }, file.long);
        let frames: SmallVec<[Frame; 32]> =
            callers.map(|address| frame(file, &mut self.functions, address)).collect();
        Some(file.tracks.symbols.stack(&frames))
    }
}

/// `known` has the frames that were made so far, by address.
fn frame(file: &DatFile, known: &mut FxHashMap<u64, Frame>, address: u64) -> Frame {
    *known.entry(address).or_insert_with(|| {
        let name = file.kernel_symbols().name(address);
        let (function, role) = (file.tracks.symbols.label(&name), frame_role(name.as_bytes()));
        Frame { function, role, ..Frame::default() }
    })
}
