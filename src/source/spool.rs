//! Copying a stream to a file that can be mapped, without filling the disk.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tempfile::TempPath;

use super::Capture;
use super::system::Volume;
use crate::model::{Error, Result, text};

const DEFAULT_SPOOL_LIMIT: u64 = 8 << 30;
/// Less than this in a folder in memory is not worth a word.
const NOTICED_IN_MEMORY: u64 = 64 << 20;
const CHUNK_BYTES: usize = 256 << 10;
/// Others write to the disk too, so its free space is looked up again this often.
const RECHECK_BYTES: u64 = 16 << 20;

/// For the whole process, since formats spool their own packed parts.
static LIMIT: AtomicU64 = AtomicU64::new(DEFAULT_SPOOL_LIMIT);

/// Sets the most bytes that are kept of any one stream.
pub fn set_spool_limit(bytes: u64) {
    LIMIT.store(bytes, Relaxed);
}

pub struct Spool<'a> {
    file: Arc<File>,
    folder: PathBuf,
    capture: &'a Capture,
    /// The name that a file to be saved has until it is whole.
    partial: Option<TempPath>,
    written: u64,
}

impl<'a> Spool<'a> {
    pub fn create(capture: &'a Capture) -> Result<Self> {
        let Some(save) = capture.save() else {
            let folder = std::env::temp_dir();
            let action =
                format!("cannot create a temporary file in {} (TMPDIR picks the folder)", folder.display());
            let file = tempfile::tempfile_in(&folder).map_err(Error::io(action))?;
            return Ok(Self::new(file, folder, capture, None));
        };
        let folder = save.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let (file, partial) = tempfile::Builder::new()
            .prefix(&format!("{}.", save.file_name().unwrap_or_default().display()))
            .suffix(".partial")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)
            // The cause's own text would name the temporary file.
            .map_err(|cause| Error::io(cannot_save(save))(cause.kind().into()))?
            .into_parts();
        Ok(Self::new(file, folder.into(), capture, Some(partial)))
    }

    fn new(file: File, folder: PathBuf, capture: &'a Capture, partial: Option<TempPath>) -> Self {
        let file = Arc::new(file);
        capture.begin_spool(&file);
        Self { file, folder, capture, partial, written: 0 }
    }

    /// Copies until the stream ends. An error says why the rest is missing; what came before is kept.
    pub fn fill(&mut self, stream: &mut dyn Read) -> io::Result<()> {
        let outcome = self.copy(stream);
        self.capture.end_spool();
        outcome
    }

    fn copy(&mut self, stream: &mut dyn Read) -> io::Result<()> {
        let mut chunk = vec![0; CHUNK_BYTES];
        let mut allowed = 0;
        loop {
            let mut rest = match stream.read(&mut chunk) {
                Ok(0) => return Ok(()),
                Ok(count) => &chunk[..count],
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            };
            while !rest.is_empty() {
                if self.written == allowed {
                    allowed += self.room()?;
                }
                let (now, later) = rest.split_at(rest.len().min((allowed - self.written) as usize));
                if let Err(cause) = self.file.write_all(now) {
                    // Some of it may have been written.
                    self.written = self.file.metadata().map_or(self.written, |file| file.len());
                    return Err(self.cut_short(&format!("writing failed: {cause}")));
                }
                self.written += now.len() as u64;
                rest = later;
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.written == 0
    }

    /// Gives a file that is to be saved its name.
    pub fn finish(self) -> Result<Arc<File>> {
        if let Some((mut partial, save)) = self.partial.zip(self.capture.save()) {
            // A capture cannot be made again, so it stays even if its name was taken meanwhile.
            partial.disable_cleanup(true);
            let action = format!("{} (it is kept as {})", cannot_save(save), partial.display());
            partial.persist_noclobber(save).map_err(|failure| Error::io(action)(failure.error))?;
        }
        Ok(self.file)
    }

    /// How much more may be written before asking again.
    fn room(&self) -> io::Result<u64> {
        let below_limit = LIMIT.load(Relaxed).saturating_sub(self.written).min(RECHECK_BYTES);
        if below_limit == 0 {
            return Err(self.cut_short("that is the limit, which --spool-limit raises"));
        }
        let Some(volume) = Volume::of(&self.file) else { return Ok(below_limit) };
        let folder = self.folder.display();
        let advice = if self.partial.is_some() { "save it" } else { "point TMPDIR" };
        if volume.is_in_memory
            && (NOTICED_IN_MEMORY..NOTICED_IN_MEMORY + RECHECK_BYTES).contains(&self.written)
        {
            self.capture
                .notify(format!("{folder} is in memory, so the trace takes up RAM; {advice} to a disk"));
        }
        match share_of(volume.free_bytes, self.written) {
            0 if volume.is_in_memory => {
                Err(self.cut_short(&format!("{folder} is in memory and too small; {advice} to a disk")))
            }
            0 => {
                Err(self.cut_short(&format!("{folder} has too little free space; {advice} to a larger disk")))
            }
            share => Ok(share.min(below_limit)),
        }
    }

    fn cut_short(&self, reason: &str) -> io::Error {
        io::Error::other(format!("only the first {} were kept: {reason}", text::size(self.written)))
    }
}

/// How much more a spool may take, so that it ends with at most half of what was free without it.
fn share_of(free: u64, written: u64) -> u64 {
    free.saturating_sub(written) / 2
}

fn cannot_save(path: &Path) -> String {
    format!("cannot save to {}", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_of_the_free_space_is_left() {
        assert_eq!(share_of(1000, 0), 500);
        assert_eq!(share_of(700, 300), 200);
        assert_eq!(share_of(500, 500), 0);
        assert_eq!(share_of(100, 300), 0);
    }
}
