//! Files for other tools, written from the model alone.

pub mod chrome;
pub mod events;
pub mod folded;
pub mod json;
mod output;
pub mod pprof;
mod unfinished;

use output::write_failed;
pub use output::{Content, Destination, Output, Plan};
pub use unfinished::{remove_unfinished, remove_unfinished_on_signals};
