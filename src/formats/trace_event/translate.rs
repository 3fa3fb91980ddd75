//! What each phase means, as steps that can be replayed at once or sorted by time first.

use rustc_hash::FxHashMap;

use super::event::{Event, Id, OptionalKey, ends_flow_at_next_span, fingerprint};
use super::lanes::{counter_series, task_lane};
use super::tracks::{Thread, Tracks};
use super::{json, producers};
use crate::formats::steps::{Op, Step};
use crate::model::{Flags, Label, Nanos, Symbols, Track, TrackClass};

/// How spans refer to an event: its offset plus one, which leaves zero for none.
#[inline]
pub fn reference(event: &Event) -> u64 {
    event.offset as u64 + 1
}

/// The pass that is running, which decides the steps that it gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    /// Those that can be replayed in the order of the file.
    Replay,
    /// The rest: flows, and the events of tracks that are out of order.
    Sort,
}

/// Turns events into steps. Each worker has its own, with its own caches.
pub struct Translator<'a> {
    tracks: &'a Tracks,
    symbols: &'a Symbols,
    pass: Pass,
    labels: FxHashMap<&'a [u8], Label>,
    last_thread: Option<((Id, Id), &'a Thread)>,
}

impl<'a> Translator<'a> {
    pub fn new(tracks: &'a Tracks, symbols: &'a Symbols, pass: Pass) -> Self {
        Self { tracks, symbols, pass, labels: FxHashMap::default(), last_thread: None }
    }

    #[inline]
    pub fn thread(&mut self, event: &Event) -> Option<&'a Thread> {
        let key = (event.pid, event.tid);
        if self.last_thread.is_none_or(|(last, _)| last != key) {
            self.last_thread = self.tracks.thread(key).map(|thread| (key, thread));
        }
        self.last_thread.map(|(_, thread)| thread)
    }

    #[inline(always)]
    pub fn label(&mut self, name: &'a [u8]) -> Label {
        self.labels.get(name).copied().unwrap_or_else(|| self.new_label(name))
    }

    #[inline(never)]
    fn new_label(&mut self, name: &'a [u8]) -> Label {
        let text = json::text(name);
        let label = if producers::is_generic(&text) {
            self.symbols.generic_label(&text)
        } else {
            self.symbols.label(&text)
        };
        self.labels.insert(name, label);
        label
    }

    /// Emits the steps of an event at `time` that belong to this pass. The span of an `X` is not among them.
    pub fn translate(&mut self, event: &Event<'a>, thread: &Thread, time: Nanos, mut emit: impl FnMut(Step)) {
        let to_sort = self.pass == Pass::Sort;
        let step = |op, label| Step {
            event: reference(event),
            label,
            flags: event.missing_ends(),
            ..Step::new(op, thread.track, time)
        };
        match event.phase {
            b'B' | b'E' if thread.order.is_unsorted == to_sort => {
                emit(step(if event.phase == b'B' { Op::Begin } else { Op::End }, self.label(event.name)));
            }
            b'i' | b'I' | b'R' | b'n' | b'T' | b'p' | b'N' | b'O' | b'D' if !to_sort => {
                let track = if event.optional(OptionalKey::InstantScope) == Some(b"g") {
                    Track::GLOBAL
                } else {
                    thread.track
                };
                emit(Step { track, flags: Flags::empty(), ..step(Op::Instant, self.label(event.name)) });
            }
            b'C' => {
                for series in counter_series(event) {
                    let lane = self.tracks.lane(TrackClass::Counter, series.key);
                    if let Some((track, _)) = lane.filter(|&(_, is_unsorted)| is_unsorted == to_sort) {
                        emit(Step { key: series.level.to_bits(), ..Step::new(Op::Level, track, time) });
                    }
                }
            }
            b'b' | b'e' | b'S' | b'F' => {
                let (track, is_unsorted) =
                    self.tracks.lane(TrackClass::Tasks, task_lane(event)).unwrap_or_default();
                if (is_unsorted || self.tracks.has_nameless_end) == to_sort {
                    let op = if matches!(event.phase, b'b' | b'S') { Op::Open } else { Op::Close };
                    let key = self.task_key(event);
                    emit(Step { track, peer: thread.track, key, ..step(op, self.label(event.name)) });
                }
            }
            b's' | b't' | b'f' if to_sort => {
                let op = match event.phase {
                    b's' => Op::FlowStart,
                    b't' => Op::FlowStep,
                    _ if ends_flow_at_next_span(event) => Op::FlowEndAtNextSpan,
                    _ => Op::FlowEnd,
                };
                let key = fingerprint((event.categories, event.name, event.identity()));
                emit(Step { key, ..step(op, self.label(event.name)) });
            }
            _ => {}
        }
        if to_sort && let Some(id) = event.optional(OptionalKey::BindId) {
            let op = match [OptionalKey::FlowIn, OptionalKey::FlowOut]
                .map(|key| event.optional(key) == Some(b"true"))
            {
                [false, false] => return,
                [false, true] => Op::FlowStart,
                [true, true] => Op::FlowStep,
                [true, false] => Op::FlowTarget,
            };
            emit(Step { key: fingerprint(id), ..step(op, self.label(event.name)) });
        }
    }

    fn task_key(&self, event: &Event) -> u64 {
        let categories = matches!(event.phase, b'b' | b'e').then_some(event.categories);
        let name = (!self.tracks.has_nameless_end).then_some(event.name);
        fingerprint((categories, name, event.identity()))
    }
}
