//! The kernel's states under a goroutine's runs and system calls, drawn over them where they differ.

use super::rasters::RasterCache;
use super::rows::Row;
use crate::analysis::lanes::{Cell, Lane};
use crate::analysis::words;
use crate::model::{Kind, Span, TrackClass};
use crate::report::theme;
use crate::tui::canvas::{self, Canvas};
use crate::tui::context::Context;

/// For each column of a row, the state that the kernel's thread was mostly in. Empty for most rows.
pub struct KernelCells(Vec<Option<Span>>);

impl KernelCells {
    /// Adds the kernel's lanes that it needs to `needed`, and does without those that are not ready.
    pub fn under(row: &Row, rasters: &mut RasterCache, needed: &mut Vec<Lane>, context: &Context) -> Self {
        let (trace, screen) = (&context.trace, context.viewport.grid());
        let cells =
            row.cells.as_deref().filter(|_| matches!(row.lane, Some(Lane::States(_) | Lane::Runs(_))));
        let cells = cells.filter(|_| !trace.joins.is_empty()).unwrap_or_default();
        let thread_at = |column: usize| {
            let (span, range) = (cells[column].longest()?, screen.cell_range(column));
            let is_most = span.range().intersection(range).duration() >= range.duration() / 2;
            trace.joins.kernel_thread_under(span).filter(|_| is_most && span.peer.is(TrackClass::Carrier))
        };
        let threads: Vec<_> = (0..cells.len()).map(thread_at).collect();
        let mut distinct: Vec<_> = threads.iter().flatten().copied().collect();
        distinct.sort_unstable();
        distinct.dedup();
        let mut states = vec![None; cells.len()];
        for thread in distinct {
            needed.push(Lane::States(thread));
            let kernel = rasters.cells(Lane::States(thread), trace).map(|lane| lane.row(0, screen));
            for (column, cell) in kernel.iter().flatten().enumerate() {
                if threads[column] == Some(thread) {
                    states[column] = main_state(cell, screen.cell);
                }
            }
        }
        Self(states)
    }

    pub fn at(&self, column: usize) -> Option<&Span> {
        self.0.get(column)?.as_ref()
    }

    /// Any system call may sleep, so over those it draws only a wait for a CPU or for the disk.
    pub fn draw(&self, canvas: &mut Canvas, row: &Row) {
        let differing =
            |(state, cell): (&Option<Span>, &Cell)| match (cell.longest()?.kind, state.as_ref()?.kind) {
                (_, Kind::Running) => None,
                (Kind::Running, kind) | (_, kind @ (Kind::Runnable | Kind::WaitDisk)) => Some(kind),
                _ => None,
            };
        let kinds: Vec<_> = self.0.iter().zip(row.cells.iter().flatten()).map(differing).collect();
        let mut x = 0;
        for alike in kinds.chunk_by(|one, next| one == next) {
            if let Some(kind) = alike[0] {
                erase_caption_across(canvas, row, x);
                canvas.fill(x, 0, alike.len(), theme::glyph(kind), theme::of(kind));
                let caption = format!(" {} ", if kind == Kind::WaitDisk { "disk" } else { words::NO_CPU });
                if let Some(spare) = alike.len().checked_sub(canvas::width(&caption)) {
                    canvas.text(x + spare / 2, 0, &caption, theme::of(kind));
                }
            }
            x += alike.len();
        }
    }
}

/// Takes a span's caption off its bar if that reaches `column`, so that no stump of it is left.
fn erase_caption_across(canvas: &mut Canvas, row: &Row, column: usize) {
    let cells = row.cells.as_deref().unwrap_or_default();
    let Some(span) = cells[column].longest() else { return };
    let is_caption = |&x: &usize| cells[x].longest() == Some(span) && canvas.symbol(x, 0) != "█";
    let (before, after) =
        ((0..=column).rev().take_while(is_caption), (column..cells.len()).take_while(is_caption));
    let caption: Vec<usize> = before.chain(after).filter(|&x| canvas.symbol(x, 0).is_ascii()).collect();
    caption.into_iter().for_each(|x| canvas.put(x, 0, theme::glyph(span.kind), theme::of(span.kind)));
}

/// The cell's longest state, if states of its kind have more than half of the cell.
fn main_state(cell: &Cell, width: i64) -> Option<Span> {
    cell.longest().filter(|state| cell.time(state.kind) > width / 2).copied()
}
