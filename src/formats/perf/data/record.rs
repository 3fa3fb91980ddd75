//! The records of perf.data, each decoded from its own bytes.

use rustc_hash::FxHashMap;

use super::attr::{Attr, HEADER_BYTES, Offsets};
use crate::formats::kernel::bytes::{Endian, until_nul};
use crate::formats::kernel::event::MAX_CPUS;
use crate::formats::perf::event::{Body, Event, NO_THREAD, Position, Sample};
use crate::model::NO_CPU;

/// The types of record. Those from 64 on are written by perf, the others by the kernel.
pub mod kind {
    pub const MMAP: u32 = 1;
    pub const LOST: u32 = 2;
    pub const COMM: u32 = 3;
    pub const EXIT: u32 = 4;
    pub const FORK: u32 = 7;
    pub const SAMPLE: u32 = 9;
    pub const MMAP2: u32 = 10;
    pub const LOST_SAMPLES: u32 = 13;
    pub const SWITCH: u32 = 14;
    pub const SWITCH_CPU_WIDE: u32 = 15;
    pub const DEFERRED_CHAIN: u32 = 22;
    pub const ATTR: u32 = 64;
    pub const TRACING_DATA: u32 = 66;
    pub const BUILD_ID: u32 = 67;
    pub const HARDWARE_TRACE: u32 = 71;
    pub const EVENT_UPDATE: u32 = 78;
    pub const FEATURE: u32 = 80;
    pub const ZSTD: u32 = 81;
    pub const ZSTD_PADDED: u32 = 83;
    /// The highest type that is accepted. It is far above any that exists, so that a newer perf's records are
    /// not taken for damage.
    pub const MAX: u32 = 255;

    pub fn is_known(kind: u32) -> bool {
        matches!(kind, MMAP..=DEFERRED_CHAIN | ATTR..=ZSTD_PADDED)
    }
}

/// The bits of a header's `misc`, which differ by the type of record.
mod misc {
    pub const SWITCH_OUT: u16 = 1 << 13;
    pub const PREEMPTED: u16 = 1 << 14;
    pub const EXEC: u16 = 1 << 13;
    pub const DATA_MAP: u16 = 1 << 13;
    pub const MAP_HAS_BUILD_ID: u16 = 1 << 14;
    pub const BUILD_ID_HAS_LENGTH: u16 = 1 << 15;
}

const BUILD_ID_BYTES: usize = 20;

/// One record of the file: its header's fields, and its undecoded bytes.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub kind: u32,
    pub misc: u16,
    /// The whole record, including its header.
    pub bytes: &'a [u8],
    pub offset: usize,
    /// Where the next one starts, after any data that follows this one.
    pub end: usize,
    endian: Endian,
}

/// A record that says what a task is called, or what it has mapped.
pub enum TaskRecord<'a> {
    Name { pid: u32, tid: u32, name: &'a [u8], is_exec: bool },
    Fork { pid: u32, tid: u32, parent_pid: u32, parent_tid: u32, shares_maps: bool },
    Map(MapRecord<'a>),
}

/// A file that a process mapped into memory, from an `MMAP` or `MMAP2` record.
pub struct MapRecord<'a> {
    pub pid: u32,
    pub start: u64,
    pub length: u64,
    pub file_offset: u64,
    pub path: &'a [u8],
    /// Empty if the record has none.
    pub build_id: &'a [u8],
    pub inode: Option<u64>,
}

impl<'a> Record<'a> {
    /// Reads the record at `offset`. Returns `None` if the header is invalid or the record is truncated.
    #[inline(always)]
    pub fn at(data: &'a [u8], offset: usize, endian: Endian) -> Option<Self> {
        let header = data.get(offset..)?.first_chunk::<HEADER_BYTES>()?;
        let (kind, size) = (endian.u32(header, 0)?, endian.number(header, 6, 2)? as usize);
        let is_aligned = size.is_multiple_of(8) || kind >= kind::ATTR;
        if !(1..=kind::MAX).contains(&kind) || size < HEADER_BYTES || !is_aligned {
            return None;
        }
        let (misc, end) = (endian.number(header, 4, 2)? as u16, offset + size);
        let record = Self { kind, misc, bytes: data.get(offset..end)?, offset, end, endian };
        let trailing_bytes = match kind {
            kind::TRACING_DATA => record.u32(8)?.into(),
            kind::HARDWARE_TRACE => record.u64(8)?,
            _ => return Some(record),
        };
        (trailing_bytes <= (data.len() - end) as u64)
            .then(|| Self { end: end + trailing_bytes as usize, ..record })
    }

