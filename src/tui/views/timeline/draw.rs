//! Drawing the timeline: the axis, a name and cells for each row, and the pane of details.

use super::details::at_least;
use super::geometry::{Geometry, label_width};
use super::paint::{self, Painter};
use super::rows::Row;
use super::state::Timeline;
use super::{axis, banner};
use crate::analysis::lanes::{Cell, Item, Lane, Section, SectionKind};
use crate::engine::{Activity, PlacedInput, Series};
use crate::formats::TraceMeta;
use crate::model::{Kind, Span, TrackClass, text};
use crate::report::theme;
use crate::tui::canvas::{self, Canvas};
use crate::tui::context::Context;
use crate::tui::viewport::Viewport;
use crate::tui::views::names;

/// Draws what is known while the file is being indexed: the axis, and the counts of threads.
pub fn draw_preview(canvas: &mut Canvas, viewport: &Viewport, activity: &Activity, meta: &TraceMeta) {
    let (left, screen) = (label_width(canvas.width()), viewport.grid());
    axis::minimap(canvas, viewport, activity, &[]);
    axis::ruler(&mut canvas.rows(1, 1), viewport, meta, false);
    let counts =
        [Kind::Running, Kind::Runnable].map(|kind| (kind, screen.resample(activity, Series::Of(kind))));
    for (y, (kind, times)) in (2..).zip(counts.iter().filter(|(_, times)| times.iter().any(|&time| time > 0)))
    {
        canvas.area(0, y, left, 1).text(1, 0, kind.name(), theme::PLAIN);
        let counts: Vec<f64> = times.iter().map(|&time| time as f64 / screen.cell as f64).collect();
        paint::levels(&mut canvas.area(left, y, viewport.columns(), 1), &counts, 0.0, theme::of(*kind));
    }
}

impl Timeline {
    /// `activity` is that of the whole trace, as far as it is known.
    pub fn draw_with(&self, canvas: &mut Canvas, activity: &Activity, context: &Context) {
        let Context { trace, viewport, .. } = context;
        let Geometry { minimap_y, lanes_y, lanes_height, .. } = self.geometry;
        if let Some(shown) = &context.banner {
            banner::draw(&mut canvas.rows(0, minimap_y), shown);
        }
        axis::minimap(&mut canvas.rows(minimap_y, 1), viewport, activity, &context.markers);
        axis::ruler(&mut canvas.rows(minimap_y + 1, 1), viewport, trace.meta(), self.settings.as_clock);
        self.draw_lanes(&mut canvas.rows(lanes_y, lanes_height), context);
        let mut pane = canvas.rows(lanes_y + lanes_height, usize::MAX);
        self.draw_rule(&mut pane, context);
        self.details.draw(&mut pane.rows(1, usize::MAX), trace);
    }

    fn draw_lanes(&self, canvas: &mut Canvas, context: &Context) {
        let (layout, left) = (self.lanes.layout(), label_width(canvas.width()));
        for (y, row) in layout.rows.iter().enumerate() {
            self.draw_cells(
                &mut canvas.area(left, y, context.viewport.columns(), 1),
                row,
                y == layout.y,
                context,
            );
            if let Some(kernel) = self.lanes.kernel_cells(y) {
                kernel.draw(&mut canvas.area(left, y, context.viewport.columns(), 1), row);
            }
            let label_room = if row.lane.is_some() { left.saturating_sub(1) } else { usize::MAX };
            self.draw_label(&mut canvas.area(0, y, label_room, 1), row, y == 0, context);
        }
        let Some(row) = layout.selected_row() else {
            return canvas.placeholder(if self.lanes.list().has_scope() {
                "No span is in the scope. Esc clears it."
            } else if context.trace.is_provisional {
                "No span is known here yet."
            } else {
                "This trace has no spans."
            });
        };
        let (x, y) = (left + context.viewport.cursor_column(), layout.y);
        canvas.put(0, y, '›', theme::PLAIN);
        canvas.restyle(0, y, left.saturating_sub(1), theme::SELECTED);
        match row.lane.map(|_| canvas.symbol(x, y).chars().all(|glyph| glyph.is_ascii_graphic())) {
            // The cursor hides no letter of a caption.
            Some(true) => canvas.restyle(x, y, 1, theme::MATCH),
            Some(false) => canvas.put(x, y, '│', theme::MATCH),
            None => {}
        }
    }

    fn draw_cells(&self, canvas: &mut Canvas, row: &Row, is_selected: bool, context: &Context) {
        let Some(lane) = row.lane else { return };
        match (Painter::new(row, context), &row.hidden_rows) {
            (None, _) => canvas.fill(0, 0, context.viewport.grid().count.min(3), '.', theme::DIM),
            (_, Some(hidden)) => {
                let hidden: Vec<f64> = hidden.iter().map(|&rows| rows as f64).collect();
                paint::levels(canvas, &hidden, 8.0, theme::DIM);
            }
            (Some(painter), None) => {
                let is_heap = lane == Lane::Counter(context.trace.meta().heap);
                let goals = self.lanes.heap_goal().iter().filter(|_| is_heap).filter_map(Cell::longest);
                let (selected, search) =
                    (context.selected.as_ref().filter(|_| is_selected), self.search.as_deref());
                Painter { selected, search, ..painter }
                    .draw(canvas, goals.map(Span::level).fold(0.0, f64::max));
            }
        }
        let cursor = context.viewport.cursor_column();
        let is_empty = row.cells.as_ref().is_none_or(|cells| cells[cursor].longest().is_none());
        if is_empty && canvas.symbol(cursor, 0) == " " {
            canvas.put(cursor, 0, '┊', theme::DIM);
        }
    }

