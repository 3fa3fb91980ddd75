//! What the scan learns from the events: batches, threads, CPUs and losses.
//!
//! Each worker surveys a chunk of the file, and the surveys are then joined in file order.

use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::event::{Body, Event, Position};
use super::slices::Batch;
use crate::model::{Limits, NO_CPU, Result, Warnings};

/// The events of one thread, or of one CPU.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub first: Position,
    pub last: Position,
    last_in_file: Position,
}

impl Extent {
    fn at(position: Position) -> Self {
        Self { first: position, last: position, last_in_file: position }
    }

    #[inline(always)]
    fn extend(&mut self, later: Self) {
        if later.first.time < self.first.time {
            self.first = later.first;
        }
        if later.last.time >= self.last.time {
            self.last = later.last;
        }
        self.last_in_file = later.last_in_file;
    }
}

#[derive(Clone, Debug)]
pub struct Thread {
    pub events: Extent,
    pub pid: Option<u32>,
    pub has_exited: bool,
}

/// Records that the kernel had no room for.
#[derive(Clone, Copy, Debug)]
pub struct Loss {
    /// The record that tells of it, which is the first that fits again.
    pub told: Position,
    /// The last record before it from the same CPU or, if that is unknown, from the same thread.
    pub after: Option<Position>,
    pub count: u64,
    pub cpu: u16,
    tid: u32,
}

impl Loss {
    /// The event that the replay handles it with.
    pub fn position(&self) -> Position {
        self.after.map_or(self.told, |after| after.min(self.told))
    }
}

#[derive(Default)]
pub struct Survey {
    pub batches: Vec<Batch>,
    /// Those that have events of their own.
    pub threads: FxHashMap<u32, Thread>,
    pub cpus: FxHashMap<u16, Extent>,
    pub losses: Vec<Loss>,
    /// The ids that tracepoints use, for the threads of a container, which samples number differently.
    pub kernel_ids: FxHashMap<u32, u32>,
    /// The earliest and the latest time of a sample or a switch.
    pub times: Option<(u64, u64)>,
    pub has_switch_records: bool,
    /// Whether the exits of threads are recorded.
    pub knows_exits: bool,
    pub warnings: Warnings,
    batch_bytes: usize,
    /// Whether only whole records have come since the last batch's end.
    may_extend_batch: bool,
}

impl Survey {
    pub fn new(batch_bytes: usize) -> Self {
        Self { batch_bytes, ..Self::default() }
    }

    /// Takes the next event of the file, which ends at the offset `end`.
    #[inline(always)]
    pub fn add(&mut self, event: &Event, end: usize) {
        let Event { at, pid, tid, cpu, body } = *event;
        self.add_to_batch(at.offset..end, at.time);
        match body {
            Body::Fork { .. } => return,
            Body::Lost { count } => {
                let loss = Loss { told: at, after: None, count, cpu, tid };
                return self.losses.push(Loss { after: self.last_before(&loss), ..loss });
            }
            Body::SwitchIn | Body::SwitchOut { .. } => self.has_switch_records = true,
            Body::Exit => self.knows_exits = true,
            Body::Sample(_) => {}
        }
        self.add_thread(tid, Thread { events: Extent::at(at), pid, has_exited: matches!(body, Body::Exit) });
        if body.is_counted() {
            self.add_times(at.time, at.time);
            if cpu != NO_CPU {
                self.add_cpu(cpu, Extent::at(at));
            }
        }
    }

    /// Notes the id that a tracepoint gives the thread that its sample calls `tid`.
    #[inline]
    pub fn add_kernel_id(&mut self, tid: u32, kernel_id: u32) {
        // Threads outside the container are all 0, and those that are gone are all -1.
        if tid != kernel_id && tid as i32 > 0 {
            self.kernel_ids.insert(tid, kernel_id);
        }
    }

    /// Notes something that cannot be read, which no batch may hold.
    pub fn skip_damage(&mut self, offset: usize, cause: &'static str) {
        self.warnings.at(offset, cause);
        self.may_extend_batch = false;
    }

    /// Adds the survey of the next chunk.
    pub fn absorb(&mut self, later: Self) {
        for loss in later.losses {
            self.losses.push(Loss { after: loss.after.or_else(|| self.last_before(&loss)), ..loss });
        }
        self.batches.extend(later.batches);
        later.threads.into_iter().for_each(|(tid, thread)| self.add_thread(tid, thread));
        later.cpus.into_iter().for_each(|(cpu, events)| self.add_cpu(cpu, events));
        later.times.into_iter().for_each(|(first, last)| self.add_times(first, last));
        self.kernel_ids.extend(later.kernel_ids);
        self.has_switch_records |= later.has_switch_records;
        self.knows_exits |= later.knows_exits;
        self.warnings.merge(later.warnings);
    }

    /// `task_records` is how many others than the losses the scan keeps.
    pub fn check(&self, task_records: usize, limits: &Limits) -> Result<()> {
        limits.named_tracks.check(self.threads.len())?;
        limits.task_records.check(task_records + self.losses.len())
    }

    fn last_before(&self, loss: &Loss) -> Option<Position> {
        let events = match loss.cpu {
            NO_CPU => &self.threads.get(&loss.tid)?.events,
            cpu => self.cpus.get(&cpu)?,
        };
        Some(events.last_in_file)
    }

    /// A step back in time is the start of another CPU's buffer, and so a good place for a new batch.
    #[inline(always)]
    fn add_to_batch(&mut self, bytes: Range<usize>, time: u64) {
        let size = |batch: &Batch| if time < batch.last { self.batch_bytes / 4 } else { self.batch_bytes };
        match self.batches.last_mut() {
            Some(batch) if self.may_extend_batch && bytes.start - batch.bytes.start < size(batch) => {
                batch.bytes.end = bytes.end;
                (batch.first, batch.last) = (batch.first.min(time), batch.last.max(time));
            }
            _ => self.batches.push(Batch { bytes, first: time, last: time }),
        }
        self.may_extend_batch = true;
    }

    #[inline(always)]
    fn add_thread(&mut self, tid: u32, later: Thread) {
        match self.threads.entry(tid) {
            Entry::Occupied(known) => {
                let known = known.into_mut();
                if later.events.last.time >= known.events.last.time {
                    known.pid = later.pid;
                }
                known.events.extend(later.events);
                known.has_exited |= later.has_exited;
            }
            Entry::Vacant(unknown) => _ = unknown.insert(later),
        }
    }

    #[inline(always)]
    fn add_cpu(&mut self, cpu: u16, later: Extent) {
        self.cpus.entry(cpu).or_insert(later).extend(later);
    }

    #[inline(always)]
    fn add_times(&mut self, first: u64, last: u64) {
        let known = self.times.get_or_insert((first, last));
        *known = (known.0.min(first), known.1.max(last));
    }
}
