//! The first pass over one chunk: its extent in time, its tracks, and whether they run in order.

use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::ops::{ControlFlow, Range};

use rustc_hash::FxHashMap;

use super::event::{Event, Id, Rare};
use super::items::{Items, Stop};
use super::json;
use super::nesting::Bounds;
use super::steps::is_loose_flow_end;
use super::tracks::{counter_series, has_thread, task_lane};
use crate::model::{Nanos, TimeRange, Warnings};

/// The identity of [`TimeRange::union`] on the file's own clock.
pub const NO_TIME: TimeRange = TimeRange::new(Nanos::MAX, Nanos::MIN);

/// Whether some events come in time order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Order {
    first_and_last: Option<(Nanos, Nanos)>,
    pub is_broken: bool,
}

impl Order {
    #[inline]
    fn add(&mut self, time: Nanos) {
        self.append(Self { first_and_last: Some((time, time)), is_broken: false });
    }

    #[inline]
    pub fn append(&mut self, later: Self) {
        let Some((start, end)) = later.first_and_last else { return };
        let (_, last) = self.first_and_last.get_or_insert((start, start));
        self.is_broken |= later.is_broken || start < *last;
        *last = end;
    }
}

/// A map that keeps the order in which its keys were first met.
#[derive(Debug)]
pub struct Met<K, V> {
    positions: FxHashMap<K, usize>,
    pub list: Vec<(K, V)>,
    last: usize,
}

impl<K, V> Default for Met<K, V> {
    fn default() -> Self {
        Self { positions: FxHashMap::default(), list: Vec::new(), last: 0 }
    }
}

impl<K: Copy + Eq + Hash, V> Met<K, V> {
    #[inline]
    pub fn meet(&mut self, key: K, new: impl FnOnce() -> V) -> &mut V {
        if self.list.get(self.last).is_none_or(|(last, _)| *last != key) {
            self.last = match self.positions.entry(key) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(unknown) => {
                    self.list.push((key, new()));
                    *unknown.insert(self.list.len() - 1)
                }
            };
        }
        &mut self.list[self.last].1
    }

    pub fn position(&self, key: K) -> Option<usize> {
        self.positions.get(&key).copied()
    }
}

pub struct ThreadSurvey {
    /// Where its first event lies.
    pub first: Range<usize>,
    /// Of its `B` and `E` events.
    pub order: Order,
    pub bounds: Bounds,
    pub has_complete: bool,
    /// Whether a flow ends on it at "the next span".
    pub has_loose_flow: bool,
    last_complete: Option<TimeRange>,
}

/// A counter's series, or the asynchronous spans of one name.
pub struct Lane {
    pub name: Box<str>,
    /// `None` if several processes share it.
    pub process: Option<Id>,
    pub order: Order,
}

pub struct Survey {
    pub bytes: Range<usize>,
    pub stop: Stop,
    pub starts: TimeRange,
    pub ends: TimeRange,
    pub last_time: Option<Nanos>,
    pub threads: Met<(Id, Id), ThreadSurvey>,
    pub counters: Met<u64, Lane>,
    pub tasks: Met<u64, Lane>,
    /// The offsets of the `M` events.
    pub metadata: Vec<usize>,
    /// How many more `X` events lie inside the one before than around it.
    pub parents_first: i64,
    /// Whether it has events whose meaning depends on their order in time.
    pub has_ordered: bool,
    pub has_flows_or_samples: bool,
    pub has_nameless_end: bool,
    pub warnings: Warnings,
}

impl Survey {
    pub fn of(items: &Items, range: Range<usize>) -> Self {
        let mut survey = Self {
            bytes: range.clone(),
            stop: Stop::Before(range.start),
            starts: NO_TIME,
            ends: NO_TIME,
            last_time: None,
            threads: Met::default(),
            counters: Met::default(),
            tasks: Met::default(),
            metadata: Vec::new(),
            parents_first: 0,
            has_ordered: false,
            has_flows_or_samples: false,
            has_nameless_end: false,
            warnings: Warnings::default(),
        };
        let mut damage = Warnings::default();
        survey.stop = items.walk(
            range,
            &mut damage,
            #[inline(always)]
            |event| {
                survey.add(event);
                ControlFlow::Continue(())
            },
        );
        let (Stop::Before(end) | Stop::Closed(end) | Stop::Cut(end)) = survey.stop;
        survey.bytes.end = end;
        survey.warnings.merge(damage);
        survey
    }

    #[inline(always)]
    fn add(&mut self, event: &Event) {
        if event.phase == b'M' {
            self.metadata.push(event.offset);
        }
        if !has_thread(event) {
            return;
        }
        let thread = self.threads.meet((event.pid, event.tid), || ThreadSurvey {
            first: event.offset..event.end_offset(),
            order: Order::default(),
            bounds: Bounds::NONE,
            has_complete: false,
            has_loose_flow: false,
            last_complete: None,
        });
        let Some(time) = event.moment() else {
            if event.phase != b'M' {
                self.warnings.at(event.offset, "an event has no believable time, and is not shown");
            }
            return;
        };
        let span = TimeRange::new(time, time + event.length());
        self.starts = self.starts.union(TimeRange::at(span.start));
        self.ends = self.ends.union(TimeRange::at(span.end));
        self.last_time = Some(time);
        self.has_flows_or_samples |= event.rare(Rare::BindId).is_some();
        match event.phase {
            b'X' => {
                thread.has_complete = true;
                thread.bounds.add(span.start, span.end);
                if let Some(last) = thread.last_complete.replace(span) {
                    self.parents_first += i64::from(last.covers(span)) - i64::from(span.covers(last));
                }
            }
            b'B' | b'E' => {
                thread.order.add(time);
                thread.bounds.add(time, time);
                self.has_ordered = true;
            }
            b's' | b't' | b'f' | b'P' => {
                thread.has_loose_flow |= is_loose_flow_end(event);
                self.has_flows_or_samples = true;
            }
            b'C' | b'b' | b'e' | b'S' | b'F' => self.add_to_lanes(event, time),
            _ => {}
        }
    }

    fn add_to_lanes(&mut self, event: &Event, time: Nanos) {
        self.has_ordered = true;
        let add = |lanes: &mut Met<u64, Lane>, key, name: &dyn Fn() -> String| {
            let new = || Lane { name: name().into(), process: Some(event.pid), order: Order::default() };
            let lane = lanes.meet(key, new);
            lane.process.take_if(|process| *process != event.pid);
            lane.order.add(time);
        };
        if event.phase == b'C' {
            for series in counter_series(event) {
                add(&mut self.counters, series.key, &|| series.name(event));
            }
        } else if event.name.is_empty() && matches!(event.phase, b'e' | b'F') {
            self.has_nameless_end = true;
        } else {
            add(&mut self.tasks, task_lane(event), &|| json::short_text(event.name));
        }
    }
}
