//! Finds the trace's text inside what people save: a shell session, atrace's output, a web page.

use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::sync::Arc;

use memchr::{memchr, memmem};

use super::line::{self, Line};
use crate::formats::kernel::text::Body;
use crate::model::{Error, Result, Warnings};
use crate::source::Source;

/// How much chatter may come before the trace.
const HEAD_BYTES: usize = 64 << 10;
/// How much of a viewer's code may come before the trace in a page.
const PAGE_HEAD_BYTES: usize = 32 << 20;
const ESCAPE: u8 = 0x1b;
const DATA_BLOCK: &[u8] = br#"<script class="trace-data""#;
const DATA_STRING: &[u8] = b"var linuxPerfData = \"\\";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrapping {
    Plain,
    /// A terminal's log: lines have colour codes, or end in a carriage return alone.
    Terminal,
    /// `atrace -z`. `returns` counts the carriage returns that adb put before each line feed.
    Zlib {
        start: usize,
        returns: usize,
    },
    /// A systrace page. `quoted` text is a JavaScript string.
    Page {
        start: usize,
        quoted: bool,
    },
}

/// Where the lines are.
pub struct Text {
    pub source: Arc<Source>,
    pub range: Range<usize>,
    pub quoted: bool,
}

impl Wrapping {
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let head = bytes.len().min(HEAD_BYTES);
        for (offset, raw) in line::split(bytes, 0..head) {
            let text = line::clean(raw, false);
            let start = text.trim_ascii_start();
            let opens =
                |tag: &[u8]| start.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag));
            if opens(b"<!DOCTYPE html") || opens(b"<html") {
                return Self::of_page(bytes);
            }
            let after = offset + raw.len() + 1;
            if text.ends_with(b"TRACE:") && bytes.get(after..).is_some_and(is_zlib) {
                let returns = raw.iter().rev().take_while(|&&byte| byte == b'\r').count();
                return Some(Self::Zlib { start: after, returns });
            }
            let mut pieces = text.split(|&byte| byte == b'\r');
            if pieces.any(|piece| Line::parse(line::clean(&shown(piece), false)).opens_trace()) {
                let mut lines = line::split(bytes, offset..head);
                let is_log = text.contains(&b'\r') || lines.any(|(_, raw)| is_coloured(raw));
                return Some(if is_log { Self::Terminal } else { Self::Plain });
            }
        }
        None
    }

    fn of_page(bytes: &[u8]) -> Option<Self> {
        let head = &bytes[..bytes.len().min(PAGE_HEAD_BYTES)];
        let blocks = memmem::find_iter(head, DATA_BLOCK).map(|at| (at, false));
        let strings = memmem::find_iter(head, DATA_STRING).map(|at| (at, true));
        blocks.chain(strings).take(64).find_map(|(at, quoted)| {
            let lines = line::split(bytes, at..bytes.len().min(at + HEAD_BYTES)).skip(1);
            let mut lines = lines.map(|(start, raw)| (start, line::clean(raw, quoted)));
            let (start, first) = lines.find(|(_, text)| !text.is_empty())?;
            Line::parse(first).opens_trace().then_some(Self::Page { start, quoted })
        })
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Plain | Self::Terminal => "ftrace text",
            Self::Zlib { .. } => "atrace",
            Self::Page { .. } => "systrace",
        }
    }

    pub fn unwrap(self, source: Arc<Source>, warnings: &mut Warnings) -> Result<Text> {
        let bytes = source.bytes();
        match self {
            Self::Plain => Ok(Text { range: 0..bytes.len(), source, quoted: false }),
            Self::Terminal => unpack(&mut AsShown(&source, bytes), bytes.len(), warnings),
            Self::Page { start, quoted } => {
                let end = find_in_pieces(&source, start, b"</script>");
                Ok(Text { range: start..end.unwrap_or(bytes.len()), source, quoted })
            }
            Self::Zlib { start, returns } => {
                let packed = WithoutReturns { source: &source, at: start, returns };
                unpack(&mut flate2::read::ZlibDecoder::new(packed), bytes.len(), warnings)
            }
        }
    }
}

