//! What the replay must know of the past: who is running, and why a thread is about to stop.
//!
//! Each fact is held by the latest event that set it, whatever came before. So every slice's
//! changes can be found in parallel, and then be added up into what each slice starts with.

use rustc_hash::FxHashMap;

use super::event::{Body, Event, Position};
use super::recording::Recording;
use super::survey::{Loss, Thread};
use super::timeline::{Scheduling, Timeline};
use super::types::Purpose;
use crate::formats::ScanContext;
use crate::formats::kernel::event::{Role, TaskState};
use crate::model::{NO_CPU, Result, parallel};

/// How many slices' changes wait in memory to be added up.
const SLICES_AT_ONCE: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    /// This thread is running.
    Running(u32),
    /// This thread was woken or preempted since it last ran. Only [`Scheduling::Departures`] needs it.
    Runnable(u32),
    /// A `sched_switch` has told the state that this thread's next switch record leaves it in.
    Leaving(u32),
    /// A `context-switches` sample has told the stack for the same.
    WaitStack(u32),
    /// By `sched_switch`, it is known who has this CPU.
    Occupied(u16),
}

/// The facts that hold, each with the event that set it.
pub type Facts = FxHashMap<Fact, Position>;

/// Calls `set` with each fact that an event, and the losses after it, make true or false.
#[inline]
pub fn changes<R: Recording>(
    timeline: &Timeline<R>,
    event: &Event,
    losses: &[Loss],
    mut set: impl FnMut(Fact, bool),
) {
    let is_lost = !losses.is_empty() && !matches!(event.body, Body::Lost { .. });
    let thread = timeline.followed(event.tid);
    let is_over = is_lost || thread.is_some_and(|thread| thread.events.last == event.at);
    match (timeline.scheduling, thread) {
        (Scheduling::SwitchRecords, Some(thread)) => of_record(timeline, event, thread, is_over, set),
        (Scheduling::Departures, _) => of_departure(timeline, event, is_over, set),
        (Scheduling::Tracepoints, _) if event.cpu != NO_CPU => {
            if is_lost && losses.iter().any(|loss| loss.cpu == event.cpu) {
                set(Fact::Occupied(event.cpu), false);
            } else if timeline.switch(event).is_some() || timeline.is_first_on_cpu(event) {
                set(Fact::Occupied(event.cpu), true);
            }
        }
        _ => {}
    }
}

/// `is_over` says that the thread has no more events, or that the next ones were lost.
fn of_record<R: Recording>(
    timeline: &Timeline<R>,
    event: &Event,
    thread: &Thread,
    is_over: bool,
    mut set: impl FnMut(Fact, bool),
) {
    let tid = event.tid;
    if is_over || matches!(event.body, Body::SwitchIn | Body::SwitchOut { .. }) {
        set(Fact::Running(tid), !is_over && matches!(event.body, Body::SwitchIn));
        set(Fact::Leaving(tid), false);
        return set(Fact::WaitStack(tid), false);
    }
    if thread.events.first == event.at {
        set(Fact::Running(tid), true);
    }
    match timeline.purpose(event) {
        Some(Purpose::Tracepoint(Role::Switch)) => set(Fact::Leaving(tid), true),
        Some(Purpose::WaitStack) => set(Fact::WaitStack(tid), true),
        _ => {}
    }
}

fn of_departure<R: Recording>(
    timeline: &Timeline<R>,
    event: &Event,
    is_over: bool,
    mut set: impl FnMut(Fact, bool),
) {
    let followed =
        |pid| Some(timeline.track_of_kernel_id(pid)).filter(|&tid| timeline.followed(tid).is_some());
    let switch = timeline.switch(event);
    if let Body::Sample(sample) = &event.body
        && timeline.purpose(event) == Some(Purpose::Tracepoint(Role::Wake))
        && let Some(woken) = timeline.recording.woken(sample).and_then(|woken| followed(woken.pid))
    {
        set(Fact::Runnable(woken), true);
    }
    if let Some(next) = switch.and_then(|switch| followed(switch.next.pid)) {
        set(Fact::Running(next), true);
    }
    if timeline.followed(event.tid).is_some() && (is_over || matches!(event.body, Body::Sample(_))) {
        set(Fact::Running(event.tid), !is_over && switch.is_none());
        set(Fact::Runnable(event.tid), !is_over && switch.is_some_and(|it| it.state == TaskState::Runnable));
    }
}

#[inline]
pub fn apply(facts: &mut Facts, fact: Fact, since: Option<Position>) {
    match since {
        Some(position) => facts.insert(fact, position),
        None => facts.remove(&fact),
    };
}

/// For each slice, the facts that hold at its start.
pub fn find<R: Recording>(timeline: &Timeline<R>, context: &ScanContext) -> Result<Vec<Facts>> {
    let count = timeline.slices.len();
    if timeline.scheduling == Scheduling::None {
        return Ok(vec![Facts::default(); count]);
    }
    let changes_in = |slice: usize| {
        context.progress.check()?;
        let mut latest = FxHashMap::default();
        timeline.for_each(slice, |event, losses| {
            changes(timeline, event, losses, |fact, holds| {
                _ = latest.insert(fact, holds.then_some(event.at))
            });
        });
        context.source.consumed(timeline.slices.batches(slice).map(|batch| batch.len()).sum());
        Ok(latest)
    };
    let (mut all, mut facts, mut kept) = (vec![Facts::default()], Facts::default(), 0);
    for first in (0..count - 1).step_by(SLICES_AT_ONCE) {
        let slices = first..(first + SLICES_AT_ONCE).min(count - 1);
        for latest in parallel::try_map(slices, changes_in)? {
            latest.into_iter().for_each(|(fact, since)| apply(&mut facts, fact, since));
            kept += facts.len();
            context.limits.open_spans.check(kept)?;
            all.push(facts.iter().map(|(&fact, &since)| (fact, since)).collect());
        }
    }
    Ok(all)
}
