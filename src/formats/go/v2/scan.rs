//! Finds the batches of a v2 trace by their lengths, and sorts them into generations.

use std::collections::BTreeMap;
use std::ops::Range;

use super::batch::{self, Entry, Header, Section};
use super::events::END_OF_GENERATION;
use crate::formats::go::damage::Damage;
use crate::formats::go::generation::{Batch, Generation, SampleBatch, ScannedTrace, TableLocations};
use crate::formats::go::header::Version;
use crate::formats::go::tables::Tables;
use crate::formats::varint::DecodeError;
use crate::formats::{ClockAnchors, ScanContext, split};
use crate::model::{Result, Warnings};

const CHUNK_BYTES: usize = 8 << 20;
const FIRST_WITH_END_MARKS: Version = Version(26);

/// What the scan meets between the header and the end of the trace.
enum Item {
    Batch(Header, Section),
    EndOfGeneration(usize),
    Foreign(Range<usize>),
    /// The file ends inside a header, which begins here.
    Cut(usize),
}

/// Scans `range` of the file, which is what follows the header.
pub fn scan(context: &ScanContext, version: Version, range: Range<usize>) -> Result<ScannedTrace> {
    let file = &context.source.bytes()[..range.end];
    let mut scanner = Scanner { file, version, ..Scanner::default() };
    split::parse_chunks(
        context,
        range,
        context.slice_bytes.unwrap_or(CHUNK_BYTES),
        |chunk| batch::find(file, chunk),
        |chunk| read_items(file, chunk, version),
        |items| items.into_iter().for_each(|item| scanner.take(item)),
    )?;
    Ok(scanner.finish())
}

/// Returns the items that begin in `chunk`, and the offset at which the last of them ends.
fn read_items(file: &[u8], chunk: Range<usize>, version: Version) -> (Vec<Item>, usize) {
    let (mut items, mut at) = (Vec::new(), chunk.start);
    // The mark is the character `4`, which foreign text may hold too, so it must lie next to a batch.
    let is_end_mark = |at: usize, before: &[Item]| {
        let is_due = version >= FIRST_WITH_END_MARKS && matches!(before.last(), Some(Item::Batch(..)));
        file.get(at) == Some(&END_OF_GENERATION)
            && (is_due || !matches!(Header::read(file, at + 1), Err(DecodeError::Invalid)))
    };
    // A chunk never starts on an end mark, so the one before it takes that.
    while at < chunk.end || is_end_mark(at, &items) {
        let (item, end) = match Header::read(file, at) {
            Ok(header) => {
                (Item::Batch(header.clone(), header.section(file)), header.body.end.min(file.len()))
            }
            Err(DecodeError::Truncated) => (Item::Cut(at), file.len()),
            Err(DecodeError::Invalid) if is_end_mark(at, &items) => (Item::EndOfGeneration(at), at + 1),
            Err(DecodeError::Invalid) => {
                let end = batch::find(file, at + 1..chunk.end).unwrap_or(chunk.end);
                (Item::Foreign(at..end), end)
            }
        };
        items.push(item);
        at = end;
    }
    (items, at)
}

/// Collects the items of all chunks, in file order.
#[derive(Default)]
struct Scanner<'a> {
    file: &'a [u8],
    version: Version,
    generations: BTreeMap<u64, Generation>,
    clock_snapshot: Option<(u64, ClockAnchors)>,
    /// The number of the latest batch's generation.
    latest: u64,
    /// Where a batch begins that the file ends in.
    cut_batch: Option<usize>,
    damage: Damage,
    warnings: Warnings,
}

