//! The one rule for temporary files, whether they hold a pipe, an unpacked file or spilled spans:
//! each stops at `--spool-limit`, and at half of the space that its folder would have free without it.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::system::FileSystem;
use crate::model::{Error, Result};

/// The user is told when a file in a folder in memory grows past this.
const NOTICE_BYTES: u64 = 64 << 20;
/// Others write to the disk too, so its free space is looked up again this often.
const RECHECK_BYTES: u64 = 16 << 20;

/// For the whole process, since every layer makes temporary files.
static LIMIT: AtomicU64 = AtomicU64::new(8 << 30);
static NOTICE: Mutex<Option<String>> = Mutex::new(None);

/// Sets the most bytes that any one temporary file may hold.
pub fn set_spool_limit(bytes: u64) {
    LIMIT.store(bytes, Relaxed);
}

/// Takes what the user should hear at once: that a large temporary file is taking up RAM.
pub fn take_notice() -> Option<String> {
    NOTICE.lock().take()
}

/// A file that is only appended to. A write past its limits fails, and the error says what to change.
pub struct TemporaryFile {
    file: Arc<File>,
    folder: PathBuf,
    /// How the user picks another folder. It is followed by "to a disk".
    advice: &'static str,
    length: u64,
    /// The length at which the limits are checked again.
    allowed: u64,
}

impl TemporaryFile {
    /// Creates one in `TMPDIR`. It has no name, so it vanishes however the process ends.
    pub fn create() -> Result<Self> {
        let folder = std::env::temp_dir();
        let action =
            format!("cannot create a temporary file in {} (TMPDIR picks the folder)", folder.display());
        let file = tempfile::tempfile_in(&folder).map_err(Error::io(action))?;
        Ok(Self::limit(file, folder, "point TMPDIR"))
    }

    /// Puts the same limits on an empty file in `folder`.
    pub(super) fn limit(file: File, folder: PathBuf, advice: &'static str) -> Self {
        Self { file: Arc::new(file), folder, advice, length: 0, allowed: 0 }
    }

    /// For reading back.
    pub fn file(&self) -> &Arc<File> {
        &self.file
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// How much more may be written before asking again.
    fn room(&self, file_system: Option<FileSystem>) -> Result<u64, String> {
        let Self { advice, length, .. } = *self;
        let below_limit = LIMIT.load(Relaxed).saturating_sub(length).min(RECHECK_BYTES);
        if below_limit == 0 {
            return Err("that is the limit, which --spool-limit raises".into());
        }
        let Some(FileSystem { free_bytes, is_in_memory }) = file_system else { return Ok(below_limit) };
        let folder = self.folder.display();
        if is_in_memory && (NOTICE_BYTES..NOTICE_BYTES + RECHECK_BYTES).contains(&length) {
            let notice = format!("{folder} is in memory, so the trace takes up RAM; {advice} to a disk");
            *NOTICE.lock() = Some(notice);
        }
        match free_bytes.saturating_sub(length) / 2 {
            0 if is_in_memory => Err(format!("{folder} is in memory and too small; {advice} to a disk")),
            0 => Err(format!("{folder} has too little free space; {advice} to a larger disk")),
            half => Ok(half.min(below_limit)),
        }
    }
}

impl Write for TemporaryFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.length == self.allowed {
            self.allowed += self.room(FileSystem::of(&self.file)).map_err(io::Error::other)?;
        }
        let fitting = &bytes[..bytes.len().min((self.allowed - self.length) as usize)];
        let failed = |cause: io::Error| io::Error::new(cause.kind(), format!("writing failed: {cause}"));
        let written = self.file.write(fitting).map_err(failed)?;
        self.length += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_of_the_free_space_is_left() {
        let room = |free_bytes, length| {
            let file = TemporaryFile { length, ..TemporaryFile::create().unwrap() };
            file.room(Some(FileSystem { free_bytes, is_in_memory: true }))
        };
        assert_eq!([room(1000, 0), room(700, 300)], [Ok(500), Ok(200)]);
        assert!(room(500, 500).unwrap_err().contains("is in memory and too small; point TMPDIR"));
        assert!(room(100, 300).is_err());
    }
}
