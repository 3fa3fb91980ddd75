//! Tables for programs: JSON and CSV, with the same keys.

use std::io;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::Chosen;
use crate::analysis::mmu::{Mmu, Window};
use crate::analysis::tables::{Cell, Column, Row};
use crate::cli::output::Output;
use crate::model::{Nanos, text};

/// The name and the place, which come before the figures.
const TEXT_FIELDS: usize = 2;

/// A key, and how to get its value.
type Field<'a> = (String, Box<dyn Fn(&Row) -> Value + 'a>);

fn fields<'a>(&Chosen { trace, table, .. }: &'a Chosen) -> Vec<Field<'a>> {
    fn field<'a>(key: impl Into<String>, value: impl Fn(&Row) -> Value + 'a) -> Field<'a> {
        (key.into(), Box::new(value))
    }
    let worst = |row: &Row| row.worst().copied();
    let figure = |&column: &Column| field(column.key(), move |row| json!(column.of(row).map(Cell::number)));
    let mut fields =
        vec![field("name", |row| json!(*row.name)), field("place", |row| json!(row.place(trace)))];
    fields.extend(table.columns.iter().map(figure));
    fields.extend([
        field("worst_to_ns", move |row| json!(worst(row).map(|span| span.end))),
        field("worst_thread", move |row| {
            json!(worst(row).map(|span| trace.track_name(span.track).to_string()))
        }),
        field("unfinished", |row| json!(row.stats.unfinished())),
    ]);
    fields
}

pub fn write_json(out: &mut Output, head: Map<String, Value>, chosen: &Chosen) -> io::Result<()> {
    #[derive(Serialize)]
    struct Whole<'a> {
        #[serde(flatten)]
        head: Map<String, Value>,
        matching_rows: usize,
        all: Map<String, Value>,
        #[serde(serialize_with = "one_by_one")]
        rows: &'a Chosen<'a>,
    }
    let all = fields(chosen)
        .into_iter()
        .skip(TEXT_FIELDS)
        .map(|(key, value)| (key, value(&chosen.matching.all)))
        .collect();
    out.json(&Whole { head, matching_rows: chosen.matching.numbers.len(), all, rows: chosen })
}

fn one_by_one<S: Serializer>(chosen: &Chosen, serializer: S) -> Result<S::Ok, S::Error> {
    let (fields, symbols) = (fields(chosen), chosen.trace.symbols());
    serializer.collect_seq(chosen.rows().map(|row| {
        let mut record: Map<_, _> = fields.iter().map(|(key, value)| (key.clone(), value(&row))).collect();
        let frames = symbols.frames(row.stack);
        record.insert("stack".into(), frames.iter().map(|&frame| symbols.frame_text(frame)).collect());
        record
    }))
}

pub fn write_csv(out: &mut Output, chosen: &Chosen) -> io::Result<()> {
    let (fields, mut csv) = (fields(chosen), csv::Writer::from_writer(out));
    csv.write_record(fields.iter().map(|(key, _)| key))?;
    for row in chosen.rows() {
        csv.write_record(fields.iter().map(|(_, value)| match value(&row) {
            Value::String(text) => inert(&text),
            Value::Null => String::new(),
            number => number.to_string(),
        }))?;
    }
    csv.flush()
}

/// Text that no spreadsheet takes for a formula. An apostrophe goes before a sign at the start,
/// and also after a semicolon, at which some locales split cells.
fn inert(text: &str) -> String {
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

#[derive(Serialize)]
pub struct MmuRecord {
    window_ns: Nanos,
    utilization: f64,
    worst_from_ns: Nanos,
}

pub fn of_mmu(mmu: &Mmu) -> Vec<MmuRecord> {
    let record = |window: &Window| MmuRecord {
        window_ns: window.range.duration(),
        utilization: (window.utilization * 1e4).round() / 1e4,
        worst_from_ns: window.range.start,
    };
    mmu.windows.iter().map(record).collect()
}

pub fn write_mmu_csv(out: &mut Output, mmu: &Mmu) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    of_mmu(mmu).iter().try_for_each(|record| csv.serialize(record))?;
    csv.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_starts_a_formula() {
        let cells = ["=1+1", " @x", "\t=1", "-2", "＝1", "a;=1", "a;\"+1", "a-b"].map(inert);
        assert_eq!(cells, ["'=1+1", " '@x", r"\t=1", "'-2", "'＝1", "a;'=1", "a;\"'+1", "a-b"]);
    }
}
