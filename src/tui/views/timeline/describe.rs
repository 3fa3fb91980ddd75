//! Choosing what the pane of details says about the selected row and the cell under the cursor.

use super::details::{Details, at_least};
use super::lanes::Lanes;
use super::paint::Painter;
use crate::analysis::lanes::{Cell, Lane};
use crate::analysis::words;
use crate::model::Kind;
use crate::tui::action::Action;
use crate::tui::context::Context;
use crate::tui::views::names;

pub fn describe(lanes: &Lanes, as_clock: bool, context: &Context) -> Details {
    let Context { trace, viewport, .. } = context;
    let Some(row) = lanes.layout().selected_row() else { return Details::default() };
    let mut cell_facts = Vec::new();
    if let Some(painter) = Painter::new(row, context) {
        let goal = lanes.heap_goal().get(viewport.cursor_column()).and_then(Cell::longest);
        if let Some(goal) = goal.filter(|_| painter.lane == Lane::Counter(trace.meta().heap)) {
            cell_facts.push(("goal", names::counter_value(goal.level(), trace.track_name(goal.track).unit)));
        }
        cell_facts.extend(in_cell(&painter, context).map(|breakdown| ("this cell", breakdown)));
    }
    let kernel = lanes.kernel_cells(lanes.layout().y).and_then(|cells| cells.at(viewport.cursor_column()));
    let section = lanes.list().section(row.id.position);
    let mut details = match (lanes.list().item(row.id.position), &context.selected) {
        (None, _) => Details::of_section(trace, section, lanes.list().is_folded(section)),
        (_, Some(span)) => Details::of_span(trace, span, as_clock),
        (Some(item), None) => {
            let is_empty = row.cells.is_some() && cell_facts.is_empty();
            let known = if trace.is_provisional { " known" } else { "" };
            let advice =
                format!("  nothing{known} at the cursor; {} goes to the next span", Action::NextSpan.key());
            Details::titled(names::item(trace, item, 60), if is_empty { advice } else { String::new() })
        }
    };
    if let Some(state) = kernel.filter(|state| state.kind != Kind::Running) {
        let (who, did, key) =
            (words::who(trace, state.track), words::did(trace, state), Action::FollowBack.key());
        details.add_first("kernel", format!("{who} {did} for {}; {key} follows", words::length_text(state)));
    }
    if context.selected.is_some_and(|span| !context.scope.trace.keeps(&span)) {
        details.remark("  outside the scope");
    }
    cell_facts.into_iter().for_each(|(name, value)| details.add(name, value));
    details
}

/// Describes what the cursor's cell holds besides the selected span.
fn in_cell(painter: &Painter, Context { trace, viewport, selected, .. }: &Context) -> Option<String> {
    let column = viewport.cursor_column();
    let breakdown = |waiting, show: fn(f64) -> String| {
        let states = [
            (Kind::Running, "running"),
            (Kind::Runnable, "runnable"),
            (Kind::Syscall, "in syscalls"),
            (Kind::WaitLock, waiting),
        ];
        let shares = states.map(|(kind, name)| (painter.share(column, kind), name));
        let present = shares.into_iter().filter(|&(share, _)| share > 0.0);
        let parts: Vec<String> =
            present.map(|(share, name)| format!("{}{} {name}", at_least(trace), show(share))).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    };
    let is_mixed = selected.is_none_or(|span| !span.range().covers(painter.screen.cell_range(column)));
    let instants = painter.cells[column].time(Kind::Instant);
    match painter.lane {
        Lane::StateCount(..) => Some(breakdown("waiting", names::average)? + " on average"),
        Lane::Group(..) => Some(breakdown("on locks or disks", names::average)? + " on average"),
        Lane::States(_) | Lane::Runs(_) if is_mixed => {
            breakdown("waiting", |share| names::average(share * 100.0) + "%")
        }
        Lane::Instants(_) if instants > 1 => Some(format!("{instants} events")),
        _ => None,
    }
}
