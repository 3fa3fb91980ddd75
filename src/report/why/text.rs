//! An explanation as lines of text, for the overlay and for `tracedive why`.

use ratatui::style::Style;
use ratatui::text::{Line, Span as Piece};

use crate::analysis::why::{Explanation, Share, Step, thread_of};
use crate::analysis::words::length_text;
use crate::analysis::{when, words};
use crate::engine::Trace;
use crate::model::{Kind, Nanos, Span, StackId, Track, TrackClass, text};
use crate::report::theme::{self, share_bar};

const BAR_WIDTH: usize = 8;
const MAX_ROWS: usize = 8;
const MAX_FRAMES: usize = 5;
/// A longer chain is shown by its two ends.
const MAX_WAITS: usize = 6;

/// A line, and the span that it is about.
pub struct Row {
    pub line: Line<'static>,
    pub span: Option<Span>,
}

pub fn rows(trace: &Trace, explanation: &Explanation) -> Vec<Row> {
    let mut report = Report { trace, whole: explanation.span.duration(), rows: Vec::new() };
    report.subject(explanation);
    report.split(&explanation.split, thread_of(&explanation.span));
    report.chain(explanation);
    report.path(&explanation.path);
    report.inside(explanation);
    report.links(&explanation.links);
    if report.rows.len() == 2 {
        report.heading("The trace has nothing inside it, and no states or links for it");
    }
    report.rows
}

struct Report<'a> {
    trace: &'a Trace,
    whole: Nanos,
    rows: Vec<Row>,
}

