//! Linux perf: `perf.data`, as a file or a pipe, and the text of `perf script`.
//!
//! [`data`] and [`script`] each decode their bytes into the [`event`]s and [`types`] of a
//! [`recording::Recording`], and [`symbols`] names the addresses of perf.data. The rest is shared:
//!
//! | File | Job |
//! |---|---|
//! | [`survey`] | The scan's notes on batches, threads, CPUs and losses |
//! | [`slices`], [`timeline`] | Ranges of time, and their events in order |
//! | [`handover`] | What each slice must know of those before it |
//! | [`states`], [`replay`] | Events to spans. Tracepoints go on to [`super::kernel`] |
//! | [`stacks`], [`waits`] | Frames, their cache, and what they say of a wait |
//! | [`machine`] | The host and its clocks |
//! | [`reader`] | Names, lists and figures |
//!
//! Each event belongs to the one slice that holds its time, and slices handle events in the order
//! of [`event::Position`]. So the spans do not depend on where the slices were cut.

mod data;
mod event;
mod handover;
mod machine;
mod reader;
mod recording;
mod replay;
mod script;
mod slices;
mod stacks;
mod states;
mod survey;
mod symbols;
mod timeline;
mod types;
mod waits;

pub use data::file_in_folder;

use super::{Format, Input, ScanContext};
use crate::model::Result;

/// Both forms of a perf recording.
pub struct Perf;

impl Format for Perf {
    fn name(&self) -> &'static str {
        "perf"
    }

    fn recognise(&self, bytes: &[u8]) -> bool {
        data::endian_of(bytes).is_some() || script::recognise(bytes)
    }

    fn scan(&self, context: &ScanContext) -> Result<Vec<Input>> {
        Ok(vec![match data::endian_of(context.source.bytes()) {
            Some(endian) => data::scan(context, endian)?,
            None => script::scan(context)?,
        }])
    }
}
