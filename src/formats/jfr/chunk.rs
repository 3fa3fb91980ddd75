//! Chunk headers, and the records inside a chunk.

use std::ops::Range;

use memchr::memmem;

use super::cursor::Cursor;
use crate::model::{Error, Nanos, Result, TimeRange, Warnings};
use crate::source::prefetch_ahead;

pub const MAGIC: &[u8] = b"FLR\0";
pub const DAY: Nanos = 86_400_000_000_000;
const HEADER_BYTES: usize = 68;
/// Two headers whose clocks differ by a second are of different JVMs, or the time of day was set.
const MAX_DRIFT: u64 = 1_000_000_000;
/// The type ids of the two kinds of record that are no events.
pub const METADATA: u64 = 0;
pub const CHECKPOINT: u64 = 1;

#[derive(Clone, Debug)]
pub struct Header {
    pub version: (u16, u16),
    /// Where the chunk's records lie, as far as the file has them.
    pub records: Range<usize>,
    /// Where its last metadata record is, if the file reaches that far.
    pub metadata: Option<usize>,
    /// The time of day at which it starts, and how long it lasts.
    pub start: Nanos,
    pub duration: Nanos,
    /// Its time, with a day added at each end.
    pub plausible_times: TimeRange,
    start_ticks: u64,
    nanos_per_tick: f64,
    is_finished: bool,
    is_cut: bool,
}

impl Header {
    pub fn parse(file: &[u8], offset: usize) -> Option<Self> {
        let mut cursor = Cursor { bytes: file.get(offset..offset + HEADER_BYTES)?, at: 0 };
        cursor.take(MAGIC.len()).filter(|magic| *magic == MAGIC)?;
        let version = (u16::from_be_bytes(cursor.array()?), u16::from_be_bytes(cursor.array()?));
        let mut numbers = [0; 7];
        for number in &mut numbers {
            *number = u64::from_be_bytes(cursor.array()?);
        }
        let [size, _, metadata, start, duration, start_ticks, rate] = numbers;
        let end = offset.saturating_add(usize::try_from(size).ok()?.max(HEADER_BYTES));
        let records = offset + HEADER_BYTES..end.min(file.len());
        let is_sound = (1..=2).contains(&version.0) && rate > 0 && (start | duration) < 1 << 62;
        is_sound.then_some(Self {
            version,
            metadata: offset.checked_add(metadata as usize).filter(|metadata| records.contains(metadata)),
            records,
            start: start as Nanos,
            duration: duration as Nanos,
            plausible_times: TimeRange::new(start as Nanos, start.wrapping_add(duration) as Nanos)
                .padded(DAY),
            start_ticks,
            nanos_per_tick: 1e9 / rate as f64,
            is_finished: cursor.byte()? == 0,
            is_cut: end > file.len(),
        })
    }

    /// Whether it starts where `earlier` ends, as the next chunk of a recording does.
    pub fn follows(&self, earlier: &Self) -> bool {
        self.start.abs_diff(earlier.start + earlier.duration) < MAX_DRIFT
    }

    /// The chunks of one JVM count the same ticks, but each header reads the time of day anew, some
    /// milliseconds off. Going by the earlier one keeps events in order from chunk to chunk.
    fn on_clock_of(self, earlier: &Self) -> Self {
        let start = earlier.time(self.start_ticks);
        let is_same_clock =
            self.nanos_per_tick == earlier.nanos_per_tick && start.abs_diff(self.start) < MAX_DRIFT;
        if is_same_clock { Self { start, ..self } } else { self }
    }

    /// The time of day of a moment in ticks.
    #[inline]
    pub fn time(&self, ticks: u64) -> Nanos {
        self.start.saturating_add(self.length(ticks.wrapping_sub(self.start_ticks)))
    }

    #[inline]
    pub fn length(&self, ticks: u64) -> Nanos {
        (ticks as i64 as f64 * self.nanos_per_tick) as Nanos
    }
}

/// Hops from header to header.
pub fn headers(file: &[u8], warnings: &mut Warnings) -> Result<Vec<Header>> {
    if file.starts_with(b"FLR\0\0\0") {
        let refusal =
            "this recording is in the format of Oracle's JDK 7 and 8; open it with JDK Mission Control";
        return Err(Error::Unsupported(refusal.into()));
    }
    let first =
        Header::parse(file, 0).ok_or(Error::malformed("the JFR header is damaged or cut short", 0))?;
    let mut headers = vec![first];
    while let Some(last) = headers.last() {
        let (start, end) = (last.records.start - HEADER_BYTES, last.records.end);
        let next = memmem::find_iter(&file[end..], MAGIC).find_map(|at| Header::parse(file, end + at));
        let next_start = next.as_ref().map_or(file.len(), |next| next.records.start - HEADER_BYTES);
        if last.is_cut {
            warnings.at(
                start,
                "a chunk is cut short, so its last events, and some names and stacks, are missing",
            );
        } else if !last.is_finished {
            warnings.at(start, "a chunk was still being written, and ends at the JVM's last flush");
        } else if next_start > end {
            warnings.at(end, "what follows a chunk is no chunk, and was skipped");
        }
        let Some(next) = next else { break };
        headers.push(next.on_clock_of(last));
    }
    Ok(headers)
}

/// An event, the metadata or a checkpoint.
pub struct Record<'a> {
    pub offset: usize,
    pub type_id: u64,
    /// At the first field. Its bytes end with the record.
    pub body: Cursor<'a>,
}

impl<'a> Record<'a> {
    /// `None` if it does not lie whole within `bytes`.
    #[inline(always)]
    pub fn at(bytes: &'a [u8], offset: usize) -> Option<Self> {
        let mut body = Cursor { bytes, at: offset };
        let size = usize::try_from(body.number()?).ok()?;
        body.bytes = bytes.get(..offset.checked_add(size)?)?;
        Some(Self { offset, type_id: body.number()?, body })
    }

    #[inline]
    pub fn end(&self) -> usize {
        self.body.bytes.len()
    }
}

/// The records in `range`, up to the first that is damaged.
#[inline]
pub fn records(file: &[u8], range: Range<usize>) -> Records<'_> {
    Records { bytes: &file[..range.end], at: range.start }
}

pub struct Records<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Record<'a>> {
        prefetch_ahead(self.bytes, self.at);
        let record = Record::at(self.bytes, self.at)?;
        self.at = record.end();
        Some(record)
    }
}
