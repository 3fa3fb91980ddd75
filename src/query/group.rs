//! Which row of a table a span belongs to, when the user chose what to group by.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use super::field::{self, Field};
use super::syntax::Query;
use crate::engine::Trace;
use crate::model::{Kind, Label, NO_CPU, Span, StackId, Track};

const SEPARATOR: &str = " · ";
/// The value of a field that the span does not have.
const MISSING: &str = "(none)";

/// See [`Grouping::key`].
pub type GroupKey = (Kind, Label, Track, StackId, u16);

/// The fields whose values make a row. The default is none, which leaves a table its own rows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grouping(pub Vec<Field>);

/// Fields with commas between them.
impl FromStr for Grouping {
    type Err = Infallible;

    fn from_str(typed: &str) -> Result<Self, Infallible> {
        let words =
            typed.split(',').map(|word| word.trim().trim_matches('"')).filter(|word| !word.is_empty());
        Ok(Self(words.map(Field::new).collect()))
    }
}

impl fmt::Display for Grouping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Field::to_string).collect::<Vec<_>>().join(","))
    }
}

impl Grouping {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The span's values, joined by ` · `.
    pub fn row_name(&self, trace: &Trace, span: &Span) -> String {
        let values = self.values(trace, span).into_iter().map(|value| value.unwrap_or(MISSING.into()));
        values.collect::<Vec<_>>().join(SEPARATOR)
    }

    /// The filter that keeps the spans of this span's row.
    pub fn row_query(&self, trace: &Trace, span: &Span) -> Query {
        let term = |(field, value): (&Field, Option<String>)| match value {
            Some(value) => Query::field_is(field.clone(), &value),
            None => Query::field_is(field.clone(), "*").negated(),
        };
        let terms = self.0.iter().zip(self.values(trace, span)).map(term);
        terms.fold(Query::default(), |all, term| all.and(&term))
    }

    /// The parts of a span that decide its row, so that a row's name need be worked out only once.
    /// `None` if the row depends on arguments.
    #[inline]
    pub fn key(&self, span: &Span) -> Option<GroupKey> {
        let mut key = (span.kind, Label::NONE, Track::NONE, StackId::NONE, NO_CPU);
        for field in &self.0 {
            match field {
                Field::Name | Field::Kind => key.1 = span.label,
                Field::Thread | Field::Group | Field::Input => key.2 = span.thread(),
                Field::Frame => key.3 = span.stack,
                Field::Cpu => key.4 = span.cpu,
                Field::Argument(_) => return None,
            }
        }
        Some(key)
    }

    /// The span's value for each field, where it has one.
    pub fn values(&self, trace: &Trace, span: &Span) -> Vec<Option<String>> {
        let symbols = trace.symbols();
        let text = |label: Label| (!label.is_none()).then(|| symbols.text(label).to_string());
        let noun = || trace.meta().vocabulary.noun(span.kind).to_string();
        let value = |field: &Field| match field {
            Field::Name => text(trace.numbered_names().common(span.label)).or_else(|| Some(noun())),
            Field::Kind => Some(noun()),
            Field::Thread => Some(trace.track_name(span.thread()).to_string()),
            Field::Group => text(trace.tracks.facts(span.thread()).group),
            Field::Cpu => (span.cpu != NO_CPU).then(|| span.cpu.to_string()),
            Field::Frame => {
                let frame =
                    trace.user_frame(span.stack).or_else(|| symbols.frames(span.stack).first().copied());
                text(frame?.function)
            }
            Field::Input => Some(trace.inputs.file_name(span.track.input()).into()),
            Field::Argument(key) => field::argument(&trace.inputs, span, key),
        };
        self.0.iter().map(value).collect()
    }
}
