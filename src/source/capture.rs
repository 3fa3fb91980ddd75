//! Reading that another thread can watch, and stop even while nothing arrives.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use parking_lot::Mutex;

use super::system::wait_readable;
use crate::model::{Error, Progress, Result};

/// The longest that a request to stop goes unnoticed.
const POLL_INTERVAL: Duration = Duration::from_millis(15);
const COPY_BYTES: usize = 256 << 10;

/// Lets another thread watch, stop and save what an [`InputStream`](super::InputStream) reads.
#[derive(Debug, Default)]
pub struct Capture {
    save: Option<PathBuf>,
    arrived: AtomicU64,
    pipe_is_open: AtomicBool,
    stopped: AtomicBool,
    is_pipe: AtomicBool,
    /// The file that a pipe is copied to. It stays open, since it may be the only copy there is.
    spool: Mutex<Option<Arc<File>>>,
    spool_is_complete: AtomicBool,
}

impl Capture {
    /// With `save`, the stream is kept in that file, unpacked, instead of a temporary one.
    pub fn new(save: Option<PathBuf>) -> Arc<Self> {
        Arc::new(Self { save, ..Self::default() })
    }

    /// Bytes read so far, before unpacking. Stays near 0 for a file that is mapped as it is.
    pub fn arrived(&self) -> u64 {
        self.arrived.load(Relaxed)
    }

    /// Whether the input is a pipe or a device that has not yet ended.
    pub fn is_arriving(&self) -> bool {
        self.pipe_is_open.load(Relaxed)
    }

    /// Ends the input here. What has come is opened, with a warning.
    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    pub fn save(&self) -> Option<&Path> {
        self.save.as_deref()
    }

    /// Whether a trace has come through a pipe, and is only in a temporary file.
    pub fn is_unsaved(&self) -> bool {
        self.save.is_none() && self.spool().is_some()
    }

    /// Writes all that comes through the pipe, unpacked, and returns once it has ended or is stopped.
    pub fn copy_to(&self, output: &mut dyn Write, progress: &Progress) -> Result<()> {
        let Some(spool) = self.spool() else { return Ok(()) };
        let (mut chunk, mut copied) = (vec![0; COPY_BYTES], 0);
        progress.restart(spool.metadata().map_or(0, |file| file.len()));
        loop {
            progress.check()?;
            let was_complete = self.spool_is_complete.load(Acquire);
            let count = spool.read_at(&mut chunk, copied).map_err(Error::io("cannot read the capture"))?;
            match count {
                0 if was_complete => return Ok(()),
                0 => std::thread::sleep(POLL_INTERVAL),
                _ => output.write_all(&chunk[..count]).map_err(Error::io("cannot write the capture"))?,
            }
            copied += count as u64;
            progress.advance(count as u64);
        }
    }

    pub(super) fn spool(&self) -> Option<Arc<File>> {
        self.spool.lock().clone()
    }

    pub(super) fn begin_spool(&self, file: &Arc<File>) {
        *self.spool.lock() = self.is_pipe.load(Relaxed).then(|| Arc::clone(file));
    }

    pub(super) fn end_spool(&self) {
        self.spool_is_complete.store(true, Release);
    }
}

/// Reads a file or a pipe as it is, counts the bytes in its [`Capture`], and ends when that is stopped.
pub struct StoppableReader {
    file: File,
    capture: Arc<Capture>,
    /// Reading never blocks, so it is simply tried again later. Waiting on the kernel's `trace_pipe`
    /// would not do: some kernels wake a reader only once the buffer is half full, and others for
    /// each event, so that the trace fills with the reader's own wake-ups.
    never_blocks: bool,
}

impl StoppableReader {
    pub fn new(file: File, capture: &Arc<Capture>, is_pipe: bool, never_blocks: bool) -> Self {
        capture.is_pipe.store(is_pipe, Relaxed);
        capture.pipe_is_open.store(is_pipe, Relaxed);
        Self { file, capture: Arc::clone(capture), never_blocks }
    }
}

impl Read for StoppableReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut is_ready = self.never_blocks;
        while !self.capture.is_stopped() {
            if is_ready {
                match self.file.read(buffer) {
                    Ok(count) => {
                        self.capture.arrived.fetch_add(count as u64, Relaxed);
                        return Ok(count);
                    }
                    Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                    Err(error) => return Err(error),
                }
            }
            if self.never_blocks {
                std::thread::sleep(POLL_INTERVAL);
            } else {
                is_ready = wait_readable(&self.file, POLL_INTERVAL);
            }
        }
        Ok(0)
    }
}

impl Drop for StoppableReader {
    fn drop(&mut self) {
        self.capture.pipe_is_open.store(false, Relaxed);
    }
}
