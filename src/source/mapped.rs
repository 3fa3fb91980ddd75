//! A read-only map whose resident part stays small.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memmap2::{Mmap, UncheckedAdvice};

use crate::model::{Error, Result};

/// How many bytes may be read between two releases of the map's pages.
const RESIDENT_BYTES: usize = 16 << 20;

enum Backing {
    Mapped(Mmap),
    Owned(Vec<u8>),
}

pub struct Source {
    backing: Backing,
    read_since_release: AtomicUsize,
}

impl Source {
    /// Maps a plain file as it is.
    pub fn open(path: &Path) -> Result<Self> {
        Self::map(&File::open(path).map_err(Error::io("cannot open it"))?)
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self::new(Backing::Owned(bytes))
    }

    /// Copies a stream to an unlinked temporary file and maps that. A stream that fails midway
    /// yields what came before, and the failure.
    pub fn spool(stream: &mut dyn Read) -> Result<(Self, Option<io::Error>)> {
        let mut file = tempfile::tempfile().map_err(Error::io("cannot create a temporary file"))?;
        let failure = io::copy(stream, &mut file).err();
        Ok((Self::map(&file)?, failure))
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.backing {
            Backing::Mapped(map) => map,
            Backing::Owned(bytes) => bytes,
        }
    }

    /// Reports that about this many bytes were read. Every so often all pages are given back to
    /// the page cache: a reader moves forward, so it faults in again only the few it is on.
    pub fn consumed(&self, bytes: usize) {
        let Backing::Mapped(map) = &self.backing else { return };
        if self.read_since_release.fetch_add(bytes, Relaxed) + bytes >= RESIDENT_BYTES {
            self.read_since_release.store(0, Relaxed);
            // SAFETY: the map is a shared, read-only view of a file, so a dropped page reads the
            // same when it is next touched. A failure only leaves the pages resident.
            let _ = unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }

    fn map(file: &File) -> Result<Self> {
        // SAFETY: nothing here writes to the file. Readers take its bytes as untrusted.
        let map = unsafe { Mmap::map(file) }.map_err(Error::io("cannot map it"))?;
        Ok(Self::new(Backing::Mapped(map)))
    }

    fn new(backing: Backing) -> Self {
        Self { backing, read_since_release: AtomicUsize::new(0) }
    }
}
