//! For files whose events are not in time order.
//!
//! The scan turns such events into [`Step`]s and gives them to [`Reorder`], which sorts them in
//! bounded memory and joins the points of each flow into links. The [`SortedSteps`] are then
//! replayed as further slices.

mod sorter;
mod step;

pub use sorter::{Reorder, SortedSteps};
pub use step::{Op, Step};
