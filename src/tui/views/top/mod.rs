//! The Top view: a ranked table of the marked or visible range.
//!
//! `request` adds a table up in the background. `grid` draws its rows, `detail` the pane for the selected one,
//! and `menu` the fields to group by. This file keeps the user's choices and handles the keys.

mod detail;
mod grid;
mod menu;
mod request;

use std::sync::Arc;

use menu::GroupMenu;
use request::{SortedTable, Summed, TableRequest};

use super::picker::{self, Picker};
use super::widgets;
use crate::analysis::flame::profiles;
use crate::analysis::mmu::Mmu;
use crate::analysis::profile::ProfileKind;
use crate::analysis::sums::Owner;
use crate::analysis::tables::{Column, Order, Subset, TableKind};
use crate::analysis::topic::Topic;
use crate::engine::Trace;
use crate::model::{Span, TimeRange};
use crate::query::{Field, Grouping, Query};
use crate::tui::action::{Action, Hint, KeyScope};
use crate::tui::canvas::{Canvas, Size};
use crate::tui::context::{Context, Jump};
use crate::tui::jobs::Job;
use crate::tui::overlay;
use crate::tui::scroll::Scroll;
use crate::tui::view::{EVENTS_TAB, Tab, View};

/// The third tab.
#[derive(Default)]
pub struct Top {
    picker: Picker<Topic>,
    /// What the table of functions weighs.
    profile: Picker<ProfileKind>,
    level: Level,
    /// The levels that Esc goes back to, the nearest last.
    outer: Vec<Level>,
    menu: Option<GroupMenu>,
    /// Tables that have been added up for the range, so that coming back to one is free.
    cached: Vec<Arc<Summed>>,
    sorted: Job<TableRequest, SortedTable>,
    mmu: Job<TimeRange, Mmu>,
}

/// How the user has set up a table. Each grouping opens a new level.
#[derive(Clone, Default)]
struct Level {
    subset: Subset,
    grouping: Grouping,
    filter: Query,
    /// The table that the user has sorted, and how.
    order: Option<(TableKind, Order)>,
    scroll: Scroll,
}

impl Top {
    /// A view with the same choices and no table.
    fn emptied(&self) -> Self {
        let (picker, profile) = (self.picker.for_reload(), self.profile.for_reload());
        Self { picker, profile, level: self.level.clone(), outer: self.outer.clone(), ..Self::default() }
    }

    fn topic(&self) -> Option<Topic> {
        match (self.picker.chosen(), self.profile.chosen()) {
            (Some(Topic::Table(TableKind::Functions(_))), Some(profile)) => {
                Some(Topic::Table(TableKind::Functions(profile)))
            }
            (topic, _) => topic,
        }
    }

    fn shows_functions(&self) -> bool {
        matches!(self.topic(), Some(Topic::Table(TableKind::Functions(_))))
    }

    /// `None` unless a table is chosen.
    fn request(&self, context: &Context) -> Option<TableRequest> {
        let Topic::Table(kind) = self.topic()? else { return None };
        let Level { subset, grouping, filter, order, .. } = self.level.clone();
        // In these profiles only the reasons, which end each stack, have self time.
        let ends_in_reasons = matches!(kind, TableKind::Functions(ProfileKind::OffCpu | ProfileKind::Wall));
        let usual = if grouping.is_empty() && !ends_in_reasons {
            kind.default_order()
        } else {
            Order::by(Column::Total)
        };
        let order = order.filter(|(sorted, _)| *sorted == kind).map_or(usual, |(_, order)| order);
        Some(TableRequest { kind, range: context.range(), subset, grouping, filter, order })
    }

    /// The table to show. While it is only being sorted or filtered again, the old rows stay.
    fn shown(&self, context: &Context) -> Option<&SortedTable> {
        let request = self.request(context)?;
        self.sorted.latest().filter(|sorted| sorted.request.has_table_of(&request))
    }

