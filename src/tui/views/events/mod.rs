//! The Events view: what happened in the marked or visible range, in order of time or of length.
//!
//! By time, it holds one page of the list, and fetches the next before the selection reaches the edge. By
//! length, it holds only the longest. `entry` draws one entry.

mod entry;

use std::sync::Arc;

use entry::{Columns, draw_detail};

use super::picker::{self, Picker};
use super::widgets;
use crate::analysis::instances::SpanOrder;
use crate::analysis::listing::{self, Class, List, Page};
use crate::analysis::tables::Subset;
use crate::analysis::words;
use crate::engine::Trace;
use crate::model::{Nanos, Span, text};
use crate::query::Query;
use crate::query::when;
use crate::tui::action::{Action, Hint, KeyScope};
use crate::tui::canvas::{Canvas, Size};
use crate::tui::context::{Context, Jump};
use crate::tui::jobs::Job;
use crate::tui::scroll::Scroll;
use crate::tui::view::{TOP_TAB, Tab, View};

/// How many entries a page has on each side of the place that it was fetched for.
const PAGE_RADIUS: usize = 2000;
/// The first page at a new place is smaller, since it only has to fill the screen.
const FIRST_PAGE_RADIUS: usize = 100;
/// How many entries are listed by length.
const MAX_LONGEST: usize = 5000;

/// The fifth tab.
#[derive(Default)]
pub struct Events {
    picker: Picker<Class>,
    /// The spans of the row of Top that is being listed, or else all.
    row: Subset,
    search: Query,
    order: SpanOrder,
    fetch: Job<(List, Span), (List, Page)>,
    page: Option<(List, Page)>,
    /// Where the selection is to go, once the page around it has arrived.
    wanted: Option<Span>,
    scroll: Scroll,
    /// The timeline's cursor as this view last left it.
    cursor: Option<Nanos>,
}

impl Events {
    /// A view with the same choices and no page.
    fn emptied(&self) -> Self {
        let (picker, row, search) = (self.picker.for_reload(), self.row.clone(), self.search.clone());
        Self { picker, row, search, order: self.order, ..Self::default() }
    }

    fn list(&self, context: &Context) -> List {
        let class = self.picker.chosen().unwrap_or(Class::All);
        List { range: context.range(), class, subset: self.row.and(&self.search), order: self.order }
    }

    fn shown(&self, context: &Context) -> Option<&Page> {
        self.page.as_ref().filter(|(list, _)| *list == self.list(context)).map(|(_, page)| page)
    }

    fn selected(&self) -> Option<Span> {
        self.page.as_ref()?.1.spans.get(self.scroll.selected).copied()
    }

    fn request(&mut self, place: Span, context: &Context) {
        let (trace, list) = (Arc::clone(&context.scope.trace), self.list(context));
        let radius = if self.wanted.is_some() { FIRST_PAGE_RADIUS } else { PAGE_RADIUS };
        self.fetch.request(&context.jobs, "listing", (list.clone(), place), move |progress| {
            let page = match list.order {
                SpanOrder::Start => listing::page(&trace, &list, place, radius, progress)?,
                SpanOrder::Length => listing::longest(&trace, &list, MAX_LONGEST, progress)?,
            };
            Ok((list, page))
        });
    }

    /// Keeps a page around the timeline's cursor, or around the selection once that moves.
    fn update_by_start(&mut self, height: usize, context: &mut Context) {
        let cursor = context.viewport.cursor;
        if self.cursor.replace(cursor) != Some(cursor) {
            let under_cursor = context.selected.filter(|span| span.start == cursor);
            self.wanted = Some(under_cursor.unwrap_or(listing::place_at(cursor)));
            self.fetch.cancel();
        }
        self.receive(height, context);
        if self.shown(context).is_none() && self.wanted.is_none() {
            self.wanted = self.selected().or(Some(listing::place_at(cursor)));
        }
        match (self.wanted, self.selected()) {
            (Some(place), _) => self.request(place, context),
            (None, Some(place)) if self.nears_edge() && !self.fetch.is_pending() => {
                self.request(place, context)
            }
            _ => {}
        }
    }

