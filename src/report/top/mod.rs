//! The report of `top`: `listing` is the part of a table to print, `text` prints it for people, and
//! `records` as JSON or CSV.

mod listing;
pub mod records;
pub mod text;

pub use listing::Listing;
