//! For files whose events are not in time order.
//!
//! The scan turns such events into [`Step`]s and gives them to [`StepSorter`], which sorts them in
//! bounded memory and joins the points of each flow into links. The [`SortedSteps`] are then
//! replayed as further slices. Steps with the same time keep the order in which they were given.
//!
//! `step` has the data, and `sorter` the sorting and linking.

mod sorter;
mod step;

pub use sorter::{SortedSteps, StepSorter};
pub use step::{Op, Step};
