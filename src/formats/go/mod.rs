//! Go execution traces, from Go 1.8 on.
//!
//! Go has had two encodings: v1 up to Go 1.21, and v2 since. Both write events in batches, each of which
//! belongs to one *owner*: a processor (P) in v1, a thread (M) in v2. An owner's batches, in order, are
//! its *stream*. Most events name no goroutine, and are about the one that their owner is running.
//!
//! | Files | Hold |
//! |---|---|
//! | `header`, `clock`, `damage` | The version, ticks as nanoseconds, and the bytes that a scan skipped |
//! | `standard_library`, `own_module`, `reasons` | Whose code a frame is, and why a goroutine waits |
//! | `action`, `encoding` | What an event means in either encoding, and the trait that both implement |
//! | `tables`, `generation` | A generation's strings and stacks; its batches, and their division into slices |
//! | `cursor`, `merge` | Decoding one stream, and merging the streams of a slice by time |
//! | `v1`, `v2`, `scan` | The two encodings, and finding the traces in a file |
//! | `trace` | A scanned trace: its generations, clocks and tables |
//! | `scheduler` | Following goroutines through the merged events, to make spans |
//! | `raw`, `rewrite`, `describe` | Listing raw events; cutting and anonymizing; track names and metrics |
//! | `reader` | The [`Reader`](super::Reader) that ties these together |
//!
//! A slice is a range of time within one generation. It is replayed without any other, and the spans
//! come out the same wherever the slices are cut.

mod action;
mod clock;
mod cursor;
mod damage;
mod describe;
mod encoding;
mod generation;
mod header;
mod merge;
mod own_module;
mod raw;
mod reader;
mod reasons;
mod rewrite;
mod scan;
mod scheduler;
mod standard_library;
mod tables;
mod trace;
mod v1;
mod v2;

use std::io::BufRead;
use std::sync::Arc;

use super::{Format, Input, ScanContext, StreamDecoder, Visit, terminal};
use crate::model::{Result, Track, Warnings};

/// The format of Go execution traces.
pub struct Go;

impl Format for Go {
    fn name(&self) -> &'static str {
        "go"
    }

    fn recognise(&self, bytes: &[u8]) -> bool {
        header::find_first(bytes).is_some()
    }

    fn scan(&self, context: &ScanContext) -> Result<Vec<Input>> {
        let (traces, mut warnings) = scan::scan_file(context)?;
        // One set for the whole file, so that a placeholder means one thing throughout an anonymized copy.
        let numberings = Arc::default();
        let (mut inputs, mut failure) = (Vec::new(), None);
        for trace in traces {
            let open = if trace.version.is_v1() { reader::open::<v1::V1> } else { reader::open::<v2::V2> };
            match open(context, trace, Arc::clone(&numberings)) {
                Ok(input) => inputs.push(input),
                Err(error) => warnings.note(failure.insert(error).to_string()),
            }
        }
        match (inputs.first_mut(), failure) {
            (Some(first), _) => first.meta.warnings.merge(warnings),
            (None, failure) => failure.map_or(Ok(()), Err)?,
        }
        Ok(inputs)
    }

    /// What may have to be refused is left to the scan.
    fn stream_decoder(&self, head: &[u8]) -> Option<&dyn StreamDecoder> {
        let (preamble, trace) = head.split_at(header::find_first(head)?);
        (!header::is_chunked_http(preamble) && !terminal::has_only_crlf(trace)).then_some(self)
    }
}

impl StreamDecoder for Go {
    fn track_id(&self, track: Track) -> String {
        format!("g{}", track.id())
    }

    fn decode(&self, input: &mut dyn BufRead, visit: Visit) -> Result<Warnings> {
        raw::stream(input, visit)
    }
}
