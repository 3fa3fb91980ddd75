//! A scanned file.

use std::ops::{ControlFlow, Range};

use super::index::Index;
use super::listing::{self, Finder, Listed};
use super::plan::Plan;
use super::survey::Survey;
use super::symbols::Resolver;
use super::translate::referred_offset;
use super::{clocks, fields, replay_kernel, replay_steps};
use crate::formats::kernel::tracks::{self as kernel, ThreadInfo};
use crate::formats::sink::Sink;
use crate::formats::{ClockAnchors, Metrics, Reader, Totals, TraceMeta, TrackName, Visit, Vocabulary};
use crate::model::{
    EventType, Field, Kind, Label, Nanos, RawEvent, Result, Span, Track, TrackClass, TrackFacts, Warnings,
};

pub struct PerfettoReader {
    index: Index,
    survey: Survey,
    plan: Plan,
    /// Names what the file does not describe.
    kernel: kernel::Tracks,
    finder: Finder,
}

impl PerfettoReader {
    pub fn new(index: Index, survey: Survey, plan: Plan) -> Self {
        let listed = |(&tid, &name)| {
            (tid, ThreadInfo { name: index.symbols.text(name).as_bytes().into(), process: None })
        };
        let threads = index.tracks.listed_names.iter().map(listed).collect();
        let kernel = kernel::Tracks { symbols: index.symbols.clone(), threads, cpus: survey.cpus.len() };
        Self { index, survey, plan, kernel, finder: Finder::default() }
    }

    /// `warnings` are those of unpacking.
    pub fn meta(&self, mut warnings: Warnings) -> TraceMeta {
        let (Index { system, tracks, sequences, .. }, survey) = (&self.index, &self.survey);
        warnings.merge(self.index.warnings.clone());
        warnings.merge(survey.warnings.clone());
        let properties = [
            ("recorder", system.recorder.clone()),
            ("kernel", system.kernel_release.clone()),
            ("Android", system.android_build.clone()),
            ("processes", tracks.processes.len().to_string()),
            ("sequences", sequences.to_string()),
        ];
        TraceMeta {
            version: "protobuf".into(),
            title: "Perfetto".into(),
            duration: survey.extent.duration(),
            clocks: self.anchors(),
            slices: self.plan.slices.iter().map(|slice| slice.size).collect(),
            processors: survey.cpus.keys().copied().collect(),
            vocabulary: Vocabulary { span: "slice", task: "async slice", ..Vocabulary::default() },
            properties: properties
                .into_iter()
                .filter(|it| !it.1.is_empty())
                .map(|(name, it)| (name.into(), it))
                .collect(),
            warnings,
            ..TraceMeta::default()
        }
    }

    fn anchors(&self) -> ClockAnchors {
        /// Without snapshots the clock is the writer's choice, but only a date makes times this large.
        const YEARS_2001_TO_2096: Range<Nanos> = 1_000_000_000_000_000_000..4_000_000_000_000_000_000;
        let (start, host) = (self.survey.extent.start, &self.index.system.host);
        let reading = |clock| self.index.clocks.reading(clock, start);
        let by_kernel = !self.survey.cpus.is_empty() && self.index.clocks.is_trace_clock(clocks::BOOT_TIME);
        ClockAnchors {
            own: Some(start),
            monotonic: reading(clocks::MONOTONIC),
            boot: reading(clocks::BOOT_TIME).or(by_kernel.then_some(start)),
            wall: reading(clocks::REAL_TIME).or(Some(start).filter(|date| YEARS_2001_TO_2096.contains(date))),
            host: (!host.is_empty()).then(|| host.clone()),
            ..ClockAnchors::default()
        }
    }

    fn visit<'a>(&'a self, listed: &Listed, resolver: &mut Resolver<'a>, visit: Visit) -> ControlFlow<()> {
        let (index, origin) = (&self.index, self.survey.extent.start);
        let (event_type, offset, bytes, time, track, fields) = match listed {
            Listed::Kernel(listed @ listing::ListedKernel { event, .. }) => {
                let row_pid = || listed.last_switch.map_or(0, |switch| switch.task(index.file()).pid);
                let track = kernel::thread_or_none(event.row.map_or(event.pid, |_| row_pid()));
                let event_type = self.survey.types.of(event, index.file());
                (
                    event_type,
                    event.offset,
                    listed.bytes,
                    Some(event.time),
                    track,
                    fields::of_kernel_event(index, listed),
                )
            }
            Listed::Other(event) => {
                let fields = fields::of_event(index, resolver, event);
                (EventType(event.kind), event.offset, event.bytes, event.time, event.thread, fields)
            }
        };
        let (name, time) = (&*self.survey.types.name(event_type), time.map(|time| time - origin));
        visit(&RawEvent { offset: offset as u64, bytes: bytes as u64, time, track, name, fields: &fields })
    }

    fn find(&self, offset: usize) -> Option<Listed> {
        self.finder.find(&self.index, &self.survey, offset)
    }

    /// The process of a track, by its descriptors, the process tree, or the markers that it wrote.
    fn process_of(&self, track: Track, facts: &TrackFacts) -> Option<u32> {
        let tracks = &self.index.tracks;
        let of_lane = || tracks.lanes.get(&track)?.process;
        let of_thread = || tracks.threads.get(&track).map(|thread| thread.pid).filter(|&pid| pid != 0);
        let listed = || tracks.owners.get(&kernel::pid_of(track)?).copied();
        of_lane()
            .or_else(of_thread)
            .or_else(listed)
            .or_else(|| self.index.symbols.text(facts.group).parse().ok())
    }
}

