//! One thing that stands out in a trace.

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::analysis::when;
use crate::model::{Nanos, Span, StackId, TimeRange, Track};

/// The greater is the worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Low,
    Medium,
    High,
}

pub(super) const MILLISECOND: Nanos = 1_000_000;
/// The least delay that is reported at all, as medium, and as high.
pub(super) const NOTICEABLE: Nanos = 20 * MILLISECOND;
pub(super) const COSTLY: Nanos = 40 * MILLISECOND;
pub(super) const SEVERE: Nanos = 100 * MILLISECOND;

impl Severity {
    pub const ALL: [Severity; 3] = [Severity::Low, Severity::Medium, Severity::High];

    /// What a delay of this length comes to at worst.
    pub(super) fn of_delay(delay: Nanos) -> Self {
        match delay {
            SEVERE.. => Severity::High,
            COSTLY.. => Severity::Medium,
            _ => Severity::Low,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Severity::Low => "low",
            Severity::Medium => "medium",
            Severity::High => "high",
        }
    }
}

/// What sort of trouble it is. Of two like findings that tell of the same trouble, the one whose
/// kind comes first here explains the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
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
    Slow,
    Hole,
}

/// Its text has been through [`printable`](crate::model::text::printable).
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub kind: FindingKind,
    pub severity: Severity,
    /// One sentence with the figures.
    pub title: String,
    pub range: TimeRange,
    /// The code to look at: one function, then its file and line where they are known.
    pub culprit: Option<String>,
    /// Further sentences: what is usual, who waited for whom, what else it led to.
    pub details: Vec<String>,
    /// The stack that the culprit was taken from.
    pub stack: StackId,
    /// The lanes to bring into view, the most telling first.
    pub tracks: Vec<Track>,
    /// The span to select.
    pub span: Option<Span>,
    /// About how long the trouble lasted. It ranks findings of one severity.
    pub cost: Nanos,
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

/// How a finding relates to others at the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    /// It names a reason of its own.
    Cause,
    /// It may well follow from something else.
    Effect,
    /// It goes on throughout, and so explains no single event.
    Background,
}

/// A finding before it is weighed against the others.
#[derive(Clone)]
pub(super) struct Draft {
    pub finding: Finding,
    pub standing: Standing,
    /// When it was worst, and the other times that it happened.
    pub worst: TimeRange,
    pub others: Vec<TimeRange>,
    /// The gravest trouble in other code that it is enough to account for.
    pub explains_up_to: Severity,
}

impl Draft {
    pub fn new(kind: FindingKind, severity: Severity, range: TimeRange, title: String) -> Self {
        let finding = Finding {
            kind,
            severity,
            title,
            range,
            culprit: None,
            details: Vec::new(),
            stack: StackId::NONE,
            tracks: Vec::new(),
            span: None,
            cost: range.duration(),
        };
        Self {
            finding,
            standing: Standing::Cause,
            worst: range,
            others: Vec::new(),
            explains_up_to: Severity::High,
        }
    }

    /// Selects a span and shows its lane.
    pub fn show(&mut self, span: Span) {
        self.finding.span = Some(span);
        self.finding.tracks.push(span.track);
    }

    pub fn detail(&mut self, sentence: String) {
        self.finding.details.push(sentence);
    }

    pub fn at_most(&mut self, severity: Severity) {
        self.finding.severity = self.finding.severity.min(severity);
    }

    /// What is true of the whole trace is its normal: never high, and ranked after passing trouble.
    pub fn make_background(&mut self) {
        self.at_most(Severity::Medium);
        self.finding.cost = 0;
        self.standing = Standing::Background;
    }
}
