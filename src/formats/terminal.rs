//! Telling that a binary trace went through a terminal, which puts a CR before every LF.

use crate::model::Error;

/// A binary trace has bare LFs long before this.
const INSPECTED_BYTES: usize = 1 << 20;

/// Whether `bytes` hold LFs, and every one of them follows a CR.
pub fn has_only_crlf(bytes: &[u8]) -> bool {
    let mut line_feeds = memchr::memchr_iter(b'\n', &bytes[..bytes.len().min(INSPECTED_BYTES)]).peekable();
    line_feeds.peek().is_some() && line_feeds.all(|at| bytes[..at].ends_with(b"\r"))
}

/// The refusal of such a trace. `kind` reads like "Go trace".
pub fn refusal(kind: &str) -> Error {
    Error::Unsupported(format!(
        "this {kind} went through a terminal, which changed its line ends and so damaged its binary data; \
         copy it again without one, for instance by leaving `-t` off `docker exec`, `kubectl exec` or `ssh`"
    ))
}
