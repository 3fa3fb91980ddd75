//! Cutting and anonymizing the new layout, a generation at a time.

use std::ops::Range;

use super::disguise::Disguise;
use super::strings::{Roles, Strings};
use super::{DAMAGED_BATCH, Target, put, put_text};
use crate::formats::go::generation::Generation;
use crate::formats::go::layout::{Event, Layout};
use crate::formats::go::reader::GoReader;
use crate::formats::go::v2::batch::{self, Entry, Header, Section};
use crate::formats::go::v2::{FIRST_TO_MARK_ENDS, V2, events};
use crate::formats::varint;
use crate::model::Result;

/// Go's reader refuses a longer one.
const LONGEST_BODY: usize = 64 << 10;

/// A generation's batches in file order.
#[derive(Clone, Default)]
struct Found {
    headers: Vec<Header>,
    has_end_mark: bool,
}

/// `positions` are those of the generations to keep.
pub fn write<L: Layout>(
    reader: &GoReader<L>,
    positions: Range<usize>,
    mut disguise: Option<&mut Disguise>,
    target: &mut Target,
) -> Result<()> {
    let (file, generations) = (reader.source.bytes(), &reader.generations[positions.clone()]);
    let (found, roles) = (find_batches(generations, target), Roles::of::<L>());
    let marks_ends = reader.version >= FIRST_TO_MARK_ENDS;
    target.progress.restart(generations.iter().map(|generation| generation.bytes.len() as u64).sum());
    for ((position, generation), found) in positions.zip(generations).zip(found) {
        match disguise.as_deref_mut() {
            Some(disguise) => {
                let named = if generation.has_strings { position } else { position.saturating_sub(1) };
                let (tables, reasons) = (reader.tables(position), reader.tables(named));
                let strings = Strings::new(disguise, reader.names(&tables), reader.names(&reasons));
                Anonymizer { file, roles: &roles, strings }.generation(&found.headers, target)?;
            }
            None => {
                for header in &found.headers {
                    target.write(&file[header.offset..header.body.end])?;
                    target.advance(header.body.end - header.offset)?;
                }
            }
        }
        if marks_ends && found.has_end_mark {
            target.write(&[events::END_OF_GENERATION])?;
        }
        if !generation.has_strings || (marks_ends && !found.has_end_mark) {
            target
                .warnings
                .note("an unfinished generation was kept, and Go's own tools stop where it begins");
        }
    }
    Ok(())
}

fn find_batches(generations: &[Generation], target: &mut Target) -> Vec<Found> {
    let file = target.source.bytes();
    let mut found = vec![Found::default(); generations.len()];
    let mut at = generations.iter().map(|generation| generation.bytes.start).min().unwrap_or(0);
    let end = generations.iter().map(|generation| generation.bytes.end).max().unwrap_or(0);
    while at < end {
        let Ok(header) = Header::read(file, at) else {
            at = batch::find(file, at + 1..end).unwrap_or(end);
            continue;
        };
        let has_end_mark = file.get(header.body.end) == Some(&events::END_OF_GENERATION);
        at = header.body.end + usize::from(has_end_mark);
        target.source.consumed(header.body.len());
        if header.body.end > file.len() {
            target.warnings.at(header.offset, DAMAGED_BATCH);
        } else if let Ok(position) = generations.binary_search_by_key(&header.generation, |kept| kept.number)
        {
            found[position].headers.push(header);
            found[position].has_end_mark = has_end_mark;
        }
    }
    found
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
    fn generation(&mut self, headers: &[Header], target: &mut Target) -> Result<()> {
        let mut of_strings = None;
        for header in headers {
            let batches = match header.section(self.file) {
                Section::Events => Some(self.events(header)),
                Section::Stacks | Section::Samples | Section::Clocks => Some(self.entries(header)),
                Section::Strings => {
                    of_strings = of_strings.or(Some(header));
                    None
                }
                Section::Experimental => {
                    target.warnings.note("an experimental batch was left out");
                    None
                }
            };
            match batches {
                Some(Ok(batches)) => batches.write(target)?,
                Some(Err(offset)) => target.warnings.at(offset, DAMAGED_BATCH),
                None => {}
            }
            target.advance(header.body.end - header.offset)?;
        }
        of_strings.map_or(Ok(()), |header| self.string_table(header).write(target))
    }

    /// Fails with the place of what cannot be decoded.
    fn events(&mut self, header: &Header) -> Result<Batches, usize> {
        let (bytes, mut batches) = (&self.file[..header.body.end], Batches::like(header));
        let (mut start, mut end) = (header.body.start, header.body.start);
        let (mut event, mut changed) = (Event::default(), Vec::new());
        while V2::next_event(bytes, &mut end, &mut event).map_err(|_| start)? {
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
        Ok(batches)
    }

    fn entries(&mut self, header: &Header) -> Result<Batches, usize> {
        let (bytes, mut batches) = (&self.file[..header.body.end], Batches::like(header));
        batch::entries(bytes, header.body.start, |place, entry| match entry {
            Entry::Marker(marker) => batches.mark(marker),
            Entry::String { .. } => {}
            Entry::Stack { id, offset } => {
                let mut stack = vec![events::STACK];
                put(&mut stack, &[id]);
                self.strings.put_frames(&mut stack, offset);
                batches.add(&stack);
            }
            Entry::Sample(_) | Entry::Frequency(_) | Entry::Snapshot { .. } => batches.add(&bytes[place]),
        })?;
        Ok(batches)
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
