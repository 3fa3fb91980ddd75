//! Tasks, regions and spans far slower than others of their name.

use rustc_hash::FxHashMap;

use crate::analysis::findings::case::{COMMON, Case, by_length, usual};
use crate::analysis::findings::episodes::Crowd;
use crate::analysis::findings::evidence::{Lead, Scene};
use crate::analysis::findings::finding::{Draft, FindingKind, NOTICEABLE, SEVERE, Severity, Standing};
use crate::analysis::why::{Path, descent, thread_of};
use crate::analysis::words::{self, counted};
use crate::model::{Kind, Label, Nanos, Span, Stats, text::duration};

const KINDS: [Kind; 2] = [Kind::Span, Kind::Task];
/// How many times the median, and the third quartile: a name whose lengths vary widely has no normal.
const FAR: (Nanos, Nanos) = (20, 10);
/// It is high only among this many, and with several slow at once.
const WELL_KNOWN: u64 = 100;

const WAITING: [&str; 7] = ["wait", "park", "sleep", "poll", "idle", "accept", "socketread"];

struct Suspicion {
    /// The longest, first.
    known: Vec<Span>,
    usual: Nanos,
    count: u64,
}

pub fn leads<'a>(case: &'a Case) -> Vec<Lead<'a>> {
    // Counting first spares a sum for each of a million names that are too rare to have a normal.
    let mut counts = FxHashMap::<(Kind, Label), u64>::default();
    let slow =
        || case.tally.iter().filter(|(key, stats)| KINDS.contains(&key.kind) && stats.max() >= NOTICEABLE);
    counts.extend(slow().map(|(key, _)| ((key.kind, key.label), 0)));
    for (key, stats) in case.trace.tally.iter() {
        if let Some(count) = counts.get_mut(&(key.kind, key.label)) {
            *count += stats.count();
        }
    }
    let mut names = FxHashMap::<(Kind, Label), (Vec<Span>, Stats)>::default();
    for (key, stats) in slow().filter(|(key, _)| counts[&(key.kind, key.label)] >= COMMON) {
        let (known, _) = names.entry((key.kind, key.label)).or_default();
        known.extend(stats.worst().iter().filter(|span| !span.is_unfinished()));
    }
    for (key, stats) in case.trace.tally.iter() {
        if let Some((_, normal)) = names.get_mut(&(key.kind, key.label)) {
            normal.merge(stats);
        }
    }
    let lead = |(mut known, normal): (Vec<Span>, Stats)| {
        known.sort_by_key(by_length);
        let (longest, usual) = (*known.first()?, usual(&normal)?);
        let least = usual.saturating_mul(FAR.0).max(normal.quantile(0.75).saturating_mul(FAR.1));
        let suspicion = Suspicion { known, usual, count: normal.count() };
        let severity = Severity::of_delay(longest.duration()).min(Severity::Medium);
        (longest.duration() >= least.max(NOTICEABLE))
            .then(|| Lead::new(severity, longest.range(), move |scene| suspicion.examine(case, scene)))
    };
    // Nested spans often have the same ends, and then the order of their leads decides.
    let mut names: Vec<_> = names.into_iter().collect();
    names.sort_by_cached_key(|((kind, label), _)| (*kind, case.trace.symbols().text(*label)));
    names.into_iter().filter_map(|(_, name)| lead(name)).collect()
}

impl Suspicion {
    fn examine(&self, case: &Case, scene: &Scene) -> Option<Draft> {
        let first = self.known[0];
        let floor = (self.usual * FAR.0 / 2).max(first.duration() / 4).max(NOTICEABLE);
        let seen =
            scene.timelines.all().iter().filter(|span| (span.kind, span.label) == (first.kind, first.label));
        let crowd = Crowd::of(
            seen.chain(&self.known).filter(|span| span.duration() >= floor && !span.is_unfinished()).copied(),
        )?;
        let slowest = crowd.longest();
        let (noun, name) = (words::noun(case.trace, slowest.kind), words::reason(case.trace, &slowest));
        let (time, usual) = (duration(slowest.duration()), duration(self.usual));
        let title = match crowd.spans.len() as u64 {
            1 => format!("One {name} {noun} took {time}, against the usual {usual}"),
            slow => format!(
                "{} took up to {time}, against the usual {usual}",
                counted(slow, &format!("{name} {noun}"))
            ),
        };
        let mut draft =
            Draft::new(FindingKind::Slow, Severity::of_delay(slowest.duration()), crowd.range(), title);
        draft.standing = Standing::Effect;
        draft.show(slowest);
        let mut threads: Vec<_> = crowd.spans.iter().map(thread_of).collect();
        threads.sort_unstable();
        threads.dedup();
        if threads.len() < 3 || self.count < WELL_KNOWN || slowest.duration() < 2 * SEVERE {
            draft.at_most(Severity::Medium);
        }
        let thread = thread_of(&slowest);
        if case.trace.tracks.facts(thread).has_states() {
            let mut path = Path::new(case.trace, scene.timelines);
            path.walk(thread, slowest.range());
            if let Some(blame) =
                path.blame().filter(|blame| blame.step.state.is_some() || !blame.chain.is_empty())
            {
                case.accuse_root(&mut draft, &blame);
                if blame.step.state.is_some_and(|state| {
                    matches!(state.kind, Kind::WaitSleep | Kind::Syscall | Kind::WaitDisk)
                }) {
                    draft.standing = Standing::Cause;
                }
            }
        } else {
            draft.at_most(Severity::Medium);
            let descent = descent(&slowest, scene.timelines.others(slowest.track));
            accuse_innermost(case, slowest, &descent, &mut draft);
            if is_named_as_waiting(case, &slowest) {
                return None;
            }
            if descent.iter().any(|span| is_named_as_waiting(case, span)) {
                draft.at_most(Severity::Low);
            }
        }
        crowd.recurrence.tell(&mut draft);
        if crowd.recurrence.is_throughout(case) {
            draft.make_background();
            draft.at_most(Severity::Low);
        }
        Some(draft)
    }
}

/// Where there are no states, the cause is the deepest span that still has most of the time.
fn accuse_innermost(case: &Case, slowest: Span, descent: &[Span], draft: &mut Draft) {
    [slowest].iter().chain(descent).for_each(|span| case.accuse_function(draft, span.label));
    if let Some(innermost) = descent.last().filter(|innermost| innermost.label != slowest.label) {
        let name = words::reason(case.trace, innermost);
        draft.detail(format!("{} of it went to {name}.", duration(innermost.duration())));
    }
}

/// Without states, only its name tells a parked thread from a slow one.
fn is_named_as_waiting(case: &Case, span: &Span) -> bool {
    let name = case.trace.symbols().text(span.label).to_lowercase();
    let last_part = name.rsplit(['.', ':']).next().unwrap_or_default();
    WAITING.iter().any(|word| last_part.contains(word))
}
