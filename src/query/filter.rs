//! A query compiled for one trace. Each name, stack and track is tested once, so that testing a
//! span takes only look-ups, unless a term needs its arguments.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::field::{self, Field};
use super::syntax::{Comparison, Expr, Query, Test};
use super::text::Needle;
use crate::engine::{Inputs, Trace};
use crate::formats::TrackName;
use crate::model::{
    CompactSort, Frame, InputId, Key, Kind, Label, NO_CPU, Nanos, Span, StackId, Track, TrackClass,
    TrackFacts, TrackSet,
};

/// Tells whether a span of one trace matches a [`Query`].
#[derive(Clone)]
pub struct Filter {
    inputs: Arc<Inputs>,
    root: Arc<Node>,
}

enum Node {
    /// The cheapest come first in both.
    All(Vec<Node>),
    Any(Vec<Node>),
    Not(Box<Node>),
    Length(Comparison, Nanos),
    Kinds(Vec<Kind>),
    // These three are indexed by handle.
    Labels(Vec<bool>),
    Stacks(Vec<bool>),
    Inputs(Vec<bool>),
    /// The span is on one of them or, if it is a task, was begun by one.
    Tracks(TrackSet),
    Cpus(FxHashSet<u16>),
    Argument(String, Test),
    /// The text is anywhere in the span's message or arguments.
    AnyArgument(Needle),
}

impl Filter {
    pub fn new(trace: &Trace, query: &Query) -> Self {
        Self { inputs: Arc::clone(&trace.inputs), root: Arc::new(Compiler(trace).node(&query.root)) }
    }

    /// The same trace with only the spans that match.
    pub fn apply(&self, trace: &Trace) -> Trace {
        let filter = self.clone();
        trace.filtered(Arc::new(move |span| filter.matches(span)))
    }

    #[inline]
    pub fn matches(&self, span: &Span) -> bool {
        self.root.test(span, Some(&self.inputs)) == Some(true)
    }

    /// Like [`matches`](Self::matches), but `None` where that would have to look into the file.
    #[inline]
    pub fn matches_without_arguments(&self, span: &Span) -> Option<bool> {
        self.root.test(span, None)
    }

    /// False if no span that is tallied under `key` can match.
    pub fn may_match(&self, key: Key) -> bool {
        self.root.test_key(key) != Some(false)
    }

    /// Whether a term is about the length of a span.
    pub fn has_length(&self) -> bool {
        self.root.has_length()
    }

