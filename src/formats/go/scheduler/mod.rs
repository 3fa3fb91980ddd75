//! Follows goroutines through the events of one slice, and reports their states and spans to the sink.
//!
//! | File | Holds |
//! |---|---|
//! | `state` | The [`Scheduler`], and each change of a goroutine's state |
//! | `annotations` | The events that change no state: the collector's, tasks, regions, logs and samples |
//! | `fast_path` | The loop for runs of common events |
//! | `dispatch` | The general path, which takes any event |
//!
//! Events arrive in order of time. Where the clocks of two CPUs disagree, that order may contradict a
//! goroutine's sequence numbers. The change that comes too late is then dropped, so that a goroutine is
//! always in exactly one state.

mod annotations;
mod dispatch;
mod fast_path;
mod state;

pub use annotations::unpack_sweep;
pub use state::{Scheduler, SliceContext};
