//! The sink receives the events that a reader decodes, and pairs them into spans.
//!
//! A slice is replayed without knowing what came before it. Whatever has both ends in the slice
//! becomes a span at once. The rest is listed in [`SliceOutput`], which the engine stitches in file order
//! by the same rules, so the spans are the same wherever the slices were cut.
//!
//! | File | Holds |
//! |---|---|
//! | `rules` | How two events make a span. The stitcher uses these too |
//! | `output` | What a slice leaves to the stitcher |
//! | `lives` | The part of that which is about short threads, packed |
//! | `track_state` | What is kept for each track |
//! | `state_writer` | The fast path for changes of state |
//! | `pairing` | [`Sink`], with every call that a reader makes |

mod lives;
mod output;
mod pairing;
pub mod rules;
mod state_writer;
mod track_state;

pub use lives::Lives;
pub use output::{Deferred, PairKey, SliceOutput, Unmatched};
pub use pairing::{Sink, TakeEnded};
pub use state_writer::StateWriter;
pub use track_state::Slot;
