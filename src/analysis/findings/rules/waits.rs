//! Threads that wait on a lock or a channel, and who held them up.
//!
//! The hard part is to tell those who are kept from their work from those who wait for some.

use crate::analysis::findings::case::{Case, by_length, longest_begun, usual};
use crate::analysis::findings::episodes::Crowd;
use crate::analysis::findings::evidence::{Lead, Scene, is_small};
use crate::analysis::findings::finding::{
    COSTLY, Draft, FindingKind, NOTICEABLE, SEVERE, Severity, Standing,
};
use crate::analysis::why::{Blame, Path, has_waker};
use crate::analysis::words;
use crate::model::{Flags, Key, Kind, Nanos, Span, Stats, TimeRange, text::duration};

/// How many times the usual length makes a wait an outlier.
const FAR: Nanos = 10;
/// Threads that spend this share of a normal life at one place are at rest there.
const RESTING: f64 = 0.3;
/// How many waiters' paths vote on the culprit.
const WITNESSES: usize = 12;

/// What the waiters want.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Want {
    Mutex,
    /// Room in a queue, or a token that they pass among themselves.
    Room,
    /// The end of work that they handed out.
    Parts,
    /// A reply, or merely more work.
    Unknown,
}

/// The slow waits at one place, or at several that stalled together on a mutex.
struct Suspicion {
    keys: Vec<Key>,
    want: Want,
    /// The longest, first.
    known: Vec<Span>,
    /// Shorter waits are no part of it.
    floor: Nanos,
    /// The usual length, if these are far above it.
    far_above: Option<Nanos>,
    /// Whether the waiters are there for much of a normal life too.
    is_habit: bool,
}

pub fn leads<'a>(case: &'a Case) -> Vec<Lead<'a>> {
    let keys = case.keys(&[Kind::WaitLock, Kind::WaitChannel]);
    let mut each: Vec<Suspicion> =
        keys.flat_map(|(key, stats, normal)| suspect(case, key, stats, normal)).collect();
    each.sort_by_key(|suspicion| (by_length(&suspicion.known[0]), suspicion.floor));
    let mut suspicions = Vec::<Suspicion>::new();
    for next in each {
        match suspicions.iter_mut().take(64).find(|first| first.stalled_with(&next)) {
            Some(first) => {
                first.keys.extend(next.keys);
                first.known.extend(next.known);
            }
            None => suspicions.push(next),
        }
    }
    let lead = |suspicion: Suspicion| {
        let longest = suspicion.known[0];
        let most = if matches!(suspicion.want, Want::Mutex | Want::Room) {
            Severity::High
        } else {
            Severity::Medium
        };
        let severity = Severity::of_delay(longest.duration()).min(most);
        Lead::new(severity, longest.range(), move |scene| suspicion.examine(case, scene))
    };
    suspicions.into_iter().map(lead).collect()
}

