//! The code or the thread to look at, and how to tell of it.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::words;
use crate::engine::Trace;
use crate::formats::names;
use crate::model::{Frame, FrameRole, Kind, Label, Nanos, Span, StackId, Track};

/// A function stands for a set of stacks if it has this share of what the most widely shared one has.
const SHARED: f64 = 0.6;
/// How many of the culprit's callers are named.
const MAX_CALLERS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Culprit {
    /// A frame, by its position in a stack that shows what it called and who called it.
    Code {
        stack: StackId,
        position: usize,
        function: Label,
    },
    /// A span or an interrupt handler, known by name alone.
    Name(Label),
    Thread(Track),
}

impl Culprit {
    /// The innermost function of the program's own that most of the weight shares. A dependency's stands
    /// in if the stacks have little of the program's own.
    pub fn shared_by(trace: &Trace, weights: impl IntoIterator<Item = (StackId, Nanos)>) -> Option<Self> {
        let mut stacks = FxHashMap::<StackId, f64>::default();
        weights.into_iter().for_each(|(stack, weight)| *stacks.entry(stack).or_default() += weight as f64);
        let [own, dependency] =
            [FrameRole::Own, FrameRole::Dependency].map(|role| shared(trace, &stacks, role));
        match (own, dependency) {
            (Some((_, own)), Some((culprit, weight))) if own < weight / 4.0 => Some(culprit),
            _ => own.or(dependency).map(|(culprit, _)| culprit),
        }
    }

    /// The user's code in a stack. Failing that, the thread if it has a name, or else the library's function.
    pub fn at(trace: &Trace, stack: StackId, track: Track) -> Option<Self> {
        let library = || {
            let frames = trace.symbols().frames(stack);
            let entry = frames.iter().rposition(|frame| frame.role == FrameRole::StandardLibrary)?;
            // The entry function is the same for all that the thread does, so what it called tells more.
            let position =
                entry.saturating_sub(usize::from(entry > 0 && frames[entry - 1].role < FrameRole::Runtime));
            Some(Self::Code { stack, position, function: frames[position].function })
        };
        Self::shared_by(trace, [(stack, 1)]).or_else(|| Self::thread(trace, track)).or_else(library)
    }

    /// A thread without a name is no help to anyone.
    pub fn thread(trace: &Trace, track: Track) -> Option<Self> {
        (track != Track::NONE && !trace.track_name(track).name.is_empty()).then_some(Self::Thread(track))
    }

    pub fn stack(self) -> StackId {
        if let Self::Code { stack, .. } = self { stack } else { StackId::NONE }
    }

    /// The same function in another stack, if that goes through it.
    pub fn seen_in(self, trace: &Trace, stack: StackId) -> Self {
        let Self::Code { function, .. } = self else { return self };
        let position = trace.symbols().frames(stack).iter().position(|frame| frame.function == function);
        position.map_or(self, |position| Self::Code { stack, position, function })
    }

    /// Whether both are one thread or one function, at whatever line, or one is a near caller of the other.
    pub fn is_same(self, trace: &Trace, other: Self) -> bool {
        let is_called_by = |callee: Self, caller: Self| match (callee, caller) {
            (Self::Code { stack, position, .. }, Self::Code { function, .. }) => {
                let frames = trace.symbols().frames(stack);
                frames[position..].iter().take(MAX_CALLERS).any(|frame| frame.function == function)
            }
            _ => callee == caller,
        };
        is_called_by(self, other) || is_called_by(other, self)
    }

    /// `go.etcd.io/etcd/mvcc/backend.(*backend).defrag backend.go:380`.
    pub fn full(self, trace: &Trace) -> String {
        match self {
            Self::Code { stack, position, .. } => {
                trace.symbols().frame_text(trace.symbols().frames(stack)[position])
            }
            Self::Name(name) => trace.symbols().text(name).to_string(),
            Self::Thread(track) => words::who(trace, track),
        }
    }

    /// `backend.(*backend).defrag backend.go:380`.
    pub fn short(self, trace: &Trace) -> String {
        let full = self.full(trace);
        let Self::Code { function, .. } = self else { return full };
        let function = trace.symbols().text(function);
        full.replacen(&*function, names::short(&function), 1)
    }

    /// `backend.defrag`.
    pub fn brief(self, trace: &Trace) -> String {
        match self {
            Self::Code { function: name, .. } | Self::Name(name) => brief(trace, name),
            Self::Thread(track) => words::who(trace, track),
        }
    }

    /// What stays the same from one recording to the next.
    pub fn lasting_name(self, trace: &Trace) -> String {
        match self {
            Self::Code { function: name, .. } | Self::Name(name) => trace.symbols().text(name).to_string(),
            Self::Thread(track) => trace.track_name(track).name,
        }
    }

