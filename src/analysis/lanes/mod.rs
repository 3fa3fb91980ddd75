//! What the timeline asks of a trace: which lanes there are, what they look like over a range, and
//! which span comes next.
//!
//! - `lane` says which spans a [`Lane`] holds, and `outline` lists a trace's lanes in sections.
//! - `overflow` lists the threads of a group that is too large for memory.
//! - `narrow` keeps the lanes that a filter matches.
//! - `cell` divides a range into a [`Grid`] of cells.
//! - `raster` sums up lanes on a grid in one pass over the range, and `route` sends each span to its lanes.
//!   `outermost` keeps nested spans from counting twice.
//! - `slice_sums` spares a raster of the whole trace that pass, with what `summing` adds up during the first one.
//! - `resample` lays one lane of a raster onto the screen's columns.
//! - `seek` has the [`Seeker`], which finds single spans: by `follow` a waker or a link, by `search` a match,
//!   by `cross` the same thread in another input.
//!
//! Memory grows with the number of lanes and cells, never with the number of spans, and no result
//! depends on how many workers made it.

mod cell;
mod cross;
mod follow;
mod lane;
mod narrow;
mod outermost;
mod outline;
mod overflow;
mod raster;
mod resample;
mod route;
mod search;
mod seek;
mod slice_sums;
mod summing;

pub use cell::{Cell, Grid};
pub use follow::FollowTarget;
pub use lane::{Lane, StateSet};
pub use outline::{Item, Outline, Section, SectionId, SectionKind};
pub use raster::Raster;
pub use resample::LaneCells;
pub use search::SpanSearch;
pub use seek::{Direction, Seeker};
pub use slice_sums::SliceSums;
