//! Why a track was idle: what the thread that launched its next work did meanwhile.

use std::cmp::Reverse;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::links::{Hop, nearest_end};
use super::timelines::SpanSum;
use crate::analysis::lanes::{Direction, Seeker};
use crate::analysis::nesting::{self, Nested, Visitor};
use crate::engine::Trace;
use crate::model::{Kind, Label, Nanos, Result, Span, TimeRange, Track};

/// The thread whose link ended a gap.
pub struct Launcher {
    /// From the call that launched the next work to that work.
    pub hop: Hop,
    /// The part of the gap before the launch. It has no length if the work was queued before the gap began.
    pub range: TimeRange,
    /// The launcher's self time in `range` by name, most first.
    pub meanwhile: Vec<SpanSum>,
}

/// Whether it is the time between two spans of a track without states, which no reader records.
pub fn is_gap(trace: &Trace, span: &Span) -> bool {
    span.kind == Kind::WaitIdle && !trace.tracks.facts(span.track).has_states()
}

/// The gap around a time at which a track has no span. `None` before its first span and after its last.
pub(super) fn around(seeker: Seeker, track: Track, time: Nanos) -> Result<Option<Span>> {
    let lifetime = seeker.trace.tracks.facts(track).lifetime;
    let is_work = |span: &Span| span.track == track && span.kind == Kind::Span;
    let (earlier, later) = (TimeRange::new(lifetime.start, time), TimeRange::new(time, lifetime.end));
    let last =
        seeker.nearest(earlier, Direction::Backward, |span| is_work(span).then_some((span.end, ())))?;
    let next = seeker.nearest(later, Direction::Forward, |span| is_work(span).then_some((span.start, ())))?;
    Ok(last
        .zip(next)
        .map(|(last, next)| Span { end: next.start, ..Span::at(Kind::WaitIdle, track, last.end) }))
}

impl Launcher {
    /// `None` unless a link leads into the span that ends the gap.
    pub fn after(seeker: Seeker, gap: &Span) -> Result<Option<Self>> {
        let Some(hop) = ending_hop(seeker, gap)? else { return Ok(None) };
        let range = TimeRange::new(gap.start, hop.sent.clamp(gap.start, gap.end));
        let mut times = SelfTimes { track: hop.from.track, by_name: Mutex::default() };
        if range.duration() > 0 {
            nesting::walk(seeker.trace, range, 0, seeker.progress, &mut times)?;
        }
        Ok(Some(Self { hop, range, meanwhile: SpanSum::by_key(times.by_name.into_inner()) }))
    }

    /// The part of `range` in which the launcher was in no span.
    pub fn time_outside_spans(&self) -> Nanos {
        self.meanwhile.iter().fold(self.range.duration(), |rest, sum| (rest - sum.time).max(0))
    }
}

fn ending_hop(seeker: Seeker, gap: &Span) -> Result<Option<Hop>> {
    if !seeker.trace.tracks.facts(gap.track).has(Kind::LinkIn) {
        return Ok(None);
    }
    let is_next = |span: &Span| (span.kind, span.track, span.start) == (Kind::Span, gap.track, gap.end);
    let outermost = |span: &Span| is_next(span).then_some(Reverse(span.end));
    let Some(next) = seeker.first_by_rank(TimeRange::at(gap.end).padded(1), outermost)? else {
        return Ok(None);
    };
    let head = nearest_end(seeker, (Kind::LinkIn, gap.track), next.range(), Direction::Forward)?;
    head.map_or(Ok(None), |head| Hop::of(seeker, &head))
}

struct SelfTimes {
    track: Track,
    by_name: Mutex<FxHashMap<Label, SpanSum>>,
}

impl Visitor for SelfTimes {
    fn visit(&self, spans: &[Nested]) {
        let mut by_name = self.by_name.lock();
        for nested in spans.iter().filter(|nested| nested.span.track == self.track && nested.self_time > 0) {
            let more =
                SpanSum { count: nested.is_first.into(), time: nested.self_time, longest: nested.span };
            by_name.entry(nested.span.label).and_modify(|sum| sum.add(more)).or_insert(more);
        }
    }
}
