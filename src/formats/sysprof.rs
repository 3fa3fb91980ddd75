//! The binary stream of Linux's `sysprof` tracer: records of one size, several to a sample.

use std::io::BufRead;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use strum::{FromRepr, IntoStaticStr};

use super::kernel::kallsyms::KernelSymbols;
use super::sink::Sink;
use super::stream_buffer::StreamBuffer;
use super::{
    ClockAnchors, Format, Input, Metrics, Reader, ScanContext, Slice, StreamDecoder, Totals, TraceMeta,
    TrackName, Visit,
};
use crate::model::{
    Error, EventType, Field, Frame, FrameRole, Kind, Label, MAX_TIME, NO_CPU, Nanos, RawEvent, Result, Span,
    Symbols, Track, TrackFacts, Value, Warnings,
};
use crate::source::Source;

const SLICE_BYTES: usize = 4 << 20;
/// How many records are looked at to tell the layout.
const PROBED_RECORDS: usize = 64;
/// A sample is dropped if it has not ended within this many records, counting those of all CPUs.
const MAX_SAMPLE_RECORDS: usize = 1 << 17;
/// A stack is cut to this many frames, which is twice what the kernel writes.
const MAX_FRAMES: usize = 2048;
const BAD_RECORD: &str = "a record made no sense, and was skipped";

/// The type of a record. Its name in snake case is the name of the raw event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum RecordType {
    SampleBegin,
    KernelFrame,
    UserFrame,
    SampleEnd,
    StackCut,
}

struct Record {
    kind: RecordType,
    pid: u32,
    cpu: u16,
    time: u64,
    /// The address of a frame's code. In a `SampleEnd` it repeats the pid.
    address: u64,
    /// Where a `UserFrame` lies on the stack, or the number of frames in a `SampleEnd`. In a `SampleBegin` it
    /// repeats the pid.
    location: u64,
}

impl Record {
    fn visit(&self, offset: usize, layout: RecordLayout, origin: u64, visit: Visit) -> ControlFlow<()> {
        let hex = |number: u64| Value::Text(format!("{number:#x}").into());
        let mut fields: Vec<Field> = vec![("cpu".into(), Value::Unsigned(self.cpu.into()))];
        match self.kind {
            RecordType::KernelFrame => fields.push(("address".into(), hex(self.address))),
            RecordType::UserFrame => {
                fields.extend([("address".into(), hex(self.address)), ("frame".into(), hex(self.location))])
            }
            RecordType::SampleEnd => fields.push(("frames".into(), Value::Unsigned(self.location))),
            RecordType::SampleBegin | RecordType::StackCut => {}
        }
        visit(&RawEvent {
            offset: offset as u64,
            bytes: layout.size() as u64,
            time: Some(self.since(origin)),
            track: Track::thread(self.pid.into()),
            name: self.kind.into(),
            fields: &fields,
        })
    }

    fn since(&self, origin: u64) -> Nanos {
        self.time.saturating_sub(origin).min(MAX_TIME as u64) as Nanos
    }
}

/// The widths, in bytes, that differ between kernels.
#[derive(Clone, Copy)]
struct RecordLayout {
    cpu: usize,
    long: usize,
}

impl RecordLayout {
    fn size(self) -> usize {
        4 + self.cpu + 8 + 3 * self.long
    }

    /// Guesses the layout, since there is no magic number. Seven in eight of the first records must be valid.
    /// A short stream must also have a sample's begin or end, which repeats the pid and so is rarely a
    /// coincidence.
    fn detect(bytes: &[u8]) -> Option<Self> {
        let layouts = [(1, 4), (1, 8), (4, 4), (4, 8)].map(|(cpu, long)| Self { cpu, long });
        layouts.into_iter().find(|layout| {
            let probed = bytes.chunks_exact(layout.size()).take(PROBED_RECORDS);
            let total = probed.len();
            let kinds: Vec<RecordType> =
                probed.filter_map(|bytes| Some(layout.record(bytes)?.kind)).collect();
            kinds.len() * 8 >= total * 7
                && (total == PROBED_RECORDS
                    || kinds
                        .iter()
                        .any(|kind| matches!(kind, RecordType::SampleBegin | RecordType::SampleEnd)))
        })
    }

