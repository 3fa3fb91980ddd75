//! A row's cells as glyphs. A cell that one span fills is part of that span's bar; any other shows
//! how busy it is.

use std::ops::Range;

use ratatui::style::{Color, Style};

use super::rows::Row;
use crate::analysis::lanes::{Cell, Grid, Lane, SpanSearch, StateSet};
use crate::analysis::words;
use crate::analysis::words::length_text;
use crate::engine::Trace;
use crate::model::{Flags, Kind, Span, text};
use crate::report::theme;
use crate::tui::canvas::{self, Canvas};
use crate::tui::context::Context;
use crate::tui::views::names;

/// A span gets a cell to itself if it covers this share of it.
const FILLING_SHARE: f64 = 0.75;
/// A cell of instants is drawn full only from this many on.
const DENSE_INSTANTS: i64 = 64;
/// A cell that is less busy than this, and in which the thread ran at all, is coloured as running.
const NOTABLE_SHARE: f64 = 0.125;

/// Draws one row of a lane.
pub struct Painter<'a> {
    pub trace: &'a Trace,
    pub screen: Grid,
    pub lane: Lane,
    pub cells: &'a [Cell],
    pub selected: Option<&'a Span>,
    pub search: Option<&'a SpanSearch>,
}

impl<'a> Painter<'a> {
    /// `None` for a row that has no cells. Nothing is highlighted until `selected` or `search` is set.
    pub fn new(row: &'a Row, Context { trace, viewport, .. }: &'a Context) -> Option<Self> {
        let (lane, cells) = (row.lane?, row.cells.as_deref()?);
        Some(Self { trace, screen: viewport.grid(), lane, cells, selected: None, search: None })
    }

    /// The average number of spans of a kind in a column.
    pub fn share(&self, column: usize, kind: Kind) -> f64 {
        self.cells[column].time(kind) as f64 / self.screen.cell_range(column).duration().max(1) as f64
    }

    /// The average number of spans of any kind in a column.
    pub fn count(&self, column: usize) -> f64 {
        self.cells[column].total_time() as f64 / self.screen.cell_range(column).duration().max(1) as f64
    }

    /// `ceiling` is a value that a counter's scale should reach, such as the heap's goal.
    pub fn draw(&self, canvas: &mut Canvas, ceiling: f64) {
        match self.lane {
            Lane::StateCount(_, states) => self.state_count(canvas, states),
            Lane::Group(..) => self.group(canvas),
            Lane::Counter(_) => counter(canvas, self.cells, ceiling),
            Lane::Instants(_) => self.instants(canvas),
            _ => self.spans(canvas),
        }
    }

    fn state_count(&self, canvas: &mut Canvas, states: StateSet) {
        let counts: Vec<f64> = (0..self.cells.len()).map(|column| self.count(column)).collect();
        let kind = match states {
            StateSet::Running => Kind::Running,
            StateSet::Runnable => Kind::Runnable,
            StateSet::Blocked => Kind::WaitLock,
            StateSet::All => Kind::Counter,
        };
        levels(canvas, &counts, 0.0, theme::of(kind));
    }

    /// An instant that is alone in its cell shows its glyph. Several show as a block whose height is their
    /// count.
    fn instants(&self, canvas: &mut Canvas) {
        let count = |cell: &Cell| cell.time(Kind::Instant);
        let peak = self.cells.iter().map(count).fold(DENSE_INSTANTS, i64::max);
        for (column, cell) in self.cells.iter().enumerate() {
            let Some(span) = cell.longest() else { continue };
            let glyph = if count(cell) > 1 {
                theme::level(count(cell) as f64 / peak as f64)
            } else {
                theme::glyph(span.kind)
            };
            canvas.put(column, 0, glyph, Style::new().fg(self.color(span)));
        }
    }

