//! The timeline's screen: the axis, a name and cells for each row, and the pane of details.

use ratatui::style::Style;

use super::layout::Row;
use super::paint::{self, Painter};
use super::{Timeline, axis, label_width, offer};
use crate::analysis::lanes::{Cell, Item, Lane, SectionKind};
use crate::engine::{Activity, Series};
use crate::formats::TraceMeta;
use crate::model::{Kind, Span, TrackClass, text};
use crate::report::theme;
use crate::tui::canvas::{self, Canvas};
use crate::tui::context::Context;
use crate::tui::viewport::Viewport;
use crate::tui::views::names;

/// What there is to show while the file is being indexed.
pub fn draw_preview(canvas: &mut Canvas, viewport: &Viewport, activity: &Activity, meta: &TraceMeta) {
    let (width, left, screen) = (canvas.width(), label_width(canvas.width()), viewport.grid());
    axis::minimap(canvas, viewport, activity, &[]);
    axis::ruler(&mut canvas.part(0, 1, width, 1), viewport, meta, false);
    let counts =
        [Kind::Running, Kind::Runnable].map(|kind| (kind, screen.resample(activity, Series::Of(kind))));
    for (y, (kind, times)) in (2..).zip(counts.iter().filter(|(_, times)| times.iter().any(|&time| time > 0)))
    {
        canvas.part(0, y, left, 1).text(1, 0, kind.name(), theme::PLAIN);
        let counts: Vec<f64> = times.iter().map(|&time| time as f64 / screen.cell as f64).collect();
        paint::levels(&mut canvas.part(left, y, viewport.columns(), 1), &counts, 0.0, theme::of(*kind));
    }
}

impl Timeline {
    pub(super) fn draw_all(&self, canvas: &mut Canvas, context: &Context) {
        let Context { trace, viewport, .. } = context;
        let (width, left, top) = (canvas.width(), label_width(canvas.width()), self.lanes_top);
        if let Some(offer) = &context.offer {
            offer::draw(&mut canvas.part(0, 0, width, top - 2), offer);
        }
        axis::minimap(&mut canvas.part(0, top - 2, width, 1), viewport, &trace.activity, &context.markers);
        axis::ruler(&mut canvas.part(0, top - 1, width, 1), viewport, trace.meta(), self.as_clock);

        let painter = Painter { trace, screen: viewport.grid(), search: self.search.as_deref() };
        let mut lanes = canvas.part(0, top, width, self.layout.height());
        for (y, row) in self.layout.rows.iter().enumerate() {
            let is_selected = y == self.layout.y;
            let selected = context.selected.as_ref().filter(|_| is_selected);
            self.draw_cells(
                &mut lanes.part(left, y, viewport.columns(), 1),
                row,
                &painter,
                selected,
                viewport,
            );
            let label_room = if row.lane.is_some() { left.saturating_sub(1) } else { width };
            self.draw_label(&mut lanes.part(0, y, label_room, 1), row, y, &painter, viewport);
            if is_selected {
                lanes.put(0, y, '›', theme::PLAIN);
                lanes.paint(0, y, left.saturating_sub(1), theme::SELECTED);
            }
            if is_selected && row.lane.is_some() {
                let x = left + viewport.cursor_column();
                match lanes.symbol(x, y).chars().all(|glyph| glyph.is_ascii_graphic()) {
                    true => lanes.paint(x, y, 1, theme::MATCH),
                    false => lanes.put(x, y, '│', theme::MATCH),
                }
            }
        }
        if self.layout.rows.is_empty() {
            lanes.remark(if self.list.filter().is_some() {
                "no lane matches the filter"
            } else {
                "this trace has no spans"
            });
        }

        let mut pane = canvas.part(0, top + self.layout.height(), width, usize::MAX);
        self.draw_rule(&mut pane, context);
        self.details.draw(&mut pane.part(0, 1, width, usize::MAX), trace);
    }

