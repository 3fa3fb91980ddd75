//! The pages of the kernel's ring buffer, and the records in them.

use std::ops::Range;

use super::header::{Header, Table};
use crate::formats::kernel::bytes::{ByteReader, Endian};
use crate::formats::kernel::format::FieldFormat;
use crate::formats::kernel::payload::Common;
use crate::model::{Error, Result};
use crate::source::prefetch_ahead;

const LENGTH_BITS: u64 = (1 << 27) - 1;
const LOST_EVENTS: u64 = 1 << 31;
const LOST_COUNT_STORED: u64 = 1 << 30;
const DELTA_BITS: u32 = 27;
/// The type, the flags, the preemption count and the pid.
const COMMON_BYTES: usize = 8;

const PADDING: u32 = 29;
const TIME_EXTEND: u32 = 30;
const TIME_STAMP: u32 = 31;

/// How to read the pages of one buffer.
#[derive(Clone, Copy, Debug)]
pub struct PageLayout {
    pub endian: Endian,
    /// The size of the kernel's `long`, which need not be the recorder's.
    pub long: usize,
    pub size: usize,
}

/// Reads the size of a kernel's `long` from its description of a page's header.
pub fn kernel_long(file: &[u8], header: &Header) -> Result<usize> {
    let table = header.table(file, Table::PageHeader)?;
    let mut input = ByteReader { bytes: &table, at: 0, endian: header.endian };
    let text = input.string().and_then(|_| input.blob(8)).map_or(&[][..], |range| &table[range]);
    let text = String::from_utf8_lossy(text);
    let commit = text.lines().filter_map(FieldFormat::parse).find(|field| field.name == "commit");
    let refusal = "the file does not describe its pages: it is damaged, or from a kernel before 2.6.31";
    commit
        .map(|field| field.location.size)
        .filter(|size| matches!(size, 4 | 8))
        .ok_or(Error::Unsupported(refusal.into()))
}

/// An event in a run of pages.
#[derive(Clone, Debug)]
pub struct Record {
    pub ticks: u64,
    /// The offset of its header.
    pub offset: usize,
    /// It holds at least the common fields.
    pub payload: Range<usize>,
    pub common: Common,
    /// How many events were lost just before it: zero for an unknown number.
    pub lost: Option<u64>,
}

/// A position in a run of pages. It does not borrow them, so that it can live beside unpacked ones.
#[derive(Clone, Debug, Default)]
pub struct PageCursor {
    at: usize,
    data_end: usize,
    next_page: usize,
    ticks: u64,
    lost: Option<u64>,
    /// Where a page was last found damaged. Its rest is skipped.
    pub damage: Option<usize>,
}

impl PageCursor {
    #[inline(always)]
    pub fn next(&mut self, pages: &[u8], layout: PageLayout) -> Option<Record> {
        loop {
            while self.at >= self.data_end {
                self.enter_next_page(pages, layout)?;
            }
            let (offset, data) = (self.at, &pages[..self.data_end]);
            prefetch_ahead(pages, offset);
            match self.step(data, layout.endian) {
                Some(Some(payload)) => {
                    let common =
                        Common::of(data[payload.start..].first_chunk::<COMMON_BYTES>()?, layout.endian);
                    return Some(Record {
                        ticks: self.ticks,
                        offset,
                        payload,
                        common,
                        lost: self.lost.take(),
                    });
                }
                Some(None) => {}
                None => (self.damage, self.at) = (Some(offset), self.data_end),
            }
        }
    }

    /// Passes one record, and returns its payload if it is an event. `None` is damage.
    #[inline(always)]
    fn step(&mut self, data: &[u8], endian: Endian) -> Option<Option<Range<usize>>> {
        let (kind, delta) = split(endian.u32(data, self.at)?, endian);
        if kind == PADDING && delta == 0 {
            self.at = data.len();
            return Some(None);
        }
        let payload = payload_at(data, self.at, endian);
        if kind < PADDING {
            self.ticks = self.ticks.wrapping_add(delta);
            self.at = payload.as_ref()?.end.next_multiple_of(4);
            return Some(payload);
        }
        let word = u64::from(endian.u32(data, self.at + 4)?);
        let (ticks, length) = match kind {
            TIME_EXTEND => (self.ticks.wrapping_add((word << DELTA_BITS) + delta), 4),
            TIME_STAMP => (self.ticks & (u64::MAX << 59) | word << DELTA_BITS | delta, 4),
            _ => (self.ticks.wrapping_add(delta), word as usize),
        };
        (self.ticks, self.at) = (ticks, (self.at + 4).saturating_add(length));
        (self.at <= data.len()).then_some(None)
    }

    #[cold]
    #[inline(never)]
    fn enter_next_page(&mut self, pages: &[u8], layout: PageLayout) -> Option<()> {
        let PageLayout { endian, long, size } = layout;
        let start = self.next_page;
        let (ticks, commit) = (endian.number(pages, start, 8)?, endian.number(pages, start + 8, long)?);
        (self.ticks, self.at, self.next_page) = (ticks, start + 8 + long, start + size);
        self.data_end = self.at + (commit & LENGTH_BITS) as usize;
        if self.data_end > self.next_page {
            (self.damage, self.data_end) = (Some(start), self.at);
            return Some(());
        }
        if commit & LOST_EVENTS != 0 {
            let count = endian.number(pages, self.data_end, long).filter(|_| commit & LOST_COUNT_STORED != 0);
            self.lost = Some(self.lost.unwrap_or(0).saturating_add(count.unwrap_or(0)));
        }
        self.data_end = self.data_end.min(pages.len());
        Some(())
    }
}

/// The payload of the event whose header is at `offset`.
#[inline(always)]
pub fn payload_at(data: &[u8], offset: usize, endian: Endian) -> Option<Range<usize>> {
    let payload = match split(endian.u32(data, offset)?, endian).0 {
        0 => offset + 8..(offset + 4).checked_add(endian.u32(data, offset + 4)? as usize)?,
        words @ ..PADDING => offset + 4..offset + 4 + 4 * words as usize,
        _ => return None,
    };
    (payload.start + COMMON_BYTES <= payload.end && payload.end <= data.len()).then_some(payload)
}

/// Splits a record's header into its type and its time delta.
#[inline(always)]
fn split(word: u32, endian: Endian) -> (u32, u64) {
    match endian {
        Endian::Little => (word & 31, u64::from(word >> 5)),
        Endian::Big => {
            std::hint::cold_path();
            (word >> DELTA_BITS, u64::from(word) & LENGTH_BITS)
        }
    }
}