    #[inline(always)]
    pub fn u32(&self, at: usize) -> Option<u32> {
        self.endian.u32(self.bytes, at)
    }

    #[inline(always)]
    pub fn u64(&self, at: usize) -> Option<u64> {
        self.endian.number(self.bytes, at, 8)
    }

    /// Reads the field at one of an attr's [`Offsets`]. An offset of zero means that it was not recorded.
    #[inline(always)]
    pub fn field(&self, at: usize) -> Option<u64> {
        if at == 0 { None } else { self.u64(at) }
    }

    /// The bytes of a call chain, which is a count at `at` followed by that many 8-byte addresses.
    #[inline(always)]
    pub fn addresses(&self, at: usize) -> Option<&'a [u8]> {
        self.bytes.get(at + 8..)?.get(..usize::try_from(self.u64(at)?).ok()?.checked_mul(8)?)
    }

    /// The compressed bytes of a zstd record.
    pub fn packed(&self) -> Option<&'a [u8]> {
        match self.kind {
            kind::ZSTD => Some(&self.bytes[HEADER_BYTES..]),
            kind::ZSTD_PADDED => self.bytes.get(16..)?.get(..usize::try_from(self.u64(8)?).ok()?),
            _ => None,
        }
    }

    /// Decodes a `COMM`, `FORK` or `MMAP` record. Returns `None` for other types, and for maps of data, which
    /// hold no code.
    pub fn task(&self) -> Option<TaskRecord<'a>> {
        let (pid, second_id) = (self.u32(8)?, self.u32(12)?);
        let is_exec = self.misc & misc::EXEC != 0;
        Some(match self.kind {
            kind::COMM => {
                TaskRecord::Name { pid, tid: second_id, name: until_nul(&self.bytes[16..]), is_exec }
            }
            // On a fork, the exec flag marks a task that was running before perf started. perf lists its maps
            // separately, so it inherits none.
            kind::FORK => TaskRecord::Fork {
                pid,
                parent_pid: second_id,
                tid: self.u32(16)?,
                parent_tid: self.u32(20)?,
                shares_maps: !is_exec,
            },
            kind::MMAP | kind::MMAP2 if self.misc & misc::DATA_MAP == 0 => TaskRecord::Map(self.map(pid)?),
            _ => return None,
        })
    }

    fn map(&self, pid: u32) -> Option<MapRecord<'a>> {
        let (path_at, build_id, inode) = match self.kind {
            kind::MMAP => (40, &[][..], None),
            _ if self.misc & misc::MAP_HAS_BUILD_ID == 0 => (72, &[][..], self.u64(48)),
            _ => (72, self.build_id_at(44, usize::from(*self.bytes.get(40)?))?, None),
        };
        let (start, length, file_offset) = (self.u64(16)?, self.u64(24)?, self.u64(32)?);
        let path = until_nul(self.bytes.get(path_at..)?);
        Some(MapRecord { pid, start, length, file_offset, path, build_id, inode })
    }

    fn build_id_at(&self, at: usize, length: usize) -> Option<&'a [u8]> {
        self.bytes.get(at..at + length.min(BUILD_ID_BYTES))
    }
}

/// The path and the build id in an entry of the table of build ids, which is laid out as a record.
pub fn build_id_entry(entry: &[u8], endian: Endian) -> Option<(&[u8], &[u8])> {
    let has_length = endian.number(entry, 4, 2)? as u16 & misc::BUILD_ID_HAS_LENGTH != 0;
    let length = if has_length { usize::from(*entry.get(32)?).min(BUILD_ID_BYTES) } else { BUILD_ID_BYTES };
    Some((until_nul(entry.get(36..)?), &entry[12..12 + length]))
}

/// The recorded events, whose attrs say how to decode the kernel's records.
#[derive(Default)]
pub struct Attrs {
    pub all: Vec<Attr>,
    /// The position in `all` for each id. The kernel gives an event an id for each CPU and each thread.
    pub by_id: FxHashMap<u64, u32>,
}

impl Attrs {
    /// The position in `all` of a record's attr.
    #[inline(always)]
    fn index_of(&self, record: &Record) -> Option<usize> {
        let [first, _, ..] = &self.all[..] else { return Some(0) };
        let id = match record.kind {
            kind::SAMPLE => record.field(first.sample.id),
            _ if first.trailer.id == 0 => None,
            _ => record.u64((record.bytes.len() + first.trailer.id).checked_sub(first.trailer.end)?),
        };
        // Records that perf synthesizes have the id zero.
        id.filter(|&id| id != 0).map_or(Some(0), |id| self.by_id.get(&id).map(|&index| index as usize))
    }

