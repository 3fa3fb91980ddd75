//! The scan of a text: its extent, its names, and what each slice must know of those before it.

use std::collections::BTreeMap;
use std::ops::Range;

use memchr::memchr;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::decode::{BAD_LINE, Decoded, Decoder, TextEvent};
use super::graph::Step;
use super::line::{self, Aside, Columns, Line};
use super::normalize;
use super::types::Types;
use crate::formats::ScanContext;
use crate::formats::kernel::event::{Irq, Role};
use crate::formats::kernel::marker;
use crate::formats::kernel::pid_filter::{PidFilter, SwitchLog};
use crate::formats::kernel::tracks::ThreadInfo;
use crate::model::{Progress, Result, Warnings};
use crate::source::Source;

const SLICE_BYTES: usize = 4 << 20;
/// The clocks of two CPUs may differ a little, but not by this many nanoseconds.
const DISORDER: u64 = 10_000_000;
const OUT_OF_ORDER: &str =
    "time runs backwards, as where files were joined, so states and spans may be wrong";

/// Where an event is and whose it is. The time is on the trace's own clock.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub offset: usize,
    pub time: u64,
    pub pid: u32,
}

/// Whether a CPU is in a hard and in a soft interrupt, for lines without flags. `None` is unknown.
#[derive(Clone, Copy, Debug, Default)]
pub struct IrqContext([Option<bool>; 2]);

impl IrqContext {
    #[inline]
    pub fn note(&mut self, role: Role) {
        match role {
            Role::IrqEntry(irq) => self.0[usize::from(irq == Irq::Soft)] = Some(true),
            Role::IrqExit(irq) => self.0[usize::from(irq == Irq::Soft)] = Some(false),
            Role::Switch | Role::SyscallExit => self.0 = [Some(false); 2],
            _ => {}
        }
    }

    #[inline]
    pub fn in_interrupt(self) -> bool {
        self.0.contains(&Some(true))
    }

    pub fn then(self, later: Self) -> Self {
        Self([later.0[0].or(self.0[0]), later.0[1].or(self.0[1])])
    }
}

/// Where one CPU's events begin, or begin again after a loss.
#[derive(Clone, Copy, Debug)]
pub struct Break {
    pub cpu: u16,
    pub before: Option<Point>,
    pub after: Option<Point>,
    /// The offset of the line that tells of the loss, and the count.
    pub lost: Option<(usize, u64)>,
}

/// What a slice does to one CPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct CpuChange {
    /// The last switch, with the pid that it switched to.
    pub switch: Option<Point>,
    pub irq: IrqContext,
}

pub struct TextSlice {
    pub range: Range<usize>,
    /// As it was at the start.
    pub decoder: Decoder,
    pub changes: Vec<(u16, CpuChange)>,
}

#[derive(Clone, Copy, Default)]
struct CpuSoFar {
    last: Option<Point>,
    lost: Option<(usize, u64)>,
    change: CpuChange,
}

/// What a part of the text holds. Surveys of neighbouring parts add up to that of both.
pub struct Survey {
    pub slices: Vec<TextSlice>,
    pub types: Types,
    pub threads: FxHashMap<u32, ThreadInfo>,
    pub breaks: Vec<Break>,
    pub first: u64,
    pub last: u64,
    /// A time of the trace, and the time of day then.
    pub wall_clock: Option<(u64, i64)>,
    /// The same for the clock of the program that recorded the trace.
    pub parent_clock: Option<(u64, i64)>,
    pub overwritten: u64,
    pub in_ticks: bool,
    pub is_untimed: bool,
    /// Whether some lines can be read only from a plain copy.
    pub needs_normalizing: bool,
    /// When the earliest call that has a duration began.
    earliest_call: u64,
    has_call_entries: bool,
    is_graph: bool,
    pub warnings: Warnings,
    cpus: BTreeMap<u16, CpuSoFar>,
    /// The offset and time of the first line that has a time, and the time of the last.
    stamps: Option<(usize, u64, u64)>,
}

impl Survey {
    pub fn of(text: &Source, context: &ScanContext) -> Result<Self> {
        let ranges = cut(text, context.slice_bytes.unwrap_or(SLICE_BYTES));
        let part = |range: &Range<usize>, decoder: &mut Decoder| {
            context.progress.check()?;
            let part = Self::of_slice(text.bytes(), range.clone(), decoder);
            text.consumed(range.len());
            context.progress.advance(range.len() as u64);
            Ok(part)
        };
        context.progress.restart(text.bytes().len() as u64);
        let (mut all, mut decoder) = (Self::new(), Decoder::default());
        for round in ranges.chunks(4 * rayon::current_num_threads()) {
            let mut parts: Vec<Self> = Vec::new();
            if !decoder.is_graph {
                let apart = round.par_iter().with_max_len(1).map(|range| part(range, &mut decoder.clone()));
                parts = apart.collect::<Result<_>>()?;
            }
            if decoder.is_graph || parts.iter().any(|part| part.is_graph) {
                parts = round.iter().map(|range| part(range, &mut decoder)).collect::<Result<_>>()?;
            }
            parts.into_iter().for_each(|part| all.absorb(part));
            context.limits.named_tracks.check(all.threads.len())?;
        }
        for (&cpu, so_far) in all.cpus.iter().filter(|(_, so_far)| so_far.lost.is_some()) {
            all.breaks.push(Break { cpu, before: so_far.last, after: None, lost: so_far.lost });
        }
        // With `tracing_thresh` only exits are printed, so the trace begins before its first line.
        if !all.has_call_entries {
            all.first = all.first.min(all.earliest_call);
        }
        Ok(all)
    }

