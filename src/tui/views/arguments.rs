//! A span's arguments in the order in which they are worth reading, since there is room for only a few.

use crate::engine::Trace;
use crate::model::{CompactSort, Field, Span, Value};
use crate::query;

/// The last words of keys whose values only tell one instance from another.
const ID_WORDS: [&str; 7] = ["id", "idx", "index", "number", "seq", "correlation", "uuid"];

/// Lists, such as a tensor's shape, come first and ids last. The rest keep the file's order.
pub fn of(trace: &Trace, span: &Span) -> Vec<Field<'static>> {
    let mut arguments = trace.arguments(span);
    arguments.compact_sort_by_key(|(key, value)| {
        (is_id(key), !matches!(value, Value::Json(json) if json.is_array()))
    });
    arguments
}

/// The same on one line, after the message if there is one.
pub fn line(trace: &Trace, span: &Span) -> String {
    query::line_of(&of(trace, span))
}

pub fn is_id(key: &str) -> bool {
    let last_word = key.rsplit([' ', '_', '.', '-']).next().unwrap_or(key);
    ID_WORDS.iter().any(|word| last_word.eq_ignore_ascii_case(word)) || key.ends_with("Id")
}
