//! The threads, counters and asynchronous lanes of a file, numbered in the order of their first events.

use rustc_hash::FxHashMap;

use super::enclosing::SliceBounds;
use super::event::{Event, Id, has_thread};
use super::event_list::EventList;
use super::lanes::{Lane, OrderedMap, TimeOrder};
use super::producers::SUMS_THREAD;
use super::summary::ChunkSummary;
use super::{json, number};
use crate::formats::TrackName;
use crate::model::{Track, TrackClass};

/// A thread's track has its `tid` for an id, if that is a number and is free. Other ids start here.
const FIRST_SPARE_ID: u64 = 1 << 40;
/// A writer may give each asynchronous span a name of its own. Further names share one lane.
const MAX_TASK_LANES: usize = 1 << 16;
const SHARED_LANE: u64 = 0;

/// One pair of `pid` and `tid`.
#[derive(Debug, Default)]
pub struct Thread {
    pub track: Track,
    /// The `tid` as the file spells it.
    id: Box<str>,
    name: Box<str>,
    rank: i32,
    pub order: TimeOrder,
    pub slice_bounds: SliceBounds,
    pub has_complete: bool,
    pub has_flow_to_next_span: bool,
}

#[derive(Debug, Default)]
struct Process {
    id: Box<str>,
    name: Box<str>,
    labels: Box<str>,
    rank: i32,
}

/// Every track of a file, with its name and its process.
#[derive(Default)]
pub struct Tracks {
    threads: OrderedMap<(Id, Id), Thread>,
    positions: FxHashMap<Track, usize>,
    processes: FxHashMap<Id, Process>,
    counters: OrderedMap<u64, Lane>,
    tasks: OrderedMap<u64, Lane>,
    /// Whether an asynchronous span ends without saying its name, so that ids alone must pair them.
    pub has_nameless_end: bool,
}

impl Tracks {
    /// Takes in what the next slice found.
    pub fn absorb(&mut self, list: &EventList, slice: usize, summary: &mut ChunkSummary) {
        for (key, found) in std::mem::take(&mut summary.threads.list) {
            let thread = self.thread_entry(key, &list.bytes[found.first]);
            thread.order.append(found.order);
            thread.slice_bounds.push(slice, found.bounds);
            thread.has_complete |= found.has_complete;
            thread.has_flow_to_next_span |= found.has_flow_to_next_span;
        }
        for (key, found) in summary.counters.list.drain(..) {
            absorb_lane(&mut self.counters, key, found);
        }
        for (key, found) in summary.tasks.list.drain(..) {
            if self.tasks.list.len() < MAX_TASK_LANES || self.tasks.position(key).is_some() {
                absorb_lane(&mut self.tasks, key, found);
            } else {
                let shared =
                    || Lane { name: "(other names)".into(), process: None, order: TimeOrder::default() };
                self.tasks.get_or_insert_with(SHARED_LANE, shared).order.is_unsorted = true;
            }
        }
        for event in summary.metadata.iter().filter_map(|&offset| list.event_at(offset)) {
            self.read_metadata(&event);
        }
        self.has_nameless_end |= summary.has_nameless_end;
    }

    /// Threads, processes and counters together.
    pub fn count(&self) -> usize {
        self.threads.list.len() + self.processes.len() + self.counters.list.len()
    }

    pub fn finish(&mut self) {
        self.threads.list.iter_mut().for_each(|(_, thread)| thread.slice_bounds.finish());
    }

    /// The thread of the event `object`, added if it is new.
    pub fn thread_entry(&mut self, (pid, tid): (Id, Id), object: &[u8]) -> &mut Thread {
        let position = self.threads.list.len();
        self.threads.get_or_insert_with((pid, tid), || {
            let own = u32::try_from(tid.0).ok().map(|tid| Track::thread(tid.into()));
            let free = own.filter(|track| !self.positions.contains_key(track));
            let track = free.unwrap_or(Track::thread(FIRST_SPARE_ID + position as u64));
            self.positions.insert(track, position);
            let process = process_entry(&mut self.processes, pid, object);
            if tid == SUMS_THREAD {
                return Thread { track, name: "totals".into(), ..Thread::default() };
            }
            let id = member_text(object, "tid").unwrap_or_else(|| process.id.clone());
            Thread { track, id, ..Thread::default() }
        })
    }

    fn read_metadata(&mut self, event: &Event) {
        let text =
            |key| json::member(event.args, key).map(|value| json::short_text(json::unquoted(value)).into());
        let index = json::member(event.args, "sort_index").and_then(number::real);
        let rank = index.unwrap_or(0.0) as i32;
        if has_thread(event) {
            let thread = self.thread_entry((event.pid, event.tid), event.bytes);
            match event.name {
                b"thread_name" => thread.name = text("name").unwrap_or_default(),
                _ => thread.rank = rank,
            }
            return;
        }
        let process = process_entry(&mut self.processes, event.pid, event.bytes);
        match event.name {
            b"process_name" => process.name = text("name").unwrap_or_default(),
            b"process_labels" => process.labels = text("labels").unwrap_or_default(),
            b"process_sort_index" => process.rank = rank,
            _ => {}
        }
    }

