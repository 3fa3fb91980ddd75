//! The Flame view: a profile of the marked or visible range, with callers above their callees.

mod graph;
mod sandwich;

use std::sync::Arc;

use graph::{Bookmark, Focus};
use sandwich::Sandwich;

use super::choices::{self, Choices};
use super::{Hint, Tab, View, parts};
use crate::analysis::flame::{Flame, Matches};
use crate::analysis::profile::{Profile, ProfileKind};
use crate::analysis::sums;
use crate::engine::Trace;
use crate::model::{TimeRange, text};
use crate::report::theme;
use crate::tui::action::{Action, Scope};
use crate::tui::canvas::{Canvas, Size};
use crate::tui::context::Context;
use crate::tui::jobs::Job;

/// A rule, and two lines on the selected frame.
const FOOT_HEIGHT: usize = 3;

type Subject = (ProfileKind, TimeRange);

#[derive(Default)]
pub struct FlameView {
    choices: Choices<ProfileKind>,
    building: Job<Subject, (Subject, Flame)>,
    /// The graph that `focus` points into. It may be of an earlier subject.
    built: Option<(Subject, Arc<Flame>)>,
    focus: Focus,
    /// Where the focus was before the file was read again, until a graph is built.
    bookmark: Option<Bookmark>,
    search: String,
    matches: Job<(Subject, String), Matches>,
    /// Whether to select the heaviest match once it is known.
    seeks_match: bool,
    sandwich: Option<Sandwich>,
    height: usize,
}

/// Stand-ins go by their own names here, so that a wait inside a span is never called CPU time.
fn profiles(trace: &Trace) -> Vec<ProfileKind> {
    use ProfileKind::*;
    let on_cpu = if sums::states_have_stacks(trace) { [Cpu, Runs, Spans] } else { [Cpu, Spans, Runs] };
    let kinds = on_cpu.into_iter().chain([OffCpu, Sync, Net, Syscall, Sched, Wall]);
    kinds.filter(|&kind| kind.is_in(trace) && kind.resolve(trace) == kind).collect()
}

impl FlameView {
    fn subject(&self, context: &Context) -> Option<Subject> {
        Some((self.choices.chosen()?, context.range()))
    }

    fn flame(&self, context: &Context) -> Option<&Arc<Flame>> {
        self.built.as_ref().filter(|(of, _)| Some(*of) == self.subject(context)).map(|(_, flame)| flame)
    }

    fn found(&self) -> Option<&Matches> {
        self.matches.current().filter(|_| !self.search.is_empty())
    }

    fn build(&mut self, subject @ (kind, range): Subject, context: &Context) {
        if self.flame(context).is_some() {
            return self.building.cancel();
        }
        let trace = Arc::clone(&context.trace);
        self.building.want(&context.jobs, "stacking", subject, move |progress| {
            Ok((subject, Flame::new(Profile::new(&trace, kind, range, progress)?)))
        });
        if let Some((subject, flame)) = self.building.take() {
            let symbols = context.trace.symbols();
            let old = self.built.take().map(|(_, old)| self.focus.bookmark(&old, symbols));
            self.focus =
                old.or(self.bookmark.take()).map_or_else(Focus::default, |at| at.open(&flame, symbols));
            self.built = Some((subject, Arc::new(flame)));
        }
    }

