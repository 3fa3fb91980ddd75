//! How much a trace may hold of what stays in memory. Events cost nothing, and have no limit.

use super::{Error, Result, text};

/// The usual budget for resident memory.
pub const USUAL_MEMORY: usize = 150 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub most: usize,
    what: &'static str,
}

impl Limit {
    pub fn check(self, count: usize) -> Result<()> {
        if count <= self.most {
            return Ok(());
        }
        let (most, what) = (text::count(self.most as u64), self.what);
        Err(Error::Refused(format!("the trace has more than {most} {what}; a larger --memory allows more")))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub tracks: Limit,
    /// Those that the scan of a text keeps, each with its name.
    pub named_tracks: Limit,
    /// Of the tally: each kind of span with each name and stack.
    pub keys: Limit,
    /// On all tracks together, so this is also the deepest that calls can nest.
    pub open_spans: Limit,
}

impl Limits {
    /// They grow with the budget, but a small one does not lower them.
    pub fn for_memory(memory: usize) -> Self {
        let scale = memory.max(USUAL_MEMORY) as f64 / USUAL_MEMORY as f64;
        let limit = |usual: f64, what| Limit { most: (usual * scale) as usize, what };
        Self {
            tracks: limit(10e6, "threads, goroutines and counters"),
            named_tracks: limit(1.25e6, "threads, processes and counters"),
            keys: limit(2e6, "distinct names and stacks"),
            open_spans: limit(3e6, "spans open at once"),
        }
    }
}
