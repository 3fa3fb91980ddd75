//! The chain of links that a span is part of, with the delay at each hop.

use crate::analysis::lanes::{Direction, Seeker};
use crate::model::{Kind, Nanos, Result, Span, TimeRange, Track};

/// How far a chain is followed each way. Each hop reads the file again.
const MAX_HOPS: usize = 24;

/// One link, from the span that it leaves to the span that it reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hop {
    /// Each is the innermost span around that end of the link, or else the end itself.
    pub from: Span,
    pub to: Span,
    pub sent: Nanos,
    pub arrived: Nanos,
}

impl Hop {
    /// Zero if the clocks of the two tracks disagree by more than the delay.
    pub fn delay(&self) -> Nanos {
        (self.arrived - self.sent).max(0)
    }

    /// The hop of which `end` is the head or the tail. `None` if the other end is not in the trace.
    pub(super) fn of(seeker: Seeker, end: &Span) -> Result<Option<Self>> {
        let Some(other) = seeker.follow_link(end, end.kind, end.start)? else { return Ok(None) };
        let here = seeker.enclosing_span(end)?.unwrap_or(*end);
        Ok(other.span.map(|there| match end.kind {
            Kind::LinkOut => Self { from: here, to: there, sent: end.start, arrived: other.time },
            _ => Self { from: there, to: here, sent: other.time, arrived: end.start },
        }))
    }
}

/// The hops that lead to `span`, and then those that lead on from it until the chain ends or branches.
pub(super) fn chain_through(seeker: Seeker, span: &Span) -> Result<Vec<Hop>> {
    let (mut hops, mut here) = (Vec::new(), (*span, span.end));
    while hops.len() < MAX_HOPS
        && let Some(hop) = hop_into(seeker, &here.0, here.1)?.filter(|hop| !hops.contains(hop))
    {
        hops.push(hop);
        here = (hop.from, hop.sent);
    }
    hops.reverse();
    let (limit, mut here) = (hops.len() + MAX_HOPS, (*span, span.start));
    while hops.len() < limit
        && let Some(hop) = only_hop_out_of(seeker, &here.0, here.1)?.filter(|hop| !hops.contains(hop))
    {
        hops.push(hop);
        here = (hop.to, hop.arrived);
    }
    Ok(hops)
}

/// The link that began `span`, or a span around it, by `time`. A later link is a reply and not a cause.
fn hop_into(seeker: Seeker, span: &Span, time: Nanos) -> Result<Option<Hop>> {
    let inside = (TimeRange::new(span.start, time), Direction::Forward);
    let before = (TimeRange::new(0, span.start - 1), Direction::Backward);
    for (range, direction) in [inside, before] {
        if let Some(head) = nearest_end(seeker, (Kind::LinkIn, span.track), range, direction)?
            && let Some(hop) = Hop::of(seeker, &head)?.filter(|hop| hop.to.range().covers(span.range()))
        {
            return Ok(Some(hop));
        }
    }
    Ok(None)
}

/// The link that leaves `span` from `time` on, if there is exactly one.
fn only_hop_out_of(seeker: Seeker, span: &Span, time: Nanos) -> Result<Option<Hop>> {
    let tail = |direction| {
        nearest_end(seeker, (Kind::LinkOut, span.track), TimeRange::new(time, span.end), direction)
    };
    match (tail(Direction::Forward)?, tail(Direction::Backward)?) {
        (Some(first), Some(last)) if first == last => Hop::of(seeker, &first),
        _ => Ok(None),
    }
}

/// The first or last end of a link of one kind that a track has in `range`.
pub(super) fn nearest_end(
    seeker: Seeker,
    (kind, track): (Kind, Track),
    range: TimeRange,
    direction: Direction,
) -> Result<Option<Span>> {
    let facts = seeker.trace.tracks.facts(track);
    if !facts.has(kind) {
        return Ok(None);
    }
    // Of several at one time, each direction takes a different one.
    let order = |end: &Span| if direction == Direction::Forward { end.value } else { !end.value };
    seeker.nearest(range.intersection(facts.lifetime), direction, |end| {
        (end.kind == kind && end.track == track).then(|| (end.start, order(end)))
    })
}
