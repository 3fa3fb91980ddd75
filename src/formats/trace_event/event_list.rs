//! Walks the list of events, and finds the next event after damage.

use std::ops::{ControlFlow, Range};

use super::clock::Clock;
use super::event::Event;
use super::json::{self, ParseError};
use super::number;
use super::template::Template;
use crate::model::Warnings;

/// How many events are looked at to choose the clock.
const EVENTS_TO_CHOOSE_CLOCK: usize = 15;
/// How deep braces may nest in an event that is not valid JSON. It bounds the search for its end.
const MAX_INVALID_NESTING: usize = 32;

/// Why a walk stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The next event, if there is one, starts here.
    Before(usize),
    /// The list ends here: after its closing bracket, or where another document starts.
    Closed(usize),
    /// Nothing whole lies between here and the end of the bytes.
    Cut(usize),
}

/// A list of events in `bytes`, which lie `base` bytes into the file.
#[derive(Clone, Copy)]
pub struct EventList<'a> {
    pub bytes: &'a [u8],
    pub base: usize,
    /// False while more bytes may yet arrive.
    pub is_whole: bool,
    pub clock: Clock,
}

impl<'a> EventList<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, base: 0, is_whole: true, clock: Clock::default() }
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
        let mut template = Template::default();
        while at < range.end {
            let parsed = match self.bytes[at] {
                b'{' => template.read(&mut event, self.bytes, at),
                // One array may follow another, as when two files were joined.
                b']' if self.bytes.get(self.skip_separators(at + 1)) == Some(&b'{') => {
                    at = self.skip_separators(at + 1);
                    continue;
                }
                b']' => return Stop::Closed(at + 1),
                _ => Err(ParseError::Malformed),
            };
            if let Err(fault) = parsed {
                let Some(repaired) = self.repair(at) else {
                    let Some(next) = self.recover(at, fault, warnings) else { return Stop::Cut(at) };
                    at = next;
                    continue;
                };
                warnings
                    .at(self.base + at, "an event is not valid JSON, so its name or arguments may be wrong");
                event = repaired;
            }
            at = self.skip_separators(event.end_offset());
            self.clock.correct(&mut event);
            if event.phase != 0 {
                if visit(&event).is_break() {
                    break;
                }
            } else if json::member(event.bytes, "traceEvents").is_some_and(|it| it.starts_with(b"[")) {
                return Stop::Closed(event.offset);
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

    /// The event at `offset`, as a walk gives it.
    pub fn event_at(&self, offset: usize) -> Option<Event<'a>> {
        let mut event = Event::parse(self.bytes, offset).ok().or_else(|| self.repair(offset))?;
        self.clock.correct(&mut event);
        Some(event)
    }

    /// The `ts` of the first few events from `start` on, by which to choose the clock.
    pub fn first_times(&self, start: usize) -> Vec<i128> {
        let mut times = Vec::new();
        self.walk(start..self.bytes.len(), &mut Warnings::default(), |event| {
            let time = json::member(event.bytes, "ts").filter(|_| event.phase != b'M');
            times.extend(time.and_then(number::wide_nanos));
            if times.len() < EVENTS_TO_CHOOSE_CLOCK {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        times
    }

    /// Where the first event in `range` seems to start.
    pub fn guess(&self, range: Range<usize>) -> Option<usize> {
        let within = Self { bytes: &self.bytes[..range.end], ..*self };
        within
            .event_starts(range.start)
            .find(|&at| Event::parse(within.bytes, at).is_ok_and(|it| it.looks_like_event()))
    }

    #[inline(always)]
    fn skip_separators(&self, mut at: usize) -> usize {
        while let Some(b',' | b' ' | b'\n' | b'\r' | b'\t' | b'[') = self.bytes.get(at) {
            at += 1;
        }
        at
    }

    /// The opening braces from `from` on that may start an event.
    fn event_starts(&self, from: usize) -> impl Iterator<Item = usize> {
        let all = memchr::memchr_iter(b'{', &self.bytes[from..]).map(move |at| from + at);
        all.filter(|&at| self.may_start_event(at))
    }

    /// Whether the brace at `at` opens an object that has members and is not a member's value.
    fn may_start_event(&self, at: usize) -> bool {
        !self.bytes[..at].trim_ascii_end().ends_with(b":") && json::expect(self.bytes, at + 1, b'"').is_ok()
    }

    /// Reads the event at `start` although it is not valid JSON. Its quotes cannot be trusted, so
    /// its end is found by counting braces.
    #[cold]
    fn repair(&self, start: usize) -> Option<Event<'a>> {
        let inside = self.bytes[start..].strip_prefix(b"{")?;
        let mut depth = 1;
        for at in memchr::memchr2_iter(b'{', b'}', inside).map(|at| start + 1 + at) {
            if self.bytes[at] == b'{' {
                let is_next = self.may_start_event(at)
                    && Event::parse(self.bytes, at).is_ok_and(|it| it.looks_like_event());
                depth = Some(depth + 1).filter(|&depth| depth <= MAX_INVALID_NESTING && !is_next)?;
            } else if depth > 1 {
                depth -= 1;
            } else {
                let (object, next) = (&self.bytes[start..=at], self.bytes.get(self.skip_separators(at + 1)));
                let is_complete = next.map_or(self.is_whole, |next| matches!(next, b'{' | b']'));
                return Event::parse_invalid(object, start)
                    .filter(|_| is_complete && !has_zeroed_block(object));
            }
        }
        None
    }

    /// Finds the event after the faulty one at `faulty`, and warns. An event that is only cut
    /// short has no successor, unless a lost quote or bracket made it swallow the rest.
    #[cold]
    fn recover(&self, faulty: usize, fault: ParseError, warnings: &mut Warnings) -> Option<usize> {
        let is_next = |&at: &usize| match Event::parse(self.bytes, at) {
            Ok(event) => event.looks_like_event(),
            Err(next_fault) => {
                next_fault != ParseError::Cut && fault != ParseError::Cut && self.follows_object(at)
            }
        };
        if fault == ParseError::Cut && !self.is_whole {
            return None;
        }
        let next = self.event_starts(faulty + 1).find(is_next)?;
        let cause = match fault {
            _ if has_zeroed_block(&self.bytes[faulty..next]) => {
                "a block of the file is all zero bytes, and the events in it are lost"
            }
            ParseError::TooDeep => "an event is nested too deeply, and was skipped",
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

fn has_zeroed_block(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, &json::ZEROED_BLOCK).is_some()
}

/// Says that nothing from `offset` to the end of the file, at `length`, could be read.
pub fn warn_of_cut(warnings: &mut Warnings, offset: usize, length: usize) {
    warnings.note(format!(
        "the events end in one that is cut short or damaged, at byte {offset}; the last {} bytes were not read",
        length - offset
    ));
}
