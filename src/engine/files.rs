//! The files that a trace is made of.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::formats;
use crate::model::{Error, Limits, Result};
use crate::source::Source;

/// A file that holds one input or more.
#[derive(Clone)]
pub struct TraceFile {
    /// As the user named it, or as it was found in a folder. `-` is standard input.
    pub name: String,
    pub source: Arc<Source>,
}

impl TraceFile {
    /// Whether `typed` is its name, with or without its folder.
    pub fn is_called(&self, typed: &str) -> bool {
        self.name == typed || Path::new(&self.name).file_name().is_some_and(|name| name == typed)
    }
}

/// A path to open.
pub struct Candidate {
    pub path: PathBuf,
    /// It was found in a folder and not named, so it may well be no trace.
    pub is_found: bool,
}

/// Replaces each folder by the files in and below it, in order of name. A folder that is one recording stays.
pub fn expand(paths: &[PathBuf], limits: &Limits) -> Result<Vec<Candidate>> {
    let mut pending: Vec<_> =
        paths.iter().rev().map(|path| Candidate { path: path.clone(), is_found: false }).collect();
    let mut candidates = Vec::new();
    while let Some(next) = pending.pop() {
        if next.path.is_dir() && !formats::is_recording_folder(&next.path) {
            let found =
                entries(&next.path).map_err(Error::io(format!("cannot list {}", next.path.display())))?;
            pending.extend(found.into_iter().rev().map(|path| Candidate { path, is_found: true }));
        } else {
            candidates.push(next);
        }
        limits.files.check(candidates.len() + pending.len())?;
    }
    Ok(candidates)
}

/// Regular files and folders, but not hidden ones. Links to folders are left out, since they may form a circle.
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
