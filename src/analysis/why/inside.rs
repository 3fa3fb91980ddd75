//! The spans directly inside a span, by name.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::Timelines;
use crate::model::{Kind, Label, Nanos, Span};

/// The children of one name.
#[derive(Clone, Copy, Debug)]
pub struct Child {
    pub count: u64,
    pub time: Nanos,
    pub longest: Span,
}

pub struct Inside {
    /// Most time first.
    pub children: Vec<Child>,
    /// The time that no child covers.
    pub own: Nanos,
    /// Whether children were left out as too short and too many, so that `own` includes them.
    pub is_abridged: bool,
    /// See [`descent`].
    pub descent: Vec<Span>,
}

impl Inside {
    /// `nested` has the spans of one track.
    pub fn of(parent: &Span, nested: &Timelines) -> Self {
        let mut names = FxHashMap::<Label, Child>::default();
        let (mut own, mut covered_to) = (parent.duration(), parent.start);
        for span in within(parent, nested.all()) {
            if span.end > covered_to {
                own -= span.end - span.start.max(covered_to);
                covered_to = span.end;
                let child = names.entry(span.label).or_insert(Child { count: 0, time: 0, longest: *span });
                child.count += 1;
                child.time = child.time.saturating_add(span.duration());
                child.longest = std::cmp::max_by_key(*span, child.longest, Span::duration);
            }
        }
        let mut children: Vec<Child> = names.into_values().collect();
        children.sort_by_key(|child| (Reverse(child.time), child.longest.start));
        Self { children, own, is_abridged: nested.is_abridged(), descent: descent(parent, nested.all()) }
    }
}

/// The line of spans inside `parent` that each have most of the time of the one before.
pub fn descent(parent: &Span, track: &[Span]) -> Vec<Span> {
    let mut descent = Vec::<Span>::new();
    for span in within(parent, track) {
        let outer = descent.last().unwrap_or(parent);
        if outer.range().covers(span.range()) && span.duration() > outer.duration() / 2 {
            descent.push(*span);
        }
    }
    descent
}

/// A span with the same ends as `parent` is inside it if it comes after it.
fn within<'a>(parent: &'a Span, track: &'a [Span]) -> impl Iterator<Item = &'a Span> {
    let after = track.iter().position(|span| span == parent).map_or(0, |at| at + 1);
    track[after..].iter().filter(|span| span.kind == Kind::Span && parent.range().covers(span.range()))
}