fn suspect(case: &Case, key: Key, stats: &Stats, normal: &Stats) -> Vec<Suspicion> {
    let is_much = stats.time() >= (2 * SEVERE).max(case.range.duration() / 4);
    if !is_much && stats.worst().first().is_none_or(|worst| worst.duration() < NOTICEABLE) {
        return Vec::new();
    }
    let want = want(case, key, stats);
    let known: Vec<Span> = longest_begun(stats).filter(|wait| counts(wait, want)).copied().collect();
    let Some(&longest) = known.first() else { return Vec::new() };
    let at_rest = |floor, share| {
        want == Want::Unknown
            && case.is_long_lived(longest.track)
            && case.share_of_life(longest.track, normal, floor) >= share
    };
    let suspicion = |floor, far_above, is_habit| Suspicion {
        keys: vec![key],
        want,
        known: known.clone(),
        floor,
        far_above,
        is_habit,
    };
    let mut found = Vec::new();
    let far_above =
        usual(normal).filter(|usual| longest.duration() >= NOTICEABLE.max(usual.saturating_mul(FAR)));
    if let Some(usual) = far_above {
        let floor = (usual * FAR / 2).max(longest.duration() / 16);
        let is_habit = at_rest(floor, RESTING);
        if !is_habit || !case.is_in_main_loop(key.stack) {
            found.push(suspicion(floor, far_above, is_habit));
        }
    }
    // Where all waits are long, they are the trouble if they are confined to a part of the trace.
    let spread = known.iter().fold(TimeRange::EMPTY, |union, wait| union.union(wait.range()));
    let may_be_confined = is_small(case) || spread.duration() < case.range.duration() / 2;
    let is_suspect = match want {
        Want::Mutex => far_above.is_none() || is_much,
        Want::Room => (far_above.is_none() || is_much) && may_be_confined,
        Want::Parts => false,
        Want::Unknown => {
            far_above.is_none() && known.len() > 1 && may_be_confined && !at_rest(Nanos::MAX, 2.0 * RESTING)
        }
    };
    if is_suspect {
        let floor = usual(normal).map_or(Nanos::MAX, |usual| usual / 2).min(longest.duration() / 16);
        found.push(suspicion(floor, None, false));
    }
    found
}

fn want(case: &Case, key: Key, stats: &Stats) -> Want {
    let reason = case.waited_on(key);
    let is_among_equals = |wait: &Span| has_waker(wait) && case.group(wait.peer) == case.group(wait.track);
    if reason.contains("mutex") {
        Want::Mutex
    } else if reason.contains("waitgroup") {
        Want::Parts
    } else if reason.contains("send")
        || (key.kind == Kind::WaitChannel && stats.worst().iter().any(is_among_equals))
    {
        Want::Room
    } else {
        Want::Unknown
    }
}

/// A wait that a timer ended was chosen, and one that never ends is at rest unless it is for a mutex.
fn counts(wait: &Span, want: Want) -> bool {
    !wait.flags.contains(Flags::MISSING_START) && (want == Want::Mutex || has_waker(wait))
}

