//! More spans than fit in memory: packed, and past a budget kept in a temporary file.

mod sorted;
mod store;

pub use sorted::{Sorted, Sorter};
pub use store::SpanStore;
