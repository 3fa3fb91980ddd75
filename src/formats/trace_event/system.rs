//! The ftrace text in `systemTraceEvents`, which is read as further slices of the same trace.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use super::json;
use super::scan::Layout;
use crate::formats::ftrace::TextReader;
use crate::formats::{Index, Scan};
use crate::model::{Error, Nanos, Result, TimeRange};
use crate::source::Source;

/// The types of the kernel's events are numbered from here, past every phase.
pub const FIRST_EVENT_TYPE: u32 = 128;
const PIECE_BYTES: usize = 64 << 10;
/// A pair of `\uXXXX`.
const LONGEST_ESCAPE: usize = 12;

pub struct System {
    pub index: Index,
    pub reader: TextReader,
    /// Of the string in the JSON.
    pub offset: usize,
}

impl System {
    /// Scans the string that lies at `value`, and widens the layout's extent to hold its events.
    pub fn scan(scan: &Scan, value: Range<usize>, layout: &mut Layout) -> Result<Option<Self>> {
        let written = &scan.source.bytes()[value.clone()];
        // The closing quote is missing if the file is cut.
        let Some(contents) = written.strip_prefix(b"\"") else { return Ok(None) };
        let contents = contents.strip_suffix(b"\"").unwrap_or(contents);
        if contents.is_empty() {
            return Ok(None);
        }
        let (text, failure) =
            Source::spool(&mut Unescaper { source: &scan.source, contents, piece: io::Cursor::default() })?;
        if let Some(cause) = failure {
            layout.warnings.note(format!("not all of systemTraceEvents could be read: {cause}"));
        }
        scan.progress.restart(text.bytes().len() as u64);
        let (mut index, mut reader) = match TextReader::scan(scan, Arc::new(text)) {
            Err(Error::Refused(_)) => {
                layout.warnings.at(value.start, "systemTraceEvents holds no ftrace events, and was skipped");
                return Ok(None);
            }
            scanned => scanned?,
        };
        let first = Nanos::try_from(reader.first_time()).unwrap_or(Nanos::MAX);
        if !layout.admit(TimeRange::new(first, first.saturating_add(index.duration))) {
            layout.warnings.at(value.start, "systemTraceEvents is on another clock, and was skipped");
            return Ok(None);
        }
        reader.embed(first - layout.extent.start, FIRST_EVENT_TYPE);
        layout.warnings.merge(std::mem::take(&mut index.warnings));
        Ok(Some(Self { index, reader, offset: value.start }))
    }
}

/// Reads a string's contents without their escapes.
struct Unescaper<'a> {
    source: &'a Source,
    contents: &'a [u8],
    piece: io::Cursor<Vec<u8>>,
}

impl Read for Unescaper<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64 {
            let splits_no_escape = |&at: &usize| !self.contents[at - LONGEST_ESCAPE..at].contains(&b'\\');
            let length =
                (PIECE_BYTES..self.contents.len()).find(splits_no_escape).unwrap_or(self.contents.len());
            let (piece, rest) = self.contents.split_at(length);
            let mut decoded = Vec::with_capacity(length);
            json::unescape(piece, &mut decoded);
            self.source.consumed(length);
            (self.contents, self.piece) = (rest, io::Cursor::new(decoded));
        }
        self.piece.read(buffer)
    }
}
