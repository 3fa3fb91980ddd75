//! The tables whose rows are threads and groups of them.

use std::borrow::Cow;
use std::cmp::Reverse;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::kind::{TableKind, has_states};
use super::row::{Row, StateTimes};
use crate::analysis::nesting::{self, Nested, Parent, Visitor};
use crate::analysis::sums::{Owner, Owners};
use crate::engine::{Fold, Part, Trace};
use crate::model::{Kind, Nanos, Progress, Result, Span, Stats, TimeRange, Track, TrackClass, text};

/// Each row holds a histogram, so beyond this many threads the rest share one.
const MAX_THREADS: usize = 5000;

pub(super) fn rows(
    trace: &Trace,
    table: TableKind,
    range: TimeRange,
    progress: &Progress,
) -> Result<Vec<Row<'static>>> {
    let alive = || {
        let threads = trace.tracks.of_class(TrackClass::Thread).iter();
        threads.filter(|(_, facts)| facts.lifetime.touches(range)).map(|(track, _)| *track)
    };
    let listed = match table {
        TableKind::Threads if alive().count() > MAX_THREADS => {
            Some(busiest(trace, alive(), range, progress)?)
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
    for track in alive() {
        sums.entry(owner_of(track)).and_modify(|(_, states)| states.threads += 1);
    }
    let thread = trace.meta().vocabulary.thread;
    let row = |(owner, (stats, states)): (Owner, (Stats, StateTimes))| {
        // A thread's outermost span or its one long run is often unfinished, and its time is no less real.
        let (total, stats) = (stats.time(), Cow::Owned(stats));
        let row = match owner {
            Owner::Anyone => {
                Row::new(format!("({} other {thread}s)", text::count(states.threads)).into(), stats)
            }
            Owner::Named(name) if name.is_none() => Row::new("(no group)".into(), stats),
            Owner::Named(name) => Row::new(trace.symbols().text(name), stats),
            Owner::Track(track) => Row::of_thread(trace, track, stats),
        };
        Row { total, states, ..row }
    };
    Ok(sums.into_iter().map(row).collect())
}

/// Those that ran longest in the range or, in a trace without states, lived longest.
fn busiest(
    trace: &Trace,
    threads: impl Iterator<Item = Track>,
    range: TimeRange,
    progress: &Progress,
) -> Result<FxHashSet<Track>> {
    let mut ranked: Vec<(Reverse<Nanos>, Track)> = if has_states(trace) {
        let tally = trace.totals(range, progress)?.tally;
        tally.running().map(|(track, run)| (Reverse(run.total()), track)).collect()
    } else {
        let life = |track| trace.tracks.facts(track).lifetime.intersection(range).duration();
        threads.map(|track| (Reverse(life(track)), track)).collect()
    };
    ranked.sort_unstable();
    Ok(ranked.into_iter().take(MAX_THREADS).map(|(_, track)| track).collect())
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
