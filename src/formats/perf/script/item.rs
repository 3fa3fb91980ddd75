//! Splits text into items: an event's line with the frames under it, or any other line.

use std::ops::Range;

use memchr::memchr;

use super::line::{EventLine, SampleText, first_word, id, number, split_once};
use crate::formats::perf::event::{Body, Event, Position};

pub enum Item<'a> {
    Event {
        line: EventLine<'a>,
        frames: &'a [u8],
    },
    /// An empty line, a comment, or a record without a time.
    Aside,
    Unknown,
}

/// What an event's line says after its columns.
pub enum Said<'a> {
    Sample(SampleText<'a>),
    /// One of perf's own records, as the `--show-...-events` options print them.
    Record(Option<Body<'static>>),
}

impl<'a> Item<'a> {
    /// The item at `offset`, and the offset of the next.
    #[inline]
    pub fn at(text: &'a [u8], offset: usize) -> (Self, usize) {
        let mut end = line_end(text, offset);
        let first = &text[offset..end];
        let Some(line) = event_line(first) else {
            let is_aside = first.trim_ascii().is_empty()
                || first.starts_with(b"#")
                || first.starts_with(b"PERF_RECORD_");
            return (if is_aside { Self::Aside } else { Self::Unknown }, end);
        };
        let start = end;
        // A source line is indented by two spaces, and comes only under a frame.
        while text[end..].starts_with(b"\t")
            || (end > start
                && text[end..].starts_with(b"  ")
                && event_line(&text[end..line_end(text, end)]).is_none())
        {
            end = line_end(text, end);
        }
        (Self::Event { line, frames: &text[start..end] }, end + usize::from(text[end..].starts_with(b"\n")))
    }
}

/// The start of the first event's line in `range`.
pub fn find_event(text: &[u8], range: Range<usize>) -> Option<usize> {
    let starts = memchr::memchr_iter(b'\n', &text[range.clone()]).map(|newline| range.start + newline + 1);
    starts
        .filter(|&start| start < range.end)
        .find(|&start| event_line(&text[start..line_end(text, start)]).is_some())
}

#[inline]
fn line_end(text: &[u8], start: usize) -> usize {
    memchr(b'\n', &text[start..]).map_or(text.len(), |newline| start + newline + 1)
}

#[inline]
fn event_line(line: &[u8]) -> Option<EventLine<'_>> {
    if line.starts_with(b"\t") { None } else { EventLine::parse(line) }
}

impl<'a> EventLine<'a> {
    #[inline]
    pub fn said(&self) -> Said<'a> {
        match self.rest.strip_prefix(b"PERF_RECORD_") {
            Some(record) => Said::Record(record_body(record)),
            None => Said::Sample(SampleText::parse(self.rest)),
        }
    }

    #[inline]
    pub fn event<'b>(&self, offset: usize, body: Body<'b>) -> Event<'b> {
        Event { at: Position { time: self.time, offset }, pid: self.pid, tid: self.tid, cpu: self.cpu, body }
    }
}

/// `None` for the records that make no event.
fn record_body(record: &[u8]) -> Option<Body<'static>> {
    // `FORK(810:812):(810:810)` has the child first.
    if let Some(tasks) = record.strip_prefix(b"FORK(") {
        return Some(Body::Fork { child: id(split_once(split_once(tasks, b')')?.0, b':')?.1)? });
    }
    let (name, rest) = first_word(record);
    match (name, first_word(rest)) {
        (b"SWITCH" | b"SWITCH_CPU_WIDE", (b"IN", _)) => Some(Body::SwitchIn),
        (b"SWITCH" | b"SWITCH_CPU_WIDE", (b"OUT", how)) => {
            Some(Body::SwitchOut { preempted: how.starts_with(b"preempt") })
        }
        (b"LOST", (b"lost", count)) => Some(Body::Lost { count: number(first_word(count).0)? }),
        _ => name.starts_with(b"EXIT(").then_some(Body::Exit),
    }
}
