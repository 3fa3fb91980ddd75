//! Which span a selection and a time mean.

use std::cmp::Reverse;

use super::gap;
use crate::analysis::lanes::Seeker;
use crate::analysis::requests::{Places, fetching_threads};
use crate::analysis::select::{self, Selected};
use crate::engine::{Fold, Part, Trace};
use crate::model::{Kind, Nanos, Progress, Result, Span, StackId, TimeRange};

/// The longest of the selected spans in `range` or at a time, finished or not. A task, region or call
/// comes before a state, and an idle wait counts for little. On one track at a time it
/// is the innermost span, or else the gap between two. `None` if there is none.
pub fn choose(
    trace: &Trace,
    selected: Selected,
    range: TimeRange,
    at: Option<Nanos>,
    progress: &Progress,
) -> Result<Option<Span>> {
    let (places, is_selected) = (Places::of(trace), selector(trace, selected));
    let is_innermost = at.is_some() && matches!(selected, Selected::Track(_));
    let start = || Best { is_selected: &is_selected, places: &places, is_innermost, span: None };
    let range = match (selected, at) {
        (_, Some(time)) => TimeRange::at(time),
        (Selected::Track(track), _) => range.intersection(trace.tracks.facts(track).lifetime),
        // The overview has the longest few spans of each name and stack.
        (Selected::Named(..) | Selected::Function(_), _)
            if range.covers(trace.extent()) && !trace.is_filtered() =>
        {
            let mut best = start();
            trace.tally.iter().for_each(|(_, stats)| best.offer(stats.worst()));
            return Ok(best.span);
        }
        _ => range,
    };
    match (trace.fold(range, progress, start)?.span, selected, at) {
        (None, Selected::Track(track), Some(time)) if !trace.is_filtered() => {
            gap::around(Seeker { trace, progress }, track, time)
        }
        (span, ..) => Ok(span),
    }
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

/// Tells whether a span is among the selected. The request that fetched the trace lasts as long as the
/// trace, so it would always be the slowest. It is selected only by its thread or by its reason for waiting.
fn selector(trace: &Trace, selected: Selected) -> impl Fn(&Span) -> bool + Sync {
    let (symbols, fetchers) = (trace.symbols(), fetching_threads(trace));
    let has_function = |stack| {
        symbols.frames(StackId(stack)).iter().any(|frame| Selected::Function(frame.function) == selected)
    };
    let stacks = if matches!(selected, Selected::Function(_)) { symbols.stack_count() } else { 0 };
    let stacks: Vec<bool> = (0..stacks).map(has_function).collect();
    move |span: &Span| match selected {
        // An annotation would hide the gaps on its track, and a block request the state of its issuer.
        Selected::Track(_) | Selected::Group(_) if span.kind == Kind::Annotation => false,
        Selected::Track(track) => span.track == track || (span.kind == Kind::Task && span.peer == track),
        Selected::Named(kind, label) if kind.is_wait() => (span.kind, span.label) == (kind, label),
        _ if fetchers.contains(&span.thread()) => false,
        Selected::Named(kind, label) => (span.kind, span.label) == (kind, label),
        Selected::Group(group) => trace.tracks.facts(span.thread()).group == group,
        Selected::Function(_) => stacks.get(span.stack.0 as usize) == Some(&true),
    }
}

/// Keeps the selected span that ranks highest.
struct Best<'a> {
    is_selected: &'a (dyn Fn(&Span) -> bool + Sync),
    places: &'a Places,
    /// Whether a shorter span ranks higher.
    is_innermost: bool,
    span: Option<Span>,
}

impl Best<'_> {
    fn offer(&mut self, spans: &[Span]) {
        let rank = |span: &Span| {
            let is_work = matches!(span.kind, Kind::Span | Kind::Task);
            let length =
                if self.is_innermost { -span.duration() } else { select::slowness(self.places, span) };
            (is_work, length, span.duration(), Reverse((span.start, span.track, span.kind)))
        };
        let has_length = |span: &&Span| !span.kind.is_moment() && span.kind != Kind::Counter;
        let selected = spans.iter().filter(has_length).filter(|span| (self.is_selected)(span));
        self.span = selected.copied().chain(self.span).max_by_key(rank);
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
