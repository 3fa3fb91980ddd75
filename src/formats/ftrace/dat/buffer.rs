//! A CPU's buffer as a list of dated batches, and a cursor that reads across them.

use std::borrow::Cow;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::block::Block;
use super::header::{BufferPlace, Header};
use super::ring::{PageLayout, Record, Walk};
use crate::formats::ScanContext;
use crate::formats::kernel::bytes::ByteReader;
use crate::formats::kernel::event::Occupant;
use crate::model::{Error, Result, Warnings};

/// About the size of trace-cmd's own chunks.
const PAGES_A_BATCH: usize = 16;
/// The most that a chunk may unpack to. trace-cmd's have ten pages.
pub const LARGEST_BATCH: usize = 16 << 20;
const PAGE_SIZES: std::ops::RangeInclusive<usize> = 64..=LARGEST_BATCH / PAGES_A_BATCH;
/// A worker holds a chunk of every buffer at once.
const MAX_UNPACKED_AT_ONCE: usize = 1 << 30;
/// Real events pack to about a tenth.
const MAX_COMPRESSION: usize = 1000;

/// Whole pages of one buffer, at least one of them with an event.
pub struct Batch {
    pub block: Block,
    /// Of the first event.
    pub ticks: u64,
    /// Who it leaves on the CPU, if it changes that.
    pub handover: OnceLock<Option<Option<Occupant>>>,
}

pub struct Buffer {
    pub place: BufferPlace,
    pub layout: PageLayout,
    /// Not empty, and in order of time.
    pub batches: Vec<Batch>,
    /// Where in the first batch the first event is.
    pub first_offset: usize,
    /// Of the last event.
    pub last_ticks: u64,
    /// The number of its first batch among those of the whole file.
    pub first_batch: usize,
}

/// Those that have events.
pub fn find_buffers(
    context: &ScanContext,
    header: &Header,
    long: usize,
    warnings: &mut Warnings,
) -> Result<Vec<Buffer>> {
    let file = ByteReader { bytes: context.source.bytes(), at: 0, endian: header.endian };
    let (mut places, mut all_blocks) = (header.buffers.clone(), Vec::new());
    places.sort_by_key(|place| place.offset);
    let mut free = 0;
    for place in &places {
        if !PAGE_SIZES.contains(&place.page_size) || !place.page_size.is_multiple_of(4) {
            return Err(Error::Unsupported(format!(
                "a page size of {} bytes is not supported",
                place.page_size
            )));
        }
        let is_apart = place.offset >= free;
        let blocks =
            if is_apart { blocks(context, file.seek(place.offset), place, warnings) } else { Vec::new() };
        if !is_apart {
            warnings.at(place.offset as usize, "a CPU's data overlaps another's, and was skipped");
        }
        free = blocks.last().map_or(free, |block| block.range.end as u64);
        all_blocks.push(blocks);
    }
    refuse_bombs(&all_blocks, file.bytes.len())?;
    let (mut buffers, mut first_batch) = (Vec::new(), 0);
    for (place, blocks) in places.into_iter().zip(all_blocks) {
        let layout = PageLayout { endian: header.endian, long, size: place.page_size };
        let batches = date(context, blocks, layout, warnings)?;
        let Some(last) = batches.last() else { continue };
        let (pages, mut walk) = (last.block.read(file.bytes, LARGEST_BATCH)?, Walk::default());
        let last_ticks =
            std::iter::from_fn(|| walk.next(&pages, layout)).fold(last.ticks, |max, it| it.ticks.max(max));
        let first = Walk::default().next(&batches[0].block.read(file.bytes, LARGEST_BATCH)?, layout);
        let (count, first_offset) = (batches.len(), first.map_or(0, |record| record.offset));
        buffers.push(Buffer { place, layout, batches, first_offset, last_ticks, first_batch });
        first_batch += count;
    }
    Ok(buffers)
}

fn blocks(
    context: &ScanContext,
    mut input: ByteReader,
    place: &BufferPlace,
    warnings: &mut Warnings,
) -> Vec<Block> {
    let (mut blocks, is_whole);
    if let Some(codec) = place.codec {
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
        let (end, step) =
            (input.seek(place.offset.saturating_add(place.size)).at, PAGES_A_BATCH * place.page_size);
        blocks =
            (input.at..end).step_by(step).map(|start| Block::plain(start..end.min(start + step))).collect();
        is_whole = (end - input.at) as u64 == place.size;
    }
    if !is_whole {
        let end = blocks.last().map_or(input.at, |block| block.range.end);
        warnings.at(end, "a CPU's data is cut short, and its later events are missing");
    }
    blocks
}

fn refuse_bombs(buffers: &[Vec<Block>], file_size: usize) -> Result<()> {
    let size = |block: &Block| Some(block.unpacked_size()).filter(|&size| size <= LARGEST_BATCH).unwrap_or(0);
    let at_once: usize = buffers.iter().filter_map(|blocks| blocks.iter().map(size).max()).sum();
    let total: usize = buffers.iter().flatten().map(size).sum();
    if at_once > MAX_UNPACKED_AT_ONCE || total > LARGEST_BATCH + file_size.saturating_mul(MAX_COMPRESSION) {
        return Err(Error::LimitExceeded("the file unpacks to far more than any real trace does".into()));
    }
    Ok(())
}

