//! What a summary holds, and the object of `summary --json`.

use std::path::Path;

use serde::{Serialize, Serializer};

use crate::analysis::findings::Finding;
use crate::analysis::snapshot::Snapshot;
use crate::engine::{EventCounts, RangeTotals, Trace};
use crate::formats::Metrics;
use crate::model::{Kind, TimeRange};
use crate::report::file::FileKeys;
use crate::report::threads::CrowdJson;

/// All that is printed about one file.
pub struct Summary<'a> {
    pub path: &'a Path,
    pub trace: Trace,
    pub range: TimeRange,
    pub totals: RangeTotals,
    /// Worst first.
    pub findings: Vec<Finding>,
    /// Of the range's end. `None` in a trace without states.
    pub snapshot: Option<Snapshot>,
}

#[derive(Serialize)]
struct SummaryJson<'a, Spans> {
    #[serde(flatten)]
    file: FileKeys,
    partial: bool,
    events: u64,
    event_counts: &'a EventCounts,
    batches: Batches,
    /// Left to `metrics` if the format counts its spans in a way of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    spans: Option<Spans>,
    #[serde(flatten)]
    metrics: Metrics,
    findings: &'a [Finding],
    crowds: Vec<CrowdJson>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Batches {
    total: u64,
    decoded: u64,
}

impl Serialize for Summary<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { path, trace, range, totals, findings, snapshot } = self;
        let named = totals.named(trace.symbols());
        let metrics = trace.inputs.metrics(&named);
        let json = SummaryJson {
            file: FileKeys::new(path, &trace.inputs, *range),
            partial: trace.is_partial(),
            events: totals.event_counts.values().sum(),
            event_counts: &totals.event_counts,
            batches: Batches { total: trace.inputs.batches(), decoded: trace.batches_decoded() },
            spans: metrics.get("spans").is_none().then(|| named.by_name(&[Kind::Span, Kind::Annotation])),
            metrics,
            findings,
            crowds: snapshot.iter().flat_map(|snapshot| CrowdJson::standing(trace, snapshot)).collect(),
            warnings: trace.warnings.sentences(),
        };
        json.serialize(serializer)
    }
}
