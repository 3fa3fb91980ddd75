//! A finding as a rule hands it in, before it is weighed against the others.

use rustc_hash::FxHashSet;

use super::culprit::Culprit;
use super::finding::{Finding, FindingKind, Severity};
use crate::analysis::words::counted;
use crate::engine::Trace;
use crate::model::text::{duration, printable};
use crate::model::{Flags, InputId, Nanos, Span, StackId, TimeRange, Track};

pub const MILLISECOND: Nanos = 1_000_000;
/// Shorter delays are never reported.
pub const NOTICEABLE: Nanos = 20 * MILLISECOND;
/// A delay that matters if it hits many threads, or keeps coming back.
pub const COSTLY: Nanos = 40 * MILLISECOND;
/// A delay that matters by itself.
pub const SEVERE: Nanos = 100 * MILLISECOND;
/// How many lanes a finding brings into view.
const MAX_TRACKS: usize = 12;

/// What a delay to every thread comes to.
pub fn severity_of(delay: Nanos) -> Severity {
    match delay {
        SEVERE.. => Severity::High,
        COSTLY.. => Severity::Medium,
        _ => Severity::Low,
    }
}

/// How near a finding is to the root of the trouble. The nearer may explain the further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// The process did not get to run, so whatever was in progress is innocent.
    Host,
    /// Some thread or resource held others up.
    Cause,
    /// A thread's own call was slow.
    Call,
    /// Threads pile up, as they also do behind any cause that lasts.
    Pile,
    /// Work was slow for a reason that this finding does not show.
    Symptom,
}

/// A finding's first line.
#[derive(Clone)]
pub enum Title {
    Text(String),
    /// Threads that were held up. Those at other places are added if the culprit is the same.
    Waiters(Waiters),
}

/// The parts of `64 requests waited up to 1.9 s behind backend.defrag`.
#[derive(Clone)]
pub struct Waiters {
    pub threads: FxHashSet<Track>,
    /// Whether there may be more in parts of the file that were not read.
    pub is_lower_bound: bool,
    /// `request`, `goroutine`.
    pub noun: &'static str,
    pub longest: Span,
    /// ` behind backend.defrag`.
    pub place: String,
}

#[derive(Clone)]
pub struct Draft {
    pub kind: FindingKind,
    pub severity: Severity,
    pub depth: Depth,
    pub title: Title,
    pub range: TimeRange,
    /// Each time that it happened, the worst first.
    pub episodes: Vec<TimeRange>,
    /// For how long work was held up, summed over threads.
    pub harm: Nanos,
    /// The longest that one thread was held up at a time.
    pub delay: Nanos,
    /// The longest delay in other findings that this is enough to account for.
    pub accounts_for: Nanos,
    pub culprit: Option<Culprit>,
    pub details: Vec<String>,
    pub tracks: Vec<Track>,
    pub span: Option<Span>,
    /// The input that it was found in, if that needs saying.
    pub input: Option<InputId>,
}

impl Draft {
    /// A cause that held up one thread for all of `range`, until the rule says otherwise.
    pub fn new(kind: FindingKind, severity: Severity, range: TimeRange, title: impl Into<Title>) -> Self {
        Self {
            kind,
            severity,
            depth: Depth::Cause,
            title: title.into(),
            range,
            episodes: vec![range],
            harm: range.duration(),
            delay: range.duration(),
            accounts_for: 2 * range.duration(),
            culprit: None,
            details: Vec::new(),
            tracks: Vec::new(),
            span: None,
            input: None,
        }
    }

    /// When it was worst.
    pub fn worst(&self) -> TimeRange {
        self.episodes[0]
    }

    /// Selects a span and shows its lane.
    pub fn show(&mut self, span: Span) {
        self.span = Some(span);
        self.tracks.push(span.track);
    }

    pub fn detail(&mut self, sentence: impl Into<String>) {
        self.details.push(sentence.into());
    }

    pub fn at_most(&mut self, severity: Severity) {
        self.severity = self.severity.min(severity);
    }

    pub fn finish(mut self, trace: &Trace) -> Finding {
        let safe = |text: String| printable(&text).into_owned();
        self.details.extend(self.input.map(|input| format!("This is in {}.", trace.inputs.name(input))));
        let mut seen = FxHashSet::default();
        self.tracks.retain(|&track| track != Track::NONE && seen.insert(track));
        self.tracks.truncate(MAX_TRACKS);
        Finding {
            kind: self.kind,
            severity: self.severity,
            title: safe(self.title.to_string()),
            range: self.range,
            culprit: self.culprit.map(|culprit| safe(culprit.full(trace))),
            short_culprit: self.culprit.map(|culprit| safe(culprit.short(trace))),
            details: self.details.into_iter().map(safe).collect(),
            stack: self.culprit.map_or(StackId::NONE, Culprit::stack),
            tracks: self.tracks,
            span: self.span,
            harm: self.harm,
        }
    }
}

impl From<String> for Title {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl std::fmt::Display for Title {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Waiters { threads, is_lower_bound, noun, longest, place } = match self {
            Title::Text(text) => return f.write_str(text),
            Title::Waiters(waiters) => waiters,
        };
        let at_least = if *is_lower_bound { "At least " } else { "" };
        let (who, time) = (counted(threads.len() as u64, noun), duration(longest.duration()));
        match (longest.flags.contains(Flags::MISSING_END), threads.len()) {
            (true, 1) => write!(f, "{at_least}{who} has been stuck for {time}{place}"),
            (true, _) => write!(f, "{at_least}{who} have been stuck for up to {time}{place}"),
            (false, 1) => write!(f, "{at_least}{who} waited {time}{place}"),
            (false, _) => write!(f, "{at_least}{who} waited up to {time}{place}"),
        }
    }
}
