//! Telling what has happened to a file since it was opened.

use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const SAMPLES: u64 = 4;
const SAMPLE_BYTES: u64 = 1024;

/// What has happened to a file since it was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// More was appended. What was read still holds.
    Grown,
    /// Its name now belongs to another file. What was read still holds.
    Replaced,
    Truncated,
    Rewritten,
    /// The disk or the network failed to give a part of it.
    Unreadable,
}

impl Change {
    /// Whether what is read from now on, and perhaps what was read, is wrong.
    pub fn invalidates_reads(self) -> bool {
        !matches!(self, Change::Grown | Change::Replaced)
    }

    pub fn sentence(self) -> &'static str {
        match self {
            Change::Grown => "the file has grown since it was opened",
            Change::Replaced => "the file has been replaced since it was opened",
            Change::Truncated => "the file was truncated while it was open",
            Change::Rewritten => "the file was rewritten while it was open",
            Change::Unreadable => "a part of the file became unreadable while it was open",
        }
    }
}

/// A file, and its state when it was opened.
pub struct WatchedFile {
    /// `None` once it is closed.
    file: Option<Arc<File>>,
    /// `None` for standard input.
    path: Option<PathBuf>,
    initial: Metadata,
    fingerprint: Option<u64>,
}

impl WatchedFile {
    pub fn new(file: File, path: Option<PathBuf>, initial: Metadata) -> Self {
        let fingerprint = fingerprint(&file, initial.len());
        Self { file: Some(Arc::new(file)), path, initial, fingerprint }
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub fn length(&self) -> u64 {
        self.initial.len()
    }

    /// Does nothing for standard input, which could not be opened again.
    pub fn close(&mut self) {
        self.file.take_if(|_| self.path.is_some());
    }

    /// The file itself or, once that is closed, whatever has its name.
    pub fn open(&self) -> io::Result<Arc<File>> {
        let reopen = || {
            File::options()
                .read(true)
                .custom_flags(libc::O_NONBLOCK)
                .open(self.path.as_deref().unwrap_or(Path::new("")))
        };
        self.file.clone().map_or_else(|| reopen().map(Arc::new), Ok)
    }

    pub fn change(&self) -> Option<Change> {
        let Ok(file) = self.open() else { return Some(Change::Replaced) };
        let Ok(now) = file.metadata() else { return Some(Change::Unreadable) };
        let is_other_file =
            |named: Metadata| (named.dev(), named.ino()) != (self.initial.dev(), self.initial.ino());
        if is_other_file(now.clone()) {
            Some(Change::Replaced)
        } else if now.len() < self.length() {
            Some(Change::Truncated)
        } else if now.len() > self.length() {
            let is_start_unchanged = fingerprint(&file, self.length()) == self.fingerprint;
            Some(if is_start_unchanged { Change::Grown } else { Change::Rewritten })
        } else if now.modified().ok() != self.initial.modified().ok() {
            Some(Change::Rewritten)
        } else {
            fs::metadata(self.path.as_ref()?).is_ok_and(is_other_file).then_some(Change::Replaced)
        }
    }
}

/// A hash of a few stretches of the first `length` bytes, both ends among them.
fn fingerprint(file: &File, length: u64) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    let mut sample = vec![0; length.min(SAMPLE_BYTES) as usize];
    let last = length - sample.len() as u64;
    for step in 0..SAMPLES {
        file.read_exact_at(&mut sample, last - last / (SAMPLES - 1) * step).ok()?;
        hasher.write(&sample);
    }
    Some(hasher.finish())
}
