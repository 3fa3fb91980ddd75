//! Opens and scans a trace. Every command and the viewer start here.

use std::path::PathBuf;
use std::sync::Arc;

use super::files::{self, Candidate, TraceFile};
use super::inputs::{Inputs, Options, Scanner};
use crate::formats;
use crate::model::{Error, Progress, Result, text};
use crate::source::{Capture, InputStream, Source};

/// Where a trace is to be read from.
pub enum Location<'a> {
    /// Files, folders, pipes or `-`. The capture lets another thread watch and stop the reading. It applies
    /// to the only file or, if there are several, to the first pipe.
    Paths(Vec<PathBuf>, Arc<Capture>),
    /// A stream whose first bytes the caller has looked at.
    Stream(Box<InputStream>),
    Bytes(&'a [u8]),
}

impl Location<'_> {
    pub fn capture(&self) -> Arc<Capture> {
        match self {
            Location::Paths(_, capture) => Arc::clone(capture),
            Location::Stream(stream) => Arc::clone(stream.capture()),
            Location::Bytes(_) => Arc::default(),
        }
    }
}

/// Reads streams to their end, unpacks them, and scans them. [`Inputs::replay`] then gives the trace.
pub fn open(location: Location, options: &Options, progress: &Progress) -> Result<Arc<Inputs>> {
    let source = match location {
        Location::Paths(paths, capture) => {
            return open_all(&files::expand(&paths, &options.limits)?, capture, options, progress);
        }
        Location::Stream(stream) => formats::source_of(*stream)?,
        Location::Bytes(bytes) => Source::from_bytes(bytes.to_vec()),
    };
    progress.check()?;
    Inputs::scan(Arc::new(source), options, progress)
}

fn open_all(
    candidates: &[Candidate],
    capture: Arc<Capture>,
    options: &Options,
    progress: &Progress,
) -> Result<Arc<Inputs>> {
    let is_only_file = matches!(candidates, [Candidate { is_from_folder: false, .. }]);
    let (mut scanner, mut capture) = (Scanner::new(options, candidates.len()), Some(capture));
    let mut skipped = Vec::new();
    for Candidate { path, is_from_folder } in candidates {
        let capture =
            capture.take_if(|_| is_only_file || !path.exists() || !(path.is_file() || path.is_dir()));
        let name = path.to_string_lossy().into_owned();
        let scanned = formats::open(path, &capture.unwrap_or_default()).and_then(|source| {
            progress.check()?;
            // There may be more files than a process can have open.
            let source = if is_only_file { source } else { source.with_file_closed() };
            scanner.add(
                formats::detect(source.bytes())?,
                TraceFile { name: name.clone(), source: Arc::new(source) },
                progress,
            )
        });
        match scanned {
            Err(Error::NotATrace(_) | Error::NoEvents(_)) if *is_from_folder => skipped.push(name),
            Err(cause) if !is_only_file => return Err(cause.in_file(name)),
            other => other?,
        }
    }
    match &skipped[..] {
        _ if skipped.len() == candidates.len() => {
            return Err(Error::NotATrace("there is no trace in this folder".into()));
        }
        [] => {}
        [only] => scanner.warnings.note(format!("{only} is no trace, and was skipped")),
        [first, ..] => {
            let count = text::count(skipped.len() as u64);
            scanner
                .warnings
                .note(format!("{count} files are no traces, and were skipped; the first is {first}"));
        }
    }
    scanner.finish()
}
