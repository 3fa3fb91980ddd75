//! The Flame view: a profile of the marked or visible range, with callers above their callees.
//!
//! `graph` draws the bars and moves among them. `sandwich` lists one function's callers and callees. This
//! file builds the profile and hands each key to one of the two.

mod graph;
mod sandwich;

use std::sync::Arc;

use graph::{Focus, GraphKey, SavedFocus, weight_text};
use sandwich::Sandwich;

use super::picker::{self, Picker};
use super::widgets;
use crate::analysis::flame::{Flame, Matches, profiles};
use crate::analysis::profile::{Profile, ProfileKind};
use crate::analysis::tables::Subset;
use crate::engine::Trace;
use crate::model::text;
use crate::query::Query;
use crate::report::theme;
use crate::tui::action::{Action, Hint, KeyScope};
use crate::tui::canvas::{Canvas, Size};
use crate::tui::context::Context;
use crate::tui::jobs::Job;
use crate::tui::view::{Tab, View};

/// A rule, and two lines on the selected frame.
const FOOTER_HEIGHT: usize = 3;

/// The fourth tab.
#[derive(Default)]
pub struct FlameView {
    picker: Picker<ProfileKind>,
    building: Job<GraphKey, (GraphKey, Flame)>,
    /// The graph that `focus` points into. It may be of an earlier profile or range.
    built: Option<(GraphKey, Arc<Flame>)>,
    focus: Focus,
    /// Where the focus was before the file was read again, until a graph is built.
    saved_focus: Option<SavedFocus>,
    /// Plain text marks the frames that have it. Any other filter chooses the spans that the graph is made of.
    search: Query,
    matches: Job<(GraphKey, String), Matches>,
    /// Whether to select the heaviest match once it is known.
    selects_next_match: bool,
    sandwich: Option<Sandwich>,
    height: usize,
}

impl FlameView {
    /// A view with the same choices and no graph.
    fn emptied(&self, trace: &Trace) -> Self {
        let built = self.built.as_ref().map(|(_, flame)| self.focus.saved_focus(flame, trace.symbols()));
        Self {
            picker: self.picker.for_reload(),
            saved_focus: built.or_else(|| self.saved_focus.clone()),
            search: self.search.clone(),
            sandwich: self.sandwich.as_ref().map(|_| Sandwich::default()),
            ..Self::default()
        }
    }

    fn subset(&self) -> Subset {
        if self.search.as_text().is_some() { Subset::default() } else { self.search.clone().into() }
    }

    fn set_search(&mut self, search: Query, trace: &Trace) {
        let before = self.subset();
        self.search = search;
        if self.subset() != before {
            *self = self.emptied(trace);
        }
        self.selects_next_match = self.search.as_text().is_some();
    }

    fn graph_key(&self, context: &Context) -> Option<GraphKey> {
        Some((self.picker.chosen()?, context.range()))
    }

    fn flame(&self, context: &Context) -> Option<&Arc<Flame>> {
        self.built.as_ref().filter(|(of, _)| Some(*of) == self.graph_key(context)).map(|(_, flame)| flame)
    }

    fn found(&self) -> Option<&Matches> {
        self.matches.current().filter(|_| self.search.as_text().is_some())
    }

    fn build(&mut self, graph_key @ (kind, range): GraphKey, context: &Context) {
        if self.flame(context).is_some() {
            return self.building.cancel();
        }
        let (trace, subset) = (Arc::clone(&context.scope.trace), self.subset());
        self.building.request(&context.jobs, "stacking", graph_key, move |progress| {
            Ok((graph_key, Flame::new(Profile::new(&subset.apply(&trace), kind, range, progress)?)))
        });
        if let Some((graph_key, flame)) = self.building.take() {
            let symbols = context.trace.symbols();
            let old = self.built.take().map(|(_, old)| self.focus.saved_focus(&old, symbols));
            self.focus =
                old.or(self.saved_focus.take()).map_or_else(Focus::default, |at| at.restore(&flame, symbols));
            self.built = Some((graph_key, Arc::new(flame)));
        }
    }

    fn step_match(&mut self, forward: bool, flame: &Flame, context: &mut Context) {
        let Some(bars) = self.found().map(|found| &found.bars).filter(|bars| !bars.is_empty()) else {
            return context.warn(format!("Nothing to go to: {} searches", Action::Search.key()));
        };
        let at = match forward {
            true => bars.partition_point(|&bar| bar <= self.focus.selected),
            false => bars.partition_point(|&bar| bar < self.focus.selected) + bars.len() - 1,
        };
        self.focus.reveal(flame, bars[at % bars.len()]);
    }

    fn about(&self, kind: ProfileKind, context: &Context) -> String {
        match (self.flame(context), self.found()) {
            (Some(_), Some(found)) if found.bars.is_empty() => "no frame matches".into(),
            (Some(flame), Some(found)) => {
                let frames = text::count(found.bars.len() as u64);
                format!("{}; frames: {frames}", weight_text(flame, found.total))
            }
            _ => kind.describe(&context.trace),
        }
    }

    fn draw_footer(&self, canvas: &mut Canvas, flame: &Flame, trace: &Trace) {
        canvas.rule(0);
        if let Some(shortest) = flame.merged_below {
            let note =
                format!(" too many paths: those under {} are in their callers ", text::duration(shortest));
            canvas.text_right(canvas.width().saturating_sub(1), 0, &note, theme::WARNING);
        }
        let bar = &flame.bars[self.focus.selected];
        canvas.text(1, 1, &graph::name(trace, flame, self.focus.selected), theme::STRONG);
        let mut x = 1;
        for (name, weight) in [("total", bar.total), ("self", bar.own)] {
            x = canvas.text(x, 2, name, theme::DIM) + 1;
            x = canvas.text(x, 2, &weight_text(flame, weight), theme::PLAIN) + 3;
        }
        canvas.text(x, 2, &format!("depth {}", text::count(bar.depth() as u64)), theme::DIM);
    }

