//! The kinds of line that an explanation is made of.

use ratatui::style::Style;
use ratatui::text::{Line, Span as Piece};

use crate::analysis::why::SpanSum;
use crate::analysis::words::{self, length_text};
use crate::engine::Trace;
use crate::formats::names;
use crate::model::{Kind, Nanos, Span, StackId, Track, text};
use crate::report::theme::{self, share_bar};

const BAR_WIDTH: usize = 8;
const MAX_FRAMES: usize = 5;
/// A longer name, such as that of a C++ template, would push its figures out of sight.
const MAX_NAME_CHARACTERS: usize = 56;

/// A line, and the span that it is about.
pub struct Row {
    pub line: Line<'static>,
    pub span: Option<Span>,
}

/// The lines so far.
pub(super) struct Lines<'a> {
    pub trace: &'a Trace,
    /// The length of the span that is explained, which shares are of.
    pub whole: Nanos,
    pub rows: Vec<Row>,
}

impl Lines<'_> {
    pub fn heading(&mut self, title: &str) {
        self.row(None, []);
        self.row(None, [(title.into(), theme::ACCENT)]);
    }

    pub fn row<const N: usize>(&mut self, span: Option<Span>, pieces: [(String, Style); N]) {
        let line = pieces.into_iter().map(|(text, style)| Piece::styled(text, style)).collect();
        self.rows.push(Row { line, span });
    }

    pub fn note(&mut self, note: &str) {
        self.row(None, [(format!("  {note}"), theme::DIM)]);
    }

    /// A time with its share of the whole, as a figure and as a bar.
    pub fn share(&mut self, time: Nanos, kind: Option<Kind>, span: Option<Span>, name: String, more: String) {
        let share = time as f64 / self.whole.max(1) as f64;
        let figures = format!("  {:>7} {:>4} ", text::duration(time), words::percent(share));
        let bar =
            (format!("{:BAR_WIDTH$} ", share_bar(share, BAR_WIDTH)), kind.map_or(theme::DIM, theme::of));
        self.row(span, [(figures, theme::PLAIN), bar, (name, theme::PLAIN), (more, theme::DIM)]);
    }

    /// The share of some spans of one name, and how many they are.
    pub fn share_of_name(&mut self, sum: &SpanSum) {
        let (name, longest) = (self.name_of_all(sum), self.name(&sum.longest));
        let which = if longest == name { String::new() } else { format!(": {longest}") };
        self.share(sum.time, Some(Kind::Span), Some(sum.longest), name, count_and_longest(sum) + &which);
    }

    /// One line for the sums that did not get their own.
    pub fn share_of_rest(&mut self, rest: &[SpanSum], noun: &str) {
        if !rest.is_empty() {
            let time = rest.iter().map(|sum| sum.time).fold(0, Nanos::saturating_add);
            self.share(time, None, None, words::counted(rest.len() as u64, noun), String::new());
        }
    }

    /// What a thread did, and below that its stack.
    pub fn state(&mut self, state: &Span) {
        let who = (format!("  {}", self.who(state.track)), theme::STRONG);
        let did = format!(" {} for {}", words::did(self.trace, state), length_text(state));
        self.row(Some(*state), [who, (did, theme::of(state.kind))]);
        self.stack(state.stack);
    }

    /// A few frames, from the last call that the user's code made.
    pub fn stack(&mut self, stack: StackId) {
        let symbols = self.trace.symbols();
        let frames = symbols.frames(stack);
        let first_user = frames.iter().position(|frame| frame.role.is_user_code());
        let shown = first_user
            .map_or_else(|| words::without_scheduler(&frames), |first| &frames[first.saturating_sub(1)..]);
        for frame in shown.iter().take(MAX_FRAMES) {
            let style = if frame.role.is_user_code() { theme::PLAIN } else { theme::DIM };
            let function = format!("      {}", names::short(&symbols.text(frame.function)));
            let place = format!("  {}", symbols.file_and_line(*frame));
            self.row(None, [(function, style), (place.trim_end().into(), theme::DIM)]);
        }
    }

    /// The frame to look at, with a gap before it. May be empty.
    pub fn place(&self, stack: StackId) -> String {
        let frame = words::place_frame(self.trace, stack);
        frame.map(|frame| format!("  {}", words::short_frame(self.trace, frame))).unwrap_or_default()
    }

    pub fn name(&self, span: &Span) -> String {
        cut(words::title(self.trace, span), MAX_NAME_CHARACTERS)
    }

    /// Several spans share only their name, and not the argument that tells one apart.
    pub fn name_of_all(&self, sum: &SpanSum) -> String {
        match sum.count {
            1 => self.name(&sum.longest),
            _ => cut(words::reason(self.trace, &sum.longest), MAX_NAME_CHARACTERS),
        }
    }

    pub fn who(&self, track: Track) -> String {
        words::who(self.trace, track)
    }
}

/// Puts `…` in place of what comes after `max` characters.
pub(super) fn cut(mut text: String, max: usize) -> String {
    if let Some((end, _)) = text.char_indices().nth(max) {
        text.replace_range(end.., "…");
    }
    text
}

/// `  ×12, the longest 3.00 ms`, or nothing for one span.
pub(super) fn count_and_longest(sum: &SpanSum) -> String {
    match sum.count {
        ..=1 => String::new(),
        count => format!("  ×{}, the longest {}", text::count(count), length_text(&sum.longest)),
    }
}
