//! The ftrace text in `systemTraceEvents`, which is an input of its own.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use super::json;
use crate::formats::ftrace::Ftrace;
use crate::formats::{Input, ScanContext};
use crate::model::{Error, Result, Warnings};
use crate::source::Source;

const PIECE_BYTES: usize = 64 << 10;
/// A pair of `\uXXXX`.
const LONGEST_ESCAPE: usize = 12;

/// Scans the string that lies at `value`.
pub fn scan(context: &ScanContext, value: Range<usize>, warnings: &mut Warnings) -> Result<Vec<Input>> {
    let (source, written) = (&context.source, &context.source.bytes()[value.clone()]);
    let contents = written.strip_prefix(b"\"").unwrap_or_default();
    // The closing quote is missing if the file is cut.
    let contents = contents.strip_suffix(b"\"").unwrap_or(contents);
    if contents.is_empty() {
        return Ok(Vec::new());
    }
    let mut unescaped = Unescaper { source, contents, piece: io::Cursor::default() };
    let (text, failure) = Source::spool_unpacked(&mut unescaped, contents.len())?;
    if let Some(cause) = failure {
        warnings.note(format!("not all of systemTraceEvents could be read: {cause}"));
    }
    let text = text.copied_from(source.offset_in_file(value.start as u64));
    match context.scan_as(&Ftrace, Arc::new(text)) {
        Err(Error::NoEvents(_)) => {
            warnings.at(value.start, "systemTraceEvents holds no ftrace events, and was skipped");
            Ok(Vec::new())
        }
        scanned => scanned,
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
