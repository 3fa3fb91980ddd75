//! Cutting and anonymizing the new layout, a generation at a time.

use std::ops::Range;

use super::disguise::Disguise;
use super::strings::{Roles, Strings};
use super::{Target, put, put_text};
use crate::formats::go::layout::{Event, Layout};
use crate::formats::go::reader::GoReader;
use crate::formats::go::v2::batch::{self, Entry, Header, Section};
use crate::formats::go::v2::{V2, events, is_unfinished};
use crate::formats::varint;
use crate::model::Result;

/// Go's reader refuses a longer one.
const LONGEST_BODY: usize = 64 << 10;

/// `positions` are those of the generations to keep.
pub fn write<L: Layout>(
    reader: &GoReader<L>,
    positions: Range<usize>,
    mut disguise: Option<&mut Disguise>,
    target: &mut Target,
) -> Result<()> {
    let (generations, roles) = (&reader.generations[positions.clone()], Roles::of::<L>());
    target.progress.restart(generations.iter().map(|generation| generation.bytes.len() as u64).sum());
    for (position, generation) in positions.zip(generations) {
        let file = &reader.source.bytes()[..generation.bytes.end];
        let headers = generation.batch_offsets.iter().filter_map(|&offset| Header::read(file, offset).ok());
        match disguise.as_deref_mut() {
            Some(disguise) => {
                let named = if generation.has_strings { position } else { position.saturating_sub(1) };
                let (tables, reasons) = (reader.tables(position), reader.tables(named));
                let strings = Strings::new(disguise, reader.names(&tables), reader.names(&reasons));
                Anonymizer { file, roles: &roles, strings }.generation(headers, target)?;
            }
            None => headers.into_iter().try_for_each(|header| copy_batch(file, &header, target))?,
        }
        if generation.has_end_mark {
            target.write(&[events::END_OF_GENERATION])?;
        }
        if is_unfinished(generation, reader.version) {
            target
                .warnings
                .note("an unfinished generation was kept, and Go's own tools stop where it begins");
        }
    }
    Ok(())
}

/// Copies a batch as it is. One that is cut short gets a new header for its whole events.
fn copy_batch(file: &[u8], header: &Header, target: &mut Target) -> Result<()> {
    if let Some(whole) = file.get(header.offset..header.body.end) {
        if header.section(file) == Section::Events && !header.body.is_empty() {
            target.keep_event()?;
        }
        target.write(whole)?;
    } else if let Some(body) = select(file, header, target)? {
        Batches { body: file[body].to_vec(), ..Batches::like(header) }.write(target)?;
    }
    target.advance(header.body.end - header.offset)
}

/// The part of a batch's body that can be kept, if any.
fn select(file: &[u8], header: &Header, target: &mut Target) -> Result<Option<Range<usize>>> {
    let (start, section) = (header.body.start, header.section(file));
    if section == Section::Experimental {
        target.warnings.note("an experimental batch was left out");
        return Ok(None);
    }
    let mut event = Event::default();
    let next_item = |bytes: &[u8], at: &mut usize| match section {
        Section::Events => V2::next_event(bytes, at, &mut event),
        _ => batch::read_entry(bytes, at).map(|_| false),
    };
    let (body, is_cut) = (start..header.body.end.min(file.len()), header.body.end > file.len());
    let kept = target.select(body, is_cut, next_item)?;
    Ok(kept.map(|end| start..end))
}

/// What one batch becomes: several, if it has grown too long.
struct Batches {
    done: Vec<u8>,
    body: Vec<u8>,
    generation: u64,
    thread: u64,
    /// What the first event of `body` counts from, and what the next one does.
    base: u64,
    ticks: u64,
    /// What each body begins with.
    marker: Option<u8>,
}

impl Batches {
    fn like(header: &Header) -> Self {
        let &Header { generation, thread, ticks, .. } = header;
        Self { done: Vec::new(), body: Vec::new(), generation, thread, base: ticks, ticks, marker: None }
    }

    fn mark(&mut self, marker: u8) {
        self.add(&[marker]);
        self.marker = Some(marker);
    }

    #[inline]
    fn add(&mut self, entry: &[u8]) {
        if self.body.len() + entry.len() > LONGEST_BODY {
            self.close();
            self.body.extend(self.marker);
        }
        self.body.extend_from_slice(entry);
    }

    fn close(&mut self) {
        self.done.push(events::BATCH);
        put(&mut self.done, &[self.generation, self.thread, self.base]);
        // Padded as the runtime does it, which is how a batch is found again after damage.
        let digit = |place: usize| (self.body.len() as u64 >> (7 * place)) as u8 & 0x7f;
        self.done.extend((0..varint::LONGEST - 1).map(|place| digit(place) | 0x80).chain([0]));
        self.done.append(&mut self.body);
        self.base = self.ticks;
    }

    fn write(mut self, target: &mut Target) -> Result<()> {
        self.close();
        target.write(&self.done)
    }
}

struct Anonymizer<'a> {
    file: &'a [u8],
    roles: &'a Roles,
    strings: Strings<'a>,
}

impl Anonymizer<'_> {
    fn generation(&mut self, headers: impl Iterator<Item = Header>, target: &mut Target) -> Result<()> {
        let mut of_strings = None;
        for mut header in headers {
            target.advance(header.body.end - header.offset)?;
            let section = header.section(self.file);
            if section == Section::Strings {
                of_strings.get_or_insert(header);
            } else if let Some(body) = select(self.file, &header, target)? {
                header.body = body;
                let batches =
                    if section == Section::Events { self.events(&header) } else { self.entries(&header) };
                batches.write(target)?;
            }
        }
        of_strings.map_or(Ok(()), |header| self.string_table(&header).write(target))
    }

    fn events(&mut self, header: &Header) -> Batches {
        let (bytes, mut batches) = (&self.file[..header.body.end], Batches::like(header));
        let (mut start, mut end) = (header.body.start, header.body.start);
        let (mut event, mut changed) = (Event::default(), Vec::new());
        while V2::next_event(bytes, &mut end, &mut event) == Ok(true) {
            match self.roles.in_event(&event) {
                [] => batches.add(&bytes[start..end]),
                roles => {
                    self.strings.translate(&mut event, roles);
                    changed.clear();
                    changed.push(event.kind);
                    put(&mut changed, &event.numbers[..events::NUMBERS[usize::from(event.kind)].into()]);
                    batches.add(&changed);
                }
            }
            (batches.ticks, start) = (batches.ticks.wrapping_add(event.numbers[0]), end);
        }
        batches
    }

    fn entries(&mut self, header: &Header) -> Batches {
        let (bytes, mut batches) = (&self.file[..header.body.end], Batches::like(header));
        let _ = batch::entries(bytes, header.body.start, |place, entry| match entry {
            Entry::Marker(marker) => batches.mark(marker),
            Entry::String { .. } => {}
            Entry::Stack { id, offset } => {
                let mut stack = vec![events::STACK];
                put(&mut stack, &[id]);
                self.strings.put_frames(&mut stack, offset);
                batches.add(&stack);
            }
            Entry::Sample(_) | Entry::Frequency(_) | Entry::Snapshot { .. } => batches.add(&bytes[place]),
        });
        batches
    }

    fn string_table(&mut self, header: &Header) -> Batches {
        let mut batches = Batches::like(header);
        batches.mark(events::STRINGS);
        for (id, text) in self.strings.unwritten.drain(..) {
            let mut entry = vec![events::STRING];
            put(&mut entry, &[id]);
            put_text(&mut entry, &text);
            batches.add(&entry);
        }
        batches
    }
}
