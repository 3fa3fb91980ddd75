//! A CPU's buffer as a list of dated batches, and a cursor that reads across them.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::block::Block;
use super::header::{BufferLocation, Header};
use super::ring::{PageCursor, PageLayout, Record};
use crate::formats::ScanContext;
use crate::formats::kernel::bytes::ByteReader;
use crate::formats::kernel::event::RunningTask;
use crate::model::{CompactSort, Error, Result, Warnings, parallel};

/// About the size of trace-cmd's own chunks.
const PAGES_PER_BATCH: usize = 16;
/// A larger file gets larger batches, since each batch costs memory and one read in the scan.
const MAX_BATCHES: usize = 1 << 16;
/// A job of the scan dates this many batches, so it has at most this many reads from the disk pending.
const BATCHES_PER_JOB: usize = 64;
/// The most that a chunk may unpack to. trace-cmd's have ten pages.
pub const MAX_BATCH_BYTES: usize = 16 << 20;
const PAGE_SIZES: std::ops::RangeInclusive<usize> = 64..=MAX_BATCH_BYTES / PAGES_PER_BATCH;
/// A worker holds a chunk of every buffer at once.
const MAX_UNPACKED_AT_ONCE: usize = 1 << 30;
/// Real events pack to about a tenth.
const MAX_COMPRESSION: usize = 1000;

/// Whole pages of one buffer, at least one of them with an event.
pub struct Batch {
    pub block: Block,
    /// The time of its first event.
    pub ticks: u64,
    /// Who is on the CPU after it, once a replay has needed that. The outer `None` means no change.
    pub running_after: OnceLock<Option<Option<RunningTask>>>,
}

/// The events of one CPU in one instance.
pub struct Buffer {
    pub location: BufferLocation,
    pub layout: PageLayout,
    /// There is at least one, and they are in order of time.
    pub batches: Vec<Batch>,
    /// Where in the first batch the first event is.
    pub first_offset: usize,
    /// The time of its last event.
    pub last_ticks: u64,
    /// The number of its first batch among those of the whole file.
    pub first_batch: usize,
}

/// Finds and dates the batches of every buffer, and returns the buffers that have events.
pub fn find_buffers(
    context: &ScanContext,
    header: &Header,
    long: usize,
    warnings: &mut Warnings,
) -> Result<Vec<Buffer>> {
    let file = ByteReader { bytes: context.source.bytes(), at: 0, endian: header.endian };
    let (mut locations, mut all_blocks) = (header.buffers.clone(), Vec::new());
    locations.compact_sort_by_key(|location| location.offset);
    let mut previous_end = 0;
    for location in &locations {
        if !PAGE_SIZES.contains(&location.page_size) || !location.page_size.is_multiple_of(4) {
            return Err(Error::Unsupported(format!(
                "a page size of {} bytes is not supported",
                location.page_size
            )));
        }
        let is_separate = location.offset >= previous_end;
        let blocks = if is_separate {
            blocks(context, file.seek(location.offset), location, warnings)
        } else {
            Vec::new()
        };
        if !is_separate {
            warnings.at(location.offset as usize, "a CPU's data overlaps another's, and was skipped");
        }
        previous_end = blocks.last().map_or(previous_end, |block| block.range.end as u64);
        all_blocks.push(blocks);
    }
    check_unpacked_size(&all_blocks, file.bytes.len())?;
    let (mut buffers, mut first_batch) = (Vec::new(), 0);
    for (location, blocks) in locations.into_iter().zip(all_blocks) {
        let layout = PageLayout { endian: header.endian, long, size: location.page_size };
        let batches = date_batches(context, blocks, layout, warnings)?;
        let Some(last) = batches.last() else { continue };
        let (pages, mut page_cursor) = (last.block.read(file.bytes, MAX_BATCH_BYTES)?, PageCursor::default());
        let last_ticks = std::iter::from_fn(|| page_cursor.next(&pages, layout))
            .fold(last.ticks, |max, it| it.ticks.max(max));
        let first = PageCursor::default().next(&batches[0].block.read(file.bytes, MAX_BATCH_BYTES)?, layout);
        let (count, first_offset) = (batches.len(), first.map_or(0, |record| record.offset));
        buffers.push(Buffer { location, layout, batches, first_offset, last_ticks, first_batch });
        first_batch += count;
    }
    Ok(buffers)
}

