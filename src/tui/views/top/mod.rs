//! The Top view: a ranked table of the marked or visible range.

mod detail;
mod grid;

use std::sync::Arc;

use super::choices::{self, Choices};
use super::{Hint, Tab, View, parts};
use crate::analysis::mmu::Mmu;
use crate::analysis::tables::{Cell, Column, Order, Row, Selection, Table, TableKind};
use crate::analysis::topic::Topic;
use crate::engine::Trace;
use crate::model::{Span, TimeRange};
use crate::tui::action::{Action, Scope};
use crate::tui::canvas::{Canvas, Size};
use crate::tui::context::{Context, Jump};
use crate::tui::jobs::Job;
use crate::tui::scroll::Scroll;

/// A table, and which of its rows are listed in what order.
struct Listed {
    table: Arc<Table>,
    selection: Selection,
    /// The greatest figure in the sorted column.
    greatest: i64,
}

impl Listed {
    fn new(trace: &Trace, table: Arc<Table>, filter: &str, order: Order) -> Self {
        let selection = table.select(trace, filter, order);
        let greatest = if order.descending { selection.numbers.first() } else { selection.numbers.last() };
        let greatest = greatest.and_then(|&number| order.column.of(&table.row(trace, number)));
        Self { table, selection, greatest: greatest.map_or(0, Cell::number) }
    }

    fn row(&self, trace: &Trace, position: usize) -> Option<Row<'_>> {
        self.selection.numbers.get(position).map(|&number| self.table.row(trace, number))
    }
}

#[derive(Default)]
pub struct Top {
    choices: Choices<Topic>,
    /// The table that the user has sorted, and how.
    order: Option<(TableKind, Order)>,
    filter: String,
    scroll: Scroll,
    /// The tables that have been added up for the range, so that coming back to one is free.
    known: Vec<Arc<Table>>,
    listed: Job<(TableKind, TimeRange, String, Order), Listed>,
    mmu: Job<TimeRange, Mmu>,
}

impl Top {
    /// What to show: while only the order or the filter is being redone, the old list will do.
    fn shown(&self, context: &Context) -> Option<&Listed> {
        let is_meant = |table: &Table| {
            Some(Topic::Table(table.kind)) == self.choices.chosen() && table.range == context.range()
        };
        self.listed.latest().filter(|listed| is_meant(&listed.table))
    }

    fn order(&self, kind: TableKind) -> Order {
        self.order.filter(|(sorted, _)| *sorted == kind).map_or(kind.default_order(), |(_, order)| order)
    }

    fn want_table(&mut self, kind: TableKind, context: &Context) {
        self.listed.poll();
        let (trace, range) = (Arc::clone(&context.trace), context.range());
        let (filter, order) = (self.filter.clone(), self.order(kind));
        if let Some(Listed { table, .. }) = self.listed.latest() {
            self.known.retain(|known| known.kind != table.kind);
            self.known.push(Arc::clone(table));
        }
        self.known.retain(|known| known.range == range);
        let known = self.known.iter().find(|known| known.kind == kind).cloned();
        self.listed.want(&context.jobs, "adding up", (kind, range, filter.clone(), order), move |progress| {
            let table = known.map_or_else(|| Table::new(&trace, kind, range, progress).map(Arc::new), Ok)?;
            Ok(Listed::new(&trace, table, &filter, order))
        });
    }

    fn resort(&mut self, action: Action, context: &Context) {
        let Some(Topic::Table(kind)) = self.choices.chosen() else { return };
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
        if self.choices.chosen()? == Topic::Mmu {
            let range = self.mmu.current()?.windows.get(self.scroll.selected)?.range;
            return Some(Jump { range, span: None, tracks: Vec::new() });
        }
        self.shown(context)?.row(&context.trace, self.scroll.selected)?.worst().copied().map(Jump::to)
    }
}

