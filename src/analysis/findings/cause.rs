//! What some slow waits or spans were really waiting for, by the critical path behind them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::context::{COMMON, Context, total, usual};
use super::culprit::{Culprit, within};
use super::draft::Draft;
use super::evidence::Window;
use crate::analysis::requests::{Place, Wait};
use crate::analysis::why::{CriticalPath, Step};
use crate::analysis::words;
use crate::model::text::duration;
use crate::model::{Kind, Nanos, Span, TimeRange, Track};

/// An idle wait on the path that is this many times its usual length is a delay, not a rest.
const UNUSUAL: Nanos = 10;

/// Where most of the time on a critical path went.
pub enum Cause {
    /// To some thread's work.
    Work(Work),
    /// To waiting for a processor or for the collector.
    Starved,
    /// To waiting for input from outside the process.
    Input,
    /// To a timer, or to threads that had nothing to do.
    Rest,
}

/// The work that held others up.
pub struct Work {
    pub culprit: Option<Culprit>,
    /// The longest step in the culprit, of the kind that it spent most time in.
    pub step: Step,
    /// How many threads took turns in the culprit.
    pub threads: usize,
    /// The wait of a mutex's holder, if it was itself waiting for that work.
    holder: Option<Span>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Work,
    Starved,
    Input,
    Rest,
}

impl Cause {
    /// Follows each thread over its range, and adds the paths up. `is_held` says that the threads wait
    /// for something that the others hold, so that whatever those do meanwhile counts.
    pub fn of(context: &Context, window: &Window, walks: &[(Track, TimeRange)], is_held: bool) -> Self {
        let is_between_jobs = |state: &Span| {
            let is_usual_idle = |place: &Place| {
                place.wait == Wait::Idle
                    && place.stats.count() >= COMMON
                    && (state.kind == Kind::WaitNetwork || !is_unusual(place, state))
            };
            context.places.get(state).is_some_and(is_usual_idle)
        };
        let mut path = CriticalPath::new(context.trace, &window.timelines).with_idle_states(&is_between_jobs);
        walks.iter().for_each(|&(track, range)| path.walk(track, range));
        let steps: Vec<(Use, Step)> =
            path.steps().iter().map(|step| (use_of(context, step, is_held), *step)).collect();
        let of_use =
            |wanted: Use| steps.iter().filter(move |(used, _)| *used == wanted).map(|(_, step)| *step);
        let time = |wanted: Use| total(of_use(wanted).map(|step| step.time));
        match [Use::Rest, Use::Input, Use::Starved, Use::Work].into_iter().max_by_key(|&used| time(used)) {
            Some(Use::Starved) => Cause::Starved,
            Some(Use::Input) => Cause::Input,
            Some(Use::Work) => Work::of(context, of_use(Use::Work).collect()).map_or(Cause::Rest, |work| {
                Cause::Work(Work { holder: holder(&path, &work).filter(|_| is_held), ..work })
            }),
            _ => Cause::Rest,
        }
    }
}

/// The first wait on the way to `work` that is for something else than the wait that it explains.
fn holder(path: &CriticalPath, work: &Work) -> Option<Span> {
    let chain = path.heaviest_chain().filter(|chain| chain.last_step.track == work.step.track)?.waits;
    chain.iter().find(|wait| (wait.kind, wait.label) != (chain[0].kind, chain[0].label)).copied()
}

fn use_of(context: &Context, step: &Step, is_held: bool) -> Use {
    let Some(state) = step.state else { return Use::Work };
    if matches!(state.kind, Kind::Runnable | Kind::WaitGc) {
        return Use::Starved;
    }
    let Some(place) = context.places.get(&state).filter(|place| !place.wait.is_in_work()) else {
        return Use::Work;
    };
    let is_users = context.trace.user_frame(state.stack).is_some();
    let is_unusual = is_unusual(place, &state);
    match state.kind {
        // A library's own thread reads on behalf of the holder.
        _ if is_held && (!is_users || is_unusual) => Use::Work,
        Kind::WaitNetwork if is_users && place.stats.count() < COMMON && !state.is_unfinished() => Use::Work,
        Kind::WaitNetwork => Use::Input,
        Kind::WaitSleep | Kind::WaitOther if is_users && is_unusual && !state.is_unfinished() => Use::Work,
        _ => Use::Rest,
    }
}

fn is_unusual(place: &Place, state: &Span) -> bool {
    usual(&place.stats).is_none_or(|usual| state.duration() / UNUSUAL > usual)
}

impl Work {
    fn of(context: &Context, mut steps: Vec<Step>) -> Option<Self> {
        let trace = context.trace;
        let code = Culprit::shared_by(trace, steps.iter().map(|step| (step.stack, step.time)));
        match code {
            Some(Culprit::Code { function, .. }) => steps.retain(|step| {
                trace.symbols().frames(step.stack).iter().any(|frame| frame.function == function)
            }),
            _ => keep_heaviest(&mut steps, |step| step.track),
        }
        keep_heaviest(&mut steps, |step| step.state.map(|state| state.kind));
        let step = *steps.iter().max_by_key(|step| (step.time, step.track))?;
        let others = steps.iter().filter(|other| other.time >= step.time / 4);
        let threads = others.map(|step| step.track).collect::<FxHashSet<_>>().len();
        let culprit =
            code.map(|code| code.seen_in(trace, step.stack)).or_else(|| Culprit::thread(trace, step.track));
        Some(Self { culprit, step, threads, holder: None })
    }

    /// Names the culprit in a draft, and says what it was doing. `lead_in` begins the sentence.
    pub fn apply(&self, context: &Context, lead_in: &str, draft: &mut Draft) {
        let Step { track, state, stack, .. } = self.step;
        let place = match self.culprit {
            Some(code @ Culprit::Code { .. }) => code.place_of(context.trace, state.as_ref()),
            _ => within(context.trace, stack),
        };
        let who = match self.threads {
            ..=2 => format!("{}, which", context.who(track)),
            many => format!("{} in turn, such as {}, which", context.threads(many), context.who(track)),
        };
        if let Some(wait) = self.holder {
            let (holder, place) = (context.who(wait.track), within(context.trace, wait.stack));
            draft.detail(format!("{lead_in} {holder}, which {}{place}.", did(context, Some(wait))));
            draft.tracks.push(wait.track);
        }
        let lead_in = if self.holder.is_some() { "That in turn was held up by" } else { lead_in };
        draft.detail(format!("{lead_in} {who} {}{place}.", did(context, state)));
        draft.details.extend(self.culprit.and_then(|culprit| culprit.callers(context.trace)));
        draft.culprit = self.culprit;
        draft.tracks.push(track);
    }
}

/// `slept for 300 ms`, `was running`.
pub fn did(context: &Context, state: Option<Span>) -> String {
    match state {
        Some(state) if state.kind == Kind::Running => "was running".into(),
        Some(state) => format!("{} for {}", words::did(context.trace, &state), duration(state.duration())),
        None => "was busy".into(),
    }
}

/// Keeps the steps of the class that has the most time.
fn keep_heaviest<C: Copy + Ord + std::hash::Hash>(steps: &mut Vec<Step>, class: impl Fn(&Step) -> C) {
    let mut times = FxHashMap::<C, Nanos>::default();
    for step in steps.iter() {
        let time = times.entry(class(step)).or_default();
        *time = time.saturating_add(step.time);
    }
    let heaviest = times.into_iter().max_by_key(|&(class, time)| (time, class)).map(|(class, _)| class);
    steps.retain(|step| Some(class(step)) == heaviest);
}
