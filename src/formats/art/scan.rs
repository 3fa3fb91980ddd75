//! The scan: slices, tables, and the least and greatest time.

use std::ops::{ControlFlow, Range};

use super::clock::{HALF_WRAP, INTERLEAVING_SLACK, Unit, Unwrapper};
use super::decoder::{Decoder, Framing};
use super::header::Header;
use super::item::{Action, Definition, Encoding, Record, Stop, Visitor};
use super::open_calls;
use super::packets::{self, Block, Packet};
use super::tables::Tables;
use crate::formats::{ScanContext, split};
use crate::model::{Error, Nanos, Result, TimeRange, Warnings, parallel, text};

const SLICE_BYTES: usize = 4 << 20;
/// The scan reads in smaller pieces than slices, so that less of the file is resident at once.
const CHUNKS_PER_SLICE: usize = 4;
/// How many records are looked at to tell whether a trace was sampled.
const RECORDS_TO_DETECT_SAMPLING: usize = 20_000;
/// No runtime takes two samples within this time.
const MIN_SAMPLING_INTERVAL: Nanos = 10_000;
/// A time without records at the end of a trace is reported if it is this long, or if it is a
/// quarter of this and most of the trace. Stopping the tracer takes up to a tenth of a second.
const LONG_IDLE_END: Nanos = 1_000_000_000;

/// All that the scan learns.
pub struct Index {
    pub header: Header,
    pub tables: Tables,
    pub slices: Vec<Range<usize>>,
    /// The state of unwrapping at the start of each slice, if the clock may have wrapped.
    pub unwrappers: Vec<Unwrapper>,
    /// From the first record to the last, in nanoseconds since tracing began.
    pub extent: TimeRange,
    pub warnings: Warnings,
}

/// What a stretch of the file holds.
struct ChunkSummary {
    earliest: u64,
    latest: u64,
    records: u64,
    definitions: Vec<Definition>,
    warnings: Warnings,
}

impl Visitor for ChunkSummary {
    #[inline(always)]
    fn record(&mut self, _: Range<usize>, record: Record) -> ControlFlow<()> {
        self.records += 1;
        if record.action != Action::UNUSED {
            if record.time < self.earliest {
                std::hint::cold_path();
                self.earliest = record.time;
            }
            self.latest = self.latest.max(record.time);
        }
        ControlFlow::Continue(())
    }

    fn definition(&mut self, _: Range<usize>, definition: Definition) -> ControlFlow<()> {
        self.definitions.push(definition);
        ControlFlow::Continue(())
    }

    fn damaged_block(&mut self, offset: usize) {
        self.warnings.at(offset, "the rest of a block of records could not be decoded");
    }
}

impl ChunkSummary {
    fn new() -> Self {
        Self {
            earliest: u64::MAX,
            latest: 0,
            records: 0,
            definitions: Vec::new(),
            warnings: Warnings::default(),
        }
    }

    fn of(decoder: &Decoder, bytes: &[u8], range: Range<usize>) -> (Self, Stop) {
        let mut summary = Self::new();
        let stop = decoder.walk(bytes, range, &mut summary);
        (summary, stop)
    }

    fn absorb(&mut self, other: Self) {
        (self.earliest, self.latest) = (self.earliest.min(other.earliest), self.latest.max(other.latest));
        self.records += other.records;
        self.warnings.merge(other.warnings);
    }
}

impl Index {
    pub fn of(context: &ScanContext) -> Result<Self> {
        let bytes = context.source.bytes();
        let header = Header::read(bytes)?.ok_or_else(|| Header::missing(bytes.len()))?;
        let (tables, slices, unwrappers, extent, warnings) = Default::default();
        let mut index = Self { header, tables, slices, unwrappers, extent, warnings };
        let text = index.header.text.clone();
        if !text.is_empty() {
            index.tables.define(bytes, Definition::Summary(text.clone()), &mut index.warnings);
            context.source.consumed(text.len());
        }
        let slice_bytes = context.slice_bytes.unwrap_or(SLICE_BYTES);
        let (mut all, stop) = match index.header.decoder.framing {
            Framing::Fixed(_) => index.scan_records(context, slice_bytes)?,
            Framing::Packets(_) => index.scan_packets(context, slice_bytes)?,
        };
        if index.may_wrap(all.latest) {
            (all.earliest, all.latest) = index.unwrap(context)?;
        }
        if all.earliest <= all.latest {
            index.extent =
                TimeRange::new(index.header.unit.nanos(all.earliest), index.header.unit.nanos(all.latest));
        } else {
            index.warnings.note("the trace has no records");
        }
        index.warnings.merge(all.warnings);
        let loss = stop.loss(bytes.len()).or_else(|| index.tables.missing_records(all.records));
        if loss.is_none() {
            index.warn_of_idle_end(context)?;
        }
        index.warn_of_losses(loss);
        Ok(index)
    }

