//! What the views share, and what they can ask of the frame around them.

use std::path::PathBuf;
use std::sync::Arc;

use ratatui::style::Style;

use super::action::Action;
use super::jobs::Jobs;
use super::viewport::Viewport;
use super::views::View;
use crate::engine::Trace;
use crate::model::{Span, TimeRange, Track};
use crate::report::theme;

/// A place in the timeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Jump {
    /// It is fitted with some room on each side. One of no length keeps the zoom.
    pub range: TimeRange,
    /// What to select.
    pub span: Option<Span>,
    /// Lanes to gather at the top, the most telling first.
    pub tracks: Vec<Track>,
}

impl Jump {
    pub fn to(span: Span) -> Self {
        Self { range: span.range(), span: Some(span), tracks: Vec::new() }
    }
}

/// A stretch to point out under the minimap. The first in the list is drawn on top.
#[derive(Clone, Copy, Debug)]
pub struct Marker {
    pub range: TimeRange,
    pub style: Style,
}

/// A line or two at the top of the timeline, until [`Action::TakeOffer`] takes the jump or Esc dismisses it.
#[derive(Clone, Debug)]
pub struct Offer {
    pub text: String,
    pub culprit: Option<String>,
    pub style: Style,
    pub jump: Option<Jump>,
}

pub enum Request {
    Jump(Jump),
    Say(String, Style),
    Ask { action: Action, label: &'static str, typed: String },
    Open(Box<dyn View>),
    Close,
}

pub struct Context {
    pub trace: Arc<Trace>,
    /// The file, unless the trace is the demo or came through a pipe and was not saved.
    pub path: Option<PathBuf>,
    pub jobs: Jobs,
    /// The timeline's visible range, cursor and mark.
    pub viewport: Viewport,
    /// The span selected in the timeline, and the track of its selected lane or [`Track::NONE`].
    pub selected: Option<Span>,
    pub track: Track,
    pub markers: Vec<Marker>,
    pub offer: Option<Offer>,
    pub requests: Vec<Request>,
}

impl Context {
    /// What tables and exports are about: the marked range, or else the visible one.
    pub fn range(&self) -> TimeRange {
        self.viewport.range()
    }

    /// Closes any overlay and shows the timeline there. Backspace comes back.
    pub fn jump(&mut self, jump: Jump) {
        self.requests.push(Request::Jump(jump));
    }

    /// Shows a line in place of the hints, until the next key.
    pub fn say(&mut self, text: impl Into<String>) {
        self.requests.push(Request::Say(text.into(), theme::STRONG));
    }

    pub fn complain(&mut self, text: impl Into<String>) {
        self.requests.push(Request::Say(text.into(), theme::WARNING));
    }

    /// Opens the prompt with `typed` in it. Enter leads to [`View::answer`] with the same action.
    pub fn ask(&mut self, action: Action, label: &'static str, typed: &str) {
        self.requests.push(Request::Ask { action, label, typed: typed.into() });
    }

    /// Shows a view as an overlay, which gets the keys until Esc closes and drops it.
    pub fn open(&mut self, overlay: impl View + 'static) {
        self.requests.push(Request::Open(Box::new(overlay)));
    }

    /// Closes the topmost overlay.
    pub fn close(&mut self) {
        self.requests.push(Request::Close);
    }
}
