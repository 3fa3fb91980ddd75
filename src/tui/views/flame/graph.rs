//! Drawing a flame graph, and moving among its bars.

use std::ops::Range;
use std::sync::Arc;

use crate::analysis::flame::Flame;
use crate::analysis::profile::ProfileKind;
use crate::engine::Trace;
use crate::model::{Symbols, TimeRange};
use crate::report::theme;
use crate::tui::action::Action;
use crate::tui::canvas::Canvas;

/// What a graph is built from.
pub type GraphKey = (ProfileKind, TimeRange);

/// Which bar is selected, which fills the width, and which depth is on the first line.
#[derive(Clone, Copy, Debug, Default)]
pub struct Focus {
    pub selected: usize,
    pub zoomed: usize,
    top: usize,
}

/// A [`Focus`] as call paths of names, which stay valid in another graph or after a reload.
#[derive(Clone)]
pub struct SavedFocus {
    /// The paths to the selected bar and to the zoomed one.
    paths: [Vec<String>; 2],
    top: usize,
}

impl SavedFocus {
    pub fn restore(self, flame: &Flame, symbols: &Symbols) -> Focus {
        let find =
            |path: Vec<String>| flame.find(&path.iter().map(|name| symbols.label(name)).collect::<Vec<_>>());
        let [selected, zoomed] = self.paths.map(find);
        Focus { selected, zoomed, top: self.top }
    }
}

impl Focus {
    pub fn saved_focus(self, flame: &Flame, symbols: &Symbols) -> SavedFocus {
        let path =
            |bar| flame.path(bar).into_iter().map(|function| symbols.text(function).to_string()).collect();
        SavedFocus { paths: [self.selected, self.zoomed].map(path), top: self.top }
    }

    /// Selects a bar and zooms as little as leaves it wide enough to read.
    pub fn reveal(&mut self, flame: &Flame, bar: usize) {
        const MIN_SHARE: i64 = 10;
        let is_narrow_enough = |&up: &usize| flame.bars[up].total / MIN_SHARE <= flame.bars[bar].total;
        self.zoomed = flame.ancestry(bar).take_while(is_narrow_enough).last().unwrap_or(bar);
        self.selected = bar;
    }

    /// Scrolls to keep the selection in view, with some of its callees.
    pub fn fit(&mut self, flame: &Flame, height: usize) {
        let (depth, margin) = (flame.bars[self.selected].depth(), height / 4);
        self.top = self
            .top
            .min(depth.saturating_sub(margin))
            .max((depth + margin + 1).saturating_sub(height.max(1)));
    }

    pub fn handle(&mut self, action: Action, flame: &Flame, page: usize) {
        let bar = flame.bars[self.selected];
        let up = |steps: usize| flame.ancestry(self.selected).take(steps.saturating_add(1)).last();
        let down = |steps: usize| {
            let toward_zoomed = |child: &usize| flame.subtree(*child).contains(&self.zoomed);
            let next =
                |&bar: &usize| flame.children(bar).find(|child| bar >= self.zoomed || toward_zoomed(child));
            std::iter::successors(Some(self.selected), next).take(steps.saturating_add(1)).last()
        };
        let beside = |other: &usize| flame.bars[*other].depth() == bar.depth();
        let within = flame.subtree(self.zoomed);
        let target = match action {
            Action::Up => up(1),
            Action::Down => down(1),
            Action::PageUp => up(page),
            Action::PageDown => down(page),
            Action::First => Some(0),
            Action::Last => down(usize::MAX),
            Action::Left => (within.start..self.selected).rfind(beside),
            Action::Right => (bar.end()..within.end).find(beside),
            Action::Enter | Action::ZoomIn => return self.zoomed = self.selected,
            Action::FitAll | Action::Escape => return self.zoomed = 0,
            Action::ZoomOut => {
                let is_wider = |&up: &usize| flame.bars[up].total > flame.bars[self.zoomed].total;
                return self.zoomed = flame.ancestry(self.zoomed).find(is_wider).unwrap_or(0);
            }
            _ => None,
        };
        self.selected = target.unwrap_or(self.selected);
    }
}

