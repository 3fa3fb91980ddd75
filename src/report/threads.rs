//! The report of `threads`, and the few rows of it that a summary has.

use std::io;
use std::path::Path;

use serde::Serialize;

use super::file::FileKeys;
use super::json::stack_text;
use super::output::Output;
use super::table::{Align, Table, limited};
use super::text::Text;
use super::theme;
use crate::analysis::snapshot::{Crowd, Snapshot};
use crate::analysis::words;
use crate::engine::Trace;
use crate::model::{Flags, Kind, Nanos, TimeRange, text};
use crate::query::when;

/// How many crowds a summary shows.
const STANDING_ROWS: usize = 3;

/// The object of `threads --json`.
#[derive(Serialize)]
struct ThreadsJson {
    #[serde(flatten)]
    file: FileKeys,
    time_ns: Nanos,
    count: u64,
    rows: Vec<CrowdJson>,
    warnings: Vec<String>,
}

/// A row of `threads --json`, or of a summary's `crowds`.
#[derive(Serialize)]
pub struct CrowdJson {
    count: u64,
    state: &'static str,
    reason: String,
    place: String,
    stack: Vec<String>,
    oldest_ns: Nanos,
    oldest_thread: String,
    background: bool,
}

impl CrowdJson {
    fn new(trace: &Trace, crowd: &Crowd, time: Nanos) -> Self {
        Self {
            count: crowd.count,
            state: crowd.oldest.kind.name(),
            reason: words::reason(trace, &crowd.oldest),
            place: crowd.place(trace),
            stack: stack_text(trace, crowd.stack),
            oldest_ns: crowd.age(time),
            oldest_thread: words::who(trace, crowd.oldest.track),
            background: crowd.is_background(trace),
        }
    }

    /// The largest crowds that are blocked.
    pub fn standing(trace: &Trace, snapshot: &Snapshot) -> Vec<Self> {
        snapshot
            .standing(trace)
            .take(STANDING_ROWS)
            .map(|crowd| Self::new(trace, crowd, snapshot.time))
            .collect()
    }
}

pub fn write_json(
    out: &mut Output,
    path: &Path,
    trace: &Trace,
    range: TimeRange,
    snapshot: &Snapshot,
    limit: usize,
) -> io::Result<()> {
    let rows =
        limited(&snapshot.crowds, limit).iter().map(|crowd| CrowdJson::new(trace, crowd, snapshot.time));
    out.json(&ThreadsJson {
        file: FileKeys::new(path, &trace.inputs, range),
        time_ns: snapshot.time,
        count: count(&snapshot.crowds),
        rows: rows.collect(),
        warnings: trace.warnings.sentences(),
    })
}

/// The runtime's and the tracer's own threads are only counted, unless all rows are asked for.
pub fn write_text(
    out: &mut Output,
    trace: &Trace,
    snapshot: &Snapshot,
    limit: usize,
    with_stacks: bool,
) -> io::Result<()> {
    let (noun, moment) = (trace.meta().vocabulary.thread, moment(trace, snapshot));
    if snapshot.crowds.is_empty() {
        let matching = if trace.is_filtered() { " that matches the filter" } else { "" };
        return out.paragraph(
            "",
            format!("No {noun} is in a state or a span{matching} {moment}. --at picks another moment."),
        );
    }
    let all = words::counted(count(&snapshot.crowds), noun);
    out.line(Text::styled(all, theme::ACCENT).then(format!(" {moment}")))?;
    let is_folded = |crowd: &&Crowd| limit > 0 && !trace.is_filtered() && crowd.is_background(trace);
    let (folded, listed): (Vec<&Crowd>, Vec<&Crowd>) = snapshot.crowds.iter().partition(is_folded);
    let shown = limited(&listed, limit);
    let mut table = table(["count", "oldest", "state", "place"]);
    for crowd in shown {
        table.row(cells(trace, crowd, snapshot.time));
        for &frame in trace.symbols().frames(crowd.stack).iter().filter(|_| with_stacks) {
            let frame = Text::styled(format!("  {}", words::short_frame(trace, frame)), theme::DIM);
            table.row(["".into(), "".into(), "".into(), frame]);
        }
    }
    out.table(table)?;
    let left_out = [
        (count(listed[shown.len()..].iter().copied()), "in smaller crowds"),
        (count(folded), "of the runtime and the tracer"),
    ];
    let left_out = left_out.into_iter().filter(|&(count, _)| count > 0);
    let parts: Vec<String> =
        left_out.map(|(count, which)| format!("{} {which}", text::count(count))).collect();
    match parts.is_empty() {
        true => Ok(()),
        false => {
            out.paragraph("", Text::styled(format!("and {}; -n 0 lists them", parts.join(", ")), theme::DIM))
        }
    }
}

/// Prints nothing unless many threads are blocked at one place.
pub(super) fn write_standing(out: &mut Output, trace: &Trace, snapshot: &Snapshot) -> io::Result<()> {
    let standing: Vec<&Crowd> = snapshot.standing(trace).take(STANDING_ROWS).collect();
    if standing.is_empty() {
        return Ok(());
    }
    let mut table = table([""; 4]);
    for crowd in standing {
        let [count, oldest, state, place] = cells(trace, crowd, snapshot.time);
        table.row([Text::from("  ").then(count), oldest, state, place]);
    }
    let title = Text::styled(format!("Waiting {}", moment(trace, snapshot)), theme::ACCENT);
    out.blank()?;
    out.line(title.and("  how many, and the oldest; `tracedive threads` lists all", theme::DIM))?;
    out.table(table)
}

fn count<'a>(crowds: impl IntoIterator<Item = &'a Crowd>) -> u64 {
    crowds.into_iter().map(|crowd| crowd.count).sum()
}

fn moment(trace: &Trace, snapshot: &Snapshot) -> String {
    if snapshot.time == trace.extent().end {
        "at the end".into()
    } else {
        format!("at {}", when::exact(snapshot.time))
    }
}

fn table(headings: [&str; 4]) -> Table {
    Table::new(headings.into_iter().zip([Align::Right, Align::Right, Align::Left, Align::Left]))
}

fn cells(trace: &Trace, crowd: &Crowd, time: Nanos) -> [Text; 4] {
    let oldest = &crowd.oldest;
    let at_least = if oldest.flags.contains(Flags::MISSING_START) { "≥" } else { "" };
    let state = match oldest.kind {
        Kind::Span => words::noun(trace, Kind::Span).into(),
        _ => words::reason(trace, oldest),
    };
    let frame = words::place_frame(trace, crowd.stack).map(|frame| words::short_frame(trace, frame));
    let (owner, who) = (trace.symbols().text(crowd.owner), words::who(trace, oldest.track));
    // A thread that is alone is named, and its name may already have its owner's.
    let who = if crowd.count == 1 { who } else { String::new() };
    let owner = if who.contains(&*owner) { "" } else { &owner };
    let place = format!("{owner} {}", frame.unwrap_or_default());
    let (place, gap) = (place.trim(), if place.trim().is_empty() { "" } else { "  " });
    [
        text::count(crowd.count).into(),
        format!("{at_least}{}", text::duration(crowd.age(time))).into(),
        Text::styled(state, theme::of(oldest.kind)),
        Text::from(place).and(format!("{gap}{who}"), theme::DIM),
    ]
}
