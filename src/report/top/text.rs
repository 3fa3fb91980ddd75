//! Tables for people.

use std::io;

use super::listing::Listing;
use crate::analysis::mmu::Mmu;
use crate::analysis::tables::{self, Column, Selection, TableKind};
use crate::analysis::topic::Topic;
use crate::engine::Trace;
use crate::formats::names;
use crate::model::{TimeRange, text};
use crate::query::when;
use crate::report::file::quick_caveat;
use crate::report::output::Output;
use crate::report::table::{Align, Table};
use crate::report::text::Text;
use crate::report::theme;

fn write_title(
    out: &mut Output,
    trace: &Trace,
    topic: Topic,
    range: TimeRange,
    asked: &str,
) -> io::Result<()> {
    let range = match range.covers(trace.extent()) {
        true => format!("whole trace, {}", text::duration(range.duration())),
        false => format!("{}..{}", when::exact(range.start), when::exact(range.end)),
    };
    out.line(
        Text::styled(topic.name(), theme::ACCENT)
            .then(format!("  {}", topic.describe(trace)))
            .and(format!("{asked} · {range}"), theme::DIM),
    )?;
    out.caveat(quick_caveat(trace))
}

/// Figures come first, so that long names cannot push them off the screen.
pub fn write_table(out: &mut Output, listing: &Listing, lists_other_tables: bool) -> io::Result<()> {
    let Listing { trace, table, query, matching: Selection { order, numbers, all }, shown } = *listing;
    let matching = numbers.len();
    let grouped = (!table.grouping.is_empty()).then(|| format!(" · grouped by {}", table.grouping));
    let asked: String =
        grouped.into_iter().chain((!query.is_empty()).then(|| format!(" · where {query}"))).collect();
    write_title(out, trace, Topic::Table(table.kind), table.range, &asked)?;
    let present = Topic::all_in(trace);
    let is_present = trace.tally.has(table.kind.counts(trace));
    if matching == 0 {
        out.line(match table.is_empty() {
            true if trace.is_filtered() => "No span of this table matches the filter.",
            true if is_present => "None in this range.",
            true => "None in this trace.",
            false => "No row matches the filter.",
        })?;
    } else {
        let columns = tables::fitting(&table.columns, all, order.column, out.width().unwrap_or(usize::MAX));
        let headings: Vec<String> = columns.iter().map(|&column| order.heading(column)).collect();
        let (figures, name) =
            (headings.iter().map(|heading| (&**heading, Align::Right)), order.heading(Column::Name));
        let mut lines = Table::new(figures.chain([(&*name, Align::Left)]));
        for row in listing.rows() {
            let name = if table.kind == TableKind::Requests { names::short(&row.name) } else { &row.name };
            let name = Text::from(name).and(format!("  {}", row.short_place(trace)).trim_end(), theme::DIM);
            lines.row(columns.iter().map(|column| column.text(&row).into()).chain([name]));
        }
        if matching > 1 {
            let sum = |column: &Column| column.text(all);
            let hint = if shown.len() < matching { "; -n 0 lists them" } else { "" };
            let name = format!("all {} rows{hint}", text::count(matching as u64));
            lines.row(columns.iter().map(sum).chain([name]).map(|cell| Text::styled(cell, theme::DIM)));
        }
        out.table(lines)?;
    }
    if !present.is_empty() && (lists_other_tables || !is_present) {
        let names = present.into_iter().map(Topic::name).collect::<Vec<_>>().join(" ");
        out.blank()?;
        out.paragraph(Text::styled("Tables for --by: ", theme::DIM), names)?;
    }
    Ok(())
}

pub fn write_mmu(out: &mut Output, trace: &Trace, mmu: &Mmu, range: TimeRange) -> io::Result<()> {
    write_title(out, trace, Topic::Mmu, range, "")?;
    let mut lines = Table::new(Mmu::HEADINGS.map(|heading| (heading, Align::Right)));
    mmu.windows.iter().for_each(|window| lines.row(window.cells()));
    out.table(lines)?;
    out.line(Text::styled(mmu.note(), theme::DIM))
}
