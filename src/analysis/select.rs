//! What `--select` means: a track by its id or name, or the spans of a name.

use rayon::prelude::*;

use crate::engine::Trace;
use crate::model::{Kind, Label, Track, TrackClass};
use crate::query::Needle;

/// What typed text was found to name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selected {
    Track(Track),
    /// Every task, region, span or wait with this name or reason.
    Named(Kind, Label),
    /// Every thread filed under this entry function or process.
    Group(Label),
}

/// An id wins over a name, and a whole name over a part of one.
pub fn resolve(trace: &Trace, typed: &str) -> Result<Selected, String> {
    let needle = Needle::new(typed);
    by_id(trace, typed)
        .or_else(|| by_name(trace, &|name| name == typed))
        .or_else(|| by_name(trace, &|name| needle.is_in(name)))
        .ok_or_else(|| format!("no {} and no span is called `{typed}`", trace.meta().vocabulary.thread))
}

/// The track whose id is `typed`, in any case.
pub fn by_id(trace: &Trace, typed: &str) -> Option<Selected> {
    let is_meant = |track, facts| trace.inputs.track_name(track, facts).id.eq_ignore_ascii_case(typed);
    let listed = trace.tracks.all().par_iter().find_first(|(track, facts)| is_meant(*track, facts));
    let mut processors = trace.processors.iter().copied();
    let processor = || processors.find(|&track| trace.track_name(track).id.eq_ignore_ascii_case(typed));
    listed.map(|(track, _)| *track).or_else(processor).filter(|_| !typed.is_empty()).map(Selected::Track)
}

fn by_name(trace: &Trace, matches: &(dyn Fn(&str) -> bool + Sync)) -> Option<Selected> {
    let is_meant = |label: Label| !label.is_none() && matches(&trace.symbols().text(label));
    let span = || {
        let named = trace.tally.iter().filter(|(key, _)| is_meant(key.label));
        let rank = |kind| matches!(kind, Kind::Task | Kind::Span);
        let (key, _) = named.max_by_key(|(key, stats)| (rank(key.kind), stats.max(), stats.time()))?;
        Some(Selected::Named(key.kind, key.label))
    };
    let group = || {
        let threads = trace.tracks.of_class(TrackClass::Thread).par_iter();
        threads.map(|(_, facts)| facts.group).find_first(|&group| is_meant(group)).map(Selected::Group)
    };
    let track = || {
        let tracks = trace.tracks.all().par_iter();
        let found = tracks.find_first(|(track, facts)| matches(&trace.inputs.track_name(*track, facts).name));
        found.map(|(track, _)| Selected::Track(*track))
    };
    span().or_else(group).or_else(track)
}