fn blocks(
    context: &ScanContext,
    mut input: ByteReader,
    location: &BufferLocation,
    warnings: &mut Warnings,
) -> Vec<Block> {
    let (mut blocks, is_whole);
    if let Some(codec) = location.codec {
        blocks = Vec::new();
        let count = input.number(4);
        let next = |_| {
            let chunk = input.packed(codec).ok().filter(|chunk| !chunk.range.is_empty());
            chunk
                .inspect(|chunk| context.source.consumed(chunk.range.len()))
                .map(|chunk| blocks.push(chunk))
                .is_some()
        };
        is_whole = count.is_ok_and(|count| (0..count).all(next));
    } else {
        let end = input.seek(location.offset.saturating_add(location.size)).at;
        let pages = (input.bytes.len() / MAX_BATCHES).min(MAX_BATCH_BYTES) / location.page_size;
        let step = pages.max(PAGES_PER_BATCH) * location.page_size;
        blocks =
            (input.at..end).step_by(step).map(|start| Block::plain(start..end.min(start + step))).collect();
        is_whole = (end - input.at) as u64 == location.size;
    }
    if !is_whole {
        let end = blocks.last().map_or(input.at, |block| block.range.end);
        warnings.at(end, "a CPU's data is cut short, and its later events are missing");
    }
    blocks
}

fn check_unpacked_size(buffers: &[Vec<Block>], file_size: usize) -> Result<()> {
    let size =
        |block: &Block| Some(block.unpacked_size()).filter(|&size| size <= MAX_BATCH_BYTES).unwrap_or(0);
    let at_once: usize = buffers.iter().filter_map(|blocks| blocks.iter().map(size).max()).sum();
    let total: usize = buffers.iter().flatten().map(size).sum();
    if at_once > MAX_UNPACKED_AT_ONCE || total > MAX_BATCH_BYTES + file_size.saturating_mul(MAX_COMPRESSION) {
        return Err(Error::LimitExceeded("the file unpacks to far more than any real trace does".into()));
    }
    Ok(())
}

fn date_batches(
    context: &ScanContext,
    blocks: Vec<Block>,
    layout: PageLayout,
    warnings: &mut Warnings,
) -> Result<Vec<Batch>> {
    let first_ticks = |block: &Block| {
        context.progress.advance(block.range.len() as u64);
        context.source.consumed(block.range.len());
        let Ok(pages) = block.read(context.source.bytes(), MAX_BATCH_BYTES) else { return (None, true) };
        let mut page_cursor = PageCursor::default();
        (page_cursor.next(&pages, layout).map(|record| record.ticks), page_cursor.damage.is_some())
    };
    let date_all = |blocks: &[Block]| {
        context.progress.check()?;
        let starts = blocks.iter().filter(|block| block.packing.is_none()).map(|block| block.range.start);
        Ok(context
            .source
            .read_sparsely(&Vec::from_iter(starts), || Vec::from_iter(blocks.iter().map(first_ticks))))
    };
    let dates = parallel::try_map(blocks.chunks(BATCHES_PER_JOB), date_all)?.into_iter().flatten();
    let mut batches = Vec::with_capacity(blocks.len());
    for (block, date) in blocks.into_iter().zip(dates) {
        match date {
            (Some(ticks), _) => batches.push(Batch { block, ticks, running_after: OnceLock::new() }),
            (None, true) => warnings.at(block.range.start, "a run of pages is damaged, and was skipped"),
            (None, false) => {}
        }
    }
    // One damaged time must not move all later batches.
    let mut earliest = 0;
    for position in 0..batches.len() {
        let next = batches.get(position + 1).map(|batch| batch.ticks).filter(|&next| next >= earliest);
        earliest = batches[position].ticks.clamp(earliest, next.unwrap_or(u64::MAX));
        batches[position].ticks = earliest;
    }
    Ok(batches)
}

