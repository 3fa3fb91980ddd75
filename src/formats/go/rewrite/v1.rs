//! Anonymizes a v1 trace, which cannot be cut.

use std::ops::Range;

use super::output::{Output, put_text, put_varints};
use super::placeholders::{Placeholders, TextRole};
use super::strings::{StringArguments, StringTable};
use crate::formats::go::encoding::Event;
use crate::formats::go::tables::text_at;
use crate::formats::go::trace::GoTrace;
use crate::formats::go::v1::decode::{self, COUNT_SHIFT, COUNT_WITH_LENGTH, Item};
use crate::formats::go::v1::{V1, events};
use crate::formats::varint::DecodeError;
use crate::model::Result;

/// A batch has no bound on its length, so it is written in pieces of about this size.
const PIECE_BYTES: usize = 64 << 10;

pub fn anonymize(trace: &GoTrace, placeholders: &mut Placeholders, output: &mut Output) -> Result<()> {
    let (generation, tables) = (&trace.generations[0], trace.tables(0));
    let (file, names) = (&trace.source.bytes()[..generation.bytes.end], trace.resolver(&tables));
    let mut anonymizer = Anonymizer {
        file,
        arguments: StringArguments::of::<V1>(),
        strings: StringTable::new(placeholders, names, names),
    };
    output.progress.restart(generation.bytes.len() as u64);
    let ends = generation.batch_offsets.iter().skip(1).copied().chain([file.len()]);
    for (&start, end) in generation.batch_offsets.iter().zip(ends) {
        let mut event = Event::default();
        let next_item = |bytes: &[u8], at: &mut usize| match (*at, decode::read_item(bytes, at, &mut event)?)
        {
            // The scan found this one implausible, or it would end the batch.
            (offset, Item::Batch) if offset > start => Err(DecodeError::Invalid),
            (_, item) => Ok(matches!(item, Item::Timed { .. })),
        };
        // A batch has no length, so any may turn out to be cut short by what follows it.
        if let Some(end) = output.select(start..end, true, next_item)? {
            anonymizer.batch(start..end, output)?;
        }
        output.advance(end - start)?;
    }
    Ok(())
}

struct Anonymizer<'a> {
    file: &'a [u8],
    arguments: StringArguments,
    strings: StringTable<'a>,
}

impl Anonymizer<'_> {
    fn batch(&mut self, batch: Range<usize>, output: &mut Output) -> Result<()> {
        let (bytes, mut event) = (&self.file[..batch.end], Event::default());
        let (mut start, mut end, mut out) = (batch.start, batch.start, Vec::new());
        while let Ok(item) = decode::read_item(bytes, &mut end, &mut event) {
            let arguments = self.arguments.in_event(&event);
            match item {
                Item::String { .. } => {}
                Item::Stack { offset } => {
                    let mut numbers = Vec::new();
                    put_varints(&mut numbers, &event.args[..1]);
                    self.strings.put_frames(&mut numbers, offset);
                    self.put_event(&mut out, event.kind, COUNT_WITH_LENGTH, &numbers);
                }
                Item::Timed { count } if !arguments.is_empty() => {
                    self.strings.translate(&mut event, arguments);
                    let mut numbers = Vec::new();
                    put_varints(&mut numbers, &event.args[..count]);
                    self.put_event(&mut out, event.kind, count, &numbers);
                    if event.kind == events::USER_LOG {
                        let message = text_at(bytes, event.args[count] as usize);
                        put_text(&mut out, &self.strings.placeholders.text(TextRole::Message, message));
                    }
                }
                Item::Timed { .. } | Item::Batch | Item::Frequency | Item::TimerGoroutine | Item::Sample => {
                    out.extend_from_slice(&bytes[start..end]);
                }
            }
            start = end;
            if out.len() >= PIECE_BYTES {
                output.write(&out)?;
                out.clear();
            }
        }
        output.write(&out)
    }

    /// Writes an event after the new strings that it uses, since the oldest readers need those first.
    fn put_event(&mut self, out: &mut Vec<u8>, kind: u8, count: usize, numbers: &[u8]) {
        for (id, text) in self.strings.unwritten.drain(..) {
            out.push(events::STRING);
            put_varints(out, &[id]);
            put_text(out, &text);
        }
        out.push(kind | (count.min(COUNT_WITH_LENGTH) as u8 - 1) << COUNT_SHIFT);
        if count >= COUNT_WITH_LENGTH {
            put_varints(out, &[numbers.len() as u64]);
        }
        out.extend_from_slice(numbers);
    }
}
