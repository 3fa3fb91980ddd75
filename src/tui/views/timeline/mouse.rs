//! What the mouse does in the timeline.

use crossterm::event::{MouseButton, MouseEventKind};

use super::axis;
use super::geometry::label_width;
use super::state::Timeline;
use crate::model::TimeRange;
use crate::tui::action::Action;
use crate::tui::context::Context;
use crate::tui::view::View;

impl Timeline {
    /// `x` and `y` count from the view's own top left corner.
    pub fn handle_mouse(&mut self, kind: MouseEventKind, (x, y): (usize, usize), context: &mut Context) {
        use MouseEventKind::*;
        let (column, viewport) = (x.checked_sub(label_width(self.geometry.width)), &mut context.viewport);
        let time =
            column.map(|column| (viewport.time_of(column) + viewport.cell() / 2).min(viewport.visible().end));
        match (kind, column, time) {
            (ScrollUp, None, _) => self.handle(Action::Up, context),
            (ScrollDown, None, _) => self.handle(Action::Down, context),
            (ScrollLeft, ..) => viewport.pan(-4),
            (ScrollRight, ..) => viewport.pan(4),
            (ScrollUp | ScrollDown, _, Some(time)) => {
                viewport.go_to(time);
                viewport.handle(if kind == ScrollUp { Action::ZoomIn } else { Action::ZoomOut });
            }
            (Down(MouseButton::Left), Some(column), _) if y == self.geometry.minimap_y => {
                viewport
                    .go_to(axis::minimap_viewport(viewport, context.trace.meta().duration).time_of(column));
                self.selection.set(None);
            }
            (Down(MouseButton::Left), ..) => {
                viewport.go_to(time.unwrap_or(viewport.cursor));
                self.drag_start = viewport.cursor;
                self.selection.set(None);
                let row = y.checked_sub(self.geometry.lanes_y).and_then(|line| self.lanes.select_line(line));
                if column.is_none() && row.is_some_and(|row| row.id.position.index.is_none()) {
                    self.toggle_fold();
                }
            }
            (Drag(MouseButton::Left), _, Some(time)) => {
                viewport.go_to(time);
                viewport.set_mark(Some(TimeRange::at(self.drag_start).union(TimeRange::at(time))));
            }
            _ => {}
        }
    }
}
