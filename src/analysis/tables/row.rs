//! One line of a table.

use std::cmp::Ordering;
use std::sync::Arc;

use crate::analysis::sums::{Entry, Sums};
use crate::engine::Trace;
use crate::model::{Frame, Label, Nanos, Span, StackId, Stats};

/// Where the time of some threads went while they were not running. Unfinished states count too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StateTimes {
    pub threads: u64,
    pub runnable: Nanos,
    /// In the waits of the `waits` table.
    pub blocked: Nanos,
    pub syscall: Nanos,
    pub assist: Nanos,
}

impl StateTimes {
    pub(super) fn merge(&mut self, other: &Self) {
        self.threads += other.threads;
        self.runnable = self.runnable.saturating_add(other.runnable);
        self.blocked = self.blocked.saturating_add(other.blocked);
        self.syscall = self.syscall.saturating_add(other.syscall);
        self.assist = self.assist.saturating_add(other.assist);
    }
}

pub(super) enum Source {
    Summed(Entry),
    Own(Box<Stats>),
}

/// Text is as the trace had it. The figures are those of [`Stats`].
pub struct Row {
    pub name: Arc<str>,
    /// What narrows the name down: the threads that it is of, or the label of their spans.
    pub detail: Label,
    pub stack: StackId,
    /// How the spans relate to the stack, unless they are simply at it: `woken by`.
    pub relation: &'static str,
    pub count: u64,
    pub total: Nanos,
    /// Self time, unfinished spans included.
    pub own: Nanos,
    pub p50: Nanos,
    pub p99: Nanos,
    pub max: Nanos,
    pub unfinished: u64,
    pub unfinished_total: Nanos,
    pub worst_start: Nanos,
    pub states: Option<Box<StateTimes>>,
    source: Source,
}

impl Row {
    pub(super) fn new(name: Arc<str>, source: Source, sums: Option<&Sums>) -> Self {
        let stats = source.stats(sums);
        Self {
            name,
            detail: Label::NONE,
            relation: "",
            stack: StackId::NONE,
            count: stats.count(),
            total: stats.total(),
            own: 0,
            p50: stats.quantile(0.5),
            p99: stats.quantile(0.99),
            max: stats.max(),
            unfinished: stats.unfinished(),
            unfinished_total: stats.unfinished_total(),
            worst_start: worst(stats).map_or(0, |span| span.start),
            states: None,
            source,
        }
    }

    /// One row for all of `rows`, without a name.
    pub(super) fn merged<'a>(rows: impl Iterator<Item = &'a Self>, sums: Option<&Sums>) -> Self {
        let (mut stats, mut states) = (Box::<Stats>::default(), Box::<StateTimes>::default());
        let (mut total, mut own): (Nanos, Nanos) = (0, 0);
        for row in rows {
            stats.merge(row.stats(sums));
            states.merge(&row.states.as_deref().copied().unwrap_or_default());
            (total, own) = (total.saturating_add(row.total), own.saturating_add(row.own));
        }
        Self { total, own, states: Some(states), ..Self::new("".into(), Source::Own(stats), None) }
    }

    pub(super) fn stats<'a>(&'a self, sums: Option<&'a Sums>) -> &'a Stats {
        self.source.stats(sums)
    }

    /// Whose it is and where in the code: `main.reserveStock main.go:65`. May be empty.
    pub fn place(&self, trace: &Trace) -> String {
        let symbols = trace.symbols();
        self.place_with(trace, |frame| {
            match symbols.text(frame.function) == self.name && !frame.file.is_none() {
                true => symbols.file_and_line(frame),
                false => symbols.frame_text(frame),
            }
        })
    }

    /// The same without file and line, which change from one build to the next.
    pub fn lasting_place(&self, trace: &Trace) -> String {
        self.place_with(trace, |frame| trace.symbols().text(frame.function).to_string())
    }

    /// The frame that says most is the user's own, or else the outermost.
    fn place_with(&self, trace: &Trace, text: impl Fn(Frame) -> String) -> String {
        let frame =
            trace.user_frame(self.stack).or_else(|| trace.symbols().frames(self.stack).last().copied());
        let code = frame.map(|frame| format!("{} {}", self.relation, text(frame))).unwrap_or_default();
        format!("{} {}", trace.symbols().text(self.detail), code.trim()).trim().into()
    }

    /// `lowered` is in lower case.
    pub(super) fn mentions(&self, trace: &Trace, lowered: &str) -> bool {
        let (symbols, holds) = (trace.symbols(), |text: &str| text.to_lowercase().contains(lowered));
        holds(&self.name)
            || holds(&symbols.text(self.detail))
            || symbols.frames(self.stack).iter().any(|&frame| holds(&symbols.frame_text(frame)))
    }

    pub(super) fn compare_text(&self, other: &Self, trace: &Trace) -> Ordering {
        let symbols = trace.symbols();
        let frames = |row: &Self| {
            let text = |frame: &Frame| (symbols.text(frame.function), symbols.text(frame.file), frame.line);
            symbols.frames(row.stack).iter().map(text).collect::<Vec<_>>()
        };
        let figures = |row: &Self| (row.worst_start, row.total, row.count, row.unfinished_total);
        (self.name.cmp(&other.name))
            .then_with(|| symbols.text(self.detail).cmp(&symbols.text(other.detail)))
            .then_with(|| frames(self).cmp(&frames(other)))
            .then_with(|| figures(self).cmp(&figures(other)))
    }
}

impl Source {
    fn stats<'a>(&'a self, sums: Option<&'a Sums>) -> &'a Stats {
        match self {
            Self::Own(stats) => stats,
            Self::Summed(entry) => sums.and_then(|sums| sums.get(*entry)).expect("a row stays with its sums"),
        }
    }
}

/// The instance behind the maximum, or else the longest of the unfinished.
pub fn worst(stats: &Stats) -> Option<&Span> {
    stats.worst().iter().find(|span| !span.is_cut()).or(stats.worst().first())
}

/// Durations in equal steps of their logarithm.
#[derive(Clone, Debug, PartialEq)]
pub struct Spread {
    pub least: Nanos,
    pub greatest: Nanos,
    /// How many fall in each step. A bucket that covers several is shared out among them.
    pub steps: Vec<f64>,
}

impl Spread {
    /// `None` if no span finished.
    pub fn new(stats: &Stats, steps: usize) -> Option<Self> {
        let buckets = stats.buckets();
        let (least, greatest) = (buckets.first()?.least, buckets.last()?.greatest + 1);
        // Spans of nearly one length would otherwise fill the whole width.
        let least = least.min(greatest / 4);
        let mut spread = Self { least, greatest, steps: vec![0.0; steps.max(1)] };
        for bucket in buckets {
            let covered = spread.step_of(bucket.least)..=spread.step_of(bucket.greatest);
            let share = bucket.count as f64 / covered.clone().count() as f64;
            spread.steps[covered].iter_mut().for_each(|step| *step += share);
        }
        Some(spread)
    }

    pub fn step_of(&self, duration: Nanos) -> usize {
        let log = |duration: Nanos| (duration as f64).ln_1p();
        let share = (log(duration) - log(self.least)) / (log(self.greatest) - log(self.least));
        ((share * self.steps.len() as f64) as usize).min(self.steps.len() - 1)
    }
}