    fn request_table(&mut self, request: TableRequest, context: &Context) {
        self.sorted.poll();
        if let Some(SortedTable { summed, .. }) = self.sorted.latest() {
            // Filters and groupings are without number, so only the latest of those is kept.
            self.cached
                .retain(|old| old.is_plain() && (old.table.kind != summed.table.kind || !summed.is_plain()));
            self.cached.push(Arc::clone(summed));
        }
        self.cached.retain(|cached| cached.table.range == request.range);
        let (trace, cached) = (Arc::clone(&context.scope.trace), self.cached.clone());
        self.sorted.request(&context.jobs, "adding up", request.clone(), move |progress| {
            request.run(&trace, &cached, progress)
        });
    }

    /// A grouping is of one table's rows, so it ends here. The filter stays.
    fn change_table(&mut self, forward: bool) {
        self.picker.step(forward);
        let outermost = self.outer.drain(..).next().unwrap_or_else(|| self.level.clone());
        self.level = Level { scroll: Scroll::default(), ..outermost };
        self.sorted.pause();
        self.mmu.pause();
    }

    fn change_order(&mut self, action: Action, context: &Context) {
        let Some(TableRequest { kind, grouping, order, .. }) = self.request(context) else { return };
        let mut columns: Vec<Column> =
            kind.columns(&context.trace).into_iter().chain([Column::Name]).collect();
        columns.retain(|&column| column != Column::Threads || grouping.is_empty());
        let at = columns.iter().position(|&column| column == order.column).unwrap_or(0);
        let order = match action {
            Action::NextSort => Order::by(columns[(at + 1) % columns.len()]),
            Action::PreviousSort => Order::by(columns[(at + columns.len() - 1) % columns.len()]),
            _ => order.reversed(),
        };
        (self.level.order, self.level.scroll) = (Some((kind, order)), Scroll::default());
    }

    fn jump(&self, context: &Context) -> Option<Jump> {
        let selected = self.level.scroll.selected;
        if self.picker.chosen()? == Topic::Mmu {
            let range = self.mmu.current()?.windows.get(selected)?.range;
            return Some(Jump { range, span: None, tracks: Vec::new() });
        }
        self.shown(context)?.row(&context.trace, selected)?.worst().copied().map(Jump::to)
    }

    /// The menu that splits the selected row, or that groups all rows anew.
    fn menu_for(&self, action: Action, context: &Context) -> Option<GroupMenu> {
        let (trace, selected) = (&context.trace, self.level.scroll.selected);
        let sorted = self.shown(context).filter(|sorted| sorted.table().kind.can_be_grouped())?;
        let row = sorted.row(trace, selected)?;
        let mut examples = row.stats.worst().to_vec();
        if action == Action::SplitRow {
            return Some(GroupMenu::new(
                format!("Split {} by", row.name),
                sorted.spans_of(trace, selected)?,
                examples,
            ));
        }
        examples.extend(sorted.selection.all.stats.worst());
        let subset = self.level.subset.and(&self.level.filter);
        Some(GroupMenu::new("Group all rows by".into(), subset, examples))
    }

    fn handle_in_menu(&mut self, mut menu: GroupMenu, action: Action, context: &mut Context) {
        match (action, menu.chosen()) {
            (Action::Escape, _) => {}
            (Action::Enter, Some(field)) => self.group_by(field, menu.subset),
            _ => {
                menu.handle(action, context);
                self.menu = Some(menu);
            }
        }
    }

    fn group_by(&mut self, field: Field, subset: Subset) {
        let inner = Level { subset, grouping: Grouping(vec![field]), ..Level::default() };
        self.outer.push(std::mem::replace(&mut self.level, inner));
    }

    fn list_row(&self, context: &mut Context) {
        let of_row = |sorted: &SortedTable| {
            Some(sorted.spans_of(&context.trace, self.level.scroll.selected)?.counted_by(sorted.table().kind))
        };
        match self.shown(context).and_then(of_row) {
            Some(row) => {
                context.row_to_list = Some(row);
                context.show_tab(EVENTS_TAB);
            }
            None => context.warn("this row has no spans of its own to list"),
        }
    }

    fn escape(&mut self, context: &mut Context) {
        if !self.level.filter.is_empty() {
            self.level.filter = Query::default();
        } else if let Some(outer) = self.outer.pop() {
            self.level = outer;
        } else {
            context.clear_scope();
        }
    }

