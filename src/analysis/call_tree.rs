//! Weighted stacks that share their outer frames. Nothing here recurses, so any depth will do.

use std::cmp::Ordering;

use rustc_hash::FxHashMap;

use crate::model::Frame;

/// The node that stands for the empty stack.
pub const ROOT: u32 = 0;

/// One stack: `frame` called from `parent`, which is always an earlier node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub parent: u32,
    pub frame: Frame,
    /// How many spans or samples had exactly this stack, and their weight.
    pub count: u64,
    pub weight: i64,
}

pub struct CallTree {
    nodes: Vec<Node>,
    children: FxHashMap<(u32, Frame), u32>,
}

impl Default for CallTree {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], children: FxHashMap::default() }
    }
}

impl CallTree {
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    pub fn child(&mut self, parent: u32, frame: Frame) -> u32 {
        *self.children.entry((parent, frame)).or_insert_with(|| {
            self.nodes.push(Node { parent, frame, count: 0, weight: 0 });
            (self.nodes.len() - 1) as u32
        })
    }

    #[inline]
    pub fn add(&mut self, node: u32, count: u64, weight: i64) {
        let node = &mut self.nodes[node as usize];
        node.count += count;
        node.weight = node.weight.saturating_add(weight);
    }

    pub fn into_nodes(self) -> Vec<Node> {
        self.nodes
    }
}

/// Each node's weight together with that of all below it.
pub fn totals(nodes: &[Node]) -> Vec<i64> {
    let mut totals: Vec<i64> = nodes.iter().map(|node| node.weight).collect();
    for (index, node) in nodes.iter().enumerate().skip(1).rev() {
        totals[node.parent as usize] = totals[node.parent as usize].saturating_add(totals[index]);
    }
    totals
}

/// Renumbers the nodes so that each is followed by all below it. `compare` orders two siblings,
/// given by their old numbers.
pub fn depth_first(nodes: &[Node], compare: impl Fn(usize, usize) -> Ordering) -> Vec<Node> {
    let mut by_parent: Vec<u32> = (1..nodes.len() as u32).collect();
    let parent = |node: u32| nodes[node as usize].parent;
    by_parent
        .sort_unstable_by(|&a, &b| parent(a).cmp(&parent(b)).then_with(|| compare(a as usize, b as usize)));
    let mut first_child = vec![u32::MAX; nodes.len()];
    for (position, &node) in by_parent.iter().enumerate().rev() {
        first_child[parent(node) as usize] = position as u32;
    }
    let (mut ordered, mut pending) = (Vec::with_capacity(nodes.len()), vec![(ROOT, ROOT)]);
    while let Some((old, new_parent)) = pending.pop() {
        let from_first = by_parent.get(first_child[old as usize] as usize..).unwrap_or_default();
        let children = &from_first[..from_first.iter().take_while(|&&node| parent(node) == old).count()];
        pending.extend(children.iter().rev().map(|&child| (child, ordered.len() as u32)));
        ordered.push(Node { parent: new_parent, ..nodes[old as usize] });
    }
    ordered
}
