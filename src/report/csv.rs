//! A struct as a line of CSV, with the same keys as its JSON.

use std::io;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::model::text;

pub fn headings(record: &impl Serialize) -> io::Result<Vec<u8>> {
    line(cells(record)?.into_iter().map(|(key, _)| key))
}

/// A list or an object is written as JSON.
pub fn row(record: &impl Serialize) -> io::Result<Vec<u8>> {
    line(cells(record)?.into_values().map(|value| match value {
        Value::String(text) => escape_formulas(&text),
        Value::Array(_) | Value::Object(_) => escape_formulas(&value.to_string()),
        Value::Null => String::new(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
    }))
}

fn cells(record: &impl Serialize) -> io::Result<Map<String, Value>> {
    Ok(serde_json::from_value(serde_json::to_value(record)?)?)
}

fn line(cells: impl Iterator<Item = String>) -> io::Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
    writer.write_record(cells)?;
    writer.into_inner().map_err(|error| error.into_error())
}

/// Text that no spreadsheet takes for a formula. An apostrophe goes before a sign at the start,
/// and also after a semicolon, at which some locales split cells.
fn escape_formulas(text: &str) -> String {
    let (mut safe, mut may_start) = (String::new(), true);
    for character in text::printable(text).chars() {
        if may_start && "=+-@＝＋－＠".contains(character) {
            safe.push('\'');
        }
        may_start = character == ';' || (may_start && (character.is_whitespace() || character == '"'));
        safe.push(character);
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_starts_a_formula() {
        let cells = ["=1+1", " @x", "\t=1", "-2", "＝1", "a;=1", "a;\"+1", "a-b"].map(escape_formulas);
        assert_eq!(cells, ["'=1+1", " '@x", r"\t=1", "'-2", "'＝1", "a;'=1", "a;\"'+1", "a-b"]);
    }
}
