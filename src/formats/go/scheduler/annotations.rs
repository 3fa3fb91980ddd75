//! The events that change no goroutine's state: the collector's, the program's own annotations, and CPU
//! samples.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::state::{CurrentEvent, Scheduler, cpu};
use crate::formats::go::action::{Action, Message, ReasonRef};
use crate::formats::go::encoding::Sample;
use crate::formats::sink::Unmatched;
use crate::model::{EventType, Flags, Kind, Label, NO_CPU, Span, Track, TrackClass};

/// The bytes swept and the bytes reclaimed, which a sweep packs into its `end_value`.
pub fn unpack_sweep(end_value: u64) -> (u64, u64) {
    (end_value >> 32, end_value & u64::from(u32::MAX))
}

impl Scheduler<'_, '_> {
    pub fn sample(&mut self, event: EventType, sample: Sample) {
        let track = if sample.goroutine == 0 { Track::GLOBAL } else { Track::thread(sample.goroutine) };
        let (time, stack) = (self.time(sample.ticks), self.context.names.stack(sample.stack).0);
        self.sink.count(event, time);
        self.add_complete(Span { stack, cpu: cpu(sample.processor), ..Span::at(Kind::Sample, track, time) });
    }

    /// Handles counters and the collector's events. The sink pairs begins with ends by a key: zero for what
    /// is global, and else the goroutine or the owner.
    #[inline(always)]
    pub(super) fn annotate(&mut self, now: CurrentEvent, action: Action, owner: u64) {
        let global = |kind| Span::at(kind, Track::GLOBAL, now.time);
        let since_the_start = |kind, track| Span { flags: Flags::MISSING_START, ..Span::at(kind, track, 0) };
        match action {
            Action::SetCounter { counter, value } => {
                let slot = self.sink.slot(counter.track());
                // The heap grows on the account of whichever goroutine is running.
                let level = Span::counter(counter.track(), now.time, value as f64);
                self.sink.enter(slot, Span { peer: self.current(now), ..level });
            }
            Action::GcBegin { stack } => {
                self.sink.open(0, self.span_begun_by_owner(now, Kind::GcCycle, Track::GLOBAL, stack))
            }
            // Later generations also report a cycle that is under way, but by then it is already open.
            Action::GcActive if self.context.is_first_generation => {
                self.sink.open(0, since_the_start(Kind::GcCycle, Track::GLOBAL));
            }
            Action::GcEnd => self.sink.close(0, global(Kind::GcCycle), Unmatched::FromTraceStart),
            Action::PauseBegin { reason, stack } => {
                let label = match reason {
                    ReasonRef::String(id) => self.context.names.string(id).0,
                    implied => self.context.reason(implied).0,
                };
                self.sink.open(
                    0,
                    Span { label, ..self.span_begun_by_owner(now, Kind::Pause, Track::GLOBAL, stack) },
                );
            }
            Action::PauseEnd => self.sink.close(0, global(Kind::Pause), Unmatched::FromTraceStart),
            Action::AssistBegin { stack } => {
                self.sink.open(self.current(now).id(), self.span_on_owner(now, Kind::Assist, stack))
            }
            Action::AssistActive { goroutine } if self.context.is_first_generation => {
                self.sink.open(goroutine, since_the_start(Kind::Assist, Track::thread(goroutine)));
            }
            Action::AssistEnd => {
                self.sink.close(
                    self.current(now).id(),
                    self.span_on_owner(now, Kind::Assist, 0),
                    Unmatched::FromTraceStart,
                );
            }
            Action::SweepBegin { stack } => {
                self.sink.open(owner, self.span_on_owner(now, Kind::Sweep, stack))
            }
            Action::SweepEnd { swept, reclaimed } => {
                let end_value = swept.min(u32::MAX.into()) << 32 | reclaimed.min(u32::MAX.into());
                self.sink.close(
                    owner,
                    Span { end_value, ..self.span_on_owner(now, Kind::Sweep, 0) },
                    Unmatched::FromTraceStart,
                );
            }
            other => self.annotate_for_user(now, other),
        }
    }

