//! A profile laid out as a flame graph: one box for each call path, whatever the lines.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::call_tree::{self, Node};
use super::profile::{Profile, ProfileKind, Weight};
use super::sums;
use crate::engine::Trace;
use crate::model::{CompactSort, Label, Nanos, Symbols};
use crate::query::Needle;

/// The profiles that the trace has. `cpu` is listed only where there are samples, so that a wait inside a
/// span is never called CPU time.
pub fn profiles(trace: &Trace) -> Vec<ProfileKind> {
    use ProfileKind::*;
    let on_cpu = if sums::states_have_stacks(trace) { [Cpu, Runs, Spans] } else { [Cpu, Spans, Runs] };
    let kinds = on_cpu.into_iter().chain([OffCpu, Sync, Net, Syscall, Sched, Wall]);
    kinds.filter(|&kind| kind.is_in(trace) && kind.resolve(trace) == kind).collect()
}

/// One box of the graph. There may be millions, so it is kept small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bar {
    pub function: Label,
    parent: u32,
    end: u32,
    depth: u32,
    /// The weight to the left of it.
    pub offset: i64,
    pub total: i64,
    pub own: i64,
}

impl Bar {
    pub fn parent(&self) -> usize {
        self.parent as usize
    }

    /// Those below it are the bars from the next one up to this.
    pub fn end(&self) -> usize {
        self.end as usize
    }

    pub fn depth(&self) -> usize {
        self.depth as usize
    }
}

/// The boxes of a flame graph.
pub struct Flame {
    pub unit: Weight,
    /// Depth first and heaviest first. The first is the root, which has no function.
    pub bars: Vec<Bar>,
    /// See [`Profile::merged_below`].
    pub merged_below: Option<Nanos>,
}

/// One function over all its call paths. A recursive call counts once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Neighbours {
    pub total: i64,
    pub own: i64,
    /// Heaviest first. They add up to `total`; [`Label::NONE`] is where it has no caller.
    pub callers: Vec<(Label, i64)>,
    /// Heaviest first. They add up to `total` less `own`.
    pub callees: Vec<(Label, i64)>,
}

/// The bars whose function holds some text.
#[derive(Clone, Debug, Default)]
pub struct Matches {
    /// In order.
    pub bars: Vec<usize>,
    /// The weight of the stacks that have any of them.
    pub total: i64,
}

impl Flame {
    pub fn new(profile: Profile) -> Self {
        let Profile { unit, mut nodes, merged_below } = profile.by_function();
        let numbers = {
            let totals = call_tree::totals(&nodes);
            // The profile's order is the same on every run, so it can settle ties.
            call_tree::depth_first(&nodes, |a, b| (totals[b], a).cmp(&(totals[a], b)))
        };
        call_tree::renumber(&mut nodes, numbers);
        let bar = |(Node { parent, frame, weight, .. }, end)| Bar {
            function: frame.function,
            parent,
            end,
            depth: 0,
            offset: 0,
            total: weight,
            own: weight,
        };
        let mut bars: Vec<Bar> = nodes.into_iter().zip(1..).map(bar).collect();
        for index in (1..bars.len()).rev() {
            let bar = bars[index];
            let parent = &mut bars[bar.parent()];
            (parent.end, parent.total) = (parent.end.max(bar.end), parent.total.saturating_add(bar.total));
        }
        for index in 0..bars.len() {
            let (Bar { depth, mut offset, .. }, mut child) = (bars[index], index + 1);
            while child < bars[index].end() {
                (bars[child].depth, bars[child].offset) = (depth + 1, offset);
                (offset, child) = (offset.saturating_add(bars[child].total), bars[child].end());
            }
        }
        Self { unit, bars, merged_below }
    }

    pub fn total(&self) -> i64 {
        self.bars[0].total
    }

    /// A bar and all below it.
    pub fn subtree(&self, bar: usize) -> Range<usize> {
        bar..self.bars[bar].end()
    }

    /// Heaviest first.
    pub fn children(&self, bar: usize) -> impl Iterator<Item = usize> {
        let within = move |child: usize| (child < self.bars[bar].end()).then_some(child);
        std::iter::successors(within(bar + 1), move |&child| within(self.bars[child].end()))
    }

    /// From the bar itself up to the root.
    pub fn ancestry(&self, bar: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(bar), |&bar| (bar > 0).then(|| self.bars[bar].parent()))
    }

    /// The functions that lead to a bar, outermost first.
    pub fn path(&self, bar: usize) -> Vec<Label> {
        let mut path: Vec<_> =
            self.ancestry(bar).filter(|&bar| bar > 0).map(|bar| self.bars[bar].function).collect();
        path.reverse();
        path
    }

    /// The bar that has this [`path`](Self::path), or as much of it as there is.
    pub fn find(&self, path: &[Label]) -> usize {
        let mut found = 0;
        for &function in path {
            match self.children(found).find(|&child| self.bars[child].function == function) {
                Some(child) => found = child,
                None => break,
            }
        }
        found
    }

    pub fn heaviest_of(&self, function: Label) -> Option<usize> {
        let calls = (1..self.bars.len()).filter(|&bar| self.bars[bar].function == function);
        calls.min_by_key(|&bar| Reverse(self.bars[bar].total))
    }

    /// The bars whose function has this text, in any case.
    pub fn search(&self, symbols: &Symbols, text: &str) -> Matches {
        let (needle, mut known) = (Needle::new(text), vec![None; symbols.label_count() as usize]);
        let (mut matches, mut counted_to) = (Matches::default(), 0);
        for (index, bar) in self.bars.iter().enumerate().skip(1) {
            let holds = || needle.is_in(&symbols.text(bar.function));
            if *known[bar.function.0 as usize].get_or_insert_with(holds) {
                matches.bars.push(index);
                if index >= counted_to {
                    (matches.total, counted_to) = (matches.total.saturating_add(bar.total), bar.end());
                }
            }
        }
        matches
    }

    /// The callers and callees of the function of this bar.
    pub fn neighbours(&self, symbols: &Symbols, bar: usize) -> Neighbours {
        let function = self.bars[bar].function;
        let (mut callers, mut callees) = (FxHashMap::default(), FxHashMap::default());
        let add = |sums: &mut FxHashMap<Label, i64>, function, weight| {
            let sum = sums.entry(function).or_default();
            *sum = sum.saturating_add(weight);
        };
        let mut found = Neighbours::default();
        let mut next = bar.min(1);
        while let Some(outermost) = (next..self.bars.len()).find(|&bar| self.bars[bar].function == function) {
            let call = self.bars[outermost];
            let (parent, total, end) = (call.parent(), call.total, call.end());
            found.total = found.total.saturating_add(total);
            if outermost > 0 {
                add(&mut callers, self.bars[parent].function, total);
            }
            // For each bar below: the callee of the nearest call above it.
            let mut through = Vec::with_capacity(end - outermost);
            for bar in &self.bars[outermost..end] {
                let callee = if bar.function == function || self.bars[bar.parent()].function == function {
                    bar.function
                } else {
                    through[bar.parent() - outermost]
                };
                through.push(callee);
                add(&mut callees, callee, bar.own);
            }
            next = end;
        }
        found.own = callees.remove(&function).unwrap_or(0);
        let ranked = |sums: FxHashMap<Label, i64>| {
            let mut sums: Vec<_> = sums.into_iter().filter(|&(_, weight)| weight > 0).collect();
            sums.compact_sort_by_cached_key(|&(function, weight)| (Reverse(weight), symbols.text(function)));
            sums
        };
        Neighbours { callers: ranked(callers), callees: ranked(callees), ..found }
    }
}
