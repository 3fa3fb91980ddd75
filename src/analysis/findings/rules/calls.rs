//! A syscall, a network wait or an uninterruptible sleep far outside the usual for its stack or,
//! where the stack is rare, for its kind.

use crate::analysis::findings::case::{COMMON, Case, by_length, longest_begun, usual};
use crate::analysis::findings::episodes::Crowd;
use crate::analysis::findings::evidence::{Lead, Scene};
use crate::analysis::findings::finding::{Draft, FindingKind, NOTICEABLE, Severity, Standing};
use crate::analysis::words::{self, counted};
use crate::model::{Key, Kind, Nanos, Span, Stats, text::duration};

const KINDS: [Kind; 4] = [Kind::Syscall, Kind::KernelCall, Kind::WaitNetwork, Kind::WaitDisk];
/// How many times the usual length is far outside it.
const FAR: Nanos = 10;
/// Threads that spend this share of a normal life in one call are waiting there for input.
const RESTING: f64 = 0.3;

/// The length that a call is compared with.
#[derive(Clone, Copy)]
enum Usual {
    ForStack(Nanos),
    ForKind(Nanos),
    Unknown,
}

impl Usual {
    fn is_own(self) -> bool {
        matches!(self, Usual::ForStack(_))
    }
}

struct Suspicion {
    key: Key,
    /// The longest, first.
    known: Vec<Span>,
    usual: Usual,
    is_resting: bool,
}

pub fn leads<'a>(case: &'a Case) -> Vec<Lead<'a>> {
    let mut leads = Vec::new();
    for kind in KINDS {
        let all = case.trace.tally.sum(|other| other == kind);
        for (key, stats, normal) in case.keys(&[kind]) {
            if let Some(suspicion) = suspect(case, key, stats, normal, &all) {
                let longest = suspicion.known[0];
                let most = if kind == Kind::Syscall { Severity::High } else { Severity::Medium };
                let severity = Severity::of_delay(longest.duration()).min(most);
                leads.push(Lead::new(severity, longest.range(), move |scene| suspicion.examine(case, scene)));
            }
        }
    }
    leads
}

fn suspect(case: &Case, key: Key, stats: &Stats, normal: &Stats, all_of_kind: &Stats) -> Option<Suspicion> {
    stats.worst().first().filter(|worst| worst.duration() >= NOTICEABLE)?;
    let for_stack = usual(normal);
    // The median of the other stacks, if this one's calls are the slower.
    let others = all_of_kind.count().saturating_sub(normal.count());
    let for_kind =
        (others >= COMMON).then(|| all_of_kind.quantile(0.5 * others as f64 / all_of_kind.count() as f64));
    let may_be_stuck = for_stack.is_some() && matches!(key.kind, Kind::Syscall | Kind::WaitDisk);
    let known: Vec<Span> =
        longest_begun(stats).filter(|call| !call.is_unfinished() || may_be_stuck).copied().collect();
    let longest = *known.first().filter(|longest| longest.duration() >= NOTICEABLE)?;
    let is_far = |usual: &Nanos| longest.duration() >= usual.saturating_mul(FAR);
    let usual = match for_stack {
        Some(usual) if is_far(&usual) => Usual::ForStack(usual),
        // A syscall that is slow every time still counts, if it is made only in a part of the trace.
        Some(_) if key.kind != Kind::Syscall => return None,
        _ if for_kind.is_some_and(|usual| !is_far(&usual)) => return None,
        _ => for_kind.map_or(Usual::Unknown, Usual::ForKind),
    };
    let floor = if usual.is_own() { longest.duration() / 4 } else { Nanos::MAX };
    let is_resting = case.is_long_lived(longest.track)
        && case.share_of_life(longest.track, normal, floor) >= if usual.is_own() { RESTING } else { 0.85 };
    let frames = case.trace.symbols().frames(key.stack);
    let library = frames.iter().take_while(|frame| !frame.role.is_user_code());
    let is_listening = library
        .map(|frame| case.trace.symbols().text(frame.function))
        .any(|name| name.to_lowercase().contains("accept"));
    let has_caller = case.trace.user_frame(key.stack).is_some();
    let awaits_input = match key.kind {
        Kind::WaitNetwork => {
            let is_reader = case.is_in_main_loop(key.stack)
                && (is_resting || (!usual.is_own() && case.is_long_lived(longest.track)));
            // A long poll or a watch is asked again as soon as it is answered.
            let is_long_poll = !usual.is_own()
                && normal.count() + normal.unfinished() > 1
                && case.is_long_lived(longest.track)
                && case.share_of_life(longest.track, normal, floor) >= 0.5;
            has_caller && (is_reader || is_long_poll)
        }
        // A runtime's own threads wait in calls for signals and profiles.
        Kind::Syscall if !usual.is_own() => is_resting || !has_caller,
        Kind::Syscall => is_resting && case.is_in_main_loop(key.stack),
        _ => false,
    };
    (!is_listening && !awaits_input).then_some(Suspicion { key, known, usual, is_resting })
}

