//! Walks the list of events, and finds its feet again after damage.

use std::ops::{ControlFlow, Range};

use super::event::Event;
use super::json::{self, Fault};
use super::number::TOO_LATE;
use crate::model::{TimeRange, Warnings};

/// Every time that could be parsed without saturating.
pub const ANY_TIME: TimeRange = TimeRange::new(1 - TOO_LATE, TOO_LATE - 1);

/// Why a walk stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The next event, if there is one, starts here.
    Before(usize),
    /// The list's closing bracket ends here.
    Closed(usize),
    /// Nothing whole lies between here and the end of the bytes.
    Cut(usize),
}

/// A list of events in `bytes`, which lie `base` bytes into the file.
#[derive(Clone, Copy)]
pub struct Items<'a> {
    pub bytes: &'a [u8],
    pub base: usize,
    /// False while more bytes may yet arrive.
    pub is_whole: bool,
    /// An event that reaches outside this loses its time.
    pub believable: TimeRange,
}

impl<'a> Items<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, base: 0, is_whole: true, believable: ANY_TIME }
    }

    /// Visits the events that start within `range`, which starts between two of them.
    #[inline(always)]
    pub fn walk(
        &self,
        range: Range<usize>,
        warnings: &mut Warnings,
        mut visit: impl FnMut(&Event<'a>) -> ControlFlow<()>,
    ) -> Stop {
        let (mut at, mut event) = (self.skip_separators(range.start), Event::default());
        while at < range.end {
            let parsed = match self.bytes[at] {
                b'{' => event.read(self.bytes, at),
                // One array may follow another, as when two files were joined.
                b']' if self.bytes.get(self.skip_separators(at + 1)) == Some(&b'{') => {
                    at = self.skip_separators(at + 1);
                    continue;
                }
                b']' => return Stop::Closed(at + 1),
                _ => Err(Fault::Malformed),
            };
            if let Err(fault) = parsed {
                let Some(next) = self.recover(at, fault, warnings) else { return Stop::Cut(at) };
                at = next;
                continue;
            }
            at = self.skip_separators(event.end_offset());
            let length = event.length();
            event.time.take_if(|time| !self.believable.covers(TimeRange::new(*time, *time + length)));
            if event.phase != 0 {
                if visit(&event).is_break() {
                    break;
                }
            } else if json::members(event.bytes).next().is_some() {
                warnings.at(self.base + event.offset, "an event has no \"ph\", and was skipped");
            }
        }
        Stop::Before(at)
    }

    /// Like [`walk`](Self::walk), for a range that has been walked before and its damage reported.
    #[inline(always)]
    pub fn revisit(&self, range: Range<usize>, mut visit: impl FnMut(&Event<'a>)) {
        self.walk(
            range,
            &mut Warnings::default(),
            #[inline(always)]
            |event| {
                visit(event);
                ControlFlow::Continue(())
            },
        );
    }

    /// Where the first event in `range` seems to start.
    pub fn guess(&self, range: Range<usize>) -> Option<usize> {
        let within = Self { bytes: &self.bytes[..range.end], ..*self };
        within
            .braces(range.start)
            .find(|&at| Event::parse(within.bytes, at).is_ok_and(|it| it.is_convincing()))
    }

    #[inline(always)]
    pub fn skip_separators(&self, mut at: usize) -> usize {
        while let Some(b',' | b' ' | b'\n' | b'\r' | b'\t' | b'[') = self.bytes.get(at) {
            at += 1;
        }
        at
    }

    /// The opening braces from `from` on that are not a member's value.
    fn braces(&self, from: usize) -> impl Iterator<Item = usize> {
        let all = memchr::memchr_iter(b'{', &self.bytes[from..]).map(move |at| from + at);
        all.filter(|&at| {
            !self.bytes[..at].trim_ascii_end().ends_with(b":")
                && json::expect(self.bytes, at + 1, b'"').is_ok()
        })
    }

    /// Finds the event after the faulty one at `faulty`, and warns. An event that is only cut
    /// short has no successor, unless a lost quote or bracket made it swallow the rest.
    #[cold]
    fn recover(&self, faulty: usize, fault: Fault, warnings: &mut Warnings) -> Option<usize> {
        let is_next = |&at: &usize| match Event::parse(self.bytes, at) {
            Ok(event) => event.is_convincing(),
            Err(next_fault) => next_fault != Fault::Cut && fault != Fault::Cut && self.follows_object(at),
        };
        if fault == Fault::Cut && !self.is_whole {
            return None;
        }
        let next = self.braces(faulty + 1).find(is_next)?;
        let cause = match fault {
            Fault::TooDeep => "an event is nested too deeply, and was skipped",
            _ => "an event could not be parsed, and was skipped",
        };
        warnings.at(self.base + faulty, cause);
        Some(next)
    }

    fn follows_object(&self, at: usize) -> bool {
        let before = self.bytes[..at].trim_ascii_end();
        before.strip_suffix(b",").unwrap_or(before).trim_ascii_end().ends_with(b"}")
    }
}

/// Says that nothing from `offset` to the end of the file, at `length`, could be read.
pub fn warn_of_cut(warnings: &mut Warnings, offset: usize, length: usize) {
    warnings.note(format!(
        "the events end in one that is cut short or damaged, at byte {offset}; the last {} bytes were not read",
        length - offset
    ));
}
