//! Go execution traces, from 1.8 on.
//!
//! The two layouts differ in their bytes and share the rest. Each decodes its events (`v1`, `v2`)
//! and says what they mean as an [`action::Action`]. A [`generation::Generation`] files batches by
//! their owner and cuts itself into slices of time; `merge` puts a slice's events in order, and
//! `scheduler` follows the goroutines through them.

mod action;
mod clock;
mod damage;
mod generation;
mod header;
mod layout;
mod listing;
mod merge;
mod present;
mod raw;
mod reader;
mod reasons;
mod rewrite;
mod scan;
mod scheduler;
mod standard_library;
mod tables;
mod v1;
mod v2;

use std::io::BufRead;
use std::sync::Arc;

use super::{Format, Input, ScanContext, StreamDecoder, Visit, terminal};
use crate::model::{Result, Track, Warnings};
use header::{HEADER_BYTES, Version};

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
            let open = if trace.version < Version::FIRST_V2 {
                reader::open::<v1::V1>
            } else {
                reader::open::<v2::V2>
            };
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
