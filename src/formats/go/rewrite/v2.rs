//! Cuts or anonymizes a v2 trace, one generation at a time.

use std::ops::Range;

use super::output::{Output, put_text, put_varints};
use super::placeholders::Placeholders;
use super::strings::{StringArguments, StringTable};
use crate::formats::go::encoding::{Encoding, Event};
use crate::formats::go::trace::GoTrace;
use crate::formats::go::v2::batch::{self, Entry, Header, Section};
use crate::formats::go::v2::{V2, events, is_unfinished};
use crate::formats::varint;
use crate::model::Result;

/// Go's own reader refuses a batch with a longer body.
const MAX_BODY_BYTES: usize = 64 << 10;

/// Writes the generations at `positions`, anonymized if there are `placeholders`.
pub fn write(
    trace: &GoTrace,
    positions: Range<usize>,
    mut placeholders: Option<&mut Placeholders>,
    output: &mut Output,
) -> Result<()> {
    let (generations, arguments) = (&trace.generations[positions.clone()], StringArguments::of::<V2>());
    output.progress.restart(generations.iter().map(|generation| generation.bytes.len() as u64).sum());
    for (position, generation) in positions.zip(generations) {
        let file = &trace.source.bytes()[..generation.bytes.end];
        let headers = generation.batch_offsets.iter().filter_map(|&offset| Header::read(file, offset).ok());
        match placeholders.as_deref_mut() {
            Some(placeholders) => {
                let (tables, reasons) = (trace.tables(position), trace.reason_tables(position));
                let strings =
                    StringTable::new(placeholders, trace.resolver(&tables), trace.resolver(&reasons));
                Anonymizer { file, arguments: &arguments, strings }.generation(headers, output)?;
            }
            None => headers.into_iter().try_for_each(|header| copy_batch(file, &header, output))?,
        }
        if generation.has_end_mark {
            output.write(&[events::END_OF_GENERATION])?;
        }
        if is_unfinished(generation, trace.version) {
            output
                .warnings
                .note("an unfinished generation was kept, and Go's own tools stop where it begins");
        }
    }
    Ok(())
}

/// Copies a batch as it is. One that is cut short gets a new header for its whole events.
fn copy_batch(file: &[u8], header: &Header, output: &mut Output) -> Result<()> {
    if let Some(whole) = file.get(header.offset..header.body.end) {
        if header.section(file) == Section::Events && !header.body.is_empty() {
            output.keep_event()?;
        }
        output.write(whole)?;
    } else if let Some(body) = select(file, header, output)? {
        BatchWriter { body: file[body].to_vec(), ..BatchWriter::for_batch(header) }.write(output)?;
    }
    output.advance(header.body.end - header.offset)
}

/// The part of a batch's body that can be kept, if any.
fn select(file: &[u8], header: &Header, output: &mut Output) -> Result<Option<Range<usize>>> {
    let (start, section) = (header.body.start, header.section(file));
    if section == Section::Experimental {
        output.warnings.note("an experimental batch was left out");
        return Ok(None);
    }
    let mut event = Event::default();
    let next_item = |bytes: &[u8], at: &mut usize| match section {
        Section::Events => V2::next_event(bytes, at, &mut event),
        _ => batch::read_entry(bytes, at).map(|_| false),
    };
    let (body, is_cut) = (start..header.body.end.min(file.len()), header.body.end > file.len());
    let kept = output.select(body, is_cut, next_item)?;
    Ok(kept.map(|end| start..end))
}

/// Writes one batch again, as several if it has grown too long.
struct BatchWriter {
    finished: Vec<u8>,
    body: Vec<u8>,
    generation: u64,
    thread: u64,
    /// The ticks that the first event of `body` counts from, and the ticks of its latest event.
    base: u64,
    ticks: u64,
    /// The byte that each body begins with, in a batch of table entries.
    marker: Option<u8>,
}

impl BatchWriter {
    fn for_batch(header: &Header) -> Self {
        let &Header { generation, thread, ticks, .. } = header;
        Self { finished: Vec::new(), body: Vec::new(), generation, thread, base: ticks, ticks, marker: None }
    }

