//! Finds the batches of the old layout, which takes decoding every event.

use std::ops::Range;

use super::decode::{self, Item};
use super::{V1, events};
use crate::formats::go::action::Context;
use crate::formats::go::damage::Damage;
use crate::formats::go::generation::{Batch, Contents, Ending, Generation, SampleBatch, TablePlaces};
use crate::formats::go::layout::Event;
use crate::formats::go::tables::Place;
use crate::formats::go::{Version, merge};
use crate::formats::varint::Fault;
use crate::formats::{ScanContext, split};
use crate::model::{Result, Warnings};

/// The number of the only generation.
pub const GENERATION: u64 = 1;
const CHUNK_BYTES: usize = 2 << 20;
/// The runtime's batches are at most 64 KiB. Longer ones are split, so that slices skip little.
const LONGEST_BATCH: usize = 128 << 10;

/// What one chunk holds.
#[derive(Default)]
struct Chunk {
    batches: Vec<Batch>,
    batch_offsets: Vec<usize>,
    samples: Vec<SampleBatch>,
    strings: Vec<Place>,
    stacks: Vec<Place>,
    ticks_a_second: Option<u64>,
    first_gomaxprocs: Option<u64>,
    skipped: Vec<Range<usize>>,
    cut: Option<usize>,
}

pub fn scan(context: &ScanContext, version: Version, range: Range<usize>) -> Result<Contents> {
    let file = &context.source.bytes()[..range.end];
    let mut first = Event::default();
    let starts_with_batch = decode::item(file, &mut { range.start }, &mut first) == Ok(Item::Batch);
    let parser = Parser { file, version, first_ticks: if starts_with_batch { first.numbers[1] } else { 0 } };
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
            all.ticks_a_second = all.ticks_a_second.or(chunk.ticks_a_second);
            all.first_gomaxprocs = all.first_gomaxprocs.into_iter().chain(chunk.first_gomaxprocs).min();
            chunk.skipped.into_iter().for_each(|range| damage.skip(range));
            chunk.cut.into_iter().for_each(|offset| damage.cut_at(offset));
        },
    )?;

    let mut warnings = Warnings::default();
    damage.report(file, &mut warnings);
    if all.ticks_a_second.is_none() {
        warnings.note(
            "the trace was not stopped, or is cut short: it has no stacks and no clock rate, \
             so times are estimates for a processor of 2.5 GHz",
        );
    }
    let mut generation = Generation {
        first_base: parser.first_ticks,
        latest_base: all.batches.iter().map(|batch| batch.base).max().unwrap_or(0),
        batch_offsets: all.batch_offsets,
        ticks_a_second: all.ticks_a_second,
        batches: all.batches,
        samples: all.samples,
        tables: TablePlaces::Listed { strings: all.strings, stacks: all.stacks },
        bytes: range.clone(),
        ..Generation::new(GENERATION, range.start)
    };
    generation.file_by_owner(false);
    Ok(Contents {
        version,
        generations: vec![generation],
        clock_snapshot: None,
        listing_end: all.first_gomaxprocs.unwrap_or(0),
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
            match decode::item(self.file, &mut at, &mut event) {
                Ok(Item::Batch) if decode::is_plausible(event.numbers[1], self.first_ticks) => {
                    chunk.batch_offsets.push(start);
                    let (owner, mut base) = (event.numbers[0], Some(event.numbers[1]));
                    while let Some(ticks) = base {
                        base = self.parse_body(owner, ticks, &mut at, &mut chunk);
                    }
                }
                Err(Fault::Cut) if self.file.len() - start < LONGEST_BATCH => {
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

    /// Reads up to the next batch or fault. If it stops because the batch is too long, it returns the
    /// ticks to go on from.
    fn parse_body(&self, owner: u64, base: u64, at: &mut usize, chunk: &mut Chunk) -> Option<u64> {
        let (start, mut end, mut event) = (*at, *at, Event::default());
        let (mut ticks, mut ending) = (base, Ending { ticks: None, context: Context::default() });
        let mut sampled: Option<Range<u64>> = None;
        while end - start < LONGEST_BATCH {
            let mut next = end;
            match decode::item(self.file, &mut next, &mut event) {
                Ok(Item::Timed { .. }) => {
                    ticks = ticks.wrapping_add(event.numbers[0]);
                    let steady = ending.ticks.unwrap_or(base).max(ticks);
                    ending.ticks = Some(steady);
                    ending.context.observe(events::action(&event, self.version), owner, steady);
                    if event.kind == events::GOMAXPROCS
                        && chunk.first_gomaxprocs.is_none_or(|first| steady < first)
                    {
                        chunk.first_gomaxprocs = Some(steady);
                    }
                }
                Ok(Item::String { offset }) => chunk.strings.push((event.numbers[0], offset)),
                Ok(Item::Stack { offset }) => chunk.stacks.push((event.numbers[0], offset)),
                Ok(Item::Frequency) => {
                    chunk.ticks_a_second = Some(event.numbers[0]).filter(|&rate| rate as i64 > 0)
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
            if ending.ticks == Some(ticks) {
                let bytes = &self.file[..self.file.len().min(start + LONGEST_BATCH)];
                (end, ticks) =
                    merge::skim::<V1>(bytes, end, ticks, u64::MAX, &mut ending.context, self.version);
                ending.ticks = Some(ticks);
            }
        }
        chunk.samples.extend(sampled.map(|ticks| SampleBatch { body: start..end, ticks }));
        if ending.ticks.is_some() {
            chunk.batches.push(Batch { ending: ending.into(), ..Batch::new(owner, base, start..end) });
        }
        *at = end;
        (end - start >= LONGEST_BATCH).then_some(ticks)
    }
}
