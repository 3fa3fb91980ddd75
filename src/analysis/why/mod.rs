//! Why was this slow? Where one span's time went, and the chain of wakers behind it.

mod path;
mod timelines;

pub use path::{Blame, Path, Step, has_waker};
pub use timelines::{Longest, Timelines, is_parked};

use crate::model::{Kind, Span, Track};

/// The thread whose states a span's time is made of: for a task, the one that began it.
pub fn thread_of(span: &Span) -> Track {
    if span.kind == Kind::Task { span.peer } else { span.track }
}