impl Reader for PerfettoReader {
    fn replay(&self, slice: usize, sink: &mut Sink) -> Result<()> {
        if slice == 0 {
            self.survey.untimed.iter().for_each(|(&kind, &count)| sink.count_untimed(EventType(kind), count));
        }
        let slice = &self.plan.slices[slice];
        replay_kernel::replay(&self.index, &self.survey, slice, sink);
        replay_steps::replay(&self.index, &self.plan.sorted, slice, self.survey.extent.start, sink)
    }

    fn slice_start(&self, slice: usize) -> Option<Nanos> {
        Some(self.plan.slices[slice].times.start - self.survey.extent.start)
    }

    fn raw_events(&self, visit: Visit) {
        let _ = (0..self.index.batches.len()).try_for_each(|batch| {
            let (events, mut resolver) =
                (listing::list(&self.index, &self.survey, batch), Resolver::new(&self.index));
            events.iter().try_for_each(|listed| self.visit(listed, &mut resolver, visit))
        });
    }

    fn event_name(&self, event: EventType) -> String {
        self.survey.types.name(event).into()
    }

    fn track_name(&self, track: Track, facts: &TrackFacts) -> TrackName {
        let (tracks, text) = (&self.index.tracks, |label| self.index.symbols.text(label).to_string());
        if let Some(lane) = tracks.lanes.get(&track) {
            let name = if lane.name.is_none() { "(no name)".into() } else { text(lane.name) };
            return TrackName { id: String::new(), name, unit: lane.unit };
        }
        match tracks.threads.get(&track) {
            _ if track == Track::GLOBAL => TrackName { name: "global".into(), ..TrackName::default() },
            Some(thread) if !thread.name.is_none() || kernel::pid_of(track).is_none() => {
                TrackName { id: thread.tid.to_string(), name: text(thread.name), ..TrackName::default() }
            }
            _ => self.kernel.name(track, facts),
        }
    }

    fn track_group(&self, track: Track, facts: &TrackFacts) -> Label {
        let (tracks, symbols) = (&self.index.tracks, &self.index.symbols);
        let Some(pid) = self.process_of(track, facts) else { return self.kernel.group(track, facts) };
        let main_thread = || tracks.threads.get(&tracks.thread(pid, pid.into())).map(|thread| thread.name);
        let names =
            [tracks.processes.get(&pid).copied(), tracks.listed_names.get(&pid).copied(), main_thread()];
        let name = names.into_iter().flatten().find(|name| !name.is_none());
        symbols.label(&format!("{} {pid}", name.map_or("process".into(), |name| symbols.text(name))))
    }

    fn os_thread_id(&self, track: Track) -> Option<u32> {
        kernel::pid_of(track)
    }

    fn arguments(&self, span: &Span) -> Vec<Field<'static>> {
        let event = |value| match self.find(referred_offset(value)?)? {
            Listed::Other(event) => Some(event),
            Listed::Kernel(_) => None,
        };
        let kernel_fields = |locator| match self.find(kernel::position_of(locator)? as usize)? {
            Listed::Kernel(listed) => Some(fields::of_kernel_event(&self.index, &listed)),
            Listed::Other(_) => None,
        };
        // The value of a counter, a sample or a marker's task is no reference, whatever its bits.
        let is_ours = match span.track.class() {
            Some(TrackClass::Tasks) => self.index.tracks.lanes.contains_key(&span.track),
            _ => referred_offset(span.value).is_some(),
        };
        match span.kind {
            Kind::Counter | Kind::Sample => Vec::new(),
            Kind::LinkOut | Kind::LinkIn => fields::of_span(&self.index, None, event(span.end_value)),
            _ if is_ours => fields::of_span(&self.index, event(span.value), event(span.end_value)),
            _ => kernel::describe(span, kernel_fields),
        }
    }

    fn metrics(&self, totals: &Totals) -> Metrics {
        let metrics =
            if self.survey.cpus.is_empty() { Metrics::default() } else { self.kernel.metrics(totals) };
        match totals.of_kind(Kind::Sample).count {
            0 => metrics,
            samples => metrics.with("samples", samples),
        }
    }
}
