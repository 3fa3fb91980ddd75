//! What surrounds the views: the title line with its tabs, and the frames of overlays.

use std::ops::Range;

use super::action::Action;
use super::canvas::{self, Canvas, Size};
use super::views::View;
use crate::analysis::words;
use crate::engine::Inputs;
use crate::model::text;
use crate::report::theme;

/// A border and a space on each side of an overlay.
const FRAME: Size = Size { width: 4, height: 2 };
/// Fewer columns than this of what lies beside an overlay are only clutter.
const MIN_BESIDE: usize = 10;
/// The room that the file's name is sure of before the tabs get theirs.
const NAME_ROOM: usize = 24;
/// What it keeps of that beside a count of warnings.
const MIN_NAME: usize = 4;

/// Each tab's text and columns. Where they do not fit, only the shown one keeps its title.
pub fn tabs(titles: &[String], shown: usize, width: usize) -> Vec<(String, Range<usize>)> {
    let labels = |all: bool| {
        let label = |(tab, title)| {
            if all || tab == shown { format!(" {} {title} ", tab + 1) } else { format!(" {} ", tab + 1) }
        };
        titles.iter().enumerate().map(label).collect::<Vec<_>>()
    };
    let length = |labels: &[String]| labels.iter().map(String::len).sum::<usize>();
    let fitting =
        [labels(true), labels(false)].into_iter().find(|labels| length(labels) + NAME_ROOM <= width);
    let labels = fitting.unwrap_or_default();
    let mut x = width - length(&labels);
    let place = |label: String| {
        x += label.len();
        let columns = x - label.len()..x;
        (label, columns)
    };
    labels.into_iter().map(place).collect()
}

pub fn title(
    canvas: &mut Canvas,
    name: &str,
    inputs: Option<&Inputs>,
    warnings: usize,
    tabs: (&[String], usize),
) {
    let placed = self::tabs(tabs.0, tabs.1, canvas.width());
    for (tab, (label, columns)) in placed.iter().enumerate() {
        canvas.text(columns.start, 0, label, if tab == tabs.1 { theme::SELECTED } else { theme::DIM });
    }
    let mut room = canvas.part(0, 0, placed.first().map_or(usize::MAX, |(_, columns)| columns.start - 1), 1);
    let mut facts = Vec::new();
    let mut name_end = room.width();
    if warnings > 0 {
        let warned = format!(" {} ({})", words::counted(warnings as u64, "warning"), Action::About.key());
        // That the file is damaged matters more than the end of its name.
        name_end = name_end.checked_sub(warned.len() + 1).filter(|&end| end >= MIN_NAME).unwrap_or(name_end);
        facts.push((warned, theme::WARNING));
    }
    let mut x = room.part(0, 0, name_end, 1).text(1, 0, name, theme::STRONG) + 1;
    if let Some(Inputs { meta, source, .. }) = inputs {
        facts.push((format!("{} {}", if warnings > 0 { " ·" } else { "" }, meta.title), theme::DIM));
        facts.push((format!(" · {}", text::duration(meta.duration)), theme::DIM));
        facts.push((format!(" · {}", text::size(source.bytes().len() as u64)), theme::DIM));
    }
    for (fact, style) in facts {
        if x + canvas::width(&fact) > room.width() {
            break;
        }
        x = room.text(x, 0, &fact, style);
    }
}

/// The room inside an overlay's frame.
pub fn overlay_size(overlay: &dyn View, screen: Size) -> Size {
    let most = Size {
        width: screen.width.saturating_sub(FRAME.width),
        height: screen.height.saturating_sub(FRAME.height),
    };
    let wanted = overlay.wanted_size();
    let width = wanted.width.max(canvas::width(&overlay.title()) + 2);
    let leaves_slivers = most.width.saturating_sub(width) < 2 * MIN_BESIDE;
    Size { width: if leaves_slivers { most.width } else { width }, height: wanted.height.min(most.height) }
}

/// Draws the frame, and returns the room inside it.
pub fn overlay_frame<'a>(canvas: &'a mut Canvas, overlay: &dyn View) -> Canvas<'a> {
    let inner = overlay_size(overlay, Size { width: canvas.width(), height: canvas.height() });
    let (width, height) = (inner.width + FRAME.width, inner.height + FRAME.height);
    let (left, top) = (canvas.width().saturating_sub(width) / 2, canvas.height().saturating_sub(height) / 2);
    let mut frame = canvas.part(left, top, width, height);
    for y in 0..height {
        let [first, middle, last] = match y {
            0 => ['╭', '─', '╮'],
            _ if y == height - 1 => ['╰', '─', '╯'],
            _ => ['│', ' ', '│'],
        };
        frame.put(0, y, first, theme::DIM);
        frame.fill(1, y, width - 2, middle, if middle == ' ' { theme::PLAIN } else { theme::DIM });
        frame.put(width - 1, y, last, theme::DIM);
    }
    frame.part(2, 0, inner.width, 1).text(0, 0, &format!(" {} ", overlay.title()), theme::STRONG);
    canvas.part(left + 2, top + 1, inner.width, inner.height)
}
