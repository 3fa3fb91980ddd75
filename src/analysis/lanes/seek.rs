//! Finding one span: the nearest in a direction, reading no further than need be, or the longest.

use std::cmp::Reverse;

use super::Lane;
use super::cell::by_length;
use crate::engine::{Part, Trace};
use crate::model::{Kind, Label, Nanos, Progress, Result, Span, TimeRange};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

/// How far to look first, as a share of the trace. So short a read comes from the cache.
const NEAR_SHARE: i64 = 4096;

/// The span that `rank` puts first, of those that it accepts.
pub(super) fn best<R: Ord + Send>(
    trace: &Trace,
    range: TimeRange,
    progress: &Progress,
    rank: impl Fn(&Span) -> Option<R> + Sync,
) -> Result<Option<Span>> {
    Ok(best_of(trace, &trace.parts(range), range, progress, &rank)?.map(|(_, span)| span))
}

fn best_of<R: Ord + Send>(
    trace: &Trace,
    parts: &[Part],
    range: TimeRange,
    progress: &Progress,
    rank: &(impl Fn(&Span) -> Option<R> + Sync),
) -> Result<Option<(R, Span)>> {
    let visit = |best: &mut Option<(R, Span)>, part| {
        trace.read(part, range, &mut |spans| {
            keep_least(best, spans.iter().filter_map(|span| Some((rank(span)?, *span))).min());
        })
    };
    trace.for_parts(parts, progress, || None, visit, keep_least)
}

fn keep_least<T: Ord>(best: &mut Option<T>, other: Option<T>) {
    *best = best.take().into_iter().chain(other).min();
}

/// Walks through `range` from one end, and returns the span whose `place` comes first. A place is
/// one of the span's own times, and something to break ties by, least first.
pub(super) fn nearest<T: Ord + Send>(
    trace: &Trace,
    range: TimeRange,
    direction: Direction,
    progress: &Progress,
    place: impl Fn(&Span) -> Option<(Nanos, T)> + Sync,
) -> Result<Option<Span>> {
    if range.start > range.end {
        return Ok(None);
    }
    let (sign, origin) = if direction == Direction::Forward { (1, range.start) } else { (-1, range.end) };
    let within = |range: TimeRange| {
        let place = &place;
        move |span: &Span| {
            place(span).filter(|(time, _)| range.contains(*time)).map(|(time, tie)| (sign * time, tie))
        }
    };
    let near = TimeRange::at(origin).padded(trace.extent().duration() / NEAR_SHARE).intersection(range);
    if let Some(span) = best(trace, near.padded(1), progress, within(near))? {
        return Ok(Some(span));
    }

    let earliest = |part: &Part| (sign * trace.reach(*part).start).min(sign * trace.reach(*part).end);
    let mut parts = trace.parts(range);
    parts.sort_by_key(earliest);
    let (mut rest, mut found, mut slices) = (&parts[..], None::<((Nanos, T), Span)>, 1);
    while rest.first().is_some_and(|next| found.as_ref().is_none_or(|((time, _), _)| earliest(next) <= *time))
    {
        let mut ends = rest.iter().enumerate().filter(|(_, part)| matches!(part, Part::Slice(_)));
        let (batch, later) = rest.split_at(ends.nth(slices - 1).map_or(rest.len(), |(last, _)| last + 1));
        keep_least(&mut found, best_of(trace, batch, range.padded(1), progress, &within(range))?);
        (rest, slices) = (later, slices * 2);
    }
    Ok(found.map(|(_, span)| span))
}

/// The next or previous span that `accept`s, in order of start, after `current` or else from `time`.
pub(super) fn in_order(
    trace: &Trace,
    within: TimeRange,
    (current, time): (Option<Span>, Nanos),
    direction: Direction,
    progress: &Progress,
    accept: impl Fn(&Span) -> bool + Sync,
) -> Result<Option<Span>> {
    let time = current.map_or(time, |current| current.start);
    match direction {
        Direction::Forward => {
            let range = TimeRange::new(time.max(within.start), within.end);
            let is_next = |span: &Span| current.is_none_or(|current| *span > current) && accept(span);
            nearest(trace, range, direction, progress, |span| is_next(span).then_some((span.start, ())))
        }
        Direction::Backward => {
            let range = TimeRange::new(within.start, time.min(within.end));
            let is_next = |span: &Span| current.is_none_or(|current| *span < current) && accept(span);
            nearest(trace, range, direction, progress, |span| {
                is_next(span).then_some((span.start, Reverse(*span)))
            })
        }
    }
}

/// The span beside `current` in a lane, or beside `time` if there is none. Among calls that is the
/// next sibling, or else the next of an ancestor.
pub fn neighbour(
    trace: &Trace,
    lane: Lane,
    (current, time): (Option<Span>, Nanos),
    direction: Direction,
    progress: &Progress,
) -> Result<Option<Span>> {
    let life = lane.lifetime(trace);
    let nests =
        |span: &Span| matches!(lane, Lane::Spans(_)) && span.kind != Kind::Task && span.duration() > 0;
    match (current.filter(nests), direction) {
        (None, _) => in_order(trace, life, (current, time), direction, progress, |span| lane.holds(span)),
        (Some(current), Direction::Forward) => {
            let place = |span: &Span| lane.holds(span).then_some((span.start, Reverse(span.end)));
            nearest(trace, TimeRange::new(current.end, life.end), direction, progress, place)
        }
        (Some(current), Direction::Backward) => {
            let place = |span: &Span| lane.holds(span).then_some((span.end, span.start));
            nearest(trace, TimeRange::new(life.start, current.start), direction, progress, place)
        }
    }
}

/// The longest span of a lane that has both ends in the trace or, failing that, any.
pub fn longest(trace: &Trace, lane: Lane, range: TimeRange, progress: &Progress) -> Result<Option<Span>> {
    let life = lane.lifetime(trace);
    if !life.touches(range) {
        return Ok(None);
    }
    let height = |span: &Span| if span.kind == Kind::Counter { span.level() as i64 } else { 0 };
    let rank = |span: &Span| (Reverse(height(span)), span.is_unfinished(), by_length(span).0);
    best(trace, range.intersection(life.padded(1)), progress, |span| lane.holds(span).then(|| rank(span)))
}

/// The longest span of a kind and name. Of the whole trace it is known without reading.
pub fn longest_named(
    trace: &Trace,
    name: (Kind, Label),
    range: TimeRange,
    progress: &Progress,
) -> Result<Option<Span>> {
    if range.covers(trace.extent()) {
        let named = trace.tally.iter().filter(|(key, _)| (key.kind, key.label) == name);
        return Ok(named.filter_map(|(_, stats)| stats.worst().first().copied()).min_by_key(by_length));
    }
    best(trace, range, progress, |span| ((span.kind, span.label) == name).then(|| by_length(span).0))
}
