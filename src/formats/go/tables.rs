//! A generation's strings and stacks. Each is interned when an event first refers to it, so the
//! text of logs, which has no bound, stays in the file.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::layout::{DEEPEST_STACK, LONGEST_STRING};
use super::reasons::{Known, is_tracer};
use super::standard_library::frame_role;
use crate::formats::varint::{self, Fault};
use crate::model::{Frame, FrameRole, Label, StackId, Symbols};

/// An id, and the offset of what follows it: a length and bytes, or a count and frames.
pub type Place = (u64, usize);

struct Entry {
    id: u64,
    offset: usize,
    /// Zero, or `RESOLVED | reason << 32 | handle`.
    resolved: AtomicU64,
}

/// The offset of an entry that only fills a gap in the ids.
const MISSING: usize = 0;
const RESOLVED: u64 = 1 << 63;

/// Sorted by id.
pub struct Table(Vec<Entry>);

impl Table {
    fn new(mut places: Vec<Place>) -> Self {
        places.sort_unstable();
        places.dedup_by_key(|(id, _)| *id);
        let entry = |id, offset| Entry { id, offset, resolved: AtomicU64::new(0) };
        let most_gaps = places.len() as u64 + 1024;
        let mut entries = Vec::with_capacity(places.len() + 1);
        for (position, &(id, offset)) in places.iter().enumerate() {
            if id <= position as u64 + most_gaps {
                entries.extend((entries.len() as u64..id).map(|gap| entry(gap, MISSING)));
            }
            entries.push(entry(id, offset));
        }
        Self(entries)
    }

    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.0.iter().filter(|entry| entry.offset != MISSING).map(|entry| (entry.id, entry.offset))
    }

    /// An entry lies at its id, unless ids are far sparser than a runtime makes them.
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
    fn resolve(&self, id: u64, intern: impl FnOnce(usize) -> (u32, Known)) -> (u32, Known) {
        let Some(entry) = self.get(id) else { return (0, Known::Unknown) };
        let mut resolved = entry.resolved.load(Relaxed);
        if resolved == 0 {
            let (handle, reason) = intern(entry.offset);
            resolved = RESOLVED | (reason as u64) << 32 | u64::from(handle);
            entry.resolved.store(resolved, Relaxed);
        }
        (resolved as u32, Known::from_index((resolved >> 32) as u8))
    }
}

pub struct Tables {
    pub strings: Table,
    pub stacks: Table,
    /// The offsets at which a batch of entries could not be read on.
    pub faults: Vec<usize>,
}

impl Tables {
    pub fn new(strings: Vec<Place>, stacks: Vec<Place>) -> Self {
        Self { strings: Table::new(strings), stacks: Table::new(stacks), faults: Vec::new() }
    }
}

/// Tables, with the file that they point into.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub tables: &'a Tables,
    pub file: &'a [u8],
    pub symbols: &'a Symbols,
}

impl<'a> Names<'a> {
    /// With the reason that the text stands for.
    #[inline(always)]
    pub fn string(&self, id: u64) -> (Label, Known) {
        let (label, reason) = self.tables.strings.resolve(id, |offset| self.intern_string(offset));
        (Label(label), reason)
    }

    /// With the reason for waiting that it shows.
    #[inline(always)]
    pub fn stack(&self, id: u64) -> (StackId, Known) {
        let (stack, reason) = self.tables.stacks.resolve(id, |offset| self.intern_stack(offset));
        (StackId(stack), reason)
    }

    /// For [`text_at`].
    pub fn string_offset(&self, id: u64) -> Option<usize> {
        self.tables.strings.get(id).map(|entry| entry.offset)
    }

    pub fn text(&self, id: u64) -> Option<&'a [u8]> {
        self.string_offset(id).map(|offset| text_at(self.file, offset))
    }

    #[cold]
    fn intern_string(&self, offset: usize) -> (u32, Known) {
        let text = text_at(self.file, offset);
        (self.symbols.label_lossy(text).0, Known::from_text(text))
    }

    #[cold]
    fn intern_stack(&self, mut offset: usize) -> (u32, Known) {
        let (mut frames, mut functions) = (Vec::new(), Vec::new());
        let _ = read_frames(self.file, &mut offset, |[_, function, file, line]| {
            let name = self.text(function).and_then(|name| str::from_utf8(name).ok()).unwrap_or_default();
            let role = if is_tracer(name) { FrameRole::Tracer } else { frame_role(name) };
            functions.push((name, role));
            frames.push(Frame {
                function: self.string(function).0,
                file: self.string(file).0,
                line: line as u32,
                role,
            });
        });
        (self.symbols.stack(&frames).0, Known::from_stack(&functions))
    }
}

pub fn text_at(file: &[u8], mut offset: usize) -> &[u8] {
    varint::read_bytes(file, &mut offset, LONGEST_STRING).unwrap_or_default()
}

/// Reads a count, then for each frame its program counter, function, file and line.
pub fn read_frames(bytes: &[u8], at: &mut usize, mut found: impl FnMut([u64; 4])) -> Result<(), Fault> {
    let count = varint::read(bytes, at)?;
    if count > DEEPEST_STACK {
        return Err(Fault::Invalid);
    }
    (0..count).try_for_each(|_| varint::read_several(bytes, at).map(&mut found))
}
