//! The tables whose rows are threads and groups of them.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::kind::{TableKind, has_states};
use super::row::{Row, StateTimes};
use crate::analysis::nesting::{self, Nested, Parent, Visitor};
use crate::analysis::sums::{Owner, Owners};
use crate::engine::{Fold, Part, Trace};
use crate::model::{Kind, Nanos, Progress, Result, Span, Stats, TimeRange, Track, TrackInfo, text};

/// Each row holds a histogram, so beyond this many threads the rest share one.
const MAX_THREADS: usize = 5000;

pub(super) fn rows(
    trace: &Trace,
    table: TableKind,
    range: TimeRange,
    progress: &Progress,
) -> Result<Vec<Row<'static>>> {
    let listed = match table {
        TableKind::Threads if trace.tracks.count_threads_in(range) > MAX_THREADS => {
            Some(busiest(trace, range, progress)?)
        }
        _ => None,
    };
    let owner_of = |track| match &listed {
        _ if table == TableKind::Groups => Owner::group_of(trace, track),
        Some(listed) if !listed.contains(&track) => Owner::Anyone,
        _ => Owner::Track(track),
    };
    let start = || Times { range, owners: Owners::new(&owner_of), sums: FxHashMap::default() };
    let mut sums = if has_states(trace) {
        trace.fold(range, progress, start)?.sums
    } else {
        let mut outermost = Outermost(Mutex::new(start()));
        nesting::walk(trace, range, Nanos::MAX, progress, &mut outermost)?;
        outermost.0.into_inner().sums
    };
    for TrackInfo { track, facts, .. } in trace.tracks.threads_in(range) {
        let owner = if table == TableKind::Groups {
            Owner::Named(facts.group.or(facts.name))
        } else {
            owner_of(track)
        };
        sums.entry(owner).and_modify(|(_, states)| states.threads += 1);
    }
    Ok(sums.into_iter().map(|(owner, (stats, states))| row(trace, owner, stats, states)).collect())
}

pub(super) fn row(trace: &Trace, owner: Owner, stats: Stats, states: StateTimes) -> Row<'static> {
    // A thread's outermost span or its one long run is often unfinished, and its time is no less real.
    let (total, stats, thread) = (stats.time(), Cow::Owned(stats), trace.meta().vocabulary.thread);
    let row = match owner {
        Owner::Anyone => Row::new(format!("({} other {thread}s)", text::count(states.threads)).into(), stats),
        Owner::Named(name) if name.is_none() => Row::new("(no group)".into(), stats),
        Owner::Named(name) => Row::new(trace.symbols().text(name), stats),
        Owner::Track(track) => Row::of_thread(trace, track, stats),
    };
    Row { total, states, ..row }
}

/// Those that ran longest in the range or, in a trace without states, lived longest.
fn busiest(trace: &Trace, range: TimeRange, progress: &Progress) -> Result<FxHashSet<Track>> {
    let mut busiest = BinaryHeap::new();
    let mut offer = |time: Nanos, track: Track| {
        let rank = (Reverse(time), track);
        if busiest.len() < MAX_THREADS {
            busiest.push(rank);
        } else if let Some(mut last) = busiest.peek_mut().filter(|last| rank < **last) {
            *last = rank;
        }
    };
    if has_states(trace) {
        let usage = trace.totals(range, progress)?.usage;
        let times = usage.iter(Track::ALL).map(|info| (info.usage.running.total(), info.track));
        times.filter(|&(time, _)| time > 0).for_each(|(time, track)| offer(time, track));
    } else {
        let threads = trace.tracks.threads_in(range);
        threads.for_each(|info| offer(info.facts.lifetime.intersection(range).duration(), info.track));
    }
    Ok(busiest.into_iter().map(|(_, track)| track).collect())
}

struct Times<'a> {
    range: TimeRange,
    owners: Owners<'a>,
    sums: FxHashMap<Owner, (Stats, StateTimes)>,
}

impl Times<'_> {
    #[inline]
    fn of(&mut self, track: Track) -> &mut (Stats, StateTimes) {
        self.sums.entry(self.owners.of(track)).or_default()
    }
}

impl Fold for Times<'_> {
    fn add(&mut self, _: Part, spans: &[Span]) {
        let range = self.range;
        for span in spans {
            if span.kind == Kind::Running {
                self.of(span.track).0.add(span, range);
            } else if StateTimes::counts(span.kind) {
                self.of(span.track).1.add(span, range);
            }
        }
    }

    fn merge(&mut self, other: Self) {
        for (owner, (stats, states)) in other.sums {
            let ours = self.sums.entry(owner).or_default();
            ours.0.merge(&stats);
            ours.1.merge(&states);
        }
    }
}

struct Outermost<'a>(Mutex<Times<'a>>);

impl Visitor for Outermost<'_> {
    fn visit(&self, spans: &[Nested]) {
        let mut times = self.0.lock();
        let range = times.range;
        for nested in
            spans.iter().filter(|nested| nested.is_kept && nested.is_first && nested.parent == Parent::None)
        {
            times.of(nested.span.track).0.add(&nested.span, range);
        }
    }
}
