//! The bytes of a trace: a mapped file, or a stream spooled to an unlinked temporary one.
//!
//! An [`InputStream`] is whatever a path names, read in order with its packing taken off. It either
//! stays a stream or becomes a [`Source`], which can be read anywhere.

mod capture;
mod change;
mod guard;
mod mapped;
mod spool;
mod stream;
mod system;
mod temporary;
mod unpack;

pub use capture::Capture;
pub use change::Change;
pub use mapped::Source;
pub use stream::InputStream;
pub use system::{is_signal_ignored, lower_thread_priority, survive_file_size_limit};
pub use temporary::{TemporaryFile, set_spool_limit, take_notice};