    fn step_match(&mut self, forward: bool, flame: &Flame, context: &mut Context) {
        let Some(bars) = self.found().map(|found| &found.bars).filter(|bars| !bars.is_empty()) else {
            return context.complain(format!("Nothing to go to: {} searches", Action::Search.key()));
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

    fn draw_foot(&self, canvas: &mut Canvas, flame: &Flame, trace: &Trace) {
        canvas.rule(0);
        if let Some(shortest) = flame.merged_below {
            let note =
                format!(" too many paths: those under {} are in their callers ", text::duration(shortest));
            canvas.right(canvas.width().saturating_sub(1), 0, &note, theme::WARNING);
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
        let room = height.saturating_sub(choices::HEIGHT);
        let below = if self.sandwich.is_some() { (room / 2).min(24) } else { FOOT_HEIGHT };
        (room.saturating_sub(below), below)
    }
}

/// With its share of the whole graph.
fn weight_text(flame: &Flame, weight: i64) -> String {
    format!("{} ({:.1}%)", flame.unit.text(weight), weight as f64 * 100.0 / flame.total().max(1) as f64)
}

impl Tab for FlameView {
    fn afresh(&self, trace: &Trace) -> Box<dyn Tab> {
        let built = self.built.as_ref().map(|(_, flame)| self.focus.bookmark(flame, trace.symbols()));
        Box::new(Self {
            choices: self.choices.afresh(),
            bookmark: built.or_else(|| self.bookmark.clone()),
            search: self.search.clone(),
            sandwich: self.sandwich.as_ref().map(|_| Sandwich::default()),
            ..Self::default()
        })
    }
}

impl View for FlameView {
    fn title(&self) -> String {
        "Flame".into()
    }

    fn scope(&self) -> Scope {
        Scope::Flame
    }

    fn hints(&self) -> &'static [Hint] {
        match self.sandwich {
            Some(_) => &[
                (&[Action::Left, Action::Right], "side"),
                (&[Action::Enter], "go to it"),
                (&[Action::Neighbours], "close"),
            ],
            None => &[
                (&[Action::PreviousProfile, Action::NextProfile], "profile"),
                (&[Action::ZoomIn, Action::ZoomOut], "zoom"),
                (&[Action::Neighbours], "callers"),
                (&[Action::Search], "search"),
                (&[Action::Left, Action::Down, Action::Up, Action::Right], "move"),
            ],
        }
    }

    fn update(&mut self, size: Size, context: &mut Context) {
        self.choices.offer(ProfileKind::name, || (profiles(&context.trace), ProfileKind::Cpu));
        let Some(subject) = self.subject(context) else { return };
        self.build(subject, context);
        let Some(flame) = self.flame(context).cloned() else { return };
        if !self.search.is_empty() {
            let (trace, flame, text) = (Arc::clone(&context.trace), Arc::clone(&flame), self.search.clone());
            let key = (subject, text.clone());
            self.matches
                .want(&context.jobs, "searching", key, move |_| Ok(flame.search(trace.symbols(), &text)));
        }
        if self.seeks_match
            && let Some(found) = self.found()
        {
            let heaviest = found.bars.iter().copied().rev().max_by_key(|&bar| flame.bars[bar].total);
            if let Some(bar) = heaviest {
                // All matches stay in sight until the next one is asked for.
                (self.focus.selected, self.focus.zoomed) = (bar, 0);
            }
            self.seeks_match = false;
        }
        let (graph, below) = self.split(size.height);
        self.height = graph;
        self.focus.fit(&flame, graph);
        if let Some(sandwich) = &mut self.sandwich {
            sandwich.update(subject, &flame, self.focus.selected, below, context);
        }
    }

    fn update_hidden(&mut self, _: &mut Context) {
        self.building.pause();
    }

    fn act(&mut self, action: Action, context: &mut Context) {
        if matches!(action, Action::PreviousProfile | Action::NextProfile) {
            self.choices.step(action == Action::NextProfile);
            return self.sandwich = None;
        }
        if action == Action::FitAll && self.focus.zoomed == 0 {
            return choices::widen(context);
        }
        let Some(flame) = self.flame(context).cloned() else { return };
        match (action, &mut self.sandwich) {
            (Action::Neighbours | Action::Escape, Some(_)) => self.sandwich = None,
            (Action::Neighbours, None) => self.sandwich = Some(Sandwich::default()),
            (Action::Search, _) => context.ask(action, "search", ""),
            (Action::NextMatch | Action::PreviousMatch, _) => {
                self.step_match(action == Action::NextMatch, &flame, context);
            }
            (Action::Escape, None) if !self.search.is_empty() => self.search.clear(),
            (_, Some(sandwich)) => {
                if let Some(bar) = sandwich.act(action).and_then(|function| flame.heaviest_of(function)) {
                    self.focus.reveal(&flame, bar);
                }
            }
            (_, None) => self.focus.act(action, &flame, self.height),
        }
    }

    fn answer(&mut self, _: Action, typed: &str, _: &mut Context) {
        (self.search, self.seeks_match) = (typed.into(), true);
    }

    fn draw(&self, canvas: &mut Canvas, context: &Context) {
        let Some(kind) = self.choices.chosen() else {
            return canvas.remark("This trace has no samples, nested spans or states.");
        };
        self.choices.draw(canvas, &self.about(kind, context), &self.search, context);
        let (height, _) = self.split(canvas.height());
        let mut body = canvas.part(0, choices::HEIGHT, usize::MAX, usize::MAX);
        let Some(flame) = self.flame(context) else { return parts::draw_waiting(&mut body, context) };
        if flame.total() == 0 {
            return body.remark("None in this range.");
        }
        let found = self.found().map_or(&[][..], |found| &found.bars);
        graph::draw(&mut body.part(0, 0, usize::MAX, height), &context.trace, flame, &self.focus, found);
        let mut below = body.part(0, height, usize::MAX, usize::MAX);
        match &self.sandwich {
            Some(sandwich) => sandwich.draw(&mut below, &context.trace, flame, self.focus.selected),
            None => self.draw_foot(&mut below, flame, &context.trace),
        }
    }
}
