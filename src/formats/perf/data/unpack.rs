//! Makes one plain run of records out of zstd records, and out of the parts of a `--threads` folder.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

use super::record::Record;
use crate::formats::kernel::bytes::Endian;
use crate::formats::unpack;
use crate::model::{Progress, Result, Warnings};
use crate::source::Source;

/// Room for the start of a record that the last step left unfinished, and for as much again.
const STEP_BYTES: usize = 256 << 10;
/// perf writes one part for each thread that it records with, so at most one for each CPU.
const MAX_PARTS: usize = 512;

/// A run of records.
pub struct Records {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

impl Records {
    /// The records, at their own offsets.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.source.bytes()[..self.range.end]
    }

    /// The parts `data.0`, `data.1` and so on that lie beside `file`.
    pub fn parts_beside(file: &Path) -> Vec<Self> {
        let paths = (0..MAX_PARTS).map(|number| file.with_file_name(format!("data.{number}")));
        let parts = paths.take_while(|path| path.exists()).filter_map(|path| Source::map_regular(&path).ok());
        parts.map(Self::all_of).collect()
    }

    /// Copies the records of all `parts` to a temporary file, unpacked.
    pub fn unpack(
        parts: &[Self],
        endian: Endian,
        progress: &Progress,
        warnings: &mut Warnings,
    ) -> Result<Self> {
        let mut unpacker = Unpacker::new(parts, endian, progress);
        let stored_bytes = parts.iter().map(|part| part.range.len()).sum();
        progress.restart(stored_bytes as u64);
        let source = unpack::stream(&mut unpacker, stored_bytes, warnings);
        progress.check()?;
        warnings.merge(unpacker.warnings);
        Ok(Self::all_of(source?.copied_from(parts[0].range.start as u64)))
    }

    fn all_of(source: Source) -> Self {
        Self { range: 0..source.bytes().len(), source: source.into() }
    }
}

/// The zstd records of one part hold a single stream, in which a record may straddle two of them.
/// Plain records lie between, so only whole records of the stream are passed on.
struct Unpacker<'a> {
    parts: &'a [Records],
    endian: Endian,
    progress: &'a Progress,
    warnings: Warnings,
    /// Of the record that is being read in the first of `parts`, and of the next.
    offset: usize,
    next_offset: usize,
    decoder: Option<Decoder<'static>>,
    /// What the decoder has yet to take. `None` once it has also given out all that it holds.
    packed: Option<&'a [u8]>,
    unfinished: Vec<u8>,
    ready: io::Cursor<Vec<u8>>,
}

impl<'a> Unpacker<'a> {
    fn new(parts: &'a [Records], endian: Endian, progress: &'a Progress) -> Self {
        let (warnings, decoder, packed, unfinished, ready) = Default::default();
        let offset = parts.first().map_or(0, |part| part.range.start);
        let next_offset = offset;
        Self { parts, endian, progress, warnings, offset, next_offset, decoder, packed, unfinished, ready }
    }

    /// Adds to `out` what comes next in `part`, which may be nothing.
    fn step(&mut self, part: &'a Records, out: &mut Vec<u8>) {
        if let Some(packed) = self.packed {
            if self.decode(packed, out).is_err() {
                self.skip_part(Some("the compressed records are damaged, and those after this were lost"));
            }
            return;
        }
        self.offset = self.next_offset;
        let Some(record) = Record::at(part.bytes(), self.offset, self.endian) else {
            let is_whole = self.offset == part.range.end && self.unfinished.is_empty();
            return self.skip_part(
                (!is_whole).then_some("the records are cut or damaged, and any after this were lost"),
            );
        };
        self.next_offset = record.end;
        part.source.consumed(record.end - record.offset);
        self.progress.advance((record.end - record.offset) as u64);
        self.packed = record.packed();
        // What follows a record is never shown, and may be of any size.
        if self.packed.is_none() && record.end - record.offset == record.bytes.len() {
            out.extend(record.bytes);
        }
    }

    fn decode(&mut self, packed: &'a [u8], out: &mut Vec<u8>) -> io::Result<()> {
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            none => none.insert(Decoder::new()?),
        };
        let kept = self.unfinished.len();
        self.unfinished.reserve(STEP_BYTES.saturating_sub(kept));
        let mut input = InBuffer::around(packed);
        decoder.run(&mut input, &mut OutBuffer::around_pos(&mut self.unfinished, kept))?;
        let is_full = self.unfinished.len() == self.unfinished.capacity();
        self.packed = Some(&packed[input.pos()..]).filter(|rest| is_full || !rest.is_empty());
        let mut whole = 0;
        while let Some(record) = Record::at(&self.unfinished, whole, self.endian) {
            whole = record.end;
        }
        out.extend(self.unfinished.drain(..whole));
        match self.unfinished.len() > u16::MAX.into() {
            true => Err(io::ErrorKind::InvalidData.into()),
            false => Ok(()),
        }
    }

    fn skip_part(&mut self, cause: Option<&'static str>) {
        cause.into_iter().for_each(|cause| self.warnings.note(format!("{cause} (at byte {})", self.offset)));
        (self.parts, self.decoder, self.packed, self.next_offset) = (&self.parts[1..], None, None, 0);
        self.unfinished.clear();
    }
}

impl Read for Unpacker<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.ready.position() == self.ready.get_ref().len() as u64 {
            let mut ready = std::mem::take(&mut self.ready).into_inner();
            ready.clear();
            while let Some(part) = self.parts.first().filter(|_| ready.len() < STEP_BYTES) {
                self.progress.check().map_err(io::Error::other)?;
                self.step(part, &mut ready);
            }
            self.ready = io::Cursor::new(ready);
        }
        self.ready.read(out)
    }
}
