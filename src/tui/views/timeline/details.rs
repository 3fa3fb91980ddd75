//! All that is known of the selection, for the pane under the lanes and for the page that Enter opens.

use ratatui::text::{Line, Span as TextSpan};

use super::axis;
use crate::analysis::lanes::{Section, SectionKind};
use crate::analysis::words::length_text;
use crate::analysis::words::{counted, telling_frame};
use crate::engine::Trace;
use crate::model::{Flags, Kind, Span, StackId, Track, TrackClass, text};
use crate::query::when;
use crate::report::{file, theme, wrap};
use crate::tui::action::Action;
use crate::tui::canvas::{self, Canvas};
use crate::tui::page::TextPage;
use crate::tui::views::widgets::{draw_stack, frame_line};
use crate::tui::views::{arguments, names};

const NAME_WIDTH: usize = 11;
/// The columns that the page's border and margins take.
const PAGE_MARGINS: usize = 8;
/// The least width for a column of the pane.
const MIN_COLUMN_WIDTH: usize = 58;
const FLAGS: [(Flags, &str); 6] = [
    (Flags::MISSING_START, "began before the trace shows it"),
    (Flags::MISSING_END, "its end is not in the trace"),
    (Flags::THROWN, "left by an exception"),
    (Flags::GC_WORKER, "a worker of the garbage collector"),
    (Flags::GC_IDLE_WORKER, "on an otherwise idle processor"),
    (Flags::YIELDED, "it gave way of its own accord"),
];

/// What an excerpt can say of the first two.
const PROVISIONAL_FLAGS: [(Flags, &str); 2] = [
    (Flags::MISSING_START, "its start has not been read yet"),
    (Flags::MISSING_END, "its end has not been read yet"),
];

/// What goes in front of a count, which in a provisional trace is a lower bound.
pub fn at_least(trace: &Trace) -> &'static str {
    if trace.is_provisional { "≥" } else { "" }
}