/// Spools compressed text.
pub fn unpack(stream: &mut dyn Read, packed_bytes: usize, warnings: &mut Warnings) -> Result<Text> {
    let (source, failure) = Source::spool_unpacked(stream, packed_bytes)?;
    let length = source.bytes().len();
    match failure {
        Some(cause) if length == 0 => return Err(Error::io("cannot unpack it")(cause)),
        Some(cause) => warnings.note(format!("only the first {length} bytes could be unpacked: {cause}")),
        None => {}
    }
    Ok(Text { source: Arc::new(source), range: 0..length, quoted: false })
}

fn is_zlib(bytes: &[u8]) -> bool {
    matches!(bytes, [0x78, flags, ..] if u16::from_be_bytes([0x78, *flags]).is_multiple_of(31) && flags & 32 == 0)
}

/// Searches without keeping the whole file resident.
fn find_in_pieces(source: &Source, from: usize, needle: &[u8]) -> Option<usize> {
    const PIECE: usize = 1 << 20;
    let bytes = source.bytes();
    (from..bytes.len()).step_by(PIECE).find_map(|start| {
        source.consumed(PIECE);
        Some(start + memmem::find(&bytes[start..bytes.len().min(start + PIECE + needle.len())], needle)?)
    })
}

/// Whether a line of the trace has colour codes outside its fields. Within them, they are the
/// traced program's own text.
fn is_coloured(raw: &[u8]) -> bool {
    let Some(first_code) = memchr(ESCAPE, raw) else { return false };
    let shown = shown(raw);
    let text = line::clean(&shown, false);
    match Line::parse(text) {
        Line::Event(_, body) => Body::split(body).is_some_and(|it| first_code < text.len() - it.text.len()),
        other => other.opens_trace(),
    }
}

fn shown(mut line: &[u8]) -> Vec<u8> {
    std::iter::from_fn(|| next_shown(&mut line)).collect()
}

/// Takes the next byte that is no part of a control sequence such as `ESC [ 1 ; 31 m`.
fn next_shown(rest: &mut &[u8]) -> Option<u8> {
    while let [ESCAPE, b'[', code @ ..] = rest
        && let Some(last) = code.iter().position(|byte| !(b' '..b'@').contains(byte))
        && (b'@'..=b'~').contains(&code[last])
    {
        *rest = &code[last + 1..];
    }
    rest.split_off_first().copied()
}

/// A terminal's log without its control sequences, and with line feeds for carriage returns. Holds
/// the source, and what is left of it.
struct AsShown<'a>(&'a Source, &'a [u8]);

impl Read for AsShown<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let (before, mut written) = (self.1.len(), 0);
        while written < out.len()
            && let Some(byte) = next_shown(&mut self.1)
        {
            out[written] = if byte == b'\r' { b'\n' } else { byte };
            written += 1;
        }
        self.0.consumed(before - self.1.len());
        Ok(written)
    }
}

/// Undoes a terminal's translation of line feeds, which does not spare binary output.
struct WithoutReturns<'a> {
    source: &'a Source,
    at: usize,
    returns: usize,
}

impl Read for WithoutReturns<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut rest = &self.source.bytes()[self.at..];
        let added = |rest: &[u8]| {
            rest.get(self.returns) == Some(&b'\n') && rest[..self.returns].iter().all(|&byte| byte == b'\r')
        };
        let mut written = 0;
        while written < out.len() && !rest.is_empty() {
            if added(rest) {
                rest.consume(self.returns);
            }
            out[written] = rest[0];
            rest.consume(1);
            written += 1;
        }
        self.at = self.source.bytes().len() - rest.len();
        self.source.consumed(written);
        Ok(written)
    }
}
