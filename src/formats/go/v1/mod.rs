//! The encoding of Go 1.8 to 1.21. Events come in batches, each of one processor. The stacks and the
//! clock's rate are at the end of the file.
//!
//! `events` has the table of event types, `decode` reads one event, and `scan` finds the batches.
//! A batch has no length: it ends where the next begins, so finding them takes decoding every event.

pub mod decode;
pub mod events;
mod scan;

pub use decode::V1;
pub use scan::{GENERATION, scan};
