//! The tables of the generations that cover a range, entry by entry.

use std::borrow::Cow;

use super::layout::Layout;
use super::reader::GoReader;
use super::tables::{Place, Table, Tables, text_at};
use crate::formats::{TableEntries, TableId};
use crate::model::{StackId, TimeRange};

pub fn strings<L: Layout>(reader: &GoReader<L>, range: TimeRange) -> TableEntries<'_, Cow<'_, str>> {
    let text = |_: &Tables, (_, offset)| {
        let text = text_at(reader.source.bytes(), offset);
        reader.source.consumed(text.len());
        String::from_utf8_lossy(text)
    };
    entries(reader, range, |tables| &tables.strings, text)
}

pub fn stacks<L: Layout>(reader: &GoReader<L>, range: TimeRange) -> TableEntries<'_, StackId> {
    entries(reader, range, |tables| &tables.stacks, |tables, (id, _)| reader.names(tables).stack(id).0)
}

fn entries<'a, L: Layout, T>(
    reader: &'a GoReader<L>,
    range: TimeRange,
    table: fn(&Tables) -> &Table,
    read: impl Fn(&Tables, Place) -> T + Copy + 'a,
) -> TableEntries<'a, T> {
    Box::new(reader.generations_covering(range).0.flat_map(move |position| {
        let (generation, tables) = (&reader.generations[position], reader.tables(position));
        reader.source.consumed(generation.bytes.len());
        let places: Vec<Place> = table(&tables).places().collect();
        places
            .into_iter()
            .map(move |place| (TableId { generation: generation.number, id: place.0 }, read(&tables, place)))
    }))
}
