//! The two lines above the lanes: the minimap of the whole trace, and the ruler.

use super::geometry::label_width;
use crate::engine::{Activity, Series};
use crate::formats::TraceMeta;
use crate::model::{Kind, Nanos, TimeRange};
use crate::query::when;
use crate::report::theme;
use crate::tui::canvas::{self, Canvas};
use crate::tui::context::Marker;
use crate::tui::viewport::Viewport;

const MILLISECOND: Nanos = 1_000_000;
const SECOND: Nanos = 1000 * MILLISECOND;
/// The minimap shows the first of these that the trace has.
const MEASURES: [&[Kind]; 7] = {
    use Kind::*;
    [&[Running], &[Span], &[Sample], &[Task], &[Instant, Log], &[KernelCall], &[Interrupt]]
};

/// The minimap's own viewport. It has the cells of the fully zoomed-out view, so that the two line up.
pub fn minimap_viewport(viewport: &Viewport, duration: Nanos) -> Viewport {
    let mut whole = Viewport::new(duration);
    whole.resize(viewport.columns(), duration);
    whole
}

pub fn minimap(canvas: &mut Canvas, viewport: &Viewport, activity: &Activity, markers: &[Marker]) {
    let (left, end) = (label_width(canvas.width()), activity.range().end);
    canvas.area(0, 0, left.saturating_sub(1), 1).text(1, 0, "whole trace", theme::DIM);
    let mut canvas = canvas.area(left, 0, viewport.columns(), 1);
    let grid = minimap_viewport(viewport, end).grid();
    let sum_of = |kinds: &[Kind]| {
        let each = kinds.iter().map(|&kind| grid.resample(activity, Series::Of(kind)));
        each.reduce(|sums, more| sums.into_iter().zip(more).map(|(a, b)| a.saturating_add(b)).collect())
    };
    let sums = MEASURES
        .into_iter()
        .filter_map(sum_of)
        .find(|sums| sums.iter().any(|&sum| sum > 0))
        .unwrap_or_else(|| vec![0; grid.count]);
    let peak = sums.iter().copied().max().unwrap_or(0).max(1) as f64;
    let window = grid.cells_of(viewport.visible());
    for (column, &sum) in sums.iter().enumerate() {
        let is_in_view = window.contains(&column) && !viewport.shows_all();
        let style = if is_in_view { theme::of(Kind::Span) } else { theme::DIM };
        canvas.put(column, 0, theme::level(sum as f64 / peak), style);
    }
    for marker in markers.iter().rev() {
        let columns = grid.cells_of(marker.range);
        canvas.restyle(columns.start, 0, columns.len(), marker.style);
        canvas.put(columns.start.midpoint(columns.end), 0, '▼', marker.style);
    }
    if !viewport.shows_all() {
        canvas.put(window.start.saturating_sub(1), 0, '[', theme::ACCENT);
        canvas.put(window.end.min(canvas.width().saturating_sub(1)), 0, ']', theme::ACCENT);
    }
}

pub fn ruler(canvas: &mut Canvas, viewport: &Viewport, meta: &TraceMeta, as_clock: bool) {
    let (left, visible) = (label_width(canvas.width()), viewport.visible());
    let label = |time, step| time_label(meta, time, step, visible.end, as_clock);
    let at_cursor = label(viewport.cursor, viewport.cell());
    canvas.area(0, 0, left.saturating_sub(1), 1).text(1, 0, &at_cursor, theme::ACCENT);
    let mut canvas = canvas.area(left, 0, viewport.columns(), 1);
    let steps = (0..19).flat_map(|power| [1, 2, 5].map(|step| 10i64.pow(power).saturating_mul(step)));
    let mut wide_enough =
        steps.filter(|&step| step / viewport.cell() >= canvas::width(&label(visible.end, step)) as Nanos + 4);
    if let Some(step) = wide_enough.next() {
        // When the time of day is shown, the ticks fall on its round times.
        let phase = meta.clocks.wall.filter(|_| as_clock).map_or(0, |start| start.rem_euclid(step));
        let first = visible.start + (-visible.start - phase).rem_euclid(step);
        let ticks = std::iter::successors(Some(first), |time| time.checked_add(step));
        for time in ticks.take_while(|&time| time <= visible.end) {
            let (column, text) = (viewport.column_of(time) as usize, label(time, step));
            canvas.put(column, 0, '╷', theme::DIM);
            let under_cursor =
                (column + 1..=column + canvas::width(&text)).contains(&viewport.cursor_column());
            if column + canvas::width(&text) < canvas.width() && !under_cursor {
                canvas.text(column + 1, 0, &text, theme::DIM);
            }
        }
    }
    canvas.put(viewport.cursor_column(), 0, '▼', theme::ACCENT);
    if let Some(marked) = viewport.marked() {
        let columns = viewport.grid().cells_of(marked);
        canvas.restyle(columns.start, 0, columns.len(), theme::MATCH);
    }
}

/// A time with just the digits that tell apart times `step` apart, in the unit that suits `greatest`.
pub fn time_label(meta: &TraceMeta, time: Nanos, step: Nanos, greatest: Nanos, as_clock: bool) -> String {
    let digits = |time: Nanos, unit: Nanos| {
        let (all, wanted) =
            (unit.ilog10() as usize, unit.ilog10().saturating_sub(step.max(1).ilog10()) as usize);
        if wanted == 0 {
            String::new()
        } else {
            format!(".{:0all$}", time.rem_euclid(unit))[..=wanted].into()
        }
    };
    if let Some((clock, start)) = when::clock_time(meta, time).zip(meta.clocks.wall).filter(|_| as_clock) {
        return format!("{}{}", clock.split('.').next().unwrap_or_default(), digits(start + time, SECOND));
    }
    let units = [("s", SECOND), ("ms", MILLISECOND), ("µs", 1000)];
    let (name, unit) = units.into_iter().find(|&(_, unit)| greatest >= unit).unwrap_or(("ns", 1));
    format!("{}{} {name}", time / unit, digits(time, unit))
}

/// Both ends of a range, with enough digits to tell them apart.
pub fn range_label(meta: &TraceMeta, range: TimeRange, as_clock: bool) -> String {
    let label = |time| time_label(meta, time, range.duration() / 100, range.end, as_clock);
    if range.duration() == 0 {
        format!("at {}", label(range.start))
    } else {
        format!("{} → {}", label(range.start), label(range.end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_have_the_digits_that_the_step_needs() {
        let label = |time, step| time_label(&TraceMeta::default(), time, step, time, false);
        assert_eq!([label(2 * SECOND, SECOND), label(1_450_000_000, 50 * MILLISECOND)], ["2 s", "1.45 s"]);
        assert_eq!(
            [label(2_000_000_007, 1), label(80_500, 500), label(7, 0)],
            ["2.000000007 s", "80.5 µs", "7 ns"]
        );
    }
}
