//! Feeds a slice of text to the interpreter.

use rustc_hash::FxHashMap;

use super::columns::Columns;
use super::cpu_state::{Break, BreakEdge, CpuState, IrqContext};
use super::decode::{Decoded, DecodedCall, TextEvent};
use super::file::TextFile;
use super::graph::CallPart;
use super::line;
use super::stacks;
use crate::formats::kernel::event::{Event, Loss, MALFORMED, Role, RunningTask};
use crate::formats::kernel::interpret::Interpreter;
use crate::formats::kernel::text::Body;
use crate::formats::kernel::tracks;
use crate::formats::sink::Sink;
use crate::model::{EventType, Kind, MAX_TIME, Nanos, StackId};

struct Replay<'a, 'sink> {
    file: &'a TextFile,
    interpreter: Interpreter<'a, 'sink>,
    /// The edges that are still to come.
    edges: &'a [BreakEdge],
    /// The interrupt context of each buffer.
    irq: Vec<IrqContext>,
    /// The stack of each event that has one, by the offset of its line.
    stacks: FxHashMap<usize, StackId>,
}

pub fn replay(file: &TextFile, slice: usize, sink: &mut Sink) {
    let (states, slice) = (&file.inherited[slice], &file.slices[slice]);
    let running = |(state, &cpu): (&CpuState, &u16)| {
        state.running.map(|position| RunningTask { pid: position.pid, cpu, since: file.time(position.time) })
    };
    let running_tasks: Vec<_> = states.iter().zip(&file.cpus).map(running).collect();
    let mut replay = Replay {
        file,
        interpreter: Interpreter::new(sink, &file.tracks.symbols, file.contents, &running_tasks)
            .with_pid_filter(&file.pid_filter),
        edges: &file.edges[file.edges.partition_point(|edge| edge.position.offset < slice.range.start)..],
        irq: states.iter().map(|state| state.irq).collect(),
        stacks: FxHashMap::default(),
    };
    if file.has_stacks {
        replay.stacks = stacks::find(file, slice.range.clone(), &mut replay.interpreter.labels);
    }
    let mut decoder = slice.decoder.clone();
    for (offset, raw) in line::split(file.source.bytes(), slice.range.clone()) {
        match decoder.decode(raw) {
            Decoded::Event(event) => replay.event(offset, &event),
            Decoded::Call(columns, call) => replay.call(offset, &columns, &call),
            _ => {}
        }
    }
}

impl Replay<'_, '_> {
    /// `None` only if the file has changed since the scan.
    #[inline]
    fn common_fields(&self, offset: usize, columns: &Columns, pid: u32, time: u64) -> Option<Event> {
        let buffer = self.file.buffer_of(columns.cpu)?;
        Some(Event {
            time: self.file.time(time),
            buffer,
            cpu: columns.cpu,
            pid,
            in_interrupt: columns.in_interrupt.unwrap_or_else(|| self.irq[buffer].in_interrupt()),
            locator: tracks::locator(offset as u64),
            stack: StackId::NONE,
            offset,
        })
    }

    #[inline]
    fn event(&mut self, offset: usize, text: &TextEvent) {
        let Some(mut event) = self.common_fields(offset, &text.columns, text.pid, text.time) else { return };
        let id = self.count(&text.body, event.time);
        let (role, label) = (self.file.types.all[id].role, self.file.types.all[id].label);
        if self.file.has_stacks {
            event.stack = self.stacks.get(&offset).copied().unwrap_or_default();
        }
        self.handle_edges(&event, false);
        if text.body.interpret(&mut self.interpreter, &event, role, label).is_none() {
            self.interpreter.sink.warnings().at(offset, MALFORMED);
            self.interpreter.moment(&event, Kind::Instant, label);
        }
        self.irq[event.buffer].update(role);
        self.handle_edges(&event, true);
    }

    fn call(&mut self, offset: usize, columns: &Columns, call: &DecodedCall) {
        let Some(entry) = self.common_fields(offset, columns, call.timed.pid, call.timed.time) else {
            return;
        };
        let exit = Event { time: self.file.time(call.timed.end), ..entry };
        call.events().for_each(|(body, time)| _ = self.count(&body, self.file.time(time)));
        self.handle_edges(&entry, false);
        let name = if call.timed.function.is_empty() { b"(unknown)" } else { &call.timed.function[..] };
        let function = self.interpreter.labels.label(name);
        if call.part != CallPart::Exit {
            self.interpreter.call(&entry, Role::CallEntry, function, None);
        }
        if call.part != CallPart::Entry {
            let duration = call.duration.map(|nanos| nanos.min(MAX_TIME as u64) as Nanos);
            self.interpreter.call(&exit, Role::CallExit, function, duration);
        }
        self.handle_edges(&exit, true);
    }

    /// Counts the event, and returns the id of its type.
    #[inline]
    fn count(&mut self, body: &Body, time: Nanos) -> usize {
        let id = self.file.types.id(body);
        self.interpreter.sink.count(EventType(id), time);
        id as usize
    }

    #[inline]
    fn handle_edges(&mut self, event: &Event, is_after: bool) {
        while let [edge, rest @ ..] = self.edges
            && (edge.position.offset, edge.is_after) <= (event.offset, is_after)
        {
            self.edges = rest;
            self.handle_edge(event, edge);
        }
    }

    #[cold]
    fn handle_edge(&mut self, event: &Event, edge: &BreakEdge) {
        let Break { before, after, lost, .. } = edge.gap;
        let from = self.file.time(before.map_or(0, |position| position.time));
        let until = self.file.time(after.map_or(u64::MAX, |position| position.time));
        match lost.map(|(offset, count)| Loss { from, until, count, offset }) {
            Some(loss) if edge.is_after => return self.interpreter.loss(event, loss),
            Some(loss) if before.is_none() => self.interpreter.gap(event.cpu, loss),
            _ => {}
        }
        if self.file.contents.switches {
            self.interpreter.resume(event, lost.is_some());
        }
    }
}