    /// ` in backend.defrag, through bbolt`, or nothing for a thread.
    pub fn within(self, trace: &Trace) -> String {
        let Self::Code { stack, position, function } = self else { return String::new() };
        let frames = trace.symbols().frames(stack);
        let library = frames[..position].iter().rfind(|frame| frame.role == FrameRole::Dependency);
        let library = library.map(|frame| names::library(&trace.symbols().text(frame.function)).to_owned());
        let through = library.filter(|name| !name.is_empty()).map(|name| format!(", through {name}"));
        format!(" in {}{}", brief(trace, function), through.unwrap_or_default())
    }

    /// The same, and the operation that a state was blocked in: `, calling syscall.Fdatasync`. The stack of
    /// a run only shows where it stopped, and a lock or a sleep speaks for itself.
    pub fn place_of(self, trace: &Trace, state: Option<&Span>) -> String {
        let stack = state
            .filter(|state| !matches!(state.kind, Kind::Running | Kind::WaitLock | Kind::WaitSleep))
            .map_or(StackId::NONE, |state| state.stack);
        let name = |frame: Frame| names::short(&trace.symbols().text(frame.function)).to_owned();
        let operation = operation(&trace.symbols().frames(stack))
            .filter(|frame| !matches!(self, Self::Code { function, .. } if function == frame.function));
        self.within(trace) + &operation.map(|frame| format!(", calling {}", name(frame))).unwrap_or_default()
    }

    /// A sentence with the nearest callers among the program's own functions.
    pub fn callers(self, trace: &Trace) -> Option<String> {
        let Self::Code { stack, position, function } = self else { return None };
        let frames = trace.symbols().frames(stack);
        let own = frames[position + 1..].iter().filter(|frame| frame.role == FrameRole::Own);
        let mut callers: Vec<String> = own.map(|frame| brief(trace, frame.function)).collect();
        let mut seen = FxHashSet::from_iter([brief(trace, function)]);
        callers.retain(|caller| seen.insert(caller.clone()));
        callers.truncate(MAX_CALLERS);
        (!callers.is_empty())
            .then(|| format!("{} was called from {}.", brief(trace, function), callers.join(" < ")))
    }
}

/// ` in main.flush`, or nothing if the stack has none of the user's code.
pub fn within(trace: &Trace, stack: StackId) -> String {
    trace.user_frame(stack).map(|frame| format!(" in {}", brief(trace, frame.function))).unwrap_or_default()
}

pub fn brief(trace: &Trace, name: Label) -> String {
    names::brief(&trace.symbols().text(name))
}

/// The function of the standard library that the user's innermost code called or, without such code, the innermost.
fn operation(frames: &[Frame]) -> Option<Frame> {
    let inner = frames.iter().take_while(|frame| !frame.role.is_user_code());
    let mut library = inner.copied().filter(|frame| frame.role == FrameRole::StandardLibrary);
    if frames.iter().any(|frame| frame.role.is_user_code()) { library.last() } else { library.next() }
}

/// What the stacks that go through one function add up to.
#[derive(Default)]
struct Share {
    weight: f64,
    /// The weighted sum of the function's distances from the innermost frame of its role.
    distance: f64,
    heaviest: Option<((u64, u32), StackId, usize)>,
}

/// The innermost widely shared function of one role, and its weight.
fn shared(trace: &Trace, stacks: &FxHashMap<StackId, f64>, role: FrameRole) -> Option<(Culprit, f64)> {
    let mut shares = FxHashMap::<Label, Share>::default();
    for (&stack, &weight) in stacks {
        let (frames, mut seen) = (trace.symbols().frames(stack), Vec::new());
        for (position, frame) in frames.iter().enumerate().filter(|(_, frame)| frame.role == role) {
            if !seen.contains(&frame.function) {
                let share = shares.entry(frame.function).or_default();
                share.weight += weight;
                share.distance += weight * seen.len() as f64;
                share.heaviest = share.heaviest.max(Some(((weight as u64, frame.line), stack, position)));
                seen.push(frame.function);
            }
        }
    }
    let most = shares.values().map(|share| share.weight).fold(0.0, f64::max);
    let widely = shares.iter().filter(|(_, share)| share.weight > 0.0 && share.weight >= SHARED * most);
    let (&function, share) = widely.min_by_key(|(function, share)| {
        let distance = (1000.0 * share.distance / share.weight).round() as u64;
        (distance, Reverse(share.weight as u64), trace.symbols().text(**function))
    })?;
    let (_, stack, position) = share.heaviest?;
    Some((Culprit::Code { stack, position, function }, share.weight))
}
