//! One parallel pass over a text: its extent, its names, and what each slice does to each CPU.

use std::collections::BTreeMap;
use std::ops::Range;

use memchr::memchr;
use rustc_hash::FxHashMap;

use super::columns::Columns;
use super::cpu_state::{Break, CpuChange, EventPosition};
use super::decode::{BAD_LINE, Decoded, DecodedCall, Decoder, TextEvent};
use super::event_types::EventTypes;
use super::graph::CallPart;
use super::line::{self, Line, NonEvent};
use super::normalize;
use crate::formats::ScanContext;
use crate::formats::kernel::event::Role;
use crate::formats::kernel::marker;
use crate::formats::kernel::tracks::ThreadInfo;
use crate::model::{Result, Warnings, parallel};
use crate::source::Source;

const SLICE_BYTES: usize = 4 << 20;
/// The clocks of two CPUs may differ a little, but not by this many nanoseconds.
const MAX_CLOCK_SKEW: u64 = 10_000_000;
const OUT_OF_ORDER: &str =
    "time runs backwards, as where files were joined, so states and spans may be wrong";

/// A run of whole lines.
pub struct TextSlice {
    pub range: Range<usize>,
    /// The decoder as it was at the slice's first line.
    pub decoder: Decoder,
    pub changes: Vec<(u16, CpuChange)>,
}

#[derive(Clone, Copy, Default)]
struct CpuHistory {
    last: Option<EventPosition>,
    /// The offset and count of a loss that no event has followed yet.
    lost: Option<(usize, u64)>,
    change: CpuChange,
}

/// What a part of the text holds. The indexes of neighbouring parts merge into that of both.
#[derive(Default)]
pub struct TextIndex {
    pub slices: Vec<TextSlice>,
    pub types: EventTypes,
    pub threads: FxHashMap<u32, ThreadInfo>,
    pub breaks: Vec<Break>,
    /// The earliest and the latest time, on the trace's own clock.
    pub first: u64,
    pub last: u64,
    /// A time of the trace, and the time of day then.
    pub wall_clock: Option<(u64, i64)>,
    /// The same for the clock of the program that recorded the trace.
    pub parent_clock: Option<(u64, i64)>,
    /// How many events the header says did not fit in the buffer.
    pub overwritten: u64,
    pub in_ticks: bool,
    pub is_untimed: bool,
    /// Whether some lines can be read only from a plain copy.
    pub needs_normalizing: bool,
    /// When the earliest call that has a duration began.
    earliest_call: u64,
    has_call_entries: bool,
    /// Whether it has function_graph lines, which must be decoded in order.
    is_graph: bool,
    pub warnings: Warnings,
    cpus: BTreeMap<u16, CpuHistory>,
    /// The offset and time of the first line that has a time, and the time of the last.
    stamps: Option<(usize, u64, u64)>,
}

