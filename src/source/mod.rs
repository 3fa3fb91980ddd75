//! The bytes of a trace: a mapped file, or a stream spooled to an unlinked temporary one.

mod mapped;

pub use mapped::Source;
