//! How results look, for the commands and the viewer alike.
//!
//! - `theme` has the colours and glyphs, chosen for a 256-colour Unicode terminal.
//! - `look` finds what this terminal can show, and `ansi` turns a style into its escape sequence.
//! - `wrap` breaks text into lines.
//! - `why` words an explanation.
//!
//! Nothing here imports `cli` or `tui`, and nothing here reads or writes the terminal.

pub mod ansi;
mod look;
pub mod theme;
pub mod why;
pub mod wrap;

pub use look::{Colors, Look};
