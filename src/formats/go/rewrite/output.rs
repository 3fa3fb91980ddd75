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

/// Writes the new trace, and counts the events that were left out of it.
pub struct Output<'a> {
    out: &'a mut dyn Write,
    /// Buffers the output until the first event is written, so that a pipe gets nothing if no event is left.
    buffered: Option<Vec<u8>>,
    source: &'a Source,
    pub progress: &'a Progress,
    events_left_out: u64,
    pub warnings: Warnings,
}

impl<'a> Output<'a> {
    pub fn new(out: &'a mut dyn Write, trace: &'a GoTrace, progress: &'a Progress) -> Self {
        let (buffered, warnings) = (Some(trace.version.header()), Warnings::default());
        Self { out, buffered, source: &trace.source, progress, events_left_out: 0, warnings }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.buffered {
            Some(buffered) => buffered.write_all(bytes),
            None => self.out.write_all(bytes),
        }
        .map_err(Error::io("cannot write the output"))
    }

    /// Notes that the new trace has a timed event, and writes out what was buffered until then.
    pub fn keep_event(&mut self) -> Result<()> {
        self.buffered.take().map_or(Ok(()), |buffered| self.write(&buffered))
    }

    /// Decides how much of a batch's `body` can be kept, and counts the events that cannot. Returns where the
    /// kept part ends, or `None` if the whole batch is dropped.
    ///
    /// If the batch `may_be_cut` short, the items before the cut are kept. `next_item` decodes one item, and
    /// says whether it is a timed event.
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

    /// Reports progress through the old trace, and fails if the job was cancelled.
    pub fn advance(&self, bytes: usize) -> Result<()> {
        self.source.consumed(bytes);
        self.progress.advance(bytes as u64);
        self.progress.check()
    }

    /// Returns the warnings, or fails if no event was written.
    pub fn finish(mut self) -> Result<Warnings> {
        if self.buffered.is_some() {
            return Err(Error::NoEvents(
                "no event is left to write: the range has none that is whole".into(),
            ));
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

/// The offset of the text at the end of `bytes`, or their length if there is none. A crashing program may
/// write its message after a batch that it cut short, and that must not be decoded as events.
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
