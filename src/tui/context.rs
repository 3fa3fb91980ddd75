//! What the views share, and what they can ask of the app.

use std::path::PathBuf;
use std::sync::Arc;

use ratatui::style::Style;

use super::action::Action;
use super::jobs::Jobs;
use super::page::TextPage;
use super::scope::Scope;
use super::viewport::Viewport;
use crate::analysis::findings::Baseline;
use crate::analysis::lanes::SliceSums;
use crate::analysis::tables::Subset;
use crate::engine::Trace;
use crate::model::{InputId, Nanos, Span, TimeRange, Track};
use crate::report::theme;

/// Where to go in the timeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Jump {
    /// The range to zoom to, with a margin. A range of no length keeps the zoom.
    pub range: TimeRange,
    /// The span to select.
    pub span: Option<Span>,
    /// The tracks to list in the Related section, the most important first.
    pub tracks: Vec<Track>,
}

impl Jump {
    pub fn to(span: Span) -> Self {
        Self { range: span.range(), span: Some(span), tracks: Vec::new() }
    }
}

/// A range that is marked on the minimap. Where markers overlap, the first is drawn on top.
#[derive(Clone, Copy, Debug)]
pub struct Marker {
    pub range: TimeRange,
    pub style: Style,
}

/// The worst finding, shown above the timeline until the user goes there or dismisses it.
#[derive(Clone, Debug)]
pub struct Banner {
    pub text: String,
    pub culprit: Option<String>,
    pub style: Style,
    /// False if it only says that nothing stands out.
    pub has_finding: bool,
}

/// What a view has asked for. The app carries it out during the next update.
pub enum Request {
    Jump(Jump),
    Message(String, Style),
    Prompt {
        action: Action,
        label: &'static str,
        typed: String,
    },
    OpenPage(TextPage),
    ShowTab(usize),
    ClearScope,
    /// Moves a file by so much, and reads everything again.
    Shift(String, Nanos),
    Close,
}

/// The trace and the state that all views share.
pub struct Context {
    /// All spans. Findings, explanations and chains of wakers take no notice of the scope.
    pub trace: Arc<Trace>,
    pub scope: Scope,
    /// What the first pass added up for the lanes, if the trace is too large to be drawn exactly as a whole.
    pub slice_sums: Option<Arc<SliceSums>>,
    /// The file, unless the trace is the demo, has several, or came through a pipe and was not saved.
    pub path: Option<PathBuf>,
    /// What findings are judged against, if not the trace itself.
    pub baseline: Option<Arc<Baseline>>,
    pub large_export_bytes: Option<u64>,
    pub jobs: Jobs,
    /// The timeline's visible range, cursor and mark.
    pub viewport: Viewport,
    /// The span selected in the timeline, and the track of its selected lane or [`Track::NONE`].
    pub selected: Option<Span>,
    pub track: Track,
    pub markers: Vec<Marker>,
    pub banner: Option<Banner>,
    /// Where `!` goes, also after the banner has been dismissed.
    pub worst_finding: Option<Jump>,
    /// The spans of a row of Top, until Events takes them to list.
    pub row_to_list: Option<Subset>,
    pub requests: Vec<Request>,
}

impl Context {
    pub fn new(trace: Arc<Trace>, scope: Scope, viewport: Viewport, jobs: &Jobs) -> Self {
        Self {
            trace,
            scope,
            slice_sums: None,
            path: None,
            baseline: None,
            large_export_bytes: None,
            jobs: jobs.clone(),
            viewport,
            selected: None,
            track: Track::NONE,
            markers: Vec::new(),
            banner: None,
            worst_finding: None,
            row_to_list: None,
            requests: Vec::new(),
        }
    }

    /// The range that tables and exports cover: the marked one, or else the visible one.
    pub fn range(&self) -> TimeRange {
        self.viewport.range()
    }

    /// Closes any overlay and shows the timeline there. Backspace comes back.
    pub fn jump(&mut self, jump: Jump) {
        self.requests.push(Request::Jump(jump));
    }

    /// Shows a line in place of the hints, until the next key.
    pub fn inform(&mut self, text: impl Into<String>) {
        self.requests.push(Request::Message(text.into(), theme::STRONG));
    }

    /// Shows a line like [`inform`](Self::inform), in the colour of a warning.
    pub fn warn(&mut self, text: impl Into<String>) {
        self.requests.push(Request::Message(text.into(), theme::WARNING));
    }

    /// Opens the prompt with `typed` in it. On Enter, the view's `submit` gets the text and the same action.
    pub fn prompt(&mut self, action: Action, label: &'static str, typed: &str) {
        self.requests.push(Request::Prompt { action, label, typed: typed.into() });
    }

    /// Shows a page as an overlay, which gets the keys until it is closed.
    pub fn open_page(&mut self, page: TextPage) {
        self.requests.push(Request::OpenPage(page));
    }

    pub fn show_tab(&mut self, tab: usize) {
        self.requests.push(Request::ShowTab(tab));
    }

    /// What Esc does once a view has nothing of its own left to clear.
    pub fn clear_scope(&mut self) {
        self.requests.extend((!self.scope.query.is_empty()).then_some(Request::ClearScope));
    }

    /// Moves the file of an input later by some cells of the timeline.
    pub fn shift(&mut self, input: InputId, cells: Nanos) {
        let file = self.trace.inputs.file_name(input).into();
        self.requests.push(Request::Shift(file, cells * self.viewport.grid().cell));
    }

    /// Closes the topmost overlay.
    pub fn close(&mut self) {
        self.requests.push(Request::Close);
    }
}
