//! From a file to its spans, in bounded memory.
//!
//! [`Scanned`] is what the format's scan found. [`Scanned::replay`] reads every slice once and
//! gives a [`Trace`], which keeps an overview and the spans that cross slices. Every other question
//! is a fold over the spans of a range, for which only the slices that reach it are replayed again.

mod activity;
mod cache;
mod overview;
mod query;
mod scanned;
mod stitch;
mod trace;
mod tracks;

pub use activity::{Activity, Series};
pub use overview::Preview;
pub use query::{Fold, Part};
pub use scanned::{Options, Scanned};
pub use trace::{RangeFigures, Trace};
pub use tracks::{TrackInfo, Tracks};