impl Report<'_> {
    fn subject(&mut self, Explanation { span, others, .. }: &Explanation) {
        let name = match span.kind {
            Kind::Span | Kind::Task => {
                format!("{} {}", words::noun(self.trace, span.kind), words::reason(self.trace, span))
            }
            _ => words::reason(self.trace, span),
        };
        let thread = Some(thread_of(span)).filter(|thread| thread.is(TrackClass::Thread));
        let on = thread.map(|thread| format!(" on {}", self.who(thread))).unwrap_or_default();
        self.row(
            Some(*span),
            [
                (name, theme::STRONG),
                (on, theme::PLAIN),
                (format!(" took {}", length_text(span)), theme::STRONG),
            ],
        );
        let mut about = format!("{} to {}", when::exact(span.start), when::exact(span.end));
        if others.count() > 1 {
            let (usual, longest) = (text::duration(others.quantile(0.5)), text::duration(others.max()));
            about += &format!(" · of {}: p50 {usual}, max {longest}", text::count(others.count()));
        }
        self.row(None, [(about, theme::DIM)]);
    }

    fn split(&mut self, split: &[Share], thread: Track) {
        if !split.is_empty() {
            self.heading(&format!("Where the time of {} went", self.who(thread)));
        }
        for share in split {
            let state = share.longest.map(|(_, state)| state);
            let name = match (share.kind, state) {
                (Some(kind), Some(state)) if kind.is_wait() => words::reason(self.trace, &state),
                (Some(kind), _) => kind.name().into(),
                (None, _) => "not there: ended, or not recorded".into(),
            };
            let is_placed = share.kind.is_some_and(|kind| kind.is_wait() || kind == Kind::Syscall);
            let stack = state.filter(|_| is_placed).map_or(StackId::NONE, |state| state.stack);
            self.share(share.time, share.kind, state, name, self.place(stack));
        }
    }

    fn chain(&mut self, explanation: &Explanation) {
        let Some(blame) = &explanation.blame else {
            let longest = explanation.split.first().and_then(|share| share.longest);
            if let Some((_, state)) = longest.filter(|(_, state)| !state.stack.is_none()) {
                self.heading("The longest part");
                self.state(&state);
            }
            return;
        };
        self.heading("Who held it up");
        let queues =
            blame.chain.chunk_by(|a, b| (a.kind, a.stack) == (b.kind, b.stack) && !a.stack.is_none());
        let queues: Vec<&[Span]> = queues.collect();
        let skipped = queues.len().saturating_sub(MAX_WAITS);
        for (position, queue) in queues.iter().enumerate() {
            if skipped > 0 && position == MAX_WAITS / 2 {
                self.row(
                    None,
                    [(format!("  … and {} more in turn", text::count(skipped as u64)), theme::DIM)],
                );
            }
            if !(MAX_WAITS / 2..MAX_WAITS / 2 + skipped).contains(&position) {
                self.queue(queue);
            }
        }
        if let Some(state) = &blame.step.state {
            self.state(state);
        }
    }

    /// Waits at one place in the code, each of which was ended by the thread of the next.
    fn queue(&mut self, waits: &[Span]) {
        let (Some(first), Some(last)) = (waits.first(), waits.last()) else { return };
        self.state(first);
        let ahead = words::counted(waits.len() as u64 - 1, "other");
        let waker = match waits.len() {
            1 => format!("  woken by {}", self.who(last.peer)),
            _ => format!("  queued behind {ahead}, the first woken by {}", self.who(last.peer)),
        };
        self.row(None, [(waker, theme::PLAIN), (self.place(last.peer_stack), theme::DIM)]);
    }

    fn path(&mut self, path: &[Step]) {
        if !path.is_empty() {
            self.heading("Critical path");
        }
        for step in path {
            let did = step.state.map_or("was busy".into(), |state| words::did(self.trace, &state));
            let name = match step.track {
                Track::NONE => format!("one after another {did}"),
                track => format!("{} {did}", self.who(track)),
            };
            self.share(
                step.time,
                step.state.map(|state| state.kind),
                step.state,
                name,
                self.place(step.stack),
            );
        }
    }

    fn inside(&mut self, Explanation { inside, .. }: &Explanation) {
        if inside.children.is_empty() {
            return;
        }
        self.heading("Inside it");
        for child in inside.children.iter().take(MAX_ROWS) {
            let times =
                format!("  ×{}, the longest {}", text::count(child.count), length_text(&child.longest));
            let (name, times) = (
                words::reason(self.trace, &child.longest),
                if child.count > 1 { times } else { String::new() },
            );
            self.share(child.time, Some(Kind::Span), Some(child.longest), name, times);
        }
        if let Some(rest) = inside.children.get(MAX_ROWS..).filter(|rest| !rest.is_empty()) {
            let time = rest.iter().fold(0, |sum: Nanos, child| sum.saturating_add(child.time));
            self.share(time, None, None, words::counted(rest.len() as u64, "other name"), String::new());
        }
        let own = if inside.is_abridged { "itself, and the shortest spans" } else { "itself" };
        self.share(inside.own, None, None, own.into(), String::new());
        if inside.descent.len() > 1 {
            self.heading("Deeper, following most of the time");
            for span in &inside.descent[inside.descent.len().saturating_sub(MAX_ROWS).max(1)..] {
                self.share(
                    span.duration(),
                    Some(Kind::Span),
                    Some(*span),
                    words::reason(self.trace, span),
                    String::new(),
                );
            }
        }
    }

    fn links(&mut self, links: &[Span]) {
        if !links.is_empty() {
            self.heading("Links");
        }
        for link in links {
            let way = if link.kind == Kind::LinkIn { "from" } else { "to" };
            let peer = if link.peer == Track::NONE { "elsewhere".into() } else { self.who(link.peer) };
            let about = format!("  {} at {}", words::reason(self.trace, link), when::exact(link.start));
            self.row(Some(*link), [(format!("  {way} {peer}"), theme::PLAIN), (about, theme::DIM)]);
        }
    }

    /// What a thread did, and below that its stack, from the last call that the user's code made.
    fn state(&mut self, state: &Span) {
        let did = format!(" {} for {}", words::did(self.trace, state), length_text(state));
        self.row(
            Some(*state),
            [(format!("  {}", self.who(state.track)), theme::STRONG), (did, theme::of(state.kind))],
        );
        let symbols = self.trace.symbols();
        let frames = symbols.frames(state.stack);
        let first_own = frames.iter().position(|frame| frame.role.is_user_code()).unwrap_or(0);
        for frame in frames.iter().skip(first_own.saturating_sub(1)).take(MAX_FRAMES) {
            let style = if frame.role.is_user_code() { theme::PLAIN } else { theme::DIM };
            let function = format!("      {}", symbols.text(frame.function));
            self.row(None, [(function, style), (format!("  {}", symbols.file_and_line(*frame)), theme::DIM)]);
        }
    }

    fn share(&mut self, time: Nanos, kind: Option<Kind>, span: Option<Span>, name: String, more: String) {
        let share = time as f64 / self.whole.max(1) as f64;
        let figures = format!("  {:>7} {:>4} ", text::duration(time), words::percent(share));
        let bar = format!("{:BAR_WIDTH$} ", share_bar(share, BAR_WIDTH));
        self.row(
            span,
            [
                (figures, theme::PLAIN),
                (bar, kind.map_or(theme::DIM, theme::of)),
                (name, theme::PLAIN),
                (more, theme::DIM),
            ],
        );
    }

    fn place(&self, stack: StackId) -> String {
        let frame = self.trace.user_frame(stack);
        frame.map(|frame| format!("  {}", self.trace.symbols().frame_text(frame))).unwrap_or_default()
    }

    fn who(&self, track: Track) -> String {
        words::who(self.trace, track)
    }

    fn heading(&mut self, title: &str) {
        self.row(None, []);
        self.row(None, [(title.into(), theme::ACCENT)]);
    }

    fn row<const N: usize>(&mut self, span: Option<Span>, pieces: [(String, Style); N]) {
        let line = pieces.into_iter().map(|(text, style)| Piece::styled(text, style)).collect();
        self.rows.push(Row { line, span });
    }
}
