//! Writing a Go trace again: fewer generations of it, or with nothing private in it.
//!
//! An anonymous trace is built from decoded events, and no text is ever copied: each comes from an
//! allow-list or is a placeholder. A batch that is cut short keeps its whole events. One that does
//! not decode is left out, since foreign text just before the fault may have passed for events.

mod disguise;
mod public;
mod strings;
mod v1;
mod v2;

use std::io::Write;
use std::ops::Range;

use super::Version;
use super::layout::Layout;
use super::reader::GoReader;
use crate::formats::varint::Fault;
use crate::model::{Error, Progress, Result, TimeRange, Warnings, text};
use crate::source::Source;
use disguise::Disguise;
pub use disguise::Numberings;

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
    fault: Option<Fault>,
}

/// Where the new trace goes.
struct Target<'a> {
    out: &'a mut dyn Write,
    /// What waits until there is an event to write, so that a pipe gets nothing if there is none.
    held_back: Option<Vec<u8>>,
    source: &'a Source,
    progress: &'a Progress,
    events_left_out: u64,
    warnings: Warnings,
}

impl Target<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.held_back {
            Some(held_back) => held_back.write_all(bytes),
            None => self.out.write_all(bytes),
        }
        .map_err(Error::io("cannot write the output"))
    }

    /// Notes that the new trace has a timed event.
    fn keep_event(&mut self) -> Result<()> {
        self.held_back.take().map_or(Ok(()), |held_back| self.write(&held_back))
    }

    /// Decides how much of a batch's `body` can be kept, counts the events that cannot, and returns
    /// where the kept part ends. `next_item` decodes one item, and says whether it is a timed event.
    fn select(
        &mut self,
        body: Range<usize>,
        may_be_cut: bool,
        mut next_item: impl FnMut(&[u8], &mut usize) -> Result<bool, Fault>,
    ) -> Result<Option<usize>> {
        let file = self.source.bytes();
        let mut decode_to = |end: usize| {
            let mut decoded = Decoded { end: body.start, events: 0, fault: None };
            while decoded.end < end && decoded.fault.is_none() {
                let mut next = decoded.end;
                match next_item(&file[..end], &mut next) {
                    Ok(is_event) => {
                        (decoded.end, decoded.events) = (next, decoded.events + u64::from(is_event))
                    }
                    Err(fault) => decoded.fault = Some(fault),
                }
            }
            decoded
        };
        let all = decode_to(body.end);
        let is_cut = may_be_cut && all.fault.is_some();
        let kept =
            if is_cut { decode_to(body.start + trailing_text_start(&file[body.clone()])) } else { all };
        let is_usable = kept.fault.is_none() || (is_cut && kept.fault == Some(Fault::Cut));
        self.events_left_out +=
            all.events + u64::from(all.fault.is_some()) - if is_usable { kept.events } else { 0 };
        if !is_usable {
            self.warnings.at(body.start, DAMAGED_BATCH);
        } else if kept.events > 0 {
            self.keep_event()?;
        }
        Ok(is_usable.then_some(kept.end))
    }

    /// Notes that this much more of the old trace has been dealt with.
    fn advance(&self, bytes: usize) -> Result<()> {
        self.source.consumed(bytes);
        self.progress.advance(bytes as u64);
        self.progress.check()
    }

    fn finish(mut self) -> Result<Warnings> {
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

pub fn rewrite<L: Layout>(
    reader: &GoReader<L>,
    range: TimeRange,
    anonymize: bool,
    out: &mut dyn Write,
    progress: &Progress,
) -> Result<(TimeRange, Warnings)> {
    let (version, whole) = (reader.version, TimeRange::new(0, reader.duration));
    let is_old = version < Version::FIRST_V2;
    if is_old && !(anonymize && range.covers(whole)) {
        return Err(Error::Unsupported(format!(
            "a trace from before Go {} has no generations to cut at, and can only be anonymized whole; \
             for a part of it, try `tracedive export --from T --to T`",
            Version::FIRST_V2
        )));
    }
    let (held_back, warnings) = (Some(version.header()), Warnings::default());
    let mut target =
        Target { out, held_back, source: &reader.source, progress, events_left_out: 0, warnings };
    let mut numberings = reader.numberings.lock();
    let mut disguise = Disguise::new(version.0, std::mem::take(&mut numberings));
    let (generations, covered) = reader.generations_covering(range);
    if is_old {
        v1::anonymize(reader, &mut disguise, &mut target)?;
    } else {
        v2::write(reader, generations, anonymize.then_some(&mut disguise), &mut target)?;
    }
    *numberings = disguise.numberings;
    Ok((covered, target.finish()?))
}

fn put(out: &mut Vec<u8>, numbers: &[u64]) {
    numbers.iter().for_each(|&number| prost::encoding::encode_varint(number, out));
}

fn put_text(out: &mut Vec<u8>, text: &str) {
    put(out, &[text.len() as u64]);
    out.extend_from_slice(text.as_bytes());
}
