//! Files for other tools, written from the model alone.

pub mod chrome;
pub mod folded;
mod output;
pub mod pprof;
mod unfinished;

pub use output::{Content, Destination, Output, Plan};
pub use unfinished::{remove_unfinished, remove_unfinished_on_signals};
