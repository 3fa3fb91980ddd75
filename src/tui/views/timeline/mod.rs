//! The timeline: lanes over time, a cursor, and a selected span.
//!
//! Its state has four parts, each changed only through its own methods:
//!
//! | Part | Owns |
//! |---|---|
//! | [`Viewport`](crate::tui::viewport::Viewport), shared with the other views | The visible range, the cursor and the mark |
//! | `lanes` | Which lanes there are (`list`), their cells (`rasters`), and the rows on the screen (`rows`) |
//! | `selection` | The span that the user went to |
//! | `history` | Where Backspace returns to |
//!
//! `state` puts them together as [`Timeline`]. `lookup` searches the trace on the workers of `pools`, and
//! `navigation` moves all four parts to what was found. `input` and `mouse` handle the user's actions.
//!
//! `geometry` divides the screen, and `draw` fills it with `banner`, `axis`, `paint` (the cells of a
//! row), `kernel` (the kernel's states over them) and `details` (the pane at the bottom, whose content `describe` picks).
//!
//! No key waits for the file: a lane is drawn from whichever raster is at hand until a better one is ready.

mod axis;
mod banner;
mod describe;
mod details;
mod draw;
mod geometry;
mod history;
mod input;
mod kernel;
mod lanes;
mod list;
mod lookup;
mod mouse;
mod navigation;
mod paint;
mod pools;
mod rasters;
mod rows;
mod selection;
mod state;

pub use draw::draw_preview;
pub use geometry::columns;
pub use input::GO_TO_PROMPT;
pub use pools::{on_background_pool, on_interactive_pool, start_interactive_pool};
pub use rasters::{narrow_bytes, slice_sums};
pub use state::{PROVISIONAL, SavedTimeline, Timeline};
