//! Limits on the parts of a trace that stay in memory. Events are not kept, so their number has no limit.

use super::{Error, InputId, Result, text};

/// The default budget for resident memory.
pub const DEFAULT_MEMORY: usize = 150 << 20;

/// The greatest number allowed of one thing, with the words for the error.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub max: usize,
    what: &'static str,
    /// Whether it grows with the memory budget.
    grows: bool,
}

impl Limit {
    pub fn check(self, count: usize) -> Result<()> {
        if count <= self.max {
            return Ok(());
        }
        let (max, what) = (text::count(self.max as u64), self.what);
        let advice = if self.grows { "; a larger --memory allows more" } else { "" };
        Err(Error::LimitExceeded(format!("the trace has more than {max} {what}{advice}")))
    }
}

/// Every limit that a trace is checked against while it is read.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub inputs: Limit,
    /// Files in the folders that the user named, whether or not they are traces.
    pub files: Limit,
    /// Tracks that have not ended.
    pub tracks: Limit,
    /// Tracks that a scan keeps in memory together with their names.
    pub named_tracks: Limit,
    /// Keys of the tally, which are the distinct combinations of kind, name and stack.
    pub keys: Limit,
    /// Spans open at once on all tracks together, so this is also the deepest that calls can nest.
    pub open_spans: Limit,
    /// Entries of the tables that a file's events refer to by number, counted at 16 bytes each.
    pub table_entries: Limit,
    /// Records that name a task, map a file or tell of a loss, which a scan keeps in its tables.
    pub task_records: Limit,
}

impl Limits {
    /// The limits for a memory budget in bytes. They grow with a budget above the default, but do not shrink
    /// with one below it.
    pub fn for_memory(memory: usize) -> Self {
        let scale = memory.max(DEFAULT_MEMORY) as f64 / DEFAULT_MEMORY as f64;
        let limit = |default: f64, what| Limit { max: (default * scale) as usize, what, grows: true };
        Self {
            inputs: Limit { max: InputId::MAX_COUNT, what: "inputs", grows: false },
            files: Limit { max: 1 << 20, what: "files in its folders", grows: false },
            tracks: limit(10e6, "threads, goroutines and counters at once"),
            named_tracks: limit(1.25e6, "threads, processes and counters"),
            keys: limit(2e6, "distinct names and stacks"),
            open_spans: limit(3e6, "spans open at once"),
            table_entries: limit(16e6, "entries in its tables"),
            task_records: limit(1e6, "records of new tasks, mapped files and losses"),
        }
    }
}
