//! Tells which spans may enclose one of another slice, in a file of any order.

use std::ops::Range;

use crate::model::{CompactSort, Nanos};

/// The latest start and the earliest end of one thread's spans in one slice. A span can enclose one
/// of them only if it starts no later than the first and ends no earlier than the second.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    latest_start: Nanos,
    earliest_end: Nanos,
}

impl Bounds {
    pub const NONE: Self = Self { latest_start: Nanos::MIN, earliest_end: Nanos::MAX };

    #[inline]
    pub fn add(&mut self, start: Nanos, end: Nanos) {
        self.latest_start = self.latest_start.max(start);
        self.earliest_end = self.earliest_end.min(end);
    }
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    latest_start: Nanos,
    /// After `finish`: the least of this entry and all later ones, and the slice that has it.
    earliest_end: Nanos,
    slice: usize,
    /// The least among the slices other than that one.
    second_earliest_end: Nanos,
}

/// The [`Bounds`] of each slice that has spans of one thread.
#[derive(Debug, Default)]
pub struct SliceBounds(Vec<Entry>);

impl SliceBounds {
    pub fn push(&mut self, slice: usize, Bounds { latest_start, earliest_end }: Bounds) {
        if latest_start != Nanos::MIN {
            self.0.reserve_exact(usize::from(self.0.is_empty()));
            self.0.push(Entry { latest_start, earliest_end, slice, second_earliest_end: Nanos::MAX });
        }
    }

    /// Call this after the last `push` and before `threshold`.
    pub fn finish(&mut self) {
        self.0.compact_sort_by_key(|entry| entry.latest_start);
        for at in (1..self.0.len()).rev() {
            let (later, entry) = (self.0[at], &mut self.0[at - 1]);
            entry.second_earliest_end =
                later.second_earliest_end.min(later.earliest_end.max(entry.earliest_end));
            if later.earliest_end < entry.earliest_end {
                (entry.earliest_end, entry.slice) = (later.earliest_end, later.slice);
            }
        }
    }

    /// How far a span of slice `own` that starts at `start` must reach to enclose one of another slice.
    pub fn threshold(&self, own: Option<usize>, start: Nanos) -> Threshold {
        let (before, after) = self.0.split_at(self.0.partition_point(|entry| entry.latest_start < start));
        let from = before.last().map_or(Nanos::MIN, |entry| entry.latest_start + 1);
        let Some(next) = after.first() else {
            return Threshold { starts: from..Nanos::MAX, end: Nanos::MAX };
        };
        let end = if Some(next.slice) == own { next.second_earliest_end } else { next.earliest_end };
        Threshold { starts: from..next.latest_start + 1, end }
    }
}

/// A span that starts within `starts` may enclose one of another slice if it reaches `end`.
#[derive(Debug, Default)]
pub struct Threshold {
    pub starts: Range<Nanos>,
    pub end: Nanos,
}
