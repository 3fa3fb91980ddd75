//! The report of `summary`: `data` is what it holds and its JSON, `totals` and `text` print it, and
//! `ranking` compares several files.

mod data;
mod ranking;
mod text;
mod totals;

pub use data::Summary;
pub use ranking::Ranking;
pub use text::print;
