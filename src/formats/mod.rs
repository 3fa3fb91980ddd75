//! One folder for each kind of trace file, and the two traits that hide them from the rest.

mod figures;
mod reader;
pub mod sink;
pub mod split;

pub use figures::{Figures, SpanFigures};
pub use reader::{Format, Index, Reader, Scan, Slice, TrackName, Unit, Visit, Vocabulary};

use crate::model::{Error, Result};

/// In the order of trying: those with a magic number first, guesswork last.
const FORMATS: &[&dyn Format] = &[
    // Go

    // Android

    // Trace Event

    // ftrace

    // sysprof
];

/// Tells the format from the content: the whole file, or the first part of a stream.
pub fn detect(bytes: &[u8]) -> Result<&'static dyn Format> {
    let known = FORMATS.iter().find(|format| format.recognise(bytes));
    known.copied().ok_or_else(|| Error::Refused("this is not a trace in a known format".into()))
}
