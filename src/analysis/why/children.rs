//! The spans directly inside a span, by name.

use super::timelines::{SpanSum, Timelines};
use crate::model::{Kind, Nanos, Span};

/// What a span's time divides into.
pub struct Children {
    /// Most time first.
    pub by_name: Vec<SpanSum>,
    /// The time that no child covers.
    pub self_time: Nanos,
    /// Whether the shortest children were too many to keep, so that `self_time` includes them.
    pub is_abridged: bool,
    /// See [`descent`].
    pub descent: Vec<Span>,
}

impl Children {
    /// `nested` has the spans of one track.
    pub(super) fn of(parent: &Span, nested: &Timelines) -> Self {
        let (mut self_time, mut covered_to, mut children) = (parent.duration(), parent.start, Vec::new());
        for span in within(parent, nested.all()) {
            if span.end > covered_to {
                self_time -= span.end - span.start.max(covered_to);
                covered_to = span.end;
                children.push((span.label, SpanSum::of(span)));
            }
        }
        let (by_name, descent) = (SpanSum::by_key(children), descent(parent, nested.all()));
        Self { by_name, self_time, is_abridged: nested.is_abridged(), descent }
    }
}

/// The child that has over half of `parent`'s time, the child that has over half of that one's, and so on.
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
