//! Progress and cancellation of a long job.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::{Error, Result};

/// Shared between threads: the job adds the bytes that it has read, and another thread reads the count or
/// cancels the job.
#[derive(Debug, Default)]
pub struct Progress {
    done: AtomicU64,
    total: AtomicU64,
    cancelled: AtomicBool,
}

impl Progress {
    /// Begins a pass over `total` bytes.
    pub fn restart(&self, total: u64) {
        self.done.store(0, Relaxed);
        self.total.store(total, Relaxed);
    }

    pub fn advance(&self, bytes: u64) {
        self.done.fetch_add(bytes, Relaxed);
    }

    pub fn done(&self) -> u64 {
        self.done.load(Relaxed)
    }

    /// How much of the current pass is done, from 0 to 1.
    pub fn fraction(&self) -> f64 {
        (self.done() as f64 / self.total.load(Relaxed).max(1) as f64).min(1.0)
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    /// Fails if the job was cancelled.
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}
