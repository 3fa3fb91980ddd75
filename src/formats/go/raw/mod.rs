//! Lists raw events in file order, from a scanned file or from a pipe as it arrives.
//!
//! `lister` builds each raw event, `items` decodes one item of either encoding, and this file walks from
//! item to item. It skips damage up to the next batch, and always moves forward.

mod items;
mod lister;

use std::io::BufRead;

use super::header::{self, HEADER_BYTES, Version};
use super::trace::GoTrace;
use super::{v1, v2};
use crate::formats::Visit;
use crate::formats::varint::DecodeError;
use crate::model::{CompactSort, Error, Result, Warnings};
use items::{list_v1, list_v2};
use lister::Lister;

/// After damage, this much is searched at a time. As much again must be at hand, to check what is found.
const SEARCH_BYTES: usize = 256 << 10;
const SKIPPED: &str = "bytes that are not trace data were skipped";

/// Lists the events of a scanned trace.
pub fn list(trace: &GoTrace, visit: Visit) {
    let mut lister = Lister::new(Some(trace), visit);
    let mut parts: Vec<_> = trace.generations.iter().map(|generation| generation.bytes.clone()).collect();
    parts.compact_sort_by_key(|part| part.start);
    let (file, mut reported) = (trace.source.bytes(), 0);
    for part in parts {
        (lister.offset, lister.is_resyncing) = (lister.offset.max(part.start), false);
        while lister.offset < part.end && !lister.is_stopped {
            lister.step(&file[lister.offset..part.end], true);
            if lister.offset - reported >= SEARCH_BYTES {
                trace.source.consumed(lister.offset - std::mem::replace(&mut reported, lister.offset));
            }
        }
    }
}

/// Lists the events of a pipe as they arrive.
pub fn stream(input: &mut dyn BufRead, visit: Visit) -> Result<Warnings> {
    let (mut lister, mut pending) = (Lister::new(None, visit), Vec::new());
    loop {
        let arrived = input.fill_buf().map_err(Error::io("cannot read it"))?;
        let (length, is_last) = (arrived.len(), arrived.is_empty());
        pending.extend_from_slice(arrived);
        input.consume(length);
        let mut done = 0;
        while done < pending.len() && !lister.is_stopped {
            match lister.step_in_stream(&pending[done..], is_last)? {
                0 => break,
                length => done += length,
            }
        }
        pending.drain(..done);
        if is_last || lister.is_stopped {
            return Ok(lister.warnings);
        }
    }
}

impl Lister<'_> {
    /// Lists one item or skips some damage, and returns its length. Zero means that more bytes are needed.
    fn step(&mut self, bytes: &[u8], is_last: bool) -> usize {
        let length = if self.is_resyncing {
            if bytes.len() < 2 * SEARCH_BYTES && !is_last {
                return 0;
            }
            let within = bytes.len().min(SEARCH_BYTES);
            let found = if self.version.is_v1() {
                v1::decode::find_batch(&bytes[1..], 0..within - 1, self.first_batch_ticks.unwrap_or(0))
            } else {
                v2::batch::find(&bytes[1..], 0..within - 1)
            };
            self.is_resyncing = found.is_none();
            found.map_or((within - 1).max(1), |start| start + 1)
        } else {
            let listed =
                if self.version.is_v1() { list_v1(bytes, self) } else { list_v2(bytes, is_last, self) };
            match listed {
                Ok(length) => length,
                Err(DecodeError::Truncated) if !is_last => 0,
                Err(DecodeError::Truncated) => {
                    self.warn(0, "the file ends inside an event");
                    bytes.len()
                }
                Err(DecodeError::Invalid) => {
                    self.warn(0, SKIPPED);
                    self.is_resyncing = true;
                    return self.step(bytes, is_last);
                }
            }
        };
        self.offset += length;
        length
    }

    /// Like [`step`](Self::step), but also takes the header of each trace in the stream.
    fn step_in_stream(&mut self, bytes: &[u8], is_last: bool) -> Result<usize> {
        let is_first = self.offset == 0;
        let start = if is_first { header::find_first(bytes) } else { bytes.starts_with(b"g").then_some(0) };
        if start.map_or(is_first, |start| bytes.len() < start + HEADER_BYTES) && !is_last {
            return Ok(0);
        }
        let start = start.unwrap_or(0);
        let version =
            if is_first { Some(Version::read(&bytes[start..])?) } else { Version::at_start_of(bytes) };
        match version {
            Some(version) => {
                match (is_first, start) {
                    (true, 0) => {}
                    (true, _) => self.warn(0, SKIPPED),
                    (false, _) => self.warn(0, "another trace or snapshot follows, and may repeat events"),
                }
                self.begin_trace(version);
                self.offset += start + HEADER_BYTES;
                Ok(start + HEADER_BYTES)
            }
            None => Ok(self.step(bytes, is_last)),
        }
    }
}
