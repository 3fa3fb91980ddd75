//! The rows of the Top view, in as many columns as fit.

use super::request::SortedTable;
use crate::analysis::mmu::Mmu;
use crate::analysis::tables::{self, Cell, Column, Selection};
use crate::engine::Trace;
use crate::model::text;
use crate::query::Field;
use crate::report::theme;
use crate::tui::canvas::{self, Canvas};
use crate::tui::scroll::Scroll;
use crate::tui::views::{names, widgets};

/// The line of headings and the line of totals.
pub const FIXED_LINES: usize = 2;
const BAR_WIDTH: usize = 12;
/// Bars are drawn if they leave this much for the names.
const ROOM_FOR_NAMES: usize = 60;

/// Draws the table. The figures come before the names, so that the two stay together on a wide screen.
pub fn draw(canvas: &mut Canvas, trace: &Trace, sorted: &SortedTable, scroll: &Scroll) {
    let &Selection { order, ref numbers, ref all } = &sorted.selection;
    let columns = tables::fitting(&sorted.table().columns, all, order.column, canvas.width());
    let heading =
        |column| (order.heading(column), if column == order.column { theme::ACCENT } else { theme::DIM });
    let figures_end: usize = columns.iter().map(|column| column.width(all)).sum();
    let has_bars = canvas.width() >= figures_end + BAR_WIDTH + ROOM_FOR_NAMES;
    let name_start = figures_end + 2 + if has_bars { BAR_WIDTH + 1 } else { 0 };
    let ends = columns.iter().scan(0, |end, &column| {
        *end += column.width(all);
        Some((*end, column))
    });
    for (end, column) in ends.clone() {
        let (text, style) = heading(column);
        canvas.text_right(end, 0, &text, style);
    }
    let (text, style) = heading(Column::Name);
    let grouping = &sorted.table().grouping;
    let text =
        if grouping.is_empty() { text } else { text.replace(Column::Name.name(), &grouping.to_string()) };
    canvas.text(name_start, 0, &text, style);

    if numbers.len() > 1 {
        let y = scroll.visible().len() + 1;
        ends.clone().for_each(|(end, column)| _ = canvas.text_right(end, y, &column.text(all), theme::DIM));
        canvas.text(name_start, y, &format!("all {} rows", text::count(numbers.len() as u64)), theme::DIM);
    }
    for (y, position) in (1..).zip(scroll.visible()) {
        let Some(row) = &sorted.row(trace, position) else { break };
        for (end, column) in ends.clone() {
            let style = if column == order.column { theme::STRONG } else { theme::PLAIN };
            canvas.text_right(end, y, &column.text(row), style);
        }
        if has_bars && let Some(Cell::Count(figure) | Cell::Duration(figure)) = order.column.of(row) {
            let bar = theme::share_bar(figure as f64 / sorted.greatest.max(1) as f64, BAR_WIDTH);
            let kind = row.stats.worst().first().map(|span| span.kind);
            canvas.text(figures_end + 2, y, &bar, kind.map_or(theme::DIM, theme::of));
        }
        let mut rest = canvas.area(name_start, y, usize::MAX, 1);
        let is_code =
            grouping.0.iter().all(|field| matches!(field, Field::Name | Field::Frame | Field::Group));
        let name = match is_code {
            true => text::shorten_name(&row.name, rest.width()).into(),
            false => names::value(&row.name, rest.width()),
        };
        let place = row.short_place(trace);
        let place = text::shorten_name(&place, rest.width().saturating_sub(canvas::width(&name) + 2));
        widgets::draw_named(&mut rest, &name, place);
        if position == scroll.selected {
            widgets::draw_selected(canvas, y);
        }
    }
}

pub fn draw_mmu(canvas: &mut Canvas, mmu: &Mmu, scroll: &Scroll) {
    const ENDS: [usize; 3] = [11, 25, 39];
    for (end, heading) in ENDS.into_iter().zip(Mmu::HEADINGS) {
        canvas.text_right(end, 0, heading, theme::DIM);
    }
    let bar_start = ENDS[2] + 2;
    let bar_width = canvas.width().saturating_sub(bar_start + 1).min(80);
    for (y, position) in (1..).zip(scroll.visible()) {
        let Some(window) = mmu.windows.get(position) else { break };
        for (end, cell) in ENDS.into_iter().zip(window.cells()) {
            canvas.text_right(end, y, &cell, theme::PLAIN);
        }
        canvas.fill(bar_start, y, bar_width, '·', theme::DIM);
        canvas.text(bar_start, y, &theme::share_bar(window.utilization, bar_width), theme::GOOD);
        if position == scroll.selected {
            widgets::draw_selected(&mut canvas.area(0, 0, bar_start - 1, usize::MAX), y);
        }
    }
    canvas.text(1, scroll.visible().len() + 2, &mmu.note(), theme::DIM);
}
