//! Finds the batches, the strings and the stacks of a v1 trace, in parallel chunks.

use std::ops::Range;

use super::decode::{self, Item, V1};
use super::events;
use crate::formats::go::action::OwnerContext;
use crate::formats::go::cursor::observe_run;
use crate::formats::go::damage::Damage;
use crate::formats::go::encoding::Event;
use crate::formats::go::generation::{
    Batch, BatchEnd, Generation, SampleBatch, ScannedTrace, TableLocations,
};
use crate::formats::go::header::Version;
use crate::formats::go::tables::EntryLocation;
use crate::formats::varint::DecodeError;
use crate::formats::{ScanContext, split};
use crate::model::{Result, Warnings};

/// The number of the only generation.
pub const GENERATION: u64 = 1;
const CHUNK_BYTES: usize = 2 << 20;
/// The runtime's batches are at most 64 KiB. Longer ones are split, so that a slice never has much to skip.
const MAX_BATCH_BYTES: usize = 128 << 10;

/// What the scan found in one chunk of the file.
#[derive(Default)]
struct Chunk {
    batches: Vec<Batch>,
    batch_offsets: Vec<usize>,
    samples: Vec<SampleBatch>,
    strings: Vec<EntryLocation>,
    stacks: Vec<EntryLocation>,
    ticks_per_second: Option<u64>,
    first_gomaxprocs: Option<u64>,
    skipped: Vec<Range<usize>>,
    cut: Option<usize>,
}

/// Scans `range` of the file, which is what follows the header.
pub fn scan(context: &ScanContext, version: Version, range: Range<usize>) -> Result<ScannedTrace> {
    let file = &context.source.bytes()[..range.end];
    let mut first = Event::default();
    let starts_with_batch = decode::read_item(file, &mut { range.start }, &mut first) == Ok(Item::Batch);
    let parser = Parser { file, version, first_ticks: if starts_with_batch { first.args[1] } else { 0 } };
    let (mut all, mut damage) = (Chunk::default(), Damage::default());
    split::parse_chunks(
        context,
        range.clone(),
        context.slice_bytes.unwrap_or(CHUNK_BYTES),
        |chunk| decode::find_batch(file, chunk, parser.first_ticks),
        |chunk| parser.parse(chunk),
        |chunk| {
            all.batches.extend(chunk.batches);
            all.batch_offsets.extend(chunk.batch_offsets);
            all.samples.extend(chunk.samples);
            all.strings.extend(chunk.strings);
            all.stacks.extend(chunk.stacks);
            all.ticks_per_second = all.ticks_per_second.or(chunk.ticks_per_second);
            all.first_gomaxprocs = all.first_gomaxprocs.into_iter().chain(chunk.first_gomaxprocs).min();
            chunk.skipped.into_iter().for_each(|range| damage.skip(range));
            chunk.cut.into_iter().for_each(|offset| damage.cut_at(offset));
        },
    )?;

    let mut warnings = Warnings::default();
    damage.report(file, &mut warnings);
    if all.ticks_per_second.is_none() {
        warnings.note(
            "the trace was not stopped, or is cut short: it has no stacks and no clock rate, \
             so times are estimates for a processor of 2.5 GHz",
        );
    }
    let mut generation = Generation {
        first_base: parser.first_ticks,
        latest_base: all.batches.iter().map(|batch| batch.base).max().unwrap_or(0),
        batch_offsets: all.batch_offsets,
        ticks_per_second: all.ticks_per_second,
        batches: all.batches,
        samples: all.samples,
        tables: TableLocations::Entries { strings: all.strings, stacks: all.stacks },
        bytes: range.clone(),
        ..Generation::new(GENERATION, range.start)
    };
    generation.group_by_owner(false);
    Ok(ScannedTrace {
        version,
        generations: vec![generation],
        clock_snapshot: None,
        initial_state_end: all.first_gomaxprocs.unwrap_or(0),
        first_damage: damage.first(),
        warnings,
    })
}