    /// The heights of the graph and of the lists of callers and callees.
    fn split(&self, height: usize) -> (usize, usize) {
        let room = height.saturating_sub(picker::HEIGHT);
        let below = if self.sandwich.is_some() { (room / 2).min(24) } else { FOOTER_HEIGHT };
        (room.saturating_sub(below), below)
    }
}

impl Tab for FlameView {
    fn for_reload(&self, trace: &Trace) -> Box<dyn Tab> {
        Box::new(self.emptied(trace))
    }
}

impl View for FlameView {
    fn key_scope(&self) -> KeyScope {
        KeyScope::Flame
    }

    fn hints(&self) -> &'static [Hint] {
        use Action::*;
        match self.sandwich {
            Some(_) => &[(&[Left, Right], "side"), (&[Enter], "go to it"), (&[ToggleCallers], "close")],
            None => &[
                (&[PreviousProfile, NextProfile], "profile"),
                (&[ZoomIn, ZoomOut], "zoom"),
                (&[ToggleCallers], "callers"),
                (&[Search], "search"),
                (&[SetScope], "scope"),
                (&[Left, Down, Up, Right], "move"),
            ],
        }
    }

    fn update(&mut self, size: Size, context: &mut Context) {
        self.picker.init(ProfileKind::name, || (profiles(&context.trace), ProfileKind::Cpu));
        let Some(graph_key) = self.graph_key(context) else { return };
        self.build(graph_key, context);
        let Some(flame) = self.flame(context).cloned() else { return };
        if let Some(text) = self.search.as_text() {
            let (trace, flame) = (Arc::clone(&context.trace), Arc::clone(&flame));
            let key = (graph_key, text.clone());
            self.matches
                .request(&context.jobs, "searching", key, move |_| Ok(flame.search(trace.symbols(), &text)));
        }
        if self.selects_next_match
            && let Some(found) = self.found()
        {
            let heaviest = found.bars.iter().copied().rev().max_by_key(|&bar| flame.bars[bar].total);
            if let Some(bar) = heaviest {
                // All matches stay in sight until the next one is asked for.
                (self.focus.selected, self.focus.zoomed) = (bar, 0);
            }
            self.selects_next_match = false;
        }
        let (graph, below) = self.split(size.height);
        self.height = graph;
        self.focus.fit(&flame, graph);
        if let Some(sandwich) = &mut self.sandwich {
            sandwich.update(graph_key, &flame, self.focus.selected, below, context);
        }
    }

    fn update_hidden(&mut self, _: &mut Context) {
        self.building.pause();
    }

    fn handle(&mut self, action: Action, context: &mut Context) {
        if matches!(action, Action::PreviousProfile | Action::NextProfile) {
            self.picker.step(action == Action::NextProfile);
            return self.sandwich = None;
        }
        if action == Action::FitAll && self.focus.zoomed == 0 {
            return context.viewport.unmark_and_fit(context.trace.extent());
        }
        let Some(flame) = self.flame(context).cloned() else { return };
        match (action, &mut self.sandwich) {
            (Action::ToggleCallers | Action::Escape, Some(_)) => self.sandwich = None,
            (Action::ToggleCallers, None) => self.sandwich = Some(Sandwich::default()),
            (Action::Search, _) => context.prompt(action, "search", ""),
            (Action::NextMatch | Action::PreviousMatch, _) => {
                self.step_match(action == Action::NextMatch, &flame, context);
            }
            (Action::Escape, None) if !self.search.is_empty() => {
                self.set_search(Query::default(), &context.trace)
            }
            (Action::Escape, None) if self.focus.zoomed == 0 => context.clear_scope(),
            (_, Some(sandwich)) => {
                if let Some(bar) = sandwich.handle(action).and_then(|function| flame.heaviest_of(function)) {
                    self.focus.reveal(&flame, bar);
                }
            }
            (_, None) => self.focus.handle(action, &flame, self.height),
        }
    }

    fn submit_filter(&mut self, _: Action, query: Query, context: &mut Context) {
        self.set_search(query, &context.trace);
    }

    fn scope_changed(&mut self, context: &Context) {
        *self = self.emptied(&context.trace);
    }

    fn draw(&self, canvas: &mut Canvas, context: &Context) {
        let Some(kind) = self.picker.chosen() else {
            return canvas.placeholder("This trace has no samples, nested spans or states.");
        };
        self.picker.draw(canvas, ("", &self.search), &self.about(kind, context), context);
        let (height, _) = self.split(canvas.height());
        let mut body = canvas.rows(picker::HEIGHT, usize::MAX);
        let Some(flame) = self.flame(context) else { return widgets::draw_waiting(&mut body, context) };
        if flame.total() == 0 {
            return widgets::draw_nothing(&mut body, !self.subset().is_all(), context);
        }
        let found = self.found().map_or(&[][..], |found| &found.bars);
        graph::draw(&mut body.rows(0, height), &context.trace, flame, &self.focus, found);
        let mut below = body.rows(height, usize::MAX);
        match &self.sandwich {
            Some(sandwich) => sandwich.draw(&mut below, &context.trace, flame, self.focus.selected),
            None => self.draw_footer(&mut below, flame, &context.trace),
        }
    }
}
