//! Which file a report is about.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::analysis::when;
use crate::engine::Inputs;
use crate::model::{TimeRange, text};

/// The keys that the JSON of each report on a file begins with.
pub fn keys(path: &Path, inputs: &Inputs, range: TimeRange) -> Map<String, Value> {
    let keys = [
        ("file", json!(path.to_string_lossy())),
        ("format", json!(inputs.format())),
        ("version", json!(inputs.meta.version)),
        ("bytes", json!(inputs.source.stored_bytes())),
        ("start_time", json!(when::date_time(&inputs.meta, 0))),
        ("duration_ns", json!(inputs.meta.duration)),
        ("from_ns", json!(range.start)),
        ("to_ns", json!(range.end)),
    ];
    keys.into_iter().map(|(key, value)| (key.into(), value)).collect()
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
