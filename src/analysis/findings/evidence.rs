//! Reads parts of the file again, for the candidates that matter most, until the budget is spent.

use std::cell::OnceCell;
use std::rc::Rc;

use super::context::{Context, by_length};
use super::draft::{Draft, MILLISECOND};
use super::episodes::Crowd;
use super::finding::Severity;
use crate::analysis::why::{Timelines, TimelinesBuilder};
use crate::engine::{Fold, Part};
use crate::model::{Aggregator, Flags, Kind, Nanos, Result, Span, StackId, Tally, TimeRange, Track};

/// How many of the overview's longest spans are added to each window.
const MAX_FROM_OVERVIEW: usize = 1 << 13;
/// A window that had to drop its short spans serves only a focus that has this share of its width.
const MIN_FOCUS_SHARE: Nanos = 4;
/// A window reaches this share of the widest one beyond its focus, which costs little once it is open.
const MARGIN_SHARE: u64 = 16;
/// Most spans of a large trace are shorter than this. They explain no delay, and passing them over saves time.
const GRAIN: Nanos = 20_000;
/// Each may hold megabytes.
const MAX_WINDOWS_KEPT: usize = 4;

/// How many bytes of the file may be read again.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// A trace up to this size is read whole, and at no charge.
    pub small_trace: u64,
    /// The most for one stretch of trouble. Of a longer one, only a part is read.
    pub window: u64,
    /// The most for all of them, and the share of the file that takes its place if that is more.
    pub total: u64,
    pub total_share: f64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { small_trace: 6 << 20, window: 8 << 20, total: 12 << 20, total_share: 0.15 }
    }
}

/// What is known of one stretch of time.
pub struct Window {
    /// What was read. It is empty if nothing could be afforded.
    pub range: TimeRange,
    /// The longest spans of `range`, and the longest few of each key from anywhere.
    pub timelines: Timelines,
}

impl Window {
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Span> {
        self.timelines.all().iter().filter(move |span| span.kind == kind)
    }

    /// Shares `weight` out among the stacks of a state. A run's own stack only shows where it stopped, so
    /// its samples come first.
    pub fn stacks_of(&self, state: &Span, weight: Nanos) -> Vec<(StackId, Nanos)> {
        let samples: Vec<StackId> = self.timelines.samples(state.track, state.range()).collect();
        if state.kind != Kind::Running || samples.is_empty() {
            return vec![(state.stack, weight)];
        }
        samples.iter().map(|&stack| (stack, weight / samples.len() as Nanos)).collect()
    }

    /// Whether a state never ends only because states were no longer recorded, for any thread.
    pub fn outlasts_recording(&self, state: &Span) -> bool {
        let is_later =
            |other: &Span| other.kind.is_state() && other.start > state.start + state.duration() / 4;
        state.flags.contains(Flags::MISSING_END)
            && self.range.covers(state.range())
            && !self.timelines.all().iter().any(is_later)
    }
}

/// Slow spans of one sort, and the window that they were found in.
pub struct Slow {
    pub crowd: Crowd,
    pub window: Rc<Window>,
    /// Whether they go on, or keep coming back, from the start of the trace to its end.
    pub is_throughout: bool,
}

impl Slow {
    /// Gives a draft its range and its harm, and says how often it happened.
    pub fn apply(&self, context: &Context, draft: &mut Draft) {
        self.crowd.recurrence.apply(draft);
        if self.is_throughout && !context.is_throughout(draft.range) {
            draft.range = context.trace.covered;
        }
    }
}

struct Sums(Aggregator);

impl Fold for Sums {
    fn add(&mut self, _: Part, spans: &[Span]) {
        self.0.add(spans);
    }

    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }
}

pub struct Evidence<'a> {
    context: &'a Context<'a>,
    budget: Budget,
    /// The size of all that was replayed.
    bytes: u64,
    /// The most that the candidate in hand may come to.
    stakes: Severity,
    overview: OnceCell<Rc<Window>>,
    windows: Vec<Rc<Window>>,
}

