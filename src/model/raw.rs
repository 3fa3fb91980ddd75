//! Events as the file has them, before any pairing.

use std::borrow::Cow;
use std::fmt;

use super::{Nanos, Track};

/// A small number that a format gives each of its types of event, for counting them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EventType(pub u32);

/// The value of an argument.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Value<'a> {
    Signed(i64),
    Unsigned(u64),
    Text(Cow<'a, str>),
    /// Any other value, such as a float, a list or an object.
    Json(serde_json::Value),
}

impl Value<'_> {
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Value::Signed(number) => Value::Signed(number),
            Value::Unsigned(number) => Value::Unsigned(number),
            Value::Text(text) => Value::Text(text.into_owned().into()),
            Value::Json(json) => Value::Json(json),
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Signed(number) => number.fmt(f),
            Value::Unsigned(number) => number.fmt(f),
            Value::Text(text) => text.fmt(f),
            Value::Json(json) => json.fmt(f),
        }
    }
}

/// A named argument.
pub type Field<'a> = (Cow<'a, str>, Value<'a>);

/// One event of a file, with its fields.
#[derive(Clone, Copy, Debug)]
pub struct RawEvent<'a> {
    /// Where it lies in the file or, in a file of compressed chunks, where its chunk lies.
    pub offset: u64,
    /// Its size after decompression.
    pub bytes: u64,
    /// `None` for tables and metadata, and where a stream has not yet said how fast its clock runs.
    pub time: Option<Nanos>,
    /// The goroutine or thread that it happened on, or [`Track::NONE`].
    pub track: Track,
    pub name: &'a str,
    pub fields: &'a [Field<'a>],
}
