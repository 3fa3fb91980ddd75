//! The two lines that head the Top, Flame and Events views: what can be shown, and of which range.

use crate::analysis::when;
use crate::model::{TimeRange, text};
use crate::report::theme;
use crate::tui::action::Action;
use crate::tui::canvas::Canvas;
use crate::tui::context::Context;

pub const HEIGHT: usize = 2;

/// A row of choices, of which one is chosen.
pub struct Choices<T> {
    /// `None` until the view is first shown.
    offered: Option<Vec<(T, &'static str)>>,
    chosen: Option<T>,
}

impl<T> Default for Choices<T> {
    fn default() -> Self {
        Self { offered: None, chosen: None }
    }
}

impl<T: Copy + PartialEq> Choices<T> {
    /// The same choice, for a trace that may offer others.
    pub fn afresh(&self) -> Self {
        Self { offered: None, chosen: self.chosen }
    }

    /// Fills the row unless that is done. `list` gives the choices, and the one to begin with.
    pub fn offer(&mut self, name: fn(T) -> &'static str, list: impl FnOnce() -> (Vec<T>, T)) {
        if self.offered.is_none() {
            let (all, usual) = list();
            let mut wanted = self.chosen.into_iter().chain([usual]).chain(all.first().copied());
            self.chosen = wanted.find(|choice| all.contains(choice));
            self.offered = Some(all.into_iter().map(|choice| (choice, name(choice))).collect());
        }
    }

    /// `None` if there is nothing to choose from.
    pub fn chosen(&self) -> Option<T> {
        self.chosen
    }

    pub fn step(&mut self, forward: bool) {
        if let Some((all, chosen)) = self.placed() {
            self.chosen = Some(all[(chosen + if forward { 1 } else { all.len() - 1 }) % all.len()].0);
        }
    }

    /// All of them, and the position of the chosen one.
    fn placed(&self) -> Option<(&[(T, &'static str)], usize)> {
        let all = self.offered.as_deref()?;
        Some((all, all.iter().position(|(choice, _)| Some(*choice) == self.chosen)?))
    }

    /// Draws the choices, and below them `about` with the range at the right.
    pub fn draw(&self, canvas: &mut Canvas, about: &str, search: &str, context: &Context) {
        let Some((all, chosen)) = self.placed() else { return };
        let width = |choices: &[(T, &str)]| choices.iter().map(|(_, name)| name.len() + 2).sum::<usize>();
        let fits = |first: &usize| width(&all[*first..=chosen]) + 2 <= canvas.width();
        let first = (0..chosen).find(fits).unwrap_or(chosen);
        let mut x = canvas.text(0, 0, if first > 0 { "‹" } else { "" }, theme::DIM);
        for (index, (_, name)) in all.iter().enumerate().skip(first) {
            x = match index == chosen {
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
    format!("{which}: {length} from {}", when::moment(start))
}

/// Makes the whole trace the range, here and in the timeline.
pub fn widen(context: &mut Context) {
    context.viewport.set_mark(None);
    context.viewport.fit(context.trace.extent());
}
