//! Time, as integer nanoseconds since the trace's first event.

/// A moment since the first event, or a length of time.
pub type Nanos = i64;

/// The longest trace, 36 years. Eight such times still add up without overflow.
pub const MAX_TIME: Nanos = (1 << 60) - 1;

/// From `start` to `end`, both included. It is empty if `end` comes before `start`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TimeRange {
    pub start: Nanos,
    pub end: Nanos,
}

impl TimeRange {
    /// Holds every span of every trace.
    pub const ALL: Self = Self::new(-1, MAX_TIME + 1);
    /// Overlaps nothing, and is the identity of [`union`](Self::union).
    pub const EMPTY: Self = Self::new(MAX_TIME * 2, -MAX_TIME * 2);

    #[inline]
    pub const fn new(start: Nanos, end: Nanos) -> Self {
        Self { start, end }
    }

    #[inline]
    pub const fn at(time: Nanos) -> Self {
        Self::new(time, time)
    }

    #[inline]
    pub fn duration(self) -> Nanos {
        (self.end - self.start).max(0)
    }

    #[inline]
    pub fn contains(self, time: Nanos) -> bool {
        self.start <= time && time <= self.end
    }

    #[inline]
    pub fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    /// Whether the two share a moment, if only an end point.
    #[inline]
    pub fn touches(self, other: Self) -> bool {
        self.start <= other.end && other.start <= self.end
    }

    /// Whether the two share some time. A range of no length overlaps whatever it touches.
    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        (self.start < other.end && other.start < self.end)
            || ((self.start == self.end || other.start == other.end) && self.touches(other))
    }

    #[inline]
    pub fn intersection(self, other: Self) -> Self {
        Self::new(self.start.max(other.start), self.end.min(other.end))
    }

    /// The smallest range that holds both, including any gap between them.
    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }

    pub fn padded(self, margin: Nanos) -> Self {
        Self::new(self.start.saturating_sub(margin), self.end.saturating_add(margin))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_do_not_overlap_but_an_instant_on_the_edge_does() {
        let range = TimeRange::new(10, 20);
        assert!(!range.overlaps(TimeRange::new(20, 30)));
        assert!(range.overlaps(TimeRange::new(19, 30)));
        assert!(range.overlaps(TimeRange::at(20)));
        assert!(!range.overlaps(TimeRange::at(21)));
        assert!(!TimeRange::EMPTY.overlaps(TimeRange::ALL));
    }
}
