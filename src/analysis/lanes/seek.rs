//! Finding one span: the nearest in a direction, reading no further than need be, or the longest.

use std::cmp::Reverse;

use super::cell::by_length;
use super::lane::Lane;
use crate::engine::{Part, Trace};
use crate::model::{CompactSort, Flags, Kind, Label, Nanos, Progress, Result, Span, TimeRange};

/// Toward the end of the trace, or toward its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

/// The trace's length is divided by this to give the distance that is searched first. So short a read comes
/// from the cache.
const NEAR_SHARE: i64 = 4096;

/// Finds single spans in a trace. Cancelling `progress` stops it.
#[derive(Clone, Copy)]
pub struct Seeker<'a> {
    pub trace: &'a Trace,
    pub progress: &'a Progress,
}

impl Seeker<'_> {
    /// The span of least `rank` in the range. Spans without a rank are left out.
    pub fn first_by_rank<R: Ord + Send>(
        &self,
        range: TimeRange,
        rank: impl Fn(&Span) -> Option<R> + Sync,
    ) -> Result<Option<Span>> {
        Ok(self.first_in_parts(&self.trace.parts(range), range, &rank)?.map(|(_, span)| span))
    }

    fn first_in_parts<R: Ord + Send>(
        &self,
        parts: &[Part],
        range: TimeRange,
        rank: &(impl Fn(&Span) -> Option<R> + Sync),
    ) -> Result<Option<(R, Span)>> {
        let visit = |least: &mut Option<(R, Span)>, part| {
            self.trace.read(part, range, &mut |spans| {
                keep_least(least, spans.iter().filter_map(|span| Some((rank(span)?, *span))).min());
            })
        };
        self.trace.for_parts(parts, self.progress, || None, visit, keep_least)
    }

    /// Walks through `range` from one end, and returns the first span by `sort_key`. That key is the span's start
    /// or end, and a value that breaks ties, least first.
    pub fn nearest<T: Ord + Send>(
        &self,
        range: TimeRange,
        direction: Direction,
        sort_key: impl Fn(&Span) -> Option<(Nanos, T)> + Sync,
    ) -> Result<Option<Span>> {
        if range.start > range.end {
            return Ok(None);
        }
        let (sign, origin) = if direction == Direction::Forward { (1, range.start) } else { (-1, range.end) };
        let within = |range: TimeRange| {
            let sort_key = &sort_key;
            move |span: &Span| {
                sort_key(span).filter(|(time, _)| range.contains(*time)).map(|(time, tie)| (sign * time, tie))
            }
        };
        let near =
            TimeRange::at(origin).padded(self.trace.extent().duration() / NEAR_SHARE).intersection(range);
        if let Some(span) = self.first_by_rank(near.padded(1), within(near))? {
            return Ok(Some(span));
        }

        let earliest = |part: &Part| {
            (sign * self.trace.times_of(*part).start).min(sign * self.trace.times_of(*part).end)
        };
        let mut parts = self.trace.parts(range);
        parts.compact_sort_by_key(earliest);
        let (mut rest, mut found, mut slices) = (&parts[..], None::<((Nanos, T), Span)>, 1);
        while rest
            .first()
            .is_some_and(|next| found.as_ref().is_none_or(|((time, _), _)| earliest(next) <= *time))
        {
            let mut ends = rest.iter().enumerate().filter(|(_, part)| matches!(part, Part::Slice(_)));
            let (batch, later) = rest.split_at(ends.nth(slices - 1).map_or(rest.len(), |(last, _)| last + 1));
            keep_least(&mut found, self.first_in_parts(batch, range.padded(1), &within(range))?);
            (rest, slices) = (later, slices * 2);
        }
        Ok(found.map(|(_, span)| span))
    }

    /// The next or previous span that `accept` takes, in order of start, after `current` or else from `time`.
    pub(super) fn in_order(
        &self,
        within: TimeRange,
        (current, time): (Option<Span>, Nanos),
        direction: Direction,
        accept: impl Fn(&Span) -> bool + Sync,
    ) -> Result<Option<Span>> {
        let time = current.map_or(time, |current| current.start);
        match direction {
            Direction::Forward => {
                let range = TimeRange::new(time.max(within.start), within.end);
                let is_next = |span: &Span| current.is_none_or(|current| *span > current) && accept(span);
                self.nearest(range, direction, |span| is_next(span).then_some((span.start, ())))
            }
            Direction::Backward => {
                let range = TimeRange::new(within.start, time.min(within.end));
                let is_next = |span: &Span| current.is_none_or(|current| *span < current) && accept(span);
                self.nearest(range, direction, |span| is_next(span).then_some((span.start, Reverse(*span))))
            }
        }
    }

    /// The span beside `current` in a lane, or beside `time` if there is none. Among calls that is the
    /// next sibling, or else the next of an ancestor.
    pub fn neighbour(
        &self,
        lane: Lane,
        (current, time): (Option<Span>, Nanos),
        direction: Direction,
    ) -> Result<Option<Span>> {
        let lifetime = lane.lifetime(self.trace);
        let nests =
            |span: &Span| matches!(lane, Lane::Spans(_)) && !span.kind.is_async() && span.duration() > 0;
        match (current.filter(nests), direction) {
            (None, _) => self.in_order(lifetime, (current, time), direction, |span| lane.holds(span)),
            (Some(current), Direction::Forward) => {
                let sort_key = |span: &Span| lane.holds(span).then_some((span.start, Reverse(span.end)));
                self.nearest(TimeRange::new(current.end, lifetime.end), direction, sort_key)
            }
            (Some(current), Direction::Backward) => {
                let sort_key = |span: &Span| lane.holds(span).then_some((span.end, span.start));
                self.nearest(TimeRange::new(lifetime.start, current.start), direction, sort_key)
            }
        }
    }

    /// The longest span of a lane that has both ends in the trace or, failing that, any.
    pub fn longest(&self, lane: Lane, range: TimeRange) -> Result<Option<Span>> {
        let lifetime = lane.lifetime(self.trace);
        if !lifetime.touches(range) {
            return Ok(None);
        }
        let height = |span: &Span| if span.kind == Kind::Counter { span.level() as i64 } else { 0 };
        let rank = |span: &Span| (Reverse(height(span)), span.is_unfinished(), by_length(span).0);
        self.first_by_rank(range.intersection(lifetime.padded(1)), |span| {
            lane.holds(span).then(|| rank(span))
        })
    }

    /// The span that one of a provisional trace turned out to be: that of its lane whose known ends match best.
    pub fn again(&self, provisional: &Span) -> Result<Option<Span>> {
        let distance = |flag, ours: Nanos, theirs: Nanos| {
            if provisional.flags.contains(flag) { 0 } else { (ours - theirs).abs() }
        };
        let rank = |span: &Span| {
            let ends = distance(Flags::MISSING_START, provisional.start, span.start)
                + distance(Flags::MISSING_END, provisional.end, span.end);
            (ends, span.label != provisional.label, span != provisional, span.duration())
        };
        let middle = TimeRange::at(provisional.start.midpoint(provisional.end));
        self.first_by_rank(middle, |span| Lane::of(provisional).holds(span).then(|| rank(span)))
    }

    /// The longest span of a kind and name. Of the whole trace it is known without reading.
    pub fn longest_named(&self, name: (Kind, Label), range: TimeRange) -> Result<Option<Span>> {
        if range.covers(self.trace.extent()) && !self.trace.is_filtered() {
            let named = self.trace.tally.iter().filter(|(key, _)| (key.kind, key.label) == name);
            return Ok(named.filter_map(|(_, stats)| stats.worst().first().copied()).min_by_key(by_length));
        }
        self.first_by_rank(range, |span| ((span.kind, span.label) == name).then(|| by_length(span).0))
    }
}

fn keep_least<T: Ord>(least: &mut Option<T>, other: Option<T>) {
    *least = least.take().into_iter().chain(other).min();
}