    /// Shows how many members are not idle, in the colour of what most of them are doing.
    fn group(&self, canvas: &mut Canvas) {
        const KINDS: [Kind; 4] = [Kind::Running, Kind::Runnable, Kind::Syscall, Kind::WaitLock];
        let total = |column| KINDS.iter().map(|&kind| self.share(column, kind)).sum::<f64>();
        let peak = (0..self.cells.len()).map(total).fold(0.0, f64::max);
        for (column, cell) in self.cells.iter().enumerate().filter(|(column, _)| total(*column) > 0.0) {
            canvas.put(column, 0, theme::level(total(column) / peak), theme::of(dominant_kind(cell, &KINDS)));
        }
    }

    fn spans(&self, canvas: &mut Canvas) {
        let filling_span = |column: usize| {
            let (span, range) = (self.cells[column].longest()?, self.screen.cell_range(column));
            let covered = span.range().intersection(range).duration() as f64 / range.duration().max(1) as f64;
            // A wait never fills a cell in which the thread was also busy, so that short runs stay visible.
            let needed = if span.kind.is_wait() && self.busy(column) > 0.0 { 2.0 } else { FILLING_SHARE };
            (covered >= needed).then_some(span)
        };
        let mut column = 0;
        while column < self.cells.len() {
            let Some(span) = filling_span(column) else {
                self.mixed_cell(canvas, column);
                column += 1;
                continue;
            };
            let end = (column..self.cells.len())
                .find(|&next| filling_span(next) != Some(span))
                .unwrap_or(self.cells.len());
            self.filled_cells(canvas, span, column..end, self.selected == Some(span));
            // A slightly narrower last cell keeps a bar apart from the next one.
            let is_followed =
                end < self.cells.len() && (self.cells[end].longest() != Some(span) || self.busy(end) > 0.9);
            if is_followed && canvas.symbol(end - 1, 0) == "█" {
                canvas.put(end - 1, 0, '▉', Style::new().fg(self.color(span)));
            }
            column = end;
        }
    }

    fn busy(&self, column: usize) -> f64 {
        [Kind::Running, Kind::Runnable, Kind::Syscall].iter().map(|&kind| self.share(column, kind)).sum()
    }

    /// Draws a cell that no single span fills.
    fn mixed_cell(&self, canvas: &mut Canvas, column: usize) {
        let (cell, busy) = (&self.cells[column], self.busy(column));
        let Some(longest) = cell.longest() else {
            return canvas.put(column, 0, theme::level(busy), theme::of(Kind::Span));
        };
        let block = theme::level(busy.max(f64::MIN_POSITIVE));
        let is_slight = busy < NOTABLE_SHARE && cell.time(Kind::Running) > 0;
        let mostly = if is_slight {
            Kind::Running
        } else {
            dominant_kind(cell, &[Kind::Running, Kind::Runnable, Kind::Syscall])
        };
        let is_stuck =
            matches!(longest.kind, Kind::WaitLock | Kind::WaitDisk) && self.share(column, longest.kind) > 0.5;
        let (glyph, color) = match self.lane {
            _ if matches!(longest.kind, Kind::Pause | Kind::Gap) => {
                (theme::glyph(longest.kind), self.color(longest))
            }
            Lane::Spans(_) | Lane::Global(..) => (block, self.color(longest)),
            _ if busy == 0.0 && longest.kind.is_wait() => (theme::glyph(longest.kind), self.color(longest)),
            _ if mostly != Kind::Running && busy > 0.5 => (theme::glyph(mostly), theme::color(mostly)),
            _ if is_stuck || longest.kind == mostly || self.is_match(longest) => (block, self.color(longest)),
            _ => (block, theme::color(mostly)),
        };
        canvas.put(column, 0, glyph, Style::new().fg(color));
    }