    /// Whether the only clock is each thread's CPU time.
    pub fn has_cpu_clock(&self) -> bool {
        !self.header.decoder.has_two_clocks && self.tables.property("clock") == Some("thread-cpu")
    }

    /// The file does not say whether it was sampled. But a sample writes all its changes to a stack with one time, exits first, so
    /// most records repeat the time before them. Very fast calls do too, but unlike samples they
    /// end at the time that they began, or a few microseconds later.
    pub fn is_sampled(&self, bytes: &[u8]) -> bool {
        let (mut records, mut new_times, mut too_fast, mut opens_with_entry) = (0, 0, 0, false);
        let (mut previous, unit) = (None::<Record>, self.header.unit);
        self.header.decoder.walk(bytes, self.header.first_item..bytes.len(), &mut |record: Record| {
            opens_with_entry |= records == 0 && record.action == Action::ENTRY;
            records += 1;
            new_times += usize::from(previous.is_none_or(|previous| previous.time != record.time));
            if let Some(previous) = previous.replace(record).filter(|it| it.thread == record.thread) {
                too_fast += usize::from(match unit.nanos(record.time) - unit.nanos(previous.time) {
                    0 => previous.action == Action::ENTRY && record.action != Action::ENTRY,
                    gap => gap < MIN_SAMPLING_INTERVAL && !self.has_cpu_clock(),
                });
            }
            if records < RECORDS_TO_DETECT_SAMPLING {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        opens_with_entry && new_times * 6 < records && too_fast * 100 < new_times
    }

    fn extend_slices(&mut self, more: Range<usize>, slice_bytes: usize) {
        match self.slices.last_mut().filter(|last| last.len() + more.len() / 2 < slice_bytes) {
            Some(last) => last.end = more.end,
            None => self.slices.push(more),
        }
    }

    fn scan_records(&mut self, context: &ScanContext, slice_bytes: usize) -> Result<(ChunkSummary, Stop)> {
        let (bytes, decoder, first) = (context.source.bytes(), self.header.decoder, self.header.first_item);
        let (mut all, mut last_stop) = (ChunkSummary::new(), Stop::Before(first));
        let guess = |range| decoder.guess(bytes, first, range);
        let parse = |range: Range<usize>| {
            let (summary, stop) = ChunkSummary::of(&decoder, bytes, range.clone());
            ((range.start, summary, stop), if let Stop::Before(next) = stop { next } else { bytes.len() })
        };
        let take = |(start, mut summary, stop): (usize, ChunkSummary, Stop)| {
            for definition in summary.definitions.drain(..) {
                self.tables.define(bytes, definition, &mut self.warnings);
            }
            self.extend_slices(start..stop.offset(), slice_bytes);
            all.absorb(summary);
            last_stop = stop;
        };
        split::parse_chunks(context, first..bytes.len(), slice_bytes / CHUNKS_PER_SLICE, guess, parse, take)?;
        Ok((all, last_stop))
    }

    /// Skips through the packets, then decodes their blocks in parallel.
    fn scan_packets(&mut self, context: &ScanContext, slice_bytes: usize) -> Result<(ChunkSummary, Stop)> {
        let bytes = context.source.bytes();
        let (mut stop, mut first_block) = (Stop::Before(self.header.first_item), None);
        while let Stop::Before(at) = stop
            && at < bytes.len()
        {
            context.progress.check()?;
            stop = packets::read(bytes, at).map_or_else(
                |stop| stop,
                |(packet, end)| {
                    match packet {
                        Packet::Definition(it) => self.tables.define(bytes, it, &mut self.warnings),
                        Packet::Block(block) => first_block = first_block.take().or(Some(block)),
                    }
                    self.extend_slices(at..end, slice_bytes);
                    context.source.consumed(end - at);
                    Stop::Before(end)
                },
            );
        }
        self.detect_encoding(bytes, first_block)?;
        let summary = |slice: &Range<usize>| {
            context.progress.check()?;
            let (summary, stop) = ChunkSummary::of(&self.header.decoder, bytes, slice.clone());
            context.source.consumed(slice.len());
            context.progress.advance(slice.len() as u64);
            Ok((ChunkSummary { definitions: Vec::new(), ..summary }, stop))
        };
        let mut all = ChunkSummary::new();
        for (summary, slice_stop) in parallel::try_map(&self.slices, summary)? {
            all.absorb(summary);
            if let Stop::Cut(_) = slice_stop {
                stop = slice_stop;
            }
        }
        Ok((all, stop))
    }

    /// The version does not tell the encodings apart, nor microseconds from nanoseconds.
    fn detect_encoding(&mut self, bytes: &[u8], first_block: Option<Block>) -> Result<()> {
        let Header { decoder, unit, .. } = &mut self.header;
        let (Framing::Packets(Encoding::A), Some(block)) = (decoder.framing, first_block) else {
            return Ok(());
        };
        let score = |encoding| {
            block.score(bytes, encoding, decoder.has_two_clocks, |id| self.tables.position(id).is_some())
        };
        let (score_a, score_b) = (score(Encoding::A), score(Encoding::B));
        if self.tables.property("is_precise_trace").is_some() || score_b > score_a {
            decoder.framing = Framing::Packets(Encoding::B);
            self.warnings
                .note("the file does not say how fast its clock runs; ticks are shown as nanoseconds");
        } else if score_a.is_none() {
            let cause = "the first block of records is damaged, or in the encoding of the first Android 15 \
                         release, which is not read; it starts";
            return Err(Error::malformed(cause, block.payload.start));
        } else if self.tables.property("elapsed-time-usec").is_some() {
            *unit = Unit::Micros;
        }
        Ok(())
    }

    fn elapsed_micros(&self) -> Option<u64> {
        self.tables.number("elapsed-time-usec")
    }

    fn may_wrap(&self, latest: u64) -> bool {
        let is_long = self.elapsed_micros().map_or(latest >= HALF_WRAP, |micros| micros >= 2 * HALF_WRAP);
        self.header.unit == Unit::Micros && is_long
    }

    /// Returns the least and greatest time. Each depends on all records before it, so this is serial.
    fn unwrap(&mut self, context: &ScanContext) -> Result<(u64, u64)> {
        if self.seems_interleaved(context)? {
            let (earliest, latest) = self.unwrap_with(context, Unwrapper::new(true))?;
            // Batches of one thread each can pass for interleaved, but then come out too long.
            if self.elapsed_micros().is_none_or(|micros| latest <= micros.saturating_add(INTERLEAVING_SLACK))
            {
                return Ok((earliest, latest));
            }
        }
        self.unwrap_with(context, Unwrapper::new(false))
    }

    fn seems_interleaved(&self, context: &ScanContext) -> Result<bool> {
        let is_one_clock = matches!(self.header.decoder.framing, Framing::Fixed(_)) && !self.has_cpu_clock();
        let (mut is_interleaved, mut previous) = (is_one_clock, None::<Record>);
        for slice in self.slices.iter().filter(|_| is_one_clock) {
            self.revisit(context, slice, |record| {
                let other = previous.replace(record).filter(|previous| previous.thread != record.thread);
                let fall = other.map_or(0, |other| other.time.wrapping_sub(record.time) as u32);
                is_interleaved &= !(INTERLEAVING_SLACK..HALF_WRAP).contains(&fall.into());
            })?;
        }
        Ok(is_interleaved)
    }

    fn unwrap_with(&mut self, context: &ScanContext, mut unwrapper: Unwrapper) -> Result<(u64, u64)> {
        let (mut earliest, mut latest) = (u64::MAX, 0);
        self.unwrappers.clear();
        for slice in &self.slices {
            self.unwrappers.push(unwrapper.clone());
            self.revisit(context, slice, |record| {
                let time = unwrapper.unwrap(record.thread, record.time);
                (earliest, latest) = (earliest.min(time), latest.max(time));
            })?;
        }
        Ok((earliest, latest))
    }

    fn revisit(
        &self,
        context: &ScanContext,
        slice: &Range<usize>,
        mut visit: impl FnMut(Record),
    ) -> Result<()> {
        self.header.decoder.walk(context.source.bytes(), slice.clone(), &mut |record: Record| {
            if record.action != Action::UNUSED {
                visit(record);
            }
            ControlFlow::Continue(())
        });
        context.source.consumed(slice.len());
        context.progress.check()
    }

    /// A thread that hangs writes no records, so a hang at the end shows only in the header's elapsed time.
    fn warn_of_idle_end(&mut self, context: &ScanContext) -> Result<()> {
        let elapsed =
            self.tables.elapsed().filter(|_| !self.has_cpu_clock() && !self.tables.has_overflowed());
        let Some(elapsed) = elapsed else { return Ok(()) };
        let idle = elapsed - self.extent.end;
        if idle >= LONG_IDLE_END || idle >= (LONG_IDLE_END / 4).max(elapsed / 2) {
            let calls = open_calls::describe(context, &self.header.decoder, &self.slices, &self.tables)?;
            self.warnings.note(format!(
                "tracing ran for {}, but no call began or ended in the last {}, which is not shown; {calls}",
                text::duration(elapsed),
                text::duration(idle)
            ));
        }
        Ok(())
    }

    fn warn_of_losses(&mut self, loss: Option<String>) {
        let is_cut = loss.is_some();
        loss.into_iter().for_each(|sentence| self.warnings.note(sentence));
        if self.tables.has_overflowed() {
            self.warnings.note(
                "the runtime's buffer filled up, so the later calls are missing; \
                 record again with a larger buffer, or streaming",
            );
        }
        if self.tables.has_summary || is_cut {
            return;
        }
        self.warnings.note(if self.header.is_streaming || self.header.version >= 4 {
            "the file has no closing summary, so the process may have died or still be running"
        } else {
            "this is only the binary half of a trace, so methods have no names; put NAME.key in front of it"
        });
    }
}