    /// Decodes one record. Returns `None` if it is invalid in this layout.
    #[inline]
    fn record(self, bytes: &[u8]) -> Option<Record> {
        let mut rest = bytes;
        let mut number = |size: usize| {
            let field = rest.split_off(..size).unwrap_or_default();
            field.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
        };
        let (pid, cpu, time) = (number(4), number(self.cpu), number(8));
        let (code, address, location) = (number(self.long), number(self.long), number(self.long));
        let kind = match code {
            0 if location == pid => RecordType::SampleBegin,
            1 => RecordType::KernelFrame,
            2 => RecordType::UserFrame,
            3 if address == pid => RecordType::SampleEnd,
            _ if code == u64::MAX >> (64 - 8 * self.long) => RecordType::StackCut,
            _ => return None,
        };
        let is_valid = (1..1 << 31).contains(&pid) && cpu < NO_CPU.into();
        is_valid.then_some(Record { kind, pid: pid as u32, cpu: cpu as u16, time, address, location })
    }
}

/// The format of the old kernel tracer, and not that of today's desktop profiler of the same name.
pub struct Sysprof;

impl Format for Sysprof {
    fn name(&self) -> &'static str {
        "sysprof"
    }

    fn recognise(&self, bytes: &[u8]) -> bool {
        RecordLayout::detect(bytes).is_some()
    }

    fn scan(&self, context: &ScanContext) -> Result<Vec<Input>> {
        let bytes = context.source.bytes();
        let layout = RecordLayout::detect(bytes).ok_or_else(not_sysprof)?;
        let size = layout.size();
        let records = bytes.len() / size;
        let slice_records = (context.slice_bytes.unwrap_or(SLICE_BYTES) / size).clamp(1, records.max(1));
        let extent = |slice: &[u8]| {
            context.progress.check()?;
            let times = slice.chunks_exact(size).filter_map(|bytes| Some(layout.record(bytes)?.time));
            let extent = times.fold((u64::MAX, 0), |(first, last), time| (time.min(first), time.max(last)));
            context.source.consumed(slice.len());
            context.progress.advance(slice.len() as u64);
            Ok(extent)
        };
        let (whole, slice_bytes) = (&bytes[..records * size], slice_records * size);
        let (first, last) = (whole.par_chunks(slice_bytes).map(extent))
            .try_reduce(|| (u64::MAX, 0), |a, b| Ok::<_, Error>((a.0.min(b.0), a.1.max(b.1))))?;
        let slice = |slice: &[u8]| Slice { bytes: slice.len() as u64, batches: 1 };
        let meta = TraceMeta {
            clocks: ClockAnchors { own: first.try_into().ok(), ..ClockAnchors::default() },
            version: format!("{size}-byte records"),
            title: format!("sysprof, {}-bit", 8 * layout.long),
            duration: last.saturating_sub(first).min(MAX_TIME as u64) as Nanos,
            slices: whole.chunks(slice_bytes).map(slice).collect(),
            ..TraceMeta::default()
        };
        let reader = SampleReader {
            source: Arc::clone(&context.source),
            symbols: Arc::clone(&context.symbols),
            kernel: context.kernel_symbols.map(KernelSymbols::read).transpose()?.unwrap_or_default(),
            kernel_file: context.symbols.label("[kernel]"),
            layout,
            slice_records,
            origin: first,
        };
        Ok(vec![context.input(meta, reader)])
    }

    fn stream_decoder(&self, _head: &[u8]) -> Option<&dyn StreamDecoder> {
        Some(self)
    }
}

impl StreamDecoder for Sysprof {
    fn decode(&self, input: &mut dyn BufRead, visit: Visit) -> Result<Warnings> {
        let mut buffer = StreamBuffer::new(input);
        let layout = loop {
            match RecordLayout::detect(buffer.bytes()) {
                Some(layout) => break layout,
                None if buffer.fill()? => {}
                None => return Err(not_sysprof()),
            }
        };
        let (mut origin, mut warnings, size) = (None, Warnings::default(), layout.size());
        loop {
            for (offset, bytes) in (buffer.offset()..).step_by(size).zip(buffer.bytes().chunks_exact(size)) {
                let Some(record) = layout.record(bytes) else {
                    warnings.at(offset, BAD_RECORD);
                    continue;
                };
                if record.visit(offset, layout, *origin.get_or_insert(record.time), visit).is_break() {
                    return Ok(warnings);
                }
            }
            buffer.advance(buffer.bytes().len() / size * size);
            if !buffer.fill()? {
                return Ok(warnings);
            }
        }
    }
}

fn not_sysprof() -> Error {
    Error::NotATrace("this is not a sysprof stream".into())
}

/// Replays a scanned file, in slices of a fixed number of records.
struct SampleReader {
    source: Arc<Source>,
    symbols: Arc<Symbols>,
    kernel: KernelSymbols,
    kernel_file: Label,
    layout: RecordLayout,
    slice_records: usize,
    /// The earliest timestamp, which is the trace's time zero.
    origin: u64,
}

/// A sample whose end has not been read yet.
struct OpenSample {
    /// The number of its first record.
    position: usize,
    span: Span,
    frames: Vec<Frame>,
}

