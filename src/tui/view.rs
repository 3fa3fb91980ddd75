//! What the app needs of a tab or an overlay.

use super::action::{Action, Hint, KeyScope};
use super::canvas::{Canvas, Size};
use super::context::Context;
use super::page::TextPage;
use crate::analysis::sums::Owner;
use crate::engine::Trace;
use crate::model::Span;
use crate::query::Query;

pub const TIMELINE_TAB: usize = 0;
pub const TOP_TAB: usize = 2;
pub const EVENTS_TAB: usize = 4;

/// A tab, or an overlay.
pub trait View {
    /// The title on its tab or its border. A tab has the name of its keys' scope.
    fn title(&self) -> String {
        self.key_scope().to_string()
    }

    /// Which keys apply, besides those that apply everywhere.
    fn key_scope(&self) -> KeyScope {
        KeyScope::Everywhere
    }

    /// The hints for the status line. Those that do not fit are dropped, so the most useful come first.
    fn hints(&self) -> &'static [Hint];

    /// The room that an overlay would like. By default it gets the whole screen.
    fn wanted_size(&self) -> Size {
        Size { width: usize::MAX, height: usize::MAX }
    }

    /// Runs before every draw: after keys, a resize, or the end of a job. Here a view asks for the
    /// jobs that it needs and fits its scrolling. It must not wait for anything.
    fn update(&mut self, size: Size, context: &mut Context);

    /// Runs in place of [`update`](Self::update) while another tab is shown.
    fn update_hidden(&mut self, _context: &mut Context) {}

    fn handle(&mut self, action: Action, context: &mut Context);

    /// The span that [`Action::Why`] explains while this view is in front.
    fn selected_span(&self, context: &Context) -> Option<Span> {
        context.selected
    }

    /// The thread or group that [`Action::ScopeToThread`] narrows to.
    fn selected_owner(&self, context: &Context) -> Option<Owner> {
        self.selected_span(context).map(|span| Owner::Track(span.thread()))
    }

    /// Takes what was typed at the prompt that [`Context::prompt`] opened, unless that is a filter.
    fn submit(&mut self, _action: Action, _typed: &str, _context: &mut Context) {}

    /// Takes a typed filter, once its fields are known to exist.
    fn submit_filter(&mut self, _action: Action, _query: Query, _context: &mut Context) {}

    /// Drops whatever was computed for the scope before.
    fn scope_changed(&mut self, _context: &Context) {}

    fn draw(&self, canvas: &mut Canvas, context: &Context);
}

/// A tab other than the timeline.
pub trait Tab: View {
    /// A new view with the same choices, which holds nothing of `trace`.
    fn for_reload(&self, trace: &Trace) -> Box<dyn Tab>;
}

impl View for TextPage {
    fn title(&self) -> String {
        self.title.clone()
    }

    fn hints(&self) -> &'static [Hint] {
        &[(&[Action::Down, Action::Up], "scroll")]
    }

    fn wanted_size(&self) -> Size {
        self.size()
    }

    fn update(&mut self, size: Size, _: &mut Context) {
        self.fit(size.height);
    }

    fn handle(&mut self, action: Action, context: &mut Context) {
        match action {
            Action::Enter => context.close(),
            _ => self.scroll(action),
        }
    }

    fn draw(&self, canvas: &mut Canvas, _: &Context) {
        self.show(canvas);
    }
}
