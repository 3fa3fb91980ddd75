//! The folder in which a running JVM keeps its recording, one chunk to a file.

use std::path::{Path, PathBuf};

use super::chunk::Header;
use crate::source::Source;

/// The files of `folder` in order, if each is one chunk that goes on from the one before.
pub fn chunk_files(folder: &Path) -> Option<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> =
        folder.read_dir().ok()?.map(|entry| Some(entry.ok()?.path())).collect::<Option<_>>()?;
    // A JVM names them by the time, and the newest may still be empty.
    paths.retain(|path| path.metadata().is_ok_and(|file| file.len() > 0));
    paths.sort();
    let mut last = None::<Header>;
    for path in &paths {
        let header = Header::parse(Source::map_regular(path).ok()?.bytes(), 0)?;
        if last.is_some_and(|last| !header.follows(&last)) {
            return None;
        }
        last = Some(header);
    }
    (paths.len() > 1).then_some(paths)
}
