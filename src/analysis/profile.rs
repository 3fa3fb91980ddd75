//! Weighted stacks over a range: what the flame graph draws, and what pprof and folded files hold.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::call_tree::{self, CallTree, Node, ROOT};
use super::nesting::{self, Nested, Parent, Visitor};
use super::sums::{self, Owner, Sums, Wanted};
use super::words;
use crate::engine::Trace;
use crate::model::{
    Frame, Key, Kind, Label, Nanos, Progress, Result, StackId, Stats, Tally, TimeRange, text,
};

/// How many bytes of the memory budget there are for each call path of nested spans.
const BUDGET_PER_PATH: usize = 256;
/// The same for each span that goes by its title.
const BUDGET_PER_TITLE: usize = 2048;

/// What a profile weighs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProfileKind {
    /// Samples, or else `Runs` if they have stacks, or else `Spans`.
    Cpu,
    /// Every wait of the `waits` table.
    OffCpu,
    /// Every state of every thread, finished or not; `Spans` in a trace without states.
    Wall,
    /// Waits on locks and channels.
    Sync,
    Net,
    Syscall,
    /// Waits for a processor, by the stack of whoever made the thread runnable.
    Sched,
    /// Nested spans by self time.
    Spans,
    /// Running time, by the stack at which each run stopped.
    Runs,
}

/// The unit of a profile's weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    Samples,
    /// The sum of the weights that the file gives its samples, such as the cycles between them.
    Events,
    Nanoseconds,
}

impl Weight {
    pub fn text(self, weight: i64) -> String {
        match (self, weight) {
            (Self::Nanoseconds, _) => text::duration(weight),
            (Self::Events, _) => format!("weight {}", text::count(weight as u64)),
            (Self::Samples, 1) => "1 sample".into(),
            (Self::Samples, _) => format!("{} samples", text::count(weight as u64)),
        }
    }
}

impl ProfileKind {
    pub const ALL: [Self; 9] = {
        use ProfileKind::*;
        [Cpu, OffCpu, Wall, Sync, Net, Syscall, Sched, Spans, Runs]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::OffCpu => "offcpu",
            Self::Wall => "wall",
            Self::Sync => "sync",
            Self::Net => "net",
            Self::Syscall => "syscall",
            Self::Sched => "sched",
            Self::Spans => "spans",
            Self::Runs => "runs",
        }
    }

    /// The profile that is shown for it in this trace. In the result, `Cpu` always means samples.
    pub fn resolve(self, trace: &Trace) -> Self {
        let fallbacks: &[Self] = match self {
            // Spans hold waits too, so they say less about the CPU than runs that have stacks.
            Self::Cpu
                if trace.tally.iter().any(|(key, _)| key.kind == Kind::Running && !key.stack.is_none()) =>
            {
                &[Self::Cpu, Self::Runs]
            }
            Self::Cpu => &[Self::Cpu, Self::Spans, Self::Runs],
            Self::Wall => &[Self::Wall, Self::Spans],
            _ => &[],
        };
        fallbacks.iter().copied().find(|kind| kind.has_own_data(trace)).unwrap_or(self)
    }

    /// Whether the trace has anything for it, in any range.
    pub fn is_in(self, trace: &Trace) -> bool {
        self.resolve(trace).has_own_data(trace)
    }

    /// What it weighs in this trace, for people.
    pub fn describe(self, trace: &Trace) -> String {
        let words = trace.meta().vocabulary;
        match self.resolve(trace) {
            Self::Cpu => "CPU samples".into(),
            Self::OffCpu => "time in waits".into(),
            Self::Wall => format!("all the time of every {}", words.thread),
            Self::Sync => "time waiting on locks and channels".into(),
            Self::Net => "time waiting on the network".into(),
            Self::Syscall => "time in system calls".into(),
            Self::Sched => format!("time waiting for a {}", words.processor),
            Self::Spans => format!("time in nested {}s, waits included", words.span),
            Self::Runs => "running time, by where each run stopped".into(),
        }
    }

    /// Whether it weighs spans of this kind itself, whatever it would fall back to.
    pub fn weighs(self, kind: Kind) -> bool {
        match self {
            Self::Cpu => kind == Kind::Sample,
            Self::OffCpu => kind.is_wait() && kind != Kind::WaitIdle,
            Self::Wall => kind.is_state(),
            Self::Sync => matches!(kind, Kind::WaitLock | Kind::WaitChannel),
            Self::Net => kind == Kind::WaitNetwork,
            Self::Syscall => matches!(kind, Kind::Syscall | Kind::KernelCall),
            Self::Sched => kind == Kind::Runnable,
            Self::Spans => kind == Kind::Span,
            Self::Runs => kind == Kind::Running,
        }
    }

    fn has_own_data(self, trace: &Trace) -> bool {
        trace.tally.has(|kind| self.weighs(kind))
    }
}

