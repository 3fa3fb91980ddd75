//! One thing that stands out in a trace.

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::model::{Nanos, Span, StackId, TimeRange, Track};
use crate::query::when;

/// The greater is the worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Low,
    Medium,
    High,
}

impl Severity {
    pub const ALL: [Severity; 3] = [Severity::Low, Severity::Medium, Severity::High];

    pub fn name(self) -> &'static str {
        match self {
            Severity::Low => "low",
            Severity::Medium => "medium",
            Severity::High => "high",
        }
    }
}

/// What sort of trouble it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FindingKind {
    Lost,
    Interrupts,
    Pause,
    Gc,
    Lock,
    Channel,
    Cpu,
    Syscall,
    Disk,
    Leak,
    Hog,
    Network,
    Latency,
    Jank,
    Slow,
    Hole,
}

/// One thing that stands out. Its text has been through [`printable`](crate::model::text::printable).
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub kind: FindingKind,
    pub severity: Severity,
    /// One sentence with the figures.
    pub title: String,
    pub range: TimeRange,
    /// The code to look at: one function, then its file and line where they are known.
    pub culprit: Option<String>,
    /// The same without the function's import path, to fit a line of text.
    pub short_culprit: Option<String>,
    /// Further sentences: what is usual, who waited for whom, what else it led to.
    pub details: Vec<String>,
    /// The stack that the culprit was taken from.
    pub stack: StackId,
    /// The lanes to bring into view, the most telling first.
    pub tracks: Vec<Track>,
    /// The span to select.
    pub span: Option<Span>,
    /// For how long work was held up, summed over threads. It ranks findings of one severity.
    pub harm: Nanos,
}

impl Finding {
    /// Its range to three figures of its length, in a form that `--from` and `--to` take.
    pub fn when(&self) -> String {
        let TimeRange { start, end } = self.range;
        let step = Nanos::pow(10, self.range.duration().max(1).ilog10().saturating_sub(2));
        format!("{} to {}", when::exact(start / step * step), when::exact((end + step - 1) / step * step))
    }
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("Finding", 7)?;
        object.serialize_field("kind", &self.kind)?;
        object.serialize_field("severity", &self.severity)?;
        object.serialize_field("title", &self.title)?;
        object.serialize_field("from_ns", &self.range.start)?;
        object.serialize_field("to_ns", &self.range.end)?;
        object.serialize_field("culprit", &self.culprit)?;
        object.serialize_field("details", &self.details)?;
        object.end()
    }
}