impl<'a> Evidence<'a> {
    pub fn new(context: &'a Context<'a>, budget: Budget) -> Self {
        let trace = context.trace;
        let slices = trace.parts(trace.covered).into_iter().filter(|part| matches!(part, Part::Slice(_)));
        let bytes: u64 = slices.map(|part| trace.cost(part)).sum();
        let budget = Budget { total: budget.total.max((budget.total_share * bytes as f64) as u64), ..budget };
        Self {
            context,
            budget,
            bytes,
            stakes: Severity::High,
            overview: OnceCell::new(),
            windows: Vec::new(),
        }
    }

    /// Says how much the next candidate may come to. One that is `low` gets only what has been read already.
    pub fn set_stakes(&mut self, stakes: Severity) {
        self.stakes = stakes;
    }

    /// The longest few spans of each key, which cost no reading.
    pub fn overview(&self) -> Rc<Window> {
        let timelines = || TimelinesBuilder::default().finish(&from_overview(self.context));
        Rc::clone(
            self.overview.get_or_init(|| Rc::new(Window { range: TimeRange::EMPTY, timelines: timelines() })),
        )
    }

    /// The longest spans of `focus` or, if that is too wide, of its middle.
    pub fn window(&mut self, focus: TimeRange) -> Result<Rc<Window>> {
        let focus = self.narrowed(focus, self.budget.window);
        let serves = |window: &&Rc<Window>| {
            let is_too_coarse = window.timelines.is_abridged()
                && self.stakes > Severity::Low
                && focus.duration() < window.range.duration() / MIN_FOCUS_SHARE;
            window.range.covers(focus) && !is_too_coarse
        };
        if let Some(window) = self.windows.iter().find(serves) {
            return Ok(Rc::clone(window));
        }
        let is_first_of_small = self.is_small() && self.windows.is_empty();
        let range = if is_first_of_small {
            self.context.trace.covered
        } else {
            focus.padded(self.time_of(self.budget.window / MARGIN_SHARE))
        };
        if !self.pay_for(range) {
            let coarse = self.windows.iter().find(|window| window.range.covers(focus));
            return Ok(coarse.cloned().unwrap_or_else(|| self.overview()));
        }
        if self.windows.len() == MAX_WINDOWS_KEPT {
            // The first has the worst trouble, which later candidates are most likely to be part of.
            self.windows.remove(1);
        }
        let window = Rc::new(self.read(range)?);
        self.windows.push(Rc::clone(&window));
        if is_first_of_small { self.window(focus) } else { Ok(window) }
    }

    /// The slow spans around the worst of those that are `known`. The window grows for as long as they
    /// reach its edge.
    pub fn slow(&mut self, known: &[Span], is_slow: impl Fn(&Span) -> bool) -> Result<Option<Slow>> {
        let (covered, within) = (self.context.trace.covered, self.context.range);
        let Some(mut crowd) = Crowd::of(known.iter().copied().filter(&is_slow), within) else {
            return Ok(None);
        };
        // Where the longest few are all over the trace, a sample shows as much as all of it.
        let is_scattered = crowd.recurrence.is_scattered(self.context);
        if is_scattered && self.stakes < Severity::High {
            // That is most likely the program's normal, and not worth the reading.
            self.stakes = Severity::Low;
        }
        let mut focus = if is_scattered {
            self.sample(crowd.range())
        } else {
            crowd.range().padded(crowd.longest().duration().min(self.time_of(self.budget.window / 8)))
        };
        loop {
            let window = self.window(focus)?;
            let slow = window.timelines.all().iter().chain(known).copied().filter(&is_slow);
            crowd = Crowd::of(slow, within).unwrap_or(crowd);
            let needed = crowd.range().intersection(covered);
            if is_scattered
                || window.range.covers(needed)
                || !window.range.covers(focus.intersection(covered))
            {
                let is_sample = is_scattered && !window.range.covers(covered);
                let is_throughout = is_sample || crowd.recurrence.is_throughout(self.context);
                return Ok(Some(Slow { crowd, window, is_throughout }));
            }
            focus = needed.union(focus).padded(needed.duration() / 2).intersection(covered);
        }
    }