/// A call tree with a weight at each node.
pub struct Profile {
    pub unit: Weight,
    /// Depth first, and in the same order on every run. The first is the root, which has neither
    /// frame nor weight.
    pub nodes: Vec<Node>,
    /// There were too many call paths to hold, so spans shorter than this count towards their caller.
    pub merged_below: Option<Nanos>,
}

impl Profile {
    /// Spans with generic names go by their titles: see [`Trace::title`].
    pub fn new(trace: &Trace, kind: ProfileKind, range: TimeRange, progress: &Progress) -> Result<Self> {
        let has_spans = kind.resolve(trace) == ProfileKind::Spans;
        let titled_from = if has_spans { shortest_titled(trace, range, progress)? } else { Nanos::MAX };
        Self::with_titles_from(titled_from, trace, kind, range, progress)
    }

    /// Every span goes by its name, as in the tables.
    pub fn without_titles(
        trace: &Trace,
        kind: ProfileKind,
        range: TimeRange,
        progress: &Progress,
    ) -> Result<Self> {
        Self::with_titles_from(Nanos::MAX, trace, kind, range, progress)
    }

    fn with_titles_from(
        titled_from: Nanos,
        trace: &Trace,
        kind: ProfileKind,
        range: TimeRange,
        progress: &Progress,
    ) -> Result<Self> {
        let kind = kind.resolve(trace);
        let (tree, merged_below) = match kind {
            ProfileKind::Spans => of_nested_spans(trace, range, titled_from, progress)?,
            _ => (of_stacks(trace, kind, range, progress)?, None),
        };
        let (mut nodes, symbols) = (tree.into_nodes(), trace.symbols());
        if kind == ProfileKind::Spans {
            nodes.iter_mut().for_each(|node| node.frame = symbols.call_frame(node.frame.function));
        }
        let text = |node: usize| {
            let Frame { function, file, line, .. } = nodes[node].frame;
            (symbols.text(function), symbols.text(file), line)
        };
        let numbers = call_tree::depth_first(&nodes, |a, b| text(a).cmp(&text(b)));
        call_tree::renumber(&mut nodes, numbers);
        let mut samples = trace.tally.iter().filter(|(key, _)| key.kind == Kind::Sample);
        let unit = match kind {
            ProfileKind::Cpu if samples.all(|(_, stats)| stats.weight() == stats.count()) => Weight::Samples,
            ProfileKind::Cpu if !trace.meta().weights_in_nanos => Weight::Events,
            _ => Weight::Nanoseconds,
        };
        Ok(Self { unit, nodes, merged_below })
    }

    /// Joins the stacks that differ only in their files and lines.
    pub fn by_function(self) -> Self {
        if self.nodes.iter().all(|node| node.frame == without_line(node.frame)) {
            return self;
        }
        let (mut tree, mut joined) = (CallTree::default(), vec![ROOT; self.nodes.len()]);
        for (index, node) in self.nodes.into_iter().enumerate().skip(1) {
            joined[index] = tree.child(joined[node.parent as usize], without_line(node.frame));
            tree.add(joined[index], node.count, node.weight);
        }
        let mut nodes = tree.into_nodes();
        let numbers = call_tree::depth_first(&nodes, |a, b| a.cmp(&b));
        call_tree::renumber(&mut nodes, numbers);
        Self { nodes, ..self }
    }

    /// The nodes that end a stack of some span or sample.
    pub fn stacks(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.count > 0 || node.weight > 0)
    }
}

fn without_line(frame: Frame) -> Frame {
    Frame { file: Label::NONE, line: 0, ..frame }
}

fn of_stacks(trace: &Trace, profile: ProfileKind, range: TimeRange, progress: &Progress) -> Result<CallTree> {
    let (symbols, mut tree) = (trace.symbols(), CallTree::default());
    let sums = Sums::new(trace, Wanted::by_place(trace, |kind| profile.weighs(kind)), range, progress)?;
    for ((key, owner), stats) in sums.iter().filter(|((key, _), _)| profile.weighs(key.kind)) {
        let (count, weight) = match profile {
            ProfileKind::Cpu => (stats.count(), stats.weight().try_into().unwrap_or(i64::MAX)),
            ProfileKind::Wall => (stats.count() + stats.unfinished(), stats.time()),
            _ => (stats.count(), stats.total()),
        };
        if count == 0 {
            continue;
        }
        let mut node = match owner {
            Owner::Named(name) if !name.is_none() => tree.child(ROOT, symbols.call_frame(name)),
            _ => ROOT,
        };
        // Only a wait for a processor is its waker's doing.
        let is_wakers = profile != ProfileKind::Sched && sums::is_wakers_stack(&stats);
        let stack = if is_wakers { StackId::NONE } else { key.stack };
        let frames = symbols.frames(stack);
        // A sample in the scheduler or the tracer is time that they really took.
        let frames =
            if profile == ProfileKind::Cpu { &frames[..] } else { words::without_scheduler(&frames) };
        for &frame in frames.iter().rev() {
            node = tree.child(node, frame);
        }
        // A last frame says what the thread was doing, where the stack would not.
        if frames.is_empty() || matches!(profile, ProfileKind::Wall | ProfileKind::OffCpu) {
            let reason = if key.label.is_none() { key.kind.name().into() } else { symbols.text(key.label) };
            node = tree.child(node, symbols.call_frame(symbols.label(&format!("[{reason}]"))));
        }
        tree.add(node, count, weight);
    }
    Ok(tree)
}

