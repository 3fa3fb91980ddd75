//! `tracedive info`: what the scan alone can tell.

mod contents;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::{Map, Value, json};

use super::context::file_name;
use super::output::{Output, Text};
use super::{Context, identity};
use crate::analysis::when;
use crate::engine::Scanned;
use crate::model::{TimeRange, text};
use crate::tui::theme;
use contents::{Contents, Listing};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The trace
    #[arg(value_name = "FILE")]
    file: PathBuf,
    #[command(flatten)]
    contents: Contents,
    /// Print JSON: one line, or one for each string or stack
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    let scanned = context.scan(&arguments.file)?;
    let range = context.range(&arguments.file, &scanned)?;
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
    let mut object = identity::keys(path, scanned, range);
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
        ("size", identity::size(scanned)),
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