    fn draw_cells(
        &self,
        canvas: &mut Canvas,
        row: &Row,
        painter: &Painter,
        selected: Option<&Span>,
        viewport: &Viewport,
    ) {
        let Some(lane) = row.lane else { return };
        match (&row.cells, &row.deeper) {
            (None, _) => canvas.fill(0, 0, painter.screen.count.min(3), '.', theme::DIM),
            (_, Some(deeper)) => {
                paint::levels(
                    canvas,
                    &deeper.iter().map(|&rows| rows as f64).collect::<Vec<_>>(),
                    8.0,
                    theme::DIM,
                );
            }
            (Some(cells), None) => {
                let is_heap = lane == Lane::Counter(painter.trace.meta().heap);
                let goals = self.goal.iter().filter(|_| is_heap).filter_map(Cell::longest).map(Span::level);
                painter.row(canvas, lane, cells, selected, goals.fold(0.0, f64::max));
            }
        }
        let column = viewport.cursor_column();
        let is_empty = |cells: &Vec<Cell>| cells[column].longest().is_none();
        if canvas.symbol(column, 0) == " " && row.cells.as_ref().is_none_or(is_empty) {
            canvas.put(column, 0, '┊', theme::DIM);
        }
    }

    fn draw_label(&self, canvas: &mut Canvas, row: &Row, y: usize, painter: &Painter, viewport: &Viewport) {
        let (trace, position) = (painter.trace, row.spot.position);
        let section = self.list.section(position);
        let Some(item) = self.list.item(position) else {
            let count = format!(" ×{}", text::count(section.len() as u64));
            let title = names::section(trace, section);
            let room = canvas.width().saturating_sub(canvas::width(&count) + 3);
            let style = if section.is_background { theme::DIM } else { theme::STRONG };
            canvas.put(1, 0, if self.list.is_folded(section) { '▸' } else { '▾' }, theme::DIM);
            let end = canvas.part(3, 0, room, 1).text(0, 0, text::shorten_name(&title, room), style);
            canvas.text(end + 3, 0, &count, theme::DIM);
            return;
        };
        let indent = if self.list.has_heading(section) { 3 } else { 1 };
        if section.kind == SectionKind::Pinned {
            canvas.put(0, 0, '│', theme::ACCENT);
        }
        if let Some(deeper) = &row.deeper {
            let more = deeper.iter().max().unwrap_or(&0);
            canvas.text(
                indent + 1,
                0,
                &format!("+{more} row{}", if *more == 1 { "" } else { "s" }),
                theme::DIM,
            );
        } else if row.is_first || y == 0 {
            let value = self.value_at_cursor(row, painter, viewport.cursor_column());
            let end = canvas
                .right(canvas.width(), 0, &value, theme::DIM)
                .saturating_sub(usize::from(!value.is_empty()));
            let room = end.saturating_sub(indent);
            let name = match item {
                // The heading says the rest.
                Item::Track(track)
                    if indent > 1
                        && y > 0
                        && names::id_and_name(trace, track).1 == names::section(trace, section)
                        && track.is(TrackClass::Thread) =>
                {
                    trace.track_name(track).id
                }
                _ => names::item(trace, item, room),
            };
            canvas.part(indent, 0, room, 1).text(
                0,
                0,
                &name,
                if section.is_background { theme::DIM } else { Style::new() },
            );
        } else if let Some(lane) = row.lane.filter(|_| row.spot.depth == 0) {
            canvas.text(indent + 1, 0, &names::lane(trace, lane), theme::DIM);
        }
    }

    fn value_at_cursor(&self, row: &Row, painter: &Painter, column: usize) -> String {
        match (row.lane, &row.cells) {
            (Some(Lane::Census(kind)), Some(cells)) => names::average(painter.share(cells, column, kind)),
            (Some(Lane::Counter(track)), Some(cells)) => {
                let unit = painter.trace.track_name(track).unit;
                cells[column].longest().map(|span| names::level(span.level(), unit)).unwrap_or_default()
            }
            _ => String::new(),
        }
    }

    /// The line above the pane, with what is in force written on it.
    fn draw_rule(&self, canvas: &mut Canvas, Context { trace, viewport, .. }: &Context) {
        canvas.rule(0);
        let scale = format!(" {} in view ", text::duration(viewport.visible().duration()));
        canvas.right(canvas.width().saturating_sub(2), 0, &scale, theme::DIM);
        let marked = viewport
            .marked()
            .map(|range| format!(" marked {} ", axis::measure(trace.meta(), range, self.as_clock)));
        let filter = self.list.filter().map(|text| format!(" lanes with \"{text}\" "));
        let search = self.search.as_ref().map(|_| format!(" /{} ", self.searched));
        let mut x = 1;
        for note in [marked, filter, search].into_iter().flatten() {
            x = canvas.text(x, 0, &note, theme::MATCH) + 1;
        }
    }
}
