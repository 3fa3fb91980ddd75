//! `tracedive info`: what the scan alone can tell.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::{Map, Value, json};

use super::Context;
use super::args::RangeArguments;
use super::contents::{Contents, Listing};
use super::context::file_name;
use super::output::{Output, Text};
use crate::analysis::when;
use crate::engine::Scanned;
use crate::model::{TimeRange, text};
use crate::tui::theme;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The trace
    #[arg(value_name = "FILE")]
    file: PathBuf,
    #[command(flatten)]
    range: RangeArguments,
    #[command(flatten)]
    contents: Contents,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    let scanned = context.scan(&arguments.file)?;
    let range = arguments.range.resolve(&scanned.index)?;
    let mut output = context.output();
    if arguments.contents.is_wanted() {
        let listing = Listing { path: &arguments.file, scanned: &scanned, range, json: arguments.json };
        arguments.contents.print(&listing, context, &mut output)?;
    } else if arguments.json {
        output.json(&as_json(&arguments.file, &scanned, range))?;
    } else {
        print(&arguments.file, &scanned, range, &mut output)?;
    }
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// The keys that `info --json` and `summary --json` both begin with.
pub fn identity(path: &Path, scanned: &Scanned, range: TimeRange) -> Map<String, Value> {
    let keys = [
        ("file", json!(path.to_string_lossy())),
        ("format", json!(scanned.format)),
        ("version", json!(scanned.index.version)),
        ("bytes", json!(scanned.source.stored_bytes())),
        ("start_time", json!(when::date_time(&scanned.index, 0))),
        ("duration_ns", json!(scanned.index.duration)),
        ("from_ns", json!(range.start)),
        ("to_ns", json!(range.end)),
    ];
    keys.into_iter().map(|(key, value)| (key.into(), value)).collect()
}

/// `660 kB`, or `82.1 kB gzip, 660 kB unpacked`.
pub fn size(scanned: &Scanned) -> String {
    let (source, stored) = (&scanned.source, text::size(scanned.source.stored_bytes()));
    match source.packings() {
        [] => stored,
        packings => {
            format!("{stored} {}, {} unpacked", packings.join("+"), text::size(source.bytes().len() as u64))
        }
    }
}

/// How many batches a summary of `range` decodes.
fn batches_needed(scanned: &Scanned, range: TimeRange) -> u64 {
    match scanned.reader.self_contained(range) {
        Some((slices, _)) => scanned.index.slices[slices].iter().map(|slice| slice.batches).sum(),
        None => scanned.batches(),
    }
}

fn as_json(path: &Path, scanned: &Scanned, range: TimeRange) -> Map<String, Value> {
    let index = &scanned.index;
    let properties: Map<_, _> =
        index.properties.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
    let more = [
        ("packing", json!(scanned.source.packings())),
        ("unpacked_bytes", json!(scanned.source.bytes().len())),
        ("batches", json!({"total": scanned.batches(), "needed": batches_needed(scanned, range)})),
        ("properties", properties.into()),
        ("warnings", json!(index.warnings.sentences())),
    ];
    let mut object = identity(path, scanned, range);
    object.extend(more.map(|(key, value)| (key.into(), value)));
    object
}

fn print(path: &Path, scanned: &Scanned, range: TimeRange, output: &mut Output) -> io::Result<()> {
    let index = &scanned.index;
    let dates = |range: TimeRange| {
        Some(format!("{} to {}", when::date_time(index, range.start)?, when::date_time(index, range.end)?))
    };
    let mut rows = vec![
        ("file", file_name(path)),
        ("format", index.title.clone()),
        ("size", size(scanned)),
        (
            "duration",
            format!("{} ({} ns)", text::duration(index.duration), text::count(index.duration as u64)),
        ),
    ];
    rows.extend(dates(scanned.extent()).map(|dates| ("recorded", dates)));
    rows.push(("batches", text::count(scanned.batches())));
    rows.extend(index.properties.iter().map(|(name, value)| (name.as_str(), value.clone())));
    if range != scanned.extent() {
        let (start, end) = (when::exact(range.start), when::exact(range.end));
        let needed = text::count(batches_needed(scanned, range));
        rows.push((
            "range",
            format!(
                "{start} to {end} ({}); its summary reads {needed} of the batches",
                text::duration(range.duration())
            ),
        ));
        rows.extend(dates(range).map(|dates| ("", dates)));
    }
    let width = rows.iter().map(|(name, _)| name.chars().count().min(24)).max().unwrap_or(0);
    for (name, value) in rows {
        output.paragraph(Text::styled(format!("{name:width$}  "), theme::DIM), value)?;
    }
    for sentence in index.warnings.sentences() {
        output.paragraph(Text::styled(format!("{:width$}  ", "warning"), theme::WARNING), sentence)?;
    }
    Ok(())
}
