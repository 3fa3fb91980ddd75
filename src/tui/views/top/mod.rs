//! The Top view: a ranked table of the marked or visible range.

mod detail;
mod grid;

use std::sync::Arc;

use super::choices::{self, Choices};
use super::{Hint, View, parts};
use crate::analysis::mmu::Mmu;
use crate::analysis::tables::{self, Column, Order, Row, Table, TableKind};
use crate::engine::Trace;
use crate::model::{Span, TimeRange};
use crate::tui::action::{Action, Scope};
use crate::tui::canvas::{Canvas, Size};
use crate::tui::context::{Context, Jump};
use crate::tui::jobs::Job;
use crate::tui::scroll::Scroll;

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Table(TableKind),
    Mmu,
}

/// A table, and which of its rows are listed in what order.
struct Listed {
    table: Arc<Table>,
    order: Order,
    rows: Vec<usize>,
    /// The greatest figure in the sorted column.
    greatest: i64,
    /// The rows taken together.
    all: Row,
}

impl Listed {
    fn new(trace: &Trace, table: Arc<Table>, filter: &str, order: Order) -> Self {
        let rows = table.select(trace, filter, order);
        let figures = rows.iter().filter_map(|&row| order.column.of(&table.rows[row]));
        let greatest = figures.map(tables::Cell::number).max().unwrap_or(0);
        let all = table.merged(rows.iter().copied());
        Self { table, order, rows, greatest, all }
    }

    fn row(&self, position: usize) -> Option<&Row> {
        self.rows.get(position).map(|&row| &self.table.rows[row])
    }
}

#[derive(Default)]
pub struct Top {
    choices: Option<Choices<Choice>>,
    /// `None` until the user picks one for this table.
    order: Option<Order>,
    filter: String,
    scroll: Scroll,
    /// The tables that have been added up for the range, so that coming back to one is free.
    known: Vec<Arc<Table>>,
    listed: Job<(TableKind, TimeRange, String, Order), Listed>,
    mmu: Job<TimeRange, Mmu>,
}

impl Top {
    fn choice(&self) -> Option<Choice> {
        self.choices.as_ref()?.chosen()
    }

    /// What to show: while only the order or the filter is being redone, the old list will do.
    fn shown(&self, context: &Context) -> Option<&Listed> {
        let is_meant = |table: &Table| {
            Some(Choice::Table(table.kind)) == self.choice() && table.range == context.range()
        };
        self.listed.latest().filter(|listed| is_meant(&listed.table))
    }

    fn want_table(&mut self, kind: TableKind, context: &Context) {
        self.listed.poll();
        let (trace, range) = (Arc::clone(&context.trace), context.range());
        let (filter, order) = (self.filter.clone(), self.order.unwrap_or(kind.default_order()));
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
        let Some(Choice::Table(kind)) = self.choice() else { return };
        let order = self.order.unwrap_or(kind.default_order());
        let columns: Vec<Column> = kind.columns(&context.trace).into_iter().chain([Column::Name]).collect();
        let at = columns.iter().position(|&column| column == order.column).unwrap_or(0);
        self.order = Some(match action {
            Action::NextSort => Order::by(columns[(at + 1) % columns.len()]),
            Action::PreviousSort => Order::by(columns[(at + columns.len() - 1) % columns.len()]),
            _ => order.reversed(),
        });
        self.scroll = Scroll::default();
    }

    fn jump(&self, context: &Context) -> Option<Jump> {
        if self.choice()? == Choice::Mmu {
            let range = self.mmu.current()?.windows.get(self.scroll.selected)?.range;
            return Some(Jump { range, span: None, tracks: Vec::new() });
        }
        let listed = self.shown(context)?;
        tables::worst(listed.table.stats(listed.row(self.scroll.selected)?)).copied().map(Jump::to)
    }

    fn about(&self, context: &Context) -> String {
        match self.choice() {
            Some(Choice::Table(kind)) => kind.describe(&context.trace),
            Some(Choice::Mmu) => Mmu::DESCRIPTION.into(),
            None => String::new(),
        }
    }
}

/// The heights of the rows and of the pane below them.
fn split(height: usize) -> (usize, usize) {
    let room = height.saturating_sub(choices::HEIGHT + grid::FIXED_LINES);
    let detail = if room < 12 { 0 } else { (room / 3).clamp(7, 16) };
    (room - detail, detail)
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
        self.choices.get_or_insert_with(|| {
            let tables = TableKind::all_in(&context.trace).into_iter();
            let mmu = Mmu::is_in(&context.trace).then_some((Choice::Mmu, Mmu::NAME));
            let choices = tables.map(|kind| (Choice::Table(kind), kind.name())).chain(mmu);
            Choices::new(choices, Choice::Table(TableKind::first_in(&context.trace)))
        });
        let rows = match self.choice() {
            Some(Choice::Table(kind)) => {
                self.want_table(kind, context);
                self.shown(context).map(|listed| listed.rows.len())
            }
            Some(Choice::Mmu) => {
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
                self.choices.iter_mut().for_each(|choices| choices.step(action == Action::Right));
                (self.order, self.scroll) = Default::default();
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
        let (Some(choices), Some(choice)) = (&self.choices, self.choice()) else {
            return canvas.remark("This trace has no spans to add up. Any samples are under Flame.");
        };
        choices.draw(
            canvas,
            &self.about(context),
            if choice == Choice::Mmu { "" } else { &self.filter },
            context,
        );
        let (rows, pane) = split(canvas.height());
        let mut body = canvas.part(0, choices::HEIGHT, usize::MAX, usize::MAX);
        match (choice, self.shown(context), self.mmu.current()) {
            (Choice::Mmu, _, Some(mmu)) => grid::draw_mmu(&mut body, mmu, &self.scroll),
            (_, Some(listed), _) => match listed.row(self.scroll.selected) {
                Some(row) => {
                    grid::draw(&mut body, &context.trace, listed, &self.scroll);
                    let mut pane = body.part(0, rows + grid::FIXED_LINES, usize::MAX, pane);
                    detail::draw(&mut pane, &context.trace, row, listed.table.stats(row));
                }
                None if listed.table.rows.is_empty() => body.remark("None in this range."),
                None => body.remark("No row matches. Esc clears the filter."),
            },
            _ => parts::draw_waiting(&mut body, context),
        }
    }
}