/// A weight, with its share of the whole graph.
pub fn weight_text(flame: &Flame, weight: i64) -> String {
    format!("{} ({:.1}%)", flame.unit.text(weight), weight as f64 * 100.0 / flame.total().max(1) as f64)
}

pub fn name(trace: &Trace, flame: &Flame, bar: usize) -> Arc<str> {
    match bar {
        0 => "all".into(),
        _ if flame.bars[bar].function.is_none() => "(no name)".into(),
        _ => trace.symbols().text(flame.bars[bar].function),
    }
}

/// Draws the graph. `found` lists the bars that match the search, in order.
pub fn draw(canvas: &mut Canvas, trace: &Trace, flame: &Flame, focus: &Focus, found: &[usize]) {
    let (zoomed, width) = (flame.bars[focus.zoomed], canvas.width());
    let column = |weight: i64| {
        let share = weight.saturating_sub(zoomed.offset) as f64 / zoomed.total.max(1) as f64;
        (share.clamp(0.0, 1.0) * width as f64).round() as usize
    };
    let columns = |bar: usize| {
        let bar = &flame.bars[bar];
        column(bar.offset)..column(bar.offset.saturating_add(bar.total))
    };
    let row = |bar: usize| flame.bars[bar].depth().checked_sub(focus.top);
    let has_match = |bars: Range<usize>| {
        found.get(found.partition_point(|&bar| bar < bars.start)).is_some_and(|bar| bars.contains(bar))
    };
    let paint = |canvas: &mut Canvas, bar: usize, at: Range<usize>| {
        let Some(y) = row(bar) else { return };
        let name = name(trace, flame, bar);
        let (edge, style) = match bar {
            _ if bar == focus.selected => ('▸', theme::SELECTED),
            _ if has_match(bar..bar + 1) => ('◆', theme::MATCH),
            _ if bar < focus.zoomed => (theme::BAR_EDGE, theme::DIM),
            _ => (theme::BAR_EDGE, theme::bar(theme::color_of_name(&name))),
        };
        canvas.fill(at.start, y, at.len(), ' ', style);
        canvas.put(at.start, y, edge, style);
        if at.len() > 2 {
            let name = trace.shorten_title(&name, at.len() - 1);
            canvas.area(at.start + 1, y, at.len() - 1, 1).text(0, 0, &name, style);
        }
    };

    let (mut pending, mut is_deeper) = (vec![focus.zoomed], false);
    while let Some(bar) = pending.pop() {
        if row(bar).is_some_and(|y| y >= canvas.height()) {
            is_deeper = true;
            continue;
        }
        paint(canvas, bar, columns(bar));
        let parent = flame.bars[bar];
        let end = column(parent.offset.saturating_add(parent.total - parent.own));
        if parent.own < parent.total
            && end < columns(bar).end
            && let Some(y) = row(bar + 1)
        {
            // Without colours, nothing else would show where the last callee ends.
            canvas.put(end, y, theme::BAR_EDGE, theme::DIM);
        }
        for child in flame.children(bar) {
            if flame.bars[child].total as f64 * width as f64 >= zoomed.total as f64
                && !columns(child).is_empty()
            {
                pending.push(child);
                continue;
            }
            // This one and the lighter ones after it are each narrower than a cell.
            let start = columns(child).start;
            let style = if has_match(child..parent.end()) { theme::MATCH } else { theme::DIM };
            row(child).into_iter().for_each(|y| canvas.fill(start, y, end.saturating_sub(start), '·', style));
            break;
        }
    }
    flame.ancestry(focus.zoomed).skip(1).for_each(|bar| paint(canvas, bar, 0..width));
    // The path to the selection is drawn however narrow it is.
    for bar in flame.ancestry(focus.selected).take_while(|&bar| bar > focus.zoomed) {
        let start = columns(bar).start.min(width.saturating_sub(1));
        paint(canvas, bar, start..columns(bar).end.max(start + 1));
    }
    for (y, is_more, arrow) in
        [(0, focus.top > 0, " ↑ "), (canvas.height().saturating_sub(1), is_deeper, " ↓ ")]
    {
        if is_more {
            canvas.text_right(width, y, arrow, theme::ACCENT);
        }
    }
}