impl Suspicion {
    fn stalled_with(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.known[0], other.known[0]);
        (self.want, other.want) == (Want::Mutex, Want::Mutex)
            && !self.keys.contains(&other.keys[0])
            && theirs.duration() >= self.floor
            && (ours.end - theirs.end).abs() <= ours.duration() / 8
    }

    fn examine(&self, case: &Case, scene: &Scene) -> Option<Draft> {
        let seen = self.waits(scene);
        let slow =
            seen.chain(&self.known).filter(|wait| wait.duration() >= self.floor && counts(wait, self.want));
        let crowd = Crowd::of(slow.copied())?;
        let (longest, waiters) = (crowd.longest(), crowd.tracks());
        let is_throughout = crowd.recurrence.is_throughout(case) || self.goes_on_outside(case, scene, &crowd);
        let is_stall = self.far_above.is_some() || self.want == Want::Mutex;
        let is_rhythm = is_throughout || (self.is_habit && crowd.recurrence.repeats());
        if is_rhythm && self.want != Want::Mutex {
            return None;
        }
        let path = witnesses(case, scene, &crowd);
        let blame = path.blame().filter(|blame| !blame.chain.is_empty());
        let is_starved = path.share(&[Kind::Runnable, Kind::WaitGc]) > 0.5;
        let is_pacing = blame.as_ref().is_none_or(|blame| is_pacing(case, &crowd, blame));
        // One sender that finds its queue full is news only if the receiver did something unusual.
        let is_alone = !is_stall && waiters.len() < 2;
        let is_ordinary = match self.want {
            Want::Mutex => false,
            Want::Room => is_starved || (is_alone && (is_pacing || crowd.recurrence.repeats())),
            Want::Parts => is_starved,
            Want::Unknown => is_starved || is_pacing || is_alone,
        };
        if is_ordinary {
            return None;
        }

        let kind = if longest.kind == Kind::WaitLock { FindingKind::Lock } else { FindingKind::Channel };
        let mut draft = Draft::new(
            kind,
            self.severity(case, &crowd, blame.as_ref())?,
            crowd.range(),
            title(case, scene, &crowd),
        );
        draft.show(longest);
        let usually = self.far_above.map(|usual| format!("; the usual wait there is {}", duration(usual)));
        let (who, within) = (case.who(longest.track), case.within(longest.stack));
        draft.detail(format!("{who} waited longest{within}{}.", usually.unwrap_or_default()));
        match &blame {
            Some(blame) => case.accuse_root(&mut draft, blame),
            None if longest.is_unfinished() => accuse_last_to_stop(case, scene, &crowd, &mut draft),
            None => {}
        }
        let root = blame.as_ref().and_then(|blame| blame.step.state);
        let on_network = root.filter(|state| state.kind == Kind::WaitNetwork);
        if let Some(wait) = on_network {
            let served = Span { start: wait.start.max(longest.start), ..wait };
            super::calls::tell_of_peer(case, scene, &served, &mut draft);
        }
        draft.finding.tracks.extend(waiters);
        crowd.recurrence.tell(&mut draft);
        // The reason lies beyond a path that ends in the waiter's own call, or in a network wait: busy
        // processors lengthen those too, by polling late.
        let leads_beyond = |blame: Blame| blame.step.stack == longest.stack || on_network.is_some();
        if is_starved || self.is_habit || (self.want != Want::Mutex && blame.is_none_or(leads_beyond)) {
            draft.standing = Standing::Effect;
        }
        if is_starved {
            draft.at_most(Severity::Medium);
        }
        if is_throughout {
            draft.make_background();
        }
        Some(draft)
    }

    /// Whether there is nearly as much waiting in the rest of the trace, so that the crowd's ends are chance.
    fn goes_on_outside(&self, case: &Case, scene: &Scene, crowd: &Crowd) -> bool {
        if self.far_above.is_some() || self.want != Want::Mutex || !scene.is_whole {
            return false;
        }
        let range = crowd.recurrence.range.intersection(case.range);
        let time = |range: TimeRange| {
            self.waits(scene).map(|wait| wait.range().intersection(range).duration() as f64).sum::<f64>()
        };
        let (inside, rest) = (time(range), (case.range.duration() - range.duration()) as f64);
        rest > 0.0 && (time(case.range) - inside) / rest >= inside / range.duration() as f64 / 4.0
    }

    fn waits<'a>(&self, scene: &Scene<'a>) -> impl Iterator<Item = &'a Span> {
        scene.timelines.all().iter().filter(|span| span.kind.is_wait() && self.keys.contains(&Key::of(span)))
    }

    fn severity(&self, case: &Case, crowd: &Crowd, blame: Option<&Blame>) -> Option<Severity> {
        let (longest, lasted) = (crowd.longest(), crowd.range().duration());
        let queued = |least, depth| lasted >= least && crowd.depth() >= depth;
        let is_one_holder = blame.is_some_and(|blame| blame.step.time >= longest.duration() / 2);
        let is_computing =
            blame.and_then(|blame| blame.step.state).is_none_or(|state| state.kind == Kind::Running);
        let is_sure = match self.want {
            Want::Mutex => true,
            // Many short computations in turn are what a limit on parallel work is for.
            Want::Room => is_one_holder || (self.far_above.is_some() && !is_computing),
            Want::Parts => false,
            Want::Unknown => {
                self.far_above.is_some()
                    && !self.is_habit
                    && longest.kind == Kind::WaitChannel
                    && !case.is_in_main_loop(longest.stack)
            }
        };
        if is_sure && crowd.tracks().len() >= 3 && (longest.duration() >= SEVERE || queued(2 * SEVERE, 2.0)) {
            Some(Severity::High)
        } else if longest.duration() >= COSTLY
            || queued(2 * SEVERE, 1.0)
            || (crowd.recurrence.repeats() && queued(NOTICEABLE, 2.0) && is_sure)
        {
            Some(Severity::Medium)
        } else {
            (longest.duration() >= NOTICEABLE && is_sure).then_some(Severity::Low)
        }
    }
}

