//! Keeps the batches that were unpacked last, since a filter or an export asks for one event after another.

use std::borrow::Cow;

use parking_lot::Mutex;

use super::block::Block;
use super::buffer::MAX_BATCH_BYTES;

/// Two batches each for this many buffers. Further buffers share the slots.
const BUFFERS: usize = 32;

/// A batch's offset in the file, and its pages.
type Slot = Mutex<(usize, Vec<u8>)>;

/// Unpacked batches. Each worker has slots of its own, since each is at another time.
pub struct RecentBatches(Vec<[[Slot; 2]; BUFFERS]>);

impl Default for RecentBatches {
    fn default() -> Self {
        Self((0..rayon::current_num_threads()).map(|_| Default::default()).collect())
    }
}

impl RecentBatches {
    /// Passes `read` the pages of `block`, which is the batch at this position of that buffer.
    pub fn with_pages<T>(
        &self,
        file: &[u8],
        block: &Block,
        (buffer, position): (usize, usize),
        read: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Option<T> {
        if block.packing.is_none() {
            return read(&file[block.range.clone()]);
        }
        let worker = rayon::current_thread_index().unwrap_or(0) % self.0.len();
        let mut slot = self.0[worker][buffer % BUFFERS][position % 2].lock();
        if slot.0 != block.range.start {
            *slot = (block.range.start, block.read(file, MAX_BATCH_BYTES).map(Cow::into_owned).ok()?);
        }
        read(&slot.1)
    }
}
