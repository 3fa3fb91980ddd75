//! What the views call lanes and spans, shortened to the room there is.

use crate::analysis::lanes::{Item, Lane, Section, SectionKind, StateSet};
use crate::analysis::words;
use crate::engine::Trace;
use crate::formats::Unit;
use crate::model::{Kind, Track, TrackClass, text};
use crate::tui::canvas;

/// A track's id and name. A thread without a name goes by its group's, and an id that
/// the name has already is left out.
pub fn id_and_name(trace: &Trace, track: Track) -> (String, String) {
    let named = trace.track_name(track);
    if named.name.is_empty() && track.is(TrackClass::Thread) {
        return (named.id, trace.symbols().text(trace.tracks.facts(track).group).to_string());
    }
    let is_nameless = named.name.is_empty() && named.id.is_empty();
    let name = if is_nameless && track.local() == Track::GLOBAL { "global" } else { named.name.trim() };
    (named.shown_id().into(), name.into())
}

/// A track's id and name, in about `room` cells or fewer.
pub fn track(trace: &Trace, track: Track, room: usize) -> String {
    let (id, name) = id_and_name(trace, track);
    format!("{id} {}", text::shorten_name(&name, room.saturating_sub(id.len() + 1))).trim().into()
}

pub fn item(trace: &Trace, item: Item, room: usize) -> String {
    match item {
        Item::Track(shown) => track(trace, shown, room),
        Item::Lane(Lane::Global(_, Kind::Pause)) => "pauses".into(),
        Item::Lane(Lane::Global(_, kind)) => kind.name().into(),
        Item::Lane(Lane::StateCount(input, states)) => match states {
            StateSet::Running => Kind::Running.name().into(),
            StateSet::Runnable => Kind::Runnable.name().into(),
            StateSet::Blocked => "blocked".into(),
            StateSet::All => format!("{}s", trace.vocabulary(Track::GLOBAL.in_input(input)).thread),
        },
        Item::Lane(_) => String::new(),
    }
}

pub fn section(trace: &Trace, section: &Section) -> String {
    let vocabulary = trace.inputs.list()[section.input.index()].input.meta.vocabulary;
    match section.kind {
        _ if !section.group().is_none() => trace.symbols().text(section.group()).to_string(),
        SectionKind::Processors => plural_title(vocabulary.processor),
        SectionKind::Threads(_) => plural_title(vocabulary.thread),
        SectionKind::Tasks(_) => plural_title(vocabulary.task),
        SectionKind::Counters(_) => "Counters".into(),
        SectionKind::Input => trace.inputs.name(section.input),
        SectionKind::Carriers => "OS threads".into(),
        SectionKind::Related | SectionKind::Pinned | SectionKind::Program => "Related".into(),
    }
}

fn plural_title(word: &str) -> String {
    words::capitalised(word) + "s"
}

/// The label of a lane below the first of its item, such as "regions".
pub fn lane(trace: &Trace, lane: Lane) -> String {
    let has = |track, kind| trace.tracks.facts(track).has(kind);
    let word = match lane {
        Lane::Spans(track) if has(track, Kind::Span) => trace.vocabulary(track).span,
        Lane::Spans(track) if has(track, Kind::Annotation) => "annotation",
        Lane::Spans(track) if has(track, Kind::Io) => "request",
        Lane::Spans(track) if has(track, Kind::Interrupt) => "interrupt",
        Lane::Spans(track) if has(track, Kind::KernelCall) => "syscall",
        Lane::Spans(track) if has(track, Kind::Gap) => "gap",
        Lane::Spans(_) => return "GC work".into(),
        Lane::States(_) => return "kernel".into(),
        _ => "event",
    };
    format!("{word}s")
}

/// The value of a field in `room` cells. A path loses its start, since its end tells it from others.
pub fn value(value: &str, room: usize) -> String {
    if !value.contains('/') || canvas::width(value) <= room {
        return value.into();
    }
    let starts = value.char_indices().rev().map(|(at, _)| at);
    let start = starts.take(room).take_while(|&at| canvas::width(&value[at..]) < room).last();
    format!("…{}", &value[start.unwrap_or(value.len())..])
}

/// A counter's value in a few characters, with its unit.
pub fn counter_value(value: f64, unit: Unit) -> String {
    let (value, prefixes) = match unit {
        Unit::Bytes if value >= 0.0 => return text::size(value as u64),
        Unit::Kilohertz => (value, &[" kHz", " MHz", " GHz"][..]),
        _ if value.fract() == 0.0 && value.abs() < 1e5 => return format!("{value}"),
        _ => (value, &["", "k", "M", "G", "T"][..]),
    };
    let power = ((value.abs().max(1.0).log10() / 3.0) as usize).min(prefixes.len() - 1);
    let value = value / 1000f64.powi(power as i32);
    match value.abs() {
        ..0.01 | 1e4.. if value != 0.0 => format!("{value:.1e}{}", prefixes[power]),
        ..10.0 => format!("{value:.2}{}", prefixes[power]),
        ..100.0 => format!("{value:.1}{}", prefixes[power]),
        _ => format!("{value:.0}{}", prefixes[power]),
    }
}

/// An average count, with decimals only where it is small.
pub fn average(count: f64) -> String {
    match count {
        _ if count >= 9.95 || count.fract() == 0.0 => text::count(count.round() as u64),
        ..0.005 => "<0.01".into(),
        ..0.995 => format!("{count:.2}"),
        _ => format!("{count:.1}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counter_values_are_short_in_any_unit() {
        let counts = [3.0, 0.25, -1_250_000.0, 1e-7].map(|value| counter_value(value, Unit::Count));
        assert_eq!(counts, ["3", "0.25", "-1.25M", "1.0e-7"]);
        assert_eq!(
            [counter_value(1_800_000.0, Unit::Kilohertz), counter_value(9e6, Unit::Bytes)],
            ["1.80 GHz", "9.00 MB"]
        );
    }
}
