//! Feeds a slice of text to the interpreter.

use rustc_hash::FxHashMap;

use super::decode::{CallStep, Decoded, TextEvent};
use super::graph::Step;
use super::line::{self, Columns};
use super::survey::{Break, IrqContext, Point, Survey};
use super::{TextReader, stacks};
use crate::formats::kernel::event::{Event, Loss, MALFORMED, Occupant, Role};
use crate::formats::kernel::interpret::Interpreter;
use crate::formats::kernel::pid_filter::PidFilter;
use crate::formats::kernel::text::Body;
use crate::formats::kernel::tracks;
use crate::formats::sink::Sink;
use crate::model::{EventType, Kind, MAX_TIME, Nanos, StackId};

/// One end of a [`Break`], at the line that it is to be handled with.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    point: Point,
    /// Whether it comes after its line's event, and not before.
    is_after: bool,
    of: Break,
}

/// What a slice inherits on one CPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct CpuState {
    /// The event that showed the running task, and that task's pid.
    occupant: Option<Point>,
    irq: IrqContext,
}

/// In the order of handling.
pub fn marks(breaks: &[Break]) -> Vec<Mark> {
    let ends = |&of: &Break| {
        [(of.before, true), (of.after, false)].map(|(at, is_after)| Some(Mark { point: at?, is_after, of }))
    };
    let mut marks: Vec<Mark> = breaks.iter().flat_map(ends).flatten().collect();
    marks.sort_by_key(|mark| (mark.point.offset, mark.is_after));
    marks
}

/// For each slice, the state of each of `cpus` at its start.
pub fn inherited(survey: &Survey, marks: &[Mark], cpus: &[u16], filter: &PidFilter) -> Vec<Vec<CpuState>> {
    let (mut states, mut marks) = (vec![CpuState::default(); cpus.len()], marks.iter().peekable());
    let has_switches = survey.types.has(Role::Switch);
    let mut all = Vec::new();
    for slice in &survey.slices {
        all.push(states.clone());
        for (cpu, change) in &slice.changes {
            if let Ok(position) = cpus.binary_search(cpu) {
                let state = &mut states[position];
                *state =
                    CpuState { occupant: change.switch.or(state.occupant), irq: state.irq.then(change.irq) };
            }
        }
        while let Some(mark) = marks.next_if(|mark| mark.point.offset < slice.range.end) {
            let Ok(position) = cpus.binary_search(&mark.of.cpu) else { continue };
            let occupant = &mut states[position].occupant;
            if occupant.is_none_or(|known| (known.offset, false) < (mark.point.offset, mark.is_after)) {
                *occupant =
                    (has_switches && !mark.is_after && filter.follows(mark.point.pid)).then_some(mark.point);
            }
        }
    }
    all
}

struct Replay<'a, 'sink> {
    reader: &'a TextReader,
    interpreter: Interpreter<'a, 'sink>,
    marks: &'a [Mark],
    /// By buffer.
    irq: Vec<IrqContext>,
    /// By the offsets of their events.
    stacks: FxHashMap<usize, StackId>,
}

pub fn replay(reader: &TextReader, slice: usize, sink: &mut Sink) {
    let (states, slice) = (&reader.inherited[slice], &reader.slices[slice]);
    let occupant = |(state, &cpu): (&CpuState, &u16)| {
        state.occupant.map(|point| Occupant { pid: point.pid, cpu, since: reader.time(point.time) })
    };
    let occupants: Vec<_> = states.iter().zip(&reader.cpus).map(occupant).collect();
    let mut replay = Replay {
        reader,
        interpreter: Interpreter::new(sink, &reader.tracks.symbols, reader.contents, &occupants)
            .with_pid_filter(&reader.pid_filter),
        marks: &reader.marks[reader.marks.partition_point(|mark| mark.point.offset < slice.range.start)..],
        irq: states.iter().map(|state| state.irq).collect(),
        stacks: FxHashMap::default(),
    };
    if reader.has_stacks {
        replay.stacks = stacks::find(reader, slice.range.clone(), &mut replay.interpreter.labels);
    }
    let mut decoder = slice.decoder.clone();
    for (offset, raw) in line::split(reader.source.bytes(), slice.range.clone()) {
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
    fn place(&self, offset: usize, columns: &Columns, pid: u32, time: u64) -> Option<Event> {
        let buffer = self.reader.buffer_of(columns.cpu)?;
        Some(Event {
            time: self.reader.time(time),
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
        let Some(mut event) = self.place(offset, &text.columns, text.pid, text.time) else { return };
        let number = self.count(&text.body, event.time);
        let (role, label) = (self.reader.types.all[number].role, self.reader.types.all[number].label);
        if self.reader.has_stacks {
            event.stack = self.stacks.get(&offset).copied().unwrap_or_default();
        }
        self.pass_marks(&event, false);
        if text.body.interpret(&mut self.interpreter, &event, role, label).is_none() {
            self.interpreter.sink.warnings().at(offset, MALFORMED);
            self.interpreter.moment(&event, Kind::Instant, label);
        }
        self.irq[event.buffer].note(role);
        self.pass_marks(&event, true);
    }

    fn call(&mut self, offset: usize, columns: &Columns, call: &CallStep) {
        let Some(entry) = self.place(offset, columns, call.placed.pid, call.placed.time) else { return };
        let exit = Event { time: self.reader.time(call.placed.end), ..entry };
        call.events().for_each(|(body, time)| _ = self.count(&body, self.reader.time(time)));
        self.pass_marks(&entry, false);
        let name = if call.placed.function.is_empty() { b"(unknown)" } else { &call.placed.function[..] };
        let function = self.interpreter.labels.label(name);
        if call.step != Step::Exit {
            self.interpreter.call(&entry, Role::CallEntry, function, None);
        }
        if call.step != Step::Entry {
            let duration = call.duration.map(|nanos| nanos.min(MAX_TIME as u64) as Nanos);
            self.interpreter.call(&exit, Role::CallExit, function, duration);
        }
        self.pass_marks(&exit, true);
    }

    #[inline]
    fn count(&mut self, body: &Body, time: Nanos) -> usize {
        let number = self.reader.types.number(body);
        self.interpreter.sink.count(EventType(number), time);
        number as usize
    }

    #[inline]
    fn pass_marks(&mut self, event: &Event, is_after: bool) {
        while let [mark, rest @ ..] = self.marks
            && (mark.point.offset, mark.is_after) <= (event.offset, is_after)
        {
            self.marks = rest;
            self.pass_mark(event, mark);
        }
    }

    #[cold]
    fn pass_mark(&mut self, event: &Event, mark: &Mark) {
        let Break { before, after, lost, .. } = mark.of;
        let from = self.reader.time(before.map_or(0, |point| point.time));
        let until = self.reader.time(after.map_or(u64::MAX, |point| point.time));
        match lost.map(|(offset, count)| Loss { from, until, count, offset }) {
            Some(loss) if mark.is_after => return self.interpreter.loss(event, loss),
            Some(loss) if before.is_none() => self.interpreter.gap(event.cpu, loss),
            _ => {}
        }
        if self.reader.contents.switches {
            self.interpreter.resume(event, lost.is_some());
        }
    }
}
