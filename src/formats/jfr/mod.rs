//! Java Flight Recorder files, from any JDK since 11 and from async-profiler.
//!
//! A file is chunks laid end to end. Each chunk describes its own classes of event, and has pools of
//! constants (threads, stacks, methods) that its events refer to by key.
//!
//! | File | Job |
//! |---|---|
//! | `cursor` | Numbers and strings |
//! | `schema` | The classes that a chunk's metadata describes |
//! | `chunk` | Headers, and the records inside a chunk |
//! | `repository` | The folder of a running JVM, whose files are one recording |
//! | `event` | What each class of event means, and which of its fields that takes |
//! | `java` | What the names of Java's classes and methods say about frames and waits |
//! | `constants` | A chunk's pools, as tracks, labels and stacks |
//! | `scan`, `replay`, `fields`, `reader` | Slices, spans, arguments, and the reader that has them all |
//!
//! Every event is a whole span, so any run of records is a slice and nothing needs stitching. Events
//! are not in time order, and slices overlap in time.

mod chunk;
mod constants;
mod cursor;
mod event;
mod fields;
mod java;
mod reader;
mod replay;
mod repository;
mod scan;
mod schema;

pub use repository::chunk_files;

use super::{Format, Input, ScanContext, terminal};
use crate::model::Result;

pub struct Jfr;

impl Format for Jfr {
    fn name(&self) -> &'static str {
        "jfr"
    }

    fn recognise(&self, bytes: &[u8]) -> bool {
        bytes.starts_with(chunk::MAGIC)
    }

    fn scan(&self, context: &ScanContext) -> Result<Vec<Input>> {
        if terminal::has_only_crlf(context.source.bytes()) {
            return Err(terminal::refusal("JFR recording"));
        }
        let (meta, recording) = scan::scan(context)?;
        Ok(vec![context.input(meta, reader::JfrReader::new(context, recording))])
    }
}
