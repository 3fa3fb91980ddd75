//! The overlay that says why the selected span was slow. Enter on a row goes to that row's span.

use std::sync::Arc;

use super::widgets;
use crate::analysis::findings::explain;
use crate::model::{Kind, Span};
use crate::report::why::{self as report, Row};
use crate::tui::action::{Action, Hint};
use crate::tui::canvas::{Canvas, Size};
use crate::tui::context::{Context, Jump};
use crate::tui::jobs::Job;
use crate::tui::page;
use crate::tui::scroll::Scroll;
use crate::tui::view::View;

/// Room for the mark of the selected row.
const INDENT: usize = 2;
/// The overlay's size while it shows only progress.
const MIN_ROOM: Size = Size { width: 40, height: 3 };

/// The explanation of one span.
pub struct Why {
    span: Span,
    job: Job<Span, Vec<Row>>,
    scroll: Scroll,
}

impl Why {
    /// Returns `None`, and says so in the status line, if there is nothing to explain.
    pub fn of(span: Option<Span>, context: &mut Context) -> Option<Self> {
        let span = span.filter(|span| !span.kind.is_moment() && span.kind != Kind::Counter);
        if span.is_none() {
            context.warn("select a task, a span or a wait first");
        }
        Some(Self { span: span?, job: Job::default(), scroll: Scroll::default() })
    }

    fn rows(&self) -> &[Row] {
        self.job.latest().map_or(&[], Vec::as_slice)
    }
}

impl View for Why {
    fn title(&self) -> String {
        "Why was this slow?".into()
    }

    fn hints(&self) -> &'static [Hint] {
        use Action::*;
        &[(&[Down, Up], "move"), (&[Enter], "timeline"), (&[Why], "explain that")]
    }

    fn wanted_size(&self) -> Size {
        let Size { width, height } = page::room_for(self.rows().iter().map(|row| &row.line));
        Size { width: (width + INDENT).max(MIN_ROOM.width), height: height.max(MIN_ROOM.height) }
    }

    fn update(&mut self, size: Size, context: &mut Context) {
        let (trace, span) = (Arc::clone(&context.trace), self.span);
        self.job.request(&context.jobs, "explaining", span, move |progress| {
            Ok(report::rows(&trace, &explain(&trace, span, progress)?))
        });
        self.scroll.fit(self.rows().len(), size.height);
    }

    fn handle(&mut self, action: Action, context: &mut Context) {
        let has_span = |row: &Row| row.span.is_some();
        let (rows, at) = (self.rows(), self.scroll.selected);
        let next = match action {
            Action::Down => (at + 1..rows.len()).find(|&row| has_span(&rows[row])),
            Action::Up => (0..at.min(rows.len())).rfind(|&row| has_span(&rows[row])),
            _ => None,
        };
        match (action, next) {
            (_, Some(row)) => self.scroll.selected = row,
            (Action::Enter, _) if let Some(span) = self.selected_span(context) => {
                context.jump(Jump::to(span))
            }
            _ => drop(self.scroll.handle(action)),
        }
    }

    /// The rows of a stack have no span of their own, and count as the row above them.
    fn selected_span(&self, _: &Context) -> Option<Span> {
        self.rows().iter().take(self.scroll.selected + 1).rev().find_map(|row| row.span)
    }

    fn draw(&self, canvas: &mut Canvas, context: &Context) {
        if self.rows().is_empty() {
            return widgets::draw_waiting(canvas, context);
        }
        for (y, row) in self.scroll.visible().enumerate() {
            canvas.line(INDENT, y, &self.rows()[row].line);
            if row == self.scroll.selected {
                widgets::draw_selected(canvas, y);
            }
        }
        page::draw_more(canvas, self.rows().len() - self.scroll.visible().end);
    }
}
