//! An explanation as lines of text, for the overlay and for `tracedive why`.

use super::lines::{Lines, Row, cut};
use super::{waits, work};
use crate::analysis::why::{Explanation, is_gap};
use crate::analysis::words;
use crate::engine::Trace;
use crate::formats::names;
use crate::model::{Kind, TrackClass, text};
use crate::query;
use crate::query::when;
use crate::report::theme;

/// Arguments that are longer than this are cut.
const MAX_ARGUMENT_CHARACTERS: usize = 110;

pub fn rows(trace: &Trace, explanation: &Explanation) -> Vec<Row> {
    let mut lines = Lines { trace, whole: explanation.span.duration(), rows: Vec::new() };
    subject(&mut lines, explanation);
    let subject_rows = lines.rows.len();
    waits::sections(&mut lines, explanation);
    work::sections(&mut lines, explanation);
    if lines.rows.len() == subject_rows {
        lines.heading(match is_gap(trace, &explanation.span) {
            true => "No link tells who launched the work that ended it",
            false => "The trace has nothing inside it, and no states or links for it",
        });
    }
    lines.rows
}

fn subject(lines: &mut Lines, Explanation { span, others, .. }: &Explanation) {
    let (trace, reason) = (lines.trace, words::title(lines.trace, span));
    // The trace has no record of a request from the requests table, and so none of its name.
    let is_recorded = others.count() + others.unfinished() > 0;
    let name = match span.kind {
        _ if is_gap(trace, span) => "gap".into(),
        Kind::Span if !is_recorded => match trace.user_frame(span.stack) {
            Some(frame) => format!("request in {}", names::brief(&trace.symbols().text(frame.function))),
            None => "request".into(),
        },
        Kind::Span | Kind::Task => format!("{} {reason}", trace.vocabulary(span.track).noun(span.kind)),
        _ => reason,
    };
    let thread = Some(span.thread()).filter(|thread| thread.is(TrackClass::Thread));
    let on = thread.map(|thread| format!(" on {}", lines.who(thread))).unwrap_or_default();
    let took = format!(" took {}", words::length_text(span));
    lines.row(Some(*span), [(name, theme::STRONG), (on, theme::PLAIN), (took, theme::STRONG)]);
    let mut about = format!("{} to {}", when::exact(span.start), when::exact(span.end));
    if others.count() > 1 {
        let (usual, longest) = (text::duration(others.quantile(0.5)), text::duration(others.max()));
        about += &format!(" · of {}: p50 {usual}, max {longest}", text::count(others.count()));
    }
    lines.row(None, [(about, theme::DIM)]);
    let arguments = if is_recorded { query::arguments_text(trace, span) } else { String::new() };
    if !arguments.is_empty() {
        lines.row(None, [(cut(arguments, MAX_ARGUMENT_CHARACTERS), theme::DIM)]);
    }
}
