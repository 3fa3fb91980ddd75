//! What `--select` means: a track by its id or name, the spans of a name, or those in a function.

use rustc_hash::FxHashMap;

use super::requests::{Places, fetching_threads};
use crate::engine::Trace;
use crate::model::{Kind, Label, Nanos, Span, Track};
use crate::query::Needle;

/// An idle wait is selected before work only if it is this many times as long.
const IDLE_DISCOUNT: Nanos = 100;

/// What typed text was found to name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selected {
    Track(Track),
    /// Every task, region, span or wait with this name or reason.
    Named(Kind, Label),
    /// Every thread filed under this entry function or process.
    Group(Label),
    /// Every span whose stack has this function.
    Function(Label),
}

/// An id wins over a name, and a whole name over a part of one. A function's name counts as whole without
/// its package or type.
pub fn resolve(trace: &Trace, typed: &str) -> Result<Selected, String> {
    let needle = Needle::new(typed);
    let (is_whole, is_part) = (|name: &str| name == typed, |name: &str| needle.is_in(name));
    let is_last_part = |name: &str| {
        name.strip_suffix(typed).is_some_and(|rest| rest.is_empty() || rest.ends_with(['.', ':', '/', '#']))
    };
    by_id(trace, typed)
        .or_else(|| span(trace, &is_whole))
        .or_else(|| threads(trace, &is_whole))
        .or_else(|| span(trace, &is_part))
        .or_else(|| threads(trace, &is_last_part))
        .or_else(|| function(trace, &is_last_part))
        .or_else(|| threads(trace, &is_part))
        .or_else(|| function(trace, &is_part))
        .ok_or_else(|| {
            format!("no {}, no function and no span is called `{typed}`", trace.meta().vocabulary.thread)
        })
}

/// The track whose id is `typed`, in any case.
pub fn by_id(trace: &Trace, typed: &str) -> Option<Selected> {
    let listed =
        trace.tracks.find(&|it| trace.inputs.track_name(it.track, &it.facts).id.eq_ignore_ascii_case(typed));
    let mut processors = trace.processors.iter().copied();
    let processor = || processors.find(|&track| trace.track_name(track).id.eq_ignore_ascii_case(typed));
    listed.map(|it| it.track).or_else(processor).filter(|_| !typed.is_empty()).map(Selected::Track)
}

/// How slow a span is, for choosing the slowest. A thread that is parked for good is not slow at all.
pub fn slowness(places: &Places, span: &Span) -> Nanos {
    match places.is_idle(span) {
        true if span.is_unfinished() || span.kind == Kind::WaitIdle => -1,
        true => span.duration() / IDLE_DISCOUNT,
        false => span.duration(),
    }
}

type Matcher<'a> = &'a (dyn Fn(&str) -> bool + Sync);

fn is_named(trace: &Trace, label: Label, matches: Matcher) -> bool {
    !label.is_none() && matches(&trace.symbols().text(label))
}

/// Of several names, a task's or a span's comes before a reason for waiting, and then that of the longest.
fn span(trace: &Trace, matches: Matcher) -> Option<Selected> {
    let named = trace.tally.iter().filter(|(key, _)| is_named(trace, key.label, matches));
    let is_work = |kind| matches!(kind, Kind::Task | Kind::Span);
    let (key, _) = named.max_by_key(|(key, stats)| (is_work(key.kind), stats.max(), stats.time()))?;
    Some(Selected::Named(key.kind, key.label))
}

/// A group, or else a track.
fn threads(trace: &Trace, matches: Matcher) -> Option<Selected> {
    let mut groups = trace.tracks.groups().iter().map(|group| group.label());
    groups.find(|&group| is_named(trace, group, matches)).map(Selected::Group).or_else(|| {
        let found = trace.tracks.find(&|it| matches(&trace.inputs.track_name(it.track, &it.facts).name));
        found.map(|it| Selected::Track(it.track))
    })
}

/// Of several functions, the one in which work was held up longest.
fn function(trace: &Trace, matches: Matcher) -> Option<Selected> {
    let (places, fetchers) = (Places::of(trace), fetching_threads(trace));
    let mut known = FxHashMap::<Label, bool>::default();
    let longest = trace.tally.iter().filter_map(|(_, stats)| {
        stats.worst().iter().find(|span| !span.kind.is_moment() && !fetchers.contains(&span.track)).copied()
    });
    let with_function = longest.filter_map(|span| {
        let frames = trace.symbols().frames(span.stack);
        let mut functions = frames.iter().map(|frame| frame.function);
        let found =
            functions.find(|&name| *known.entry(name).or_insert_with(|| is_named(trace, name, matches)))?;
        Some(((slowness(&places, &span), span.start, span.track), found))
    });
    with_function.max_by_key(|(rank, _)| *rank).map(|(_, function)| Selected::Function(function))
}