impl TextIndex {
    pub fn of(text: &Source, context: &ScanContext) -> Result<Self> {
        let ranges = slice_ranges(text, context.slice_bytes.unwrap_or(SLICE_BYTES));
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
                parts = parallel::try_map(round, |range| part(range, &mut decoder.clone()))?;
            }
            if decoder.is_graph || parts.iter().any(|part| part.is_graph) {
                parts = round.iter().map(|range| part(range, &mut decoder)).collect::<Result<_>>()?;
            }
            parts.into_iter().for_each(|part| all.merge(part));
            context.limits.named_tracks.check(all.threads.len())?;
        }
        for (&cpu, history) in all.cpus.iter().filter(|(_, history)| history.lost.is_some()) {
            all.breaks.push(Break { cpu, before: history.last, after: None, lost: history.lost });
        }
        // With `tracing_thresh` only exits are printed, so the trace begins before its first line.
        if !all.has_call_entries {
            all.first = all.first.min(all.earliest_call);
        }
        Ok(all)
    }

    /// The CPUs that have events, sorted.
    pub fn cpus(&self) -> Vec<u16> {
        self.cpus.iter().filter(|(_, history)| history.last.is_some()).map(|(cpu, _)| *cpu).collect()
    }

    fn new() -> Self {
        Self { first: u64::MAX, earliest_call: u64::MAX, ..Self::default() }
    }

    fn of_slice(bytes: &[u8], range: Range<usize>, decoder: &mut Decoder) -> Self {
        let (mut index, at_start) = (Self::new(), decoder.clone());
        for (offset, raw) in line::split(bytes, range.clone()) {
            match decoder.decode(raw) {
                Decoded::Event(event) => index.add_event(offset, &event),
                Decoded::Call(columns, call) => index.add_call(offset, &columns, &call),
                Decoded::TaskSwitch(columns) => index.add_thread(&columns),
                Decoded::Other(line) => index.add_other(bytes, offset, line),
            }
        }
        index.needs_normalizing |= normalize::has_styling(&bytes[range.clone()]);
        let changes = index.cpus.iter().map(|(cpu, history)| (*cpu, history.change)).collect();
        index.slices.push(TextSlice { range, decoder: at_start, changes });
        Self { is_graph: decoder.is_graph, ..index }
    }

    #[inline(always)]
    fn add_event(&mut self, offset: usize, event: &TextEvent) {
        let role = self.types.add(&event.body);
        if role == Role::Marker {
            let (message, timed) = (event.body.message(), |reading| (event.time, reading));
            self.wall_clock = self.wall_clock.or_else(|| marker::wall_clock(message).map(timed));
            self.parent_clock = self.parent_clock.or_else(|| marker::parent_clock(message).map(timed));
        }
        let position = EventPosition { offset, time: event.time, pid: event.pid };
        let change = self.add_line(&event.columns, position);
        change.irq.update(role);
        if role == Role::Switch
            && let Some(switch) = event.body.switch()
        {
            change.switch = Some(EventPosition { pid: switch.next.pid, ..position });
        }
    }

    fn add_call(&mut self, offset: usize, columns: &Columns, call: &DecodedCall) {
        call.events().for_each(|(body, _)| _ = self.types.add(&body));
        self.add_line(columns, EventPosition { offset, time: call.timed.time, pid: call.timed.pid });
        self.last = self.last.max(call.timed.end);
        self.has_call_entries |= call.part != CallPart::Exit;
        self.earliest_call =
            self.earliest_call.min(call.timed.end.saturating_sub(call.duration.unwrap_or(0)));
    }

    fn add_other(&mut self, bytes: &[u8], offset: usize, line: NonEvent) {
        match line {
            NonEvent::Lost { cpu, count } => {
                add_loss(&mut self.cpus.entry(cpu).or_default().lost, Some((offset, count)))
            }
            NonEvent::Header { overwritten } => self.overwritten = self.overwritten.max(overwritten),
            NonEvent::Unknown => self.warnings.at(offset, BAD_LINE),
            NonEvent::Ignored => {
                self.needs_normalizing |= normalize::compressed_dump(&bytes[offset..]).is_some()
            }
            NonEvent::Frame(_) => {}
        }
    }

    /// Takes in what every event and call has. Returns what the slice has done to its CPU so far.
    #[inline]
    fn add_line(&mut self, columns: &Columns, position: EventPosition) -> &mut CpuChange {
        (self.first, self.last) = (self.first.min(position.time), self.last.max(position.time));
        self.in_ticks |= columns.in_ticks;
        match columns.time {
            Some(time) => self.check_order((position.offset, time, time)),
            None => self.is_untimed = true,
        }
        self.add_thread(columns);
        let history = self.cpus.entry(columns.cpu).or_default();
        let before = history.last.replace(position);
        if before.is_none() || history.lost.is_some() {
            self.breaks.push(Break {
                cpu: columns.cpu,
                before,
                after: Some(position),
                lost: history.lost.take(),
            });
        }
        &mut history.change
    }

    #[inline]
    fn check_order(&mut self, (offset, first, last): (usize, u64, u64)) {
        let (.., before) = self.stamps.get_or_insert((offset, first, first));
        if std::mem::replace(before, last).saturating_sub(first) > MAX_CLOCK_SKEW {
            self.warnings.at(offset, OUT_OF_ORDER);
        }
    }

    #[inline]
    fn add_thread(&mut self, columns: &Columns) {
        let Some(pid @ 1..) = columns.pid else { return };
        let thread = self.threads.entry(pid).or_default();
        thread.process = columns.process.or(thread.process);
        if !columns.task.is_empty() && *thread.name != *columns.task {
            thread.name = columns.task.into();
        }
    }

    fn merge(&mut self, later: Self) {
        for mut next in later.breaks {
            if next.before.is_none()
                && let Some(history) = self.cpus.get_mut(&next.cpu)
            {
                add_loss(&mut history.lost, next.lost);
                (next.before, next.lost) = (history.last, history.lost.take());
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
            self.add_thread(&Columns { task: &name, pid: Some(pid), process, ..Columns::default() });
        }
        later.stamps.into_iter().for_each(|stamps| self.check_order(stamps));
        self.slices.extend(later.slices);
        self.types.merge(&later.types);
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

/// Losses with no event between them count as one.
fn add_loss(loss: &mut Option<(usize, u64)>, more: Option<(usize, u64)>) {
    if let Some((offset, count)) = more {
        let (_, sum) = loss.get_or_insert((offset, 0));
        *sum = sum.saturating_add(count);
    }
}

/// Cuts the text into runs of whole lines, from the first line that belongs to the trace.
fn slice_ranges(text: &Source, slice_bytes: usize) -> Vec<Range<usize>> {
    let (bytes, end) = (text.bytes(), text.bytes().len());
    let mut lines = line::split(bytes, 0..end);
    let opening = lines.find(|(_, raw)| Line::parse(line::clean(raw)).starts_trace());
    let (mut ranges, mut start) = (Vec::new(), opening.map_or(end, |(offset, _)| offset));
    while start < end {
        let earliest_end = start.saturating_add(slice_bytes).min(end);
        let stop = memchr(b'\n', &bytes[earliest_end..end]).map_or(end, |feed| earliest_end + feed + 1);
        text.consumed(slice_bytes.min(1 << 20));
        ranges.push(start..stop);
        start = stop;
    }
    ranges
}
