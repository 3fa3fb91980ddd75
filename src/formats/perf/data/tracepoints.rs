//! The formats of the recorded tracepoints, which perf.data keeps as the start of a trace.dat file.

use rustc_hash::FxHashMap;

use crate::formats::kernel::bytes::{ByteReader, Endian};
use crate::formats::kernel::format::{EventFormats, formats, systems};
use crate::formats::kernel::printk;
use crate::model::{Error, Result};

const MAGIC: &[u8] = b"\x17\x08\x44tracing";

#[derive(Default)]
pub struct TracingData {
    pub formats: EventFormats,
    /// The size of a `long`.
    pub long: usize,
    /// The kernel's constant strings, by address.
    pub strings: FxHashMap<u64, String>,
}

impl TracingData {
    /// Keeps what comes before any damage.
    pub fn parse(bytes: &[u8], endian: Endian) -> Self {
        let mut data = Self { long: 8, ..Self::default() };
        let _ = data.read(ByteReader { bytes, at: 0, endian });
        data
    }

    fn read(&mut self, mut input: ByteReader) -> Result<()> {
        if !input.take(MAGIC) {
            return Err(Error::malformed("there is no tracing data", 0));
        }
        // The version and the byte order.
        input.string()?;
        input.skip(1)?;
        self.long = if input.number(1)? == 4 { 4 } else { 8 };
        // The size of the ring buffer's pages, and the layouts of its two headers.
        input.skip(4)?;
        for _ in 0..2 {
            input.string()?;
            input.blob(8)?;
        }
        self.formats.add_table(&mut input, formats)?;
        self.formats.add_table(&mut input, systems)?;
        // An empty list of kernel symbols.
        input.blob(4)?;
        self.strings = printk::parse_formats(&input.bytes[input.blob(4)?]);
        Ok(())
    }
}
