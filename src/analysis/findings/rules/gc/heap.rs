//! Who made the heap grow, and how much room its goal left it.

use rustc_hash::FxHashMap;

use crate::analysis::findings::culprit::Culprit;
use crate::analysis::findings::draft::{Draft, MILLISECOND};
use crate::analysis::words;
use crate::engine::{Fold, Part, Trace};
use crate::model::text::size;
use crate::model::{CompactSort, Kind, Nanos, Span, StackId, TimeRange, Track};

/// By default a heap may double between cycles. A goal under this factor of what is live is a setting's doing.
const TIGHT_GOAL: f64 = 1.3;
/// If the heap stays under this share of its goal, the cycles do not come from its growth.
const FORCED: f64 = 0.75;

/// How the heap grew over a range, and on whose account.
pub struct Heap<'a> {
    trace: &'a Trace,
    range: TimeRange,
    /// The heap's size at its last change in this part.
    last: Option<(Part, f64)>,
    /// The least size, which is about what is live.
    least: f64,
    greatest: f64,
    /// The stacks that began cycles.
    starters: Vec<StackId>,
    goals: Vec<f64>,
    threads: FxHashMap<Track, Allocator>,
    /// The bytes that an allocation profiler saw at each stack.
    allocations: FxHashMap<StackId, Nanos>,
    /// Where a CPU profiler saw threads, for a trace that says nothing else of who made the heap grow.
    samples: FxHashMap<StackId, Nanos>,
}

/// What is known of one thread's allocation.
#[derive(Default)]
struct Allocator {
    bytes: f64,
    has_assisted: bool,
    /// The stacks at which it was made to help the collector, which are all inside an allocation.
    sites: FxHashMap<StackId, Nanos>,
    /// The stacks at which its runs stopped.
    runs: FxHashMap<StackId, Nanos>,
}

impl<'a> Heap<'a> {
    pub fn new(trace: &'a Trace, range: TimeRange) -> Self {
        let (goals, starters, threads, samples, allocations) = Default::default();
        Self {
            trace,
            range,
            last: None,
            least: f64::MAX,
            greatest: 0.0,
            starters,
            goals,
            threads,
            samples,
            allocations,
        }
    }

    /// How many cycles there were in a second.
    pub fn rate(&self) -> f64 {
        self.starters.len() as f64 * 1e9 / self.range.duration().max(1) as f64
    }

    /// How many threads were made to help the collector in `range`, as words: `at least 12 goroutines`.
    pub fn assistants(&self, range: TimeRange) -> Option<String> {
        let count = self.threads.values().filter(|thread| thread.has_assisted).count();
        let bound = if self.range.covers(range) { "" } else { "at least " };
        let threads = words::counted(count as u64, self.trace.meta().vocabulary.thread);
        (count > 0).then(|| format!("{bound}{threads}"))
    }

    /// The median, if both the goal and the size are known.
    fn goal(&self) -> Option<f64> {
        let mut goals = self.goals.clone();
        goals.compact_sort_by(f64::total_cmp);
        goals.get(goals.len() / 2).copied().filter(|_| self.greatest > 0.0)
    }

    pub fn has_tight_goal(&self) -> bool {
        self.goal().is_some_and(|goal| goal < TIGHT_GOAL * self.least)
    }

    /// Names who allocated, and says how much room the heap had.
    pub fn tell(&self, draft: &mut Draft) {
        let goal = self.goal();
        let is_forced = goal.is_some_and(|goal| self.greatest < FORCED * goal);
        let starter = Culprit::shared_by(self.trace, self.starters.iter().map(|&stack| (stack, 1)))
            .filter(|_| is_forced);
        draft.culprit = starter.or_else(|| Culprit::shared_by(self.trace, self.allocation()));
        let what = if starter.is_some() { "The cycles were asked for" } else { "The heap grew most" };
        draft.details.extend(draft.culprit.map(|code| format!("{what}{}.", code.within(self.trace))));
        let Some(goal) = goal else { return };
        let (least, most) = (size(self.least as u64), size(goal as u64));
        draft.detail(if self.has_tight_goal() {
            format!("The heap's goal of {most} leaves little room over the {least} in use: look at GOMEMLIMIT and GOGC.")
        } else {
            format!("The heap was {least} at its smallest, against a goal of {most}.")
        });
    }