    /// Whether a term names an argument, or is text that no name has, so that arguments are searched for it.
    pub fn needs_arguments(&self) -> bool {
        self.root.cost() == Cost::Arguments
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cost {
    Index,
    Hash,
    /// It decodes the arguments of logs only.
    Logs,
    Arguments,
}

impl Node {
    /// `None` if the answer depends on arguments, and there are no `inputs` to read them from.
    fn test(&self, span: &Span, inputs: Option<&Inputs>) -> Option<bool> {
        let is_set = |table: &[bool], handle: usize| table.get(handle) == Some(&true);
        Some(match self {
            Self::All(nodes) => return combine(false, nodes, |node| node.test(span, inputs)),
            Self::Any(nodes) => return combine(true, nodes, |node| node.test(span, inputs)),
            Self::Not(node) => !node.test(span, inputs)?,
            Self::Length(order, length) => order.holds(span.duration().cmp(length)),
            Self::Kinds(kinds) => kinds.contains(&span.kind),
            Self::Labels(labels) => is_set(labels, span.label.0 as usize),
            Self::Stacks(stacks) => is_set(stacks, span.stack.0 as usize),
            Self::Inputs(inputs) => is_set(inputs, span.track.input().index()),
            Self::Tracks(tracks) => {
                tracks.contains(span.track) || (span.kind.is_async() && tracks.contains(span.peer))
            }
            Self::Cpus(cpus) => cpus.contains(&span.cpu),
            Self::Argument(key, test) => {
                field::argument(inputs?, span, key).is_some_and(|value| test.accepts(&value))
            }
            Self::AnyArgument(needle) => needle.is_in(&field::line_of(&inputs?.arguments(span))),
        })
    }

    fn test_key(&self, key: Key) -> Option<bool> {
        match self {
            Self::All(nodes) => combine(false, nodes, |node| node.test_key(key)),
            Self::Any(nodes) => combine(true, nodes, |node| node.test_key(key)),
            Self::Not(node) => node.test_key(key).map(|holds| !holds),
            Self::Kinds(kinds) => Some(kinds.contains(&key.kind)),
            Self::Labels(labels) => labels.get(key.label.0 as usize).copied(),
            // A key may have the stack of the span's waker, so a match proves nothing.
            Self::Stacks(stacks) => stacks.get(key.stack.0 as usize).copied().filter(|holds| !holds),
            _ => None,
        }
    }

    fn cost(&self) -> Cost {
        match self {
            Self::All(nodes) if matches!(&nodes[..], [Self::Kinds(kinds), _] if *kinds == [Kind::Log]) => {
                Cost::Logs
            }
            Self::All(nodes) | Self::Any(nodes) => nodes.iter().map(Self::cost).max().unwrap_or(Cost::Index),
            Self::Not(node) => node.cost(),
            Self::Tracks(_) | Self::Cpus(_) => Cost::Hash,
            Self::Argument(..) | Self::AnyArgument(_) => Cost::Arguments,
            _ => Cost::Index,
        }
    }

    fn has_length(&self) -> bool {
        match self {
            Self::All(nodes) | Self::Any(nodes) => nodes.iter().any(Self::has_length),
            Self::Not(node) => node.has_length(),
            node => matches!(node, Self::Length(..)),
        }
    }

    fn can_match(&self) -> bool {
        match self {
            Self::Labels(table) | Self::Stacks(table) => table.contains(&true),
            Self::Tracks(tracks) => !tracks.is_empty(),
            _ => true,
        }
    }

    /// Joins nodes by `All` or `Any`.
    fn joined(join: fn(Vec<Self>) -> Self, nodes: impl IntoIterator<Item = Self>) -> Self {
        let mut nodes: Vec<Self> = nodes.into_iter().collect();
        nodes.compact_sort_by_key(Self::cost);
        if nodes.len() == 1 { nodes.remove(0) } else { join(nodes) }
    }
}

/// The first node whose answer is `decisive` settles it.
#[inline]
fn combine(decisive: bool, nodes: &[Node], test: impl Fn(&Node) -> Option<bool>) -> Option<bool> {
    let mut answer = Some(!decisive);
    for node in nodes {
        match test(node) {
            Some(holds) if holds == decisive => return Some(decisive),
            Some(_) => {}
            None => answer = None,
        }
    }
    answer
}

/// The kinds that a test of the field `kind` accepts.
pub(super) fn kinds_passing(trace: &Trace, test: &Test) -> Vec<Kind> {
    Compiler(trace).kinds(|name| test.accepts(name) || test.accepts(&name.to_lowercase()))
}

struct Compiler<'a>(&'a Trace);

impl Compiler<'_> {
    fn node(&self, expr: &Expr) -> Node {
        match expr {
            Expr::All(terms) => Node::joined(Node::All, terms.iter().map(|term| self.node(term))),
            Expr::Any(terms) => Node::joined(Node::Any, terms.iter().map(|term| self.node(term))),
            Expr::Not(term) => Node::Not(Box::new(self.node(term))),
            Expr::Length(order, length) => Node::Length(*order, *length),
            Expr::Compare(field, test) => self.comparison(field, test),
            Expr::Words(words) => self.words(words),
        }
    }

    fn words(&self, mut words: &[String]) -> Node {
        let mut nodes = Vec::new();
        while let Some(word) = words.first() {
            let names_kind = |count: usize| {
                let needle = Needle::new(&words.get(..count)?.join(" "));
                let kinds = self.kinds(|name| needle.is_all_of(name));
                (!kinds.is_empty()).then_some((count, Node::Kinds(kinds)))
            };
            let (count, node) =
                names_kind(2).or_else(|| names_kind(1)).unwrap_or_else(|| (1, self.text(word)));
            nodes.push(node);
            words = &words[count..];
        }
        Node::joined(Node::All, nodes)
    }

