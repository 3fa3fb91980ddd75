//! Anonymizing the old layout.

use std::ops::Range;

use super::disguise::{Disguise, Role};
use super::strings::{Roles, Strings};
use super::{Target, put, put_text};
use crate::formats::go::layout::{Event, Layout};
use crate::formats::go::reader::GoReader;
use crate::formats::go::tables::text_at;
use crate::formats::go::v1::decode::{self, COUNT_SHIFT, COUNT_WITH_LENGTH, Item};
use crate::formats::go::v1::events;
use crate::formats::varint::Fault;
use crate::model::Result;

/// A batch has no bound on its length, so it is written in pieces of about this size.
const PIECE_BYTES: usize = 64 << 10;

pub fn anonymize<L: Layout>(
    reader: &GoReader<L>,
    disguise: &mut Disguise,
    target: &mut Target,
) -> Result<()> {
    let (generation, tables) = (&reader.generations[0], reader.tables(0));
    let (file, names) = (&reader.source.bytes()[..generation.bytes.end], reader.names(&tables));
    let mut writer = Writer { file, roles: Roles::of::<L>(), strings: Strings::new(disguise, names, names) };
    target.progress.restart(generation.bytes.len() as u64);
    let ends = generation.batch_offsets.iter().skip(1).copied().chain([file.len()]);
    for (&start, end) in generation.batch_offsets.iter().zip(ends) {
        let mut event = Event::default();
        let next_item = |bytes: &[u8], at: &mut usize| match (*at, decode::item(bytes, at, &mut event)?) {
            // The scan found this one implausible, or it would end the batch.
            (offset, Item::Batch) if offset > start => Err(Fault::Invalid),
            (_, item) => Ok(matches!(item, Item::Timed { .. })),
        };
        // A batch has no length, so any may turn out to be cut short by what follows it.
        if let Some(end) = target.select(start..end, true, next_item)? {
            writer.batch(start..end, target)?;
        }
        target.advance(end - start)?;
    }
    Ok(())
}

struct Writer<'a> {
    file: &'a [u8],
    roles: Roles,
    strings: Strings<'a>,
}

impl Writer<'_> {
    fn batch(&mut self, batch: Range<usize>, target: &mut Target) -> Result<()> {
        let (bytes, mut event) = (&self.file[..batch.end], Event::default());
        let (mut start, mut end, mut out) = (batch.start, batch.start, Vec::new());
        while let Ok(item) = decode::item(bytes, &mut end, &mut event) {
            let roles = self.roles.in_event(&event);
            match item {
                Item::String { .. } => {}
                Item::Stack { offset } => {
                    let mut numbers = Vec::new();
                    put(&mut numbers, &event.numbers[..1]);
                    self.strings.put_frames(&mut numbers, offset);
                    self.put_event(&mut out, event.kind, COUNT_WITH_LENGTH, &numbers);
                }
                Item::Timed { count } if !roles.is_empty() => {
                    self.strings.translate(&mut event, roles);
                    let mut numbers = Vec::new();
                    put(&mut numbers, &event.numbers[..count]);
                    self.put_event(&mut out, event.kind, count, &numbers);
                    if event.kind == events::USER_LOG {
                        let message = text_at(bytes, event.numbers[count] as usize);
                        put_text(&mut out, &self.strings.disguise.text(Role::Message, message));
                    }
                }
                Item::Timed { .. } | Item::Batch | Item::Frequency | Item::TimerGoroutine | Item::Sample => {
                    out.extend_from_slice(&bytes[start..end]);
                }
            }
            start = end;
            if out.len() >= PIECE_BYTES {
                target.write(&out)?;
                out.clear();
            }
        }
        target.write(&out)
    }

    /// The strings that are new come first, where the oldest readers need them.
    fn put_event(&mut self, out: &mut Vec<u8>, kind: u8, count: usize, numbers: &[u8]) {
        for (id, text) in self.strings.unwritten.drain(..) {
            out.push(events::STRING);
            put(out, &[id]);
            put_text(out, &text);
        }
        out.push(kind | (count.min(COUNT_WITH_LENGTH) as u8 - 1) << COUNT_SHIFT);
        if count >= COUNT_WITH_LENGTH {
            put(out, &[numbers.len() as u64]);
        }
        out.extend_from_slice(numbers);
    }
}
