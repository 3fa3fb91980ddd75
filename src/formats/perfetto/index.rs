//! The first pass: cuts the file into batches, and gives each the state that it starts in.
//!
//! A worker cannot know that state. So it only lists the few packets that change it, and sums the
//! timestamps between them. Those lists are then played in file order, which takes little time.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::clocks::{Clocks, Converter, Snapshots};
use super::interned::{TableId, Tables};
use super::packet::{self, Damage, Packet, Packets, kind};
use super::sequence::{Advance, State};
use super::system::System;
use super::tracks::Tracks;
use crate::formats::protobuf::get;
use crate::formats::{ScanContext, split};
use crate::model::{CompactSort, Result, Symbols, TimeRange, Track, TrackClass, Warnings};
use crate::source::Source;

const MAX_BATCH_BYTES: usize = 64 << 10;
const BATCHES_A_SLICE: usize = 8;
const BATCHES_A_CHUNK: usize = 16;
/// A checkpoint or a snapshot takes the memory of about this many interned entries.
const CHECKPOINT_ENTRIES: usize = 10;
/// Entries lie scattered, so each that is looked up keeps about this much of the file resident.
const ENTRY_PAGE_BYTES: usize = 1 << 10;
/// Until 2116, if they are dates. Two such times can be subtracted.
const ANY_TIME: TimeRange = TimeRange::new(-(1 << 62), (1 << 62) - 1);

/// A stretch of whole packets that can be decoded alone.
pub struct Batch {
    pub bytes: Range<usize>,
    /// The state that each of its sequences starts in, by sequence.
    pub checkpoints: Box<[State]>,
}

/// All that it takes to decode any batch.
pub struct Index {
    pub source: Arc<Source>,
    pub symbols: Arc<Symbols>,
    pub batches: Vec<Batch>,
    /// The offsets of the compressed packets.
    pub compressed: Vec<usize>,
    pub tables: Tables,
    pub clocks: Clocks,
    /// An event with a time outside it is taken to have none.
    pub believable: TimeRange,
    pub tracks: Tracks,
    pub system: System,
    pub sequences: usize,
    pub warnings: Warnings,
}

impl Index {
    pub fn build(context: &ScanContext, slice_bytes: usize) -> Result<Self> {
        let (file, batch_bytes) =
            (context.source.bytes(), (slice_bytes / BATCHES_A_SLICE).clamp(1, MAX_BATCH_BYTES));
        let (mut builder, mut outcome) = (Builder::new(context), Ok(()));
        context.progress.restart(file.len() as u64);
        split::parse_chunks(
            context,
            0..file.len(),
            batch_bytes * BATCHES_A_CHUNK,
            |range| packet::find_start(file, range),
            |range| outline_batches(file, range, batch_bytes),
            |outlines| {
                if outcome.is_ok() {
                    outcome = outlines.into_iter().try_for_each(|outline| builder.add(outline));
                }
            },
        )?;
        outcome.map(|()| builder.finish())
    }

    #[inline]
    pub fn file(&self) -> &[u8] {
        self.source.bytes()
    }

    pub fn converter(&self) -> Converter<'_> {
        Converter::new(&self.clocks, self.believable)
    }

    /// The thread that writes a sequence, as far as it tells, or [`Track::NONE`]. A script that
    /// describes many threads in one sequence is none of them, and never clears its state.
    pub fn writer(&self, state: &State) -> Track {
        let default = state.defaults.as_ref().map(|defaults| self.tracks.descriptor(defaults.track).track);
        let described =
            || state.thread.filter(|_| state.is_valid).map(|(pid, tid)| self.tracks.thread(pid, tid));
        default.filter(|track| track.is(TrackClass::Thread)).or_else(described).unwrap_or_default()
    }

    /// The message of an interned entry.
    pub fn entry(&self, table: TableId, kind: u32, id: u64) -> Option<&[u8]> {
        self.tables.find(self.file(), table, kind, id).inspect(|_| self.source.consumed(ENTRY_PAGE_BYTES))
    }

    /// The text of an interned entry.
    pub fn text(&self, table: TableId, kind: u32, id: u64) -> Option<&[u8]> {
        self.entry(table, kind, id).map(|entry| get(entry, 2).bytes)
    }
}

enum Change<'a> {
    Packet(Box<Packet<'a>>),
    Advance { sequence: u32, by: Advance },
    Damage(Damage),
}

/// What a worker can tell of a batch without its state.
struct Outline<'a> {
    bytes: Range<usize>,
    changes: Vec<Change<'a>>,
}

/// Also returns where the last batch ends.
fn outline_batches(file: &[u8], range: Range<usize>, batch_bytes: usize) -> (Vec<Outline<'_>>, usize) {
    let (mut outlines, mut start) = (Vec::new(), range.start);
    while start < range.end {
        let outline = Outline::of(file, start..range.end.min(start + batch_bytes));
        start = outline.bytes.end;
        outlines.push(outline);
    }
    (outlines, start)
}