    fn text(&self, word: &str) -> Node {
        let (needle, symbols, texts) = (Needle::new(word), self.0.symbols(), self.0.symbols().texts());
        // A goroutine has no name, and is shown with its entry function.
        let is_thread = |track: Track, name: &TrackName, facts: &TrackFacts| match &*name.name {
            _ if needle.is_all_of(&name.id) => true,
            "" => needle.is_in(texts.get(facts.group)),
            name => !track.is(TrackClass::Global) && needle.is_in(name),
        };
        let places = [
            self.labels(|name| needle.is_in(name)),
            self.stacks(|frame| needle.is_in(&symbols.frame_text(frame))),
            self.named_tracks(is_thread),
        ];
        let mut places: Vec<Node> = places.into_iter().filter(Node::can_match).collect();
        let with_arguments = match places.is_empty() {
            true => {
                Kind::ALL.into_iter().filter(|kind| !matches!(kind, Kind::Running | Kind::Runnable)).collect()
            }
            false => vec![Kind::Log],
        };
        places.push(Node::All(vec![Node::Kinds(with_arguments), Node::AnyArgument(needle)]));
        Node::joined(Node::Any, places)
    }

    fn comparison(&self, field: &Field, test: &Test) -> Node {
        let (trace, symbols) = (self.0, self.0.symbols());
        match field {
            Field::Name => {
                // A span without a name is shown by its kind.
                let unnamed = Node::Labels(vec![true]);
                let by_kind = Node::All(vec![unnamed, Node::Kinds(self.kinds(|name| test.accepts(name)))]);
                Node::Any(vec![self.labels(|name| test.accepts(name)), by_kind])
            }
            Field::Kind => Node::Kinds(kinds_passing(trace, test)),
            Field::Thread => self.named_tracks(|_, name, _| {
                [&name.id, &name.name, &name.to_string()]
                    .into_iter()
                    .any(|text| !text.is_empty() && test.accepts(text))
            }),
            Field::Group => {
                let texts = symbols.texts();
                self.tracks(|_, facts| test.accepts(texts.get(facts.group)))
            }
            Field::Cpu => Node::Cpus((0..NO_CPU).filter(|cpu| test.accepts(&cpu.to_string())).collect()),
            Field::Frame => self.stacks(|frame| {
                let texts = [
                    &*symbols.text(frame.function),
                    &symbols.file_and_line(frame),
                    &symbols.frame_text(frame),
                ];
                texts.into_iter().any(|text| test.accepts(text))
            }),
            Field::Input => {
                let accepts = |path: &str| {
                    test.accepts(path) || path.rsplit('/').next().is_some_and(|it| test.accepts(it))
                };
                let inputs = (0..trace.inputs.list().len() as u16).map(InputId);
                Node::Inputs(inputs.map(|input| accepts(trace.inputs.file_name(input))).collect())
            }
            Field::Argument(key) => Node::Argument(key.clone(), test.clone()),
        }
    }

    /// A kind goes by its name, and by what this trace calls it.
    fn kinds(&self, accepts: impl Fn(&str) -> bool) -> Vec<Kind> {
        let vocabulary = self.0.meta().vocabulary;
        Kind::ALL.into_iter().filter(|&kind| accepts(kind.name()) || accepts(vocabulary.noun(kind))).collect()
    }

    /// A numbered name also goes by the name that tables show it under.
    fn labels(&self, accepts: impl Fn(&str) -> bool) -> Node {
        let (numbered, texts) = (self.0.numbered_names(), self.0.symbols().texts());
        let labels = || (0..texts.count()).map(Label);
        let own: Vec<bool> = labels().map(|label| !label.is_none() && accepts(texts.get(label))).collect();
        let is_accepted = |label: Label| own.get(label.0 as usize) == Some(&true);
        Node::Labels(
            labels().map(|label| is_accepted(label) || is_accepted(numbered.common(label))).collect(),
        )
    }

    fn stacks(&self, accepts: impl Fn(Frame) -> bool) -> Node {
        let (symbols, mut known) = (self.0.symbols(), FxHashMap::<Frame, bool>::default());
        let mut is_accepted = |&frame: &Frame| *known.entry(frame).or_insert_with(|| accepts(frame));
        let stacks = (0..symbols.stack_count()).map(|stack| symbols.frames(StackId(stack)));
        Node::Stacks(stacks.map(|frames| frames.iter().any(&mut is_accepted)).collect())
    }

    fn named_tracks(&self, accepts: impl Fn(Track, &TrackName, &TrackFacts) -> bool + Sync) -> Node {
        self.tracks(|track, facts| accepts(track, &self.0.inputs.track_name(track, facts), facts))
    }

    fn tracks(&self, accepts: impl Fn(Track, &TrackFacts) -> bool + Sync) -> Node {
        Node::Tracks(self.0.tracks.select(&|info| accepts(info.track, &info.facts)))
    }
}
