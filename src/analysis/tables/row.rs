//! One line of a table.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use crate::analysis::profile::{ProfileKind, Weight};
use crate::analysis::words;
use crate::engine::Trace;
use crate::formats::names;
use crate::model::{Frame, Kind, Label, Nanos, Span, StackId, Stats, TimeRange, Track};
use crate::query::Needle;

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
    /// Whether [`add`](Self::add) has a use for spans of this kind.
    pub(super) fn counts(kind: Kind) -> bool {
        Self::default().sum_of(kind).is_some()
    }

    #[inline]
    pub(super) fn add(&mut self, span: &Span, range: TimeRange) {
        if let Some(sum) = self.sum_of(span.kind) {
            *sum = sum.saturating_add(span.range().intersection(range).duration());
        }
    }

    #[inline]
    fn sum_of(&mut self, kind: Kind) -> Option<&mut Nanos> {
        match kind {
            Kind::Runnable => Some(&mut self.runnable),
            Kind::Assist => Some(&mut self.assist),
            _ if ProfileKind::Syscall.weighs(kind) => Some(&mut self.syscall),
            _ if ProfileKind::OffCpu.weighs(kind) => Some(&mut self.blocked),
            _ => None,
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.threads += other.threads;
        self.runnable = self.runnable.saturating_add(other.runnable);
        self.blocked = self.blocked.saturating_add(other.blocked);
        self.syscall = self.syscall.saturating_add(other.syscall);
        self.assist = self.assist.saturating_add(other.assist);
    }
}

/// One row of a table. Its text is as the trace had it, and not yet printable.
pub struct Row<'a> {
    pub name: Arc<str>,
    /// What narrows the name down: the threads that it is of, or the label of their spans.
    pub detail: Label,
    pub stack: StackId,
    /// How the spans relate to the stack, unless they are simply at it: `woken by`.
    pub relation: &'static str,
    pub stats: Cow<'a, Stats>,
    /// The total of `stats`. The row of a thread or a group also counts its unfinished time.
    pub total: Nanos,
    /// Self time, unfinished spans included.
    pub own: Nanos,
    /// The unit of `total` and `own`, which is time except in a table of sampled functions.
    pub unit: Weight,
    pub states: StateTimes,
    /// In a snapshot, for how long the first of its threads has been there.
    pub oldest: Nanos,
    /// A remark on its worst instance, which is shown with its place.
    pub remark: Label,
}

impl<'a> Row<'a> {
    pub(super) fn new(name: Arc<str>, stats: Cow<'a, Stats>) -> Self {
        Self {
            name,
            detail: Label::NONE,
            stack: StackId::NONE,
            relation: "",
            total: stats.total(),
            stats,
            own: 0,
            unit: Weight::Nanoseconds,
            states: StateTimes::default(),
            oldest: 0,
            remark: Label::NONE,
        }
    }

    /// A thread's row, which also gives its group unless its name does.
    pub(super) fn of_thread(trace: &Trace, track: Track, stats: Cow<'a, Stats>) -> Self {
        let (name, group) = (trace.track_name(track).to_string(), trace.tracks.facts(track).group);
        let detail = if name.contains(&*trace.symbols().text(group)) { Label::NONE } else { group };
        Self { detail, ..Self::new(name.into(), stats) }
    }

    /// One row for all of `rows`, without a name.
    pub fn merged(rows: impl IntoIterator<Item = Self>) -> Row<'static> {
        let mut all = Row::new("".into(), Cow::default());
        for row in rows {
            all.stats.to_mut().merge(&row.stats);
            (all.unit, all.oldest) = (row.unit, all.oldest.max(row.oldest));
            all.states.merge(&row.states);
            (all.total, all.own) = (all.total.saturating_add(row.total), all.own.saturating_add(row.own));
        }
        all
    }

    pub(super) fn borrowed(&self) -> Row<'_> {
        Row { name: self.name.clone(), stats: Cow::Borrowed(&self.stats), ..*self }
    }

    /// The instance behind the maximum, or else the longest of the unfinished.
    pub fn worst(&self) -> Option<&Span> {
        let worst = self.stats.worst();
        worst.iter().find(|span| !span.is_unfinished()).or(worst.first())
    }

    /// Whose it is and where in the code: `main.reserveStock main.go:65`. May be empty.
    pub fn place(&self, trace: &Trace) -> String {
        format!("{}  {}", self.place_in_code(trace), trace.symbols().text(self.remark)).trim().into()
    }

    /// The same for a line of text, which may be cut short: without import paths, and with the remark first.
    pub fn short_place(&self, trace: &Trace) -> String {
        let symbols = trace.symbols();
        let function =
            symbols.text(words::place_frame(trace, self.stack).map_or(self.detail, |frame| frame.function));
        let place = self.place_in_code(trace).replacen(&*function, names::short(&function), 1);
        format!("{}  {place}", symbols.text(self.remark)).trim().into()
    }

    fn place_in_code(&self, trace: &Trace) -> String {
        let symbols = trace.symbols();
        self.place_with(trace, |frame| {
            match symbols.text(frame.function) == self.name && !frame.file.is_none() {
                true => symbols.file_and_line(frame),
                false => symbols.frame_text(frame),
            }
        })
    }

    /// The place without file and line, which change from one build to the next.
    pub fn lasting_place(&self, trace: &Trace) -> String {
        self.place_with(trace, |frame| trace.symbols().text(frame.function).to_string())
    }

    fn place_with(&self, trace: &Trace, text: impl Fn(Frame) -> String) -> String {
        let frame = words::place_frame(trace, self.stack);
        let code = frame.map(|frame| format!("{} {}", self.relation, text(frame))).unwrap_or_default();
        format!("{} {}", trace.symbols().text(self.detail), code.trim()).trim().into()
    }

    pub(super) fn mentions(&self, trace: &Trace, needle: &Needle) -> bool {
        let symbols = trace.symbols();
        needle.is_in(&self.name)
            || needle.is_in(&symbols.text(self.detail))
            || symbols.frames(self.stack).iter().any(|&frame| needle.is_in(&symbols.frame_text(frame)))
    }

    pub(super) fn compare_text(&self, other: &Self, trace: &Trace) -> Ordering {
        let symbols = trace.symbols();
        let frames = |row: &Self| {
            let text = |frame: &Frame| (symbols.text(frame.function), symbols.text(frame.file), frame.line);
            symbols.frames(row.stack).iter().map(text).collect::<Vec<_>>()
        };
        let figures = |row: &Self| {
            (row.worst().map(|span| span.start), row.total, row.stats.count(), row.stats.unfinished_total())
        };
        (self.name.cmp(&other.name))
            .then_with(|| symbols.text(self.detail).cmp(&symbols.text(other.detail)))
            .then_with(|| frames(self).cmp(&frames(other)))
            .then_with(|| figures(self).cmp(&figures(other)))
    }
}
