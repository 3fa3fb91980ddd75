//! The views of one trace that has been read: which is shown, and which gets an action.

use super::action::{Action, KeyScope};
use super::canvas::{Canvas, Size};
use super::context::{Context, Jump};
use super::export::Export;
use super::filtering::{Checked, Filtering};
use super::scope::Scope;
use super::title::Tabs;
use super::view::{TIMELINE_TAB, Tab, View};
use super::views;
use super::views::timeline::{SavedTimeline, Timeline};
use super::views::why::Why;
use super::{help, overlay};
use crate::analysis::select::Selected;
use crate::analysis::sums::Owner;
use crate::query::Query;

/// The viewer's state once the trace is loaded.
pub struct Session {
    pub context: Context,
    pub timeline: Timeline,
    others: Vec<Box<dyn Tab>>,
    overlays: Vec<Box<dyn View>>,
    export: Export,
    filtering: Filtering,
    /// The shown tab. The timeline is the first, and `others` follow.
    tab: usize,
}

/// What a [`Session`] keeps when the file is reloaded.
pub struct SavedState {
    tab: usize,
    timeline: SavedTimeline,
    others: Vec<Box<dyn Tab>>,
}

impl Session {
    pub fn new(
        mut context: Context,
        mut timeline: Timeline,
        selected: Option<Selected>,
        saved: Option<SavedState>,
    ) -> Self {
        let (tab, others) = match saved {
            Some(saved) => {
                timeline.restore(saved.timeline, &context.trace);
                (saved.tab, saved.others)
            }
            None => (TIMELINE_TAB, views::tabs()),
        };
        if let Some(selected) = selected {
            timeline.open_on(selected, &mut context);
        }
        let (overlays, export, filtering) = Default::default();
        Self { context, timeline, others, overlays, export, filtering, tab }
    }

    pub fn saved_state(&self) -> SavedState {
        let trace = &self.context.trace;
        let others = self.others.iter().map(|view| view.for_reload(trace)).collect();
        SavedState { tab: self.tab, timeline: self.timeline.save(trace), others }
    }

    pub fn tab(&self) -> usize {
        self.tab
    }

    pub fn tabs(&self) -> Tabs {
        let titles = [self.timeline.title()].into_iter().chain(self.others.iter().map(|view| view.title()));
        let obeys_scope = self.shown().key_scope() != KeyScope::Findings;
        Tabs {
            titles: titles.collect(),
            shown: self.tab,
            scope: self.context.scope.query.to_string(),
            obeys_scope,
        }
    }

    /// Whether a job is about to change what the next key would act on.
    pub fn is_moving(&self) -> bool {
        self.timeline.is_moving() || self.filtering.check.is_running()
    }

    /// What the prompt completes in a filter.
    pub fn fields(&mut self) -> &[String] {
        self.filtering.fields(&self.context)
    }

    pub fn has_overlay(&self) -> bool {
        !self.overlays.is_empty()
    }

    /// The view or overlay that gets the keys.
    pub fn front(&self) -> &dyn View {
        self.overlays.last().map_or(self.shown(), |overlay| &**overlay)
    }

    pub fn is_timeline_in_front(&self) -> bool {
        self.front().key_scope() == KeyScope::Timeline
    }

    pub fn handle(&mut self, action: Action) {
        let tabs = self.others.len() + 1;
        if action != Action::Export {
            self.export.decline();
        }
        match action {
            Action::ShowView(tab) => self.show(tab),
            Action::NextView => self.show((self.tab + 1) % tabs),
            Action::PreviousView => self.show((self.tab + tabs - 1) % tabs),
            Action::Escape if self.filtering.check.is_running() => self.filtering.check.cancel(),
            Action::Escape if self.has_overlay() => self.close(),
            Action::SetScope => self.context.prompt(action, "scope", &self.context.scope.query.to_string()),
            Action::ScopeToThread => {
                let owner = self.front().selected_owner(&self.context);
                self.filtering.narrow_to(owner.unwrap_or(Owner::Anyone), &self.context);
            }
            Action::MarkSpan => self.mark_selected_span(),
            Action::Export => self.export.toggle(&mut self.context),
            Action::About => self.open(Box::new(help::about(&self.context.trace))),
            Action::Back if self.is_timeline_in_front() => {
                self.tab = self.timeline.go_back(&mut self.context)
            }
            Action::Why => {
                if let Some(why) = Why::of(self.front().selected_span(&self.context), &mut self.context) {
                    self.open(Box::new(why));
                }
            }
            _ => self.with_front(|view, context| view.handle(action, context)),
        }
    }