    /// Assists fall on every thread that allocates at all, so they only say where a thread does so. The
    /// heap's growth says how much.
    fn allocation(&self) -> Vec<(StackId, Nanos)> {
        let has_growth = self.threads.values().any(|thread| thread.bytes > 0.0);
        let profile = if self.allocations.is_empty() { &self.samples } else { &self.allocations };
        if !has_growth && !profile.is_empty() {
            return profile.iter().map(|(stack, weight)| (*stack, *weight)).collect();
        }
        let of_thread = |thread: &Allocator| {
            let stacks = if thread.sites.is_empty() && has_growth { &thread.runs } else { &thread.sites };
            let all: f64 = stacks.values().map(|&time| time as f64).sum();
            let scale = if has_growth { thread.bytes / all.max(1.0) } else { 1.0 };
            stacks.iter().map(|(&stack, &time)| (stack, (time as f64 * scale) as Nanos)).collect::<Vec<_>>()
        };
        self.threads.values().flat_map(of_thread).collect()
    }

    fn add_size(&mut self, part: Part, counter: &Span) {
        (self.least, self.greatest) = (self.least.min(counter.level()), self.greatest.max(counter.level()));
        // A stored span is the last of its slice, and its predecessor is not at hand.
        if let Some((Part::Slice(_), before)) =
            self.last.filter(|&(last, _)| last == part && counter.peer != Track::NONE)
        {
            self.threads.entry(counter.peer).or_default().bytes += (counter.level() - before).max(0.0);
        }
        self.last = Some((part, counter.level()));
    }
}

impl Fold for Heap<'_> {
    fn add(&mut self, part: Part, spans: &[Span]) {
        let (heap, goal) = (self.trace.meta().heap, self.trace.meta().heap_goal);
        for span in spans {
            let note = |stacks: &mut FxHashMap<StackId, Nanos>, weight| {
                *stacks.entry(span.stack).or_default() += weight
            };
            match span.kind {
                Kind::Counter if span.track == heap => self.add_size(part, span),
                Kind::Counter if span.track == goal => self.goals.push(span.level()),
                Kind::GcCycle => {
                    self.starters.push(span.stack);
                    note(&mut self.threads.entry(span.peer).or_default().sites, MILLISECOND);
                }
                _ if span.stack.is_none() => {}
                Kind::Assist | Kind::Sweep => {
                    let thread = self.threads.entry(span.track).or_default();
                    thread.has_assisted |= span.kind == Kind::Assist;
                    note(&mut thread.sites, span.duration())
                }
                Kind::Running => note(&mut self.threads.entry(span.track).or_default().runs, span.duration()),
                Kind::Allocation => note(&mut self.allocations, span.weight().min(1 << 40) as Nanos),
                Kind::Sample => note(&mut self.samples, 1),
                _ => {}
            }
        }
    }

    fn merge(&mut self, other: Self) {
        let add = |ours: &mut FxHashMap<StackId, Nanos>, theirs: FxHashMap<StackId, Nanos>| {
            theirs.into_iter().for_each(|(stack, weight)| *ours.entry(stack).or_default() += weight)
        };
        (self.least, self.greatest) = (self.least.min(other.least), self.greatest.max(other.greatest));
        self.starters.extend(other.starters);
        add(&mut self.allocations, other.allocations);
        self.goals.extend(other.goals);
        add(&mut self.samples, other.samples);
        for (track, theirs) in other.threads {
            let ours = self.threads.entry(track).or_default();
            ours.bytes += theirs.bytes;
            ours.has_assisted |= theirs.has_assisted;
            add(&mut ours.sites, theirs.sites);
            add(&mut ours.runs, theirs.runs);
        }
    }
}