impl Scanner<'_> {
    fn take(&mut self, item: Item) {
        match item {
            Item::Batch(header, section) => self.take_batch(header, section),
            Item::EndOfGeneration(offset) => {
                if let Some(generation) = self.generations.get_mut(&self.latest) {
                    generation.has_end_mark = self.version >= FIRST_WITH_END_MARKS;
                    generation.bytes.end = offset + 1;
                }
            }
            Item::Foreign(range) => self.damage.skip(range),
            Item::Cut(offset) => self.damage.cut_at(offset),
        }
    }

    fn take_batch(&mut self, header: Header, section: Section) {
        let body = header.body.start..header.body.end.min(self.file.len());
        if body != header.body {
            self.cut_batch = Some(header.offset);
            let missing = header.body.end - body.end;
            self.warnings.note(format!(
                "the file ends inside the batch at byte {}, {missing} bytes short",
                header.offset
            ));
        }
        let generation = self.generations.entry(header.generation);
        let generation = generation.or_insert_with(|| Generation::new(header.generation, header.offset));
        generation.batch_offsets.push(header.offset);
        (self.latest, generation.has_end_mark) = (header.generation, false);
        generation.bytes.end = body.end;
        generation.first_base = generation.first_base.min(header.ticks);
        generation.latest_base = generation.latest_base.max(header.ticks);
        generation.has_strings |= section == Section::Strings;
        match (section, &mut generation.tables) {
            (Section::Events, _) if !body.is_empty() => {
                generation.batches.push(Batch::new(header.thread, header.ticks, body))
            }
            (Section::Strings | Section::Stacks, TableLocations::InBatches(bodies)) => bodies.push(body),
            (Section::Samples, _) => generation.samples.push(SampleBatch { body, ticks: 0..u64::MAX }),
            (Section::Clocks, _) => self.read_clocks(&header, body),
            _ => {}
        }
    }

    fn read_clocks(&mut self, header: &Header, body: Range<usize>) {
        let read = batch::entries(&self.file[..body.end], body.start, |_, entry| match entry {
            Entry::Frequency(rate) if rate != 0 => {
                self.generations
                    .entry(header.generation)
                    .and_modify(|generation| generation.ticks_per_second = Some(rate));
            }
            Entry::Snapshot { delta, monotonic, seconds, nanos } if self.clock_snapshot.is_none() => {
                let wall = i64::try_from(i128::from(seconds) * 1_000_000_000 + i128::from(nanos)).ok();
                let read =
                    ClockAnchors { wall, monotonic: monotonic.try_into().ok(), ..ClockAnchors::default() };
                self.clock_snapshot = Some((header.ticks.wrapping_add(delta), read));
            }
            _ => {}
        });
        if let Err(offset) = read {
            self.warnings.at(offset, "a reading of the clocks could not be decoded");
        }
    }

    fn finish(mut self) -> ScannedTrace {
        self.damage.report(self.file, &mut self.warnings);
        let mut generations: Vec<Generation> = self.generations.into_values().collect();
        generations.iter_mut().for_each(|generation| generation.group_by_owner(true));
        for pair in generations.windows(2).filter(|pair| pair[0].number + 1 != pair[1].number) {
            self.warnings.at(pair[1].bytes.start, "a whole generation of the trace is missing");
        }
        if let Some(last) = generations.last().filter(|last| is_unfinished(last, self.version)) {
            self.warnings.note(format!(
                "the trace was not stopped, or is cut short: from byte {} on, names, stacks and some events may be missing",
                last.bytes.start
            ));
        }
        if generations.iter().all(|generation| generation.ticks_per_second.is_none()) {
            self.warnings.note("the rate of the clock is missing, so times assume the usual 64 ns a tick");
        }
        let first_damage = self.damage.first().or(self.cut_batch);
        let Self { version, clock_snapshot, warnings, .. } = self;
        ScannedTrace { version, generations, clock_snapshot, initial_state_end: 0, first_damage, warnings }
    }
}

/// Whether the generation lacks what the runtime writes as it ends one.
pub fn is_unfinished(generation: &Generation, version: Version) -> bool {
    !generation.has_strings || (version >= FIRST_WITH_END_MARKS && !generation.has_end_mark)
}

/// Finds the entries in a generation's batches of strings and stacks.
pub fn read_tables(file: &[u8], bodies: &[Range<usize>]) -> Tables {
    let (mut strings, mut stacks, mut damaged_at) = (Vec::new(), Vec::new(), Vec::new());
    for body in bodies {
        let read = batch::entries(&file[..body.end], body.start, |_, entry| match entry {
            Entry::String { id, offset, .. } => strings.push((id, offset)),
            Entry::Stack { id, offset } => stacks.push((id, offset)),
            _ => {}
        });
        damaged_at.extend(read.err().filter(|_| body.end < file.len()));
    }
    Tables { damaged_at, ..Tables::new(strings, stacks) }
}
