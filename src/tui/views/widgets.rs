//! Small widgets that several views share.

use ratatui::text::{Line, Span as TextSpan};

use super::names;
use crate::engine::Trace;
use crate::model::{Frame, StackId, Track, text};
use crate::report::theme;
use crate::tui::canvas::Canvas;
use crate::tui::context::Context;

/// Shows the progress of the job whose result the view is waiting for.
pub fn draw_waiting(canvas: &mut Canvas, context: &Context) {
    if let Some((label, fraction)) = context.jobs.busy() {
        canvas.placeholder(&format!("{label}… {:.0}%", fraction * 100.0));
    }
}

/// Says that a view is empty, and what to do about it if a filter may be the cause.
pub fn draw_nothing(canvas: &mut Canvas, has_filter: bool, context: &Context) {
    canvas.placeholder(match (has_filter, context.scope.query.is_empty()) {
        (true, _) => "No match in this range. Esc clears the filter.",
        (false, false) => "None in this range and scope. Esc clears the scope.",
        (false, true) => "None in this range.",
    });
}

/// Draws a name and, dimmed, what qualifies it.
pub fn draw_named(line: &mut Canvas, name: &str, detail: &str) {
    let x = line.text(0, 0, name, theme::PLAIN);
    line.text(if x > 0 { x + 2 } else { 0 }, 0, detail, theme::DIM);
}

/// Marks a list's selected line, with a glyph too so that it shows in plain text.
pub fn draw_selected(canvas: &mut Canvas, y: usize) {
    canvas.put(0, y, '▸', theme::PLAIN);
    canvas.restyle(0, y, usize::MAX, theme::SELECTED);
}

/// Draws a stack, innermost first, with the user's own code standing out. If it does not fit, it begins at
/// that code, or shows the outer end if there is none.
pub fn draw_stack(canvas: &mut Canvas, trace: &Trace, stack: StackId) {
    let frames = trace.symbols().frames(stack);
    let first_own = frames.iter().position(|frame| frame.role.is_user_code()).unwrap_or(frames.len());
    let skipped = first_own.saturating_sub(1).min(frames.len().saturating_sub(canvas.height()));
    for (y, frame) in frames.iter().skip(skipped).take(canvas.height()).enumerate() {
        canvas.line(0, y, &frame_line(trace, *frame));
    }
}

/// The function, dimmed unless it is the user's own, and its file and line.
pub fn frame_line(trace: &Trace, frame: Frame) -> Line<'static> {
    let (function, place) =
        (trace.symbols().text(frame.function), format!("  {}", trace.symbols().file_and_line(frame)));
    let style = if frame.role.is_user_code() { theme::PLAIN } else { theme::DIM };
    Line::from(vec![TextSpan::styled(function.to_string(), style), TextSpan::styled(place, theme::DIM)])
}

/// Draws a track's id and, dimmed, its name or else its group.
pub fn draw_track(line: &mut Canvas, trace: &Trace, track: Track) {
    let (id, name) = names::id_and_name(trace, track);
    let x = line.text(0, 0, &id, theme::PLAIN);
    let (x, style) = if x > 0 { (x + 1, theme::DIM) } else { (0, theme::PLAIN) };
    line.text(x, 0, text::shorten_name(&name, line.width().saturating_sub(x)), style);
}