impl SampleReader {
    /// The records in a range, each with its number.
    fn records(&self, numbers: Range<usize>) -> impl Iterator<Item = (usize, Option<Record>)> {
        let size = self.layout.size();
        let records = self.source.bytes()[numbers.start * size..].chunks_exact(size);
        numbers.zip(records.map(|bytes| self.layout.record(bytes)))
    }

    fn frame(&self, kind: RecordType, address: u64) -> Frame {
        let (function, file) = match kind {
            RecordType::KernelFrame => (self.kernel.name(address), self.kernel_file),
            RecordType::UserFrame => (format!("{address:#x}").into(), Label::NONE),
            _ => ("[truncated]".into(), Label::NONE),
        };
        let role = if kind == RecordType::KernelFrame { FrameRole::StandardLibrary } else { FrameRole::Own };
        Frame { function: self.symbols.label(&function), file, line: 0, role }
    }
}

/// Builds samples from their records, which may be interleaved with those of other CPUs.
struct SampleAssembler<'a> {
    reader: &'a SampleReader,
    /// The sample that each pid is in the middle of.
    open: FxHashMap<u32, OpenSample>,
    /// Caches frames, so that each address is symbolized once.
    frames: FxHashMap<(RecordType, u64), Frame>,
}

impl SampleAssembler<'_> {
    /// Returns the sample that `record` ends. A new one is started only if `may_begin`.
    fn add(
        &mut self,
        position: usize,
        record: &Record,
        may_begin: bool,
        warnings: &mut Warnings,
    ) -> Option<Span> {
        let (reader, &Record { kind, pid, cpu, address, .. }) = (self.reader, record);
        match kind {
            RecordType::SampleBegin => {
                if let Some(unended) = self.open.remove(&pid) {
                    warnings
                        .at(unended.position * reader.layout.size(), "a sample had no end, and was skipped");
                }
                if may_begin {
                    let span = Span::at(Kind::Sample, Track::thread(pid.into()), record.since(reader.origin));
                    self.open
                        .insert(pid, OpenSample { position, span: Span { cpu, ..span }, frames: Vec::new() });
                }
            }
            RecordType::SampleEnd => {
                let sample = self
                    .open
                    .remove(&pid)
                    .filter(|sample| position - sample.position <= MAX_SAMPLE_RECORDS)?;
                return Some(Span { stack: reader.symbols.stack(&sample.frames), ..sample.span });
            }
            _ => {
                let sample = self.open.get_mut(&pid).filter(|sample| sample.frames.len() < MAX_FRAMES)?;
                sample
                    .frames
                    .push(*self.frames.entry((kind, address)).or_insert_with(|| reader.frame(kind, address)));
            }
        }
        None
    }
}

impl Reader for SampleReader {
    /// A sample belongs to the slice that it begins in, so the replay reads past the slice's end to finish
    /// it.
    fn replay(&self, slice: usize, sink: &mut Sink) -> Result<()> {
        let (own, size) = (slice * self.slice_records..(slice + 1) * self.slice_records, self.layout.size());
        let mut samples =
            SampleAssembler { reader: self, open: FxHashMap::default(), frames: FxHashMap::default() };
        for (position, record) in self.records(own.start..own.end + MAX_SAMPLE_RECORDS) {
            let is_own = own.contains(&position);
            if !is_own && samples.open.is_empty() {
                break;
            }
            let Some(record) = record else {
                if is_own {
                    sink.warnings().at(position * size, BAD_RECORD);
                }
                continue;
            };
            if is_own {
                sink.count(EventType(record.kind as u32), record.since(self.origin));
            }
            if let Some(span) = samples.add(position, &record, is_own, sink.warnings()) {
                let slot = sink.slot(span.track);
                sink.complete(slot, span);
            }
        }
        Ok(())
    }

    fn raw_events(&self, visit: Visit) {
        let size = self.layout.size();
        let _ = self.records(0..usize::MAX).try_for_each(|(position, record)| {
            self.source.consumed(size);
            record.map_or(ControlFlow::Continue(()), |it| {
                it.visit(position * size, self.layout, self.origin, visit)
            })
        });
    }

    fn event_name(&self, event: EventType) -> String {
        RecordType::from_repr(event.0 as usize).map_or("", <&str>::from).into()
    }

    fn track_name(&self, track: Track, _facts: &TrackFacts) -> TrackName {
        TrackName { id: track.id().to_string(), ..TrackName::default() }
    }

    fn os_thread_id(&self, track: Track) -> Option<u32> {
        track.id().try_into().ok()
    }

    fn metrics(&self, totals: &Totals) -> Metrics {
        Metrics::default().with("samples", totals.of_kind(Kind::Sample).count)
    }
}
