//! A tree of weighted stacks that share their outer frames. Nothing here recurses, so a stack of any depth is
//! safe.

use std::cmp::Ordering;

use crate::model::{Frame, PositionIndex};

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

/// A tree that is being built: each stack gets one node.
pub struct CallTree {
    nodes: Vec<Node>,
    /// The nodes after the root, by parent and frame.
    children: PositionIndex,
}

impl Default for CallTree {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], children: PositionIndex::default() }
    }
}

impl CallTree {
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    pub fn child(&mut self, parent: u32, frame: Frame) -> u32 {
        let key_at =
            |nodes: &[Node], position: usize| (nodes[position + 1].parent, nodes[position + 1].frame);
        let position =
            self.children.find((parent, frame), |at| key_at(&self.nodes, at)).unwrap_or_else(|| {
                self.nodes.push(Node { parent, frame, count: 0, weight: 0 });
                self.children.push(|at| key_at(&self.nodes, at))
            });
        position as u32 + 1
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

/// Each node's weight plus that of all its descendants.
pub fn totals(nodes: &[Node]) -> Vec<i64> {
    let mut totals: Vec<i64> = nodes.iter().map(|node| node.weight).collect();
    for (index, node) in nodes.iter().enumerate().skip(1).rev() {
        totals[node.parent as usize] = totals[node.parent as usize].saturating_add(totals[index]);
    }
    totals
}

/// Numbers the nodes in depth-first preorder, and returns each node's number. `compare` orders two siblings.
pub fn depth_first(nodes: &[Node], compare: impl Fn(usize, usize) -> Ordering) -> Vec<u32> {
    let parent = |node: u32| nodes[node as usize].parent as usize;
    let mut by_parent: Vec<u32> = (1..nodes.len() as u32).collect();
    // Until a node gets its number, its entry holds the count of its descendants.
    let mut numbers = vec![0; nodes.len()];
    by_parent.iter().rev().for_each(|&node| numbers[parent(node)] += numbers[node as usize] + 1);
    numbers[ROOT as usize] = ROOT;
    by_parent
        .sort_unstable_by(|&a, &b| parent(a).cmp(&parent(b)).then_with(|| compare(a as usize, b as usize)));
    for siblings in by_parent.chunk_by(|&a, &b| parent(a) == parent(b)) {
        let mut next = numbers[parent(siblings[0])] + 1;
        for &node in siblings {
            next += std::mem::replace(&mut numbers[node as usize], next) + 1;
        }
    }
    numbers
}

/// Moves each node to its new number.
pub fn renumber(nodes: &mut [Node], mut numbers: Vec<u32>) {
    nodes.iter_mut().for_each(|node| node.parent = numbers[node.parent as usize]);
    for at in 0..nodes.len() {
        while numbers[at] as usize != at {
            let to = numbers[at] as usize;
            nodes.swap(at, to);
            numbers.swap(at, to);
        }
    }
}