    /// Draws the columns that one span fills.
    fn filled_cells(&self, canvas: &mut Canvas, span: &Span, columns: Range<usize>, is_selected: bool) {
        let mut canvas = canvas.area(columns.start, 0, columns.len(), 1);
        let (width, color) = (columns.len(), self.color(span));
        let is_bar = !(span.kind.is_state() && span.kind != Kind::Running || span.kind == Kind::Gap);
        let caption = self.caption(span, width.saturating_sub(if is_bar { 1 } else { 6 }));
        let has_room = if is_bar { width >= 4 } else { width >= 9 && canvas::width(&caption) + 4 <= width };
        let has_caption = has_room && !caption.is_empty();
        // The selection shows on the caption where there is one, so that the span keeps its colour.
        let (glyph, fill_style) = match (is_selected && !has_caption, is_bar) {
            (true, true) => ('━', theme::SELECTED),
            (true, false) => (theme::glyph(span.kind), theme::SELECTED),
            (false, true) => ('█', Style::new().fg(color)),
            (false, false) => (theme::glyph(span.kind), Style::new().fg(color)),
        };
        canvas.fill(0, 0, width, glyph, fill_style);
        let style = |usual| if is_selected { theme::SELECTED } else { usual };
        if has_caption && is_bar {
            canvas.area(0, 0, width - 1, 1).text(0, 0, &caption, style(theme::bar(color)));
        } else if has_caption {
            canvas.text(
                (width - canvas::width(&caption) - 2) / 2,
                0,
                &format!(" {caption} "),
                style(fill_style),
            );
        }
    }

    /// The span's name and, if there is room, its length.
    fn caption(&self, span: &Span, room: usize) -> String {
        let name = match self.lane {
            Lane::Runs(_) => names::track(self.trace, span.track, room),
            _ if span.kind == Kind::Running
                && let Some(processor) = span.processor() =>
            {
                self.trace.track_name(processor).to_string()
            }
            _ => self.trace.shorten_title(&words::title(self.trace, span), room).into(),
        };
        let full = format!("{name} {}", length_text(span));
        // A thread's name says more than its id. An id that is cut short would read as another, so it is shown
        // whole or not at all.
        let fits = |caption: &String| canvas::width(caption) <= room;
        let last_resort = match self.lane {
            Lane::Runs(_) => match self.trace.track_name(span.track) {
                thread if thread.name.is_empty() => Some(thread.id).filter(fits).unwrap_or_default(),
                thread => text::shorten_name(thread.name.trim(), room).into(),
            },
            _ if span.kind == Kind::Running => String::new(),
            _ => name.clone(),
        };
        [full, name].into_iter().find(fits).unwrap_or(last_resort)
    }

    fn is_match(&self, span: &Span) -> bool {
        self.search.is_some_and(|search| search.highlights(span))
    }

    fn color(&self, span: &Span) -> Color {
        match span.kind {
            _ if self.is_match(span) => theme::FOUND,
            _ if span.flags.contains(Flags::GC_WORKER) => theme::color(Kind::GcCycle),
            Kind::Span | Kind::Task => theme::color_of_name(&self.trace.symbols().text(span.label)),
            kind => theme::color(kind),
        }
    }
}

fn dominant_kind(cell: &Cell, kinds: &[Kind]) -> Kind {
    kinds.iter().rev().copied().max_by_key(|&kind| cell.time(kind)).unwrap_or(Kind::Running)
}

/// Draws blocks, scaled so that the greatest value, or `ceiling` if that is greater, fills a cell.
pub fn levels(canvas: &mut Canvas, values: &[f64], ceiling: f64, style: Style) {
    let peak = values.iter().copied().fold(ceiling, f64::max);
    for (column, value) in values.iter().enumerate().filter(|(_, value)| **value > 0.0) {
        canvas.put(column, 0, theme::level(value / peak), style);
    }
}

/// The scale starts at zero, or below it if the counter does. Zero shows as a dot.
fn counter(canvas: &mut Canvas, cells: &[Cell], ceiling: f64) {
    let values =
        || cells.iter().enumerate().filter_map(|(column, cell)| Some((column, cell.longest()?.level())));
    let (low, high) =
        values().fold((0.0f64, 0.0f64), |(low, high), (_, value)| (low.min(value), high.max(value)));
    let high = if ceiling <= high * 8.0 { high.max(ceiling) } else { high };
    for (column, value) in values() {
        let glyph = if value > low { theme::level((value - low) / (high - low)) } else { '·' };
        canvas.put(column, 0, glyph, theme::of(Kind::Counter));
    }
}