    pub fn submit(&mut self, action: Action, typed: &str) {
        match typed.parse() {
            Ok(query) if action.takes_filter() => self.filtering.submit(action, query, &self.context),
            _ => self.with_front(|view, context| view.submit(action, typed, context)),
        }
    }

    pub fn clear_scope(&mut self) {
        self.set_scope(Scope::new(&self.context.trace, Query::default()));
    }

    pub fn jump(&mut self, jump: Jump) {
        self.timeline.jump(jump, self.tab, &mut self.context);
        self.show(TIMELINE_TAB);
    }

    /// Shows an overlay. It replaces one of the same title, so that a repeated key does not pile them up.
    pub fn open(&mut self, overlay: Box<dyn View>) {
        self.overlays.pop_if(|top| top.title() == overlay.title());
        self.overlays.push(overlay);
    }

    pub fn close(&mut self) {
        self.overlays.pop();
    }

    /// Updates the timeline first, since the other views follow its range and selection.
    pub fn update(&mut self, size: Size) {
        self.export.update(&mut self.context);
        match self.filtering.check.take() {
            Some(Checked::Scope(scope)) => self.set_scope(scope),
            Some(Checked::ForView(action, query)) => {
                self.with_front(|view, context| view.submit_filter(action, query, context))
            }
            Some(Checked::Refused(cause)) => self.context.warn(cause),
            None => {}
        }
        let timeline: &mut dyn View = &mut self.timeline;
        let others = self.others.iter_mut().map(|view| &mut **view as &mut dyn View);
        for (tab, view) in [timeline].into_iter().chain(others).enumerate() {
            if tab == self.tab {
                view.update(size, &mut self.context)
            } else {
                view.update_hidden(&mut self.context)
            }
        }
        for overlay in &mut self.overlays {
            let room = overlay::inner_size(&**overlay, size);
            overlay.update(room, &mut self.context);
            // A result that has just arrived may change the size that the overlay wants.
            let needed = overlay::inner_size(&**overlay, size);
            if needed != room {
                overlay.update(needed, &mut self.context);
            }
        }
    }

    pub fn draw(&self, canvas: &mut Canvas) {
        self.shown().draw(canvas, &self.context);
        for overlay in &self.overlays {
            overlay.draw(&mut overlay::draw_border(canvas, &**overlay), &self.context);
        }
    }

    fn set_scope(&mut self, scope: Scope) {
        if !scope.query.is_empty() {
            let (edit, clear) = (Action::SetScope.key(), Action::Escape.key());
            self.context
                .inform(format!("only these spans are shown: {edit} edits the scope, {clear} clears it"));
        }
        self.context.scope = scope;
        self.timeline.scope_changed(&self.context);
        self.others.iter_mut().for_each(|view| view.scope_changed(&self.context));
    }

    fn mark_selected_span(&mut self) {
        match self.front().selected_span(&self.context).filter(|span| span.duration() > 0) {
            Some(span) => self.context.viewport.set_mark(Some(span.range())),
            None => self.context.warn("select a span first"),
        }
    }

    pub fn show(&mut self, tab: usize) {
        if tab <= self.others.len() {
            self.filtering.forget_view();
            self.overlays.clear();
            self.tab = tab;
        }
    }

    fn shown(&self) -> &dyn View {
        self.tab.checked_sub(1).map_or(&self.timeline, |other| &*self.others[other])
    }

    fn with_front(&mut self, visit: impl FnOnce(&mut dyn View, &mut Context)) {
        match (self.overlays.last_mut(), self.tab) {
            (Some(overlay), _) => visit(&mut **overlay, &mut self.context),
            (None, TIMELINE_TAB) => visit(&mut self.timeline, &mut self.context),
            (None, tab) => visit(&mut *self.others[tab - 1], &mut self.context),
        }
    }
}
