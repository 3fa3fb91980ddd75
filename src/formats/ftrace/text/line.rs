//! One line of text, cut into its columns.

use std::ops::Range;

use memchr::{memchr_iter, memmem};

use super::graph::{self, Call};
use super::prefix;
use crate::formats::kernel::marker::number;
use crate::formats::kernel::rest::Rest;

/// A line this long is skipped. The kernel's own are at most a page.
pub const LONGEST_LINE: usize = 128 << 10;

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Columns<'a> {
    pub instance: &'a [u8],
    /// Empty if unknown.
    pub task: &'a [u8],
    pub pid: Option<u32>,
    pub process: Option<u32>,
    pub cpu: u16,
    /// If the line has flags.
    pub in_interrupt: Option<bool>,
    pub time: Option<u64>,
    /// The time has no unit, because the clock only counts.
    pub in_ticks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line<'a> {
    /// An event's columns, and its name and fields.
    Event(Columns<'a>, &'a [u8]),
    /// From the function_graph tracer.
    Call(Columns<'a>, Call<'a>),
    /// A function_graph line that holds another event.
    Comment(Columns<'a>, &'a [u8]),
    /// function_graph says which task the following lines of a CPU belong to.
    TaskSwitch(Columns<'a>),
    Aside(Aside<'a>),
}

/// A line that is no event and means the same whatever came before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aside<'a> {
    /// One function of the stack above it.
    Frame(&'a [u8]),
    /// The count is zero if unknown.
    Lost {
        cpu: u16,
        count: u64,
    },
    /// `overwritten` events did not fit in the kernel's buffer.
    Header {
        overwritten: u64,
    },
    /// Says nothing: a blank, a comment, a rule.
    Filler,
    Unknown,
}

impl<'a> Line<'a> {
    #[inline]
    pub fn parse(line: &'a [u8]) -> Self {
        if line.len() >= LONGEST_LINE {
            return Self::Aside(Aside::Unknown);
        }
        match memchr_iter(b'-', line).find_map(|dash| event(line, dash)) {
            // Old systrace pages end with a made-up event.
            Some((Columns { task: b"dummy", pid: Some(0), .. }, _)) => Self::Aside(Aside::Filler),
            Some((columns, body)) if body.starts_with(b"funcgraph_e") => graph::reported(columns, body),
            Some((columns, body)) => Self::Event(columns, body),
            None => Self::parse_rare(line),
        }
    }

    /// Whether the trace has begun by this line, and any chatter before it is over.
    pub fn opens_trace(&self) -> bool {
        matches!(
            self,
            Self::Event(..) | Self::Call(..) | Self::Aside(Aside::Lost { .. } | Aside::Header { .. })
        )
    }

    fn parse_rare(line: &'a [u8]) -> Self {
        let aside = |start: usize| Aside::by_opening(line[start..].trim_ascii_start());
        let unprefixed = aside(0).map(Self::Aside).or_else(|| graph::parse(line));
        let other = || Aside::lost(line).or_else(|| prefix::prefix_ends(line).find_map(aside));
        unprefixed.unwrap_or_else(|| Self::Aside(other().unwrap_or(Aside::Unknown)))
    }
}

impl<'a> Aside<'a> {
    fn by_opening(text: &'a [u8]) -> Option<Self> {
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
            Self::Filler
        } else {
            return None;
        })
    }

    fn comment(text: &[u8]) -> Self {
        if text.starts_with(b"tracer: ") {
            return Self::Header { overwritten: 0 };
        }
        let counts = || {
            let mut rest = Rest(text.strip_prefix(b"entries-in-buffer/entries-written: ")?);
            let kept: u64 = rest.number()?;
            rest.take(b"/")?;
            Some(Self::Header { overwritten: rest.number::<u64>()?.saturating_sub(kept) })
        };
        let late_start = || {
            let mut rest = Rest(text.strip_prefix(b"#### CPU ")?);
            let cpu = rest.cpu()?;
            rest.take(b" buffer started").map(|()| Self::Lost { cpu, count: 0 })
        };
        counts().or_else(late_start).unwrap_or(Self::Filler)
    }

    /// `CPU:1 [LOST 297 EVENTS]` or `CPU:1 [297 EVENTS DROPPED]`, perhaps after an instance's name.
    fn lost(text: &[u8]) -> Option<Self> {
        let mut rest = Rest(&text[memmem::find(text, b"CPU:")? + 4..]);
        let cpu = rest.cpu()?;
        rest.take(b" [")?;
        let _ = rest.take(b"LOST ");
        let count = rest.number().unwrap_or(0);
        matches!(rest.0.trim_ascii(), b"EVENTS]" | b"EVENTS DROPPED]").then_some(Self::Lost { cpu, count })
    }
}

/// Tries `dash` as the one between a task's name and its pid. A name may hold anything, so only
/// the pid, the CPU and the time together tell.
#[inline]
fn event(line: &[u8], dash: usize) -> Option<(Columns<'_>, &[u8])> {
    let mut rest = Rest(&line[dash + 1..]);
    let mut columns = Columns { pid: Some(rest.number()?), ..Columns::default() };
    rest.spaces()?;
    columns.process = rest.process()?;
    let is_bracketed = rest.take(b"[").is_some();
    columns.cpu = rest.cpu()?;
    if is_bracketed {
        rest.take(b"]")?;
        rest.spaces()?;
        // Where the first kernels to have this column put it.
        columns.process = rest.process()?.or(columns.process);
    }
    if rest.0.first().is_some_and(|byte| !byte.is_ascii_digit()) {
        columns.in_interrupt = in_interrupt(rest.take_while(|byte| byte > b' '));
        rest.spaces()?;
    }
    columns.time = Some(match rest.decimal(9)? {
        (nanos, true) => nanos,
        // The latency layout: microseconds, and a mark for the delay until the next line.
        (whole, false) if rest.take(b"us").is_some() => {
            rest.0 = rest.0.get(1..)?;
            whole.checked_mul(1000)?
        }
        (ticks, false) => {
            columns.in_ticks = true;
            ticks
        }
    });
    rest.take(b":")?;
    let (instance, task) = prefix::instance_and_task(&line[..dash]);
    (columns.instance, columns.task) = (instance, known_name(task));
    let _ = rest.spaces();
    // The time since the line before, from `trace-cmd report --ts-diff`.
    if rest.take(b"(+").is_some() {
        rest.number::<u64>().and_then(|_| rest.take(b")"))?;
    }
    Some((columns, rest.0.trim_ascii_start()))
}

/// `<...>` and `<1234>` stand for a name that was forgotten.
#[inline]
pub fn known_name(column: &[u8]) -> &[u8] {
    match column.trim_ascii() {
        [b'<', .., b'>'] => &[],
        name => name,
    }
}

/// The third flag tells, or the fourth on a real-time kernel.
#[inline]
pub fn in_interrupt(flags: &[u8]) -> Option<bool> {
    let context = flags.get(2..)?;
    Some(context.iter().take(2).any(|flag| matches!(flag, b'h' | b'H' | b's' | b'z' | b'Z')))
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
            assert_eq!(Line::parse(line.as_bytes()), Line::Aside(Aside::Lost { cpu: 1, count }));
        }
    }
}
