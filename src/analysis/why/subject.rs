//! Which span a selection and a time mean.

use std::cmp::Reverse;

use crate::analysis::select::{self, Selected};
use crate::engine::{Fold, Part, Trace};
use crate::model::{Kind, Nanos, Progress, Result, Span, TimeRange};

/// The longest of the selected spans in `range` or at a time; on one track at a time, the innermost. On a
/// thread, a task, region or call comes before a state. `None` if there is none.
pub fn choose(
    trace: &Trace,
    selected: Selected,
    range: TimeRange,
    at: Option<Nanos>,
    progress: &Progress,
) -> Result<Option<Span>> {
    let is_selected = |span: &Span| match selected {
        Selected::Named(kind, label) => (span.kind, span.label) == (kind, label),
        Selected::Track(track) => span.track == track || super::thread_of(span) == track,
        Selected::Group(group) => trace.tracks.facts(super::thread_of(span)).group == group,
    };
    let is_innermost = at.is_some() && matches!(selected, Selected::Track(_));
    let start = || Best { is_selected: &is_selected, is_innermost, span: None };
    let range = match selected {
        _ if at.is_some() => at.map_or(range, TimeRange::at),
        Selected::Track(track) => range.intersection(trace.tracks.facts(track).lifetime),
        // The overview knows the longest of each name, though not whether a finished one lies beyond those.
        Selected::Named(..) if range.covers(trace.extent()) && !trace.is_filtered() => {
            let mut best = start();
            trace.tally.iter().for_each(|(_, stats)| best.offer(stats.worst()));
            if best.span.is_none_or(|span| !span.is_unfinished()) {
                return Ok(best.span);
            }
            range
        }
        _ => range,
    };
    Ok(trace.fold(range, progress, start)?.span)
}

/// The time of the longest span in `range` that `typed` selects, or why there is none.
pub fn span_range(
    trace: &Trace,
    typed: &str,
    range: TimeRange,
    progress: &Progress,
) -> Result<Result<TimeRange, String>> {
    Ok(match select::resolve(trace, typed) {
        Ok(selected) => {
            let longest = choose(trace, selected, range, None, progress)?;
            longest.map(|span| span.range()).ok_or_else(|| format!("`{typed}` has no span in that range"))
        }
        Err(cause) => Err(cause),
    })
}

struct Best<'a> {
    is_selected: &'a (dyn Fn(&Span) -> bool + Sync),
    is_innermost: bool,
    span: Option<Span>,
}

impl Best<'_> {
    fn offer(&mut self, spans: &[Span]) {
        let is_innermost = self.is_innermost;
        let rank = |span: &Span| {
            let is_work = matches!(span.kind, Kind::Span | Kind::Task);
            let length = if is_innermost { -span.duration() } else { span.duration() };
            let is_whole = is_innermost || !span.is_unfinished();
            (
                is_work,
                is_whole,
                span.kind != Kind::WaitIdle,
                length,
                Reverse((span.start, span.track, span.kind)),
            )
        };
        for span in spans.iter().filter(|span| !span.kind.is_moment() && span.kind != Kind::Counter) {
            if self.span.is_none_or(|best| rank(&best) < rank(span)) && (self.is_selected)(span) {
                self.span = Some(*span);
            }
        }
    }
}

impl Fold for Best<'_> {
    fn add(&mut self, _: Part, spans: &[Span]) {
        self.offer(spans);
    }

    fn merge(&mut self, other: Self) {
        self.offer(other.span.as_slice());
    }
}
