//! From a span to its cause or its effect: along wake-ups, and along links.

use super::seek::{Direction, Seeker};
use crate::model::{Kind, Nanos, Result, Span, TimeRange, Track, TrackClass};

/// Where a wake-up or a link leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FollowTarget {
    pub track: Track,
    pub time: Nanos,
    /// What the track was doing then, if the trace tells.
    pub span: Option<Span>,
}

impl Seeker<'_> {
    /// Goes to the thread that ended a wait, made a thread runnable or began a task, or back along a link into
    /// the span or into one around it. Of several links, the one nearest to `cursor` is taken. Returns `None` at
    /// the start of a chain.
    ///
    /// Where another input has the kernel's side of a thread, it goes there from a system call, from time without
    /// a CPU, and from the start of a chain. It comes back where one of the program's threads woke another.
    pub fn follow_back(&self, span: &Span, cursor: Nanos) -> Result<Option<FollowTarget>> {
        let under = self.cross_to_kernel(span, cursor)?;
        let is_held = |state: Span| span.kind == Kind::Running && state.kind != Kind::Running;
        if under.is_some_and(|under| span.kind == Kind::Syscall || under.span.is_some_and(is_held)) {
            return Ok(under);
        }
        let Some(cause) = self.cause_of(span, cursor)? else { return Ok(under) };
        Ok(self.cross_to_runtime(cause.track, cause.time)?.or(Some(cause)))
    }

    fn cause_of(&self, span: &Span, cursor: Nanos) -> Result<Option<FollowTarget>> {
        if span.kind == Kind::Running {
            let is_before = |other: &Span| other.track == span.track && other.kind == Kind::Runnable;
            let before = TimeRange::at(span.start).padded(1);
            let queued = self
                .first_by_rank(before, |other| (is_before(other) && other.end == span.start).then_some(()))?;
            return queued.map_or(Ok(None), |queued| self.cause_of(&queued, cursor));
        }
        if !span.kind.is_state() {
            // A cursor on a link out has just come back along it. A later link in is a reply, not a cause.
            let is_sent_here = |other: &Span| {
                other.kind == Kind::LinkOut && other.track == span.track && other.start == cursor
            };
            let sent = self
                .first_by_rank(TimeRange::at(cursor).padded(1), |other| is_sent_here(other).then_some(()))?;
            let earlier =
                Span { end: sent.map_or(span.end, |_| cursor.clamp(span.start, span.end)), ..*span };
            if let Some(target) = self.follow_link(&earlier, Kind::LinkIn, cursor)? {
                return Ok(Some(target));
            }
            // The peer of a link out is where it leads.
            if span.peer == Track::NONE || span.kind == Kind::LinkOut {
                return self.follow_enclosing_link(span);
            }
        }
        if span.peer == Track::NONE || span.peer.is(TrackClass::Carrier) {
            return Ok(None);
        }
        let time = if span.kind.is_wait() { span.end } else { span.start };
        let rank = |other: &Span| {
            let is_there =
                other.track == span.peer && other.range().contains(time) && !other.kind.is_moment();
            is_there.then_some((other.kind != Kind::Running, !other.kind.is_state(), other.duration()))
        };
        Ok(Some(FollowTarget {
            track: span.peer,
            time,
            span: self.first_by_rank(TimeRange::at(time).padded(1), rank)?,
        }))
    }

    /// Goes along a link out, or else to the wait that this span's thread ended nearest to `cursor`. Failing
    /// that, it goes from a thread of the kernel to what the runtime had on it.
    pub fn follow_forward(&self, span: &Span, cursor: Nanos) -> Result<Option<FollowTarget>> {
        if let Some(target) = self.follow_link(span, Kind::LinkOut, cursor)? {
            return Ok(Some(target));
        }
        let woken_at = |other: &Span| if other.kind.is_wait() { other.end } else { other.start };
        let rank = |other: &Span| {
            let is_woken = other.peer == span.track && (other.kind.is_wait() || other.kind == Kind::Runnable);
            let is_in_span = is_woken && span.range().contains(woken_at(other));
            is_in_span.then(|| ((woken_at(other) - cursor).abs(), !other.kind.is_wait()))
        };
        let woken = self.first_by_rank(span.range().padded(1), rank)?;
        match woken {
            Some(woken) => {
                Ok(Some(FollowTarget { track: woken.track, time: woken_at(&woken), span: Some(woken) }))
            }
            None => self.cross_to_runtime(span.track, cursor.clamp(span.start, span.end)),
        }
    }

    /// Goes to the other end of a link of this kind that lies in `span`, or is `span`.
    pub fn follow_link(&self, span: &Span, kind: Kind, cursor: Nanos) -> Result<Option<FollowTarget>> {
        if !self.trace.tracks.facts(span.track).has(kind) {
            return Ok(None);
        }
        let is_link = |other: &Span| {
            other.kind == kind && other.track == span.track && span.range().contains(other.start)
        };
        let rank = |other: &Span| is_link(other).then(|| (other != span, (other.start - cursor).abs()));
        let Some(link) = self.first_by_rank(span.range().padded(1), rank)? else { return Ok(None) };

        let before = (TimeRange::new(0, link.start), Direction::Backward);
        let after = (TimeRange::new(link.start, self.trace.extent().end), Direction::Forward);
        // Clocks of different threads may disagree, so the unlikely direction is tried too.
        let (opposite, searches) = match kind {
            Kind::LinkIn => (Kind::LinkOut, [before, after]),
            _ => (Kind::LinkIn, [after, before]),
        };
        let sort_key =
            |other: &Span| (other.kind == opposite && other.is_same_link(&link)).then_some((other.start, ()));
        for (range, direction) in searches {
            if let Some(end) = self.nearest(range, direction, sort_key)? {
                let owner = self.enclosing_span(&end)?;
                return Ok(Some(FollowTarget {
                    track: end.track,
                    time: end.start,
                    span: owner.or(Some(end)),
                }));
            }
        }
        Ok(None)
    }

    /// Goes back along the thread's latest link in, if `span` lies inside the span that this link led to.
    fn follow_enclosing_link(&self, span: &Span) -> Result<Option<FollowTarget>> {
        let facts = self.trace.tracks.facts(span.track);
        if !facts.has(Kind::LinkIn) {
            return Ok(None);
        }
        let sort_key = |other: &Span| {
            (other.kind == Kind::LinkIn && other.track == span.track).then_some((other.start, ()))
        };
        let earlier = TimeRange::new(facts.lifetime.start, span.start);
        let Some(link) = self.nearest(earlier, Direction::Backward, sort_key)? else {
            return Ok(None);
        };
        let encloses = self.enclosing_span(&link)?.is_some_and(|outer| outer.range().covers(span.range()));
        if encloses { self.follow_link(&link, Kind::LinkIn, link.start) } else { Ok(None) }
    }

    /// The innermost span around an end of a link.
    pub fn enclosing_span(&self, end: &Span) -> Result<Option<Span>> {
        let holds = |other: &Span| {
            other.track == end.track
                && matches!(other.kind, Kind::Span | Kind::Task)
                && other.range().contains(end.start)
        };
        let rank = |other: &Span| holds(other).then(|| (other.end == end.start, other.duration()));
        self.first_by_rank(end.range().padded(1), rank)
    }
}
