//! More spans or tracks than fit in memory: packed, and past a budget kept in a temporary file.
//!
//! | File | Job |
//! |---|---|
//! | `bytes`, `words` | Chooses between memory and the file, and packs records |
//! | `store`, `sorted` | Blocks of spans, found by time, and an external merge sort of spans |
//! | `track_runs`, `track_list` | Sorted runs of tracks, and the list that they are merged into |
//!
//! The invariant: every record comes back exactly as it went in, or the whole job fails.

mod bytes;
mod sorted;
mod store;
mod track_list;
mod track_runs;
mod words;

pub use bytes::{ByteStore, Storage};
pub use sorted::{Sorted, Sorter};
pub use store::{SpanStore, pack, unpack};
pub use track_list::{Prepare, TRACK_STORE_SHARE, TrackList};
pub use track_runs::{TrackRun, TrackStore};
pub use words::{Packer, Unpacker};
