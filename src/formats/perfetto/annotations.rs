//! The arguments that a program gave a track event.

use serde_json::Value as Json;

use super::index::Index;
use super::interned::{TableId, entry};
use crate::formats::protobuf::{self, Fields, pick, repeated};
use crate::model::{Field, Value};

const MAX_DEPTH: usize = 32;
/// Of all the arguments of one event. Interned texts could otherwise multiply without bound.
const MAX_BYTES: usize = 4 << 20;
/// What a value counts for beside its text.
const VALUE_BYTES: usize = 32;
const MAX_CATEGORIES: usize = 16;
const LEFT_OUT: &str = "...";

/// An event's categories, with commas between them.
pub fn categories(index: &Index, table: TableId, event: &[u8]) -> Vec<u8> {
    let ids = repeated(event, 3).flat_map(protobuf::Field::varints);
    let interned = ids.take(MAX_CATEGORIES).filter_map(|id| index.text(table, entry::CATEGORY, id));
    interned.chain(repeated(event, 22).map(|text| text.bytes)).collect::<Vec<_>>().join(&b',')
}

pub struct Annotations<'a> {
    index: &'a Index,
    table: TableId,
    bytes_left: usize,
}

impl<'a> Annotations<'a> {
    pub fn new(index: &'a Index, table: TableId) -> Self {
        Self { index, table, bytes_left: MAX_BYTES }
    }

    pub fn of(mut self, event: &[u8]) -> Vec<Field<'static>> {
        let field = |(name, value): (String, Json)| {
            let value = match value {
                Json::String(text) => Value::Text(text.into()),
                _ if let Some(number) = value.as_i64() => Value::Signed(number),
                _ if let Some(number) = value.as_u64() => Value::Unsigned(number),
                _ => Value::Json(value),
            };
            (name.into(), value)
        };
        self.members(event, 4, 0).into_iter().map(field).collect()
    }

    /// The annotations in field `number`, each with its name.
    fn members(&mut self, message: &[u8], number: u32, depth: usize) -> Vec<(String, Json)> {
        let member = |annotation: protobuf::Field| {
            self.bytes_left = self.bytes_left.checked_sub(VALUE_BYTES)?;
            let [name, id] = pick(annotation.bytes, [10, 1]);
            let interned = id.optional().and_then(|id| self.index.text(self.table, entry::ARGUMENT_NAME, id));
            Some((self.text(interned.unwrap_or(name.bytes)), self.value(annotation.bytes, depth)))
        };
        repeated(message, number).map_while(member).collect()
    }

    fn value(&mut self, annotation: &[u8], depth: usize) -> Json {
        let Some(field) = Fields(annotation).find(|field| !matches!(field.number, 1 | 10 | 13 | 16)) else {
            return Json::Null;
        };
        match field.number {
            _ if depth == MAX_DEPTH => LEFT_OUT.into(),
            2 => (field.value != 0).into(),
            3 => field.value.into(),
            4 => (field.value as i64).into(),
            5 => double(field.double()),
            6 => self.text(field.bytes).into(),
            7 => format!("{:#x}", field.value).into(),
            8 => self.nested_value(field.bytes, depth + 1),
            9 => {
                let text = self.text(field.bytes);
                serde_json::from_str(&text).unwrap_or(text.into())
            }
            11 => Json::Object(self.members(annotation, 11, depth + 1).into_iter().collect()),
            12 => self.members(annotation, 12, depth + 1).into_iter().map(|(_, element)| element).collect(),
            14 => format!("(a message of {} bytes)", field.bytes.len()).into(),
            17 => {
                let text = self.index.text(self.table, entry::ARGUMENT_TEXT, field.value);
                text.map_or(Json::Null, |text| self.text(text).into())
            }
            _ => Json::Null,
        }
    }

    /// The older form of a tree of values.
    fn nested_value(&mut self, message: &[u8], depth: usize) -> Json {
        const DICTIONARY: u64 = 1;
        const ARRAY: u64 = 2;
        let [sort, integer, real, boolean, text] = pick(message, [1, 5, 6, 7, 8]);
        let mut children = |number| -> Vec<Json> {
            let child = |child: protobuf::Field| {
                self.bytes_left = self.bytes_left.checked_sub(VALUE_BYTES)?;
                Some(self.nested_value(child.bytes, depth + 1))
            };
            repeated(message, number).map_while(child).collect()
        };
        match sort.value {
            _ if depth >= MAX_DEPTH => LEFT_OUT.into(),
            DICTIONARY => {
                let values = children(3);
                Json::Object(repeated(message, 2).map(|key| self.text(key.bytes)).zip(values).collect())
            }
            ARRAY => children(4).into(),
            _ if integer.is_present() => (integer.value as i64).into(),
            _ if real.is_present() => double(real.double()),
            _ if boolean.is_present() => (boolean.value != 0).into(),
            _ => self.text(text.bytes).into(),
        }
    }

    fn text(&mut self, bytes: &[u8]) -> String {
        let kept = &bytes[..bytes.len().min(self.bytes_left)];
        self.bytes_left -= kept.len();
        String::from_utf8_lossy(kept).into_owned() + if kept.len() < bytes.len() { LEFT_OUT } else { "" }
    }
}

/// JSON has no word for infinity.
pub fn double(number: f64) -> Json {
    if number.is_finite() { number.into() } else { number.to_string().into() }
}