    /// The heights of the rows and of the pane below them. A function has no instances, only its full name.
    fn split(&self, height: usize) -> (usize, usize) {
        let room = height.saturating_sub(picker::HEIGHT + grid::FIXED_LINES);
        let detail = match room {
            ..12 => 0,
            _ if self.shows_functions() => 1,
            _ => (room / 3).clamp(7, 16),
        };
        (room - detail, detail)
    }

    fn about(&self, topic: Topic, context: &Context) -> String {
        let sorted = self.shown(context);
        let usual = match topic {
            Topic::Mmu if !context.scope.query.is_empty() => "utilization, whatever the scope".into(),
            _ if !self.level.grouping.is_empty() => format!("by {}", self.level.grouping),
            _ => topic.describe(&context.trace),
        };
        let is_self_greater = |sorted: &SortedTable| {
            let mut rows = self.level.scroll.visible().filter_map(|at| sorted.row(&context.trace, at));
            rows.any(|row| row.own > row.total && row.stats.unfinished() > 0)
        };
        if sorted.is_some_and(is_self_greater) {
            format!("{usual}; self counts unfinished, total does not")
        } else {
            usual
        }
    }

    fn draw_table(&self, canvas: &mut Canvas, sorted: &SortedTable, context: &Context) {
        let Level { subset, filter, scroll, .. } = &self.level;
        let (rows, pane) = self.split(canvas.height() + picker::HEIGHT);
        if let Some(row) = sorted.row(&context.trace, scroll.selected) {
            grid::draw(canvas, &context.trace, sorted, scroll);
            detail::draw(&mut canvas.rows(rows + grid::FIXED_LINES, pane), &context.trace, &row);
        } else if sorted.matches_elsewhere.is_empty() {
            widgets::draw_nothing(canvas, !filter.is_empty() || !subset.is_all(), context);
        } else {
            let tables: Vec<_> = sorted.matches_elsewhere.iter().map(|kind| kind.name()).collect();
            canvas.placeholder(&format!("It matches only in other tables: {}.", tables.join(", ")));
        }
    }
}

impl Tab for Top {
    fn for_reload(&self, _: &Trace) -> Box<dyn Tab> {
        let mut top = self.emptied();
        while !top.level.subset.survives_reload() {
            top.level = top.outer.pop().unwrap_or_default();
        }
        Box::new(top)
    }
}

impl View for Top {
    fn key_scope(&self) -> KeyScope {
        KeyScope::Top
    }

