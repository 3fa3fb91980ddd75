//! From a span to its cause or its effect: along wake-ups, and along links.

use super::seek::{Direction, best, nearest};
use crate::engine::Trace;
use crate::model::{Kind, Nanos, Progress, Result, Span, TimeRange, Track, TrackClass};

/// Where following leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lead {
    pub track: Track,
    pub time: Nanos,
    /// What the track was doing then, if the trace tells.
    pub span: Option<Span>,
}

/// To whoever ended a wait, made a thread runnable or began a task, or along a link into the span or
/// into one around it. Of several links, the one nearest to `cursor` is taken. `None` at the start of a chain.
pub fn follow_back(trace: &Trace, span: &Span, cursor: Nanos, progress: &Progress) -> Result<Option<Lead>> {
    if span.kind == Kind::Running {
        let is_before = |other: &Span| other.track == span.track && other.kind == Kind::Runnable;
        let before = TimeRange::at(span.start).padded(1);
        let queued = best(trace, before, progress, |other| {
            (is_before(other) && other.end == span.start).then_some(())
        })?;
        return queued.map_or(Ok(None), |queued| follow_back(trace, &queued, cursor, progress));
    }
    if !span.kind.is_state() {
        // Whoever has just come back along a link wants its cause, not the reply that came later.
        let is_sent_here =
            |other: &Span| other.kind == Kind::LinkOut && other.track == span.track && other.start == cursor;
        let sent = best(trace, TimeRange::at(cursor).padded(1), progress, |other| {
            is_sent_here(other).then_some(())
        })?;
        let earlier = Span { end: sent.map_or(span.end, |_| cursor.clamp(span.start, span.end)), ..*span };
        if let Some(lead) = follow_link(trace, &earlier, Kind::LinkIn, cursor, progress)? {
            return Ok(Some(lead));
        }
        // The peer of a link out is where it leads.
        if span.peer == Track::NONE || span.kind == Kind::LinkOut {
            return follow_inherited(trace, span, progress);
        }
    }
    if span.peer == Track::NONE || span.peer.is(TrackClass::Carrier) {
        return Ok(None);
    }
    let time = if span.kind.is_wait() { span.end } else { span.start };
    let rank = |other: &Span| {
        let is_there = other.track == span.peer && other.range().contains(time) && !other.kind.is_moment();
        is_there.then_some((other.kind != Kind::Running, !other.kind.is_state(), other.duration()))
    };
    Ok(Some(Lead {
        track: span.peer,
        time,
        span: best(trace, TimeRange::at(time).padded(1), progress, rank)?,
    }))
}

/// Along a link out, or to the wait that this span's thread ended nearest to `cursor`.
pub fn follow_forward(
    trace: &Trace,
    span: &Span,
    cursor: Nanos,
    progress: &Progress,
) -> Result<Option<Lead>> {
    if let Some(lead) = follow_link(trace, span, Kind::LinkOut, cursor, progress)? {
        return Ok(Some(lead));
    }
    let woken_at = |other: &Span| if other.kind.is_wait() { other.end } else { other.start };
    let rank = |other: &Span| {
        let is_woken = other.peer == span.track && (other.kind.is_wait() || other.kind == Kind::Runnable);
        let is_meant = is_woken && span.range().contains(woken_at(other));
        is_meant.then(|| ((woken_at(other) - cursor).abs(), !other.kind.is_wait()))
    };
    let woken = best(trace, span.range().padded(1), progress, rank)?;
    Ok(woken.map(|woken| Lead { track: woken.track, time: woken_at(&woken), span: Some(woken) }))
}

/// From a link of this kind that lies in `span`, or is `span`, to its other end.
fn follow_link(
    trace: &Trace,
    span: &Span,
    kind: Kind,
    cursor: Nanos,
    progress: &Progress,
) -> Result<Option<Lead>> {
    if !trace.tracks.facts(span.track).has(kind) {
        return Ok(None);
    }
    let is_link =
        |other: &Span| other.kind == kind && other.track == span.track && span.range().contains(other.start);
    let rank = |other: &Span| is_link(other).then(|| (other != span, (other.start - cursor).abs()));
    let Some(link) = best(trace, span.range().padded(1), progress, rank)? else { return Ok(None) };

    let before = (TimeRange::new(0, link.start), Direction::Backward);
    let after = (TimeRange::new(link.start, trace.extent().end), Direction::Forward);
    // Clocks of different threads may disagree, so the unlikely direction is tried too.
    let (opposite, ways) = match kind {
        Kind::LinkIn => (Kind::LinkOut, [before, after]),
        _ => (Kind::LinkIn, [after, before]),
    };
    let place =
        |other: &Span| (other.kind == opposite && other.value == link.value).then_some((other.start, ()));
    for (range, direction) in ways {
        if let Some(end) = nearest(trace, range, direction, progress, place)? {
            let owner = owner_of(trace, &end, progress)?;
            return Ok(Some(Lead { track: end.track, time: end.start, span: owner.or(Some(end)) }));
        }
    }
    Ok(None)
}

/// Along the thread's latest link in, if `span` lies inside the span that it led to.
fn follow_inherited(trace: &Trace, span: &Span, progress: &Progress) -> Result<Option<Lead>> {
    let facts = trace.tracks.facts(span.track);
    if !facts.has(Kind::LinkIn) {
        return Ok(None);
    }
    let place =
        |other: &Span| (other.kind == Kind::LinkIn && other.track == span.track).then_some((other.start, ()));
    match nearest(
        trace,
        TimeRange::new(facts.lifetime.start, span.start),
        Direction::Backward,
        progress,
        place,
    )? {
        Some(link)
            if owner_of(trace, &link, progress)?.is_some_and(|owner| owner.range().covers(span.range())) =>
        {
            follow_link(trace, &link, Kind::LinkIn, link.start, progress)
        }
        _ => Ok(None),
    }
}

/// The innermost span around an end of a link.
fn owner_of(trace: &Trace, end: &Span, progress: &Progress) -> Result<Option<Span>> {
    let holds = |other: &Span| {
        other.track == end.track
            && matches!(other.kind, Kind::Span | Kind::Task)
            && other.range().contains(end.start)
    };
    let rank = |other: &Span| holds(other).then(|| (other.end == end.start, other.duration()));
    best(trace, end.range().padded(1), progress, rank)
}
