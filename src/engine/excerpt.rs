//! Choosing the few slices that show a window before the first pass is done.

use std::ops::Range;

use super::inputs::Inputs;
use crate::model::{Nanos, TimeRange};

/// Consecutive slices, and the time that they cover.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub(super) slices: Range<usize>,
    pub covered: TimeRange,
}

impl Inputs {
    /// The slices that `window` lies in, found without reading the file. `None` if they are more than two and over
    /// `max_bytes`, if they are much of the trace, or if only a replay can tell where a time is.
    pub fn excerpt(&self, window: TimeRange, max_bytes: u64) -> Option<Excerpt> {
        let [only] = self.list() else { return None };
        only.input.reader.slice_start(0)?;
        let starts: Vec<Nanos> = (0..self.meta.slices.len()).map(|slice| self.start_of(slice)).collect();
        let first = starts.partition_point(|&start| start < window.start).saturating_sub(1);
        let own = self.excerpt_of(first..starts.partition_point(|&start| start <= window.end).max(first + 1));
        let is_narrow = own.slices.len() <= 2 || self.bytes_of(&own.slices) <= max_bytes;
        (is_narrow && self.is_small_part(&own.slices)).then_some(own)
    }

    /// Adds the slice on either side, which tell the state of the threads that do anything there.
    pub fn with_neighbours(&self, Excerpt { slices, .. }: &Excerpt) -> Excerpt {
        self.excerpt_of(slices.start.saturating_sub(1)..(slices.end + 1).min(self.meta.slices.len()))
    }

    /// The whole generations of an excerpt, which have the state of every thread. `None` if the trace has none, or
    /// they are over `max_bytes` or much of the trace. It reads a little of the file.
    pub fn whole_generations(
        &self,
        Excerpt { slices: own, covered }: &Excerpt,
        max_bytes: u64,
    ) -> Option<Excerpt> {
        // The end of an excerpt is the start of the next slice, which may be that of a generation.
        let inside = TimeRange::new(covered.start, (covered.end - 1).max(covered.start));
        let (slices, _) = self.generations()?.slices_covering(inside)?;
        let is_around = slices.start <= own.start && own.end <= slices.end;
        (is_around && self.bytes_of(&slices) <= max_bytes && self.is_small_part(&slices))
            .then(|| self.excerpt_of(slices))
    }

    fn excerpt_of(&self, slices: Range<usize>) -> Excerpt {
        let start = self.start_of(slices.start);
        Excerpt { covered: TimeRange::new(start, self.start_of(slices.end).max(start)), slices }
    }

    /// Past the last slice it gives the end of the trace.
    fn start_of(&self, slice: usize) -> Nanos {
        match slice {
            0 => 0,
            _ if slice >= self.meta.slices.len() => self.meta.duration,
            _ => self.list()[0].input.reader.slice_start(slice).unwrap_or(0).clamp(0, self.meta.duration),
        }
    }

    fn bytes_of(&self, slices: &Range<usize>) -> u64 {
        self.meta.slices.get(slices.clone()).unwrap_or_default().iter().map(|slice| slice.bytes).sum()
    }

    /// Whether replaying these ends well before a full replay that runs beside it.
    fn is_small_part(&self, slices: &Range<usize>) -> bool {
        self.bytes_of(slices) < self.bytes_of(&(0..self.meta.slices.len())) / 2
    }
}
