//! From a file to the spans of any range, in bounded memory.
//!
//! The engine never holds a trace's events. A scan finds the traces in the files (the *inputs*) and cuts each
//! into *slices*, which can be decoded (*replayed*) independently. The engine replays every slice once to
//! make an overview, and answers each later question by replaying only the slices that overlap its range.
//!
//! | File | Job |
//! |---|---|
//! | `open` | From a path, a pipe or bytes to scanned inputs |
//! | `files` | The files that paths and folders stand for |
//! | `inputs` | [`Inputs`]: the traces that the scan found, and their readers |
//! | `align`, `placement` | Where each input lies on the common clock |
//! | `overview`, `stitch` | The first pass, which joins the spans that cross slices and gives a [`Trace`] |
//! | `track_collector` | Moves the tracks that have ended out of memory |
//! | `excerpt` | [`Excerpt`]: the few slices that show a window before the first pass is done |
//! | `join` | [`Joins`]: which of the kernel's threads a runtime's threads are |
//! | `trace`, `tracks`, `activity`, `numbered` | What stays in memory afterwards |
//! | `title` | What to call a span whose name is generic |
//! | `ranges`, `cache`, `totals` | Reading a range again |
//!
//! The invariant: any range gives the same spans as that range of a full replay, whatever the number
//! of threads and the size of the slices.

mod activity;
mod align;
mod cache;
mod excerpt;
mod files;
mod inputs;
mod join;
mod numbered;
mod open;
mod overview;
mod placement;
mod ranges;
mod stitch;
mod title;
mod totals;
mod trace;
mod track_collector;
mod tracks;

pub use activity::{Activity, Series};
pub use align::{AlignedBy, Alignment};
pub use excerpt::Excerpt;
pub use files::TraceFile;
pub use inputs::{EventCounts, Inputs, Options, PlacedInput};
pub use join::Joins;
pub use numbered::NumberedNames;
pub use open::{Location, open};
pub use overview::{Observer, Preview, SliceObserver};
pub use placement::Placement;
pub use ranges::{Fold, Part};
pub use totals::RangeTotals;
pub use trace::{SpanFilter, Trace};
pub use tracks::{ThreadGroup, Tracks};
