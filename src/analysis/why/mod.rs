//! Why was this slow? Where one span's time went, and who or what it waited for.
//!
//! An [`Explanation`] has a section for each sort of cause. Those that the trace has nothing for are empty.
//!
//! | File | Job |
//! |---|---|
//! | `subject` | Which span a name and a time select |
//! | `timelines` | The longest spans of a range, by track, which most sections are made from |
//! | `split` | The thread's time by state |
//! | `kernel` | The states of the kernel's threads under a runtime's, which correct the split |
//! | `children` | The spans directly inside the span |
//! | `path` | The critical path, which follows each wait to its waker |
//! | `ran_instead` | Who had the processor during waits for one |
//! | `disk` | The block requests ahead of a wait for the disk |
//! | `links` | The chain of links (flow arrows) that the span is part of |
//! | `launched` | The work that the span launched on other tracks, such as a GPU's streams |
//! | `gap` | What the launcher of the next work did while a track was idle |
//! | `explain` | Puts the sections together |
//!
//! The invariant: the split is exact and adds up to the span's length. Every other section lists a
//! bounded number of spans, so memory does not grow with that length.

mod children;
mod disk;
mod explain;
mod gap;
mod kernel;
mod launched;
mod links;
mod path;
mod ran_instead;
mod split;
mod subject;
mod timelines;

pub use children::{Children, descent};
pub use disk::DiskQueue;
pub use explain::{Explanation, LikelyHolder, Stuck, explain};
pub use gap::{Launcher, is_gap};
pub use kernel::KernelStates;
pub use launched::Launched;
pub use links::Hop;
pub use path::{CriticalPath, Step, WaitChain, has_waker};
pub use ran_instead::{ProcessorWaits, RanInstead, ran_instead};
pub use split::StateTime;
pub use subject::{choose, span_range};
pub use timelines::{SpanSum, Timelines, TimelinesBuilder};
