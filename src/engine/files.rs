//! The files that a trace is made of.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::formats;
use crate::model::{Error, Limits, Result};
use crate::source::Source;

/// An open file. It holds one input or more, where an input is one trace that a reader found in it.
#[derive(Clone)]
pub struct TraceFile {
    /// The path as the user typed it, or as it was found in a folder. `-` is standard input.
    pub name: String,
    pub source: Arc<Source>,
}

impl TraceFile {
    /// Whether `typed` is its name, with or without its folder or a leading `./`.
    pub fn is_called(&self, typed: &str) -> bool {
        self.name.trim_start_matches("./") == typed.trim_start_matches("./")
            || Path::new(&self.name).file_name().is_some_and(|name| name == typed)
    }
}

/// A path to open.
pub struct Candidate {
    pub path: PathBuf,
    /// Whether it was found in a folder, not named by the user. Such a file is skipped if it is not a trace.
    pub is_from_folder: bool,
}

/// Replaces each folder by the files in and below it, in order of name. A folder that holds a single
/// recording, as perf and JFR can write, is kept as one path.
pub fn expand(paths: &[PathBuf], limits: &Limits) -> Result<Vec<Candidate>> {
    let mut pending: Vec<_> =
        paths.iter().rev().map(|path| Candidate { path: path.clone(), is_from_folder: false }).collect();
    let mut candidates = Vec::new();
    while let Some(next) = pending.pop() {
        if next.path.is_dir() && !formats::is_recording_folder(&next.path) {
            let found =
                entries(&next.path).map_err(Error::io(format!("cannot list {}", next.path.display())))?;
            pending.extend(found.into_iter().rev().map(|path| Candidate { path, is_from_folder: true }));
        } else {
            candidates.push(next);
        }
        limits.files.check(candidates.len() + pending.len())?;
    }
    Ok(candidates)
}

/// Lists a folder's regular files and subfolders, except hidden ones. Symbolic links to folders are left out,
/// since they may form a cycle.
fn entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden && (entry.file_type()?.is_dir() || entry.path().is_file()) {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}
