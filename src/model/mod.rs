//! What every trace is made of, whatever wrote it. Imports nothing from the rest of the crate.
//!
//! | Files | Hold |
//! |---|---|
//! | `time`, `track`, `span` | [`Span`], the record that all formats share, and its time and track |
//! | `symbols`, `texts`, `meaning` | Interned names and stacks, and what readers know about them |
//! | `raw` | Events as the file has them |
//! | `histogram`, `stats`, `tally`, `singles`, `aggregator` | Sums of spans by kind, name and stack |
//! | `cache`, `fast_map`, `position_index`, `track_set` | The caches and hash tables for hot loops |
//! | `error`, `warnings`, `limits`, `progress` | Errors, warnings, size limits, progress and cancellation |
//! | `sort`, `parallel`, `unrolled` | Sorts and loops for a binary that has to stay small |
//! | `text` | Lengths, sizes and counts as text, and text made safe to print |

mod aggregator;
mod cache;
mod error;
mod fast_map;
mod histogram;
mod limits;
mod meaning;
pub mod parallel;
mod position_index;
mod progress;
mod raw;
mod singles;
mod sort;
mod span;
mod stats;
mod symbols;
mod tally;
pub mod text;
mod texts;
mod time;
mod track;
mod track_set;
mod unrolled;
mod warnings;

pub use aggregator::Aggregator;
pub use cache::{Cache, FastKey};
pub use error::{Error, Result};
pub use fast_map::FastMap;
pub use histogram::Histogram;
pub use limits::{DEFAULT_MEMORY, Limits};
pub use meaning::{FrameRole, Purpose, WaitReason};
pub use position_index::PositionIndex;
pub use progress::Progress;
pub use raw::{EventType, Field, RawEvent, Value};
pub use sort::{CompactSort, permute};
pub use span::{Flags, Kind, NO_CPU, Span};
pub use stats::Stats;
pub use symbols::{Frame, Label, LabelCache, StackId, Symbols};
pub use tally::{Key, Tally};
pub use texts::Texts;
pub use time::{MAX_TIME, Nanos, TimeRange};
pub use track::{InputId, RunTime, Track, TrackClass, TrackFacts, TrackInfo, Usage};
pub use track_set::TrackSet;
pub(crate) use unrolled::unrolled;
pub use warnings::Warnings;
