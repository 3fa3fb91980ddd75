//! The object of `summary --json`.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;

use super::Summary;
use crate::cli::identity;
use crate::model::Kind;

impl Serialize for Summary<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { path, trace, range, figures, findings } = self;
        let named = figures.named(trace.symbols());
        let mut object = serializer.serialize_map(None)?;
        for (key, value) in identity::keys(path, &trace.inputs, *range) {
            object.serialize_entry(&key, &value)?;
        }
        object.serialize_entry("partial", &trace.is_partial())?;
        object.serialize_entry("events", &figures.event_counts.values().sum::<u64>())?;
        object.serialize_entry("event_counts", &figures.event_counts)?;
        let batches = json!({"total": trace.inputs.batches(), "decoded": trace.batches_decoded()});
        object.serialize_entry("batches", &batches)?;
        let of_format = trace.inputs.metrics(&named);
        if of_format.get("spans").is_none() {
            object.serialize_entry("spans", &named.by_name(Kind::Span))?;
        }
        for (key, value) in of_format.iter() {
            object.serialize_entry(key, value)?;
        }
        object.serialize_entry("findings", findings)?;
        object.serialize_entry("warnings", &trace.warnings.sentences())?;
        object.end()
    }
}
