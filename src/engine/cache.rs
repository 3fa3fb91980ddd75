//! Decoded stretches of slices, so that zooming and panning near one place replay nothing again.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::model::{Span, TimeRange};

struct Stretch {
    slice: usize,
    /// It has every span of the slice that touches this.
    range: TimeRange,
    spans: Arc<Vec<Span>>,
}

/// Least recently used first. It holds few entries, and a hit is by containment, not by key.
pub struct SliceCache {
    stretches: Mutex<VecDeque<Stretch>>,
    most_spans: usize,
}

impl SliceCache {
    pub fn new(bytes: usize) -> Self {
        Self { stretches: Mutex::default(), most_spans: bytes / size_of::<Span>() }
    }

    /// The most that is worth keeping of one slice.
    pub fn most_spans_a_stretch(&self) -> usize {
        self.most_spans / 4
    }

    pub fn get(&self, slice: usize, range: TimeRange) -> Option<Arc<Vec<Span>>> {
        let mut stretches = self.stretches.lock();
        let position = stretches.iter().position(|kept| kept.slice == slice && kept.range.covers(range))?;
        let stretch = stretches.remove(position)?;
        let spans = Arc::clone(&stretch.spans);
        stretches.push_back(stretch);
        Some(spans)
    }

    pub fn insert(&self, slice: usize, range: TimeRange, mut spans: Vec<Span>) {
        spans.shrink_to_fit();
        let mut stretches = self.stretches.lock();
        stretches.retain(|kept| kept.slice != slice || !range.covers(kept.range));
        stretches.push_back(Stretch { slice, range, spans: Arc::new(spans) });
        let weight = |stretch: &Stretch| stretch.spans.len() + 64;
        let mut held: usize = stretches.iter().map(weight).sum();
        while held > self.most_spans {
            held -= stretches.pop_front().map_or(held, |oldest| weight(&oldest));
        }
    }
}
