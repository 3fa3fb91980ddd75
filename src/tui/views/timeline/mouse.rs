//! What the mouse does in the timeline.

use crossterm::event::{MouseButton, MouseEventKind};

use super::{Timeline, axis, label_width};
use crate::model::TimeRange;
use crate::tui::action::Action;
use crate::tui::context::Context;
use crate::tui::views::View;

impl Timeline {
    /// `x` and `y` count from the view's own corner.
    pub fn point(&mut self, kind: MouseEventKind, (x, y): (usize, usize), context: &mut Context) {
        let (column, viewport) = (x.checked_sub(label_width(self.size.width)), &mut context.viewport);
        let time =
            column.map(|column| (viewport.time_of(column) + viewport.cell() / 2).min(viewport.visible().end));
        match (kind, column, time) {
            (MouseEventKind::ScrollUp, None, _) => self.act(Action::Up, context),
            (MouseEventKind::ScrollDown, None, _) => self.act(Action::Down, context),
            (MouseEventKind::ScrollLeft, ..) => viewport.pan(-4),
            (MouseEventKind::ScrollRight, ..) => viewport.pan(4),
            (MouseEventKind::ScrollUp | MouseEventKind::ScrollDown, _, Some(time)) => {
                viewport.go_to(time);
                viewport.act(if kind == MouseEventKind::ScrollUp { Action::ZoomIn } else { Action::ZoomOut });
            }
            (MouseEventKind::Down(MouseButton::Left), Some(column), _) if y + 2 == self.lanes_top => {
                viewport.go_to(axis::whole(viewport, context.trace.meta().duration).time_of(column));
                self.chosen = None;
            }
            (MouseEventKind::Down(MouseButton::Left), ..) => {
                viewport.go_to(time.unwrap_or(viewport.cursor));
                (self.drag_start, self.chosen) = (viewport.cursor, None);
                if let Some((y, row)) =
                    y.checked_sub(self.lanes_top).and_then(|y| Some((y, self.layout.rows.get(y)?)))
                {
                    (self.layout.selected, self.layout.y) = (Some(row.spot), y);
                    if column.is_none() && row.spot.position.index.is_none() {
                        self.fold();
                    }
                }
            }
            (MouseEventKind::Drag(MouseButton::Left), _, Some(time)) => {
                viewport.go_to(time);
                viewport.set_mark(Some(TimeRange::at(self.drag_start).union(TimeRange::at(time))));
            }
            _ => {}
        }
    }
}
