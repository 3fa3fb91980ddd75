//! The report of `info`, as text and as JSON.

use std::io;
use std::path::Path;

use serde::Serialize;

use super::file::{self, FileKeys, file_name};
use super::output::Output;
use super::text::Text;
use super::theme;
use crate::engine::Inputs;
use crate::model::{TimeRange, text};
use crate::query::when;

#[derive(Serialize)]
struct InfoJson<'a> {
    #[serde(flatten)]
    file: FileKeys,
    packing: &'a [String],
    unpacked_bytes: usize,
    batches: Batches,
    properties: serde_json::Map<String, serde_json::Value>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Batches {
    total: u64,
    needed: u64,
}

/// How many batches `--quick` decodes for `range`.
fn batches_needed(inputs: &Inputs, range: TimeRange) -> u64 {
    match inputs.generations().and_then(|generations| generations.slices_covering(range)) {
        Some((slices, _)) => inputs.meta.slices[slices].iter().map(|slice| slice.batches).sum(),
        None => inputs.batches(),
    }
}

pub fn write_json(path: &Path, inputs: &Inputs, range: TimeRange, output: &mut Output) -> io::Result<()> {
    let properties = inputs.meta.properties.iter().map(|(name, value)| (name.clone(), value.as_str().into()));
    output.json(&InfoJson {
        file: FileKeys::new(path, inputs, range),
        packing: inputs.source().packings(),
        unpacked_bytes: inputs.source().bytes().len(),
        batches: Batches { total: inputs.batches(), needed: batches_needed(inputs, range) },
        properties: properties.collect(),
        warnings: inputs.meta.warnings.sentences(),
    })
}

pub fn write_text(path: &Path, inputs: &Inputs, range: TimeRange, output: &mut Output) -> io::Result<()> {
    let meta = &inputs.meta;
    let dates = |range: TimeRange| {
        Some(format!("{} to {}", when::date_time(meta, range.start)?, when::date_time(meta, range.end)?))
    };
    let mut rows = vec![
        ("file", file_name(path)),
        ("format", meta.title.clone()),
        ("size", file::size(inputs)),
        ("duration", format!("{} ({} ns)", text::duration(meta.duration), text::count(meta.duration as u64))),
    ];
    rows.extend(dates(inputs.extent()).map(|dates| ("recorded", dates)));
    rows.extend(file::placements(inputs).into_iter().map(|line| ("input", line)));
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