struct Parser<'a> {
    file: &'a [u8],
    version: Version,
    first_ticks: u64,
}

impl Parser<'_> {
    fn parse(&self, range: Range<usize>) -> (Chunk, usize) {
        let (mut chunk, mut at, mut event) = (Chunk::default(), range.start, Event::default());
        while at < range.end {
            let start = at;
            match decode::read_item(self.file, &mut at, &mut event) {
                Ok(Item::Batch) if decode::is_plausible(event.args[1], self.first_ticks) => {
                    chunk.batch_offsets.push(start);
                    let (owner, mut base) = (event.args[0], Some(event.args[1]));
                    while let Some(ticks) = base {
                        base = self.parse_body(owner, ticks, &mut at, &mut chunk);
                    }
                }
                Err(DecodeError::Truncated) if self.file.len() - start < MAX_BATCH_BYTES => {
                    chunk.cut = Some(start);
                    at = self.file.len();
                }
                _ => {
                    at = decode::find_batch(self.file, start + 1..range.end, self.first_ticks)
                        .unwrap_or(range.end);
                    chunk.skipped.push(start..at);
                }
            }
        }
        (chunk, at)
    }

    /// Decodes up to the next batch or damage. If it stops earlier because the batch is too long, it
    /// returns the ticks to continue from.
    fn parse_body(&self, owner: u64, base: u64, at: &mut usize, chunk: &mut Chunk) -> Option<u64> {
        let (start, mut end, mut event) = (*at, *at, Event::default());
        let (mut ticks, mut batch_end) = (base, BatchEnd { ticks: None, context: OwnerContext::default() });
        let mut sampled: Option<Range<u64>> = None;
        while end - start < MAX_BATCH_BYTES {
            let mut next = end;
            match decode::read_item(self.file, &mut next, &mut event) {
                Ok(Item::Timed { .. }) => {
                    ticks = ticks.wrapping_add(event.args[0]);
                    let monotonic_ticks = batch_end.ticks.unwrap_or(base).max(ticks);
                    batch_end.ticks = Some(monotonic_ticks);
                    batch_end.context.observe(events::action(&event, self.version), owner, monotonic_ticks);
                    if event.kind == events::GOMAXPROCS
                        && chunk.first_gomaxprocs.is_none_or(|first| monotonic_ticks < first)
                    {
                        chunk.first_gomaxprocs = Some(monotonic_ticks);
                    }
                }
                Ok(Item::String { offset }) => chunk.strings.push((event.args[0], offset)),
                Ok(Item::Stack { offset }) => chunk.stacks.push((event.args[0], offset)),
                Ok(Item::Frequency) => {
                    chunk.ticks_per_second = Some(event.args[0]).filter(|&rate| rate as i64 > 0)
                }
                Ok(Item::Sample) => {
                    let at = events::sample(&event).ticks.min(u64::MAX - 2);
                    sampled =
                        Some(sampled.map_or(at..at + 1, |seen| seen.start.min(at)..seen.end.max(at + 1)));
                }
                Ok(Item::TimerGoroutine) => {}
                Ok(Item::Batch) | Err(_) => break,
            }
            end = next;
            if batch_end.ticks == Some(ticks) {
                let bytes = &self.file[..self.file.len().min(start + MAX_BATCH_BYTES)];
                (end, ticks) =
                    observe_run::<V1>(bytes, end, ticks, u64::MAX, &mut batch_end.context, self.version);
                batch_end.ticks = Some(ticks);
            }
        }
        chunk.samples.extend(sampled.map(|ticks| SampleBatch { body: start..end, ticks }));
        if batch_end.ticks.is_some() {
            chunk.batches.push(Batch { end: batch_end.into(), ..Batch::new(owner, base, start..end) });
        }
        *at = end;
        (end - start >= MAX_BATCH_BYTES).then_some(ticks)
    }
}
