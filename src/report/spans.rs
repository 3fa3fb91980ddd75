//! Spans one by one, as text, as lines of JSON or as CSV.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Map, Value};

use super::json::stack_text;
use super::output::Output;
use super::table::{Align, Table};
use super::text::Text;
use super::{csv, theme};
use crate::analysis::words;
use crate::engine::Trace;
use crate::model::{Error, Nanos, Result, Span, text};
use crate::query;
use crate::query::when;

/// Text is lined up this many rows at a time, so that a long list need not be held.
const ROWS_PER_TABLE: u64 = 1000;

/// The form of the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Records {
    Text,
    Json,
    Csv,
}

/// One line of `spans --json`.
#[derive(Default, Serialize)]
struct Instance<'a> {
    kind: &'static str,
    name: String,
    thread: String,
    group: String,
    input: &'a str,
    from_ns: Nanos,
    to_ns: Nanos,
    unfinished: bool,
    stack: Vec<String>,
    args: Map<String, Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
}

impl<'a> Instance<'a> {
    fn new(trace: &'a Trace, span: &Span) -> Self {
        Self {
            kind: span.kind.name(),
            name: words::reason(trace, span),
            thread: words::who(trace, span.thread()),
            group: trace.symbols().text(trace.tracks.facts(span.thread()).group).to_string(),
            input: trace.inputs.file_name(span.track.input()),
            from_ns: span.start,
            to_ns: span.end,
            unfinished: span.is_unfinished(),
            stack: stack_text(trace, span.stack),
            args: arguments_object(trace, span),
            partial: trace.is_partial(),
        }
    }
}

/// A span's arguments as a JSON object.
pub fn arguments_object(trace: &Trace, span: &Span) -> Map<String, Value> {
    trace.arguments(span).into_iter().map(|(key, value)| (key.into(), serde_json::json!(value))).collect()
}

/// Prints spans as they are given to it.
pub struct Writer<'a> {
    trace: &'a Trace,
    records: Records,
    out: &'a mut Output,
    table: Table,
    written: u64,
}

impl<'a> Writer<'a> {
    pub fn new(trace: &'a Trace, records: Records, out: &'a mut Output) -> Self {
        Self { trace, records, out, table: Self::table(), written: 0 }
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    pub fn span(&mut self, span: &Span) -> Result<()> {
        self.write(span).map_err(Error::io("cannot print the spans"))
    }

    /// `count` is how many there are, printed or not.
    pub fn finish(self, count: u64) -> io::Result<()> {
        match self.records {
            Records::Csv if count == 0 => self.out.write_all(&csv::headings(&Instance::default())?),
            Records::Text if count == 0 => self.out.line("No span matches."),
            Records::Text => {
                self.out.table(self.table)?;
                let note =
                    format!("{} of {}; -n 0 lists them all", text::count(self.written), text::count(count));
                if self.written < count { self.out.line(Text::styled(note, theme::DIM)) } else { Ok(()) }
            }
            Records::Json | Records::Csv => Ok(()),
        }
    }

    fn write(&mut self, span: &Span) -> io::Result<()> {
        match self.records {
            Records::Json => self.out.json(&Instance::new(self.trace, span))?,
            Records::Csv => {
                let instance = Instance::new(self.trace, span);
                if self.written == 0 {
                    self.out.write_all(&csv::headings(&instance)?)?;
                }
                self.out.write_all(&csv::row(&instance)?)?;
            }
            Records::Text => {
                if self.written > 0 && self.written.is_multiple_of(ROWS_PER_TABLE) {
                    self.out.table(std::mem::replace(&mut self.table, Self::table()))?;
                }
                self.table.row(self.cells(span));
            }
        }
        self.written += 1;
        Ok(())
    }

    fn table() -> Table {
        Table::new([
            ("start", Align::Right),
            ("length", Align::Right),
            ("thread", Align::Left),
            ("name", Align::Left),
        ])
    }

    fn cells(&self, span: &Span) -> [Text; 4] {
        let trace = self.trace;
        let length = if span.kind.is_moment() { String::new() } else { words::length_text(span) };
        let place = trace.user_frame(span.stack).map(|frame| trace.symbols().frame_text(frame));
        let details = format!(
            "  {}",
            format!("{}  {}", place.unwrap_or_default(), query::arguments_text(trace, span)).trim()
        );
        let name = Text::from(words::reason(trace, span)).and(details.trim_end(), theme::DIM);
        [when::moment(span.start).into(), length.into(), words::who(trace, span.thread()).into(), name]
    }
}
