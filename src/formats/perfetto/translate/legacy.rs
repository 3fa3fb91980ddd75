//! The events that Chrome still writes with a phase of its JSON format.

use super::track_event::{Placed, TrackEvent};
use super::{Event, Output, TaskKey, Translator};
use crate::formats::kernel::tracks::hash;
use crate::formats::perfetto::annotations::{self, Annotations};
use crate::formats::perfetto::tracks::Thread;
use crate::formats::protobuf::{get, pick, repeated};
use crate::formats::steps::{Op, Step};
use crate::model::{Label, TrackClass, Value};

/// The pid and tid that an event is about: those that it gives, or else its sequence's.
#[inline]
pub(super) fn thread_of(parsed: &TrackEvent, described: Option<(u32, i64)>) -> Option<(u32, i64)> {
    let [pid, tid] =
        pick(parsed.legacy, [18, 19]).map(|field| field.optional().map(|id| id as i32).filter(|&id| id > 0));
    let pid = pid.map(|pid| pid as u32);
    match (tid, described) {
        (Some(tid), _) => Some((pid.or(described.map(|(pid, _)| pid)).unwrap_or(0), tid.into())),
        (None, Some(own)) if pid.is_none_or(|pid| pid == own.0) => Some(own),
        (None, _) => pid.map(|pid| (pid, pid.into())),
    }
}

impl<O: Output> Translator<'_, O> {
    pub(super) fn legacy_phase(&mut self, phase: u8, parsed: &TrackEvent, placed: &Placed, event: &Event) {
        match phase {
            b'B' => self.begin(placed),
            b'E' => self.end(placed),
            b'X' => {
                let micros = get(parsed.legacy, 3).optional().and_then(|micros| i64::try_from(micros).ok());
                let end = micros.and_then(|micros| placed.step.time.checked_add(micros.checked_mul(1000)?));
                self.complete(placed, event.offset, end.filter(|&end| self.index.believable.contains(end)));
            }
            b'i' | b'I' | b'R' | b'n' | b'T' | b'p' | b'N' | b'O' | b'D' => self.instant(parsed, placed),
            b'b' | b'S' => {
                let key = hash(TaskKey::Legacy(self.identity(parsed, placed, event, phase == b'S')));
                let (label, process) = (placed.step.label, placed.descriptor.process);
                let track =
                    self.named_lane(TrackClass::Tasks, process, label, &self.index.symbols.text(label));
                self.output.step(Step { op: Op::Open, track, peer: event.thread, key, ..placed.step });
            }
            b'e' | b'F' => {
                let key = hash(TaskKey::Legacy(self.identity(parsed, placed, event, phase == b'F')));
                self.output.step(Step { op: Op::Close, key, ..placed.step });
            }
            b's' | b't' | b'f' => {
                let op = match phase {
                    b's' => Op::FlowStart,
                    b't' => Op::FlowStep,
                    _ if get(parsed.legacy, 12).value != 0 => Op::FlowEnd,
                    _ => Op::FlowEndAtNextSpan,
                };
                let key = self.identity(parsed, placed, event, true);
                self.flow_point(op, key, placed);
            }
            b'C' => self.legacy_counters(parsed, placed, event),
            _ => {}
        }
    }

    /// A flow that is bound to the event's own slice.
    pub(super) fn legacy_flow(&mut self, parsed: &TrackEvent, placed: &Placed) {
        let [id, direction] = pick(parsed.legacy, [8, 13]);
        let op = match direction.value {
            1 => Op::FlowTarget,
            2 => Op::FlowStart,
            3 => Op::FlowStep,
            _ => return,
        };
        self.flow_point(op, id.value, placed);
    }

    /// Names a thread or a process.
    pub(super) fn metadata(&mut self, parsed: &TrackEvent, Placed { descriptor, step, .. }: &Placed) {
        let Some(pid) = descriptor.process else { return };
        let name = repeated(parsed.message, 4).next().map(|argument| get(argument.bytes, 6).bytes);
        let name = name.map_or(Label::NONE, |name| self.resolver.labels.label(name));
        match &*self.index.symbols.text(step.label) {
            "thread_name" if step.track.is(TrackClass::Thread) => {
                self.output.thread(step.track, Thread { pid, tid: step.track.id() as i64, name });
            }
            "process_name" => self.output.process(pid, name),
            _ => {}
        }
    }

    /// What the events of one asynchronous slice, or of one flow, have in common.
    fn identity(&self, parsed: &TrackEvent, placed: &Placed, event: &Event, by_name: bool) -> u64 {
        let [unscoped, global, local, scope] = pick(parsed.legacy, [6, 11, 10, 7]);
        let id = unscoped.optional().or(global.optional()).unwrap_or(local.value);
        let process = placed.descriptor.process.filter(|_| local.is_present());
        let name = by_name.then(|| self.index.symbols.text(placed.step.label));
        hash((
            annotations::categories(self.index, event.table, parsed.message),
            scope.bytes,
            name,
            process,
            id,
        ))
    }

    /// Each argument that is a number is a counter of the process.
    fn legacy_counters(&mut self, parsed: &TrackEvent, placed: &Placed, event: &Event) {
        let name = self.index.symbols.text(placed.step.label);
        let id = pick(parsed.legacy, [6, 11, 10]).iter().find_map(|id| id.optional());
        let name = id.filter(|&id| id != 0).map_or_else(|| name.to_string(), |id| format!("{name}[{id:#x}]"));
        for (argument, value) in Annotations::new(self.index, event.table).of(parsed.message) {
            let level = match value {
                Value::Signed(number) => number as f64,
                Value::Unsigned(number) => number as f64,
                Value::Json(json) if let Some(number) = json.as_f64() => number,
                _ => continue,
            };
            let text = if argument == "value" { name.clone() } else { format!("{name} {argument}") };
            let label = self.resolver.labels.label(text.as_bytes());
            let track = self.named_lane(TrackClass::Counter, placed.descriptor.process, label, &text);
            self.level(track, level, placed.step);
        }
    }
}
