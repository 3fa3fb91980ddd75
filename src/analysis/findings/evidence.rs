//! The exact windows that leads are examined against, and the budget for reading them.
//!
//! The budget is reckoned from the size of the file and not from its slices, so that findings are
//! the same however it was cut.

use super::case::{Case, by_length};
use super::finding::{Draft, MILLISECOND, Severity};
use crate::analysis::why::{Longest, Timelines, is_parked};

use crate::model::{Aggregator, Flags, Kind, Nanos, Progress, Result, Span, Tally, TimeRange};

const MIB: f64 = (1 << 20) as f64;
/// Up to this size, all of a trace is read again.
const SMALL_TRACE: f64 = 16.0 * MIB;
/// What a window costs however narrow it is: about a slice.
const OPENING_COST: f64 = 4.0 * MIB;
const WIDEST_WINDOW: f64 = 2.0 * MIB;
const MIN_BUDGET: f64 = 11.0 * MIB;
const BUDGET_SHARE: f64 = 0.03;
/// In a window, spans shorter than this share of its width are passed over.
const GRAIN_SHARE: Nanos = 512;
/// How many of the overview's longest spans are added to the windows, at most.
const MAX_FROM_OVERVIEW: usize = 1 << 14;

type Examine<'a> = Box<dyn Fn(&Scene) -> Option<Draft> + 'a>;

/// Something that the overview suggests, and the way to make a finding of it.
pub struct Lead<'a> {
    /// The most that it could come to.
    pub severity: Severity,
    /// What to read. Where only some of it can be afforded, that is its end. May be of no length.
    pub focus: TimeRange,
    /// Whether its scene is to have a tally.
    pub tallied: bool,
    pub examine: Examine<'a>,
}

impl<'a> Lead<'a> {
    pub fn new(severity: Severity, focus: TimeRange, examine: impl Fn(&Scene) -> Option<Draft> + 'a) -> Self {
        Self { severity, focus, tallied: false, examine: Box::new(examine) }
    }

    pub fn with_tally(self) -> Self {
        Self { tallied: true, ..self }
    }

    /// One that needs no window.
    pub fn settled(draft: Draft) -> Self {
        Self::new(draft.finding.severity, TimeRange::at(draft.finding.range.end), move |_| {
            Some(draft.clone())
        })
    }
}

/// What one lead gets to see.
pub struct Scene<'a> {
    /// The longest spans of every window, and of the overview.
    pub timelines: &'a Timelines,
    /// As much of the focus as was read.
    pub window: Option<TimeRange>,
    /// Of `window`.
    pub tally: Option<&'a Tally>,
    /// Whether `timelines` covers all of the range in question.
    pub is_whole: bool,
}

impl Scene<'_> {
    /// Whether a state never ends because states were no longer recorded, for any thread.
    pub fn outlasts_recording(&self, state: &Span) -> bool {
        let is_later =
            |other: &Span| other.kind.is_state() && other.start > state.start + state.duration() / 4;
        self.is_whole
            && state.flags.contains(Flags::MISSING_END)
            && !self.timelines.all().iter().any(is_later)
    }
}

pub struct Evidence {
    timelines: Timelines,
    /// For each lead.
    windows: Vec<Option<TimeRange>>,
    tallies: Vec<Option<Tally>>,
    is_whole: bool,
}

/// Whether the range in question is small enough to read again in full.
pub fn is_small(case: &Case) -> bool {
    bytes_in(case, case.range) <= SMALL_TRACE
}

fn bytes_in(case: &Case, range: TimeRange) -> f64 {
    let bytes: u64 = case.trace.meta().slices.iter().map(|slice| slice.bytes).sum();
    bytes as f64 * range.duration() as f64 / case.trace.extent().duration().max(1) as f64
}

impl Evidence {
    /// `leads` has the most promising first.
    pub fn gather(case: &Case, leads: &[Lead], progress: &Progress) -> Result<Self> {
        let is_whole = is_small(case);
        let windows: Vec<Option<TimeRange>> = if is_whole {
            leads.iter().map(|lead| Some(lead.focus).filter(|focus| focus.duration() > 0)).collect()
        } else {
            afford(case, leads)
        };
        let opened = windows.iter().flatten();
        let reading: Vec<(TimeRange, Nanos)> = if is_whole {
            opened
                .copied()
                .reduce(TimeRange::union)
                .map(|all| (all.union(case.range), 0))
                .into_iter()
                .collect()
        } else {
            opened.map(|window| (*window, window.duration() / GRAIN_SHARE)).collect()
        };
        let tallied: Vec<_> =
            leads.iter().zip(&windows).map(|(lead, window)| window.filter(|_| lead.tallied)).collect();
        let Gathered { longest, talliers } = read(case, &reading, &tallied, progress)?;
        let tallies = talliers.into_iter().map(|aggregator| aggregator.map(Aggregator::finish)).collect();
        let known = if is_whole || leads.is_empty() { Vec::new() } else { from_overview(case) };
        Ok(Self { timelines: longest.finish(&known), windows, tallies, is_whole })
    }

