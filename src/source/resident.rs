//! Keeps the resident part of all maps small, however many there are.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use memmap2::{Advice, Mmap, MmapOptions, UncheckedAdvice};
use parking_lot::Mutex;

use super::sigbus::SigbusGuard;
use super::system;

/// How many bytes may be read, of all maps together, between two releases of their pages.
const RESIDENT_BYTES: usize = 16 << 20;
/// The kernel maps this much around the first byte that is touched.
const FAULT_AROUND_BYTES: usize = 64 << 10;

static READ_SINCE_RELEASE: AtomicUsize = AtomicUsize::new(0);
static READ_MAPS: Mutex<Vec<Weak<Map>>> = Mutex::new(Vec::new());

/// A read-only map of a file.
pub struct Map {
    /// It comes first so that it is dropped first.
    guard: SigbusGuard,
    bytes: Mmap,
    /// Whether it is among [`READ_MAPS`].
    was_read: AtomicBool,
}

impl Map {
    pub fn new(file: &File, length: u64) -> io::Result<Arc<Self>> {
        let length = usize::try_from(length).map_err(io::Error::other)?;
        // SAFETY: nothing here writes to the file. Another process may, so readers take its bytes
        // as untrusted, the guard stands in for pages that vanish, and `verify` voids the result.
        let bytes = unsafe { MmapOptions::new().len(length).map(file) }?;
        Ok(Arc::new(Self { guard: SigbusGuard::new(&bytes)?, bytes, was_read: AtomicBool::new(false) }))
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether some of it now reads as zeros, because the file has shrunk.
    pub fn has_faulted(&self) -> bool {
        self.guard.has_faulted()
    }

    /// Every so often all pages are given back to the page cache. A reader moves forward, so it
    /// faults in again only the few that it is on.
    pub fn note_read(self: &Arc<Self>, mut bytes: usize) {
        if !self.was_read.load(Relaxed) && !self.was_read.swap(true, Relaxed) {
            READ_MAPS.lock().push(Arc::downgrade(self));
            bytes += FAULT_AROUND_BYTES;
        }
        if READ_SINCE_RELEASE.fetch_add(bytes, Relaxed) + bytes >= RESIDENT_BYTES {
            READ_SINCE_RELEASE.store(0, Relaxed);
            let read = std::mem::take(&mut *READ_MAPS.lock());
            read.iter().filter_map(Weak::upgrade).for_each(|map| map.release());
        }
    }

    /// See [`Source::read_sparsely`](super::Source::read_sparsely). Advice that fails only costs time.
    pub fn read_sparsely<T>(&self, offsets: &[usize], read: impl FnOnce() -> T) -> T {
        if self.bytes.len() as u64 <= system::physical_memory() {
            return read();
        }
        // This advice reads only the one page, whereas a page fault would also read ahead.
        offsets.iter().for_each(|&offset| drop(self.bytes.advise_range(Advice::WillNeed, offset, 1)));
        let result = read();
        // Isolated pages in the cache would break the replay's read-ahead into small reads.
        if let (Some(&first), Some(&last)) = (offsets.first(), offsets.last()) {
            system::evict(&self.bytes[first..=last]);
        }
        result
    }

    fn release(&self) {
        self.was_read.store(false, Relaxed);
        // SAFETY: the map is a shared, read-only view of a file, so a dropped page reads the same
        // when it is next touched. A failure only leaves the pages resident.
        let _ = unsafe { self.bytes.unchecked_advise(UncheckedAdvice::DontNeed) };
    }
}