fn date(
    context: &ScanContext,
    blocks: Vec<Block>,
    layout: PageLayout,
    warnings: &mut Warnings,
) -> Result<Vec<Batch>> {
    let first_ticks = |block: &Block| {
        context.progress.check()?;
        context.progress.advance(block.range.len() as u64);
        context.source.consumed(block.range.len());
        let Ok(pages) = block.read(context.source.bytes(), LARGEST_BATCH) else { return Ok((None, true)) };
        let mut walk = Walk::default();
        Ok((walk.next(&pages, layout).map(|record| record.ticks), walk.damage.is_some()))
    };
    let dates: Vec<_> = blocks.par_iter().with_min_len(16).map(first_ticks).collect::<Result<_>>()?;
    let mut batches = Vec::with_capacity(blocks.len());
    for (block, date) in blocks.into_iter().zip(dates) {
        match date {
            (Some(ticks), _) => batches.push(Batch { block, ticks, handover: OnceLock::new() }),
            (None, true) => warnings.at(block.range.start, "a run of pages is damaged, and was skipped"),
            (None, false) => {}
        }
    }
    // One wild time must not drag all later batches along.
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
pub struct Entry {
    pub record: Record,
    pub batch: usize,
}

/// Reads a buffer from the start of any batch, one entry ahead. Times are forced to run forward
/// and to stay within their batch's, so they are the same wherever the reading began.
pub struct Cursor<'a> {
    pub buffer: &'a Buffer,
    /// The entry that comes next.
    pub head: Option<Entry>,
    pub warnings: Warnings,
    file: &'a [u8],
    batch: usize,
    pages: Cow<'a, [u8]>,
    /// Those of the entry that was taken last, once the head has left them.
    earlier_pages: Cow<'a, [u8]>,
    walk: Walk,
    ticks: u64,
    latest: u64,
}

impl<'a> Cursor<'a> {
    pub fn new(file: &'a [u8], buffer: &'a Buffer, batch: usize) -> Self {
        let (head, warnings, pages, earlier_pages, walk) = Default::default();
        let mut cursor =
            Self { buffer, head, warnings, file, batch, pages, earlier_pages, walk, ticks: 0, latest: 0 };
        cursor.load(batch);
        cursor.head = cursor.read();
        cursor
    }

    /// Takes the head.
    #[inline(always)]
    pub fn take(&mut self) -> Option<Entry> {
        let entry = self.head.take()?;
        self.head = self.read();
        Some(entry)
    }

    /// Of the head, or of the entry that was taken last.
    #[inline(always)]
    pub fn payload(&self, entry: &Entry) -> &[u8] {
        let pages = if entry.batch == self.batch { &self.pages } else { &self.earlier_pages };
        pages.get(entry.record.payload.clone()).unwrap_or_default()
    }

    /// Where an entry lies in the file, or its chunk does.
    #[inline]
    pub fn offset(&self, batch: usize, within: usize) -> usize {
        let block = &self.buffer.batches[batch].block;
        block.range.start + if block.packing.is_none() { within } else { 0 }
    }

    #[inline(always)]
    fn read(&mut self) -> Option<Entry> {
        // The cold paths neither take nor return the record, so that it can stay in registers.
        let mut record = loop {
            match self.walk.next(&self.pages, self.buffer.layout) {
                Some(record) => break record,
                None => self.turn_batch()?,
            }
        };
        if self.walk.damage.is_some() || !(self.ticks..=self.latest).contains(&record.ticks) {
            record.ticks = self.mend(record.ticks, record.offset);
        }
        self.ticks = record.ticks;
        Some(Entry { record, batch: self.batch })
    }

    #[cold]
    fn turn_batch(&mut self) -> Option<()> {
        self.report_damage();
        (self.batch + 1 < self.buffer.batches.len()).then(|| self.load(self.batch + 1))
    }

    #[cold]
    fn mend(&mut self, ticks: u64, within: usize) -> u64 {
        self.report_damage();
        if !(self.ticks..=self.latest).contains(&ticks) {
            let offset = self.offset(self.batch, within);
            self.warnings.at(offset, "an event's time was out of order, and was moved to its neighbour's");
        }
        ticks.clamp(self.ticks, self.latest)
    }

    fn report_damage(&mut self) {
        if let Some(within) = self.walk.damage.take() {
            self.warnings.at(self.offset(self.batch, within), "a page is damaged, and its rest was skipped");
        }
    }

    fn load(&mut self, batch: usize) {
        let batches = &self.buffer.batches;
        // The scan has unpacked it before, so this fails only if the file has changed.
        let pages = batches[batch].block.read(self.file, LARGEST_BATCH).unwrap_or_default();
        self.earlier_pages = std::mem::replace(&mut self.pages, pages);
        (self.batch, self.walk, self.ticks) = (batch, Walk::default(), batches[batch].ticks);
        self.latest = batches.get(batch + 1).map_or(self.buffer.last_ticks, |next| next.ticks);
    }
}
