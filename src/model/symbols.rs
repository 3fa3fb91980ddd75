//! Names and stacks, each stored once and passed around as a small handle.
//!
//! Workers intern in whatever order they run, so handles differ from run to run: sort output by
//! text, never by handle. Text is as the trace had it; see [`super::text`] before showing it.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use super::meaning::{FrameRole, WaitReason};
use super::position_index::PositionIndex;
use super::texts::Texts;

/// Labels are truncated to this many bytes, since a name may be drawn or written once for every span.
const MAX_LABEL_BYTES: usize = 64 << 10;

macro_rules! handle {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            pub const NONE: Self = Self(0);

            #[inline]
            pub fn is_none(self) -> bool {
                self == Self::NONE
            }

            #[inline]
            pub fn or(self, other: Self) -> Self {
                if self.is_none() { other } else { self }
            }
        }
    };
}

handle! {
    /// An interned string. `NONE` is the empty one.
    Label
}

handle! {
    /// An interned stack. `NONE` is the empty one.
    StackId
}

/// One call in a stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    pub function: Label,
    pub file: Label,
    /// Zero when unknown.
    pub line: u32,
    pub role: FrameRole,
}

/// A list of distinct values, which are known by their positions.
trait Values: Default {
    type Value: ?Sized + Hash + Eq;

    fn at(&self, handle: usize) -> &Self::Value;
    fn append(&mut self, value: &Self::Value);
}

impl Values for Texts {
    type Value = str;

    #[inline]
    fn at(&self, handle: usize) -> &str {
        self.get(Label(handle as u32))
    }

    fn append(&mut self, text: &str) {
        self.push(text);
    }
}

impl Values for Vec<Arc<[Frame]>> {
    type Value = [Frame];

    #[inline]
    fn at(&self, handle: usize) -> &[Frame] {
        &self[handle]
    }

    fn append(&mut self, frames: &[Frame]) {
        self.push(frames.into());
    }
}

struct Interner<V> {
    values: V,
    handles: PositionIndex,
}

impl<V: Values> Interner<V> {
    fn starting_with(empty: &V::Value) -> RwLock<Self> {
        let table = RwLock::new(Self { values: V::default(), handles: PositionIndex::default() });
        Self::intern(&table, empty);
        table
    }

    fn intern(table: &RwLock<Self>, value: &V::Value) -> u32 {
        let known = table.read().find(value);
        known.unwrap_or_else(|| table.write().insert(value)) as u32
    }

    fn find(&self, value: &V::Value) -> Option<usize> {
        self.handles.find(value, |handle| self.values.at(handle))
    }

    /// Looks again, since another thread may have inserted it while this one waited for the lock.
    fn insert(&mut self, value: &V::Value) -> usize {
        self.find(value).unwrap_or_else(|| {
            self.values.append(value);
            self.handles.push(|handle| self.values.at(handle))
        })
    }
}

/// All names and stacks of a trace. Every call takes a lock, so hot loops go through a [`LabelCache`] or a
/// table of their own.
pub struct Symbols {
    labels: RwLock<Interner<Texts>>,
    stacks: RwLock<Interner<Vec<Arc<[Frame]>>>>,
    wait_reasons: RwLock<FxHashMap<Label, WaitReason>>,
    /// The role of each span name that is a function call. Default roles are not stored.
    call_roles: RwLock<FxHashMap<Label, FrameRole>>,
    generic_labels: RwLock<BTreeSet<Label>>,
    /// The prefixes of the user's own code: see [`Symbols::set_own_prefixes`].
    own: OnceLock<Vec<String>>,
}

impl Default for Symbols {
    fn default() -> Self {
        let (labels, stacks) = (Interner::starting_with(""), Interner::starting_with(&[][..]));
        Self {
            labels,
            stacks,
            wait_reasons: RwLock::default(),
            call_roles: RwLock::default(),
            generic_labels: RwLock::default(),
            own: OnceLock::new(),
        }
    }
}

impl Symbols {
    pub fn label(&self, text: &str) -> Label {
        Label(Interner::intern(&self.labels, &text[..text.floor_char_boundary(MAX_LABEL_BYTES)]))
    }

    pub fn label_lossy(&self, bytes: &[u8]) -> Label {
        self.label(&String::from_utf8_lossy(bytes))
    }

    /// Interns the name of a wait or a pause, and records its reason.
    pub fn wait_label(&self, text: &str, reason: WaitReason) -> Label {
        let label = self.label(text);
        if reason != WaitReason::Unknown {
            self.wait_reasons.write().insert(label, reason);
        }
        label
    }

    pub fn wait_reason(&self, label: Label) -> WaitReason {
        self.wait_reasons.read().get(&label).copied().unwrap_or_default()
    }

