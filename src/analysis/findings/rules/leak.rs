//! Threads that pile up and never end, by the place where they wait.

use std::iter::successors;

use rustc_hash::FxHashMap;

use super::rule::{Estimate, Rule};
use crate::analysis::findings::cause::did;
use crate::analysis::findings::context::{Context, by_length, usual};
use crate::analysis::findings::culprit::Culprit;
use crate::analysis::findings::draft::{COSTLY, Depth, Draft};
use crate::analysis::findings::evidence::Evidence;
use crate::analysis::findings::finding::{FindingKind, Severity};
use crate::analysis::requests::{Place, Wait, is_runtime_only};
use crate::analysis::words::counted;
use crate::engine::Part;
use crate::model::{CompactSort, Flags, Key, Kind, Label, Nanos, Result, Span, TimeRange, Track};

/// It takes this many threads to make a pile, and this many to make it `high`.
const FEW: u64 = 10;
const MANY: u64 = 50;
/// A thread is overdue when it has lived, or waited, this many times as long as nine in ten of its like.
const OVERDUE: Nanos = 3;
/// Threads keep coming if they were created in `MIN_ERAS` of `ERAS` equal parts of the trace.
const ERAS: Nanos = 64;
const MIN_ERAS: u32 = 8;
/// Idle threads belong to connections if there are this many idle connections for each of them.
const CONNECTIONS_EACH: f64 = 0.4;
/// How many creators are followed back to find the user's code.
const MAX_ANCESTORS: usize = 4;

/// The threads that were created in the trace, and wait at one place when it ends.
pub struct Leak {
    count: u64,
    births: TimeRange,
    /// Bit `n` is set if any was created in that era.
    eras: u64,
    harm: Nanos,
    oldest: Span,
    severity: Severity,
}

impl Rule for Leak {
    fn candidates(context: &Context) -> Result<Vec<Self>> {
        let piles = piles(context)?;
        let place = |position: usize| &context.places.all()[position];
        let is_connection =
            |place: &Place| place.wait == Wait::Idle && place.longest.kind == Kind::WaitNetwork;
        let connections =
            piles.iter().filter(|(position, _)| is_connection(place(**position))).map(|(_, pile)| pile.count);
        let connections = connections.max().unwrap_or(0) as f64;
        let judge = |(position, pile): (usize, Self)| {
            // A kept-alive connection is no leak, and neither are the threads that serve it.
            let is_kept_alive =
                place(position).wait == Wait::Idle && connections >= CONNECTIONS_EACH * pile.count as f64;
            let severity = pile.severity(context, place(position)).filter(|_| !is_kept_alive)?;
            Some(Self { severity, ..pile })
        };
        let mut leaks: Vec<Self> = piles.into_iter().filter_map(judge).collect();
        leaks.compact_sort_by_key(|leak| by_length(&leak.oldest));
        Ok(leaks)
    }

    fn estimate(&self) -> Estimate {
        Estimate { severity: self.severity, harm: self.harm }
    }

    fn examine(&self, context: &Context, evidence: &mut Evidence) -> Result<Option<Draft>> {
        let (trace, wait) = (context.trace, self.oldest);
        let range = TimeRange::new(
            self.births.start,
            if self.goes_on(context) { trace.covered.end } else { self.births.end + COSTLY },
        );
        let waiter = Culprit::at(trace, wait.stack, wait.track);
        let serves_request = context.places.get(&wait).is_some_and(|place| place.serves_request);
        let who = if serves_request {
            counted(self.count, "request")
        } else {
            context.threads(self.count as usize)
        };
        let place = waiter.map(|waiter| format!(" in {}", waiter.brief(trace))).unwrap_or_default();
        let mut draft = Draft::new(
            FindingKind::Leak,
            self.severity,
            range.intersection(trace.covered),
            format!("{who} piled up{place} and never ended"),
        );
        draft.show(wait);
        let place = waiter.map(|waiter| waiter.place_of(trace, Some(&wait))).unwrap_or_default();
        draft.detail(format!(
            "The oldest, {}, {}{place}.",
            context.who(wait.track),
            did(context, Some(wait))
        ));
        if self.goes_on(context) {
            let rate = self.count as f64 * 1e9 / range.duration().max(1) as f64;
            draft.detail(format!("They were still coming when the trace ended, about {rate:.0} a second."));
        }
        draft.culprit = waiter;
        if trace.user_frame(wait.stack).is_none() && wait.kind != Kind::WaitNetwork {
            blame_creator(context, evidence, wait.track, &mut draft)?;
        }
        // Helpers pile up with the requests that they belong to, and the requests tell more.
        let harm = if serves_request { self.harm } else { self.harm / 2 };
        (draft.depth, draft.harm, draft.delay) = (Depth::Pile, harm, trace.covered.end - self.births.start);
        draft.accounts_for = 2 * draft.delay;
        Ok(Some(draft))
    }
}

