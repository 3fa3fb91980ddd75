//! Decoded parts of slices, so that zooming and panning near one place replay nothing again.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::model::{Span, TimeRange};

struct Entry {
    slice: usize,
    /// `spans` has every span of the slice that touches this range.
    range: TimeRange,
    spans: Arc<Vec<Span>>,
}

/// An LRU cache of decoded spans, with the least recently used entry first. A list is enough, since entries
/// are few, and any entry that covers the range asked for is a hit.
pub struct SliceCache {
    entries: Mutex<VecDeque<Entry>>,
    max_spans: usize,
}

impl SliceCache {
    pub fn new(bytes: usize) -> Self {
        Self { entries: Mutex::default(), max_spans: bytes / size_of::<Span>() }
    }

    /// How many spans of one slice are worth keeping.
    pub fn max_spans_per_entry(&self) -> usize {
        self.max_spans / 4
    }

    pub fn get(&self, slice: usize, range: TimeRange) -> Option<Arc<Vec<Span>>> {
        let mut entries = self.entries.lock();
        let position = entries.iter().position(|kept| kept.slice == slice && kept.range.covers(range))?;
        let entry = entries.remove(position)?;
        let spans = Arc::clone(&entry.spans);
        entries.push_back(entry);
        Some(spans)
    }

    pub fn insert(&self, slice: usize, range: TimeRange, mut spans: Vec<Span>) {
        spans.shrink_to_fit();
        let mut entries = self.entries.lock();
        entries.retain(|kept| kept.slice != slice || !range.covers(kept.range));
        entries.push_back(Entry { slice, range, spans: Arc::new(spans) });
        let weight = |entry: &Entry| entry.spans.len() + 64;
        let mut held: usize = entries.iter().map(weight).sum();
        while held > self.max_spans {
            held -= entries.pop_front().map_or(held, |oldest| weight(&oldest));
        }
    }
}
