//! A generation's strings and stacks. Each is interned only when an event refers to it, so the text of
//! logs, which may be most of a trace, stays in the file.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::encoding::{MAX_STACK_DEPTH, MAX_STRING_BYTES};
use super::reasons::{Reason, is_tracer};
use super::standard_library::frame_role;
use crate::formats::varint::{self, DecodeError};
use crate::model::{Frame, FrameRole, Label, StackId, Symbols};

/// The id of a string or a stack, and the offset of its content: a length and bytes, or a count and frames.
pub type EntryLocation = (u64, usize);

struct Entry {
    id: u64,
    offset: usize,
    /// Zero until the entry is interned, and then `RESOLVED | reason << 32 | handle`.
    resolved: AtomicU64,
}

/// The offset of an entry that only fills a gap in the ids.
const MISSING: usize = 0;
const RESOLVED: u64 = 1 << 63;

/// The strings or the stacks of one generation, sorted by id.
pub struct Table(Vec<Entry>);

impl Table {
    fn new(mut locations: Vec<EntryLocation>) -> Self {
        locations.sort_unstable();
        locations.dedup_by_key(|(id, _)| *id);
        let entry = |id, offset| Entry { id, offset, resolved: AtomicU64::new(0) };
        let max_gaps = locations.len() as u64 + 1024;
        let mut entries = Vec::with_capacity(locations.len() + 1);
        for (position, &(id, offset)) in locations.iter().enumerate() {
            if id <= position as u64 + max_gaps {
                entries.extend((entries.len() as u64..id).map(|gap| entry(gap, MISSING)));
            }
            entries.push(entry(id, offset));
        }
        Self(entries)
    }

    pub fn locations(&self) -> impl Iterator<Item = EntryLocation> {
        self.0.iter().filter(|entry| entry.offset != MISSING).map(|entry| (entry.id, entry.offset))
    }

    /// The runtime's ids are dense, so an entry's index is nearly always its id.
    #[inline]
    fn get(&self, id: u64) -> Option<&Entry> {
        let entry = match self.0.get(id as usize) {
            Some(entry) if entry.id == id => entry,
            _ => self.search(id)?,
        };
        (entry.offset != MISSING).then_some(entry)
    }

    #[cold]
    fn search(&self, id: u64) -> Option<&Entry> {
        self.0.binary_search_by_key(&id, |entry| entry.id).ok().map(|position| &self.0[position])
    }

    #[inline(always)]
    fn resolve(&self, id: u64, intern: impl FnOnce(usize) -> (u32, Reason)) -> (u32, Reason) {
        let Some(entry) = self.get(id) else { return (0, Reason::Unknown) };
        let mut resolved = entry.resolved.load(Relaxed);
        if resolved == 0 {
            let (handle, reason) = intern(entry.offset);
            resolved = RESOLVED | (reason as u64) << 32 | u64::from(handle);
            entry.resolved.store(resolved, Relaxed);
        }
        (resolved as u32, Reason::from_repr((resolved >> 32) as u8).unwrap_or(Reason::Unknown))
    }
}

/// Where a generation's strings and stacks are in the file.
pub struct Tables {
    pub strings: Table,
    pub stacks: Table,
    /// The offsets of entries that could not be decoded. The rest of such a batch is missing.
    pub damaged_at: Vec<usize>,
}

impl Tables {
    pub fn new(strings: Vec<EntryLocation>, stacks: Vec<EntryLocation>) -> Self {
        Self { strings: Table::new(strings), stacks: Table::new(stacks), damaged_at: Vec::new() }
    }
}

/// Turns the ids of one generation into text, labels and stacks.
#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    pub tables: &'a Tables,
    pub file: &'a [u8],
    pub symbols: &'a Symbols,
}

impl<'a> Resolver<'a> {
    /// The string's label, and the reason that it spells, if any.
    #[inline(always)]
    pub fn string(&self, id: u64) -> (Label, Reason) {
        let (label, reason) = self.tables.strings.resolve(id, |offset| self.intern_string(offset));
        (Label(label), reason)
    }

    /// The interned stack, and the reason for waiting that it shows, if any.
    #[inline(always)]
    pub fn stack(&self, id: u64) -> (StackId, Reason) {
        let (stack, reason) = self.tables.stacks.resolve(id, |offset| self.intern_stack(offset));
        (StackId(stack), reason)
    }

    /// The offset at which [`text_at`] finds the string.
    pub fn string_offset(&self, id: u64) -> Option<usize> {
        self.tables.strings.get(id).map(|entry| entry.offset)
    }

    pub fn text(&self, id: u64) -> Option<&'a [u8]> {
        self.string_offset(id).map(|offset| text_at(self.file, offset))
    }

    #[cold]
    fn intern_string(&self, offset: usize) -> (u32, Reason) {
        let text = String::from_utf8_lossy(text_at(self.file, offset));
        (self.symbols.label(&text).0, text.parse().unwrap_or(Reason::Unknown))
    }

    #[cold]
    fn intern_stack(&self, mut offset: usize) -> (u32, Reason) {
        let (mut frames, mut functions) = (Vec::new(), Vec::new());
        let _ = read_frames(self.file, &mut offset, |[_, function, file, line]| {
            let name = self.text(function).and_then(|name| str::from_utf8(name).ok()).unwrap_or_default();
            let role = if is_tracer(name) {
                FrameRole::Tracer
            } else {
                frame_role(name, &self.symbols.text(self.string(file).0))
            };
            functions.push((name, role));
            frames.push(Frame {
                function: self.string(function).0,
                file: self.string(file).0,
                line: line as u32,
                role,
            });
        });
        (self.symbols.stack(&frames).0, Reason::from_stack(&functions))
    }
}

/// The text whose length is at `offset`, or nothing if it is damaged.
pub fn text_at(file: &[u8], mut offset: usize) -> &[u8] {
    varint::read_bytes(file, &mut offset, MAX_STRING_BYTES).unwrap_or_default()
}

/// Reads a count, then for each frame its program counter, function, file and line.
pub fn read_frames(bytes: &[u8], at: &mut usize, mut found: impl FnMut([u64; 4])) -> Result<(), DecodeError> {
    let count = varint::read(bytes, at)?;
    if count > MAX_STACK_DEPTH {
        return Err(DecodeError::Invalid);
    }
    (0..count).try_for_each(|_| varint::read_several(bytes, at).map(&mut found))
}
