//! The inside of the `tracedive` binary. This target exists for tests and benchmarks: it is not
//! a public API, and any of it may change in any release.
#![doc(hidden)]

pub mod analysis;
pub mod cli;
pub mod engine;
pub mod export;
pub mod formats;
pub mod model;
pub mod query;
pub mod report;
pub mod source;
mod spill;
pub mod tui;
