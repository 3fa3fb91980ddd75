//! A window on a stream, for decoders that work on slices of bytes.

use std::io::{BufRead, ErrorKind};

use crate::model::{Error, Result};

/// The most bytes that may wait for the end of one item.
const MAX_PENDING: usize = 256 << 20;
/// Past this many, the window doubles before an item is tried again, which keeps retries linear.
const EAGER_BYTES: usize = 16 << 10;

/// The bytes of a stream that have arrived and are not yet decoded.
pub struct StreamBuffer<'a> {
    input: &'a mut dyn BufRead,
    pending: Vec<u8>,
    offset: usize,
}

impl<'a> StreamBuffer<'a> {
    pub fn new(input: &'a mut dyn BufRead) -> Self {
        Self { input, pending: Vec::new(), offset: 0 }
    }

    /// What has arrived and is not yet done with.
    pub fn bytes(&self) -> &[u8] {
        &self.pending
    }

    /// Where [`bytes`](Self::bytes) start in the stream.
    pub fn offset(&self) -> usize {
        self.offset
    }

    pub fn advance(&mut self, bytes: usize) {
        self.pending.drain(..bytes);
        self.offset += bytes;
    }

    /// Waits for more bytes. Returns false at the end of the stream.
    pub fn fill(&mut self) -> Result<bool> {
        let before = self.pending.len();
        if before >= MAX_PENDING {
            return Err(Error::malformed("256 MiB hold nothing that can be decoded, starting", self.offset));
        }
        let wanted = if before < EAGER_BYTES { before + 1 } else { MAX_PENDING.min(2 * before) };
        while self.pending.len() < wanted {
            let arrived = match self.input.fill_buf() {
                Ok([]) => break,
                Ok(arrived) => &arrived[..arrived.len().min(1 << 20)],
                Err(cause) if cause.kind() == ErrorKind::Interrupted => continue,
                Err(cause) => return Err(Error::io("cannot read it")(cause)),
            };
            self.pending.extend_from_slice(arrived);
            let length = arrived.len();
            self.input.consume(length);
        }
        Ok(self.pending.len() > before)
    }
}
