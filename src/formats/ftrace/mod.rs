//! Linux ftrace: trace-cmd's `trace.dat`, and text from the kernel, trace-cmd, atrace and systrace.
//!
//! [`dat`] and [`text`] each find events and their fields; [`interpret`] gives them their meaning.

mod dat;
mod event;
mod interpret;
mod marker;
mod reader;
mod text;
mod tracks;

use std::io::BufRead;

pub use text::TextReader;
pub use tracks::is_own;

use super::{Format, Index, Reader, Scan, Visit};
use crate::model::{Result, Warnings};

pub struct Ftrace;

impl Format for Ftrace {
    fn name(&self) -> &'static str {
        "ftrace"
    }

    fn recognise(&self, bytes: &[u8]) -> bool {
        bytes.starts_with(dat::MAGIC) || text::Wrapping::of(bytes).is_some()
    }

    fn scan(&self, scan: &Scan) -> Result<(Index, Box<dyn Reader>)> {
        if scan.source.bytes().starts_with(dat::MAGIC) {
            return dat::scan(scan);
        }
        let (index, reader) = TextReader::scan(scan, scan.source.clone())?;
        Ok((index, Box::new(reader)))
    }

    fn can_stream(&self, head: &[u8]) -> bool {
        !head.starts_with(dat::MAGIC) && text::Wrapping::of(head) == Some(text::Wrapping::Plain)
    }

    fn stream(&self, input: &mut dyn BufRead, visit: Visit) -> Result<Warnings> {
        text::stream(input, visit)
    }
}