    fn hints(&self) -> &'static [Hint] {
        use Action::*;
        const TABLE: Hint = (&[Left, Right], "table");
        const WORST: Hint = (&[Enter], "worst");
        const SPLIT: Hint = (&[SplitRow], "split");
        const LIST: Hint = (&[ListRow], "list");
        const WHY: Hint = (&[Why], "why");
        const SORT: Hint = (&[NextSort], "sort");
        const FILTER: Hint = (&[Search], "filter");
        const SCOPE: Hint = (&[SetScope], "scope");
        const GROUP: Hint = (&[GroupRows], "group all");
        match (&self.menu, self.topic()) {
            (Some(menu), _) => menu.hints(),
            _ if self.shows_functions() => {
                &[TABLE, (&[FunctionsProfile], "profile"), LIST, SORT, FILTER, SCOPE]
            }
            _ if !self.outer.is_empty() => {
                &[(&[Escape], "back"), WORST, SPLIT, LIST, WHY, SORT, FILTER, GROUP]
            }
            (_, Some(Topic::Table(kind))) if kind.can_be_grouped() => {
                &[TABLE, WORST, SPLIT, LIST, WHY, SORT, FILTER, GROUP, SCOPE, (&[ReverseSort], "reverse")]
            }
            _ => &[TABLE, WORST, WHY, SORT, FILTER, SCOPE],
        }
    }

    fn update(&mut self, size: Size, context: &mut Context) {
        let trace = &context.trace;
        self.picker.init(Topic::name, || (Topic::all_in(trace), Topic::Table(context.scope.first_table)));
        if self.shows_functions() {
            self.profile.init(ProfileKind::name, || (profiles(trace), ProfileKind::Cpu));
        }
        let rows = if let Some(request) = self.request(context) {
            self.request_table(request, context);
            self.shown(context).map(|sorted| sorted.selection.numbers.len())
        } else if self.picker.chosen() == Some(Topic::Mmu) {
            let (trace, range) = (Arc::clone(trace), context.range());
            self.mmu.request(&context.jobs, "measuring", range, move |progress| {
                Mmu::new(&trace, range, progress)
            });
            self.mmu.current().map(|mmu| mmu.windows.len())
        } else {
            None
        };
        if let Some(rows) = rows {
            let height = self.split(size.height).0;
            self.level.scroll.fit(rows, height);
        }
        if let Some(menu) = &mut self.menu {
            menu.update(overlay::max_inner_size(size), context);
        }
    }

    /// Stops work that may take seconds, since nobody is waiting for it.
    fn update_hidden(&mut self, _: &mut Context) {
        self.menu = None;
        self.sorted.pause();
        self.mmu.pause();
    }

    fn handle(&mut self, action: Action, context: &mut Context) {
        if let Some(menu) = self.menu.take() {
            return self.handle_in_menu(menu, action, context);
        }
        match action {
            Action::Left | Action::Right => self.change_table(action == Action::Right),
            Action::NextSort | Action::PreviousSort | Action::ReverseSort => {
                self.change_order(action, context)
            }
            Action::FunctionsProfile if self.shows_functions() => {
                self.profile.step(true);
                self.level.scroll = Scroll::default();
            }
            Action::SplitRow | Action::GroupRows => {
                self.menu = self.menu_for(action, context);
                if self.menu.is_none() {
                    context.warn("there are no spans here that could be grouped");
                }
            }
            Action::ListRow => self.list_row(context),
            Action::Enter if self.shows_functions() => self.list_row(context),
            Action::Enter if let Some(jump) = self.jump(context) => context.jump(jump),
            Action::Search => context.prompt(action, "filter", &self.level.filter.to_string()),
            Action::FitAll => context.viewport.unmark_and_fit(context.trace.extent()),
            Action::Escape => self.escape(context),
            Action::Back if !self.outer.is_empty() => self.escape(context),
            _ => _ = self.level.scroll.handle(action),
        }
    }

    fn selected_span(&self, context: &Context) -> Option<Span> {
        self.jump(context)?.span
    }

    fn selected_owner(&self, context: &Context) -> Option<Owner> {
        let (thread, table) = (self.selected_span(context)?.thread(), self.shown(context)?.table());
        let group = context.trace.tracks.facts(thread).group;
        let is_by_group = match &table.grouping.0[..] {
            [] => table.kind == TableKind::Groups,
            fields => fields == [Field::Group],
        };
        Some(if is_by_group && !group.is_none() { Owner::Named(group) } else { Owner::Track(thread) })
    }

    fn submit_filter(&mut self, _: Action, query: Query, _: &mut Context) {
        (self.level.filter, self.level.scroll) = (query, Scroll::default());
    }

    fn scope_changed(&mut self, _: &Context) {
        *self = self.emptied();
    }

    fn draw(&self, canvas: &mut Canvas, context: &Context) {
        let Some(topic) = self.topic() else {
            return canvas.placeholder("This trace has no spans to add up.");
        };
        let filter = if topic == Topic::Mmu { &Query::default() } else { &self.level.filter };
        self.picker.draw(
            canvas,
            (&self.level.subset.to_string(), filter),
            &self.about(topic, context),
            context,
        );
        let mut body = canvas.rows(picker::HEIGHT, usize::MAX);
        match (topic, self.shown(context), self.mmu.current()) {
            (Topic::Mmu, _, Some(mmu)) => grid::draw_mmu(&mut body, mmu, &self.level.scroll),
            (_, Some(sorted), _) => self.draw_table(&mut body, sorted, context),
            _ => widgets::draw_waiting(&mut body, context),
        }
        if let Some(menu) = &self.menu {
            menu.draw(&mut overlay::draw_border(canvas, menu), context);
        }
    }
}
