//! A recording's events in order of time, and what the scan knows about them.

use rustc_hash::FxHashMap;

use super::event::{Body, Event, NO_THREAD, Position};
use super::recording::Recording;
use super::slices::Slices;
use super::survey::{Extent, Loss, Survey, Thread};
use super::types::{self, Purpose, SampleType};
use crate::formats::ScanContext;
use crate::formats::kernel::event::{Role, Switch};
use crate::formats::kernel::tracks::locator;
use crate::model::{CompactSort, Kind, MAX_TIME, Nanos, Result, Span, Track};

/// What tells when threads ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheduling {
    None,
    /// Each thread's own records of coming and going, from `--switch-events`. They are complete
    /// even in a recording of one process, which has `sched_switch` only where a thread leaves.
    SwitchRecords,
    /// The `sched_switch` of some threads alone. It is recorded where they leave a CPU, so the start of
    /// a run is known only if another of them left just then.
    Departures,
    /// The `sched_switch` of whole CPUs, read as in any kernel trace.
    Tracepoints,
}

pub struct Timeline<R> {
    pub recording: R,
    pub types: Vec<SampleType>,
    pub slices: Slices,
    pub scheduling: Scheduling,
    pub threads: FxHashMap<u32, Thread>,
    /// Whether a thread that never exits may be taken to live on. Text has no exits unless asked to.
    pub knows_exits: bool,
    pub cpus: FxHashMap<u16, Extent>,
    /// By [`Loss::position`].
    pub losses: Vec<Loss>,
    /// The time of the first event, on the recording's clock.
    pub origin: u64,
    pub duration: Nanos,
    /// A container's threads have one id in samples and another in tracepoints. Tracks go by the
    /// former, unless `sched_switch` makes the states. This leads from the other id to the track's.
    aliases: FxHashMap<u32, u32>,
}

impl<R: Recording> Timeline<R> {
    /// `times` are those of the survey.
    pub fn new(
        recording: R,
        mut types: Vec<SampleType>,
        survey: Survey,
        (origin, last): (u64, u64),
        context: &ScanContext,
    ) -> Result<Self> {
        let Survey {
            batches, threads, cpus, mut losses, kernel_ids, has_switch_records, knows_exits, ..
        } = survey;
        types::assign_purposes(&mut types, has_switch_records);
        let has_switches = types.iter().any(|kind| kind.purpose == Purpose::Tracepoint(Role::Switch));
        let scheduling = match has_switch_records {
            true => Scheduling::SwitchRecords,
            false if !has_switches => Scheduling::None,
            // The file does not say what was recorded, but only whole CPUs have events of the idle task.
            false if threads.contains_key(&0) && !cpus.is_empty() => Scheduling::Tracepoints,
            false => Scheduling::Departures,
        };
        let aliases = match scheduling {
            Scheduling::Tracepoints => kernel_ids,
            _ => kernel_ids.into_iter().map(|(tid, kernel_id)| (kernel_id, tid)).collect(),
        };
        losses.compact_sort_by_key(Loss::position);
        let slices = Slices::cut(batches, context.slice_bytes, context.memory)?;
        let duration = (last - origin).min(MAX_TIME as u64) as Nanos;
        Ok(Self {
            recording,
            types,
            slices,
            scheduling,
            threads,
            knows_exits,
            cpus,
            losses,
            origin,
            duration,
            aliases,
        })
    }

    /// A record such as an exit may lie outside the trace, and is moved to its edge.
    #[inline]
    pub fn time(&self, time: u64) -> Nanos {
        time.saturating_sub(self.origin).min(self.duration as u64) as Nanos
    }

    /// Visits the events of a slice in order, each with the losses that follow it.
    #[inline(always)]
    pub fn for_each(&self, slice: usize, mut visit: impl FnMut(&Event, &[Loss])) {
        let start = *self.slices.times(slice).start();
        let mut losses = &self.losses[self.losses.partition_point(|loss| loss.position().time < start)..];
        for position in self.positions(slice) {
            let Some(event) = self.recording.event_at(position.offset).0 else { continue };
            let following;
            (following, losses) =
                losses.split_at(losses.iter().take_while(|it| it.position() <= position).count());
            visit(&event, following);
        }
    }

    fn positions(&self, slice: usize) -> Vec<Position> {
        let (times, mut positions) = (self.slices.times(slice), Vec::new());
        for batch in self.slices.batches(slice) {
            let mut offset = batch.start;
            while offset < batch.end {
                let (time, next) = self.recording.time_at(offset);
                if let Some(time) = time.filter(|time| times.contains(time)) {
                    positions.push(Position { time, offset });
                }
                offset = next;
            }
        }
        // The stable sort is the one that merges runs which are already in order.
        #[allow(clippy::stable_sort_primitive)]
        positions.sort();
        positions
    }

    /// `None` for an event that is no sample.
    #[inline]
    pub fn purpose(&self, event: &Event) -> Option<Purpose> {
        let Body::Sample(sample) = &event.body else { return None };
        Some(self.types[sample.type_index].purpose)
    }

    /// `None` for an event that is no readable `sched_switch`.
    #[inline]
    pub fn switch<'a>(&self, event: &Event<'a>) -> Option<Switch<'a>> {
        match (&event.body, self.purpose(event)?) {
            (Body::Sample(sample), Purpose::Tracepoint(Role::Switch)) => self.recording.switch(sample),
            _ => None,
        }
    }

    /// A span that begins with an event, on the event's own thread.
    #[inline(always)]
    pub fn span(&self, kind: Kind, event: &Event) -> Span {
        let span = Span::at(kind, Track::thread(self.track_id(event).into()), self.time(event.at.time));
        Span { cpu: event.cpu, value: locator(event.at.offset as u64), ..span }
    }

    /// The id of the track of the thread that an event happened on.
    #[inline]
    pub fn track_id(&self, event: &Event) -> u32 {
        if self.scheduling != Scheduling::Tracepoints {
            return event.tid;
        }
        let told = match (&event.body, self.purpose(event)) {
            (Body::Sample(sample), Some(Purpose::Tracepoint(_))) => self
                .recording
                .common(sample)
                .map(|common| common.pid)
                .or_else(|| Some(self.switch(event)?.prev.pid)),
            _ => None,
        };
        told.unwrap_or_else(|| self.track_of_tid(event.tid))
    }

    pub fn track_of_tid(&self, tid: u32) -> u32 {
        if self.scheduling == Scheduling::Tracepoints { self.alias(tid) } else { tid }
    }

    /// The id of the track of a thread that a tracepoint's fields name.
    pub fn track_of_kernel_id(&self, id: u32) -> u32 {
        if self.scheduling == Scheduling::Tracepoints { id } else { self.alias(id) }
    }

    /// A thread whose states come from its own events. The idle tasks, and those that are gone, share an id.
    #[inline]
    pub fn followed(&self, tid: u32) -> Option<&Thread> {
        let is_followed = matches!(self.scheduling, Scheduling::SwitchRecords | Scheduling::Departures)
            && tid != 0
            && tid != NO_THREAD;
        if is_followed { self.threads.get(&tid) } else { None }
    }

    pub fn is_first_on_cpu(&self, event: &Event) -> bool {
        self.cpus.get(&event.cpu).is_some_and(|events| events.first == event.at)
    }

    fn alias(&self, id: u32) -> u32 {
        self.aliases.get(&id).copied().unwrap_or(id)
    }
}
