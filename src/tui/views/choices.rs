//! The two lines that head the Top, Flame and Events views: what can be shown, and of which range.

use crate::analysis::tables::Cell;
use crate::model::{TimeRange, text};
use crate::tui::action::Action;
use crate::tui::canvas::Canvas;
use crate::tui::context::Context;
use crate::tui::theme;

pub const HEIGHT: usize = 2;

/// A row of choices, of which one is chosen.
pub struct Choices<T> {
    choices: Vec<(T, &'static str)>,
    chosen: usize,
}

impl<T: Copy + PartialEq> Choices<T> {
    pub fn new(choices: impl IntoIterator<Item = (T, &'static str)>, first: T) -> Self {
        let choices: Vec<_> = choices.into_iter().collect();
        Self { chosen: choices.iter().position(|(choice, _)| *choice == first).unwrap_or(0), choices }
    }

    /// `None` if there is nothing to choose from.
    pub fn chosen(&self) -> Option<T> {
        self.choices.get(self.chosen).map(|(choice, _)| *choice)
    }

    pub fn step(&mut self, forward: bool) {
        let count = self.choices.len().max(1);
        self.chosen = (self.chosen + if forward { 1 } else { count - 1 }) % count;
    }

    /// Draws the choices, and below them `about` with the range at the right.
    pub fn draw(&self, canvas: &mut Canvas, about: &str, search: &str, context: &Context) {
        let width = |choices: &[(T, &str)]| choices.iter().map(|(_, name)| name.len() + 2).sum::<usize>();
        let fits = |first: &usize| width(&self.choices[*first..=self.chosen]) + 2 <= canvas.width();
        let first = (0..self.chosen).find(fits).unwrap_or(self.chosen);
        let mut x = canvas.text(0, 0, if first > 0 { "‹" } else { "" }, theme::DIM);
        for (index, (_, name)) in self.choices.iter().enumerate().skip(first) {
            x = match index == self.chosen {
                true => canvas.text(x, 0, &format!("[{name}]"), theme::ACCENT),
                false => canvas.text(x, 0, &format!(" {name} "), theme::PLAIN),
            };
        }
        let end = canvas.right(canvas.width().saturating_sub(1), 1, &range_text(context), theme::DIM);
        let mut line = canvas.part(1, 1, end.saturating_sub(3), 1);
        let mut x = 0;
        if !search.is_empty() {
            x = line.text(0, 0, &format!("{}{search}", Action::Search.key()), theme::MATCH) + 2;
        }
        line.text(x, 0, about, theme::DIM);
    }
}

fn range_text(context: &Context) -> String {
    let TimeRange { start, end } = context.range();
    let length = text::duration(end - start);
    if context.range().covers(context.trace.extent()) {
        return format!("whole trace, {length}");
    }
    let which = if context.viewport.marked() == Some(context.range()) { "marked" } else { "visible" };
    format!("{which}: {length} from {}", Cell::Moment(start).text())
}

/// Makes the whole trace the range, here and in the timeline.
pub fn widen(context: &mut Context) {
    context.viewport.set_mark(None);
    context.viewport.fit(context.trace.extent());
}
