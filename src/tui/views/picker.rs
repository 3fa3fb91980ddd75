//! The two lines at the top of the Top, Flame and Events views: what can be shown, and for which range.

use crate::model::{TimeRange, text};
use crate::query::Query;
use crate::query::when;
use crate::report::theme;
use crate::tui::action::Action;
use crate::tui::canvas::{self, Canvas};
use crate::tui::context::Context;

pub const HEIGHT: usize = 2;

/// A row of choices, of which one is chosen.
pub struct Picker<T> {
    /// `None` until the view is first shown.
    options: Option<Vec<(T, &'static str)>>,
    chosen: Option<T>,
}

impl<T> Default for Picker<T> {
    fn default() -> Self {
        Self { options: None, chosen: None }
    }
}

impl<T: Copy + PartialEq> Picker<T> {
    /// Keeps only the choice, since the reloaded trace may have other options.
    pub fn for_reload(&self) -> Self {
        Self { options: None, chosen: self.chosen }
    }

    /// Lists the options on the first call. `list` gives them, and the one to start with.
    pub fn init(&mut self, name: fn(T) -> &'static str, list: impl FnOnce() -> (Vec<T>, T)) {
        if self.options.is_none() {
            let (all, usual) = list();
            let mut wanted = self.chosen.into_iter().chain([usual]).chain(all.first().copied());
            self.chosen = wanted.find(|choice| all.contains(choice));
            self.options = Some(all.into_iter().map(|choice| (choice, name(choice))).collect());
        }
    }

    /// `None` if there is nothing to choose from.
    pub fn chosen(&self) -> Option<T> {
        self.chosen
    }

    pub fn choose(&mut self, choice: T) {
        self.chosen = Some(choice);
    }

    pub fn step(&mut self, forward: bool) {
        if let Some((all, chosen)) = self.options_and_index() {
            self.chosen = Some(all[(chosen + if forward { 1 } else { all.len() - 1 }) % all.len()].0);
        }
    }

    /// All options, and the index of the chosen one.
    fn options_and_index(&self) -> Option<(&[(T, &'static str)], usize)> {
        let all = self.options.as_deref()?;
        Some((all, all.iter().position(|(choice, _)| Some(*choice) == self.chosen)?))
    }

    /// Draws the choices. Below them go what the view has been narrowed to, `about`, and the range at the right.
    pub fn draw(&self, canvas: &mut Canvas, (row, search): (&str, &Query), about: &str, context: &Context) {
        let Some((all, chosen)) = self.options_and_index() else { return };
        let width = |options: &[(T, &str)]| options.iter().map(|(_, name)| name.len() + 2).sum::<usize>();
        let fits = |first: &usize| width(&all[*first..=chosen]) + 2 <= canvas.width();
        let first = (0..chosen).find(fits).unwrap_or(chosen);
        let mut x = canvas.text(0, 0, if first > 0 { "‹" } else { "" }, theme::DIM);
        for (index, (_, name)) in all.iter().enumerate().skip(first) {
            x = match index == chosen {
                true => canvas.text(x, 0, &format!("[{name}]"), theme::ACCENT),
                false => canvas.text(x, 0, &format!(" {name} "), theme::PLAIN),
            };
        }
        let end = canvas.text_right(canvas.width().saturating_sub(1), 1, &range_text(context), theme::DIM);
        let mut line = canvas.area(1, 1, end.saturating_sub(3), 1);
        let search =
            if search.is_empty() { String::new() } else { format!("{}{search}", Action::Search.key()) };
        // A long filter is cut so that what follows it keeps some of the line.
        let (mut x, room) =
            (0, line.width() - canvas::width(about).saturating_add(2).min(line.width() * 2 / 5));
        let row_room = room.saturating_sub(canvas::width(&search) + 2).max(room / 2);
        for (text, room) in [(row, if search.is_empty() { room } else { row_room }), (&search, room)] {
            if !text.is_empty() {
                x = line.area(0, 0, room, 1).text(x, 0, text, theme::MATCH) + 2;
            }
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
