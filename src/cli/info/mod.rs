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
use crate::engine::Inputs;
use crate::model::{TimeRange, text};
use crate::report::theme;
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
    let inputs = context.scan(&arguments.file)?;
    let range = context.range(&arguments.file, &inputs)?;
    let mut output = context.output();
    if arguments.contents.is_wanted() {
        let listing = Listing { path: &arguments.file, inputs: &inputs, range, json: arguments.json };
        arguments.contents.print(&listing, context, &mut output)?;
    } else if arguments.json {
        output.json(&as_json(&arguments.file, &inputs, range))?;
    } else {
        print(&arguments.file, &inputs, range, &mut output)?;
    }
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// How many batches `--quick` decodes for `range`.
fn batches_needed(inputs: &Inputs, range: TimeRange) -> u64 {
    match inputs.generations().and_then(|generations| generations.slices_covering(range)) {
        Some((slices, _)) => inputs.meta.slices[slices].iter().map(|slice| slice.batches).sum(),
        None => inputs.batches(),
    }
}

fn as_json(path: &Path, inputs: &Inputs, range: TimeRange) -> Map<String, Value> {
    let meta = &inputs.meta;
    let properties: Map<_, _> =
        meta.properties.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
    let more = [
        ("packing", json!(inputs.source.packings())),
        ("unpacked_bytes", json!(inputs.source.bytes().len())),
        ("batches", json!({"total": inputs.batches(), "needed": batches_needed(inputs, range)})),
        ("properties", properties.into()),
        ("warnings", json!(meta.warnings.sentences())),
    ];
    let mut object = identity::keys(path, inputs, range);
    object.extend(more.map(|(key, value)| (key.into(), value)));
    object
}

fn print(path: &Path, inputs: &Inputs, range: TimeRange, output: &mut Output) -> io::Result<()> {
    let meta = &inputs.meta;
    let dates = |range: TimeRange| {
        Some(format!("{} to {}", when::date_time(meta, range.start)?, when::date_time(meta, range.end)?))
    };
    let mut rows = vec![
        ("file", file_name(path)),
        ("format", meta.title.clone()),
        ("size", identity::size(inputs)),
        ("duration", format!("{} ({} ns)", text::duration(meta.duration), text::count(meta.duration as u64))),
    ];
    rows.extend(dates(inputs.extent()).map(|dates| ("recorded", dates)));
    rows.push(("batches", text::count(inputs.batches())));
    rows.extend(meta.properties.iter().map(|(name, value)| (name.as_str(), value.clone())));
    if range != inputs.extent() {
        let (start, end) = (when::exact(range.start), when::exact(range.end));
        let needed = text::count(batches_needed(inputs, range));
        rows.push((
            "range",
            format!(
                "{start} to {end} ({}); --quick reads {needed} of the batches",
                text::duration(range.duration())
            ),
        ));
        rows.extend(dates(range).map(|dates| ("", dates)));
    }
    let width = rows.iter().map(|(name, _)| name.chars().count().min(24)).max().unwrap_or(0);
    for (name, value) in rows {
        output.paragraph(Text::styled(format!("{name:width$}  "), theme::DIM), value)?;
    }
    for sentence in meta.warnings.sentences() {
        output.paragraph(Text::styled(format!("{:width$}  ", "warning"), theme::WARNING), sentence)?;
    }
    Ok(())
}
