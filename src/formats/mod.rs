//! One reader for each kind of trace file. Nothing outside this folder knows which it has.
//!
//! | Files | Hold |
//! |---|---|
//! | `reader`, `meta`, `totals` | What a format implements, and the data that it hands over |
//! | `sink` | Where a replay goes: it pairs events into spans |
//! | `split`, `stream_buffer`, `varint`, `protobuf` | Parsing in parallel, parsing a pipe, LEB128 numbers and protocol buffers |
//! | `steps` | Sorting events that a file does not keep in time order |
//! | `kernel` | What Linux's scheduler events and markers mean |
//! | `native` | What the frames of compiled code mean |
//! | `go`, `art`, `jfr`, `perfetto`, `trace_event`, `ftrace`, `perf`, `sysprof` | The formats |
//! | `names` | What well-known functions are for, and their names made short |
//! | `foreign`, `terminal` | Naming a file that is none of them, or that a terminal has damaged |
//! | `page`, `unpack` | HTML pages that carry traces, and copying what is packed inside a file |

mod art;
mod foreign;
mod ftrace;
mod go;
mod jfr;
mod kernel;
mod meta;
pub mod names;
mod native;
mod page;
mod perf;
mod perfetto;
mod protobuf;
mod reader;
pub mod sink;
mod split;
mod steps;
mod stream_buffer;
mod sysprof;
mod terminal;
mod totals;
mod trace_event;
mod unpack;
mod varint;

pub use meta::{ClockAnchors, Slice, TraceMeta, TrackName, Unit, Vocabulary};
pub use reader::{
    Format, Generations, Input, Reader, ScanContext, StreamDecoder, TableEntries, TableId, Visit,
};
pub use totals::{Metric, Metrics, SpanTotals, Totals};

use std::path::Path;
use std::sync::Arc;

use crate::model::Result;
use crate::source::{Capture, InputStream, Source};

/// In the order of trying: those with a magic number first, guesswork last.
const FORMATS: &[&dyn Format] = &[
    &go::Go,
    &art::Art,
    &jfr::Jfr,
    &perfetto::Perfetto,
    &page::Page,
    &trace_event::TraceEvent,
    &perf::Perf,
    &ftrace::Ftrace,
    &sysprof::Sysprof,
];

/// Tells the format from the content: the whole file, or the first part of a stream.
pub fn detect(bytes: &[u8]) -> Result<&'static dyn Format> {
    if let Some(refusal) = foreign::known_kind(bytes) {
        return Err(refusal);
    }
    FORMATS.iter().copied().find(|format| format.recognise(bytes)).ok_or_else(|| foreign::unknown_kind(bytes))
}

/// Opens a file, a pipe or `-`. A stream is spooled only once its first bytes show it to be a trace.
pub fn open(path: &Path, capture: &Arc<Capture>) -> Result<Source> {
    match jfr::chunk_files(path) {
        Some(chunks) => Source::joined(&chunks),
        None => source_of(open_stream(path, capture)?),
    }
}

/// Whether a folder is one recording, which [`open`] takes as it does a file.
pub fn is_recording_folder(path: &Path) -> bool {
    perf::file_in_folder(path).is_some() || jfr::chunk_files(path).is_some()
}

/// The first half of [`open`]. A recording that is a folder is opened by its main file.
pub fn open_stream(path: &Path, capture: &Arc<Capture>) -> Result<InputStream> {
    InputStream::open(perf::file_in_folder(path).as_deref().unwrap_or(path), capture)
}

/// The rest of [`open`], for a caller that has looked at the input first.
pub fn source_of(mut input: InputStream) -> Result<Source> {
    if !input.is_plain_file() {
        detect(input.head(|head| detect(head).is_ok())?)?;
    }
    input.into_source()
}
