//! The banner above the minimap, which names the worst finding. A culprit that would be cut off gets a second
//! line.

use crate::report::theme;
use crate::tui::action::Action;
use crate::tui::canvas::{self, Canvas, Size};
use crate::tui::context::Banner;

/// On a screen with fewer lines than this, the banner keeps to one.
const MIN_HEIGHT: usize = 16;

pub fn height(banner: &Banner, size: Size) -> usize {
    let fits = 1 + canvas::width(&in_one_line(banner)) + key_hint(banner).len() <= size.width;
    if fits || banner.culprit.is_none() || size.height < MIN_HEIGHT { 1 } else { 2 }
}

pub fn draw(canvas: &mut Canvas, banner: &Banner) {
    let (y, last) = match &banner.culprit {
        Some(culprit) if canvas.height() > 1 => {
            canvas.text(1, 0, &banner.text, banner.style);
            (1, format!("look at {culprit}"))
        }
        _ => (0, in_one_line(banner)),
    };
    let key_hint = key_hint(banner);
    let room = canvas.width().saturating_sub(key_hint.len());
    let end = canvas.area(0, y, room, 1).text(1, 0, &last, banner.style);
    canvas.text(end, y, &key_hint, theme::ACCENT);
}

/// A function that the text ends with is not named again.
fn in_one_line(Banner { text, culprit, .. }: &Banner) -> String {
    let Some(culprit) = culprit else { return text.clone() };
    match culprit.rsplit_once(' ') {
        Some((function, place)) if place.contains(':') && text.ends_with(&format!(" {function}")) => {
            format!("{text} · {place}")
        }
        _ => format!("{text} · {culprit}"),
    }
}

fn key_hint(banner: &Banner) -> String {
    if banner.has_finding { format!("  {} goes there ", Action::GoToFinding.key()) } else { String::new() }
}
