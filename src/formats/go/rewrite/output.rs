//! Where a rewritten trace goes, and which events of a damaged batch go into it.

use std::io::Write;
use std::ops::Range;

use crate::formats::go::trace::GoTrace;
use crate::formats::varint::DecodeError;
use crate::model::{Error, Progress, Result, Warnings, text};
use crate::source::Source;

const DAMAGED_BATCH: &str = "a batch is damaged, and was left out";
/// A shorter run of printable bytes is too common in events to be taken for text.
const MIN_TEXT_BYTES: usize = 4;

/// How far a batch decodes.
#[derive(Clone, Copy)]
struct Decoded {
    /// Where its last whole item ends.
    end: usize,
    /// How many timed events come before that.
    events: u64,
    error: Option<DecodeError>,
}

/// The destination of the new trace, and an account of what was left out of it.
pub struct Output<'a> {
    out: &'a mut dyn Write,
    /// The bytes so far, until the first event is written. A pipe then gets nothing if no event is left.
    held_back: Option<Vec<u8>>,
    source: &'a Source,
    pub progress: &'a Progress,
    events_left_out: u64,
    pub warnings: Warnings,
}

impl<'a> Output<'a> {
    pub fn new(out: &'a mut dyn Write, trace: &'a GoTrace, progress: &'a Progress) -> Self {
        let (held_back, warnings) = (Some(trace.version.header()), Warnings::default());
        Self { out, held_back, source: &trace.source, progress, events_left_out: 0, warnings }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.held_back {
            Some(held_back) => held_back.write_all(bytes),
            None => self.out.write_all(bytes),
        }
        .map_err(Error::io("cannot write the output"))
    }

    /// Notes that the new trace has a timed event.
    pub fn keep_event(&mut self) -> Result<()> {
        self.held_back.take().map_or(Ok(()), |held_back| self.write(&held_back))
    }

    /// Decides how much of a batch's `body` can be kept, counts the events that cannot, and returns
    /// where the kept part ends. `next_item` decodes one item, and says whether it is a timed event.
    pub fn select(
        &mut self,
        body: Range<usize>,
        may_be_cut: bool,
        mut next_item: impl FnMut(&[u8], &mut usize) -> Result<bool, DecodeError>,
    ) -> Result<Option<usize>> {
        let file = self.source.bytes();
        let mut decode_to = |end: usize| {
            let mut decoded = Decoded { end: body.start, events: 0, error: None };
            while decoded.end < end && decoded.error.is_none() {
                let mut next = decoded.end;
                match next_item(&file[..end], &mut next) {
                    Ok(is_event) => {
                        (decoded.end, decoded.events) = (next, decoded.events + u64::from(is_event))
                    }
                    Err(error) => decoded.error = Some(error),
                }
            }
            decoded
        };
        let all = decode_to(body.end);
        let is_cut = may_be_cut && all.error.is_some();
        let kept =
            if is_cut { decode_to(body.start + trailing_text_start(&file[body.clone()])) } else { all };
        let is_usable = kept.error.is_none() || (is_cut && kept.error == Some(DecodeError::Truncated));
        self.events_left_out +=
            all.events + u64::from(all.error.is_some()) - if is_usable { kept.events } else { 0 };
        if !is_usable {
            self.warnings.at(body.start, DAMAGED_BATCH);
        } else if kept.events > 0 {
            self.keep_event()?;
        }
        Ok(is_usable.then_some(kept.end))
    }

    /// Notes that this much more of the old trace has been dealt with.
    pub fn advance(&self, bytes: usize) -> Result<()> {
        self.source.consumed(bytes);
        self.progress.advance(bytes as u64);
        self.progress.check()
    }

    /// Returns the warnings, or fails if no event was written.
    pub fn finish(mut self) -> Result<Warnings> {
        if self.held_back.is_some() {
            return Err(Error::NoEvents("no event is left to write: all are damaged or cut short".into()));
        }
        match self.events_left_out {
            0 => {}
            1 => self.warnings.note("1 event was left out, since it is damaged or cut short"),
            count => self.warnings.note(format!(
                "{} events were left out, since their batches are damaged or cut short",
                text::count(count)
            )),
        }
        Ok(self.warnings)
    }
}

/// Where the text begins that `bytes` end with, or their length if there is none. A crashing program
/// may write its message after a batch that it cut short, and the message must not pass for events.
fn trailing_text_start(bytes: &[u8]) -> usize {
    let last = bytes
        .utf8_chunks()
        .last()
        .filter(|chunk| chunk.invalid().is_empty())
        .map_or("", |chunk| chunk.valid());
    let is_binary =
        |character: char| character.is_control() && !matches!(character, '\t' | '\n' | '\r' | '\x1b');
    let length = last.rsplit(is_binary).next().map_or(0, str::len);
    bytes.len() - if length < MIN_TEXT_BYTES { 0 } else { length }
}

pub fn put_varints(out: &mut Vec<u8>, numbers: &[u64]) {
    numbers.iter().for_each(|&number| prost::encoding::encode_varint(number, out));
}

pub fn put_text(out: &mut Vec<u8>, text: &str) {
    put_varints(out, &[text.len() as u64]);
    out.extend_from_slice(text.as_bytes());
}
