//! More spans than fit in memory: packed, and past a budget kept in a temporary file.
//!
//! `store` keeps blocks of spans and finds them by time. `sorted` builds an external merge sort on it.
//!
//! The invariant: every span comes back exactly as it went in, or the whole job fails.

mod sorted;
mod store;

pub use sorted::{Sorted, Sorter};
pub use store::SpanStore;
