//! The last line of the screen: hints, a message or a prompt, and beside it the viewer's state.

use ratatui::style::Style;

use super::action::Hint;
use super::canvas::{self, Canvas};
use super::prompt::Prompt;
use crate::report::{theme, wrap};

/// What the left part of the status line shows.
pub enum Content<'a> {
    Prompt(&'a Prompt),
    Message(&'a str, Style),
    /// As many of these hints as fit, and then the last one, which is always shown.
    Hints(&'static [Hint], Hint),
}

/// Draws the status line at the bottom of `canvas`, the whole screen. `state` is left out if room is short.
pub fn draw(canvas: &mut Canvas, content: Content, state: &str) {
    let (width, Some(y @ 1..)) = (canvas.width(), canvas.height().checked_sub(1)) else { return };
    let room = width.saturating_sub(canvas::width(state) + 3);
    let taken = match content {
        Content::Prompt(prompt) => {
            prompt.draw(canvas, y, room.max(width / 2));
            width / 2
        }
        Content::Message(text, style) => {
            // A long message, such as a command to copy by hand, spreads upwards.
            for (line, y) in wrap::text(text, style, width.saturating_sub(2)).iter().rev().zip((1..=y).rev())
            {
                canvas.fill(0, y, width, ' ', theme::PLAIN);
                canvas.line(1, y, line);
            }
            canvas::width(text) + 1
        }
        Content::Hints(hints, last) => {
            draw_hints(&mut canvas.area(0, y, room, 1), hints, last);
            0
        }
    };
    if taken <= room {
        canvas.text_right(width.saturating_sub(1), y, state, theme::DIM);
    }
}

fn draw_hints(canvas: &mut Canvas, hints: &[Hint], last: Hint) {
    let keys = |(actions, _): &Hint| actions.iter().map(|action| action.key()).collect::<Vec<_>>().join("/");
    let width = |hint: &Hint| canvas::width(&keys(hint)) + canvas::width(hint.1) + 3;
    let mut room = (canvas.width() + 1).saturating_sub(width(&last));
    let mut fits = |hint: &&Hint| room.checked_sub(width(hint)).map(|left| room = left).is_some();
    let mut x = 1;
    for hint in hints.iter().filter(|hint| hint.0 != last.0).take_while(&mut fits).chain([&last]) {
        x = canvas.text(x, 0, &keys(hint), theme::ACCENT);
        x = canvas.text(x + 1, 0, hint.1, theme::DIM) + 2;
    }
}
