//! Chrome's Trace Event JSON, and the dialects of PerfMark, PyTorch, Bazel, Node.js and others.
//!
//! Slices are stretches of the list of events, in whatever order the file has them. The events
//! whose meaning depends on an order that the file does not keep are sorted during the scan, and
//! make further slices.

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
mod reorder;
mod samples;
mod scan;
mod steps;
mod survey;
mod system;
mod tracks;

use std::io::BufRead;
use std::sync::Arc;

use container::Container;
use reader::JsonReader;
use scan::Layout;
use system::System;

use super::{Format, Index, Reader, Scan, Visit};
use crate::model::{Error, Result, TimeRange, Warnings};

/// How much of a file is looked at to tell whether it is a trace.
const RECOGNISED_BYTES: usize = 16 << 20;

pub struct TraceEvent;

impl Format for TraceEvent {
    fn name(&self) -> &'static str {
        "trace-event"
    }

    fn recognise(&self, bytes: &[u8]) -> bool {
        Container::find(&bytes[..bytes.len().min(RECOGNISED_BYTES)]).is_some()
    }

    fn scan(&self, scan: &Scan) -> Result<(Index, Box<dyn Reader>)> {
        let found =
            Container::find(scan.source.bytes()).and_then(|container| Some((container.events?, container)));
        let (start, mut container) = found
            .ok_or_else(|| Error::Refused("the JSON has no \"traceEvents\" list that can be read".into()))?;
        let mut layout = Layout::of(scan, &mut container, start)?;
        let text = container.member(scan.source.bytes(), "systemTraceEvents");
        let system = text.map_or(Ok(None), |text| System::scan(scan, text, &mut layout))?;
        if layout.extent.start > layout.extent.end {
            layout.extent = TimeRange::at(0);
            layout.warnings.note("the trace has no event with a time");
        }
        let warnings = std::mem::take(&mut layout.warnings);
        let reader = JsonReader {
            source: Arc::clone(&scan.source),
            symbols: Arc::clone(&scan.symbols),
            layout,
            system,
        };
        Ok((reader.index(&container, warnings), Box::new(reader)))
    }

    fn can_stream(&self, head: &[u8]) -> bool {
        Container::find(head).is_some_and(|container| container.events.is_some())
    }

    fn stream(&self, input: &mut dyn BufRead, visit: Visit) -> Result<Warnings> {
        raw::stream(input, visit)
    }
}
