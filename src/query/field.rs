//! The fields that spans are filtered and grouped by.

use std::fmt;

use crate::engine::{Inputs, Trace};
use crate::model::{self, Span, Value};

/// Something that a span may have a value for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Field {
    Name,
    Kind,
    Thread,
    /// The thread's process or entry function.
    Group,
    Cpu,
    /// Any frame of the stack.
    Frame,
    /// The file.
    Input,
    /// By its key, which has dots if it is nested. `category` is one too.
    Argument(String),
}

impl Field {
    /// The words that name a field in every trace.
    pub const WORDS: [&str; 8] = ["name", "kind", "thread", "group", "cpu", "frame", "category", "input"];

    pub fn new(word: &str) -> Self {
        match word {
            "name" => Self::Name,
            "kind" => Self::Kind,
            "thread" => Self::Thread,
            "group" => Self::Group,
            "cpu" => Self::Cpu,
            "frame" => Self::Frame,
            "input" => Self::Input,
            key => Self::Argument(key.strip_prefix("arg.").unwrap_or(key).into()),
        }
    }
}

/// As it is typed, without quotes.
impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Name => "name",
            Self::Kind => "kind",
            Self::Thread => "thread",
            Self::Group => "group",
            Self::Cpu => "cpu",
            Self::Frame => "frame",
            Self::Input => "input",
            Self::Argument(key) if Self::new(key) != *self => return write!(f, "arg.{key}"),
            Self::Argument(key) => key,
        })
    }
}

/// The text of a span's argument with this key.
pub fn argument(inputs: &Inputs, span: &Span, key: &str) -> Option<String> {
    find_argument(&inputs.arguments_on_path(span, key), key)
}

/// A key may have dots of its own, so each is tried as a whole before it is taken for a path.
pub fn find_argument(arguments: &[model::Field], key: &str) -> Option<String> {
    arguments.iter().find_map(|(name, value)| match (key.strip_prefix(&**name)?, value) {
        ("", value) => Some(value.to_string()),
        (path, Value::Json(json)) => member(json, path.strip_prefix('.')?),
        _ => None,
    })
}

fn member(json: &serde_json::Value, path: &str) -> Option<String> {
    let get = |key: &str| json.get(key).or_else(|| json.get(key.parse::<usize>().ok()?));
    match get(path) {
        Some(value) => Some(value.as_str().map_or_else(|| value.to_string(), Into::into)),
        None => path.split_once('.').and_then(|(key, rest)| member(get(key)?, rest)),
    }
}

/// A span's message and arguments on one line.
pub fn arguments_text(trace: &Trace, span: &Span) -> String {
    line_of(&trace.arguments(span))
}

pub fn line_of(arguments: &[model::Field]) -> String {
    let (message, others): (Vec<_>, Vec<_>) = arguments.iter().partition(|(name, _)| name == "message");
    let message = message.into_iter().map(|(_, value)| value.to_string());
    message
        .chain(others.into_iter().map(|(name, value)| format!("{name}={value}")))
        .collect::<Vec<_>>()
        .join("  ")
}