    /// Interns the name of a span that is a call of `function`, and records whose code that is.
    pub fn call_label(&self, function: &str, role: FrameRole) -> Label {
        let label = self.label(function);
        if role != FrameRole::default() {
            self.call_roles.write().insert(label, role);
        }
        label
    }

    /// The label of spans whose name says little without one of their arguments.
    pub fn generic_label(&self, text: &str) -> Label {
        let label = self.label(text);
        self.generic_labels.write().insert(label);
        label
    }

    pub fn generic_labels(&self) -> Arc<[Label]> {
        self.generic_labels.read().iter().copied().collect()
    }

    /// A span's name as a frame, for a stack that is made of nested spans.
    pub fn call_frame(&self, function: Label) -> Frame {
        let role = self.call_roles.read().get(&function).copied().unwrap_or_default();
        self.with_own_role(Frame { function, role, ..Frame::default() })
    }

    pub fn text(&self, label: Label) -> Arc<str> {
        self.labels.read().values.get(label).into()
    }

    /// The text of all labels so far, for a caller that reads very many. [`text`](Self::text) copies each.
    pub fn texts(&self) -> Texts {
        self.labels.read().values.clone()
    }

    /// About how much memory the labels take.
    pub fn label_bytes(&self) -> usize {
        let labels = self.labels.read();
        labels.values.bytes() + labels.handles.bytes()
    }

    /// Labels are numbered from zero up to this.
    pub fn label_count(&self) -> u32 {
        self.labels.read().values.count()
    }

    /// Interns a stack, whose innermost frame comes first.
    pub fn stack(&self, frames: &[Frame]) -> StackId {
        if self.own.get().is_none() {
            return StackId(Interner::intern(&self.stacks, frames));
        }
        let frames: Vec<Frame> = frames.iter().map(|&frame| self.with_own_role(frame)).collect();
        StackId(Interner::intern(&self.stacks, &frames[..]))
    }

    /// Sets which code is the user's own: frames whose function or file starts with one of `prefixes`. Other
    /// frames that a reader marked as own become dependencies. Stacks that are already interned are updated
    /// too. Only the first call with a prefix has any effect.
    pub fn set_own_prefixes(&self, prefixes: Vec<String>) {
        if prefixes.is_empty() || self.own.set(prefixes).is_err() {
            return;
        }
        let Interner { values, handles } = &mut *self.stacks.write();
        *handles = PositionIndex::default();
        for stack in 0..values.len() {
            values[stack] = values[stack].iter().map(|&frame| self.with_own_role(frame)).collect();
            handles.push(|handle| &*values[handle]);
        }
    }

    fn with_own_role(&self, frame: Frame) -> Frame {
        let Some(prefixes) = self.own.get() else { return frame };
        let names = [self.text(frame.function), self.text(frame.file)];
        match prefixes.iter().any(|prefix| names.iter().any(|name| name.starts_with(prefix))) {
            true if frame.role < FrameRole::Runtime => Frame { role: FrameRole::Own, ..frame },
            false if frame.role == FrameRole::Own => Frame { role: FrameRole::Dependency, ..frame },
            _ => frame,
        }
    }

    /// The frames of a stack, innermost first.
    pub fn frames(&self, stack: StackId) -> Arc<[Frame]> {
        Arc::clone(&self.stacks.read().values[stack.0 as usize])
    }

    /// The function, then the file without its folder and the line: `main.reserveStock main.go:65`.
    pub fn frame_text(&self, frame: Frame) -> String {
        format!("{} {}", self.text(frame.function), self.file_and_line(frame)).trim().into()
    }

    /// As much of `main.go:65` as is known.
    pub fn file_and_line(&self, frame: Frame) -> String {
        let path = self.text(frame.file);
        let file = path.rsplit('/').next().unwrap_or_default();
        if frame.line == 0 { file.into() } else { format!("{file}:{}", frame.line) }
    }

    /// Stacks are numbered from zero up to this.
    pub fn stack_count(&self) -> u32 {
        self.stacks.read().values.len() as u32
    }
}

/// One worker's cache for [`Symbols::label_lossy`], which takes no lock for a name that it has seen.
pub struct LabelCache<'a> {
    symbols: &'a Symbols,
    known: FxHashMap<Box<[u8]>, Label>,
}

impl<'a> LabelCache<'a> {
    pub fn new(symbols: &'a Symbols) -> Self {
        Self { symbols, known: FxHashMap::default() }
    }

    #[inline]
    pub fn label(&mut self, bytes: &[u8]) -> Label {
        if let Some(&label) = self.known.get(bytes) {
            return label;
        }
        let label = self.symbols.label_lossy(bytes);
        self.known.insert(bytes.into(), label);
        label
    }
}
