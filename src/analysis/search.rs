//! What typed text matches. Every search and filter goes by these rules.

use rustc_hash::FxHashMap;

use super::when::When;
use super::words;
use crate::engine::Trace;
use crate::model::{Field, Frame, Kind, Label, Nanos, Span, StackId};

pub use crate::query::Needle;

/// A search for spans: some text, a least length such as `>10ms`, or both.
pub struct Pattern {
    pub needle: Needle,
    shortest: Nanos,
    /// Whether each kind or handle matches the text.
    kinds: [bool; Kind::ALL.len()],
    labels: Vec<bool>,
    stacks: Vec<bool>,
}

impl Pattern {
    pub fn new(trace: &Trace, typed: &str) -> Self {
        let (text, shortest) = match typed.rsplit_once('>').map(|(text, length)| (text, length.parse())) {
            Some((text, Ok(When::SinceStart(shortest)))) => (text.trim(), shortest),
            _ => (typed, 0),
        };
        let (needle, symbols) = (Needle::new(text), trace.symbols());
        let is_meant =
            |kind: Kind| needle.is_all_of(kind.name()) || needle.is_all_of(words::noun(trace, kind));
        let kinds = Kind::ALL.map(|kind| needle.is_empty() || is_meant(kind));
        let labels = if needle.is_empty() { 0 } else { symbols.label_count() };
        let labels = (0..labels).map(|label| needle.is_in(&symbols.text(Label(label)))).collect();
        let mut frames = FxHashMap::<Frame, bool>::default();
        let mut is_in =
            |&frame: &Frame| *frames.entry(frame).or_insert_with(|| needle.is_in(&symbols.frame_text(frame)));
        // `lock` means the state, and not every stack with an `unlock` on it.
        let stacks = if kinds.contains(&true) { 0 } else { symbols.stack_count() };
        let stacks = (0..stacks).map(|stack| symbols.frames(StackId(stack)).iter().any(&mut is_in)).collect();
        Self { needle, shortest, kinds, labels, stacks }
    }

    #[inline]
    pub fn is_long_enough(&self, span: &Span) -> bool {
        span.duration() >= self.shortest
    }

    /// Whether the text is the kind's name, or is in the label or the stack.
    #[inline]
    pub fn names(&self, kind: Kind, label: Label, stack: StackId) -> bool {
        self.kinds[kind as usize]
            || self.labels.get(label.0 as usize) == Some(&true)
            || self.stacks.get(stack.0 as usize) == Some(&true)
    }

    /// Whether the text is in the span's [`arguments`], which takes a look into the file.
    pub fn is_in_arguments(&self, trace: &Trace, span: &Span) -> bool {
        self.needle.is_in(&arguments(trace, span))
    }
}

/// A span's message and arguments on one line.
pub fn arguments(trace: &Trace, span: &Span) -> String {
    let mut fields = trace.arguments(span);
    fields.sort_by_key(|(name, _)| name != "message");
    let text = |(name, value): &Field| match &**name {
        "message" => value.to_string(),
        _ => format!("{name}={value}"),
    };
    fields.iter().map(text).collect::<Vec<_>>().join("  ")
}
