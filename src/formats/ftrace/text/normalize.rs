//! Recognises ftrace text, and makes a plain copy of text that cannot be parsed where it lies: with
//! colour codes, no-break spaces or bare carriage returns, or compressed by `atrace -z`.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use flate2::bufread::ZlibDecoder;
use memchr::{memchr, memchr2, memmem, memrchr};

use super::line::{self, Line, MAX_LINE_BYTES};
use crate::formats::kernel::event::Role;
use crate::formats::kernel::text::Body;
use crate::formats::unpack;
use crate::model::{Result, Warnings};
use crate::source::Source;

/// How much other text may come before the trace.
const MAX_PREAMBLE_BYTES: usize = 64 << 10;
const PIECE_BYTES: usize = 64 << 10;
const ESCAPE: u8 = 0x1b;
const NO_BREAK_SPACE: &[u8] = "\u{a0}".as_bytes();
/// How grep and ripgrep begin a match.
const HIGHLIGHTS: [&[u8]; 2] = [b"m\x1b[K", b"\x1b[0m\x1b[1m"];

/// What the start of a text looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Plain,
    /// Copied from a terminal or a web page.
    Styled,
    /// From `atrace -z`.
    Compressed,
}

impl Encoding {
    /// `None` if the bytes are not ftrace text.
    pub fn detect(bytes: &[u8]) -> Option<Self> {
        let head = &bytes[..bytes.len().min(MAX_PREAMBLE_BYTES)];
        line::split(bytes, 0..head.len()).find_map(|(offset, raw)| {
            if compressed_dump(&bytes[offset..]).is_some() {
                return Some(Self::Compressed);
            }
            let text = line::clean(raw);
            let is_styled = || text.contains(&b'\r') || has_styling(&head[offset..]);
            let starts_trace = text.split(|&byte| byte == b'\r').any(|piece| starts_trace(&unstyled(piece)));
            starts_trace.then(|| if is_styled() { Self::Styled } else { Self::Plain })
        })
    }
}

fn starts_trace(line: &[u8]) -> bool {
    Line::parse(line::clean(line)).starts_trace()
}

/// Whether any of these lines has colour codes or no-break spaces that the traced program did not write.
pub fn has_styling(mut lines: &[u8]) -> bool {
    while let Some(found) = memchr2(ESCAPE, NO_BREAK_SPACE[0], lines) {
        let start = memrchr(b'\n', &lines[..found]).map_or(0, |feed| feed + 1);
        let end = memchr(b'\n', &lines[found..]).map_or(lines.len(), |length| found + length);
        if end - start < MAX_LINE_BYTES && is_styled(line::clean(&lines[start..end])) {
            return true;
        }
        lines = &lines[end..];
    }
    false
}

fn is_styled(line: &[u8]) -> bool {
    let is_marker = |body: &Body| Role::of(&body.name()).0 == Role::Marker;
    let written_by_program = match Line::parse(line) {
        Line::Event(_, body) => Body::split(body).filter(is_marker).map_or(0, |body| body.message().len()),
        _ => 0,
    };
    let written_by_kernel = &line[..line.len() - written_by_program];
    unstyled(written_by_kernel) != written_by_kernel
        || HIGHLIGHTS.iter().any(|code| memmem::find(line, code).is_some())
}

/// The line without control sequences such as `ESC [ 1 ; 31 m`, and with plain spaces.
fn unstyled(mut line: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(line.len() + 1);
    while let Some(found) = memchr2(ESCAPE, NO_BREAK_SPACE[0], line) {
        plain.extend_from_slice(&line[..found]);
        line = &line[found..];
        if let [ESCAPE, b'[', code @ ..] = line
            && let Some(last) = code.iter().position(|byte| !(b' '..b'@').contains(byte))
            && (b'@'..=b'~').contains(&code[last])
        {
            line = &code[last + 1..];
        } else if let Some(rest) = line.strip_prefix(NO_BREAK_SPACE) {
            plain.push(b' ');
            line = rest;
        } else {
            plain.extend(line.split_off_first());
        }
    }
    plain.extend_from_slice(line);
    plain
}

