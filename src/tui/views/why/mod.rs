//! The overlay that says why the selected span was slow. Enter on a row goes to what it tells of.

use std::sync::Arc;

use super::{Hint, View, parts};
use crate::analysis::why::explain;
use crate::model::{Kind, Span};
use crate::report::why::{self as report, Row};
use crate::tui::action::Action;
use crate::tui::canvas::{Canvas, Size};
use crate::tui::context::{Context, Jump};
use crate::tui::jobs::Job;
use crate::tui::page;
use crate::tui::scroll::Scroll;

/// Room for the mark of the selected row.
const INDENT: usize = 2;
/// For the progress, until there are rows.
const MIN_ROOM: Size = Size { width: 40, height: 3 };

pub struct Why {
    span: Span,
    job: Job<Span, Vec<Row>>,
    scroll: Scroll,
}

impl Why {
    /// `None`, with a word in the status line, if there is nothing to explain.
    pub fn of(span: Option<Span>, context: &mut Context) -> Option<Self> {
        let span = span.filter(|span| !span.kind.is_moment() && span.kind != Kind::Counter);
        if span.is_none() {
            context.complain("select a task, a span or a wait first");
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
        &[
            (&[Action::Down, Action::Up], "move"),
            (&[Action::Enter], "timeline"),
            (&[Action::Why], "explain that"),
        ]
    }

    fn wanted_size(&self) -> Size {
        let Size { width, height } = page::room_for(self.rows().iter().map(|row| &row.line));
        Size { width: (width + INDENT).max(MIN_ROOM.width), height: height.max(MIN_ROOM.height) }
    }

    fn update(&mut self, size: Size, context: &mut Context) {
        let (trace, span) = (Arc::clone(&context.trace), self.span);
        self.job.want(&context.jobs, "explaining", span, move |progress| {
            Ok(report::rows(&trace, &explain(&trace, span, progress)?))
        });
        self.scroll.fit(self.rows().len(), size.height);
    }

    fn act(&mut self, action: Action, context: &mut Context) {
        let is_telling = |row: &Row| row.span.is_some();
        let (rows, at) = (self.rows(), self.scroll.selected);
        let next = match action {
            Action::Down => (at + 1..rows.len()).find(|&row| is_telling(&rows[row])),
            Action::Up => (0..at.min(rows.len())).rfind(|&row| is_telling(&rows[row])),
            _ => None,
        };
        match (action, next) {
            (_, Some(row)) => self.scroll.selected = row,
            (Action::Enter, _) if let Some(span) = self.subject(context) => context.jump(Jump::to(span)),
            _ => drop(self.scroll.act(action)),
        }
    }

    /// A stack belongs to the state above it.
    fn subject(&self, _: &Context) -> Option<Span> {
        self.rows().iter().take(self.scroll.selected + 1).rev().find_map(|row| row.span)
    }

    fn draw(&self, canvas: &mut Canvas, context: &Context) {
        if self.rows().is_empty() {
            return parts::draw_waiting(canvas, context);
        }
        for (y, row) in self.scroll.visible().enumerate() {
            canvas.line(INDENT, y, &self.rows()[row].line);
            if row == self.scroll.selected {
                parts::draw_selected(canvas, y);
            }
        }
        page::draw_more(canvas, self.rows().len() - self.scroll.visible().end);
    }
}
