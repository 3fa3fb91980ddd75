//! The Top view: a ranked table of the marked or visible range.
//!
//! `grid` draws the rows, and `detail` the pane for the selected one. This file picks, sorts and filters the
//! table.

mod detail;
mod grid;

use std::sync::Arc;

use grid::SortedTable;

use super::picker::{self, Picker};
use super::widgets;
use crate::analysis::mmu::Mmu;
use crate::analysis::tables::{Column, Order, Table, TableKind};
use crate::analysis::topic::Topic;
use crate::engine::Trace;
use crate::model::{Span, TimeRange};
use crate::tui::action::{Action, Hint, Scope};
use crate::tui::canvas::{Canvas, Size};
use crate::tui::context::{Context, Jump};
use crate::tui::jobs::Job;
use crate::tui::scroll::Scroll;
use crate::tui::view::{Tab, View};

/// The third tab.
#[derive(Default)]
pub struct Top {
    picker: Picker<Topic>,
    /// The table that the user has sorted, and how.
    order: Option<(TableKind, Order)>,
    filter: String,
    scroll: Scroll,
    /// The tables that have been added up for the range, so that coming back to one is free.
    cached: Vec<Arc<Table>>,
    sorted: Job<(TableKind, TimeRange, String, Order), SortedTable>,
    mmu: Job<TimeRange, Mmu>,
}

impl Top {
    /// The table to show. While it is only being sorted or filtered again, the old rows stay.
    fn shown(&self, context: &Context) -> Option<&SortedTable> {
        let is_current = |table: &Table| {
            Some(Topic::Table(table.kind)) == self.picker.chosen() && table.range == context.range()
        };
        self.sorted.latest().filter(|sorted| is_current(&sorted.table))
    }

    fn order(&self, kind: TableKind) -> Order {
        self.order.filter(|(sorted, _)| *sorted == kind).map_or(kind.default_order(), |(_, order)| order)
    }

    fn request_table(&mut self, kind: TableKind, context: &Context) {
        self.sorted.poll();
        let (trace, range) = (Arc::clone(&context.trace), context.range());
        let (filter, order) = (self.filter.clone(), self.order(kind));
        if let Some(SortedTable { table, .. }) = self.sorted.latest() {
            self.cached.retain(|cached| cached.kind != table.kind);
            self.cached.push(Arc::clone(table));
        }
        self.cached.retain(|cached| cached.range == range);
        let cached = self.cached.iter().find(|cached| cached.kind == kind).cloned();
        self.sorted.request(
            &context.jobs,
            "adding up",
            (kind, range, filter.clone(), order),
            move |progress| {
                let table =
                    cached.map_or_else(|| Table::new(&trace, kind, range, progress).map(Arc::new), Ok)?;
                Ok(SortedTable::new(&trace, table, &filter, order))
            },
        );
    }

    fn change_order(&mut self, action: Action, context: &Context) {
        let Some(Topic::Table(kind)) = self.picker.chosen() else { return };
        let order = self.order(kind);
        let columns: Vec<Column> = kind.columns(&context.trace).into_iter().chain([Column::Name]).collect();
        let at = columns.iter().position(|&column| column == order.column).unwrap_or(0);
        let order = match action {
            Action::NextSort => Order::by(columns[(at + 1) % columns.len()]),
            Action::PreviousSort => Order::by(columns[(at + columns.len() - 1) % columns.len()]),
            _ => order.reversed(),
        };
        (self.order, self.scroll) = (Some((kind, order)), Scroll::default());
    }

    fn jump(&self, context: &Context) -> Option<Jump> {
        if self.picker.chosen()? == Topic::Mmu {
            let range = self.mmu.current()?.windows.get(self.scroll.selected)?.range;
            return Some(Jump { range, span: None, tracks: Vec::new() });
        }
        self.shown(context)?.row(&context.trace, self.scroll.selected)?.worst().copied().map(Jump::to)
    }
}

/// The heights of the rows and of the pane below them.
fn split(height: usize) -> (usize, usize) {
    let room = height.saturating_sub(picker::HEIGHT + grid::FIXED_LINES);
    let detail = if room < 12 { 0 } else { (room / 3).clamp(7, 16) };
    (room - detail, detail)
}