    pub fn threads(&self) -> impl Iterator<Item = &Thread> {
        self.threads.list.iter().map(|(_, thread)| thread)
    }

    pub fn process_count(&self) -> usize {
        self.processes.len()
    }

    pub fn thread(&self, key: (Id, Id)) -> Option<&Thread> {
        self.threads.position(key).map(|position| &self.threads.list[position].1)
    }

    /// The `pid` and the rest of the thread that has this track.
    pub fn thread_on(&self, track: Track) -> Option<(Id, &Thread)> {
        let ((pid, _), thread) = &self.threads.list[*self.positions.get(&track)?];
        Some((*pid, thread))
    }

    /// The track of a lane, and whether its events are out of order.
    pub fn lane(&self, class: TrackClass, key: u64) -> Option<(Track, bool)> {
        let lanes = self.lanes(class);
        let position = lanes.position(key).or_else(|| lanes.position(SHARED_LANE))?;
        Some((Track::new(class, position as u64), lanes.list[position].1.order.is_unsorted))
    }

    /// Whether any events have to be sorted before they are paired.
    pub fn has_unsorted_track(&self) -> bool {
        let lanes = self.counters.list.iter().chain(&self.tasks.list).map(|(_, lane)| lane.order);
        self.has_nameless_end
            || self.threads().map(|thread| thread.order).chain(lanes).any(|it| it.is_unsorted)
    }

    pub fn name(&self, track: Track) -> Option<TrackName> {
        let (id, name) = match self.thread_on(track) {
            Some((_, thread)) => (&*thread.id, &*thread.name),
            None => ("", &*self.lane_on(track)?.name),
        };
        Some(TrackName { id: id.into(), name: name.into(), ..TrackName::default() })
    }

    /// What the track's process is called.
    pub fn group(&self, track: Track) -> Option<String> {
        let Process { id, name, labels, .. } = self.process_of(track)?;
        let name = match (&**name, &**labels) {
            ("", "") if id.parse::<i64>().is_ok() => "process".into(),
            ("", only) | (only, "") => only.into(),
            _ => format!("{name} ({labels})"),
        };
        Some(if name.ends_with(&**id) && name.contains(' ') {
            name
        } else {
            format!("{name} {id}").trim().into()
        })
    }

    /// By `process_sort_index`, then by `thread_sort_index`.
    pub fn rank(&self, track: Track) -> i64 {
        let process = self.process_of(track).map_or(0, |process| process.rank);
        let thread = self.thread_on(track).map_or(0, |(_, thread)| thread.rank);
        (i64::from(process) << 32).saturating_add(thread.into())
    }

    fn process_of(&self, track: Track) -> Option<&Process> {
        let pid = self.thread_on(track).map(|(pid, _)| pid).or_else(|| self.lane_on(track)?.process)?;
        self.processes.get(&pid)
    }

    fn lanes(&self, class: TrackClass) -> &OrderedMap<u64, Lane> {
        if class == TrackClass::Counter { &self.counters } else { &self.tasks }
    }

    fn lane_on(&self, track: Track) -> Option<&Lane> {
        let class = track.class().filter(|class| matches!(class, TrackClass::Counter | TrackClass::Tasks))?;
        self.lanes(class).list.get(track.id() as usize).map(|(_, lane)| lane)
    }
}

fn absorb_lane(lanes: &mut OrderedMap<u64, Lane>, key: u64, Lane { name, process, order }: Lane) {
    let lane = lanes.get_or_insert_with(key, || Lane { name, process, order: TimeOrder::default() });
    lane.process.take_if(|known| Some(*known) != process);
    lane.order.append(order);
}

fn process_entry<'a>(processes: &'a mut FxHashMap<Id, Process>, pid: Id, object: &[u8]) -> &'a mut Process {
    let id = || member_text(object, "pid").unwrap_or_else(|| pid.0.to_string().into());
    processes.entry(pid).or_insert_with(|| Process { id: id(), ..Process::default() })
}

fn member_text(object: &[u8], key: &str) -> Option<Box<str>> {
    let value = json::member(object, key).filter(|value| value != b"null")?;
    Some(json::short_text(json::unquoted(value)).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_past_the_limit_share_a_lane_that_is_sorted() {
        let mut summary = ChunkSummary::of(&EventList::new(b""), 0..0);
        let keys = 1..=MAX_TASK_LANES as u64 + 2;
        for key in keys.clone() {
            summary.tasks.get_or_insert_with(key, || Lane {
                name: "n".into(),
                process: None,
                order: TimeOrder::default(),
            });
        }
        let mut tracks = Tracks::default();
        tracks.absorb(&EventList::new(b""), 0, &mut summary);
        let lanes = keys.rev().take(3).map(|key| tracks.lane(TrackClass::Tasks, key).unwrap());
        let lanes: Vec<_> =
            lanes.map(|(track, is_sorted)| (tracks.name(track).unwrap().name, is_sorted)).collect();
        assert_eq!(
            lanes,
            [("(other names)".into(), true), ("(other names)".into(), true), ("n".into(), false)]
        );
    }
}
