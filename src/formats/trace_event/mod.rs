//! Chrome's Trace Event JSON, and the dialects of PerfMark, PyTorch, Bazel, Node.js and others.
//!
//! A slice is a stretch of the list of events, in whatever order the file has them. Events whose
//! meaning depends on a time order that the file does not keep are sorted during the scan, and make
//! further slices. Each event is replayed in exactly one of the two.
//!
//! | Files | Job |
//! |---|---|
//! | `json`, `number` | Step over JSON values, and read times exactly |
//! | `event`, `parse`, `fast_path`, `template`, `clock` | One event, and how it is parsed |
//! | `event_list`, `container` | Walk a list of events despite damage; find the lists in a file |
//! | `lanes`, `enclosing`, `summary`, `tracks` | The first pass: each chunk's times and tracks |
//! | `translate`, `samples` | What each phase means, as steps |
//! | `producers` | What clang, PyTorch and others mean by particular spans |
//! | `scan`, `system` | Run both passes; scan the ftrace text in `systemTraceEvents` |
//! | `replay`, `listing`, `reader` | Replay a slice; list raw events and arguments |

mod clock;
mod container;
mod enclosing;
mod event;
mod event_list;
mod fast_path;
mod json;
mod lanes;
mod listing;
mod number;
mod parse;
mod producers;
mod reader;
mod replay;
mod samples;
mod scan;
mod summary;
mod system;
mod template;
mod tracks;
mod translate;

use std::io::BufRead;
use std::sync::Arc;

use container::{Container, RECOGNISED_BYTES};
use reader::JsonReader;
use scan::Index;

use super::{Format, Input, ScanContext, StreamDecoder, Visit};
use crate::model::{Result, TimeRange, Warnings};

/// The Trace Event format.
pub struct TraceEvent;

impl Format for TraceEvent {
    fn name(&self) -> &'static str {
        "trace-event"
    }

    fn recognise(&self, bytes: &[u8]) -> bool {
        Container::find(&bytes[..bytes.len().min(RECOGNISED_BYTES)]).is_some()
    }

    fn scan(&self, context: &ScanContext) -> Result<Vec<Input>> {
        let mut index = Index::of(context)?;
        let mut kernel = Vec::new();
        for container in &index.containers {
            if let Some(text) = container.member(context.source.bytes(), "systemTraceEvents") {
                kernel.extend(system::scan(context, text, &mut index.warnings)?);
            }
        }
        if index.extent.start > index.extent.end {
            if let Some(first) = kernel.first_mut() {
                first.meta.warnings.merge(index.warnings);
                return Ok(kernel);
            }
            index.extent = TimeRange::at(0);
            index.warnings.note("the trace has no event with a time");
        }
        let warnings = std::mem::take(&mut index.warnings);
        let reader =
            JsonReader { source: Arc::clone(&context.source), symbols: Arc::clone(&context.symbols), index };
        Ok([context.input(reader.meta(warnings), reader)].into_iter().chain(kernel).collect())
    }

    fn stream_decoder(&self, head: &[u8]) -> Option<&dyn StreamDecoder> {
        Container::find(head)?.events.map(|_| self as &dyn StreamDecoder)
    }
}

impl StreamDecoder for TraceEvent {
    fn decode(&self, input: &mut dyn BufRead, visit: Visit) -> Result<Warnings> {
        listing::stream(input, visit)
    }
}
