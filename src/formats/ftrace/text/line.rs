//! Tells what kind of line a line is.

use std::ops::Range;

use memchr::{memchr_iter, memmem};

use super::columns::{self, Columns};
use super::graph::{self, GraphLine};
use super::prefix;
use crate::formats::kernel::marker::number;
use crate::formats::kernel::scanner::Scanner;

/// A line this long is skipped. The kernel's own are at most a page.
pub const MAX_LINE_BYTES: usize = 128 << 10;

/// The lines of a range with their offsets, without line feeds.
pub fn split(bytes: &[u8], range: Range<usize>) -> impl Iterator<Item = (usize, &[u8])> {
    let (text, mut start) = (&bytes[range.clone()], 0);
    let unended = (!text.is_empty() && !text.ends_with(b"\n")).then_some(text.len());
    memchr_iter(b'\n', text).chain(unended).map(move |end| {
        let line = (range.start + start, &text[start..end]);
        start = end + 1;
        line
    })
}

/// Takes off a byte order mark, carriage returns, and the ending of a line in a JavaScript string.
#[inline]
pub fn clean(line: &[u8]) -> &[u8] {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_end();
    line.strip_suffix(br"\n\").or_else(|| line.strip_suffix(br#"\n";"#)).unwrap_or(line)
}

/// What a line says by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line<'a> {
    /// An event's columns, and its name and fields.
    Event(Columns<'a>, &'a [u8]),
    /// A line of the function_graph tracer.
    Graph(Columns<'a>, GraphLine<'a>),
    Other(NonEvent<'a>),
}

/// A line that is no event and means the same whatever came before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NonEvent<'a> {
    /// One function of the stack that a line above began.
    Frame(&'a [u8]),
    /// Events were lost. The count is zero if the kernel does not know it.
    Lost {
        cpu: u16,
        count: u64,
    },
    /// A line of the header, which may say that `overwritten` events did not fit in the kernel's buffer.
    Header {
        overwritten: u64,
    },
    /// A blank line, a comment or a row of dashes.
    Ignored,
    Unknown,
}

impl<'a> Line<'a> {
    #[inline]
    pub fn parse(line: &'a [u8]) -> Self {
        if line.len() >= MAX_LINE_BYTES {
            return Self::Other(NonEvent::Unknown);
        }
        match memchr_iter(b'-', line).find_map(|dash| columns::parse(line, dash)) {
            // Old systrace pages end with a made-up event.
            Some((Columns { task: b"dummy", pid: Some(0), .. }, _)) => Self::Other(NonEvent::Ignored),
            Some((columns, body)) if let Some(call) = graph::reported_call(body) => {
                Self::Graph(columns, GraphLine::Call(call))
            }
            Some((columns, body)) => Self::Event(columns, body),
            None => Self::parse_other(line),
        }
    }

    /// Whether this line shows that the trace has begun, and any prompts before it are over.
    pub fn starts_trace(&self) -> bool {
        matches!(
            self,
            Self::Event(..)
                | Self::Graph(_, GraphLine::Call(_))
                | Self::Other(NonEvent::Lost { .. } | NonEvent::Header { .. })
        )
    }

    fn parse_other(line: &'a [u8]) -> Self {
        let from = |start: usize| NonEvent::parse(line[start..].trim_ascii_start());
        let unprefixed = from(0)
            .map(Self::Other)
            .or_else(|| graph::parse(line).map(|(columns, line)| Self::Graph(columns, line)));
        let other = || NonEvent::lost(line).or_else(|| prefix::prefix_ends(line).find_map(from));
        unprefixed.unwrap_or_else(|| Self::Other(other().unwrap_or(NonEvent::Unknown)))
    }
}

impl<'a> NonEvent<'a> {
    fn parse(text: &'a [u8]) -> Option<Self> {
        let is_number_after = |prefix: &[u8]| text.strip_prefix(prefix).and_then(number::<u32>).is_some();
        Some(if let Some(comment) = text.strip_prefix(b"#") {
            Self::comment(comment.trim_ascii_start())
        } else if let Some(frame) = text.strip_prefix(b"=> ") {
            Self::Frame(frame.trim_ascii_start().split(|byte| b" +".contains(byte)).next().unwrap_or(frame))
        } else if is_number_after(b"cpus=") {
            Self::Header { overwritten: 0 }
        } else if text.iter().all(|&byte| byte == b'-')
            || text == br#"";"#
            || text.starts_with(b"(Overruns: ")
            || text.starts_with(b"capturing trace...")
            || is_number_after(b"version = ")
            || (text.starts_with(b"CPU ") && text.ends_with(b" is empty"))
        {
            Self::Ignored
        } else {
            return None;
        })
    }

    fn comment(text: &[u8]) -> Self {
        if text.starts_with(b"tracer: ") {
            return Self::Header { overwritten: 0 };
        }
        let counts = || {
            let mut rest = Scanner(text.strip_prefix(b"entries-in-buffer/entries-written: ")?);
            let kept: u64 = rest.number()?;
            rest.take(b"/")?;
            Some(Self::Header { overwritten: rest.number::<u64>()?.saturating_sub(kept) })
        };
        let buffer_started = || {
            let mut rest = Scanner(text.strip_prefix(b"#### CPU ")?);
            let cpu = rest.cpu()?;
            rest.take(b" buffer started").map(|()| Self::Lost { cpu, count: 0 })
        };
        counts().or_else(buffer_started).unwrap_or(Self::Ignored)
    }

    /// Parses `CPU:1 [LOST 297 EVENTS]` or `CPU:1 [297 EVENTS DROPPED]`, after any prefix.
    fn lost(text: &[u8]) -> Option<Self> {
        let mut rest = Scanner(&text[memmem::find(text, b"CPU:")? + 4..]);
        let cpu = rest.cpu()?;
        rest.take(b" [")?;
        let _ = rest.take(b"LOST ");
        let count = rest.number().unwrap_or(0);
        matches!(rest.0.trim_ascii(), b"EVENTS]" | b"EVENTS DROPPED]").then_some(Self::Lost { cpu, count })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn columns(line: &str) -> (String, Option<u32>, u16, Option<bool>, u64) {
        let Line::Event(columns, b"x: y") = Line::parse(line.as_bytes()) else { panic!("{line}") };
        let names = [columns.instance, columns.task].map(String::from_utf8_lossy).concat();
        let who = format!("{names} {}", columns.pid.unwrap());
        (who, columns.process, columns.cpu, columns.in_interrupt, columns.time.unwrap())
    }

    #[test]
    fn every_layout_gives_its_columns() {
        let cases = [
            (
                " a-1 [2] b-193 [001] d..2. 39.739809: x: y",
                ("a-1 [2] b 193", None, 1, Some(false), 39_739_809_000),
            ),
            ("  <idle>-0  (-------) [001] d.h1.  3,5: x: y", (" 0", None, 1, Some(true), 3_500_000_000)),
            ("sh-7 (  5) [012] 1.000000001: x: y", ("sh 7", Some(5), 12, None, 1_000_000_001)),
            ("sh-7 [012] (  5) .... 1.5: (+97)   x: y", ("sh 7", Some(5), 12, Some(false), 1_500_000_000)),
            ("    init-1         0d.s3. 139916us+: x: y", ("init 1", None, 0, Some(true), 139_916_000)),
            ("    init-1         3....     2us : x: y", ("init 1", None, 3, Some(false), 2000)),
            (" sys:        load-161   [000]    1234: x: y", ("sysload 161", None, 0, None, 1234)),
        ];
        for (line, (who, process, cpu, in_interrupt, time)) in cases {
            assert_eq!(columns(line), (who.into(), process, cpu, in_interrupt, time));
        }
    }

    #[test]
    fn losses_are_told_in_several_ways() {
        let lines = ["CPU:1 [LOST 297 EVENTS]", "CPU:1 [297 EVENTS DROPPED]", "CPU:1 [LOST EVENTS]"];
        let lines = lines.into_iter().chain(["##### CPU 1 buffer started ####"]);
        for (line, count) in lines.zip([297, 297, 0, 0]) {
            assert_eq!(Line::parse(line.as_bytes()), Line::Other(NonEvent::Lost { cpu: 1, count }));
        }
    }
}
