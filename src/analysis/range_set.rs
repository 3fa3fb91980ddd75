//! A set of moments, as the ranges that it is made of.

use crate::model::{Nanos, TimeRange};

/// Ranges that do not overlap, in order, each with the total length of those before it.
#[derive(Default)]
pub struct RangeSet(Vec<(TimeRange, Nanos)>);

impl FromIterator<TimeRange> for RangeSet {
    fn from_iter<I: IntoIterator<Item = TimeRange>>(ranges: I) -> Self {
        let mut ranges: Vec<TimeRange> = ranges.into_iter().filter(|range| range.duration() > 0).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        let mut set = Vec::<(TimeRange, Nanos)>::new();
        for range in ranges {
            match set.last_mut() {
                Some((last, _)) if range.start <= last.end => *last = last.union(range),
                last => {
                    let before = last.map_or(0, |(last, before)| *before + last.duration());
                    set.push((range, before));
                }
            }
        }
        Self(set)
    }
}

impl RangeSet {
    /// In order.
    pub fn ranges(&self) -> impl Iterator<Item = TimeRange> {
        self.0.iter().map(|(range, _)| *range)
    }

    /// How much of `range` is in the set.
    pub fn within(&self, range: TimeRange) -> Nanos {
        let up_to = |time: Nanos| {
            let begun = &self.0[..self.0.partition_point(|(member, _)| member.start < time)];
            begun.last().map_or(0, |(member, before)| before + member.end.min(time) - member.start)
        };
        (up_to(range.end) - up_to(range.start)).max(0)
    }

    /// The ranges in which the set has more time than is allowed, and could have no greater excess by growing or
    /// shrinking. `allowance` gives the sum of what is allowed up to a time. This is Ruzzo and Tompa's linear
    /// search for all maximal segments.
    pub fn dense_ranges(&self, allowance: impl Fn(Nanos) -> f64) -> Vec<TimeRange> {
        /// `low` and `high` are the excess of all time up to its two ends.
        #[derive(Clone, Copy)]
        struct Segment {
            range: TimeRange,
            low: f64,
            high: f64,
            /// The last segment before it with a lesser `low`.
            lower: Option<usize>,
        }
        let mut segments = Vec::<Segment>::new();
        for &(range, before) in &self.0 {
            let low = before as f64 - allowance(range.start);
            let high = (before + range.duration()) as f64 - allowance(range.end);
            let mut next = Segment { range, low, high, lower: segments.len().checked_sub(1) };
            while let Some((position, earlier)) = next.lower.map(|position| (position, segments[position])) {
                if earlier.low >= next.low {
                    next.lower = earlier.lower;
                } else if earlier.high < high {
                    next = Segment { range: earlier.range.union(range), high, ..earlier };
                    segments.truncate(position);
                } else {
                    break;
                }
            }
            segments.push(next);
        }
        segments.into_iter().map(|segment| segment.range).collect()
    }

    /// The parts of `range` that are not in the set, in order.
    pub fn outside(&self, range: TimeRange) -> impl Iterator<Item = TimeRange> {
        let later = &self.0[self.0.partition_point(|(member, _)| member.end <= range.start)..];
        let inside =
            later.iter().map(|(member, _)| *member).take_while(move |member| member.start < range.end);
        let mut from = range.start;
        let gap_before =
            move |member: TimeRange| TimeRange::new(std::mem::replace(&mut from, member.end), member.start);
        inside.chain([TimeRange::at(range.end)]).map(gap_before).filter(|gap| gap.duration() > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dense_range_bridges_gaps_that_the_rest_makes_up_for() {
        let ranges = [(0, 1), (100, 150), (155, 156), (160, 200), (260, 262)];
        let set: RangeSet = ranges.into_iter().map(|(start, end)| TimeRange::new(start, end)).collect();
        let dense: Vec<_> =
            set.dense_ranges(|time| time as f64 / 2.0).iter().map(|range| (range.start, range.end)).collect();
        assert_eq!(dense, [(0, 1), (100, 200), (260, 262)]);
    }

    #[test]
    fn overlapping_ranges_count_once() {
        let set: RangeSet = [(30, 40), (10, 20), (15, 25)]
            .into_iter()
            .map(|(start, end)| TimeRange::new(start, end))
            .collect();
        let within = |start, end| set.within(TimeRange::new(start, end));
        assert_eq!([within(0, 100), within(12, 35), within(25, 30)], [25, 18, 0]);
        let outside = |start, end| {
            set.outside(TimeRange::new(start, end)).map(|gap| (gap.start, gap.end)).collect::<Vec<_>>()
        };
        assert_eq!(outside(0, 100), [(0, 10), (25, 30), (40, 100)]);
        assert_eq!((outside(12, 35), outside(31, 39)), (vec![(25, 30)], vec![]));
    }
}
