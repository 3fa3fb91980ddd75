//! How results are worded and laid out, for the commands and the viewer alike.
//!
//! | Files | Hold |
//! |---|---|
//! | `theme` | Colours and glyphs, chosen for a 256-colour Unicode terminal |
//! | `look`, `ansi` | What this terminal can show, and styles as its escape sequences |
//! | `text`, `wrap`, `table` | Styled text, broken into lines or set in columns |
//! | `json`, `csv`, `output` | Writing JSON, CSV and text that are safe on a terminal and in a spreadsheet |
//! | `file` | What every report says about its file |
//! | `summary`, `top`, `spans`, `threads`, `why`, `diff`, `info`, `contents`, `events` | Each command's text, and the structs that are its JSON |
//!
//! The invariant: text from a trace may hold anything, and is made printable on its way out. Nothing
//! here imports `cli` or `tui`.

pub mod ansi;
pub mod contents;
mod csv;
pub mod diff;
pub mod events;
pub mod file;
pub mod info;
pub mod json;
mod look;
mod output;
pub mod spans;
pub mod summary;
mod table;
mod text;
pub mod theme;
pub mod threads;
pub mod top;
pub mod why;
pub mod wrap;

pub use look::{Colors, Look};
pub use output::Output;
pub use table::limited;
