//! A syscall, a network wait or an uninterruptible sleep far outside the usual for its stack or,
//! where the stack is rare, for its kind.

use crate::analysis::findings::case::{COMMON, Case, longest_begun, usual};
use crate::analysis::findings::episodes::Crowd;
use crate::analysis::findings::evidence::{Lead, Scene};
use crate::analysis::findings::finding::{Draft, NOTICEABLE, Severity, Standing};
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
    stats.worst.first().filter(|worst| worst.duration() >= NOTICEABLE)?;
    let for_stack = usual(normal);
    // The median of the other stacks, if this one's calls are the slower.
    let others = all_of_kind.count.saturating_sub(normal.count);
    let for_kind =
        (others >= COMMON).then(|| all_of_kind.quantile(0.5 * others as f64 / all_of_kind.count as f64));
    let may_be_stuck = for_stack.is_some() && matches!(key.kind, Kind::Syscall | Kind::WaitDisk);
    let known: Vec<Span> =
        longest_begun(stats).filter(|call| !call.is_cut() || may_be_stuck).copied().collect();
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
    let library = frames.iter().take_while(|frame| !case.trace.reader().is_user_code(frame));
    let is_listening = library
        .map(|frame| case.trace.symbols().text(frame.function))
        .any(|name| name.to_lowercase().contains("accept"));
    let has_caller = case.trace.user_frame(key.stack).is_some();
    let awaits_input = match key.kind {
        Kind::WaitNetwork => {
            has_caller
                && case.is_in_main_loop(key.stack)
                && (is_resting || (!usual.is_own() && case.is_long_lived(longest.track)))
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
        let seen = scene.timelines.all().iter().filter(|call| Key::of(call) == self.key && !call.is_cut());
        let crowd = Crowd::of(seen.chain(&self.known).filter(|call| call.duration() >= floor).copied())?;
        let longest = crowd.longest();
        let is_throughout = crowd.recurrence.is_throughout(case);
        let caller = match self.key.kind {
            Kind::WaitNetwork if is_throughout => return None,
            Kind::WaitNetwork => crowd.spans.iter().take(8).find_map(|wait| caller(case, scene, wait))?,
            Kind::KernelCall if slept_through(scene, &longest) => return None,
            _ if is_throughout && !self.usual.is_own() => return None,
            _ => longest,
        };
        let (kind, noun) = match self.key.kind {
            Kind::WaitNetwork => ("network", "network wait"),
            Kind::WaitDisk => ("disk", "uninterruptible sleep"),
            _ => ("syscall", "syscall"),
        };
        let title = match (crowd.spans.len() as u64, duration(longest.duration())) {
            (1, time) => {
                format!("One {noun} {} {time}", if longest.is_cut() { "had not ended after" } else { "took" })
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
        let is_at_work =
            |span: &Span| span.kind == Kind::Span && span.range().covers(caller.range()) && !span.is_cut();
        let is_sure = self.usual.is_own()
            && !self.is_resting
            && self.key.kind == Kind::Syscall
            && !longest.is_cut()
            && draft.finding.culprit.is_some();
        if !is_sure && !scene.timelines.others(caller.track).iter().any(is_at_work) {
            draft.at_most(Severity::Medium);
        }
        if self.key.kind == Kind::WaitNetwork {
            draft.standing = Standing::Effect;
        }
        if is_throughout {
            draft.make_background();
        }
        Some(draft)
    }
}

/// The wait itself if it is in the user's code, or else that of whom the library then woke. With
/// neither it is an idle connection.
fn caller(case: &Case, scene: &Scene, wait: &Span) -> Option<Span> {
    let is_served = |other: &&Span| {
        other.kind == Kind::WaitChannel
            && other.peer == wait.track
            && (0..=wait.duration() / 4).contains(&(other.end - wait.end))
            && other.duration() >= wait.duration() / 2
            && other.start >= wait.start - wait.duration() / 4
    };
    let candidates = [wait].into_iter().chain(scene.timelines.all().iter().filter(is_served));
    candidates.copied().find(|span| case.trace.user_frame(span.stack).is_some())
}

/// Most long system calls are threads waiting for something to do: poll, futex, read.
fn slept_through(scene: &Scene, call: &Span) -> bool {
    let states = scene.timelines.states(call.track, call.range());
    let awake = states.iter().filter(|state| matches!(state.kind, Kind::Running | Kind::WaitDisk));
    awake.map(|state| state.range().intersection(call.range()).duration()).sum::<Nanos>()
        < call.duration() / 2
}