    /// Returns the position of a sample's attr (zero for other records), the offsets of the record's fields,
    /// and the bytes that they refer to: all of a sample, or the `sample_id` trailer of any other record.
    #[inline(always)]
    fn locate<'a>(&self, record: &Record<'a>) -> Option<(usize, &Offsets, Record<'a>)> {
        if record.kind == kind::SAMPLE {
            let index = self.index_of(record)?;
            let offsets = &self.all[index].sample;
            return (offsets.end <= record.bytes.len()).then_some((index, offsets, *record));
        }
        let offsets = &self.all[self.index_of(record).unwrap_or(0)].trailer;
        let bytes = &record.bytes[record.bytes.len().checked_sub(offsets.end)?..];
        Some((0, offsets, Record { bytes, ..*record }))
    }

    /// The time of one of the kernel's records. If samples have no times, the offset in the file is used
    /// instead.
    #[inline(always)]
    pub fn time(&self, record: &Record) -> Option<u64> {
        let (_, offsets, fields) = self.locate(record)?;
        Some(self.time_in(offsets, &fields))
    }

    #[inline(always)]
    fn time_in(&self, offsets: &Offsets, fields: &Record) -> u64 {
        let fallback = || if self.is_timed() { 0 } else { fields.offset as u64 };
        fields.field(offsets.time).unwrap_or_else(fallback)
    }

    pub fn is_timed(&self) -> bool {
        self.all.iter().any(|attr| attr.sample.time != 0)
    }

    /// Whether a record of this type becomes an [`Event`].
    #[inline(always)]
    pub fn is_event(kind: u32) -> bool {
        use kind::*;
        matches!(kind, SAMPLE | SWITCH | SWITCH_CPU_WIDE | FORK | EXIT | LOST)
    }

    /// Decodes a record. Returns `None` if it is not an event, or is too short for its fields.
    #[inline(always)]
    pub fn event<'a>(&self, record: &Record<'a>) -> Option<Event<'a>> {
        let (index, offsets, fields) = self.locate(record)?;
        let id_at = |skipped| fields.u32(offsets.tid + skipped).filter(|_| offsets.tid != 0);
        let (mut pid, mut tid) = (id_at(0), id_at(4).unwrap_or(NO_THREAD));
        let cpu = fields.u32(offsets.cpu).filter(|&cpu| offsets.cpu != 0 && cpu < MAX_CPUS.into());
        let body = match record.kind {
            kind::SAMPLE => Body::Sample(self.sample(index, record)?),
            kind::SWITCH | kind::SWITCH_CPU_WIDE if record.misc & misc::SWITCH_OUT == 0 => Body::SwitchIn,
            kind::SWITCH | kind::SWITCH_CPU_WIDE => {
                Body::SwitchOut { preempted: record.misc & misc::PREEMPTED != 0 }
            }
            kind::FORK => {
                (pid, tid) = (record.u32(12), record.u32(20)?);
                Body::Fork { child: record.u32(16)? }
            }
            kind::EXIT => {
                (pid, tid) = (record.u32(8), record.u32(16)?);
                Body::Exit
            }
            kind::LOST => Body::Lost { count: record.u64(16)? },
            _ => return None,
        };
        let at = Position { time: self.time_in(offsets, &fields), offset: record.offset };
        Some(Event { at, pid, tid, cpu: cpu.map_or(NO_CPU, |cpu| cpu as u16), body })
    }

    #[inline(always)]
    fn sample<'a>(&self, type_index: usize, record: &Record<'a>) -> Option<Sample<'a>> {
        let attr = &self.all[type_index];
        let period = record.field(attr.sample.period).unwrap_or(attr.period);
        let (mut at, mut chain, mut payload) = (attr.sample.end, &[][..], &[][..]);
        if let Some(sizes) = attr.counters {
            let count = if sizes.each == 0 { 0 } else { u16::try_from(record.u64(at)?).ok()? };
            at += sizes.fixed + sizes.each * usize::from(count);
        }
        if attr.has_chain {
            chain = record.addresses(at)?;
            at += 8 + chain.len();
        }
        if attr.has_payload {
            payload = record.bytes.get(at + 4..)?.get(..record.u32(at)? as usize)?;
        }
        Some(Sample { type_index, period, chain, payload })
    }
}
