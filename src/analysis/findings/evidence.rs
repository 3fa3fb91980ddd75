//! Reads parts of the file again, for the candidates that matter most, until the budget is spent.

use std::rc::Rc;

use super::context::{Context, by_length};
use super::draft::{Draft, MILLISECOND};
use super::episodes::Crowd;
use crate::analysis::why::{Timelines, TimelinesBuilder};
use crate::engine::{Fold, Part};
use crate::model::{Aggregator, Flags, Kind, Nanos, Result, Span, Tally, TimeRange};

/// How many of the overview's longest spans are added to each window.
const MAX_FROM_OVERVIEW: usize = 1 << 13;
/// A window that had to drop its short spans serves only a focus that has this share of its width.
const MIN_FOCUS_SHARE: Nanos = 4;
/// A window reaches this share of the widest one beyond its focus, which costs little once it is open.
const MARGIN_SHARE: u64 = 32;
/// Each may hold megabytes.
const MAX_WINDOWS_KEPT: usize = 5;

/// How many bytes of the file may be read again.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// A trace up to this size is read whole, and at no charge.
    pub small_trace: u64,
    /// The most for one stretch of trouble. Of a longer one, only a part is read.
    pub window: u64,
    /// The most for all of them.
    pub total: u64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { small_trace: 6 << 20, window: 16 << 20, total: 96 << 20 }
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
    is_worth_reading: bool,
    from_overview: Vec<Span>,
    unread: Rc<Window>,
    windows: Vec<Rc<Window>>,
}

impl<'a> Evidence<'a> {
    pub fn new(context: &'a Context<'a>, budget: Budget) -> Self {
        let (trace, from_overview) = (context.trace, from_overview(context));
        let unread = Rc::new(Window {
            range: TimeRange::EMPTY,
            timelines: TimelinesBuilder::default().finish(&from_overview),
        });
        let bytes = trace.parts(trace.covered).into_iter().map(|part| trace.cost(part)).sum();
        Self { context, budget, bytes, is_worth_reading: true, from_overview, unread, windows: Vec::new() }
    }

    /// Whether the next candidate may spend any of the budget. If not, it gets what is already there.
    pub fn set_worth_reading(&mut self, is_worth_reading: bool) {
        self.is_worth_reading = is_worth_reading;
    }

    /// The longest spans of `focus` or, if that is too wide, of its middle.
    pub fn window(&mut self, focus: TimeRange) -> Result<Rc<Window>> {
        let focus = self.narrowed(focus, self.budget.window);
        let serves = |window: &&Rc<Window>| {
            let is_too_coarse = window.timelines.is_abridged()
                && self.is_worth_reading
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
            return Ok(Rc::clone(
                self.windows.iter().find(|window| window.range.covers(focus)).unwrap_or(&self.unread),
            ));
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
        let mut focus = if is_scattered { self.sample(crowd.range()) } else { crowd.range() };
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
        self.narrowed(focus, self.budget.window / 8)
    }

    fn is_small(&self) -> bool {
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
        let is_paid = self.is_worth_reading && cost <= self.budget.total;
        self.budget.total -= if is_paid { cost } else { 0 };
        is_paid
    }

    fn read(&self, range: TimeRange) -> Result<Window> {
        let Context { trace, progress, .. } = self.context;
        let context = self.context;
        let visit = |longest: &mut TimelinesBuilder, part| {
            longest.begin(part);
            trace.read(part, range, &mut |spans| {
                spans.iter().filter(|span| is_telling(context, span)).for_each(|span| longest.offer(span));
            })
        };
        let longest = trace.for_parts(
            &trace.parts(range),
            progress,
            TimelinesBuilder::default,
            visit,
            TimelinesBuilder::merge,
        )?;
        Ok(Window { range, timelines: longest.finish(&self.from_overview) })
    }
}

/// A server may have any number of threads that idle from start to end, and they tell nothing.
#[inline]
fn is_telling(context: &Context, span: &Span) -> bool {
    let is_parked = span.flags.contains(Flags::UNFINISHED) && context.places.is_idle(span);
    !span.kind.is_moment() && span.kind != Kind::Counter && !is_parked
}

fn from_overview(context: &Context) -> Vec<Span> {
    let trim = |known: &mut Vec<Span>| {
        if known.len() > MAX_FROM_OVERVIEW {
            known.select_nth_unstable_by_key(MAX_FROM_OVERVIEW, by_length);
            known.truncate(MAX_FROM_OVERVIEW);
        }
    };
    let mut known = Vec::new();
    let longest = context.tally.iter().flat_map(|(_, stats)| stats.worst());
    for span in longest.filter(|span| span.duration() >= MILLISECOND && is_telling(context, span)) {
        known.push(*span);
        if known.len() == 2 * MAX_FROM_OVERVIEW {
            trim(&mut known);
        }
    }
    trim(&mut known);
    known
}
