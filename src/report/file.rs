//! What every report says about its file.

use std::path::Path;

use serde::Serialize;

use crate::analysis::words;
use crate::engine::{AlignedBy, Inputs, PlacedInput, Trace};
use crate::model::{Nanos, TimeRange, text};
use crate::query::when;

/// The keys that the JSON of each report on a file begins with.
#[derive(Serialize)]
pub struct FileKeys {
    file: String,
    format: &'static str,
    version: String,
    bytes: u64,
    start_time: Option<String>,
    duration_ns: Nanos,
    from_ns: Nanos,
    to_ns: Nanos,
    /// Only where there are several files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    inputs: Vec<InputKeys>,
}

#[derive(Serialize)]
struct InputKeys {
    file: String,
    format: &'static str,
    offset_ns: Nanos,
    aligned_by: AlignedBy,
}

impl FileKeys {
    pub fn new(path: &Path, inputs: &Inputs, range: TimeRange) -> Self {
        let keys = |placed: &PlacedInput| InputKeys {
            file: inputs.files[placed.file].name.clone(),
            format: placed.input.format,
            offset_ns: placed.placement.offset,
            aligned_by: placed.aligned_by,
        };
        let has_several_files = inputs.files.len() > 1;
        Self {
            inputs: inputs.list().iter().filter(|_| has_several_files).map(keys).collect(),
            file: if has_several_files {
                inputs.files[0].name.clone()
            } else {
                path.to_string_lossy().into()
            },
            format: inputs.format(),
            version: inputs.meta.version.clone(),
            bytes: inputs.source().stored_bytes(),
            start_time: when::date_time(&inputs.meta, 0),
            duration_ns: inputs.meta.duration,
            from_ns: range.start,
            to_ns: range.end,
        }
    }
}

/// What text and messages call an input.
pub fn file_name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// `660 kB`, `82.1 kB gzip, 660 kB unpacked`, or `1.20 MB in 7 files`.
pub fn size(inputs: &Inputs) -> String {
    if let files @ [_, _, ..] = &inputs.files[..] {
        let bytes = files.iter().map(|file| file.source.stored_bytes()).sum();
        return format!("{} in {} files", text::size(bytes), text::count(files.len() as u64));
    }
    let (source, stored) = (inputs.source(), text::size(inputs.source().stored_bytes()));
    match source.packings() {
        [] => stored,
        packings => {
            format!("{stored} {}, {} unpacked", packings.join("+"), text::size(source.bytes().len() as u64))
        }
    }
}

/// An input's format, where it lies in the trace and, among several files, why.
pub fn placement(inputs: &Inputs, placed: &PlacedInput) -> String {
    let (from, to) = (when::moment(placed.extent().start), when::moment(placed.extent().end));
    let why =
        if inputs.files.len() > 1 { format!(", {}", placed.aligned_by.describe()) } else { String::new() };
    format!("{}, {from} to {to}{why}", placed.input.meta.title)
}

/// A line for each input whose threads are joined to the kernel's.
pub fn joins(trace: &Trace) -> impl Iterator<Item = String> {
    trace.joins.inputs().iter().map(|&(runtime, kernel)| {
        let threads = words::counted(trace.joins.kernel_threads(runtime).count() as u64, "thread");
        format!(
            "{}: {threads} joined to the kernel's in {}",
            trace.inputs.name(runtime),
            trace.inputs.name(kernel)
        )
    })
}

/// A line for each of several files, on where it lies in the trace and why: the first few, then a count.
pub fn placements(inputs: &Inputs) -> Vec<String> {
    const MAX_LISTED: usize = 16;
    let line =
        |placed: &PlacedInput| format!("{}: {}", inputs.files[placed.file].name, placement(inputs, placed));
    let list = if inputs.files.len() > 1 { inputs.list() } else { &[] };
    let more = list
        .len()
        .checked_sub(MAX_LISTED + 1)
        .map(|more| format!("and {} more", text::count(more as u64 + 1)));
    list.iter().take(MAX_LISTED).map(line).chain(more).collect()
}

/// What the output has to say if `--quick` left a part of the file unread.
pub fn quick_caveat(trace: &Trace) -> Option<String> {
    let (read, all) = (text::count(trace.batches_decoded()), text::count(trace.inputs.batches()));
    trace.is_partial().then(|| {
        format!(
            "--quick read only the {read} of {all} batches around the range, so what began earlier is cut \
             or unseen. --whole reads everything."
        )
    })
}
