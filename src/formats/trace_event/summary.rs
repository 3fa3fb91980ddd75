//! The first pass over one chunk: its extent in time, its tracks, and whether they run in order.

use std::ops::{ControlFlow, Range};

use super::enclosing::Bounds;
use super::event::{Event, Id, OptionalKey, ends_flow_at_next_span, has_thread};
use super::event_list::{EventList, Stop};
use super::json;
use super::lanes::{Lane, OrderedMap, TimeOrder, counter_series, task_lane};
use crate::model::{Nanos, TimeRange, Warnings};

/// The identity of [`TimeRange::union`] on the file's own clock.
pub const NO_TIME: TimeRange = TimeRange::new(Nanos::MAX, Nanos::MIN);

/// What one chunk holds of one thread.
pub struct ThreadSummary {
    /// Where its first event lies.
    pub first: Range<usize>,
    /// Whether its `B` and `E` events are in time order.
    pub order: TimeOrder,
    pub bounds: Bounds,
    /// Whether it has `X` events.
    pub has_complete: bool,
    /// Whether a flow ends on it at "the next span".
    pub has_flow_to_next_span: bool,
    last_complete: Option<TimeRange>,
}

/// What the first pass learns from one chunk.
pub struct ChunkSummary {
    pub bytes: Range<usize>,
    pub stop: Stop,
    pub starts: TimeRange,
    pub ends: TimeRange,
    pub last_time: Option<Nanos>,
    pub threads: OrderedMap<(Id, Id), ThreadSummary>,
    pub counters: OrderedMap<u64, Lane>,
    pub tasks: OrderedMap<u64, Lane>,
    /// The offsets of the `M` events.
    pub metadata: Vec<usize>,
    /// How many more `X` events lie inside the one before than around it.
    pub parents_first: i64,
    /// Whether it has events whose meaning depends on their order in time.
    pub has_order_dependent: bool,
    pub has_flows_or_samples: bool,
    pub has_nameless_end: bool,
    pub warnings: Warnings,
}

impl ChunkSummary {
    pub fn of(list: &EventList, range: Range<usize>) -> Self {
        let mut summary = Self {
            bytes: range.clone(),
            stop: Stop::Before(range.start),
            starts: NO_TIME,
            ends: NO_TIME,
            last_time: None,
            threads: OrderedMap::default(),
            counters: OrderedMap::default(),
            tasks: OrderedMap::default(),
            metadata: Vec::new(),
            parents_first: 0,
            has_order_dependent: false,
            has_flows_or_samples: false,
            has_nameless_end: false,
            warnings: Warnings::default(),
        };
        let mut damage = Warnings::default();
        summary.stop = list.walk(
            range,
            &mut damage,
            #[inline(always)]
            |event| {
                summary.add(event);
                ControlFlow::Continue(())
            },
        );
        let (Stop::Before(end) | Stop::Closed(end) | Stop::Cut(end)) = summary.stop;
        summary.bytes.end = end;
        summary.warnings.merge(damage);
        summary
    }

    #[inline(always)]
    fn add(&mut self, event: &Event) {
        if event.phase == b'M' {
            self.metadata.push(event.offset);
        }
        if !has_thread(event) {
            return;
        }
        let thread = self.threads.get_or_insert_with((event.pid, event.tid), || ThreadSummary {
            first: event.offset..event.end_offset(),
            order: TimeOrder::default(),
            bounds: Bounds::NONE,
            has_complete: false,
            has_flow_to_next_span: false,
            last_complete: None,
        });
        let Some(time) = event.timestamp() else {
            if event.phase != b'M' {
                self.warnings.at(event.offset, "an event has no believable time, and is not shown");
            }
            return;
        };
        let span = TimeRange::new(time, time + event.length());
        self.starts = self.starts.union(TimeRange::at(span.start));
        self.ends = self.ends.union(TimeRange::at(span.end));
        self.last_time = Some(time);
        self.has_flows_or_samples |= event.optional(OptionalKey::BindId).is_some();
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
                self.has_order_dependent = true;
            }
            b's' | b't' | b'f' | b'P' => {
                thread.has_flow_to_next_span |= ends_flow_at_next_span(event);
                self.has_flows_or_samples = true;
            }
            b'C' | b'b' | b'e' | b'S' | b'F' => self.add_to_lanes(event, time),
            _ => {}
        }
    }

    fn add_to_lanes(&mut self, event: &Event, time: Nanos) {
        self.has_order_dependent = true;
        let add = |lanes: &mut OrderedMap<u64, Lane>, key, name: &dyn Fn() -> String| {
            let new = || Lane { name: name().into(), process: Some(event.pid), order: TimeOrder::default() };
            let lane = lanes.get_or_insert_with(key, new);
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
