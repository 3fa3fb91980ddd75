//! `tracedive diff`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::choices::{limited, one_of, table_name};
use super::context::file_name;
use super::coverage::Coverage;
use super::output::{Align, Output, Table, Text};
use super::{Context, identity};
use crate::analysis::diff::{Change, Digest, Per, Side};
use crate::analysis::tables::TableKind;
use crate::model::{Nanos, text};
use crate::report::theme;

const ROWS_A_TABLE: usize = 5;
const ROWS_OF_ONE_TABLE: usize = 20;
/// A change by less than this share is not coloured.
const NOTABLE: f64 = 0.1;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The trace from before
    old: PathBuf,
    /// The trace from after
    new: PathBuf,
    /// Compare only these tables [default: all but threads, whose ids differ from run to run]
    #[arg(long, value_name = "TABLE", value_delimiter = ',')]
    #[arg(value_parser = one_of(TableKind::ALL, table_name))]
    by: Vec<TableKind>,
    /// The unit of times and counts [default: second for traces with scheduling, else run]
    #[arg(long, value_name = "UNIT")]
    per: Option<Per>,
    /// Print at most this many rows of each table; 0 is all [default: 5; 20 with --by; all with --json]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

/// What is said of one of the two files, as text and in JSON.
struct Input {
    line: Text,
    keys: Map<String, Value>,
}

pub fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    context.check_inputs(&[&arguments.old, &arguments.new])?;
    let is_wanted = |table: &TableKind| match arguments.by[..] {
        [] => *table != TableKind::Threads,
        _ => arguments.by.contains(table),
    };
    let tables: Vec<TableKind> = TableKind::ALL.into_iter().filter(is_wanted).collect();
    let read = |path: &Path| -> anyhow::Result<(Input, Digest)> {
        context.close_unused();
        let (trace, range) = context.load(path, Coverage::default())?;
        let digest =
            context.job(path, "adding up", |progress| Digest::new(&trace, &tables, range, progress))?;
        context.warn(path, &trace.warnings);
        let mut keys = identity::keys(path, &trace.inputs, range);
        keys.insert("warnings".into(), json!(trace.warnings.sentences()));
        let about = format!(" · {} · {}", trace.meta().title, text::duration(range.duration()));
        Ok((Input { line: Text::from(file_name(path)).and(about, theme::DIM), keys }, digest))
    };
    let ((old, before), (new, after)) = (read(&arguments.old)?, read(&arguments.new)?);
    let per = arguments.per.unwrap_or(before.default_per(&after));
    let (changes, mut out) = (before.compare(&after, per), context.output());
    if arguments.json {
        out.json(&Report {
            old: old.keys,
            new: new.keys,
            per,
            tables: changes
                .iter()
                .map(|(table, changes)| {
                    (table.name(), Records(limited(changes, arguments.limit.unwrap_or(0))))
                })
                .collect(),
        })?;
    } else {
        let default = if arguments.by.is_empty() { ROWS_A_TABLE } else { ROWS_OF_ONE_TABLE };
        write_text(&mut out, [old.line, new.line], &changes, per, arguments.limit.unwrap_or(default))?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

#[derive(Serialize)]
struct Report<'a> {
    old: Map<String, Value>,
    new: Map<String, Value>,
    per: Per,
    #[serde(serialize_with = "as_object")]
    tables: Vec<(&'static str, Records<'a>)>,
}

fn as_object<S: Serializer>(tables: &[(&str, Records)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(tables.iter().map(|(name, records)| (name, records)))
}

#[derive(Serialize)]
struct Record<'a> {
    name: &'a str,
    place: &'a str,
    change_ns: Nanos,
    change_ns_per_s: f64,
    old: Option<Side>,
    new: Option<Side>,
}

/// Made one at a time, since there may be a million.
struct Records<'a>(&'a [Change<'a>]);

impl Serialize for Records<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|change| {
            let ((name, place), [old, new]) = (change.identity(), change.sides());
            let (change_ns, change_ns_per_s) = (change.added_ns(), change.added_time(Per::Second));
            Record { name, place, change_ns, change_ns_per_s, old, new }
        }))
    }
}

fn write_text(
    out: &mut Output,
    inputs: [Text; 2],
    tables: &[(TableKind, Vec<Change>)],
    per: Per,
    limit: usize,
) -> io::Result<()> {
    for (side, input) in ["old", "new"].into_iter().zip(inputs) {
        out.line(Text::styled(side, theme::DIM).then("  ").then(input))?;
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
    let time = |side: Option<Side>| side.map_or("-".into(), |side| text::duration(side.time(per) as Nanos));
    let ((name, place), [old, new]) = (change.identity(), change.sides());
    let gained = change.added_time(per);
    let by = format!("{}{}", if gained < 0.0 { '-' } else { '+' }, text::duration(gained.abs() as Nanos));
    let style = |ratio: f64| match ratio {
        _ if (ratio - 1.0).abs() < NOTABLE => theme::PLAIN,
        ..1.0 => theme::GOOD,
        _ => theme::WARNING,
    };
    let length = |figure: fn(&Side) -> Nanos| {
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