    pub fn pid_filter(&self, text: &Source, progress: &Progress) -> Result<PidFilter> {
        let Some(first) = self.slices.first().filter(|_| self.types.has(Role::Switch)) else {
            return Ok(PidFilter::default());
        };
        PidFilter::infer(|log, bytes| {
            let (mut decoder, end) = (Decoder::default(), first.range.start.saturating_add(bytes));
            for slice in self.slices.iter().take_while(|slice| slice.range.start < end) {
                progress.check()?;
                for (_, raw) in line::split(text.bytes(), slice.range.clone()).take_while(|&(at, _)| at < end)
                {
                    self.log_line(log, decoder.decode(raw));
                }
                text.consumed(slice.range.len());
            }
            Ok(end >= text.bytes().len())
        })
    }

    fn log_line(&self, log: &mut SwitchLog, line: Decoded) {
        match line {
            Decoded::Event(TextEvent { columns: Columns { cpu, .. }, pid, body, .. }) => {
                match self.types.all[self.types.number(&body) as usize].role {
                    Role::Switch if let Some(switch) = body.switch() => {
                        log.switch(cpu.into(), switch.prev.pid, switch.next.pid)
                    }
                    Role::Wake if let Some(woken) = body.woken() => log.wake(cpu.into(), pid, woken.pid),
                    _ => {}
                }
            }
            Decoded::Aside(Aside::Lost { cpu, .. }) => log.loss(cpu.into()),
            _ => {}
        }
    }

    /// Those that have events.
    pub fn cpus(&self) -> Vec<u16> {
        self.cpus.iter().filter(|(_, so_far)| so_far.last.is_some()).map(|(cpu, _)| *cpu).collect()
    }

    fn new() -> Self {
        let (slices, threads, breaks, wall_clock, overwritten, warnings, cpus) = Default::default();
        let (in_ticks, is_untimed, is_graph) = Default::default();
        let (types, first, last) = (Types::new(), u64::MAX, 0);
        Self {
            slices,
            types,
            threads,
            breaks,
            first,
            last,
            wall_clock,
            parent_clock: None,
            overwritten,
            in_ticks,
            is_untimed,
            needs_normalizing: false,
            earliest_call: u64::MAX,
            has_call_entries: false,
            is_graph,
            warnings,
            cpus,
            stamps: None,
        }
    }

    fn of_slice(bytes: &[u8], range: Range<usize>, decoder: &mut Decoder) -> Self {
        let (mut survey, at_start) = (Self::new(), decoder.clone());
        for (offset, raw) in line::split(bytes, range.clone()) {
            match decoder.decode(raw) {
                Decoded::Event(event) => {
                    let role = survey.types.add(&event.body);
                    if role == Role::Marker {
                        let (message, timed) = (event.body.message(), |reading| (event.time, reading));
                        survey.wall_clock =
                            survey.wall_clock.or_else(|| marker::wall_clock(message).map(timed));
                        survey.parent_clock =
                            survey.parent_clock.or_else(|| marker::parent_clock(message).map(timed));
                    }
                    let point = Point { offset, time: event.time, pid: event.pid };
                    let change = survey.note(&event.columns, point);
                    change.irq.note(role);
                    if role == Role::Switch
                        && let Some(switch) = event.body.switch()
                    {
                        change.switch = Some(Point { pid: switch.next.pid, ..point });
                    }
                }
                Decoded::Call(columns, call) => {
                    call.events().for_each(|(body, _)| _ = survey.types.add(&body));
                    survey.note(&columns, Point { offset, time: call.placed.time, pid: call.placed.pid });
                    survey.last = survey.last.max(call.placed.end);
                    survey.has_call_entries |= call.step != Step::Exit;
                    let start = call.placed.end.saturating_sub(call.duration.unwrap_or(0));
                    survey.earliest_call = survey.earliest_call.min(start);
                }
                Decoded::TaskSwitch(columns) => survey.note_thread(&columns),
                Decoded::Aside(Aside::Lost { cpu, count }) => {
                    add_loss(&mut survey.cpus.entry(cpu).or_default().lost, Some((offset, count)))
                }
                Decoded::Aside(Aside::Header { overwritten }) => {
                    survey.overwritten = survey.overwritten.max(overwritten)
                }
                Decoded::Aside(Aside::Unknown) => survey.warnings.at(offset, BAD_LINE),
                Decoded::Aside(Aside::Filler) => {
                    survey.needs_normalizing |= normalize::compressed_dump(&bytes[offset..]).is_some()
                }
                Decoded::Aside(Aside::Frame(_)) => {}
            }
        }
        survey.needs_normalizing |= normalize::has_styling(&bytes[range.clone()]);
        let changes = survey.cpus.iter().map(|(cpu, so_far)| (*cpu, so_far.change)).collect();
        survey.slices.push(TextSlice { range, decoder: at_start, changes });
        Self { is_graph: decoder.is_graph, ..survey }
    }

