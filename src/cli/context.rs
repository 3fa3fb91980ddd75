//! What every command works with: settled options, and the way to open a file.

use std::path::Path;
use std::sync::Arc;

use anyhow::Context as _;

use super::args::Global;
use crate::engine::{Options, Scanned, Trace};
use crate::model::{self, Progress};
use crate::source::Capture;

/// Wrong arguments that only the trace could show to be wrong. Exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

pub struct Context {
    pub options: Options,
}

impl Context {
    pub fn new(global: Global) -> anyhow::Result<Self> {
        rayon::ThreadPoolBuilder::new().num_threads(global.threads.map_or(0, usize::from)).build_global()?;
        let slice_bytes = std::env::var("TRACEDIVE_SLICE_BYTES").ok().and_then(|bytes| bytes.parse().ok());
        Ok(Self { options: Options { slice_bytes, kernel_symbols: global.symbols, ..Options::default() } })
    }

    /// Runs a long job on a file, showing its progress on a terminal and naming the file in its errors.
    pub fn job<T>(
        &self,
        path: &Path,
        _doing: &str,
        job: impl FnOnce(&Progress) -> model::Result<T>,
    ) -> anyhow::Result<T> {
        job(&Progress::default()).with_context(|| path.display().to_string())
    }

    pub fn scan(&self, path: &Path) -> anyhow::Result<Arc<Scanned>> {
        self.job(path, "scanning", |progress| {
            Scanned::new(Arc::new(crate::formats::open(path, &Capture::new(None))?), &self.options, progress)
        })
    }

    /// Scans and replays a whole file.
    pub fn load(&self, path: &Path) -> anyhow::Result<Trace> {
        let scanned = self.scan(path)?;
        self.job(path, "indexing", |progress| scanned.replay(progress))
    }
}
