//! A scanned trace of either encoding: its generations, with their clocks and tables.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rayon::prelude::*;

use super::clock::Clock;
use super::cursor::{Cursor, batch_end};
use super::encoding::Encoding;
use super::generation::{Generation, TableLocations};
use super::header::Version;
use super::tables::{EntryLocation, Resolver, Table, Tables};
use super::{v1, v2};
use crate::formats::{ScanContext, TableEntries, TableId};
use crate::model::{Error, Nanos, Result, Symbols, TimeRange};
use crate::source::Source;

/// How many generations' tables stay built when no replay is using them.
const TABLES_KEPT: usize = 4;

/// What replaying, listing and rewriting all work from. A generation's *position* is its index here,
/// whatever number the runtime gave it.
pub struct GoTrace {
    pub source: Arc<Source>,
    pub symbols: Arc<Symbols>,
    pub version: Version,
    pub generations: Vec<Generation>,
    /// The clock of each generation.
    pub clocks: Vec<Clock>,
    pub duration: Nanos,
    /// The tables of each generation, for as long as they are in use or in `recent_tables`.
    tables: Vec<Mutex<Weak<Tables>>>,
    recent_tables: Mutex<VecDeque<Arc<Tables>>>,
}

impl GoTrace {
    /// Fails if the generations hold no event.
    pub fn new<E: Encoding>(
        context: &ScanContext,
        version: Version,
        generations: Vec<Generation>,
    ) -> Result<Self> {
        let file = context.source.bytes();
        let Some(first) = generations.iter().find_map(|generation| first_ticks::<E>(file, generation)) else {
            return Err(Error::malformed(
                format!("the Go {version} trace has no events before it ends"),
                file.len(),
            ));
        };
        let first_rate = generations.iter().find_map(|generation| generation.ticks_per_second);
        let mut clock = Clock::new(first, first_rate.unwrap_or(E::DEFAULT_TICKS_PER_SECOND));
        let next_clock = |generation: &Generation| {
            clock = generation
                .ticks_per_second
                .map_or(clock, |rate| clock.continued(generation.first_base, rate));
            clock
        };
        let mut trace = Self {
            source: Arc::clone(&context.source),
            symbols: Arc::clone(&context.symbols),
            clocks: generations.iter().map(next_clock).collect(),
            duration: 0,
            tables: generations.iter().map(|_| Mutex::default()).collect(),
            recent_tables: Mutex::default(),
            version,
            generations,
        };
        // Neighbouring generations overlap a little, so the last event may be in the one before the last.
        let ends = (0..trace.generations.len()).rev().filter_map(|position| trace.end_of(position));
        trace.duration = ends.take(2).max().unwrap_or(0);
        Ok(trace)
    }

    pub fn tables(&self, position: usize) -> Arc<Tables> {
        let mut built = self.tables[position].lock();
        if let Some(tables) = built.upgrade() {
            return tables;
        }
        let tables = Arc::new(match &self.generations[position].tables {
            TableLocations::InBatches(bodies) => v2::read_tables(self.source.bytes(), bodies),
            TableLocations::Entries { strings, stacks } => Tables::new(strings.clone(), stacks.clone()),
        });
        *built = Arc::downgrade(&tables);
        let mut recent = self.recent_tables.lock();
        recent.truncate(TABLES_KEPT - 1);
        recent.push_front(Arc::clone(&tables));
        tables
    }

    /// The tables in which to look up the runtime's own reasons. Those have the same ids in every
    /// generation, so one that was cut short before its strings can use its predecessor's.
    pub fn reason_tables(&self, position: usize) -> Arc<Tables> {
        self.tables(if self.generations[position].has_strings {
            position
        } else {
            position.saturating_sub(1)
        })
    }

    pub fn resolver<'a>(&'a self, tables: &'a Tables) -> Resolver<'a> {
        Resolver { tables, file: self.source.bytes(), symbols: &self.symbols }
    }

    /// Applies `read` to each entry of one `table`, in every generation that covers `range`.
    pub fn table_entries<'a, T>(
        &'a self,
        range: TimeRange,
        table: fn(&Tables) -> &Table,
        read: impl Fn(&Tables, EntryLocation) -> T + Copy + 'a,
    ) -> TableEntries<'a, T> {
        Box::new(self.generations_covering(range).0.flat_map(move |position| {
            let (generation, tables) = (&self.generations[position], self.tables(position));
            self.source.consumed(generation.bytes.len());
            let locations: Vec<EntryLocation> = table(&tables).locations().collect();
            let id = |(id, _): EntryLocation| TableId { generation: generation.number, id };
            locations.into_iter().map(move |location| (id(location), read(&tables, location)))
        }))
    }

    /// The positions of the generations that give every state in `range`, and the time that they cover.
    pub fn generations_covering(&self, range: TimeRange) -> (Range<usize>, TimeRange) {
        let count = self.generations.len();
        let position_at = |time| (1..count).take_while(|&position| self.start_of(position) <= time).count();
        let (mut first, end) = (position_at(range.start), position_at(range.end) + 1);
        if first > 0 && self.end_of(first - 1) >= Some(range.start) {
            first -= 1;
        }
        let until = if end < count {
            self.end_of(end - 1).unwrap_or(0).max(self.start_of(end))
        } else {
            self.duration
        };
        let until = until.min(self.duration);
        (first..end, TimeRange::new(self.start_of(first).min(until), until))
    }

    /// The time at which a generation begins.
    pub fn start_of(&self, position: usize) -> Nanos {
        let ticks = if position == 0 { 0 } else { self.generations[position].first_base };
        self.clocks[position].time(ticks).min(self.duration)
    }

    /// The time of a generation's last event, if it has any.
    fn end_of(&self, position: usize) -> Option<Nanos> {
        let last_ticks = if self.version.is_v1() { last_ticks::<v1::V1> } else { last_ticks::<v2::V2> };
        Some(self.clocks[position].time(last_ticks(
            self.source.bytes(),
            &self.generations[position],
            self.version,
        )?))
    }
}

/// Ticks of the generation's CPU samples, among which are the earliest and the latest.
fn sample_ticks<E: Encoding>(file: &[u8], generation: &Generation) -> Vec<u64> {
    let mut ticks = Vec::new();
    for batch in &generation.samples {
        if batch.ticks.end == u64::MAX {
            E::samples(&file[..batch.body.end], batch.body.start, &mut |sample| ticks.push(sample.ticks));
        } else {
            ticks.extend([batch.ticks.start, batch.ticks.end - 1]);
        }
    }
    ticks
}

fn first_ticks<E: Encoding>(file: &[u8], generation: &Generation) -> Option<u64> {
    let first = |stream: &Range<usize>| {
        let mut cursor = Cursor::<E>::new(file, &generation.batches[stream.clone()]);
        cursor.advance_quietly().then_some(cursor.ticks)
    };
    generation.streams.iter().filter_map(first).chain(sample_ticks::<E>(file, generation)).min()
}

fn last_ticks<E: Encoding>(file: &[u8], generation: &Generation, version: Version) -> Option<u64> {
    let last = |stream: &Range<usize>| {
        generation.batches[stream.clone()]
            .iter()
            .rev()
            .find_map(|batch| batch_end::<E>(file, batch, version).ticks)
    };
    generation
        .streams
        .par_iter()
        .filter_map(last)
        .max()
        .max(sample_ticks::<E>(file, generation).into_iter().max())
}
