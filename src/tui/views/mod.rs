//! The views and overlays, and what the frame needs of each.

mod choices;
mod events;
mod findings;
mod flame;
mod names;
mod parts;
pub(super) mod timeline;
mod top;
pub mod why;

use super::action::{Action, Scope};
use super::canvas::{Canvas, Size};
use super::context::Context;
use crate::engine::Trace;
use crate::model::Span;

/// Actions whose keys the status line shows, and a word for them.
pub type Hint = (&'static [Action], &'static str);

/// A tab, or an overlay.
pub trait View {
    /// On its tab or its border.
    fn title(&self) -> String;

    /// Which keys apply beside those that do everywhere.
    fn scope(&self) -> Scope {
        Scope::Everywhere
    }

    /// The most useful first: those that do not fit are dropped.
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

    fn act(&mut self, action: Action, context: &mut Context);

    /// The span that [`Action::Why`] explains while this view is in front.
    fn subject(&self, context: &Context) -> Option<Span> {
        context.selected
    }

    /// What was typed at the prompt that [`Context::ask`] opened.
    fn answer(&mut self, _action: Action, _typed: &str, _context: &mut Context) {}

    fn draw(&self, canvas: &mut Canvas, context: &Context);
}

/// A view beside the timeline.
pub trait Tab: View {
    /// One with the same choices and nothing of `trace`, for when the file is read again.
    fn afresh(&self, trace: &Trace) -> Box<dyn Tab>;
}

/// The tabs after the timeline.
pub fn tabs() -> Vec<Box<dyn Tab>> {
    vec![
        Box::<findings::Findings>::default(),
        Box::<top::Top>::default(),
        Box::<flame::FlameView>::default(),
        Box::<events::Events>::default(),
    ]
}
