//! Work and idling: the requests of a program that does not mark them.
//!
//! A thread waits either for work or in it. It returns to its idle place between jobs, and nobody
//! is waiting on it meanwhile. What lies between two idle waits is a request, and so is the whole
//! life of a thread that never idles.
//!
//! | File | Job |
//! |---|---|
//! | `stack` | What one stack says about a wait, taken alone |
//! | `places` | [`Places`]: for each place where threads wait, what they [`Wait`] for |
//! | `split` | [`requests`]: each thread's states, split at its idle waits |
//!
//! The invariant: a place is classified once, from the overview of the whole trace, so every range
//! and every view agrees on what is work.

mod places;
mod split;
mod stack;

pub use places::{Place, Places, Wait};
pub use split::{Request, requests};
pub use stack::{fetching_threads, is_in_tracer, is_runtime_only, is_tracers};
