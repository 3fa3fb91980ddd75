//! Copying a stream to a file that can be mapped, without filling the disk.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::sync::Arc;

use tempfile::TempPath;

use super::capture::Capture;
use super::temporary::TemporaryFile;
use crate::model::{Error, Result, text};

const CHUNK_BYTES: usize = 256 << 10;

/// The copy of a stream: a temporary file, or the one that `--save` names.
pub struct Spool<'a> {
    file: TemporaryFile,
    capture: &'a Capture,
    /// The name that a file to be saved has until it is whole.
    partial: Option<TempPath>,
}

impl<'a> Spool<'a> {
    pub fn create(capture: &'a Capture) -> Result<Self> {
        let Some(save) = capture.save() else {
            return Ok(Self::new(TemporaryFile::create()?, capture, None));
        };
        let folder = save.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        // Only its owner may read it, since nobody else could read the pipe.
        let (file, partial) = tempfile::Builder::new()
            .prefix(&format!("{}.", save.file_name().unwrap_or_default().display()))
            .suffix(".partial")
            .tempfile_in(folder)
            // The cause's own text would name the temporary file.
            .map_err(|cause| Error::io(cannot_save(save))(cause.kind().into()))?
            .into_parts();
        Ok(Self::new(TemporaryFile::limit(file, folder.into(), "save it"), capture, Some(partial)))
    }

    fn new(file: TemporaryFile, capture: &'a Capture, partial: Option<TempPath>) -> Self {
        capture.begin_spool(file.file());
        Self { file, capture, partial }
    }

    /// Copies until the stream ends. An error says why the rest is missing; what came before is kept.
    pub fn fill(&mut self, stream: &mut dyn Read) -> io::Result<()> {
        let outcome = self.copy(stream);
        self.capture.end_spool();
        outcome
    }

    fn copy(&mut self, stream: &mut dyn Read) -> io::Result<()> {
        let mut chunk = vec![0; CHUNK_BYTES];
        loop {
            let count = match stream.read(&mut chunk) {
                Ok(0) => return Ok(()),
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                result => result?,
            };
            if let Err(cause) = self.file.write_all(&chunk[..count]) {
                let kept = text::size(self.file.length());
                return Err(io::Error::other(format!("only the first {kept} were kept: {cause}")));
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.file.length() == 0
    }

    /// Gives a file that is to be saved its name.
    pub fn finish(self) -> Result<Arc<File>> {
        if let Some((mut partial, save)) = self.partial.zip(self.capture.save()) {
            // A capture cannot be made again, so it stays even if its name was taken meanwhile.
            partial.disable_cleanup(true);
            let action = format!("{} (it is kept as {})", cannot_save(save), partial.display());
            partial.persist_noclobber(save).map_err(|failure| Error::io(action)(failure.error))?;
        }
        Ok(Arc::clone(self.file.file()))
    }
}

fn cannot_save(path: &Path) -> String {
    format!("cannot save to {}", path.display())
}
