//! The Findings view: what stands out in the whole trace, worst first. It also supplies the minimap's markers
//! and the timeline's banner.

use std::sync::Arc;

use ratatui::style::Style;

use super::widgets;
use crate::analysis::findings::{self, Finding, Severity};
use crate::engine::Trace;
use crate::model::Span;
use crate::query::when;
use crate::report::{theme, wrap};
use crate::tui::action::{Action, Hint, KeyScope};
use crate::tui::canvas::{self, Canvas, Size};
use crate::tui::context::{Banner, Context, Jump, Marker};
use crate::tui::jobs::Job;
use crate::tui::scroll::Scroll;
use crate::tui::view::{Tab, View};

/// Where the text of a row begins, after the mark and the severity.
const INDENT: usize = 10;
const LINES_PER_ROW: usize = 2;

/// The second tab.
#[derive(Default)]
pub struct Findings {
    job: Job<(), Vec<Finding>>,
    scroll: Scroll,
}

fn jump(finding: &Finding) -> Jump {
    Jump { range: finding.range, span: finding.span, tracks: finding.tracks.clone() }
}

fn banner(worst: Option<&Finding>, count: usize) -> Banner {
    let Some(worst) = worst else {
        let text = if count == 0 { "Nothing stands out" } else { "Nothing much stands out" };
        return Banner { text: text.into(), culprit: None, style: theme::GOOD, has_finding: false };
    };
    Banner {
        text: worst.title.clone(),
        culprit: worst.short_culprit.clone(),
        style: theme::severity(worst.severity),
        has_finding: true,
    }
}

impl Findings {
    fn all(&self) -> &[Finding] {
        self.job.latest().map_or(&[], Vec::as_slice)
    }

    /// How many findings are listed at once. They take at most the upper half.
    fn rows(&self, height: usize) -> usize {
        self.all().len().min((height / 2 / LINES_PER_ROW).max(1))
    }
}

impl Tab for Findings {
    fn for_reload(&self, _: &Trace) -> Box<dyn Tab> {
        Box::<Self>::default()
    }
}

impl View for Findings {
    fn key_scope(&self) -> KeyScope {
        KeyScope::Findings
    }

    fn hints(&self) -> &'static [Hint] {
        &[(&[Action::Enter], "timeline"), (&[Action::Why], "why"), (&[Action::Down, Action::Up], "move")]
    }

    fn update(&mut self, size: Size, context: &mut Context) {
        self.update_hidden(context);
        self.scroll.fit(self.all().len(), self.rows(size.height));
    }

    fn update_hidden(&mut self, context: &mut Context) {
        let (trace, baseline) = (Arc::clone(&context.trace), context.baseline.clone());
        if self.job.request(&context.jobs, "looking for trouble", (), move |progress| {
            let settings = findings::Settings { baseline: baseline.as_deref(), ..Default::default() };
            findings::find(&trace, trace.extent(), settings, progress)
        }) {
            let marker =
                |finding: &Finding| Marker { range: finding.range, style: theme::severity(finding.severity) };
            context.markers = self.all().iter().map(marker).collect();
            let worst = self.all().first().filter(|worst| worst.severity > Severity::Low);
            (context.banner, context.worst_finding) =
                (Some(banner(worst, self.all().len())), worst.map(jump));
        }
    }

    fn handle(&mut self, action: Action, context: &mut Context) {
        match (action, self.all().get(self.scroll.selected)) {
            (Action::Enter, Some(finding)) => context.jump(jump(finding)),
            _ => drop(self.scroll.handle(action)),
        }
    }

    fn selected_span(&self, _: &Context) -> Option<Span> {
        self.all().get(self.scroll.selected)?.span
    }

    fn draw(&self, canvas: &mut Canvas, context: &Context) {
        let Some(selected) = self.all().get(self.scroll.selected) else {
            return match self.job.latest() {
                Some(_) => canvas.placeholder("Nothing stands out from this trace's own normal"),
                None => widgets::draw_waiting(canvas, context),
            };
        };
        for (line, row) in (0..).step_by(LINES_PER_ROW).zip(self.scroll.visible()) {
            draw_row(canvas, line, &self.all()[row], context);
            if row == self.scroll.selected {
                widgets::draw_selected(canvas, line);
            }
        }
        let y = self.scroll.visible().len() * LINES_PER_ROW;
        canvas.rule(y);
        let position = format!(" {} of {} ", self.scroll.selected + 1, self.all().len());
        canvas.text_right(canvas.width().saturating_sub(1), y, &position, theme::DIM);
        let pane = &mut canvas.area(2, y + 1, canvas.width().saturating_sub(3), usize::MAX);
        draw_details(pane, selected, context);
    }
}

fn draw_row(canvas: &mut Canvas, y: usize, finding: &Finding, context: &Context) {
    canvas.text(2, y, finding.severity.name(), theme::severity(finding.severity));
    canvas.text(INDENT, y, &finding.title, theme::STRONG);
    let mut x = canvas.text(INDENT, y + 1, &finding.when(), theme::DIM);
    if let Some(culprit) = &finding.short_culprit {
        x = canvas.text(x, y + 1, " · look at ", theme::DIM);
        x = canvas.text(x, y + 1, culprit, theme::ACCENT);
    }
    let clock = when::clock_time(context.trace.meta(), finding.range.start).unwrap_or_default();
    if x + 2 + clock.len() < canvas.width() {
        canvas.text_right(canvas.width() - 1, y + 1, &clock, theme::DIM);
    }
}

fn draw_details(canvas: &mut Canvas, finding: &Finding, context: &Context) {
    let is_clipped = INDENT + canvas::width(&finding.title) > canvas.width() + 3;
    let mut y = if is_clipped { draw_wrapped(canvas, 0, &finding.title, theme::STRONG) } else { 0 };
    for sentence in &finding.details {
        y = draw_wrapped(canvas, y, sentence, theme::PLAIN);
    }
    if !finding.stack.is_none() && y + 2 < canvas.height() {
        canvas.text(0, y + 1, "The culprit's stack", theme::ACCENT);
        widgets::draw_stack(
            &mut canvas.area(2, y + 2, usize::MAX, usize::MAX),
            &context.trace,
            finding.stack,
        );
    }
}

/// Draws a sentence with a hanging indent. Returns the line after it.
fn draw_wrapped(canvas: &mut Canvas, y: usize, sentence: &str, style: Style) -> usize {
    let lines = wrap::text(sentence, style, canvas.width().saturating_sub(2));
    for (number, line) in lines.iter().enumerate() {
        canvas.line(if number == 0 { 0 } else { 2 }, y + number, line);
    }
    y + lines.len()
}
