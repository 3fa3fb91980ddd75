//! Linux ftrace: trace-cmd's `trace.dat`, and text from the kernel, trace-cmd, atrace and systrace.
//!
//! [`dat`] and [`text`] each find the events and their fields, and [`kernel`](super::kernel) gives them
//! their meaning, so one recording makes the same spans in either form.

mod dat;
mod text;

use std::io::BufRead;

use super::{Format, Input, ScanContext, StreamDecoder, Visit};
use crate::model::{Result, Warnings};

/// The format of both `trace.dat` and ftrace text.
pub struct Ftrace;

impl Format for Ftrace {
    fn name(&self) -> &'static str {
        "ftrace"
    }

    fn recognise(&self, bytes: &[u8]) -> bool {
        bytes.starts_with(dat::MAGIC) || text::Encoding::detect(bytes).is_some()
    }

    fn scan(&self, context: &ScanContext) -> Result<Vec<Input>> {
        let is_binary = context.source.bytes().starts_with(dat::MAGIC);
        Ok(vec![if is_binary { dat::scan(context)? } else { text::scan(context)? }])
    }

    fn stream_decoder(&self, head: &[u8]) -> Option<&dyn StreamDecoder> {
        (!head.starts_with(dat::MAGIC) && text::Encoding::detect(head) == Some(text::Encoding::Plain))
            .then_some(self)
    }
}

impl StreamDecoder for Ftrace {
    fn decode(&self, input: &mut dyn BufRead, visit: Visit) -> Result<Warnings> {
        text::stream(input, visit)
    }
}
