//! More spans than fit in memory: packed, and past a budget kept in a temporary file.
//!
//! `bytes` chooses between memory and the file. `store` keeps blocks of spans there and finds them by time.
//! `sorted` builds an external merge sort on it.
//!
//! The invariant: every span comes back exactly as it went in, or the whole job fails.

mod bytes;
mod sorted;
mod store;

pub use bytes::{ByteStore, Storage};
pub use sorted::{Sorted, Sorter};
pub use store::{SpanStore, pack, unpack};
