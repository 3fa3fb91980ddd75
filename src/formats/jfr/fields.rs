//! All the fields of an event, for `events` and for a span's arguments.

use serde_json::{Map, Value as Json};

use super::chunk::Header;
use super::constants::Constants;
use super::cursor::Cursor;
use super::schema::{Class, FieldType, Type};
use crate::model::{Field, Value};

/// Longer arrays are cut, since arrays of structs of arrays could otherwise be of any size.
const MAX_ELEMENTS: usize = 256;
const MAX_DEPTH: usize = 4;

/// A span and a raw event have these already.
const COMMON_FIELDS: [&str; 4] = ["startTime", "eventThread", "sampledThread", "stackTrace"];

/// Those that could be read. Constants are given by name, and lengths of time in nanoseconds.
pub fn of_event(
    class: &Class,
    mut cursor: Cursor,
    chunk: &Header,
    constants: Constants,
) -> Vec<Field<'static>> {
    let mut fields = Vec::new();
    for field in &class.fields {
        let Some(read) = constants.schema.read(field, &mut cursor) else { break };
        let value = match json(field, read, constants, 0) {
            _ if COMMON_FIELDS.contains(&&*field.name) => continue,
            Json::Null => continue,
            Json::Number(_) if field.is_ticks => Value::Signed(chunk.length(read)),
            Json::String(text) => Value::Text(text.into()),
            other => other.as_i64().map_or(Value::Json(other), Value::Signed),
        };
        let unit = if field.is_ticks { "_ns" } else { "" };
        fields.push((format!("{}{unit}", field.name).into(), value));
    }
    fields
}

/// `read` is from [`Schema::read`](super::schema::Schema::read).
fn json(field: &FieldType, read: u64, constants: Constants, depth: usize) -> Json {
    if !field.is_array {
        return single(field, read, constants, depth);
    }
    let element = FieldType { name: String::new(), is_array: false, ..*field };
    let mut cursor = Cursor { bytes: constants.file, at: read as usize };
    let count = cursor.count().unwrap_or(0).min(MAX_ELEMENTS);
    let elements = (0..count).map_while(|_| constants.schema.read(&element, &mut cursor));
    elements.map(|read| single(&element, read, constants, depth)).collect()
}

fn single(field: &FieldType, read: u64, constants: Constants, depth: usize) -> Json {
    match field.value {
        Type::Boolean => (read != 0).into(),
        Type::Byte => (read as i8).into(),
        // The least value stands for one that is not known, such as the timeout of a park without one.
        Type::Integer(64) if read as i64 == i64::MIN => Json::Null,
        Type::Integer(bits) => ((read << (64 - bits)) as i64 >> (64 - bits)).into(),
        Type::Char => char::from_u32(read as u32).map(String::from).into(),
        Type::Float | Type::Double => f64::from_bits(read).into(),
        Type::Constant(class) if constants.schema.classes[class].name == "java.lang.Thread" => {
            constants.thread(read).map(|thread| thread.name).into()
        }
        Type::String | Type::Constant(_) => constants.text(field, read).into(),
        Type::Struct(class) if depth < MAX_DEPTH => {
            let mut cursor = Cursor { bytes: constants.file, at: read as usize };
            let member = |member: &FieldType| {
                let read = constants.schema.read(member, &mut cursor)?;
                Some((member.name.clone(), json(member, read, constants, depth + 1)))
            };
            constants.schema.classes[class].fields.iter().map_while(member).collect::<Map<_, _>>().into()
        }
        Type::Struct(_) | Type::Unknown => Json::Null,
    }
}
