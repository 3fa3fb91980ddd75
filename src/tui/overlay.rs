//! The size and the border of a view that is drawn over another.

use super::canvas::{self, Canvas, Size};
use super::view::View;
use crate::report::theme;

/// A border and a space on each side of an overlay.
const BORDER: Size = Size { width: 4, height: 2 };
/// An overlay takes the whole width if it would leave fewer columns than this on each side.
const MIN_BESIDE: usize = 10;

/// The most room that any overlay can have inside its border.
pub fn max_inner_size(screen: Size) -> Size {
    Size {
        width: screen.width.saturating_sub(BORDER.width),
        height: screen.height.saturating_sub(BORDER.height),
    }
}

/// The room inside an overlay's border.
pub fn inner_size(overlay: &dyn View, screen: Size) -> Size {
    let max = max_inner_size(screen);
    let wanted = overlay.wanted_size();
    let width = wanted.width.max(canvas::width(&overlay.title()) + 2);
    let leaves_slivers = max.width.saturating_sub(width) < 2 * MIN_BESIDE;
    Size { width: if leaves_slivers { max.width } else { width }, height: wanted.height.min(max.height) }
}

/// Draws the border, and returns the room inside it.
pub fn draw_border<'a>(canvas: &'a mut Canvas, overlay: &dyn View) -> Canvas<'a> {
    let inner = inner_size(overlay, Size { width: canvas.width(), height: canvas.height() });
    let (width, height) = (inner.width + BORDER.width, inner.height + BORDER.height);
    let (left, top) = (canvas.width().saturating_sub(width) / 2, canvas.height().saturating_sub(height) / 2);
    let mut border = canvas.area(left, top, width, height);
    for y in 0..height {
        let [first, middle, last] = match y {
            0 => ['╭', '─', '╮'],
            _ if y == height - 1 => ['╰', '─', '╯'],
            _ => ['│', ' ', '│'],
        };
        border.put(0, y, first, theme::DIM);
        border.fill(1, y, width - 2, middle, if middle == ' ' { theme::PLAIN } else { theme::DIM });
        border.put(width - 1, y, last, theme::DIM);
    }
    border.area(2, 0, inner.width, 1).text(0, 0, &format!(" {} ", overlay.title()), theme::STRONG);
    canvas.area(left + 2, top + 1, inner.width, inner.height)
}
