//! Which file a report is about.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::analysis::when;
use crate::engine::Scanned;
use crate::model::{TimeRange, text};

/// The keys that the JSON of each report on a file begins with.
pub fn keys(path: &Path, scanned: &Scanned, range: TimeRange) -> Map<String, Value> {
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
