//! The critical path: what one thread's time was really spent on, when each of its waits is replaced
//! by what its waker did meanwhile, and so on.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::timelines::Timelines;
use crate::engine::Trace;
use crate::model::{
    CompactSort, Kind, Label, Nanos, Span, StackId, TimeRange, Track, TrackClass, WaitReason,
};

/// Bounds the work on a trace whose wake-ups form a circle.
const MAX_STEPS: usize = 1 << 16;

/// A piece of the path: some time that one thread spent in one state.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub track: Track,
    /// `None` for time in states that were too short to keep, or are not in the trace.
    pub state: Option<Span>,
    pub time: Nanos,
    /// The stack to blame: the state's own if it has the user's code, or else the nearest such along the path.
    pub stack: StackId,
    /// The wait that it explains, in `CriticalPath::waits`.
    parent_wait: Option<usize>,
}

/// The waits that lead to the function, or failing that the thread, with the most time on the path.
#[derive(Clone, Debug)]
pub struct WaitChain {
    /// Each was ended by the thread of the next. The first is that of the thread that was held up.
    pub waits: Vec<Span>,
    /// That function's longest step, of the kind of state that it spent most time in.
    pub last_step: Step,
}

/// One thread's time that is yet to be explained.
#[derive(Clone, Copy)]
struct Visit {
    track: Track,
    range: TimeRange,
    stack: StackId,
    parent_wait: Option<usize>,
}

/// The steps behind one or more ranges of threads' time.
pub struct CriticalPath<'a> {
    trace: &'a Trace,
    timelines: &'a Timelines,
    steps: Vec<Step>,
    /// Each wait that was followed, and the one that it explains.
    waits: Vec<(Span, Option<usize>)>,
    /// The user's innermost function in each stack met so far.
    user_functions: FxHashMap<StackId, Label>,
    is_between_jobs: &'a dyn Fn(&Span) -> bool,
}

impl<'a> CriticalPath<'a> {
    pub fn new(trace: &'a Trace, timelines: &'a Timelines) -> Self {
        let (steps, waits, user_functions) = Default::default();
        Self { trace, timelines, steps, waits, user_functions, is_between_jobs: &|_| false }
    }

    /// Says in which states a thread holds no mutex. What it did until then is no part of the path behind one.
    pub fn with_idle_states(self, is_between_jobs: &'a dyn Fn(&Span) -> bool) -> Self {
        Self { is_between_jobs, ..self }
    }

    /// Adds the path of one thread over a range. The steps of several walks are added up.
    pub fn walk(&mut self, track: Track, range: TimeRange) {
        let mut pending = vec![Visit { track, range, stack: StackId::NONE, parent_wait: None }];
        while let Some(visit) = pending.pop().filter(|_| self.steps.len() + self.waits.len() < MAX_STEPS) {
            self.visit(visit, &mut pending);
        }
    }

    /// Every piece, in no particular order.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The time of each function or thread in each kind of state, most first, each with its longest state.
    /// The track is [`Track::NONE`] where several threads had a part.
    pub fn summed(&self) -> Vec<Step> {
        let mut sums = FxHashMap::<_, (usize, Step)>::default();
        for (position, step) in self.steps.iter().enumerate() {
            let class = (step.state.map(|state| (state.kind, state.label)), self.owner(step));
            let (_, sum) = sums.entry(class).or_insert((position, Step { time: 0, ..*step }));
            let length = |step: &Step| step.state.map(|state| state.duration());
            let track = if sum.track == step.track { step.track } else { Track::NONE };
            *sum = Step {
                track,
                time: sum.time + step.time,
                ..if length(step) > length(sum) { *step } else { *sum }
            };
        }
        let mut sums: Vec<_> = sums.into_values().collect();
        sums.compact_sort_by_key(|(position, sum)| (Reverse(sum.time), *position));
        sums.into_iter().map(|(_, sum)| sum).collect()
    }

    /// `None` if the path is empty.
    pub fn heaviest_chain(&self) -> Option<WaitChain> {
        let owner = |step: &Step| self.owner(step);
        let owner_of_most = heaviest(self.steps.iter(), owner)?;
        let own = || self.steps.iter().filter(|step| owner(step) == owner_of_most);
        let kind_of = |step: &Step| step.state.map(|state| state.kind);
        let kind = heaviest(own(), kind_of)?;
        let step = *own().filter(|step| kind_of(step) == kind).min_by_key(|step| Reverse(step.time))?;
        let parents = std::iter::successors(step.parent_wait, |&wait| self.waits[wait].1);
        let mut waits: Vec<Span> = parents.map(|wait| self.waits[wait].0).collect();
        waits.reverse();
        Some(WaitChain { waits, last_step: step })
    }

    /// What a step is counted under: its function, or its thread if the stack has none of the user's.
    fn owner(&self, step: &Step) -> (Label, Track) {
        match self.user_functions.get(&step.stack) {
            Some(&function) if !function.is_none() => (function, Track::NONE),
            _ => (Label::NONE, step.track),
        }
    }

