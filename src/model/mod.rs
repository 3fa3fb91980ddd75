//! What every trace is made of, whatever wrote it. Imports nothing from the rest of the crate.

mod error;
mod histogram;
mod limits;
mod positions;
mod progress;
mod quick_map;
mod raw;
mod span;
mod stats;
mod symbols;
mod tallier;
mod tally;
pub mod text;
mod time;
mod track;
mod warnings;

pub use error::{Error, Result};
pub use histogram::Histogram;
pub use limits::{Limits, USUAL_MEMORY};
pub use positions::Positions;
pub use progress::Progress;
pub use quick_map::{QuickKey, QuickMap};
pub use raw::{EventType, Field, RawEvent, Value};
pub use span::{Flags, Kind, NO_CPU, Span};
pub use stats::Stats;
pub use symbols::{Frame, Label, LabelCache, StackId, Symbols};
pub use tallier::Tallier;
pub use tally::{Key, RunTime, Tally};
pub use time::{MAX_TIME, Nanos, TimeRange};
pub use track::{Track, TrackClass, TrackFacts};
pub use warnings::Warnings;