impl Tab for Top {
    fn for_reload(&self, _: &Trace) -> Box<dyn Tab> {
        let (picker, filter) = (self.picker.for_reload(), self.filter.clone());
        Box::new(Self { picker, order: self.order, filter, scroll: self.scroll, ..Self::default() })
    }
}

impl View for Top {
    fn scope(&self) -> Scope {
        Scope::Top
    }

    fn hints(&self) -> &'static [Hint] {
        use Action::*;
        &[
            (&[Left, Right], "table"),
            (&[Enter], "worst"),
            (&[Why], "why"),
            (&[NextSort], "sort"),
            (&[Search], "filter"),
            (&[ReverseSort], "reverse"),
        ]
    }

    fn update(&mut self, size: Size, context: &mut Context) {
        let trace = &context.trace;
        self.picker.init(Topic::name, || (Topic::all_in(trace), Topic::Table(TableKind::first_in(trace))));
        let rows = match self.picker.chosen() {
            Some(Topic::Table(kind)) => {
                self.request_table(kind, context);
                self.shown(context).map(|sorted| sorted.selection.numbers.len())
            }
            Some(Topic::Mmu) => {
                let (trace, range) = (Arc::clone(&context.trace), context.range());
                self.mmu.request(&context.jobs, "measuring", range, move |progress| {
                    Mmu::new(&trace, range, progress)
                });
                self.mmu.current().map(|mmu| mmu.windows.len())
            }
            None => None,
        };
        if let Some(rows) = rows {
            self.scroll.fit(rows, split(size.height).0);
        }
    }

    /// Stops work that may take seconds, since nobody is waiting for it.
    fn update_hidden(&mut self, _: &mut Context) {
        self.sorted.pause();
        self.mmu.pause();
    }

    fn handle(&mut self, action: Action, context: &mut Context) {
        match action {
            Action::Left | Action::Right => {
                self.picker.step(action == Action::Right);
                self.scroll = Scroll::default();
                self.sorted.pause();
                self.mmu.pause();
            }
            Action::NextSort | Action::PreviousSort | Action::ReverseSort => {
                self.change_order(action, context)
            }
            Action::Search => context.prompt(action, "filter", &self.filter),
            Action::FitAll => context.viewport.unmark_and_fit(context.trace.extent()),
            Action::Escape => self.filter.clear(),
            Action::Enter if let Some(jump) = self.jump(context) => context.jump(jump),
            _ => _ = self.scroll.handle(action),
        }
    }

    fn selected_span(&self, context: &Context) -> Option<Span> {
        self.jump(context)?.span
    }

    fn submit(&mut self, _: Action, typed: &str, _: &mut Context) {
        (self.filter, self.scroll) = (typed.into(), Scroll::default());
    }

    fn draw(&self, canvas: &mut Canvas, context: &Context) {
        let Some(topic) = self.picker.chosen() else {
            return canvas.placeholder("This trace has no spans to add up. Any samples are under Flame.");
        };
        let filter = if topic == Topic::Mmu { "" } else { &self.filter };
        self.picker.draw(canvas, &topic.describe(&context.trace), filter, context);
        let (rows, pane) = split(canvas.height());
        let mut body = canvas.rows(picker::HEIGHT, usize::MAX);
        match (topic, self.shown(context), self.mmu.current()) {
            (Topic::Mmu, _, Some(mmu)) => grid::draw_mmu(&mut body, mmu, &self.scroll),
            (_, Some(sorted), _) => match sorted.row(&context.trace, self.scroll.selected) {
                Some(row) => {
                    grid::draw(&mut body, &context.trace, sorted, &self.scroll);
                    let mut pane = body.rows(rows + grid::FIXED_LINES, pane);
                    detail::draw(&mut pane, &context.trace, &row);
                }
                None if sorted.table.is_empty() => body.placeholder("None in this range."),
                None => body.placeholder("No row matches. Esc clears the filter."),
            },
            _ => widgets::draw_waiting(&mut body, context),
        }
    }
}
