//! The encoding of Go 1.22 and later. A trace is a series of generations of about a second, each with
//! its own strings and stacks. A batch belongs to one thread, and its header gives its length.
//!
//! `events` has the table of event types, `batch` reads batch headers and tables, `decode` reads timed
//! events, and `scan` finds the batches. The scan goes by their lengths, and decodes no timed event.

pub mod batch;
mod decode;
pub mod events;
mod scan;

pub use decode::V2;
pub use scan::{is_unfinished, read_tables, scan};
