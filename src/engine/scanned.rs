//! A file whose format has scanned it.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Preview, Trace, overview};
use crate::formats::{self, Index, Reader, Scan};
use crate::model::{Limits, Progress, RawEvent, Result, Symbols, TimeRange, USUAL_MEMORY};
use crate::source::Source;

const PROGRESS_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Options {
    /// The budget for resident memory, in bytes. Caches take their share of it.
    pub memory: usize,
    pub limits: Limits,
    /// Overrides each format's size of slice, so that small files exercise the stitching.
    pub slice_bytes: Option<usize>,
    pub kernel_symbols: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            memory: USUAL_MEMORY,
            limits: Limits::for_memory(USUAL_MEMORY),
            slice_bytes: None,
            kernel_symbols: None,
        }
    }
}

pub struct Scanned {
    /// The `format` of `summary --json`.
    pub format: &'static str,
    pub index: Index,
    pub reader: Box<dyn Reader>,
    pub symbols: Arc<Symbols>,
    pub source: Arc<Source>,
    pub options: Options,
}

impl Scanned {
    pub fn new(source: Arc<Source>, options: &Options, progress: &Progress) -> Result<Arc<Self>> {
        let format = formats::detect(source.bytes())?;
        let symbols = Arc::new(Symbols::default());
        progress.restart(source.bytes().len() as u64);
        let scanned = format.scan(&Scan {
            source: Arc::clone(&source),
            symbols: Arc::clone(&symbols),
            memory: options.memory,
            limits: options.limits,
            slice_bytes: options.slice_bytes,
            kernel_symbols: options.kernel_symbols.as_deref(),
            progress,
        });
        source.verify()?;
        let (mut index, reader) = scanned?;
        index.warnings.merge(source.warnings().clone());
        Ok(Arc::new(Self { format: format.name(), index, reader, symbols, source, options: options.clone() }))
    }

    /// From the first event to the last.
    pub fn extent(&self) -> TimeRange {
        TimeRange::new(0, self.index.duration)
    }

    pub fn batches(&self) -> u64 {
        self.index.slices.iter().map(|slice| slice.batches).sum()
    }

    /// Visits every event in file order, and counts the bytes passed in `progress`.
    pub fn raw_events(&self, progress: &Progress, mut visit: impl FnMut(&RawEvent) -> ControlFlow<()>) {
        progress.restart(self.source.bytes().len() as u64);
        let mut reported = 0;
        self.reader.raw_events(&mut |event| {
            if event.offset > reported + PROGRESS_BYTES {
                progress.advance(event.offset - std::mem::replace(&mut reported, event.offset));
            }
            visit(event)
        });
    }

    /// Replays the whole trace.
    pub fn replay(self: &Arc<Self>, progress: &Progress) -> Result<Trace> {
        self.replay_showing(&Preview::new(self.extent()), progress)
    }

    /// Replays the whole trace, while another thread may watch `preview` fill.
    pub fn replay_showing(self: &Arc<Self>, preview: &Preview, progress: &Progress) -> Result<Trace> {
        overview::build(self, 0..self.index.slices.len(), self.extent(), preview, progress)
    }

    /// Replays only as much as gives every thread's state over `range`, where the format allows
    /// that. Spans that began earlier are then cut or unseen: see [`Trace::is_partial`].
    pub fn replay_around(self: &Arc<Self>, range: TimeRange, progress: &Progress) -> Result<Trace> {
        match self.reader.self_contained(range) {
            Some((slices, covered)) => {
                overview::build(self, slices, covered, &Preview::new(covered), progress)
            }
            None => self.replay(progress),
        }
    }
}