    fn update_by_length(&mut self, context: &Context) {
        if let Some(page) = self.fetch.take() {
            self.fetch.cancel();
            (self.page, self.scroll) = (Some(page), Scroll::default());
        }
        if self.shown(context).is_none() {
            self.request(listing::place_at(0), context);
        }
    }

    fn toggle_order(&mut self) {
        self.order = if self.order == SpanOrder::Start { SpanOrder::Length } else { SpanOrder::Start };
        self.wanted = None;
        self.fetch.cancel();
    }

    fn escape(&mut self, context: &mut Context) {
        if !self.search.is_empty() {
            self.search = Query::default();
        } else if !self.row.is_all() {
            self.row = Subset::default();
        } else {
            context.clear_scope();
        }
    }

    /// Takes a page that has arrived, and keeps the selection on its line of the screen.
    fn receive(&mut self, height: usize, context: &mut Context) {
        let Some((list, page)) = self.fetch.take() else { return };
        self.fetch.cancel();
        let wanted = self.wanted.take();
        let selected = wanted.or(self.selected()).map_or(page.before, |place| {
            page.spans.partition_point(|span| listing::compare(&context.trace, span, &place).is_lt())
        });
        let line =
            if wanted.is_some() { height / 3 } else { self.scroll.selected - self.scroll.visible().start };
        self.scroll.show_at(selected, line);
        self.scroll.fit(page.spans.len(), height);
        self.page = Some((list, page));
    }

    /// Whether the list goes on past an end of the page that the selection is near.
    fn nears_edge(&self) -> bool {
        self.page.as_ref().is_some_and(|(_, page)| {
            let (before, after) = (self.scroll.selected, page.spans.len() - self.scroll.selected);
            (page.has_earlier && before < PAGE_RADIUS / 2) || (page.has_later && after < PAGE_RADIUS / 2)
        })
    }

    fn move_cursor(&mut self, time: Nanos, context: &mut Context) {
        // An open mark would follow the cursor and shrink the list, so it is closed here.
        context.viewport.set_mark(context.viewport.marked());
        let range = context.range();
        context.viewport.go_to(time.min(range.end - 1).max(range.start));
        self.cursor = Some(context.viewport.cursor);
    }
}

fn count_text(page: &Page) -> String {
    let held = page.spans.len() as u64;
    match page.total {
        Some(total) if total > held => format!("longest {} of {}", text::count(held), text::count(total)),
        Some(total) => words::counted(total, "event"),
        None => format!("over {}", words::counted(held, "event")),
    }
}

/// The heights of the list and of the pane below it.
fn split(height: usize) -> (usize, usize) {
    let room = height.saturating_sub(picker::HEIGHT + 1);
    let detail = if room < 12 { 0 } else { (room / 4).clamp(6, 14) };
    (room - detail, detail)
}

impl Tab for Events {
    fn for_reload(&self, _: &Trace) -> Box<dyn Tab> {
        let row = Some(self.row.clone()).filter(Subset::survives_reload).unwrap_or_default();
        Box::new(Self { row, ..self.emptied() })
    }
}

impl View for Events {
    fn key_scope(&self) -> KeyScope {
        KeyScope::Events
    }

