//! What the Top, Flame and Events views share: the two lines that head them, and parts of lists.

use crate::analysis::tables::Cell;
use crate::engine::Trace;
use crate::formats::TrackName;
use crate::model::{Span, StackId, TimeRange, Track, text};
use crate::tui::action::Action;
use crate::tui::canvas::{self, Canvas};
use crate::tui::context::Context;
use crate::tui::theme;

pub const HEIGHT: usize = 2;

/// A row of choices, of which one is chosen.
pub struct Strip<T> {
    choices: Vec<(T, &'static str)>,
    chosen: usize,
}

impl<T: Copy + PartialEq> Strip<T> {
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

/// In place of a result that is on its way.
pub fn draw_waiting(canvas: &mut Canvas, context: &Context) {
    if let Some((doing, fraction)) = context.jobs.busy() {
        canvas.remark(&format!("{doing}… {:.0}%", fraction * 100.0));
    }
}

/// A bar `share` of `width` long, to half a cell.
pub fn share_bar(share: f64, width: usize) -> String {
    let halves = (share.clamp(0.0, 1.0) * width as f64 * 2.0).round() as usize;
    "█".repeat(halves / 2) + ["", "▌"][halves % 2]
}

/// Draws a name and, dimmed, what qualifies it.
pub fn draw_named(line: &mut Canvas, name: &str, detail: &str) {
    let x = line.text(0, 0, name, theme::PLAIN);
    line.text(if x > 0 { x + 2 } else { 0 }, 0, detail, theme::DIM);
}

/// Marks a list's selected line, with a glyph too so that it shows in plain text.
pub fn draw_selected(canvas: &mut Canvas, y: usize) {
    canvas.put(0, y, '▸', theme::PLAIN);
    canvas.paint(0, y, usize::MAX, theme::SELECTED);
}

/// Innermost first, with the user's own code standing out. Where the room is short it begins at
/// that code, or shows the outer end if there is none.
pub fn draw_stack(canvas: &mut Canvas, trace: &Trace, stack: StackId) {
    let (symbols, frames) = (trace.symbols(), trace.symbols().frames(stack));
    let is_users = |frame| trace.reader().is_user_code(frame);
    let first_own = frames.iter().position(is_users).unwrap_or(frames.len());
    let skipped = first_own.saturating_sub(1).min(frames.len().saturating_sub(canvas.height()));
    for (y, frame) in frames.iter().skip(skipped).take(canvas.height()).enumerate() {
        let style = if is_users(frame) { theme::PLAIN } else { theme::DIM };
        let x = canvas.text(0, y, &symbols.text(frame.function), style);
        canvas.text(x + 2, y, &symbols.file_and_line(*frame), theme::DIM);
    }
}

/// A track's id and, dimmed, its name or else its group.
pub fn draw_track(line: &mut Canvas, trace: &Trace, track: Track) {
    let TrackName { id, name, .. } = trace.track_name(track);
    let name =
        if name.is_empty() { trace.symbols().text(trace.tracks.facts(track).group) } else { name.into() };
    let x = line.text(0, 0, &id, theme::PLAIN);
    let (x, style) = if x > 0 { (x + 1, theme::DIM) } else { (0, theme::PLAIN) };
    line.text(x, 0, shortened(&name, line.width().saturating_sub(x)), style);
}

/// Marked as a lower bound where the trace cuts the span off.
pub fn length_text(span: &Span) -> String {
    format!("{}{}", if span.is_cut() { "≥" } else { "" }, text::duration(span.duration()))
}

/// Drops the signature, then the packages one by one, until a name fits.
pub fn shortened(name: &str, width: usize) -> &str {
    if canvas::width(name) <= width {
        return name;
    }
    let mut short = name.split_once(" (").map_or(name, |(before, _)| before);
    while canvas::width(short) > width
        && let Some((dropped, rest)) = short.split_once(['/', '.'])
        && !dropped.contains([' ', '[', '<'])
        && rest.starts_with(|first: char| first.is_alphabetic() || "(_<".contains(first))
    {
        short = rest;
    }
    short
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_keeps_its_end() {
        assert_eq!(shortened("net/http.(*conn).serve", 18), "http.(*conn).serve");
        assert_eq!(shortened("net/http.(*conn).serve", 3), "serve");
        assert_eq!(shortened("android.view.View.draw (Landroid/graphics/Canvas;)V", 10), "View.draw");
        assert_eq!(shortened("[sync.Mutex]", 5), "[sync.Mutex]");
        assert_eq!(shortened("load v1.2 of a.b", 5), "load v1.2 of a.b");
    }
}
