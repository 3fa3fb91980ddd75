//! The report of `why`: `text` for the command and the viewer, and `json`.

mod json;
mod text;

pub use json::WhyJson;
pub use text::{Row, rows};