/// The paths behind the first of the long waits to end: the later ones may have been overtaken.
fn witnesses<'a>(case: &Case<'a>, scene: &Scene<'a>, crowd: &Crowd) -> Path<'a> {
    let long = crowd.spans.iter().take_while(|wait| wait.duration() >= crowd.longest().duration() / 2);
    let mut long: Vec<&Span> = long.collect();
    long.sort_by_key(|wait| wait.end);
    let mut path = Path::new(case.trace, scene.timelines);
    long.iter().take(WITNESSES).for_each(|wait| path.walk(wait.track, wait.range()));
    path
}

/// Whether the waiter merely had nothing to do, because whoever feeds it rested as it usually does.
fn is_pacing(case: &Case, crowd: &Crowd, blame: &Blame) -> bool {
    let Some(state) = blame.step.state.filter(|state| state.kind.is_wait()) else {
        return blame.step.state.is_none() && blame.step.stack.is_none();
    };
    let lasted = crowd.recurrence.range.padded(state.duration());
    let is_usual = case.trace.tally.get(Key::of(&state)).is_some_and(|stats| {
        usual(stats).is_some_and(|usual| state.duration() < usual.saturating_mul(FAR))
            && stats.worst().iter().any(|other| !other.range().overlaps(lasted))
    });
    let awaits_input = state.kind != Kind::WaitSleep && case.is_in_main_loop(state.stack);
    is_usual || state.is_unfinished() || (awaits_input && case.is_in_main_loop(crowd.longest().stack))
}

fn title(case: &Case, scene: &Scene, crowd: &Crowd) -> String {
    let (longest, waiters) = (crowd.longest(), crowd.tracks().len());
    let (reason, time) = (words::reason(case.trace, &longest), duration(longest.duration()));
    let seen_all = scene.is_whole || scene.window.is_some_and(|window| window.covers(longest.range()));
    let who = if seen_all { case.threads(waiters) } else { format!("At least {}", case.threads(waiters)) };
    if longest.is_unfinished() {
        format!("{who} got stuck on {reason} for the last {time}")
    } else if waiters == 1 && crowd.spans.len() == 1 {
        format!("{who} waited {time} on {reason}")
    } else if crowd.range().duration() > 2 * longest.duration() {
        format!("{who} queued on {reason} for {}, up to {time} each", duration(crowd.range().duration()))
    } else {
        format!("{who} waited up to {time} on {reason}")
    }
}

/// A holder that never lets go wakes nobody. It is likely whoever last stopped for good, somewhere
/// else, before the first waiter came. Failing that, there is only the place where they are stuck.
fn accuse_last_to_stop(case: &Case, scene: &Scene, crowd: &Crowd, draft: &mut Draft) {
    let first = crowd.longest();
    let is_suspect = |state: &&Span| {
        (state.kind.is_wait() || state.kind == Kind::Syscall)
            && state.flags & Flags::UNFINISHED == Flags::MISSING_END
            && state.stack != first.stack
            && (state.start - first.start).abs() <= first.duration() / 4
            && case
                .trace
                .tally
                .get(Key::of(state))
                .is_some_and(|stats| stats.count() + stats.unfinished() == 1)
            && case.trace.user_frame(state.stack).is_some()
    };
    let suspects = scene.timelines.all().iter().filter(is_suspect);
    if let Some(holder) =
        suspects.min_by_key(|state| (state.start > first.start, (state.start - first.start).abs()))
    {
        let (who, did) = (case.who(holder.track), words::did(case.trace, holder));
        draft.detail(format!(
            "The holder may be {who}, which {did}{} from then on.",
            case.within(holder.stack)
        ));
        case.accuse(draft, holder.stack, holder.track);
    } else {
        draft.detail("The trace does not show who has the lock.".into());
        case.accuse(draft, first.stack, first.track);
    }
}
