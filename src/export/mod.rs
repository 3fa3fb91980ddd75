//! Files for other tools, written from the model alone.
//!
//! | Files | Hold |
//! |---|---|
//! | `partial`, `output` | The file that is written, and its temporary name until it is whole |
//! | `folded`, `pprof` | Profiles, for flame-graph tools and pprof |
//! | `chrome` | Trace Event JSON, for Perfetto |
//!
//! The invariant: an output appears whole or not at all, and the same input gives the same bytes.

pub mod chrome;
pub mod folded;
mod output;
mod partial;
pub mod pprof;

pub use output::{Content, Destination, Output, Plan};
pub use partial::{remove_unfinished, remove_unfinished_on_signals};