impl<'a> Outline<'a> {
    fn of(file: &'a [u8], range: Range<usize>) -> Self {
        let (mut packets, mut changes) = (Packets::new(file, range.clone()), Vec::new());
        // Where the sum for each sequence and clock is in `changes`, since the last packet there.
        let mut sums = FxHashMap::default();
        for packet in packets.by_ref() {
            let packet = match packet {
                Ok(packet) if packet.is_remote => continue,
                Ok(packet) => packet,
                Err(damage) => {
                    changes.push(Change::Damage(damage));
                    continue;
                }
            };
            if State::is_changed_by(&packet) || packet.has_interned_data || is_description(packet.kind) {
                changes.push(Change::Packet(Box::new(packet)));
                sums.clear();
            }
            let (sequence, more) = (packet.sequence, Advance::of(&packet));
            let position = *sums.entry((sequence, more.clock)).or_insert(changes.len());
            match changes.get_mut(position) {
                Some(Change::Advance { by, .. }) => by.add(more),
                _ => changes.push(Change::Advance { sequence, by: more }),
            }
        }
        Self { bytes: range.start..packets.position, changes }
    }
}

/// Whether the first pass reads packets of this kind, though they leave their sequence as it is.
#[inline]
fn is_description(kind: u32) -> bool {
    use kind::*;
    matches!(
        kind,
        PROCESS_TREE
            | PROCESS_DESCRIPTOR
            | SYSTEM_INFO
            | TRACE_STATS
            | FTRACE_STATS
            | ZLIB_PACKETS
            | ZSTD_PACKETS
    )
}

struct Builder<'a> {
    context: &'a ScanContext<'a>,
    index: Index,
    states: FxHashMap<u32, State>,
    snapshots: Snapshots,
    /// Those of the batch that is being added, and their sequences.
    checkpoints: Vec<State>,
    checkpointed: FxHashSet<u32>,
    checkpoint_count: usize,
}

impl<'a> Builder<'a> {
    fn new(context: &'a ScanContext<'a>) -> Self {
        let (source, symbols) = (Arc::clone(&context.source), Arc::clone(&context.symbols));
        let (batches, compressed, tables, clocks, tracks, system, sequences, warnings) = Default::default();
        let believable = ANY_TIME;
        let index = Index {
            source,
            symbols,
            batches,
            compressed,
            tables,
            clocks,
            believable,
            tracks,
            system,
            sequences,
            warnings,
        };
        let (states, snapshots, checkpoints, checkpointed, checkpoint_count) = Default::default();
        Self { context, index, states, snapshots, checkpoints, checkpointed, checkpoint_count }
    }

    fn add(&mut self, outline: Outline) -> Result<()> {
        for change in outline.changes {
            match change {
                Change::Packet(packet) => self.add_packet(&packet),
                Change::Advance { sequence, by } => drop(self.state(sequence).advance(by)),
                Change::Damage(Damage { offset, is_cut: true }) => {
                    self.index.warnings.at(offset, "the file ends inside a packet, which was skipped");
                }
                Change::Damage(Damage { offset, .. }) => {
                    self.index
                        .warnings
                        .at(offset, "damaged bytes were skipped, up to the next whole packets");
                }
            }
        }
        self.index.source.consumed(outline.bytes.len());
        self.checkpointed.clear();
        self.checkpoints.compact_sort_by_key(|state| state.sequence);
        self.checkpoint_count += self.checkpoints.len();
        self.index
            .batches
            .push(Batch { bytes: outline.bytes, checkpoints: self.checkpoints.drain(..).collect() });
        let states = self.checkpoint_count + self.snapshots.count();
        self.context.limits.table_entries.check(self.index.tables.count() + CHECKPOINT_ENTRIES * states)?;
        self.context.limits.named_tracks.check(self.index.tracks.count())
    }

    fn add_packet(&mut self, packet: &Packet) {
        let state = self.state(packet.sequence);
        state.apply(packet);
        let (table, can_read, index) = (state.table, state.can_read(packet), &mut self.index);
        if packet.has_interned_data && can_read {
            index.tables.add(self.context.source.bytes(), table, packet);
        }
        match packet.kind {
            kind::CLOCK_SNAPSHOT => self.snapshots.add(packet.sequence, packet.body),
            kind::ZLIB_PACKETS | kind::ZSTD_PACKETS => index.compressed.push(packet.offset),
            _ => {
                index.tracks.add(packet, &index.symbols);
                index.system.add(packet);
            }
        }
    }

    /// Takes a checkpoint if this is the batch's first use of the sequence.
    fn state(&mut self, sequence: u32) -> &mut State {
        let state = self.states.entry(sequence).or_insert_with(|| State::new(sequence));
        if self.checkpointed.insert(sequence) {
            self.checkpoints.push(state.clone());
        }
        state
    }

    fn finish(self) -> Index {
        let mut index = Index { clocks: self.snapshots.finish(), sequences: self.states.len(), ..self.index };
        index.tables.finish();
        index.tracks.finish();
        index.system.warn_of_loss(&mut index.warnings);
        index
    }
}