    pub fn scene(&self, lead: usize) -> Scene<'_> {
        let (window, tally) = (self.windows[lead], self.tallies[lead].as_ref());
        Scene { timelines: &self.timelines, window, tally, is_whole: self.is_whole }
    }
}

/// Gives windows to leads, in their order, while the budget lasts. Near neighbours share the cost.
fn afford(case: &Case, leads: &[Lead]) -> Vec<Option<TimeRange>> {
    let all = bytes_in(case, case.range);
    let widest = (case.range.duration() as f64 * WIDEST_WINDOW / all) as Nanos;
    let mut budget = MIN_BUDGET.max(all * BUDGET_SHARE);
    let mut open = Vec::<TimeRange>::new();
    let grant = |lead: &Lead| {
        let window = TimeRange::new(lead.focus.start.max(lead.focus.end - widest), lead.focus.end);
        let growth = |other: &TimeRange| bytes_in(case, other.union(window)) - bytes_in(case, *other);
        let cost = open.iter().map(growth).fold(OPENING_COST + bytes_in(case, window), f64::min);
        if window.duration() == 0 || cost > budget || lead.severity == Severity::Low {
            return None;
        }
        budget -= cost;
        open.push(window);
        Some(window)
    };
    leads.iter().map(grant).collect()
}

struct Gathered {
    longest: Longest,
    talliers: Vec<Option<Aggregator>>,
}

/// Reads each part once, however many windows lie in it. Each window has the least length to keep.
fn read(
    case: &Case,
    windows: &[(TimeRange, Nanos)],
    tallied: &[Option<TimeRange>],
    progress: &Progress,
) -> Result<Gathered> {
    let trace = case.trace;
    let mut parts: Vec<_> = windows.iter().flat_map(|(window, _)| trace.parts(*window)).collect();
    parts.sort_unstable();
    parts.dedup();
    let is_wanted = |span: &&Span| {
        windows.iter().any(|(window, grain)| span.duration() >= *grain && span.range().overlaps(*window))
            && is_telling(span)
    };
    let visit = |gathered: &mut Gathered, part| {
        let here =
            windows.iter().map(|(window, _)| *window).filter(|window| window.touches(trace.reach(part)));
        gathered.longest.begin(part);
        trace.read(part, here.fold(TimeRange::EMPTY, TimeRange::union), &mut |spans| {
            spans.iter().filter(is_wanted).for_each(|span| gathered.longest.offer(span));
            for aggregator in gathered.talliers.iter_mut().flatten() {
                let range = aggregator.range();
                spans
                    .split(|span| !span.range().overlaps(range) || is_parked(span))
                    .for_each(|run| aggregator.add(run));
            }
        })
    };
    let merge = |all: &mut Gathered, more: Gathered| {
        all.longest.merge(more.longest);
        let pairs = all.talliers.iter_mut().flatten().zip(more.talliers.into_iter().flatten());
        pairs.for_each(|(ours, theirs)| ours.merge(theirs));
    };
    let start = || Gathered {
        longest: Longest::default(),
        talliers: tallied.iter().map(|window| window.map(Aggregator::new)).collect(),
    };
    trace.for_parts(&parts, progress, start, visit, merge)
}

fn is_telling(span: &Span) -> bool {
    !span.kind.is_moment() && span.kind != Kind::Counter && !is_parked(span)
}

/// A lead without a window can often still be explained from the longest spans of each key.
fn from_overview(case: &Case) -> Vec<Span> {
    let worst = case.tally.iter().flat_map(|(_, stats)| stats.worst());
    let trim = |known: &mut Vec<Span>| {
        if known.len() > MAX_FROM_OVERVIEW {
            known.select_nth_unstable_by_key(MAX_FROM_OVERVIEW, by_length);
            known.truncate(MAX_FROM_OVERVIEW);
        }
    };
    let mut known = Vec::new();
    for span in worst.filter(|span| span.duration() >= MILLISECOND && is_telling(span)) {
        known.push(*span);
        if known.len() == 2 * MAX_FROM_OVERVIEW {
            trim(&mut known);
        }
    }
    trim(&mut known);
    known
}
