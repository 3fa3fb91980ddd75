//! The Events view: what happened in the marked or visible range, in order of time.
//!
//! It holds one page of the list, and fetches the next before the selection reaches the edge. `entry` draws
//! one entry.

mod entry;

use std::sync::Arc;

use entry::{Columns, draw_detail};

use super::picker::{self, Picker};
use super::widgets;
use crate::analysis::listing::{self, Class, Page, Query};
use crate::analysis::{when, words};
use crate::engine::Trace;
use crate::model::{Nanos, Span};
use crate::tui::action::{Action, Hint, Scope};
use crate::tui::canvas::{Canvas, Size};
use crate::tui::context::{Context, Jump};
use crate::tui::jobs::Job;
use crate::tui::scroll::Scroll;
use crate::tui::view::{Tab, View};

/// How many entries a page has on each side of the place that it was fetched for.
const PAGE_RADIUS: usize = 2000;
/// The first page at a new place is smaller, since it only has to fill the screen.
const FIRST_PAGE_RADIUS: usize = 100;

/// The fifth tab.
#[derive(Default)]
pub struct Events {
    picker: Picker<Class>,
    search: String,
    fetch: Job<(Query, Span), (Query, Page)>,
    page: Option<(Query, Page)>,
    /// Where the selection is to go, once the page around it has arrived.
    wanted: Option<Span>,
    scroll: Scroll,
    /// The timeline's cursor as this view last left it.
    cursor: Option<Nanos>,
}

impl Events {
    fn query(&self, context: &Context) -> Query {
        let class = self.picker.chosen().unwrap_or(Class::All);
        Query { range: context.range(), class, text: self.search.clone() }
    }

    fn shown(&self, context: &Context) -> Option<&Page> {
        self.page.as_ref().filter(|(query, _)| *query == self.query(context)).map(|(_, page)| page)
    }

    fn selected(&self) -> Option<Span> {
        self.page.as_ref()?.1.spans.get(self.scroll.selected).copied()
    }

    fn request(&mut self, place: Span, context: &Context) {
        let (trace, query) = (Arc::clone(&context.trace), self.query(context));
        let radius = if self.wanted.is_some() { FIRST_PAGE_RADIUS } else { PAGE_RADIUS };
        self.fetch.request(&context.jobs, "listing", (query.clone(), place), move |progress| {
            listing::page(&trace, &query, place, radius, progress).map(|page| (query, page))
        });
    }

    /// Takes a page that has arrived, and keeps the selection on its line of the screen.
    fn receive(&mut self, height: usize, context: &mut Context) {
        let Some((query, page)) = self.fetch.take() else { return };
        self.fetch.cancel();
        let wanted = self.wanted.take();
        let selected = wanted.or(self.selected()).map_or(page.before, |place| {
            page.spans.partition_point(|span| listing::compare(&context.trace, span, &place).is_lt())
        });
        let line =
            if wanted.is_some() { height / 3 } else { self.scroll.selected - self.scroll.visible().start };
        self.scroll.show_at(selected, line);
        self.scroll.fit(page.spans.len(), height);
        self.page = Some((query, page));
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

/// The heights of the list and of the pane below it.
fn split(height: usize) -> (usize, usize) {
    let room = height.saturating_sub(picker::HEIGHT + 1);
    let detail = if room < 12 { 0 } else { (room / 4).clamp(6, 14) };
    (room - detail, detail)
}

impl Tab for Events {
    fn for_reload(&self, _: &Trace) -> Box<dyn Tab> {
        Box::new(Self { picker: self.picker.for_reload(), search: self.search.clone(), ..Self::default() })
    }
}

impl View for Events {
    fn scope(&self) -> Scope {
        Scope::Events
    }

    fn hints(&self) -> &'static [Hint] {
        use Action::*;
        &[
            (&[Left, Right], "kind"),
            (&[Search], "search"),
            (&[Enter], "timeline"),
            (&[Why], "why"),
            (&[GoTo], "go to"),
            (&[Down, Up], "move"),
        ]
    }

    fn update(&mut self, size: Size, context: &mut Context) {
        self.picker.init(Class::name, || (Class::all_in(&context.trace), Class::All));
        let (height, cursor) = (split(size.height).0, context.viewport.cursor);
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
            Action::Search => context.prompt(action, "search", &self.search),
            Action::GoTo => context.prompt(action, "go to", ""),
            Action::FitAll => context.viewport.unmark_and_fit(context.trace.extent()),
            Action::Escape => self.search.clear(),
            Action::First | Action::Last => {
                self.fetch.cancel();
                let range = context.range();
                self.move_cursor(if action == Action::First { range.start } else { range.end }, context);
                self.wanted =
                    Some(listing::place_at(if action == Action::First { 0 } else { range.end + 1 }));
            }
            _ if self.wanted.is_some() => {}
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

    fn selected_span(&self, _: &Context) -> Option<Span> {
        self.selected().filter(|_| self.wanted.is_none())
    }

    fn submit(&mut self, action: Action, typed: &str, context: &mut Context) {
        if action == Action::Search {
            return self.search = typed.into();
        }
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
        let count = |page: &Page| words::counted(page.spans.len() as u64, "event");
        let about = match page {
            Some(page) if page.has_earlier || page.has_later => format!("over {}", count(page)),
            Some(page) => count(page),
            None => String::new(),
        };
        self.picker.draw(canvas, &about, &self.search, context);
        let (height, _) = split(canvas.height());
        let mut body = canvas.rows(picker::HEIGHT, usize::MAX);
        let Some(page) = page else { return widgets::draw_waiting(&mut body, context) };
        let Some(selected) = self.selected() else {
            let no_match = "No match in this range. Esc clears the search.";
            return body.placeholder(if self.search.is_empty() { "None in this range." } else { no_match });
        };
        let columns = Columns::new(trace, body.width());
        columns.draw_headings(&mut body, trace);
        for (y, position) in (1..).zip(self.scroll.visible()) {
            columns.draw_entry(&mut body, y, trace, &page.spans[position]);
            if position == self.scroll.selected {
                widgets::draw_selected(&mut body, y);
            }
        }
        draw_detail(&mut body.rows(height + 1, usize::MAX), trace, &selected);
    }
}
