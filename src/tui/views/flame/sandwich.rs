//! The sandwich view, as speedscope calls it: the callers and callees of a function over all its call paths.

use std::sync::Arc;

use super::graph::{self, GraphKey, weight_text};
use crate::analysis::flame::{Flame, Neighbours};
use crate::engine::Trace;
use crate::model::{Label, text};
use crate::report::theme;
use crate::tui::action::Action;
use crate::tui::canvas::Canvas;
use crate::tui::context::Context;
use crate::tui::jobs::Job;
use crate::tui::scroll::Scroll;
use crate::tui::views::widgets;

/// The rule with the function's name, its figures, and the headings.
const HEADER_HEIGHT: usize = 3;
const HEADINGS: [&str; 2] = ["called by", "calls"];

/// The two lists, and which of them has the selection.
#[derive(Default)]
pub struct Sandwich {
    neighbours: Job<(GraphKey, Label), Neighbours>,
    /// Callers, then callees.
    scrolls: [Scroll; 2],
    side: usize,
}

fn sides(neighbours: &Neighbours) -> [&[(Label, i64)]; 2] {
    [&neighbours.callers, &neighbours.callees]
}

impl Sandwich {
    pub fn update(
        &mut self,
        graph_key: GraphKey,
        flame: &Arc<Flame>,
        bar: usize,
        height: usize,
        context: &Context,
    ) {
        let (trace, flame) = (Arc::clone(&context.trace), Arc::clone(flame));
        let key = (graph_key, flame.bars[bar].function);
        if self.neighbours.request(&context.jobs, "finding callers", key, move |_| {
            Ok(flame.neighbours(trace.symbols(), bar))
        }) {
            self.scrolls = Default::default();
        }
        let Some(neighbours) = self.neighbours.current() else { return };
        for (scroll, list) in self.scrolls.iter_mut().zip(sides(neighbours)) {
            scroll.fit(list.len(), height.saturating_sub(HEADER_HEIGHT));
        }
        if sides(neighbours)[self.side].is_empty() {
            self.side = 1 - self.side;
        }
    }

    /// Returns the function to go to, if any.
    pub fn handle(&mut self, action: Action) -> Option<Label> {
        match action {
            Action::Left => self.side = 0,
            Action::Right => self.side = 1,
            Action::Enter => {
                let list = sides(self.neighbours.current()?)[self.side];
                return list.get(self.scrolls[self.side].selected).map(|&(function, _)| function);
            }
            _ => _ = self.scrolls[self.side].handle(action),
        }
        None
    }

    pub fn draw(&self, canvas: &mut Canvas, trace: &Trace, flame: &Flame, bar: usize) {
        canvas.rule(0);
        canvas.text(1, 0, &format!(" {} ", graph::name(trace, flame, bar)), theme::STRONG);
        let Some(neighbours) = self.neighbours.current() else { return };
        let (total, own) = (weight_text(flame, neighbours.total), weight_text(flame, neighbours.own));
        canvas.text(2, 1, &format!("over all its calls: total {total}, self {own}"), theme::PLAIN);
        let half = canvas.width() / 2;
        for (side, list) in sides(neighbours).into_iter().enumerate() {
            let mut pane = canvas.area(side * half, HEADER_HEIGHT - 1, half.saturating_sub(1), usize::MAX);
            pane.text(2, 0, HEADINGS[side], if side == self.side { theme::ACCENT } else { theme::DIM });
            let scroll = &self.scrolls[side];
            for (y, position) in (1..).zip(scroll.visible()) {
                let Some(&(function, weight)) = list.get(position) else { break };
                let share = weight as f64 * 100.0 / neighbours.total.max(1) as f64;
                pane.text_right(8, y, &format!("{share:.1}%"), theme::PLAIN);
                let name =
                    if function.is_none() { "(nothing)".into() } else { trace.symbols().text(function) };
                let mut rest = pane.area(10, y, usize::MAX, 1);
                let name = text::shorten_name(&name, rest.width());
                let weight = flame.unit.text(weight);
                let has_room = name.len() + weight.len() + 2 <= rest.width();
                widgets::draw_named(&mut rest, name, if has_room { &weight } else { "" });
                if side == self.side && position == scroll.selected {
                    widgets::draw_selected(&mut pane, y);
                }
            }
        }
    }
}
