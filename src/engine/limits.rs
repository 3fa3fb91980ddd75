//! How much a trace may hold of what stays in memory. Events cost nothing, and have no limit.

use crate::model::{Error, Result, text};

/// The usual budget for resident memory.
pub const USUAL_MEMORY: usize = 150 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub tracks: usize,
    /// Of the tally: each kind of span with each name and stack.
    pub keys: usize,
    /// On all tracks together, so this is also the deepest that calls can nest.
    pub open_spans: usize,
}

impl Limits {
    /// They grow with the budget, but a small one does not lower them.
    pub fn for_memory(memory: usize) -> Self {
        let scaled = |usual: f64| (usual * memory.max(USUAL_MEMORY) as f64 / USUAL_MEMORY as f64) as usize;
        Self { tracks: scaled(10e6), keys: scaled(4e6), open_spans: scaled(4e6) }
    }

    pub(super) fn check(self, held: Self) -> Result<()> {
        let (most, what) = match held {
            _ if held.tracks > self.tracks => (self.tracks, "threads, goroutines and counters"),
            _ if held.keys > self.keys => (self.keys, "distinct names and stacks"),
            _ if held.open_spans > self.open_spans => (self.open_spans, "spans open at once"),
            _ => return Ok(()),
        };
        let most = text::count(most as u64);
        Err(Error::Refused(format!("the trace has more than {most} {what}; a larger --memory allows more")))
    }
}
