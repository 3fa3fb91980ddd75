//! The selected row of a table: how its durations are spread, its longest instances, its stack.

use crate::analysis::tables::{Row, Spread};
use crate::analysis::words::length_text;
use crate::engine::Trace;
use crate::model::{Key, Span, Stats, text};
use crate::query::when;
use crate::report::theme;
use crate::tui::canvas::{self, Canvas};
use crate::tui::views::{names, widgets};

/// From this width on, the instances and the stack stand side by side.
const THREE_PANES: usize = 150;

pub fn draw(canvas: &mut Canvas, trace: &Trace, row: &Row) {
    let stats = &*row.stats;
    canvas.rule(0);
    let unfinished = match stats.unfinished() {
        0 => String::new(),
        count => {
            let note = if row.own > row.total { "self includes " } else { "" };
            format!(" {note}{} unfinished, {} ", text::count(count), text::duration(stats.unfinished_total()))
        }
    };
    let end = canvas.text_right(canvas.width().saturating_sub(1), 0, &unfinished, theme::WARNING);
    let name = names::value(&row.name, end.saturating_sub(4));
    let title = format!(" {} ", format!("{name}  {}", row.short_place(trace)).trim());
    canvas.area(1, 0, end.saturating_sub(2), 1).text(0, 0, &title, theme::STRONG);
    let Some(worst) = row.worst() else { return };

    let is_wide = canvas.width() >= THREE_PANES;
    let left = if is_wide { canvas.width() / 3 } else { canvas.width() * 2 / 5 };
    draw_histogram(&mut canvas.area(1, 1, left.saturating_sub(1), usize::MAX), stats, worst);
    let mut rest = canvas.area(left + 3, 1, usize::MAX, usize::MAX);
    let stack = row.stack.or(Key::of(worst).stack);
    if is_wide {
        let middle = (rest.width() / 2).min(64);
        draw_instances(&mut rest.area(0, 0, middle - 2, usize::MAX), trace, stats, worst);
        widgets::draw_stack(&mut rest.area(middle, 0, usize::MAX, usize::MAX), trace, stack);
    } else if stack.is_none() {
        draw_instances(&mut rest, trace, stats, worst);
    } else {
        draw_instances(&mut rest.rows(0, 1), trace, stats, worst);
        widgets::draw_stack(&mut rest.rows(1, usize::MAX), trace, stack);
    }
}

/// Lists the longest instances, starting with the one that Enter goes to.
fn draw_instances(canvas: &mut Canvas, trace: &Trace, stats: &Stats, worst: &Span) {
    let others = stats.worst().iter().filter(|span| !std::ptr::eq(*span, worst));
    for (y, span) in [worst].into_iter().chain(others).enumerate() {
        let style = if y == 0 { theme::STRONG } else { theme::PLAIN };
        canvas.text_right(8, y, &length_text(span), style);
        let x = canvas.text(9, y, &format!("at {}", when::moment(span.start)), theme::DIM);
        widgets::draw_track(&mut canvas.area(x + 2, y, usize::MAX, 1), trace, span.track);
    }
}

fn draw_histogram(canvas: &mut Canvas, stats: &Stats, worst: &Span) {
    let Some(spread) = Spread::new(stats, canvas.width()) else {
        canvas.text(0, 0, "None of these finished.", theme::DIM);
        return;
    };
    let height = canvas.height().saturating_sub(2);
    let tallest = spread.steps.iter().copied().fold(0.0, f64::max);
    for (x, count) in spread.steps.iter().enumerate() {
        // The square root keeps a thin tail in sight beside the bulk.
        let rows = (count / tallest).sqrt() * height as f64;
        for y in 0..height {
            canvas.put(x, height - 1 - y, theme::level(rows - y as f64), theme::of(worst.kind));
        }
    }
    canvas.rule(height);
    let mut free = 0;
    for (name, duration) in [("p50", stats.quantile(0.5)), ("p99", stats.quantile(0.99))] {
        let x = spread.step_of(duration);
        canvas.put(x, height, '▴', theme::ACCENT);
        if x >= free + name.len() {
            canvas.text_right(x, height, name, theme::ACCENT);
        } else if x >= free && name == "p99" && x + name.len() < canvas.width() {
            canvas.text(x + 1, height, name, theme::ACCENT);
        }
        free = x + 1;
    }
    let (least, greatest) = (text::duration(spread.least), text::duration(stats.max()));
    let middle = text::duration((((spread.least + 1) as f64) * spread.greatest as f64).sqrt() as i64);
    canvas.text(0, height + 1, &least, theme::DIM);
    canvas.text_right(canvas.width(), height + 1, &greatest, theme::DIM);
    if canvas.width() >= 28 {
        canvas.text((canvas.width() - canvas::width(&middle)) / 2, height + 1, &middle, theme::DIM);
    }
}