/// A headline, named facts and stacks.
#[derive(Default)]
pub struct Details {
    headline: Line<'static>,
    facts: Vec<(String, Line<'static>)>,
    /// Which of the facts names the other thread, and the action that leads there.
    peer: Option<(usize, Action)>,
    /// Shown after the facts, and dimmed.
    footnotes: Vec<(&'static str, String)>,
    stacks: Vec<(String, StackId)>,
}

impl Details {
    pub fn of_span(trace: &Trace, span: &Span, as_clock: bool) -> Self {
        let mut details = Self { headline: headline(trace, span, as_clock), ..Self::default() };
        if let Some(frame) = telling_frame(trace, span.stack) {
            let name = if span.kind == Kind::Running { "stopped at" } else { "at" };
            details.facts.push((name.into(), frame_line(trace, frame)));
            details.stacks.push(("stack".into(), span.stack));
        }
        details.add_peer(trace, span);
        let provisional = if trace.is_provisional { &PROVISIONAL_FLAGS[..] } else { &[] };
        let flags = provisional.iter().chain(&FLAGS[provisional.len()..]);
        let notes: Vec<&str> =
            flags.filter(|(flag, _)| span.flags.contains(*flag)).map(|(_, note)| *note).collect();
        let fields = arguments::of(trace, span);
        if span.kind == Kind::Gap && span.value > 0 && fields.is_empty() {
            details.add("lost", text::count(span.value));
        }
        fields.into_iter().for_each(|(name, value)| details.add(&name, value.to_string()));
        if !notes.is_empty() {
            details.add("note", notes.join("; "));
        }
        let is_known = !(trace.is_provisional && span.flags.contains(Flags::MISSING_START));
        let began = when::date_time(trace.meta(), span.start).filter(|_| is_known && !as_clock);
        details.footnotes.extend(began.map(|clock| ("began", clock)));
        details
    }

    pub fn of_section(trace: &Trace, section: &Section, is_folded: bool) -> Self {
        let placed = &trace.inputs.list()[section.input.index()];
        let words = placed.input.meta.vocabulary;
        let member = if matches!(section.kind, SectionKind::Threads(_)) { words.thread } else { "lane" };
        let mut about = format!("  {}{}", at_least(trace), counted(section.len() as u64, member));
        if section.running > 0 && !trace.is_provisional {
            about += &format!(", which ran for {} in all", text::duration(section.running));
        }
        if section.kind == SectionKind::Input {
            about = format!("  {}", file::placement(&trace.inputs, placed));
        }
        let mut details = Self::titled(names::section(trace, section), about);
        if section.kind == SectionKind::Input && trace.inputs.files.len() > 1 {
            let (earlier, later) = (Action::ShiftEarlier.key(), Action::ShiftLater.key());
            details.footnotes.push(("", format!("{earlier} and {later} shift it by one cell")));
        }
        if section.is_large_group() {
            let order = if section.running > 0 { ", the busiest first" } else { "" };
            details.add("listed", format!("the {}s that exist in the visible range{order}", words.thread));
        }
        let advice = format!("{} {}folds it", Action::Fold.key(), if is_folded { "un" } else { "" });
        details.footnotes.push(("", advice));
        details
    }

    pub fn titled(title: String, remark: String) -> Self {
        let headline = TextSpan::styled(title, theme::STRONG) + TextSpan::styled(remark, theme::DIM);
        Self { headline, ..Self::default() }
    }

    /// Adds a warning to the headline, ahead of the times at its end.
    pub fn remark(&mut self, text: &'static str) {
        let spans = &mut self.headline.spans;
        spans.insert(spans.len().saturating_sub(1), TextSpan::styled(text, theme::WARNING));
    }

    pub fn add(&mut self, name: &str, value: String) {
        // `Line::raw` would drop line breaks, which are to be spelt out.
        self.facts.push((name.into(), TextSpan::raw(value).into()));
    }

    /// Adds a fact that has to be seen even in a small pane.
    pub fn add_first(&mut self, name: &str, value: String) {
        self.add(name, value);
        self.facts.rotate_right(1);
        self.peer = self.peer.map(|(position, follow)| (position + 1, follow));
    }

    /// Draws the facts and, beside them if there is room, the stacks.
    pub fn draw(&self, canvas: &mut Canvas, trace: &Trace) {
        canvas.line(1, 0, &self.headline);
        let columns = (canvas.width() / MIN_COLUMN_WIDTH).clamp(1, self.stacks.len() + 1);
        let width =
            (canvas.width() / columns).min(if columns > 1 { 2 * MIN_COLUMN_WIDTH } else { usize::MAX });
        let height = canvas.height().saturating_sub(1);
        let mut part = canvas.area(1, 1, width.saturating_sub(2), height);
        for (y, (name, mut value)) in self.all_facts().take(height).enumerate() {
            if let Some((_, follow)) = self.peer.filter(|&(row, _)| row == y) {
                value.push_span(TextSpan::styled(format!("  {}", follow.key()), theme::ACCENT));
                value.push_span(TextSpan::styled(" follows", theme::DIM));
            }
            let x = part.text(0, y, &padded(name), theme::DIM);
            part.line(x, y, &value);
        }
        for (column, (title, stack)) in (1..columns).zip(&self.stacks) {
            let mut part = canvas.area(column * width, 1, width.saturating_sub(1), height);
            part.text(0, 0, title, theme::of(Kind::Span));
            draw_stack(&mut part.area(0, 1, width, height), trace, *stack);
        }
    }

    pub fn page(&self, trace: &Trace, width: usize) -> TextPage {
        let width = width.saturating_sub(PAGE_MARGINS);
        let mut lines = wrap::line(&self.headline, width);
        for (name, value) in self.all_facts() {
            let mut prefix = padded(name);
            for line in wrap::line(&value, width.saturating_sub(canvas::width(&prefix)).max(width / 2)) {
                let blank = " ".repeat(canvas::width(&prefix));
                let prefix = TextSpan::styled(std::mem::replace(&mut prefix, blank), theme::DIM);
                lines.push([prefix].into_iter().chain(line).collect());
            }
        }
        for (title, stack) in &self.stacks {
            lines.push(Line::default());
            lines.extend(wrap::text(title, theme::of(Kind::Span), width));
            let frames = trace.symbols().frames(*stack);
            lines.extend(frames.iter().flat_map(|&frame| wrap::line(&frame_line(trace, frame), width)));
        }
        TextPage::new("Details", lines)
    }

    fn all_facts(&self) -> impl Iterator<Item = (&str, Line<'_>)> {
        let footnotes =
            self.footnotes.iter().map(|(name, value)| (*name, TextSpan::styled(value, theme::DIM).into()));
        self.facts.iter().map(|(name, value)| (&**name, value.clone())).chain(footnotes)
    }

    fn add_peer(&mut self, trace: &Trace, span: &Span) {
        if span.peer == Track::NONE {
            return;
        }
        let relation = match span.kind {
            _ if span.peer.is(TrackClass::Carrier) => {
                return self.add("on thread", names::track(trace, span.peer, 40));
            }
            Kind::Pause => "stopped by",
            Kind::LinkOut => "leads to",
            Kind::LinkIn => "comes from",
            kind if kind.is_state() => "woken by",
            _ => "begun by",
        };
        let line = match telling_frame(trace, span.peer_stack) {
            Some(frame) => {
                // The pane has no room for both the peer's group and its frame, and the frame says more.
                let (id, name) = names::id_and_name(trace, span.peer);
                let is_named = *name != *trace.symbols().text(trace.tracks.facts(span.peer).group);
                let who = if is_named || id.is_empty() { names::track(trace, span.peer, 24) } else { id };
                self.stacks.push((format!("{relation} {who}"), span.peer_stack));
                Line::from_iter([TextSpan::raw(who + " ")].into_iter().chain(frame_line(trace, frame)))
            }
            None => TextSpan::raw(names::track(trace, span.peer, 40)).into(),
        };
        let follow = if span.kind == Kind::LinkOut { Action::FollowForward } else { Action::FollowBack };
        self.peer = Some((self.facts.len(), follow));
        self.facts.push((relation.into(), line));
    }
}

fn padded(name: &str) -> String {
    format!("{name}{}", " ".repeat(NAME_WIDTH.saturating_sub(canvas::width(name)).max(1)))
}

fn headline(trace: &Trace, span: &Span, as_clock: bool) -> Line<'static> {
    let label = trace.symbols().text(span.label);
    let what = match span.kind {
        Kind::Counter => names::counter_value(span.level(), trace.track_name(span.track).unit),
        Kind::Running if let Some(processor) = span.processor() => {
            format!("running on {} {label}", trace.track_name(processor))
        }
        Kind::Span => label.to_string(),
        _ if label.is_empty() || *label == *span.kind.name() => span.kind.name().into(),
        Kind::WaitLock | Kind::WaitChannel => format!("blocked on {label}"),
        kind => format!("{}: {label}", kind.name()),
    };
    let owner = if span.track.local() == Track::GLOBAL {
        String::new()
    } else {
        names::track(trace, span.track, 32) + "  "
    };
    let length = if span.kind.is_moment() { String::new() } else { format!("  {}", length_text(span)) };
    Line::from(vec![
        TextSpan::styled(owner, theme::STRONG),
        TextSpan::styled(what.trim().to_string(), theme::of(span.kind).patch(theme::STRONG)),
        TextSpan::styled(length, theme::STRONG),
        TextSpan::styled(
            format!("  {}", axis::range_label(trace.meta(), span.range(), as_clock)),
            theme::DIM,
        ),
    ])
}
