//! The one way from a path to a scanned trace, for every command and for the viewer.

use std::path::Path;
use std::sync::Arc;

use super::inputs::{Inputs, Options};
use crate::formats;
use crate::model::{Progress, Result};
use crate::source::{Capture, InputStream, Source};

/// Where a trace is to be read from.
pub enum Location<'a> {
    /// A file, a pipe or `-`. Another thread can watch and stop the reading through the capture.
    Path(&'a Path, Arc<Capture>),
    /// A stream whose first bytes the caller has looked at.
    Stream(Box<InputStream>),
    Bytes(&'a [u8]),
}

impl Location<'_> {
    pub fn capture(&self) -> Arc<Capture> {
        match self {
            Location::Path(_, capture) => Arc::clone(capture),
            Location::Stream(stream) => Arc::clone(stream.capture()),
            Location::Bytes(_) => Arc::default(),
        }
    }
}

/// Reads a stream to its end, unpacks it, and scans it. [`Inputs::replay`] then gives the trace.
pub fn open(location: Location, options: &Options, progress: &Progress) -> Result<Arc<Inputs>> {
    let source = match location {
        Location::Path(path, capture) => formats::open(path, &capture)?,
        Location::Stream(stream) => formats::source_of(*stream)?,
        Location::Bytes(bytes) => Source::from_bytes(bytes.to_vec()),
    };
    progress.check()?;
    Inputs::scan(Arc::new(source), options, progress)
}
