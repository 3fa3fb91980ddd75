//! Writing a Go trace again: fewer generations of it, or with nothing private in it.
//!
//! An anonymous trace is built from decoded events, and no text is ever copied: each comes from an
//! allow-list or is a placeholder. A batch that does not decode to its last byte is left out whole,
//! since foreign text just before the fault may have passed for events.

mod disguise;
mod public;
mod strings;
mod v1;
mod v2;

use std::io::Write;

use super::layout::Layout;
use super::reader::GoReader;
use super::{HEADER_BYTES, Version};
use crate::model::{Error, Progress, Result, TimeRange, Warnings};
use crate::source::Source;
use disguise::Disguise;

const DAMAGED_BATCH: &str = "a batch is damaged or cut short, and was left out";

/// Where the new trace goes.
struct Target<'a> {
    out: &'a mut dyn Write,
    source: &'a Source,
    progress: &'a Progress,
    warnings: Warnings,
}

impl Target<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.out.write_all(bytes).map_err(Error::io("cannot write the output"))
    }

    /// Notes that this much more of the old trace has been dealt with.
    fn advance(&self, bytes: usize) -> Result<()> {
        self.source.consumed(bytes);
        self.progress.advance(bytes as u64);
        self.progress.check()
    }
}

pub fn rewrite<L: Layout>(
    reader: &GoReader<L>,
    range: TimeRange,
    anonymize: bool,
    out: &mut dyn Write,
    progress: &Progress,
) -> Result<(TimeRange, Warnings)> {
    let (version, whole) = (reader.version, TimeRange::new(0, reader.duration));
    let is_old = version < Version::FIRST_V2;
    if is_old && !(anonymize && range.covers(whole)) {
        return Err(Error::Unsupported(format!(
            "a trace from before Go {} has no generations to cut at, and can only be anonymized whole; \
             for a part of it, try `tracedive export --from T --to T`",
            Version::FIRST_V2
        )));
    }
    let mut target = Target { out, source: &reader.source, progress, warnings: Warnings::default() };
    target.write(format!("{:\0<HEADER_BYTES$}", format!("go {version} trace")).as_bytes())?;
    let mut disguise = Disguise::new(version.0);
    if is_old {
        v1::anonymize(reader, &mut disguise, &mut target)?;
        return Ok((whole, target.warnings));
    }
    let (generations, covered) = reader.generations_covering(range);
    v2::write(reader, generations, anonymize.then_some(&mut disguise), &mut target)?;
    Ok((covered, target.warnings))
}

fn put(out: &mut Vec<u8>, numbers: &[u64]) {
    numbers.iter().for_each(|&number| prost::encoding::encode_varint(number, out));
}

fn put_text(out: &mut Vec<u8>, text: &str) {
    put(out, &[text.len() as u64]);
    out.extend_from_slice(text.as_bytes());
}
