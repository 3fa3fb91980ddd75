//! The names, stacks and texts that packets refer to by number. They stay in the file.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::packet::{INTERNED_DATA, Packet, offset_of};
use crate::formats::protobuf::{Fields, get, repeated};

/// What an entry is, by the number of its field. Each kind has its own ids.
pub mod entry {
    pub const CATEGORY: u32 = 1;
    pub const EVENT_NAME: u32 = 2;
    pub const ARGUMENT_NAME: u32 = 3;
    pub const SOURCE_LOCATION: u32 = 4;
    pub const FUNCTION_NAME: u32 = 5;
    pub const FRAME: u32 = 6;
    pub const STACK: u32 = 7;
    pub const PATH_PART: u32 = 17;
    pub const SOURCE_PATH: u32 = 18;
    pub const MAPPING: u32 = 19;
    pub const LOG_TEXT: u32 = 20;
    pub const KERNEL_SYMBOL: u32 = 26;
    pub const ARGUMENT_TEXT: u32 = 29;
    pub const TASK_CONTEXT: u32 = 48;
}

/// The table of one sequence between two clears. It only grows, so the finished table serves all
/// the packets in between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TableId(u64);

impl TableId {
    pub fn cleared_at(offset: usize) -> Self {
        Self(offset as u64)
    }

    pub fn before_any_clear(sequence: u32) -> Self {
        Self(!u64::from(sequence))
    }
}

/// An entry's id and kind in one word.
#[inline]
pub fn key(kind: u32, id: u64) -> u64 {
    id ^ u64::from(kind) << 56
}

#[derive(Default)]
pub struct Tables {
    /// Each entry's key, and the offset of its field.
    tables: FxHashMap<TableId, Vec<(u64, usize)>>,
    count: usize,
}

impl Tables {
    pub fn add(&mut self, file: &[u8], table: TableId, packet: &Packet) {
        let entries = self.tables.entry(table).or_default();
        for data in repeated(packet.message, INTERNED_DATA) {
            let mut fields = Fields(data.bytes);
            while let (start, Some(entry)) = (fields.0, fields.next()) {
                entries.push((key(entry.number, get(entry.bytes, 1).value), offset_of(file, start)));
                self.count += 1;
            }
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Comes between the last `add` and the first `find`. Of two entries with one id, the first stays.
    pub fn finish(&mut self) {
        self.tables.par_iter_mut().for_each(|(_, entries)| {
            entries.sort_unstable();
            entries.dedup_by_key(|entry| entry.0);
            entries.shrink_to_fit();
        });
    }

    /// The entry's message.
    pub fn find<'a>(&self, file: &'a [u8], table: TableId, kind: u32, id: u64) -> Option<&'a [u8]> {
        let entries = self.tables.get(&table)?;
        let position = entries.binary_search_by_key(&key(kind, id), |entry| entry.0).ok()?;
        Fields(&file[entries[position].1..]).next().map(|entry| entry.bytes)
    }
}
