//! Chrome's Trace Event JSON, and the dialects of PerfMark, PyTorch, Bazel, Node.js and others.
//!
//! Slices are stretches of the list of events, in whatever order the file has them. The events
//! whose meaning depends on an order that the file does not keep are sorted during the scan, and
//! make further slices.

mod clock;
mod container;
mod event;
mod items;
mod json;
mod nesting;
mod number;
mod plain;
mod player;
mod raw;
mod reader;
mod samples;
mod scan;
mod steps;
mod survey;
mod system;
mod tracks;

use std::io::BufRead;
use std::sync::Arc;

use container::{Container, RECOGNISED_BYTES};
use reader::JsonReader;
use scan::Layout;

use super::{Format, Input, ScanContext, StreamDecoder, Visit};
use crate::model::{Result, TimeRange, Warnings};

pub struct TraceEvent;

impl Format for TraceEvent {
    fn name(&self) -> &'static str {
        "trace-event"
    }

    fn recognise(&self, bytes: &[u8]) -> bool {
        Container::find(&bytes[..bytes.len().min(RECOGNISED_BYTES)]).is_some()
    }

    fn scan(&self, context: &ScanContext) -> Result<Vec<Input>> {
        let mut layout = Layout::of(context)?;
        let mut kernel = Vec::new();
        for container in &layout.containers {
            if let Some(text) = container.member(context.source.bytes(), "systemTraceEvents") {
                kernel.extend(system::scan(context, text, &mut layout.warnings)?);
            }
        }
        if layout.extent.start > layout.extent.end {
            if let Some(first) = kernel.first_mut() {
                first.meta.warnings.merge(layout.warnings);
                return Ok(kernel);
            }
            layout.extent = TimeRange::at(0);
            layout.warnings.note("the trace has no event with a time");
        }
        let warnings = std::mem::take(&mut layout.warnings);
        let reader =
            JsonReader { source: Arc::clone(&context.source), symbols: Arc::clone(&context.symbols), layout };
        Ok([context.input(reader.meta(warnings), reader)].into_iter().chain(kernel).collect())
    }

    fn stream_decoder(&self, head: &[u8]) -> Option<&dyn StreamDecoder> {
        Container::find(head)?.events.map(|_| self as &dyn StreamDecoder)
    }
}

impl StreamDecoder for TraceEvent {
    fn decode(&self, input: &mut dyn BufRead, visit: Visit) -> Result<Warnings> {
        raw::stream(input, visit)
    }
}
