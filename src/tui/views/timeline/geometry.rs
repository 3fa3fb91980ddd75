//! How the timeline divides the screen.

use crate::tui::canvas::Size;

/// The minimap and the ruler.
const AXIS_HEIGHT: usize = 2;

/// From the top: the banner, the minimap, the ruler, the lanes, and the pane of details.
#[derive(Clone, Copy, Default)]
pub struct Geometry {
    pub width: usize,
    pub minimap_y: usize,
    pub lanes_y: usize,
    pub lanes_height: usize,
}

impl Geometry {
    pub fn new(size: Size, banner_height: usize, shows_details: bool) -> Self {
        let lanes_y = banner_height + AXIS_HEIGHT;
        let room = size.height.saturating_sub(lanes_y);
        let pane = if shows_details && room >= 8 { (room / 6 + 2).min(11) } else { usize::from(room >= 4) };
        Self { width: size.width, minimap_y: banner_height, lanes_y, lanes_height: room - pane }
    }
}

/// How many of `width` columns the names of lanes take.
pub fn label_width(width: usize) -> usize {
    (width / 8 + 10).min(width / 3).min(40)
}

/// How many of `width` columns show time.
pub fn columns(width: usize) -> usize {
    (width - label_width(width)).max(1)
}