impl Suspicion {
    fn examine(&self, case: &Case, scene: &Scene) -> Option<Draft> {
        let least = if let Usual::ForStack(usual) = self.usual { usual * FAR / 2 } else { 0 };
        let floor = least.max(self.known[0].duration() / 8);
        let seen =
            scene.timelines.all().iter().filter(|call| Key::of(call) == self.key && !call.is_unfinished());
        let slow = seen.chain(&self.known).filter(|call| call.duration() >= floor);
        let callers = Callers::of(case, scene, self.key, floor);
        let crowd = Crowd::of(slow.filter(|call| callers.behind(call).is_some()).copied())?;
        let longest = crowd.longest();
        let is_throughout = crowd.recurrence.is_throughout(case);
        let is_ordinary = match self.key.kind {
            Kind::WaitNetwork => is_throughout,
            Kind::KernelCall if slept_through(scene, &longest) => true,
            _ => is_throughout && !self.usual.is_own(),
        };
        let caller = callers.behind(&longest).filter(|_| !is_ordinary)?;
        let (kind, noun) = match self.key.kind {
            Kind::WaitNetwork => (FindingKind::Network, "network wait"),
            Kind::WaitDisk => (FindingKind::Disk, "uninterruptible sleep"),
            _ => (FindingKind::Syscall, "syscall"),
        };
        let title = match (crowd.spans.len() as u64, duration(longest.duration())) {
            (1, time) => {
                format!(
                    "One {noun} {} {time}",
                    if longest.is_unfinished() { "had not ended after" } else { "took" }
                )
            }
            (calls, time) => format!("{} took up to {time}", counted(calls, noun)),
        };
        let usually = match self.usual {
            Usual::ForStack(usual) | Usual::ForKind(usual) => {
                format!(", against the usual {}", duration(usual))
            }
            Usual::Unknown => String::new(),
        };
        let lasted =
            longest.duration().max(crowd.range().duration().min(crowd.recurrence.worst.weight as Nanos) / 2);
        let mut draft = Draft::new(kind, Severity::of_delay(lasted), crowd.range(), title + &usually);
        draft.show(longest);
        let innermost = case.trace.symbols().frames(longest.stack).first().copied();
        let name = innermost.map_or_else(
            || words::reason(case.trace, &longest),
            |frame| case.trace.symbols().text(frame.function).to_string(),
        );
        let compared = match self.usual {
            Usual::ForStack(_) => " The usual is that of the same stack.",
            Usual::ForKind(_) => " The usual is that of other stacks.",
            Usual::Unknown => "",
        };
        draft.detail(format!("{} was in {name}.{compared}", case.who(longest.track)));
        case.accuse(&mut draft, caller.stack, caller.track);
        draft.finding.tracks.extend(crowd.tracks());
        crowd.recurrence.tell(&mut draft);
        let is_slowed = |span: &Span| {
            let usual = || case.trace.tally.get(Key::of(span)).and_then(usual);
            span.kind == Kind::Span
                && span.range().covers(caller.range())
                && !span.is_unfinished()
                && usual().is_some_and(|usual| span.duration() / (FAR / 2) >= usual)
        };
        let is_sure = self.usual.is_own()
            && !self.is_resting
            && self.key.kind == Kind::Syscall
            && !longest.is_unfinished()
            && draft.finding.culprit.is_some();
        if !is_sure && !scene.timelines.others(caller.track).iter().any(is_slowed) {
            draft.at_most(Severity::Medium);
        }
        if self.key.kind == Kind::WaitNetwork {
            draft.standing = Standing::Effect;
            tell_of_peer(case, scene, &caller, &mut draft);
        }
        if is_throughout {
            draft.make_background();
        }
        Some(draft)
    }
}

/// Tells a network wait that someone needed the answer to from an idle connection.
enum Callers {
    Themselves,
    /// The waits are a library's. These are the user's long waits on channels, by waker and end.
    Served(Vec<Span>),
}

impl Callers {
    fn of(case: &Case, scene: &Scene, key: Key, floor: Nanos) -> Self {
        if key.kind != Kind::WaitNetwork || case.trace.user_frame(key.stack).is_some() {
            return Self::Themselves;
        }
        let is_long = |wait: &&Span| wait.kind == Kind::WaitChannel && wait.duration() >= floor / 2;
        let long = scene.timelines.all().iter().filter(is_long);
        let mut served: Vec<Span> =
            long.filter(|wait| case.trace.user_frame(wait.stack).is_some()).copied().collect();
        served.sort_by_key(|wait| (wait.peer, wait.end));
        Self::Served(served)
    }

    /// The call itself, or else the wait of whom the library then woke.
    fn behind(&self, call: &Span) -> Option<Span> {
        let Self::Served(served) = self else { return Some(*call) };
        let next =
            served.get(served.partition_point(|wait| (wait.peer, wait.end) < (call.track, call.end)))?;
        let slack = call.duration() / 4;
        let is_served = next.peer == call.track
            && next.end - call.end <= slack
            && next.duration() >= call.duration() / 2
            && next.start >= call.start - slack;
        is_served.then_some(*next)
    }
}

/// A peer in the same process shows as a thread that is held up for just as long as its client waits.
pub fn tell_of_peer(case: &Case, scene: &Scene, wait: &Span, draft: &mut Draft) {
    let fits = |state: &&Span| {
        matches!(state.kind, Kind::WaitSleep | Kind::Syscall | Kind::WaitLock)
            && wait.range().covers(state.range())
            && state.duration() >= wait.duration() / 10 * 9
            && case.trace.user_frame(state.stack).is_some()
    };
    if let Some(state) = scene.timelines.all().iter().filter(fits).min_by_key(|state| by_length(state)) {
        draft.detail(format!("The peer may be {}.", case.account(state.track, Some(*state), state.stack)));
        draft.finding.tracks.push(state.track);
    }
}

/// Most long system calls are threads waiting for something to do: poll, futex, read.
fn slept_through(scene: &Scene, call: &Span) -> bool {
    let states = scene.timelines.states(call.track, call.range());
    let awake = states.iter().filter(|state| {
        matches!(state.kind, Kind::Running | Kind::WaitDisk) && !scene.outlasts_recording(state)
    });
    awake.map(|state| state.range().intersection(call.range()).duration()).sum::<Nanos>()
        < call.duration() / 2
}
