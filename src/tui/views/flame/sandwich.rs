//! Who calls the selected function and whom it calls, over all its call paths.

use std::sync::Arc;

use super::{Subject, graph, weight_text};
use crate::analysis::flame::{Flame, Neighbours};
use crate::engine::Trace;
use crate::model::{Label, text};
use crate::report::theme;
use crate::tui::action::Action;
use crate::tui::canvas::Canvas;
use crate::tui::context::Context;
use crate::tui::jobs::Job;
use crate::tui::scroll::Scroll;
use crate::tui::views::parts;

/// The rule with the function's name, its figures, and the headings.
const HEAD_HEIGHT: usize = 3;
const HEADINGS: [&str; 2] = ["called by", "calls"];

#[derive(Default)]
pub struct Sandwich {
    neighbours: Job<(Subject, Label), Neighbours>,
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
        subject: Subject,
        flame: &Arc<Flame>,
        bar: usize,
        height: usize,
        context: &Context,
    ) {
        let (trace, flame) = (Arc::clone(&context.trace), Arc::clone(flame));
        let key = (subject, flame.bars[bar].function);
        if self
            .neighbours
            .want(&context.jobs, "finding callers", key, move |_| Ok(flame.neighbours(trace.symbols(), bar)))
        {
            self.scrolls = Default::default();
        }
        let Some(neighbours) = self.neighbours.current() else { return };
        for (scroll, list) in self.scrolls.iter_mut().zip(sides(neighbours)) {
            scroll.fit(list.len(), height.saturating_sub(HEAD_HEIGHT));
        }
        if sides(neighbours)[self.side].is_empty() {
            self.side = 1 - self.side;
        }
    }

    /// Returns the function to go to, if any.
    pub fn act(&mut self, action: Action) -> Option<Label> {
        match action {
            Action::Left => self.side = 0,
            Action::Right => self.side = 1,
            Action::Enter => {
                let list = sides(self.neighbours.current()?)[self.side];
                return list.get(self.scrolls[self.side].selected).map(|&(function, _)| function);
            }
            _ => _ = self.scrolls[self.side].act(action),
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
            let mut pane = canvas.part(side * half, HEAD_HEIGHT - 1, half.saturating_sub(1), usize::MAX);
            pane.text(2, 0, HEADINGS[side], if side == self.side { theme::ACCENT } else { theme::DIM });
            let scroll = &self.scrolls[side];
            for (y, position) in (1..).zip(scroll.visible()) {
                let Some(&(function, weight)) = list.get(position) else { break };
                let share = weight as f64 * 100.0 / neighbours.total.max(1) as f64;
                pane.right(8, y, &format!("{share:.1}%"), theme::PLAIN);
                let name =
                    if function.is_none() { "(nothing)".into() } else { trace.symbols().text(function) };
                let mut rest = pane.part(10, y, usize::MAX, 1);
                let name = text::shorten_name(&name, rest.width());
                let weight = flame.unit.text(weight);
                let has_room = name.len() + weight.len() + 2 <= rest.width();
                parts::draw_named(&mut rest, name, if has_room { &weight } else { "" });
                if side == self.side && position == scroll.selected {
                    parts::draw_selected(&mut pane, y);
                }
            }
        }
    }
}