    fn hints(&self) -> &'static [Hint] {
        use Action::*;
        &[
            (&[Left, Right], "kind"),
            (&[Search], "filter"),
            (&[NextSort], "sort"),
            (&[Enter], "timeline"),
            (&[Why], "why"),
            (&[GoTo], "go to"),
            (&[SetScope], "scope"),
            (&[Down, Up], "move"),
        ]
    }

    fn update(&mut self, size: Size, context: &mut Context) {
        self.picker.init(Class::name, || (Class::all_in(&context.trace), Class::All));
        if let Some(row) = context.row_to_list.take() {
            let mut picker = std::mem::take(&mut self.picker);
            picker.choose(Class::All);
            *self = Self { picker, row, order: SpanOrder::Length, ..Self::default() };
        }
        let height = split(size.height).0;
        match self.order {
            SpanOrder::Start => self.update_by_start(height, context),
            SpanOrder::Length => self.update_by_length(context),
        }
        self.scroll.fit(self.page.as_ref().map_or(0, |(_, page)| page.spans.len()), height);
    }

    fn update_hidden(&mut self, _: &mut Context) {
        self.fetch.cancel();
    }

    fn handle(&mut self, action: Action, context: &mut Context) {
        let action = match action {
            Action::NextMatch => Action::Down,
            Action::PreviousMatch => Action::Up,
            _ => action,
        };
        match action {
            Action::Left | Action::Right => self.picker.step(action == Action::Right),
            Action::Search => context.prompt(action, "filter", &self.search.to_string()),
            Action::NextSort => self.toggle_order(),
            Action::Back if !self.row.is_all() => context.show_tab(TOP_TAB),
            Action::GoTo => context.prompt(action, "go to", ""),
            Action::FitAll => context.viewport.unmark_and_fit(context.trace.extent()),
            Action::Escape => self.escape(context),
            Action::First | Action::Last if self.order == SpanOrder::Start => {
                self.fetch.cancel();
                let range = context.range();
                self.move_cursor(if action == Action::First { range.start } else { range.end }, context);
                self.wanted =
                    Some(listing::place_at(if action == Action::First { 0 } else { range.end + 1 }));
            }
            _ if self.wanted.is_some() || self.shown(context).is_none() => {}
            Action::Enter if let Some(span) = self.selected() => context.jump(Jump::to(span)),
            _ => {
                if self.scroll.handle(action)
                    && let Some(span) = self.selected()
                {
                    self.move_cursor(span.start, context);
                }
            }
        }
    }

    fn selected_span(&self, context: &Context) -> Option<Span> {
        self.selected().filter(|_| self.wanted.is_none() && self.shown(context).is_some())
    }

    fn submit_filter(&mut self, _: Action, query: Query, _: &mut Context) {
        self.search = query;
    }

    fn scope_changed(&mut self, _: &Context) {
        *self = self.emptied();
    }

    fn submit(&mut self, _: Action, typed: &str, context: &mut Context) {
        match when::parse_range(typed, context.trace.meta()) {
            Ok(range) if range.duration() > 0 => {
                context.viewport.unmark_and_fit(range);
                context.viewport.go_to(range.start);
            }
            Ok(range) => context.viewport.go_to(range.start),
            Err(cause) => context.warn(cause),
        }
    }

    fn draw(&self, canvas: &mut Canvas, context: &Context) {
        let trace = &*context.trace;
        let page = self.shown(context).filter(|_| self.wanted.is_none());
        let count = page.map(count_text).unwrap_or_default();
        self.picker.draw(canvas, (&self.row.to_string(), &self.search), &count, context);
        let (height, _) = split(canvas.height());
        let mut body = canvas.rows(picker::HEIGHT, usize::MAX);
        let Some(page) = page else { return widgets::draw_waiting(&mut body, context) };
        let Some(selected) = self.selected() else {
            return widgets::draw_nothing(&mut body, !self.list(context).subset.is_all(), context);
        };
        let columns = Columns::new(trace, body.width());
        columns.draw_headings(&mut body, trace, self.order);
        for (y, position) in (1..).zip(self.scroll.visible()) {
            columns.draw_entry(&mut body, y, trace, &page.spans[position]);
            if position == self.scroll.selected {
                widgets::draw_selected(&mut body, y);
            }
        }
        draw_detail(&mut body.rows(height + 1, usize::MAX), trace, &selected);
    }
}