/// The heights of the rows and of the pane below them.
fn split(height: usize) -> (usize, usize) {
    let room = height.saturating_sub(choices::HEIGHT + grid::FIXED_LINES);
    let detail = if room < 12 { 0 } else { (room / 3).clamp(7, 16) };
    (room - detail, detail)
}

impl Tab for Top {
    fn afresh(&self, _: &Trace) -> Box<dyn Tab> {
        let (choices, filter) = (self.choices.afresh(), self.filter.clone());
        Box::new(Self { choices, order: self.order, filter, scroll: self.scroll, ..Self::default() })
    }
}

impl View for Top {
    fn title(&self) -> String {
        "Top".into()
    }

    fn scope(&self) -> Scope {
        Scope::Top
    }

    fn hints(&self) -> &'static [Hint] {
        &[
            (&[Action::Left, Action::Right], "table"),
            (&[Action::Enter], "worst"),
            (&[Action::Why], "why"),
            (&[Action::NextSort], "sort"),
            (&[Action::Search], "filter"),
            (&[Action::ReverseSort], "reverse"),
        ]
    }

    fn update(&mut self, size: Size, context: &mut Context) {
        let trace = &context.trace;
        self.choices.offer(Topic::name, || (Topic::all_in(trace), Topic::Table(TableKind::first_in(trace))));
        let rows = match self.choices.chosen() {
            Some(Topic::Table(kind)) => {
                self.want_table(kind, context);
                self.shown(context).map(|listed| listed.selection.numbers.len())
            }
            Some(Topic::Mmu) => {
                let (trace, range) = (Arc::clone(&context.trace), context.range());
                self.mmu.want(&context.jobs, "measuring", range, move |progress| {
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

    /// Whoever has left has no use for work that may take seconds.
    fn update_hidden(&mut self, _: &mut Context) {
        self.listed.pause();
        self.mmu.pause();
    }

    fn act(&mut self, action: Action, context: &mut Context) {
        match action {
            Action::Left | Action::Right => {
                self.choices.step(action == Action::Right);
                self.scroll = Scroll::default();
                self.listed.pause();
                self.mmu.pause();
            }
            Action::NextSort | Action::PreviousSort | Action::ReverseSort => self.resort(action, context),
            Action::Search => context.ask(action, "filter", &self.filter),
            Action::FitAll => choices::widen(context),
            Action::Escape => self.filter.clear(),
            Action::Enter if let Some(jump) = self.jump(context) => context.jump(jump),
            _ => _ = self.scroll.act(action),
        }
    }

    fn subject(&self, context: &Context) -> Option<Span> {
        self.jump(context)?.span
    }

    fn answer(&mut self, _: Action, typed: &str, _: &mut Context) {
        (self.filter, self.scroll) = (typed.into(), Scroll::default());
    }

    fn draw(&self, canvas: &mut Canvas, context: &Context) {
        let Some(topic) = self.choices.chosen() else {
            return canvas.remark("This trace has no spans to add up. Any samples are under Flame.");
        };
        self.choices.draw(
            canvas,
            &topic.describe(&context.trace),
            if topic == Topic::Mmu { "" } else { &self.filter },
            context,
        );
        let (rows, pane) = split(canvas.height());
        let mut body = canvas.part(0, choices::HEIGHT, usize::MAX, usize::MAX);
        match (topic, self.shown(context), self.mmu.current()) {
            (Topic::Mmu, _, Some(mmu)) => grid::draw_mmu(&mut body, mmu, &self.scroll),
            (_, Some(listed), _) => match listed.row(&context.trace, self.scroll.selected) {
                Some(row) => {
                    grid::draw(&mut body, &context.trace, listed, &self.scroll);
                    let mut pane = body.part(0, rows + grid::FIXED_LINES, usize::MAX, pane);
                    detail::draw(&mut pane, &context.trace, &row);
                }
                None if listed.table.is_empty() => body.remark("None in this range."),
                None => body.remark("No row matches. Esc clears the filter."),
            },
            _ => parts::draw_waiting(&mut body, context),
        }
    }
}
