//! The bytes of a trace: a mapped file, or a stream copied to an unlinked temporary one.
//!
//! | Files | Hold |
//! |---|---|
//! | `system`, `sigbus` | System calls, and surviving a mapped file that shrinks |
//! | `temporary` | The limits that every temporary file keeps |
//! | `capture` | Watching, stopping and saving a pipe from another thread |
//! | `spool`, `unpack` | Copying a stream to a file; gzip, zstd and UTF-16 |
//! | `change` | Telling that a file has changed since it was opened |
//! | `mapped` | [`Source`]: bytes that can be read anywhere |
//! | `resident`, `prefetch` | Which of a map's bytes are in memory, and in the processor's cache |
//! | `stream` | [`InputStream`]: whatever a path names, unpacked. It stays a stream or becomes a `Source` |
//!
//! The invariant: the input is never written to, and a stream that breaks gives what came before.

mod capture;
mod change;
mod mapped;
mod prefetch;
mod resident;
mod sigbus;
mod spool;
mod stream;
mod system;
mod temporary;
mod unpack;

pub use capture::Capture;
pub use change::Change;
pub use mapped::Source;
pub use prefetch::{prefetch, prefetch_ahead};
pub use stream::InputStream;
pub use system::{is_signal_ignored, lower_thread_priority, survive_file_size_limit};
pub use temporary::{TemporaryFile, set_spool_limit, take_notice};
