//! What every report says about its file.

use std::path::Path;

use serde::Serialize;

use crate::analysis::when;
use crate::engine::{Inputs, Trace};
use crate::model::{Nanos, TimeRange, text};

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
}

impl FileKeys {
    pub fn new(path: &Path, inputs: &Inputs, range: TimeRange) -> Self {
        Self {
            file: path.to_string_lossy().into(),
            format: inputs.format(),
            version: inputs.meta.version.clone(),
            bytes: inputs.source.stored_bytes(),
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

/// `660 kB`, or `82.1 kB gzip, 660 kB unpacked`.
pub fn size(inputs: &Inputs) -> String {
    let (source, stored) = (&inputs.source, text::size(inputs.source.stored_bytes()));
    match source.packings() {
        [] => stored,
        packings => {
            format!("{stored} {}, {} unpacked", packings.join("+"), text::size(source.bytes().len() as u64))
        }
    }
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
