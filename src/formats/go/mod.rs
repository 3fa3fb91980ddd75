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
mod layout;
mod listing;
mod merge;
mod present;
mod raw;
mod reader;
mod reasons;
mod rewrite;
mod scheduler;
mod standard_library;
mod tables;
mod v1;
mod v2;

use std::io::BufRead;

use super::{Format, Input, ScanContext, StreamDecoder, Visit};
use crate::model::{Error, Result, Track, Warnings};

const HEADER_BYTES: usize = 16;

/// The N of `go 1.N trace`: the release that last changed the format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Version(u32);

impl Version {
    const OLDEST: Self = Self(8);
    const FIRST_V2: Self = Self(22);
    const NEWEST: Self = Self(26);

    /// Also reads a header that is cut short, so that it can be refused as such.
    fn of(bytes: &[u8]) -> Option<Self> {
        let rest = bytes.strip_prefix(b"go 1.")?;
        let (digits, rest) =
            rest.split_at(rest.iter().take(3).take_while(|byte| byte.is_ascii_digit()).count());
        rest.starts_with(b" trace").then_some(Self(str::from_utf8(digits).ok()?.parse().ok()?))
    }

    fn readable(bytes: &[u8]) -> Result<Self> {
        match Self::of(bytes) {
            Some(old) if old < Self::OLDEST => Err(Error::Unsupported(format!(
                "this is a trace from Go {old}, and only those from Go {} on can be read; \
                 try `go tool trace` of that release",
                Self::OLDEST
            ))),
            Some(version) if bytes.len() >= HEADER_BYTES => Ok(version),
            _ => Err(Error::malformed("the Go trace ends inside its header", bytes.len())),
        }
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

pub struct Go;

impl Format for Go {
    fn name(&self) -> &'static str {
        "go"
    }

    fn recognise(&self, bytes: &[u8]) -> bool {
        Version::of(bytes).is_some()
    }

    fn scan(&self, context: &ScanContext) -> Result<Vec<Input>> {
        let input = match Version::readable(context.source.bytes())? {
            version if version < Version::FIRST_V2 => {
                reader::open::<v1::V1>(context, v1::scan(context, version)?)
            }
            version => reader::open::<v2::V2>(context, v2::scan(context, version)?),
        };
        Ok(vec![input?])
    }

    fn stream_decoder(&self, _head: &[u8]) -> Option<&dyn StreamDecoder> {
        Some(self)
    }
}

impl StreamDecoder for Go {
    fn track_id(&self, track: Track) -> String {
        format!("g{}", track.id())
    }

    fn decode(&self, input: &mut dyn BufRead, visit: Visit) -> Result<Warnings> {
        let mut header = [0; HEADER_BYTES];
        input.read_exact(&mut header).map_err(Error::io("cannot read the Go trace's header"))?;
        match Version::readable(&header)? {
            version if version < Version::FIRST_V2 => raw::stream::<v1::V1>(version, input, visit),
            version => raw::stream::<v2::V2>(version, input, visit),
        }
    }
}