    fn mark(&mut self, marker: u8) {
        self.add(&[marker]);
        self.marker = Some(marker);
    }

    #[inline]
    fn add(&mut self, entry: &[u8]) {
        if self.body.len() + entry.len() > MAX_BODY_BYTES {
            self.close();
            self.body.extend(self.marker);
        }
        self.body.extend_from_slice(entry);
    }

    fn close(&mut self) {
        self.finished.push(events::BATCH);
        put_varints(&mut self.finished, &[self.generation, self.thread, self.base]);
        // The length is padded as the runtime pads it, since that is how a batch is found again after
        // damage.
        let digit = |place: usize| (self.body.len() as u64 >> (7 * place)) as u8 & 0x7f;
        self.finished.extend((0..varint::MAX_BYTES - 1).map(|place| digit(place) | 0x80).chain([0]));
        self.finished.append(&mut self.body);
        self.base = self.ticks;
    }

    fn write(mut self, output: &mut Output) -> Result<()> {
        self.close();
        output.write(&self.finished)
    }
}

struct Anonymizer<'a> {
    file: &'a [u8],
    arguments: &'a StringArguments,
    strings: StringTable<'a>,
}

impl Anonymizer<'_> {
    fn generation(&mut self, headers: impl Iterator<Item = Header>, output: &mut Output) -> Result<()> {
        let mut strings_header = None;
        for mut header in headers {
            output.advance(header.body.end - header.offset)?;
            let section = header.section(self.file);
            if section == Section::Strings {
                strings_header.get_or_insert(header);
            } else if let Some(body) = select(self.file, &header, output)? {
                header.body = body;
                let writer =
                    if section == Section::Events { self.events(&header) } else { self.entries(&header) };
                writer.write(output)?;
            }
        }
        strings_header.map_or(Ok(()), |header| self.string_table(&header).write(output))
    }

    fn events(&mut self, header: &Header) -> BatchWriter {
        let (bytes, mut writer) = (&self.file[..header.body.end], BatchWriter::for_batch(header));
        let (mut start, mut end) = (header.body.start, header.body.start);
        let (mut event, mut changed) = (Event::default(), Vec::new());
        while V2::next_event(bytes, &mut end, &mut event) == Ok(true) {
            match self.arguments.in_event(&event) {
                [] => writer.add(&bytes[start..end]),
                arguments => {
                    self.strings.translate(&mut event, arguments);
                    changed.clear();
                    changed.push(event.kind);
                    put_varints(
                        &mut changed,
                        &event.args[..events::ARG_COUNTS[usize::from(event.kind)].into()],
                    );
                    writer.add(&changed);
                }
            }
            (writer.ticks, start) = (writer.ticks.wrapping_add(event.args[0]), end);
        }
        writer
    }

    fn entries(&mut self, header: &Header) -> BatchWriter {
        let (bytes, mut writer) = (&self.file[..header.body.end], BatchWriter::for_batch(header));
        let _ = batch::entries(bytes, header.body.start, |place, entry| match entry {
            Entry::Marker(marker) => writer.mark(marker),
            Entry::String { .. } => {}
            Entry::Stack { id, offset } => {
                let mut stack = vec![events::STACK];
                put_varints(&mut stack, &[id]);
                self.strings.put_frames(&mut stack, offset);
                writer.add(&stack);
            }
            Entry::Sample(_) | Entry::Frequency(_) | Entry::Snapshot { .. } => writer.add(&bytes[place]),
        });
        writer
    }

    fn string_table(&mut self, header: &Header) -> BatchWriter {
        let mut writer = BatchWriter::for_batch(header);
        writer.mark(events::STRINGS);
        for (id, text) in self.strings.unwritten.drain(..) {
            let mut entry = vec![events::STRING];
            put_varints(&mut entry, &[id]);
            put_text(&mut entry, &text);
            writer.add(&entry);
        }
        writer
    }
}