    /// Goes through a thread's states from the last to the first.
    fn visit(&mut self, visit: Visit, pending: &mut Vec<Visit>) {
        let Visit { track, range, parent_wait, .. } = visit;
        let mut unexplained = range.duration();
        let explained = parent_wait.map(|wait| self.waits[wait].0);
        let symbols = self.trace.symbols();
        let is_mutex = |wait: &Span| symbols.wait_reason(wait.label) == WaitReason::Mutex;
        let is_holder = explained.as_ref().is_some_and(is_mutex);
        for state in self.timelines.states(track, range).iter().rev() {
            if is_holder && (self.is_between_jobs)(state) {
                return;
            }
            let mut part = state.range().intersection(range);
            let step =
                Step { track, state: Some(*state), time: part.duration(), stack: visit.stack, parent_wait };
            if state.end > range.end && state.kind == Kind::Running {
                // The stack of a run is where it stopped, which here is after what matters.
                self.push_by_samples(step, part);
            } else if state.end <= range.end && has_waker(state) {
                // In a queue, whoever was ahead of the waker was ahead of the others too.
                let is_same_place = |wait: Span| match is_holder && is_mutex(state) {
                    true => self.trace.user_frame(wait.stack) == self.trace.user_frame(state.stack),
                    false => (wait.kind, wait.stack) == (state.kind, state.stack),
                };
                if explained.is_some_and(is_same_place) {
                    part.start = range.start;
                }
                let stack = self.first_of_user([state.peer_stack, state.stack, visit.stack]);
                self.waits.push((*state, parent_wait));
                let parent_wait = Some(self.waits.len() - 1);
                pending.push(Visit { track: state.peer, range: part, stack, parent_wait });
            } else {
                let stack = self.first_of_user([state.stack, visit.stack]);
                match state.kind {
                    Kind::Running => self.push_by_samples(Step { stack, ..step }, part),
                    _ => self.steps.push(Step { stack, ..step }),
                }
            }
            unexplained -= part.duration();
            if part.start == range.start {
                break;
            }
        }
        let born = self.trace.tracks.facts(track).lifetime.start;
        let first = self.timelines.states(track, range).first().filter(|first| first.start == born);
        if let Some(first) = first.filter(|first| first.kind == Kind::Runnable && is_other_thread(first))
            && born > range.start
            && unexplained >= born - range.start
        {
            // A thread that did not exist yet held no mutex, and neither did its creator.
            if !is_holder {
                let stack = self.first_of_user([first.peer_stack, visit.stack]);
                pending.push(Visit {
                    track: first.peer,
                    range: TimeRange::new(range.start, born),
                    stack,
                    parent_wait,
                });
            }
            unexplained -= born - range.start;
        }
        if unexplained > 0 {
            let step = Step { track, state: None, time: unexplained, stack: visit.stack, parent_wait };
            self.push_by_samples(step, range);
        }
    }

    /// Shares a step out among its thread's CPU samples in `range`, which show better than its own stack
    /// where the thread was. Without samples, it stays whole.
    fn push_by_samples(&mut self, step: Step, range: TimeRange) {
        let mut stacks: Vec<StackId> = self.timelines.samples(step.track, range).collect();
        if stacks.is_empty() {
            return self.steps.push(step);
        }
        stacks.sort_unstable();
        for same in stacks.chunk_by(|one, other| one == other) {
            let time = (step.time as f64 * same.len() as f64 / stacks.len() as f64) as Nanos;
            let stack = self.first_of_user([same[0], step.stack]);
            self.steps.push(Step { time, stack, ..step });
        }
    }

    /// The first of these stacks that has a frame of the user's own.
    fn first_of_user<const N: usize>(&mut self, stacks: [StackId; N]) -> StackId {
        let is_users = |&stack: &StackId| {
            let function = || self.trace.user_frame(stack).unwrap_or_default().function;
            !self.user_functions.entry(stack).or_insert_with(function).is_none()
        };
        stacks.into_iter().find(is_users).unwrap_or_default()
    }
}

/// Whether another thread ended a wait and was its reason. Whichever thread happens to run the timer,
/// the poller or the collector is not the reason for those waits.
pub fn has_waker(state: &Span) -> bool {
    matches!(state.kind, Kind::WaitLock | Kind::WaitChannel | Kind::WaitOther | Kind::WaitIdle)
        && is_other_thread(state)
}

fn is_other_thread(state: &Span) -> bool {
    state.peer.is(TrackClass::Thread) && state.peer != state.track
}

/// The class with the most time. Of equals, the one that was met first.
fn heaviest<'a, K: Copy + Eq + std::hash::Hash>(
    steps: impl Iterator<Item = &'a Step>,
    class: impl Fn(&Step) -> K,
) -> Option<K> {
    let mut sums = FxHashMap::<K, (Nanos, Reverse<usize>)>::default();
    for (position, step) in steps.enumerate() {
        let (sum, _) = sums.entry(class(step)).or_insert((0, Reverse(position)));
        *sum = sum.saturating_add(step.time);
    }
    sums.into_iter().max_by_key(|(_, weight)| *weight).map(|(class, _)| class)
}