    #[inline]
    fn note(&mut self, columns: &Columns, point: Point) -> &mut CpuChange {
        (self.first, self.last) = (self.first.min(point.time), self.last.max(point.time));
        self.in_ticks |= columns.in_ticks;
        match columns.time {
            Some(time) => self.note_stamps((point.offset, time, time)),
            None => self.is_untimed = true,
        }
        self.note_thread(columns);
        let so_far = self.cpus.entry(columns.cpu).or_default();
        let before = so_far.last.replace(point);
        if before.is_none() || so_far.lost.is_some() {
            self.breaks.push(Break {
                cpu: columns.cpu,
                before,
                after: Some(point),
                lost: so_far.lost.take(),
            });
        }
        &mut so_far.change
    }

    #[inline]
    fn note_stamps(&mut self, (offset, first, last): (usize, u64, u64)) {
        let (.., before) = self.stamps.get_or_insert((offset, first, first));
        if std::mem::replace(before, last).saturating_sub(first) > DISORDER {
            self.warnings.at(offset, OUT_OF_ORDER);
        }
    }

    #[inline]
    fn note_thread(&mut self, columns: &Columns) {
        let Some(pid @ 1..) = columns.pid else { return };
        let thread = self.threads.entry(pid).or_default();
        thread.process = columns.process.or(thread.process);
        if !columns.task.is_empty() && *thread.name != *columns.task {
            thread.name = columns.task.into();
        }
    }

    fn absorb(&mut self, later: Self) {
        for mut next in later.breaks {
            if next.before.is_none()
                && let Some(so_far) = self.cpus.get_mut(&next.cpu)
            {
                add_loss(&mut so_far.lost, next.lost);
                (next.before, next.lost) = (so_far.last, so_far.lost.take());
            }
            if next.before.is_none() || next.lost.is_some() {
                self.breaks.push(next);
            }
        }
        for (cpu, theirs) in later.cpus {
            let ours = self.cpus.entry(cpu).or_default();
            ours.last = theirs.last.or(ours.last);
            add_loss(&mut ours.lost, theirs.lost);
        }
        for (pid, ThreadInfo { name, process }) in later.threads {
            self.note_thread(&Columns { task: &name, pid: Some(pid), process, ..Columns::default() });
        }
        later.stamps.into_iter().for_each(|stamps| self.note_stamps(stamps));
        self.slices.extend(later.slices);
        self.types.absorb(&later.types);
        (self.first, self.last) = (self.first.min(later.first), self.last.max(later.last));
        self.wall_clock = self.wall_clock.or(later.wall_clock);
        self.parent_clock = self.parent_clock.or(later.parent_clock);
        self.overwritten = self.overwritten.max(later.overwritten);
        self.in_ticks |= later.in_ticks;
        self.is_untimed |= later.is_untimed;
        self.is_graph |= later.is_graph;
        self.needs_normalizing |= later.needs_normalizing;
        self.has_call_entries |= later.has_call_entries;
        self.earliest_call = self.earliest_call.min(later.earliest_call);
        self.warnings.merge(later.warnings);
    }
}

/// Losses with no event between them are one.
fn add_loss(loss: &mut Option<(usize, u64)>, more: Option<(usize, u64)>) {
    if let Some((offset, count)) = more {
        let (_, sum) = loss.get_or_insert((offset, 0));
        *sum = sum.saturating_add(count);
    }
}

/// Runs of whole lines, from the first that belongs to the trace.
fn cut(text: &Source, slice_bytes: usize) -> Vec<Range<usize>> {
    let (bytes, end) = (text.bytes(), text.bytes().len());
    let mut lines = line::split(bytes, 0..end);
    let opening = lines.find(|(_, raw)| Line::parse(line::clean(raw)).opens_trace());
    let (mut ranges, mut start) = (Vec::new(), opening.map_or(end, |(offset, _)| offset));
    while start < end {
        let least = start.saturating_add(slice_bytes).min(end);
        let stop = memchr(b'\n', &bytes[least..end]).map_or(end, |feed| least + feed + 1);
        text.consumed(slice_bytes.min(1 << 20));
        ranges.push(start..stop);
        start = stop;
    }
    ranges
}
