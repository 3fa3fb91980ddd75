//! The 16 bytes that begin a Go trace, `go 1.N trace` padded with NULs, and where a file has them.

use std::ops::Range;

use memchr::memmem;

use crate::model::{Error, Result};
use crate::source::Source;

pub const HEADER_BYTES: usize = 16;
const MAGIC: &[u8] = b"go 1.";
/// How much text may come before the first header.
const MAX_PREAMBLE_BYTES: usize = 1 << 20;
/// Headers are searched for in pieces of this size, so that little of the file stays resident.
const SEARCH_BYTES: usize = 4 << 20;

/// The N of `go 1.N trace`: the release that last changed the format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32);

impl Version {
    const OLDEST: Self = Self(8);
    pub const FIRST_V2: Self = Self(22);
    pub const NEWEST: Self = Self(26);

    /// Reads the header at the start of `bytes`, or says why this trace cannot be read.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        match Self::parse(bytes) {
            Some(old) if old < Self::OLDEST => Err(Error::Unsupported(format!(
                "this is a trace from Go {old}, and only those from Go {} on can be read; \
                 try `go tool trace` of that release",
                Self::OLDEST
            ))),
            Some(version) if bytes.len() >= HEADER_BYTES => Ok(version),
            _ => Err(Error::malformed("the Go trace ends inside its header", bytes.len())),
        }
    }

    /// The version, if `bytes` start with a whole header that is padded as it should be.
    pub fn at_start_of(bytes: &[u8]) -> Option<Self> {
        Self::parse(bytes).filter(|version| *version >= Self::OLDEST && bytes.starts_with(&version.header()))
    }

    /// Whether the trace has the encoding that Go wrote before 1.22.
    pub fn is_v1(self) -> bool {
        self < Self::FIRST_V2
    }

    /// The header of a trace of this version.
    pub fn header(self) -> Vec<u8> {
        format!("{:\0<HEADER_BYTES$}", format!("go {self} trace")).into()
    }

    /// Also accepts a header that is cut short, so that it can be refused as such.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let rest = bytes.strip_prefix(MAGIC)?;
        let (digits, rest) =
            rest.split_at(rest.iter().take(3).take_while(|byte| byte.is_ascii_digit()).count());
        rest.starts_with(b" trace").then_some(Self(str::from_utf8(digits).ok()?.parse().ok()?))
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

/// The offset of the first header. Text may come before it, such as the program's own output or
/// HTTP headers. Text has no NUL, so the file's first NUL is then the header's padding.
pub fn find_first(bytes: &[u8]) -> Option<usize> {
    if Version::parse(bytes).is_some() {
        return Some(0);
    }
    let padding = memchr::memchr(0, &bytes[..bytes.len().min(MAX_PREAMBLE_BYTES)])?;
    let is_header =
        |&at: &usize| bytes[at..padding].ends_with(b" trace") && Version::parse(&bytes[at..]).is_some();
    (padding.saturating_sub(HEADER_BYTES)..padding).find(is_header)
}

/// The offsets of the headers that begin within `range`. Fails if there are more than `check_count` allows.
pub fn find_all(
    source: &Source,
    range: Range<usize>,
    check_count: impl Fn(usize) -> Result<()>,
) -> Result<Vec<usize>> {
    let (file, mut offsets) = (source.bytes(), Vec::new());
    for start in range.clone().step_by(SEARCH_BYTES) {
        let piece = &file[start..range.end.min(start + SEARCH_BYTES + MAGIC.len() - 1)];
        let candidates = memmem::find_iter(piece, MAGIC).map(|found| start + found);
        offsets.extend(candidates.filter(|&at| Version::at_start_of(&file[at..]).is_some()));
        source.consumed(piece.len());
        check_count(offsets.len())?;
    }
    Ok(offsets)
}

/// Whether the text before the header is a raw HTTP response that ends with the size of a chunk.
/// More such sizes then lie in the middle of the trace's batches.
pub fn is_chunked_http(preamble: &[u8]) -> bool {
    let body = memmem::rfind(preamble, b"\r\n\r\n").map(|blank_line| &preamble[blank_line + 4..]);
    let size = body.and_then(|body| body.strip_suffix(b"\r\n"));
    preamble.starts_with(b"HTTP/") && size.is_some_and(|size| size.iter().all(u8::is_ascii_hexdigit))
}