impl Leak {
    fn is_steady(&self) -> bool {
        self.eras.count_ones() >= MIN_ERAS
    }

    fn goes_on(&self, context: &Context) -> bool {
        self.is_steady() && context.trace.covered.end - self.births.end <= self.births.duration() / 4
    }

    fn severity(&self, context: &Context, place: &Place) -> Option<Severity> {
        let is_served = place.stats.worst().iter().any(|wait| context.was_woken(wait));
        let is_severe = self.count >= MANY && self.goes_on(context);
        match place.wait {
            _ if self.count < FEW => None,
            // A pool that grows has workers that are given work.
            Wait::Idle if is_served || !self.goes_on(context) => None,
            _ if is_severe && (place.wait != Wait::Idle || place.stats.count() == 0) => Some(Severity::High),
            _ if self.goes_on(context) => Some(Severity::Medium),
            Wait::Stream => None,
            _ if self.is_steady() || self.count >= MANY || place.wait == Wait::Room => Some(Severity::Medium),
            _ => None,
        }
    }
}

/// By the position of their place. What is open when the trace ends is stored, so this replays nothing.
fn piles(context: &Context) -> Result<FxHashMap<usize, Leak>> {
    let (trace, covered) = (context.trace, context.trace.covered);
    let (mut piles, mut lives, mut lengths) =
        (FxHashMap::<usize, Leak>::default(), None, FxHashMap::default());
    let mut add = |wait: &Span| {
        let facts = trace.tracks.facts(wait.track);
        let born = facts.lifetime.start;
        let position = context
            .places
            .position(Key::of(wait))
            .filter(|_| born > covered.start && born <= context.range.end)?;
        let place = &context.places.all()[position];
        let life = lives.get_or_insert_with(|| usual_lives(context)).get(&facts.group).copied().unwrap_or(0);
        let length = *lengths.entry(position).or_insert_with(|| {
            usual(&place.stats).filter(|_| place.wait.is_in_work()).map_or(0, |_| place.stats.quantile(0.9))
        });
        let is_overdue = facts.lifetime.duration() / OVERDUE >= life && wait.duration() / OVERDUE >= length;
        (is_overdue && !wait.stack.is_none() && !is_runtime_only(trace, wait.stack)).then_some(())?;
        let first = Leak {
            count: 0,
            births: TimeRange::at(born),
            eras: 0,
            harm: 0,
            oldest: *wait,
            severity: Severity::Low,
        };
        let pile = piles.entry(position).or_insert(first);
        pile.count += 1;
        pile.births = pile.births.union(TimeRange::at(born));
        pile.eras |= 1 << ((born - covered.start) / (covered.duration() / ERAS + 1)).clamp(0, ERAS - 1);
        pile.harm = pile.harm.saturating_add(facts.lifetime.duration());
        pile.oldest = std::cmp::min_by_key(pile.oldest, *wait, by_length);
        Some(())
    };
    let end = TimeRange::at(covered.end);
    for block in trace.parts(end).into_iter().filter(|part| matches!(part, Part::Stored(_))) {
        context.progress.check()?;
        trace.read(block, end, &mut |spans| {
            for wait in spans.iter().filter(|span| span.flags & Flags::UNFINISHED == Flags::MISSING_END) {
                add(wait);
            }
        })?;
    }
    Ok(piles)
}

/// For each group, the length of life that nine in ten of those that came and went stay within.
fn usual_lives(context: &Context) -> FxHashMap<Label, Nanos> {
    context.trace.tracks.groups().iter().map(|group| (group.label(), group.lives.quantile(0.9))).collect()
}

/// Threads that wait inside a library are laid to the user's code that had them started.
fn blame_creator(context: &Context, evidence: &mut Evidence, oldest: Track, draft: &mut Draft) -> Result<()> {
    let trace = context.trace;
    let birth = |track| TimeRange::at(trace.tracks.facts(track).lifetime.start).padded(1);
    let window = evidence.window(birth(oldest).padded(COSTLY))?;
    let creation = |track| {
        window.timelines.states(track, birth(track)).first().filter(|first| first.kind == Kind::Runnable)
    };
    let creations = successors(creation(oldest), |first| creation(first.peer)).take(MAX_ANCESTORS);
    if let Some(creator) =
        creations.into_iter().find_map(|first| Culprit::shared_by(trace, [(first.peer_stack, 1)]))
    {
        draft.detail(format!("It goes back to a call{}.", creator.within(trace)));
        draft.culprit = Some(creator);
    }
    Ok(())
}
