//! The open spans of one thread, and which of them an end event closes.
//!
//! An end that names a span closes the latest open span of that name. The spans that began inside
//! that one are then *overtaken*. Their own ends may still come: a file may list ends that tie in
//! any order, and of two spans that begin together either may be the outer one. An overtaken span
//! whose end never comes is unfinished, and stops where it was overtaken.

use std::collections::VecDeque;

use crate::formats::sink::rules;
use crate::model::{Label, Nanos, Span, Warnings};

/// How many open spans an end event is compared with, so that unmatched ends on a deep stack take linear
/// time.
const MAX_SEARCH_DEPTH: usize = 1024;
/// How many earlier overtaken spans are kept when more are added. The oldest are ended as unfinished.
const MAX_OVERTAKEN: usize = 256;

struct Open {
    span: Span,
    /// Counts up in the order of the begin events.
    sequence: u64,
}

/// A span that was still open when the span around it ended.
struct Overtaken {
    open: Open,
    /// The end of the span that it began in.
    time: Nanos,
    /// It began just as that span began or ended, so it need not lie inside it.
    is_tied: bool,
}

impl Overtaken {
    /// Whether the spans still nest if this one ends at `end`.
    fn nests(&self, end: Nanos) -> bool {
        self.is_tied || self.time == end
    }

    fn truncate(self, warnings: &mut Warnings) -> Span {
        warnings.note("a span had not ended when the one around it did, and is shown as unfinished");
        rules::truncate(self.open.span, self.time)
    }
}

/// What [`CallStack::end`] found.
pub enum Ended {
    /// The span that the event closes, as it was opened.
    Span(Span),
    /// Spans are open, but none of that name.
    Stray,
    NothingOpen,
}

/// The open spans of one track.
#[derive(Default)]
pub struct CallStack {
    /// Outermost first.
    open: Vec<Open>,
    overtaken: VecDeque<Overtaken>,
    /// How many spans have begun so far.
    begun: u64,
}

impl CallStack {
    pub fn len(&self) -> usize {
        self.open.len() + self.overtaken.len()
    }

    pub fn begin(&mut self, span: Span) {
        self.begun += 1;
        self.open.push(Open { span, sequence: self.begun });
    }

    /// Takes the span that an end event closes. `name` is [`Label::NONE`] if the event has none.
    /// Overtaken spans that have waited too long go to `emit`.
    pub fn end(
        &mut self,
        name: Label,
        time: Nanos,
        warnings: &mut Warnings,
        mut emit: impl FnMut(Span),
    ) -> Ended {
        let is_named = |open: &Open| rules::names_match(open.span.label, name);
        let depth = (0..self.open.len()).rev().take(MAX_SEARCH_DEPTH).find(|&at| is_named(&self.open[at]));
        let is_better = |it: &Overtaken| match depth {
            Some(depth) => it.nests(time) && it.open.sequence > self.open[depth].sequence,
            None => true,
        };
        let position = self.overtaken.iter().rposition(|it| is_named(&it.open) && is_better(it));
        if let Some(overtaken) = position.and_then(|position| self.overtaken.remove(position)) {
            if !overtaken.nests(time) {
                warnings.note("a span ended after the one that it began in, so the two overlap");
            }
            return Ended::Span(overtaken.open.span);
        }
        let Some(depth) = depth else {
            return if self.open.is_empty() { Ended::NothingOpen } else { Ended::Stray };
        };
        let ended = self.open.remove(depth).span;
        if depth < self.open.len() {
            let excess = self.overtaken.len().saturating_sub(MAX_OVERTAKEN);
            self.overtaken.drain(..excess).for_each(|oldest| emit(oldest.truncate(warnings)));
            self.overtaken.extend(self.open.drain(depth..).map(|open| {
                let is_tied = open.span.start == ended.start || open.span.start == time;
                Overtaken { open, time, is_tied }
            }));
        }
        Ended::Span(ended)
    }

    /// Ends every span as unfinished, innermost first. Those that are still open stop at `time`.
    pub fn truncate(self, time: Nanos, warnings: &mut Warnings) -> impl Iterator<Item = Span> {
        let overtaken = self.overtaken.into_iter().rev().map(|it| it.truncate(warnings));
        overtaken.chain(self.open.into_iter().rev().map(move |open| rules::truncate(open.span, time)))
    }
}
