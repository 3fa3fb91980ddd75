//! Files for other tools, written from the model alone.

pub mod chrome;
pub mod events;
pub mod folded;
pub mod json;
mod output;
pub mod pprof;
mod unfinished;

pub use output::{Content, Destination, Output, Plan, write_failed};
pub use unfinished::{remove_unfinished, remove_unfinished_on_signals};