/// Copies the text as plain lines, with each compressed dump unpacked in its place.
pub fn copy(source: &Source, warnings: &mut Warnings) -> Result<Source> {
    let mut pieces = PlainPieces { source, rest: source.bytes(), dump: None, in_trace: false };
    let pieces = std::iter::from_fn(|| pieces.next().map(|piece| piece.map(Cow::Owned)));
    unpack::stream(&mut unpack::joined(pieces), source.bytes().len(), warnings)
}

struct PlainPieces<'a> {
    source: &'a Source,
    /// What is still to be read, unless `dump` is being read.
    rest: &'a [u8],
    dump: Option<ZlibDecoder<WithoutReturns<'a>>>,
    /// False before the first line of a trace and after a dump, where prompts are left out.
    in_trace: bool,
}

impl PlainPieces<'_> {
    fn next(&mut self) -> Option<io::Result<Vec<u8>>> {
        let Some(dump) = &mut self.dump else {
            return (!self.rest.is_empty()).then(|| Ok(self.next_lines()));
        };
        let (mut piece, before) = (vec![0; PIECE_BYTES], dump.total_in());
        let read = dump.read(&mut piece);
        self.source.consumed((dump.total_in() - before) as usize);
        if matches!(read, Ok(0)) {
            (self.rest, self.in_trace) = (dump.get_ref().rest, false);
            self.dump = None;
            return Some(Ok(vec![b'\n']));
        }
        piece.truncate(*read.as_ref().unwrap_or(&0));
        Some(read.map(|_| piece))
    }

    /// Stops where a compressed dump begins.
    fn next_lines(&mut self) -> Vec<u8> {
        let (mut lines, before) = (Vec::new(), self.rest.len());
        while !self.rest.is_empty() && before - self.rest.len() < PIECE_BYTES {
            if let Some(packed) = compressed_dump(self.rest) {
                self.dump = Some(ZlibDecoder::new(packed));
                break;
            }
            let near = &self.rest[..self.rest.len().min(MAX_LINE_BYTES)];
            let end = memchr2(b'\n', b'\r', near);
            let line = unstyled(&near[..end.unwrap_or(near.len())]);
            self.rest = &self.rest[end.map_or(near.len(), |end| end + 1)..];
            self.in_trace = self.in_trace || starts_trace(&line);
            if self.in_trace && !line.is_empty() {
                lines.extend(line.into_iter().chain(end.map(|_| b'\n')));
            }
        }
        self.source.consumed(before - self.rest.len());
        lines
    }
}

/// The zlib stream that follows, if the first line of `text` ends in `TRACE:`.
pub fn compressed_dump(text: &[u8]) -> Option<WithoutReturns<'_>> {
    const MAX_RETURNS: usize = 4;
    let end = memchr2(b'\n', b'\r', &text[..text.len().min(MAX_LINE_BYTES)])?;
    let returns = text[end..].iter().take(MAX_RETURNS).take_while(|&&byte| byte == b'\r').count();
    let rest = text[end + returns..].strip_prefix(b"\n").filter(|_| text[..end].ends_with(b"TRACE:"))?;
    let is_zlib = matches!(rest, [0x78, flags, ..] if u16::from_be_bytes([0x78, *flags]).is_multiple_of(31) && flags & 32 == 0);
    is_zlib.then_some(WithoutReturns { rest, line_end: &text[end..=end + returns], clean: 0 })
}

/// Undoes a terminal's translation of line feeds, which `adb shell` applies to binary output too.
pub struct WithoutReturns<'a> {
    rest: &'a [u8],
    /// What each line feed was turned into.
    line_end: &'a [u8],
    /// How many bytes of `rest` are known to need no change.
    clean: usize,
}

impl BufRead for WithoutReturns<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.clean == 0 && self.rest.starts_with(self.line_end) {
            (self.rest, self.clean) = (&self.rest[self.line_end.len() - 1..], 1);
        } else if self.clean == 0 && !self.rest.is_empty() {
            let near = &self.rest[1..self.rest.len().min(PIECE_BYTES)];
            self.clean = 1 + memchr(b'\r', near).unwrap_or(near.len());
        }
        Ok(&self.rest[..self.clean])
    }

    fn consume(&mut self, length: usize) {
        (self.rest, self.clean) = (&self.rest[length..], self.clean - length);
    }
}

impl Read for WithoutReturns<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(out)?;
        self.consume(length);
        Ok(length)
    }
}
