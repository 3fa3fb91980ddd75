//! The views of one trace that has been read: which is shown, and which gets an action.

use super::action::{Action, Scope};
use super::canvas::{Canvas, Size};
use super::context::{Context, Jump};
use super::export::Export;
use super::view::{TIMELINE_TAB, Tab, View};
use super::views;
use super::views::timeline::{SavedTimeline, Timeline};
use super::views::why::Why;
use super::{help, overlay};
use crate::analysis::lanes::Outline;
use crate::analysis::select::Selected;

/// The viewer's state once the trace is loaded.
pub struct Session {
    pub context: Context,
    pub timeline: Timeline,
    others: Vec<Box<dyn Tab>>,
    overlays: Vec<Box<dyn View>>,
    export: Export,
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
        outline: Outline,
        selected: Option<Selected>,
        saved: Option<SavedState>,
    ) -> Self {
        let mut timeline = Timeline::new(outline);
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
        Self { context, timeline, others, overlays: Vec::new(), export: Export::default(), tab }
    }

    pub fn saved_state(&self) -> SavedState {
        let trace = &self.context.trace;
        let others = self.others.iter().map(|view| view.for_reload(trace)).collect();
        SavedState { tab: self.tab, timeline: self.timeline.save(trace), others }
    }

    pub fn tab(&self) -> usize {
        self.tab
    }

    pub fn titles(&self) -> Vec<String> {
        [self.timeline.title()].into_iter().chain(self.others.iter().map(|view| view.title())).collect()
    }

    pub fn has_overlay(&self) -> bool {
        !self.overlays.is_empty()
    }

    /// The view or overlay that gets the keys.
    pub fn front(&self) -> &dyn View {
        self.overlays.last().map_or(self.shown(), |overlay| &**overlay)
    }

    pub fn is_timeline_in_front(&self) -> bool {
        self.front().scope() == Scope::Timeline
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
            Action::Escape if self.has_overlay() => self.close(),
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
        self.with_front(|view, context| view.submit(action, typed, context));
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

    fn show(&mut self, tab: usize) {
        if tab <= self.others.len() {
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
