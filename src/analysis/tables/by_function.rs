//! The table whose rows are functions, each over all its lines and callers.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::row::Row;
use crate::analysis::call_tree;
use crate::analysis::profile::{Profile, ProfileKind};
use crate::engine::Trace;
use crate::model::{Label, Progress, Result, TimeRange};

#[derive(Default)]
struct Weights {
    total: i64,
    own: i64,
    /// The node of its outermost call on the current stack. Calls inside that one are in `total` already.
    outermost: Option<usize>,
}

pub(super) fn rows(
    trace: &Trace,
    profile: ProfileKind,
    range: TimeRange,
    progress: &Progress,
) -> Result<Vec<Row<'static>>> {
    let Profile { nodes, unit, .. } = Profile::without_titles(trace, profile, range, progress)?;
    let (totals, mut functions) = (call_tree::totals(&nodes), FxHashMap::<Label, Weights>::default());
    // The nodes are depth first, so the current stack changes only at its end.
    let mut stack = Vec::<usize>::new();
    for (index, node) in nodes.iter().enumerate().skip(1) {
        while let Some(left) = stack.pop_if(|last| *last != node.parent as usize) {
            functions.entry(nodes[left].frame.function).or_default().outermost.take_if(|it| *it == left);
        }
        stack.push(index);
        let weights = functions.entry(node.frame.function).or_default();
        weights.own = weights.own.saturating_add(node.weight);
        if *weights.outermost.get_or_insert(index) == index {
            weights.total = weights.total.saturating_add(totals[index]);
        }
    }
    let row = |(function, Weights { total, own, .. })| Row {
        total,
        own,
        unit,
        ..Row::new(trace.symbols().text(function), Cow::default())
    };
    Ok(functions.into_iter().filter(|(_, weights)| weights.total > 0).map(row).collect())
}
