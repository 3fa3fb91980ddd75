//! The one pass over all records of perf.data, in parallel.

use std::ops::Range;

use super::header::Header;
use super::record::{Attrs, Record, kind};
use super::unpack::Records;
use crate::formats::ScanContext;
use crate::formats::kernel::payload::Common;
use crate::formats::perf::event::{Body, Position};
use crate::formats::perf::slices::batch_bytes;
use crate::formats::perf::survey::Survey;
use crate::formats::split::parse_chunks;
use crate::model::Result;

const CHUNK_BYTES: usize = 1 << 20;
/// So many records in a row make it likely that a guess is a boundary.
const CONFIRMING_RECORDS: usize = 4;

/// No clock reads zero, or over a century. One such time would stretch the trace until nothing shows.
const POSSIBLE_TIMES: Range<u64> = 1..1 << 62;

const DAMAGED: &str = "a record is cut or damaged, and what follows was skipped up to the next whole one";
const UNREADABLE: &str = "a record is too short, or has an impossible time or event id, and was skipped";

/// What the records of a chunk, or of the whole file, hold.
#[derive(Default)]
pub struct Contents {
    pub survey: Survey,
    /// The records that name a task, fork one or map a file.
    pub tasks: Vec<Position>,
    /// The offsets of the records that give a file's build id.
    pub build_ids: Vec<usize>,
    /// The user parts of call chains that the kernel wrote later: each one's cookie and its offset.
    pub deferred_chains: Vec<(u64, usize)>,
    /// Samples that the hardware dropped. Newer versions of perf also repeat the buffers' losses so.
    pub lost_samples: u64,
    pub has_hardware_trace: bool,
    pub is_packed: bool,
}

impl Contents {
    pub fn scan(records: &Records, header: &Header, context: &ScanContext) -> Result<Self> {
        let scanner = Scanner {
            bytes: records.bytes(),
            header,
            batch_bytes: batch_bytes(records.range.len(), context.slice_bytes),
        };
        let chunk_bytes = CHUNK_BYTES.min(context.slice_bytes.unwrap_or(CHUNK_BYTES)).next_multiple_of(8);
        let (mut all, mut within_limits) = (Self::default(), Ok(()));
        let guess = |chunk| scanner.find_boundary(chunk, 8);
        parse_chunks(
            context,
            records.range.clone(),
            chunk_bytes,
            guess,
            |chunk| scanner.scan(chunk),
            |chunk| {
                if within_limits.is_ok() {
                    all.absorb(chunk, context.memory);
                    within_limits = all.survey.check(all.tasks.len() + all.build_ids.len(), &context.limits);
                }
            },
        )?;
        within_limits.map(|()| all)
    }

    fn absorb(&mut self, later: Self, memory: usize) {
        self.survey.absorb(later.survey);
        self.tasks.extend(later.tasks);
        self.build_ids.extend(later.build_ids);
        if size_of_val(&self.deferred_chains[..]) < memory / 4 {
            self.deferred_chains.extend(later.deferred_chains);
        } else if let Some(&(_, offset)) = later.deferred_chains.first() {
            let cause = "late samples lack their user frames, which a larger --memory would have room for";
            self.survey.warnings.at(offset, cause);
        }
        self.lost_samples = self.lost_samples.saturating_add(later.lost_samples);
        self.has_hardware_trace |= later.has_hardware_trace;
        self.is_packed |= later.is_packed;
    }
}

struct Scanner<'a> {
    bytes: &'a [u8],
    header: &'a Header,
    batch_bytes: usize,
}

impl Scanner<'_> {
    /// Returns where it stopped, which is at or past the end of `chunk`.
    fn scan(&self, chunk: Range<usize>) -> (Contents, usize) {
        let mut found = Contents { survey: Survey::new(self.batch_bytes), ..Contents::default() };
        let mut offset = chunk.start;
        while offset < chunk.end {
            offset = match Record::at(self.bytes, offset, self.header.endian) {
                Some(record) => {
                    if self.take(&record, &mut found).is_none() {
                        found.survey.skip_damage(offset, UNREADABLE);
                    }
                    record.end
                }
                None => {
                    found.survey.skip_damage(offset, DAMAGED);
                    self.find_boundary(offset + 1..chunk.end, 1).unwrap_or(chunk.end)
                }
            };
        }
        (found, offset)
    }

    #[inline(always)]
    fn take(&self, record: &Record, found: &mut Contents) -> Option<()> {
        let attrs = &self.header.attrs;
        if Attrs::is_event(record.kind) {
            let event = attrs.event(record)?;
            if event.body.is_counted() && !POSSIBLE_TIMES.contains(&event.at.time) {
                return None;
            }
            found.survey.add(&event, record.end);
            if let Body::Sample(sample) = event.body
                && attrs.all[sample.type_index].tracepoint().is_some()
                && !sample.payload.is_empty()
            {
                found.survey.add_kernel_id(event.tid, Common::of(sample.payload, self.header.endian).pid);
            }
        }
        match record.kind {
            kind::COMM | kind::FORK | kind::MMAP | kind::MMAP2 if record.task().is_some() => {
                found.tasks.push(Position { time: attrs.time(record)?, offset: record.offset });
            }
            kind::BUILD_ID => found.build_ids.push(record.offset),
            kind::DEFERRED_CHAIN => found.deferred_chains.push((record.u64(8)?, record.offset)),
            kind::LOST_SAMPLES => found.lost_samples = found.lost_samples.saturating_add(record.u64(8)?),
            kind::HARDWARE_TRACE => found.has_hardware_trace = true,
            kind::ZSTD | kind::ZSTD_PADDED => found.is_packed = true,
            _ => {}
        }
        Some(())
    }

    fn find_boundary(&self, within: Range<usize>, step: usize) -> Option<usize> {
        let after = |offset: usize, _| match Record::at(self.bytes, offset, self.header.endian) {
            _ if offset == self.bytes.len() => Some(offset),
            Some(record) if Attrs::is_event(record.kind) => {
                self.header.attrs.event(&record).map(|_| record.end)
            }
            Some(record) => kind::is_known(record.kind).then_some(record.end),
            None => None,
        };
        within.step_by(step).find(|&offset| (0..CONFIRMING_RECORDS).try_fold(offset, after).is_some())
    }
}
