//! Signs that a process wanted to run while its trace was silent.

use crate::analysis::findings::context::Context;
use crate::analysis::findings::draft::{MILLISECOND, NOTICEABLE};
use crate::analysis::findings::evidence::Window;
use crate::analysis::findings::levels::Levels;
use crate::analysis::requests::{is_runtime_only, is_tracers};
use crate::model::text::duration;
use crate::model::{Flags, Kind, Nanos, Span, TimeRange};

/// A timer is regular if it went off this often, and its middle lengths differ by no more than this factor.
const REGULAR: (u64, f64) = (3, 1.1);
/// No scheduler lets a thread run for this long without a sign of it in the trace.
const ENDLESS_RUN: Nanos = 250 * MILLISECOND;
/// A process catches up if, in this share of the silence's length, it runs this many times as much as before.
const CATCHING_UP: (Nanos, f64) = (10, 3.0);

/// What the trace shows around its silences.
pub struct Witness<'a> {
    context: &'a Context<'a>,
    /// The states that are long enough to last through one.
    states: Vec<&'a Span>,
    pub running: Levels,
    runnable: Levels,
    paused: Levels,
}

impl<'a> Witness<'a> {
    pub fn new(context: &'a Context<'a>, window: &'a Window) -> Self {
        let may_tell = |span: &&Span| {
            span.kind.is_state() && span.kind != Kind::WaitNetwork && span.duration() >= NOTICEABLE
        };
        let [running, runnable, paused] =
            [Kind::Running, Kind::Runnable, Kind::Pause].map(|kind| context.level(kind));
        Self {
            context,
            states: window.timelines.all().iter().filter(may_tell).collect(),
            running,
            runnable,
            paused,
        }
    }

    /// A sentence that shows that something was due to run, if anything does.
    pub fn proof(&self, silence: TimeRange) -> Option<String> {
        let across: Vec<&Span> =
            self.states.iter().copied().filter(|state| state.range().covers(silence)).collect();
        // A thread that is slow to stop for a pause silences all the others.
        let is_paused =
            self.paused.mean(silence) > 0.5 && across.iter().any(|state| state.kind == Kind::Running);
        let unscheduled = || self.unscheduled(&across, silence).filter(|_| self.context.has_own_scheduler());
        self.late_timer(&across, silence).or_else(unscheduled).filter(|_| !is_paused)
    }

    /// Requests go on arriving while a server is stopped, and it then has them all to do at once.
    pub fn caught_up(&self, silence: TimeRange) -> Option<String> {
        let brief = (silence.duration() / CATCHING_UP.0).max(NOTICEABLE);
        let before =
            |length: Nanos| self.running.mean(TimeRange::new((silence.start - length).max(0), silence.start));
        let usual = before(brief).max(before(silence.duration()));
        let after = self.running.mean(TimeRange::new(silence.end, silence.end + brief));
        let has_past = silence.start - self.context.trace.covered.start >= silence.duration() / 2;
        let was_working = has_past && usual * silence.duration() as f64 >= (2 * MILLISECOND) as f64;
        (was_working && after >= CATCHING_UP.1 * usual)
            .then(|| "It was busy until then, and had to catch up afterwards.".into())
    }

    fn late_timer(&self, across: &[&Span], silence: TimeRange) -> Option<String> {
        let late: Vec<(&Span, Nanos)> =
            across.iter().filter_map(|wait| Some((*wait, self.lateness(wait, silence)?))).collect();
        // The program's own code may choose to sleep longer for once, but hardly in two places.
        let is_sure = |wait: &Span| {
            wait.kind != Kind::WaitSleep
                || self.context.trace.user_frame(wait.stack).is_none()
                || wait.stack != late[0].0.stack
        };
        let time = late.iter().filter(|(wait, _)| is_sure(wait)).map(|&(_, time)| time).max()?;
        Some(format!("A timer went off {} late.", duration(time)))
    }

    /// By how much a wait for a regular timer was overdue, if that was because of the silence.
    fn lateness(&self, wait: &Span, silence: TimeRange) -> Option<Nanos> {
        let Context { trace, places, .. } = self.context;
        let stats =
            &places.get(wait).filter(|_| !wait.is_unfinished() && !self.context.was_woken(wait))?.stats;
        // The runtime's other threads are woken when it has work for them.
        let is_timed = is_tracers(trace, wait.stack)
            || (matches!(wait.kind, Kind::WaitSleep | Kind::WaitChannel)
                && !is_runtime_only(trace, wait.stack));
        let is_regular = stats.count() >= REGULAR.0
            && stats.quantile(0.6) as f64 <= REGULAR.1 * stats.quantile(0.25) as f64;
        let (due, slack) = (wait.start + stats.quantile(0.5), trace.activity.cell_width() + NOTICEABLE);
        let is_overdue = (silence.start - slack..=silence.end - NOTICEABLE).contains(&due)
            && wait.end <= silence.end + slack;
        (is_timed && is_regular && is_overdue).then_some(wait.end - due)
    }

    /// A scheduler inside the process would have started a ready thread, and preempted a running one.
    fn unscheduled(&self, across: &[&Span], silence: TimeRange) -> Option<String> {
        let (context, ready) = (self.context, self.runnable.mean(silence).round() as usize);
        if ready > 0 && self.running.mean(silence) < context.processors() {
            return Some(format!("{} could have run, and a processor was free.", context.threads(ready)));
        }
        let is_overlong = |run: &&&Span| {
            let is_quick = context.usual(run).is_some_and(|usual| usual < MILLISECOND);
            run.kind == Kind::Running
                && !run.flags.contains(Flags::GC_WORKER)
                && (is_quick || silence.duration() >= ENDLESS_RUN)
        };
        let run = across.iter().find(is_overlong)?;
        Some(format!("{} was running, and was not even preempted.", context.who(run.track)))
    }
}
