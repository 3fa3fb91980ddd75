//! Stack samples: V8's profiles, and those that point into the file's `stackFrames`.

use rustc_hash::FxHashMap;

use super::clock::Clock;
use super::event::{Event, Id, OptionalKey, fingerprint};
use super::{json, number};
use crate::formats::steps::{Op, Step};
use crate::model::{Frame, FrameRole, Label, Nanos, StackId, Symbols, Track};

/// A sample keeps its innermost frames up to this many, which also ends a cycle of parents.
const MAX_FRAMES: usize = 1024;
/// A short entry of a tree can stand for a long stack. So once the distinct stacks have this many
/// frames, and one more for every two bytes of the file, further ones keep only a few.
const BASE_FRAME_BUDGET: usize = 1 << 23;
const MAX_FRAMES_OVER_BUDGET: usize = 16;

/// Interns stacks, within the limits.
struct Stacks<'a> {
    symbols: &'a Symbols,
    frames_left: usize,
    has_truncated: bool,
}

impl Stacks<'_> {
    fn intern<'n>(&mut self, mut callers: impl Iterator<Item = &'n Node>) -> StackId {
        let depth = if self.frames_left > 0 { MAX_FRAMES } else { MAX_FRAMES_OVER_BUDGET };
        let frames: Vec<Frame> = callers.by_ref().take(depth).filter_map(|node| node.frame).collect();
        self.has_truncated |= callers.next().is_some_and(|node| node.frame.is_some());
        self.frames_left = self.frames_left.saturating_sub(frames.len());
        self.symbols.stack(&frames)
    }
}

struct Node {
    /// `None` for the root that V8 puts under every stack.
    frame: Option<Frame>,
    parent: Option<u64>,
    stack: StackId,
}

/// Frames that point to their callers, by the fingerprints of their ids.
#[derive(Default)]
struct Tree(FxHashMap<u64, Node>);

fn node_key(id: &[u8]) -> u64 {
    fingerprint(json::unquoted(id))
}

impl Tree {
    fn insert(&mut self, id: &[u8], frame: Option<Frame>, object: &[u8]) {
        let parent = json::member(object, "parent").map(node_key);
        self.0.insert(node_key(id), Node { frame, parent, stack: StackId::NONE });
    }

    fn stack(&mut self, leaf: &[u8], stacks: &mut Stacks) -> StackId {
        let key = node_key(leaf);
        let Some(node) = self.0.get(&key) else { return StackId::NONE };
        if !node.stack.is_none() {
            return node.stack;
        }
        let stack = stacks.intern(std::iter::successors(Some(node), |node| self.0.get(&node.parent?)));
        self.0.entry(key).and_modify(|node| node.stack = stack);
        stack
    }
}

/// A V8 profile so far.
struct Profile {
    /// The profiled thread, which wrote the `Profile` event. Its chunks come from another thread.
    track: Track,
    time: Nanos,
    nodes: Tree,
}

/// Turns `P` events and the elements of `samples` into steps.
pub struct SampleReader<'a> {
    stacks: Stacks<'a>,
    clock: Clock,
    /// By the number of the document in the file.
    stack_frames: FxHashMap<usize, Tree>,
    profiles: FxHashMap<(Id, u64), Profile>,
}

impl<'a> SampleReader<'a> {
    pub fn new(symbols: &'a Symbols, clock: Clock, file_bytes: usize) -> Self {
        let stacks =
            Stacks { symbols, frames_left: BASE_FRAME_BUDGET + file_bytes / 2, has_truncated: false };
        Self { stacks, clock, stack_frames: FxHashMap::default(), profiles: FxHashMap::default() }
    }

    /// Takes the value of a document's `stackFrames`.
    pub fn add_stack_frames(&mut self, document: usize, frames: &[u8]) {
        let tree = self.stack_frames.entry(document).or_default();
        for (id, object) in json::members(frames) {
            let frame = Frame { function: label(self.stacks.symbols, object, "name"), ..Frame::default() };
            tree.insert(id, Some(frame), object);
        }
    }

    pub fn has_truncated_stacks(&self) -> bool {
        self.stacks.has_truncated
    }

    /// The sample of a `P` event, or of an element of `samples`, that points into `stackFrames`.
    pub fn sample(&mut self, document: usize, event: &Event, track: Track) -> Option<Step> {
        let leaf = event.optional(OptionalKey::StackFrame)?;
        let stack = self.stack_frames.entry(document).or_default().stack(leaf, &mut self.stacks);
        let weight = json::member(event.bytes, "weight").and_then(number::real).unwrap_or(1.0);
        Some(Step { stack, key: weight.round() as u64, ..Step::new(Op::Sample, track, event.time?) })
    }

    /// The samples in a `Profile` or `ProfileChunk` event. These events must come in time order.
    pub fn profile_chunk(&mut self, event: &Event, track: Track) -> Vec<Step> {
        let Some((data, time)) = json::member(event.args, "data").zip(event.time) else { return Vec::new() };
        let new = || Profile { track, time, nodes: Tree::default() };
        let profile = self.profiles.entry((event.pid, event.identity())).or_insert_with(new);
        if let Some(start) = json::member(data, "startTime").and_then(|value| self.clock.time(value)) {
            *profile = Profile { time: start, ..new() };
        }
        let list = |object, key| json::elements(json::member(object, key).unwrap_or_default());
        let chunk = json::member(data, "cpuProfile").unwrap_or_default();
        for node in list(chunk, "nodes") {
            let frame = call_frame(self.stacks.symbols, json::member(node, "callFrame").unwrap_or_default());
            profile.nodes.insert(json::member(node, "id").unwrap_or_default(), frame, node);
        }
        // V8 goes on sampling a thread that has nothing to do.
        let symbols = self.stacks.symbols;
        let idle = symbols.label("(idle)");
        let samples = list(chunk, "samples").zip(list(data, "timeDeltas")).filter_map(|(leaf, delta)| {
            profile.time = profile.time.saturating_add(number::nanos(delta).unwrap_or(0));
            let stack = profile.nodes.stack(leaf, &mut self.stacks);
            let is_idle = symbols.frames(stack).first().is_some_and(|frame| frame.function == idle);
            (!is_idle).then(|| Step { stack, ..Step::new(Op::Sample, profile.track, profile.time) })
        });
        samples.collect()
    }
}

fn label(symbols: &Symbols, object: &[u8], key: &str) -> Label {
    json::member(object, key).map_or(Label::NONE, |value| symbols.label(&json::text(json::unquoted(value))))
}

fn call_frame(symbols: &Symbols, object: &[u8]) -> Option<Frame> {
    let function = match json::member(object, "functionName").map(json::unquoted) {
        Some(b"(root)") => return None,
        Some(b"") | None => symbols.label("(anonymous)"),
        Some(name) => symbols.label(&json::text(name)),
    };
    // V8 counts lines from zero, and writes -1 for none.
    let line = json::member(object, "lineNumber").and_then(number::integer);
    let line = line.and_then(|line| u32::try_from(line.saturating_add(1)).ok()).unwrap_or(0);
    let file = label(symbols, object, "url");
    let role = match &*symbols.text(function) {
        "(program)" | "(garbage collector)" => FrameRole::Runtime,
        _ if symbols.text(file).starts_with("node:") => FrameRole::StandardLibrary,
        _ => FrameRole::Own,
    };
    Some(Frame { function, file, line, role })
}
