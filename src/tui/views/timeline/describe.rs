//! What the pane says of the selected row and of the cell under the cursor.

use super::Timeline;
use super::details::Details;
use super::paint::Painter;
use crate::analysis::lanes::{Cell, Lane};
use crate::model::Kind;
use crate::tui::action::Action;
use crate::tui::context::Context;
use crate::tui::views::names;

impl Timeline {
    pub(super) fn describe(&self, context: &Context) -> Details {
        let Context { trace, viewport, .. } = context;
        let Some(row) = self.layout.selected_row() else { return Details::default() };
        let mut cell_facts = Vec::new();
        if let (Some(lane), Some(cells)) = (row.lane, &row.cells) {
            let goal = self.goal.get(viewport.cursor_column()).and_then(Cell::longest);
            if let Some(goal) = goal.filter(|_| lane == Lane::Counter(trace.meta().heap)) {
                cell_facts.push(("goal", names::level(goal.level(), trace.track_name(goal.track).unit)));
            }
            cell_facts.extend(in_cell(lane, cells, context).map(|mixture| ("this cell", mixture)));
        }
        let section = self.list.section(row.spot.position);
        let mut details = match (self.list.item(row.spot.position), &context.selected) {
            (None, _) => Details::of_section(trace, section, self.list.is_folded(section)),
            (_, Some(span)) => Details::of_span(trace, span, self.as_clock),
            (Some(item), None) => {
                let is_empty = row.cells.is_some() && cell_facts.is_empty();
                let advice =
                    format!("  nothing at the cursor; {} goes to the next span", Action::NextSpan.key());
                Details::titled(names::item(trace, item, 60), if is_empty { advice } else { String::new() })
            }
        };
        cell_facts.into_iter().for_each(|(name, value)| details.add(name, value));
        details
    }
}

/// What else the cursor's cell holds than the selected span.
fn in_cell(
    lane: Lane,
    cells: &[Cell],
    Context { trace, viewport, selected, .. }: &Context,
) -> Option<String> {
    let (painter, column) =
        (Painter { trace, screen: viewport.grid(), search: None }, viewport.cursor_column());
    let mixture = |waiting, show: fn(f64) -> String| {
        let states = [
            (Kind::Running, "running"),
            (Kind::Runnable, "runnable"),
            (Kind::Syscall, "in syscalls"),
            (Kind::WaitLock, waiting),
        ];
        let shares = states.map(|(kind, name)| (painter.share(cells, column, kind), name));
        let present = shares.into_iter().filter(|&(share, _)| share > 0.0);
        let parts: Vec<String> = present.map(|(share, name)| format!("{} {name}", show(share))).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    };
    let is_mixed = selected.is_none_or(|span| !span.range().covers(painter.screen.cell_range(column)));
    let moments = cells[column].time(Kind::Instant);
    match lane {
        Lane::Census(_) | Lane::Group(_) => {
            Some(mixture("on locks or disks", names::average)? + " on average")
        }
        Lane::States(_) | Lane::Runs(_) if is_mixed => {
            mixture("waiting", |share| names::average(share * 100.0) + "%")
        }
        Lane::Moments(_) if moments > 1 => Some(format!("{moments} events")),
        _ => None,
    }
}
