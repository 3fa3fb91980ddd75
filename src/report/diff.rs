//! The report of `diff`, as text and as JSON.

use std::io;
use std::path::Path;

use serde::{Serialize, Serializer};

use super::file::{FileKeys, file_name};
use super::json::as_object;
use super::output::Output;
use super::table::{Align, Table, limited};
use super::text::Text;
use super::theme;
use crate::analysis::diff::{Change, Per, RowTotals};
use crate::analysis::tables::TableKind;
use crate::engine::Trace;
use crate::model::{Nanos, TimeRange, text};

/// A change by less than this share is not coloured.
const NOTABLE: f64 = 0.1;

/// What is said about one of the two files.
#[derive(Serialize)]
pub struct ComparedFile {
    #[serde(skip)]
    line: Text,
    #[serde(flatten)]
    keys: FileKeys,
    warnings: Vec<String>,
}

impl ComparedFile {
    pub fn new(path: &Path, trace: &Trace, range: TimeRange) -> Self {
        let about = format!(" · {} · {}", trace.meta().title, text::duration(range.duration()));
        Self {
            line: Text::from(file_name(path)).and(about, theme::DIM),
            keys: FileKeys::new(path, &trace.inputs, range),
            warnings: trace.warnings.sentences(),
        }
    }
}

#[derive(Serialize)]
struct DiffJson<'a> {
    old: ComparedFile,
    new: ComparedFile,
    per: Per,
    #[serde(serialize_with = "as_object")]
    tables: Vec<(&'static str, Records<'a>)>,
}

#[derive(Serialize)]
struct Record<'a> {
    name: &'a str,
    place: &'a str,
    change_ns: Nanos,
    change_ns_per_s: f64,
    old: Option<WithRates>,
    new: Option<WithRates>,
}

#[derive(Serialize)]
struct WithRates {
    #[serde(flatten)]
    totals: RowTotals,
    count_per_s: f64,
    ns_per_s: f64,
}

impl WithRates {
    fn new(totals: RowTotals) -> Self {
        Self { totals, count_per_s: totals.count as f64 / totals.seconds, ns_per_s: totals.time(Per::Second) }
    }
}

/// The rows of a table. They are made one at a time, since there may be a million.
struct Records<'a>(&'a [Change<'a>]);

impl Serialize for Records<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|change| {
            let ((name, place), [old, new]) = (change.key(), change.sides());
            let (change_ns, change_ns_per_s) = (change.added_ns(), change.added_time(Per::Second));
            let [old, new] = [old, new].map(|side| side.map(WithRates::new));
            Record { name, place, change_ns, change_ns_per_s, old, new }
        }))
    }
}

/// Writes at most `limit` rows of each table, or all if it is 0.
pub fn write_json(
    out: &mut Output,
    [old, new]: [ComparedFile; 2],
    tables: &[(TableKind, Vec<Change>)],
    per: Per,
    limit: usize,
) -> io::Result<()> {
    let tables = tables.iter().map(|(table, changes)| (table.name(), Records(limited(changes, limit))));
    out.json(&DiffJson { old, new, per, tables: tables.collect() })
}

pub fn write_text(
    out: &mut Output,
    files: [ComparedFile; 2],
    tables: &[(TableKind, Vec<Change>)],
    per: Per,
    limit: usize,
) -> io::Result<()> {
    for (side, file) in ["old", "new"].into_iter().zip(files) {
        out.line(Text::styled(side, theme::DIM).then("  ").then(file.line))?;
    }
    if tables.is_empty() {
        return out.line("Neither trace has anything to compare.");
    }
    let (unit, headings) = match per {
        Per::Second => (
            "Times and counts are per second of trace; --per run gives totals.",
            ["change/s", "old/s", "new/s", "count/s", "p50", "p99", "max"],
        ),
        Per::Run => (
            "Times and counts are totals; --per second divides them by each trace's length.",
            ["change", "old total", "new total", "count", "p50", "p99", "max"],
        ),
    };
    out.line(Text::styled(unit, theme::DIM))?;
    out.blank()?;
    let figures = headings.map(|heading| (heading, Align::Right));
    let mut lines = Table::new(figures.into_iter().chain([("", Align::Left)]));
    for (table, changes) in tables {
        let differing = &changes[..changes.partition_point(|change| change.added_time(per) != 0.0)];
        let shown = limited(differing, limit);
        let remark = match shown.len() {
            0 => " no change".into(),
            rows if rows < differing.len() => format!(" {rows} of {}", text::count(differing.len() as u64)),
            _ => String::new(),
        };
        let heading = Text::styled(table.name(), theme::ACCENT).and(remark, theme::DIM);
        lines.row(figures.map(|_| Text::default()).into_iter().chain([heading]));
        shown.iter().for_each(|change| lines.row(cells(change, per)));
    }
    out.table(lines)
}

fn cells(change: &Change, per: Per) -> [Text; 8] {
    let time =
        |side: Option<RowTotals>| side.map_or("-".into(), |side| text::duration(side.time(per) as Nanos));
    let ((name, place), [old, new]) = (change.key(), change.sides());
    let gained = change.added_time(per);
    let by = format!("{}{}", if gained < 0.0 { '-' } else { '+' }, text::duration(gained.abs() as Nanos));
    let style = |ratio: f64| match ratio {
        _ if (ratio - 1.0).abs() < NOTABLE => theme::PLAIN,
        ..1.0 => theme::GOOD,
        _ => theme::WARNING,
    };
    let length = |figure: fn(&RowTotals) -> Nanos| {
        let ratio = change.ratio(|side| figure(side) as f64).filter(|_| new.is_some_and(|new| new.count > 0));
        ratio.map(|ratio| Text::styled(ratio_text(ratio), style(ratio))).unwrap_or_default()
    };
    let count = match (old, new) {
        (None, _) => "new".into(),
        (_, None) => "gone".into(),
        _ => change.ratio(|side| side.spans(per)).map(ratio_text).unwrap_or_default(),
    };
    let unfinished = match [old, new].map(|side| side.unwrap_or_default().unfinished) {
        [old, new] if old == new => String::new(),
        [old, new] => format!("  unfinished {} → {}", text::count(old), text::count(new)),
    };
    [
        Text::styled(by, style(change.ratio(|side| side.time(per)).unwrap_or(1.0 + gained.signum()))),
        time(old).into(),
        time(new).into(),
        count.into(),
        length(|side| side.p50_ns),
        length(|side| side.p99_ns),
        length(|side| side.max_ns),
        Text::from(format!("  {name}")).and(format!("  {place}").trim_end(), theme::DIM).then(unfinished),
    ]
}

/// A percentage, or a factor once it has doubled or halved.
fn ratio_text(ratio: f64) -> String {
    let factor = |factor: f64| format!("{factor:.*}", usize::from(factor < 9.95));
    match ratio {
        2.0.. => format!("×{}", factor(ratio)),
        _ if ratio > 0.0 && ratio <= 0.5 => format!("/{}", factor(1.0 / ratio)),
        0.995..1.005 => "0%".into(),
        _ => format!("{:+.0}%", (ratio - 1.0) * 100.0),
    }
}
