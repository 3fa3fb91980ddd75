//! One folder for each kind of trace file, and the two traits that hide them from the rest.

mod art;
mod feed;
mod figures;
mod foreign;
mod ftrace;
mod go;
mod kallsyms;
mod reader;
pub mod sink;
mod split;
mod sysprof;
mod trace_event;

pub use figures::Figures;
pub use reader::{
    Format, Index, Reader, Scan, Slice, TableEntries, Tabled, TrackName, Unit, Visit, Vocabulary,
};

use std::path::Path;
use std::sync::Arc;

use crate::model::Result;
use crate::source::{Capture, Input, Source};

/// In the order of trying: those with a magic number first, guesswork last.
const FORMATS: &[&dyn Format] =
    &[&go::Go, &art::Art, &trace_event::TraceEvent, &ftrace::Ftrace, &sysprof::Sysprof];

/// Tells the format from the content: the whole file, or the first part of a stream.
pub fn detect(bytes: &[u8]) -> Result<&'static dyn Format> {
    if let Some(refusal) = foreign::known_kind(bytes) {
        return Err(refusal);
    }
    FORMATS.iter().copied().find(|format| format.recognise(bytes)).ok_or_else(|| foreign::unknown_kind(bytes))
}

/// Opens a file, a pipe or `-`. A stream is spooled only once its first bytes show it to be a trace.
pub fn open(path: &Path, capture: &Arc<Capture>) -> Result<Source> {
    source_of(Input::open(path, capture)?)
}

/// The rest of [`open`], for a caller that has looked at the input first.
pub fn source_of(mut input: Input) -> Result<Source> {
    if !input.is_plain_file() {
        detect(input.head(|head| detect(head).is_ok())?)?;
    }
    input.into_source()
}