    /// The sums of `focus`, as far as [`fold`](Self::fold) reads it.
    pub fn tally(&mut self, focus: TimeRange) -> Result<Option<Tally>> {
        Ok(self.fold(focus, |range| Sums(Aggregator::new(range)))?.map(|sums| sums.0.finish()))
    }

    /// Folds all spans of `focus` or, if that is too wide, of its middle. `None` if it cannot be afforded.
    pub fn fold<F: Fold>(
        &mut self,
        focus: TimeRange,
        start: impl Fn(TimeRange) -> F + Sync,
    ) -> Result<Option<F>> {
        let range = self.narrowed(focus, self.budget.window / 4);
        let is_paid = self.pay_for(range);
        is_paid.then(|| self.context.trace.fold(range, self.context.progress, || start(range))).transpose()
    }

    /// The middle of `focus`, for trouble that is the same all through.
    pub fn sample(&self, focus: TimeRange) -> TimeRange {
        self.narrowed(focus, self.budget.window / 4)
    }

    /// Whether every window has the whole trace.
    pub fn is_small(&self) -> bool {
        self.bytes <= self.budget.small_trace
    }

    /// About how much of the trace's time so many bytes hold.
    fn time_of(&self, bytes: u64) -> Nanos {
        (self.context.trace.covered.duration() as f64 * (bytes as f64 / self.bytes.max(1) as f64).min(1.0))
            as Nanos
    }

    fn narrowed(&self, focus: TimeRange, bytes: u64) -> TimeRange {
        let focus = focus.intersection(self.context.trace.covered);
        let excess = if self.is_small() { 0 } else { (focus.duration() - self.time_of(bytes)).max(0) };
        focus.padded(-excess / 2)
    }

    fn pay_for(&mut self, range: TimeRange) -> bool {
        if self.is_small() {
            return true;
        }
        let trace = self.context.trace;
        let cost: u64 = trace.parts(range).into_iter().map(|part| trace.cost(part)).sum();
        let is_paid = self.stakes > Severity::Low && cost <= self.budget.total;
        self.budget.total -= if is_paid { cost } else { 0 };
        is_paid
    }

    fn read(&self, range: TimeRange) -> Result<Window> {
        let Context { trace, progress, .. } = self.context;
        let (context, grain) = (self.context, if self.is_small() { 0 } else { GRAIN });
        // A thread's first state says who created it.
        let is_creation =
            |span: &Span| span.kind == Kind::Runnable && !span.stack.is_none() && span.peer != Track::NONE;
        let is_kept = |span: &&Span| {
            (span.duration() >= grain || span.kind == Kind::Sample || is_creation(span))
                && is_telling(context, span)
        };
        let visit = |longest: &mut TimelinesBuilder, part| {
            longest.begin(part);
            trace.read(part, range, &mut |spans| {
                spans.iter().filter(is_kept).for_each(|span| longest.offer(span));
            })
        };
        let longest = trace.for_parts(
            &trace.parts(range),
            progress,
            TimelinesBuilder::default,
            visit,
            TimelinesBuilder::merge,
        )?;
        Ok(Window { range, timelines: longest.finish(self.overview().timelines.all()) })
    }
}

/// A server may have any number of threads that idle from start to end, and they tell nothing.
#[inline]
fn is_telling(context: &Context, span: &Span) -> bool {
    let is_parked = span.flags.contains(Flags::UNFINISHED) && context.places.is_idle(span);
    (!span.kind.is_moment() || span.kind == Kind::Sample) && span.kind != Kind::Counter && !is_parked
}

fn from_overview(context: &Context) -> Vec<Span> {
    let trim = |known: &mut Vec<Span>| {
        if known.len() > MAX_FROM_OVERVIEW {
            known.select_nth_unstable_by_key(MAX_FROM_OVERVIEW, by_length);
            known.truncate(MAX_FROM_OVERVIEW);
        }
    };
    let mut known = Vec::new();
    let longest = context.tally.longest(|_| true);
    for span in longest.filter(|span| span.duration() >= MILLISECOND && is_telling(context, span)) {
        known.push(span);
        if known.len() == 2 * MAX_FROM_OVERVIEW {
            trim(&mut known);
        }
    }
    trim(&mut known);
    known
}