    /// The top row of the screen always gets its item's whole name, since what is above it is out of sight.
    fn draw_label(&self, canvas: &mut Canvas, row: &Row, is_top: bool, context: &Context) {
        let (trace, list) = (&*context.trace, self.lanes.list());
        let section = list.section(row.id.position);
        let Some(item) = list.item(row.id.position) else {
            let (title, is_folded) = (names::section(trace, section), list.is_folded(section));
            return match section.kind {
                SectionKind::Input => {
                    draw_input(canvas, &title, &trace.inputs.list()[section.input.index()], is_folded)
                }
                _ => draw_heading(
                    canvas,
                    section,
                    &title,
                    is_folded,
                    if trace.is_provisional { '≥' } else { '×' },
                ),
            };
        };
        let indent = if list.has_heading(section) { 3 } else { 1 };
        if section.kind == SectionKind::Pinned {
            canvas.put(0, 0, '│', theme::ACCENT);
        }
        if let Some(hidden) = &row.hidden_rows {
            let rows = *hidden.iter().max().unwrap_or(&0);
            canvas.text(
                indent + 1,
                0,
                &format!("+{rows} row{}", if rows == 1 { "" } else { "s" }),
                theme::DIM,
            );
        } else if row.is_first || is_top {
            let value = value_at_cursor(row, context).unwrap_or_default();
            let end = canvas.text_right(canvas.width(), 0, &value, theme::DIM);
            let room = end.saturating_sub(indent + usize::from(!value.is_empty()));
            let repeats_heading =
                |track| names::id_and_name(trace, track).1 == names::section(trace, section);
            let name = match item {
                Item::Track(track)
                    if indent > 1 && !is_top && track.is(TrackClass::Thread) && repeats_heading(track) =>
                {
                    trace.track_name(track).id
                }
                _ => names::item(trace, item, room),
            };
            let style = if section.is_background { theme::DIM } else { theme::PLAIN };
            canvas.area(indent, 0, room, 1).text(0, 0, &name, style);
        } else if let Some(lane) = row.lane.filter(|_| row.id.depth == 0) {
            canvas.text(indent + 1, 0, &names::lane(trace, lane), theme::DIM);
        }
    }

    /// Draws the line above the pane, with the mark, the filter and the search written on it.
    fn draw_rule(&self, canvas: &mut Canvas, Context { trace, viewport, .. }: &Context) {
        canvas.rule(0);
        let scale = format!(" {} in view ", text::duration(viewport.visible().duration()));
        canvas.text_right(canvas.width().saturating_sub(2), 0, &scale, theme::DIM);
        let marked = viewport.marked().map(|range| {
            let ends = axis::range_label(trace.meta(), range, self.settings.as_clock);
            format!(" marked {}  {ends} ", text::duration(range.duration()))
        });
        let filter = self.lanes.list().filter().map(|text| format!(" lanes with \"{text}\" "));
        let search = self.search.as_ref().map(|_| format!(" /{} ", self.settings.last_search));
        let mut x = 1;
        for note in [marked, filter, search].into_iter().flatten() {
            x = canvas.text(x, 0, &note, theme::MATCH) + 1;
        }
    }
}

fn draw_input(canvas: &mut Canvas, name: &str, placed: &PlacedInput, is_folded: bool) {
    canvas.rule(0);
    let marker = format!(" {} ", if is_folded { '▸' } else { '▾' });
    let x = canvas.text(0, 0, &marker, theme::ACCENT);
    let x = canvas.text(x, 0, &format!("{} ", names::value(name, canvas.width() / 2)), theme::ACCENT);
    if name != placed.input.meta.title {
        canvas.text(x, 0, &format!(" {} ", placed.input.meta.title), theme::DIM);
    }
}

fn draw_heading(canvas: &mut Canvas, section: &Section, title: &str, is_folded: bool, sign: char) {
    let count = format!(" {sign}{}", text::count(section.len() as u64));
    let room = canvas.width().saturating_sub(canvas::width(&count) + 3);
    let style = if section.is_background { theme::DIM } else { theme::STRONG };
    canvas.put(1, 0, if is_folded { '▸' } else { '▾' }, theme::DIM);
    let end = canvas.area(3, 0, room, 1).text(0, 0, text::shorten_name(title, room), style);
    canvas.text(end + 3, 0, &count, theme::DIM);
}

/// The figure beside the name of a count or a counter. Other lanes have none.
fn value_at_cursor(row: &Row, context: &Context) -> Option<String> {
    let (painter, column) = (Painter::new(row, context)?, context.viewport.cursor_column());
    match painter.lane {
        Lane::StateCount(..) => {
            Some(format!("{}{}", at_least(&context.trace), names::average(painter.count(column))))
        }
        Lane::Counter(track) => Some(names::counter_value(
            painter.cells[column].longest()?.level(),
            context.trace.track_name(track).unit,
        )),
        _ => None,
    }
}