/// Titles are decoded and then kept, so where there are too many, only spans of this length get theirs.
fn shortest_titled(trace: &Trace, range: TimeRange, progress: &Progress) -> Result<Nanos> {
    let shortest = |tally: &Tally| {
        let mut generic = Stats::default();
        let is_generic = |key: &Key| key.kind == Kind::Span && trace.is_generic(key.label);
        tally.iter().filter(|(key, _)| is_generic(key)).for_each(|(_, stats)| generic.merge(&stats));
        shortest_among(&generic, trace.memory() / BUDGET_PER_TITLE)
    };
    match shortest(&trace.tally) {
        None => Ok(0),
        Some(_) => Ok(shortest(&trace.unfiltered().totals(range, progress)?.tally).unwrap_or(0)),
    }
}

/// A length that no more than `count` of the spans reach. `None` if there are no more than that in all.
fn shortest_among(spans: &Stats, count: usize) -> Option<Nanos> {
    let mut kept = 0;
    let first_too_many = spans.buckets().into_iter().rev().find(|bucket| {
        kept += bucket.count;
        kept > count as u64
    });
    first_too_many.map(|bucket| bucket.greatest + 1)
}

fn of_nested_spans(
    trace: &Trace,
    range: TimeRange,
    titled_from: Nanos,
    progress: &Progress,
) -> Result<(CallTree, Option<Nanos>)> {
    let max_spans = trace.memory() / BUDGET_PER_PATH;
    let walk = |shortest, max_paths| {
        let (tree, enclosing, is_full) = Default::default();
        let mut paths = Paths { trace, titled_from, tree, enclosing, max_paths, is_full };
        nesting::walk(trace, range, shortest, progress, &mut paths).map(|()| paths)
    };
    let names = trace.tally.iter().filter(|(key, _)| key.kind == Kind::Span).count();
    let exact = walk(0, max_spans + names)?;
    if !exact.has_enough() {
        return Ok((exact.tree.into_inner(), None));
    }
    drop(exact);
    // The longest spans, up to the most that fit, cannot make more paths than that.
    let shortest =
        shortest_among(&trace.totals(range, progress)?.tally.sum(|kind| kind == Kind::Span), max_spans);
    Ok((walk(shortest.unwrap_or(0), usize::MAX)?.tree.into_inner(), shortest))
}

struct Paths<'a> {
    trace: &'a Trace,
    /// Shorter spans go by their names.
    titled_from: Nanos,
    tree: Mutex<CallTree>,
    /// The node of each span that crosses slices.
    enclosing: Vec<u32>,
    max_paths: usize,
    is_full: AtomicBool,
}

impl Paths<'_> {
    /// This may read the file, so call it before locking the tree.
    fn names_of(&self, spans: &[Nested]) -> Vec<Label> {
        let numbered = self.trace.numbered_names();
        let name = |Nested { span, .. }: &Nested| {
            numbered.common(if span.duration() >= self.titled_from {
                self.trace.title(span)
            } else {
                span.label
            })
        };
        spans.iter().map(name).collect()
    }

    fn nodes_of(&self, tree: &mut CallTree, spans: &[Nested], names: Vec<Label>) -> Vec<u32> {
        let mut nodes = Vec::with_capacity(spans.len());
        for (nested, function) in spans.iter().zip(names) {
            let parent = match nested.parent {
                Parent::None => ROOT,
                Parent::InBatch(parent) => nodes[parent as usize],
                Parent::Stored(parent) => self.enclosing[parent as usize],
            };
            nodes.push(tree.child(parent, Frame { function, ..Frame::default() }));
        }
        nodes
    }
}

impl Visitor for Paths<'_> {
    fn enclosing(&mut self, spans: &[Nested]) {
        let nodes = self.nodes_of(&mut self.tree.lock(), spans, self.names_of(spans));
        self.enclosing = nodes;
    }

    fn visit(&self, spans: &[Nested]) {
        let names = self.names_of(spans);
        let mut tree = self.tree.lock();
        for (node, nested) in self.nodes_of(&mut tree, spans, names).into_iter().zip(spans) {
            if nested.is_kept {
                tree.add(node, nested.is_first.into(), nested.self_time);
            }
        }
        self.is_full.store(tree.node_count() > self.max_paths, Relaxed);
    }

    fn has_enough(&self) -> bool {
        self.is_full.load(Relaxed)
    }
}