/// A record, and its batch's position in the buffer.
#[derive(Clone, Debug)]
pub struct BatchRecord {
    pub record: Record,
    pub batch: usize,
}

/// Reads a buffer from the start of any batch, one entry ahead. Times are forced to run forward
/// and to stay within their batch's, so they are the same wherever the reading began.
pub struct BufferCursor<'a> {
    pub buffer: &'a Buffer,
    /// The entry that comes next.
    pub head: Option<BatchRecord>,
    pub warnings: Warnings,
    file: &'a [u8],
    batch: usize,
    pages: Cow<'a, [u8]>,
    /// The previous batch's pages, which the entry that was taken last may lie in.
    earlier_pages: Cow<'a, [u8]>,
    page_cursor: PageCursor,
    ticks: u64,
    /// The latest time that an entry of this batch may have.
    latest: u64,
}

impl<'a> BufferCursor<'a> {
    pub fn new(file: &'a [u8], buffer: &'a Buffer, batch: usize) -> Self {
        let (head, warnings, pages, earlier_pages, page_cursor) = Default::default();
        let mut cursor = Self {
            buffer,
            head,
            warnings,
            file,
            batch,
            pages,
            earlier_pages,
            page_cursor,
            ticks: 0,
            latest: 0,
        };
        cursor.load(batch);
        cursor.head = cursor.read();
        cursor
    }

    /// Returns the head, and reads the next entry in its place.
    #[inline(always)]
    pub fn take(&mut self) -> Option<BatchRecord> {
        let entry = self.head.take()?;
        self.head = self.read();
        Some(entry)
    }

    /// The payload of the head, or of the entry that was taken last.
    #[inline(always)]
    pub fn payload(&self, entry: &BatchRecord) -> &[u8] {
        let pages = if entry.batch == self.batch { &self.pages } else { &self.earlier_pages };
        pages.get(entry.record.payload.clone()).unwrap_or_default()
    }

    /// The offset in the file of a record, or of its chunk if that is compressed.
    #[inline]
    pub fn offset(&self, batch: usize, within: usize) -> usize {
        let block = &self.buffer.batches[batch].block;
        block.range.start + if block.packing.is_none() { within } else { 0 }
    }

    #[inline(always)]
    fn read(&mut self) -> Option<BatchRecord> {
        // The cold paths neither take nor return the record, so that it can stay in registers.
        let mut record = loop {
            match self.page_cursor.next(&self.pages, self.buffer.layout) {
                Some(record) => break record,
                None => self.enter_next_batch()?,
            }
        };
        if self.page_cursor.damage.is_some() || !(self.ticks..=self.latest).contains(&record.ticks) {
            record.ticks = self.clamp_ticks(record.ticks, record.offset);
        }
        self.ticks = record.ticks;
        Some(BatchRecord { record, batch: self.batch })
    }

    #[cold]
    fn enter_next_batch(&mut self) -> Option<()> {
        self.report_damage();
        (self.batch + 1 < self.buffer.batches.len()).then(|| self.load(self.batch + 1))
    }

    #[cold]
    fn clamp_ticks(&mut self, ticks: u64, within: usize) -> u64 {
        self.report_damage();
        if !(self.ticks..=self.latest).contains(&ticks) {
            let offset = self.offset(self.batch, within);
            self.warnings.at(offset, "an event's time was out of order, and was moved to its neighbour's");
        }
        ticks.clamp(self.ticks, self.latest)
    }

    fn report_damage(&mut self) {
        if let Some(within) = self.page_cursor.damage.take() {
            self.warnings.at(self.offset(self.batch, within), "a page is damaged, and its rest was skipped");
        }
    }

    fn load(&mut self, batch: usize) {
        let batches = &self.buffer.batches;
        // The scan has unpacked it before, so this fails only if the file has changed.
        let pages = batches[batch].block.read(self.file, MAX_BATCH_BYTES).unwrap_or_default();
        self.earlier_pages = std::mem::replace(&mut self.pages, pages);
        (self.batch, self.page_cursor, self.ticks) = (batch, PageCursor::default(), batches[batch].ticks);
        self.latest = batches.get(batch + 1).map_or(self.buffer.last_ticks, |next| next.ticks);
    }
}