    /// Handles the events that the program writes through `runtime/trace`.
    #[inline(always)]
    fn annotate_for_user(&mut self, now: CurrentEvent, action: Action) {
        match action {
            Action::TaskBegin { task, parent, name, stack } => {
                let label = self.name(name);
                let lane = self.task_lane(label);
                self.sink.open(
                    task,
                    Span {
                        label,
                        value: task,
                        end_value: parent,
                        ..self.span_begun_by_owner(now, Kind::Task, lane, stack)
                    },
                );
            }
            Action::TaskEnd { task, stack } => {
                let label = self.context.labels.unnamed;
                let lane = self.task_lane(label);
                let closer =
                    Span { label, value: task, ..self.span_begun_by_owner(now, Kind::Task, lane, stack) };
                self.sink.close(task, closer, Unmatched::OncePerTask);
            }
            Action::RegionBegin { task, name, stack } => {
                let span = Span {
                    label: self.name(name),
                    value: task,
                    ..self.span_on_owner(now, Kind::Span, stack)
                };
                let slot = self.sink.slot(span.track);
                self.sink.begin(slot, span);
            }
            Action::RegionEnd { task, name, stack } => {
                let closer = Span {
                    label: self.name(name),
                    value: task,
                    ..self.span_on_owner(now, Kind::Span, stack)
                };
                let slot = self.sink.slot(closer.track);
                // The last generation of a trace that was cut short has no names to match.
                if closer.label == self.context.labels.unnamed {
                    self.sink.end(slot, closer, Unmatched::FromTraceStart);
                } else {
                    self.sink.end_named(slot, closer, Unmatched::FromTraceStart);
                }
            }
            Action::Log { task, category, message, stack } => {
                let end_value = match message {
                    Message::Inline(offset) => offset,
                    Message::String(id) => self.context.names.string_offset(id).unwrap_or(0) as u64,
                };
                let label = self.context.names.string(category).0;
                self.add_complete(Span {
                    label,
                    value: task,
                    end_value,
                    ..self.span_on_owner(now, Kind::Log, stack)
                });
            }
            _ => {}
        }
    }

    /// A span on the owner's goroutine. If it runs none, the span is on its processor, or else global.
    pub(super) fn span_on_owner(&self, now: CurrentEvent, kind: Kind, stack: u64) -> Span {
        let owner = &self.owners[now.stream];
        let track = match owner.goroutine {
            Some(goroutine) => goroutine.track,
            None if owner.cpu == NO_CPU => Track::GLOBAL,
            None => Track::processor(owner.cpu),
        };
        Span { stack: self.context.names.stack(stack).0, cpu: owner.cpu, ..Span::at(kind, track, now.time) }
    }

    pub(super) fn add_complete(&mut self, span: Span) {
        let slot = self.sink.slot(span.track);
        self.sink.complete(slot, span);
    }

    /// A span on `track`, whose peer is the owner's goroutine.
    fn span_begun_by_owner(&self, now: CurrentEvent, kind: Kind, track: Track, stack: u64) -> Span {
        Span {
            peer: self.current(now),
            stack: self.context.names.stack(stack).0,
            ..Span::at(kind, track, now.time)
        }
    }

    fn name(&self, id: u64) -> Label {
        self.context.names.string(id).0.or(self.context.labels.unnamed)
    }

    /// Tasks of one name share a lane.
    fn task_lane(&mut self, name: Label) -> Track {
        *self.task_lanes.entry(name).or_insert_with(|| {
            let track =
                Track::new(TrackClass::Tasks, FxBuildHasher.hash_one(self.context.names.symbols.text(name)));
            let slot = self.sink.slot(track);
            self.sink.name(slot, name, Label::NONE);
            track
        })
    }
}
