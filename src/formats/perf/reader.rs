//! The [`Reader`] of a scanned recording, in either form.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::event::{Body, Event, NO_THREAD};
use super::handover::{self, Facts};
use super::machine::Machine;
use super::recording::Recording;
use super::replay::Replay;
use super::stacks::{INLINED, StackCache};
use super::survey::Survey;
use super::timeline::Timeline;
use super::types::{self, Purpose, SampleType};
use crate::formats::kernel::event::listed_fields;
use crate::formats::kernel::tracks::{self, ThreadInfo, Tracks};
use crate::formats::sink::Sink;
use crate::formats::{Input, Metrics, Reader, ScanContext, Totals, TraceMeta, TrackName, Visit};
use crate::model::{
    CompactSort, Error, EventType, Field, Frame, Kind, Label, NO_CPU, Nanos, RawEvent, Result, Span, Track,
    TrackFacts, Value, Warnings, text,
};
use crate::source::Source;

/// How many functions the summary lists by their own samples.
const MAX_LISTED_FUNCTIONS: usize = 10_000;

/// What the scan of either form finds.
pub struct Scanned<R> {
    pub recording: R,
    pub types: Vec<SampleType>,
    pub survey: Survey,
    /// The last name of each thread, also of those without events, since one may name its process.
    pub names: FxHashMap<u32, Box<[u8]>>,
    pub machine: Machine,
    pub version: &'static str,
    pub title: &'static str,
}

pub struct PerfReader<R> {
    timeline: Timeline<R>,
    /// By slice.
    handovers: Vec<Facts>,
    tracks: Tracks,
    source: Arc<Source>,
    /// Those that no worker is using.
    caches: Mutex<Vec<StackCache>>,
    cache_bytes: usize,
}

impl<R: Recording> Scanned<R> {
    /// The source of `context` is the one that the recording's offsets refer to.
    pub fn into_input(self, context: &ScanContext) -> Result<Input> {
        let Self { recording, types, mut survey, names, machine, version, title } = self;
        let mut warnings = std::mem::take(&mut survey.warnings);
        let times = survey.times.ok_or_else(|| no_events(title, &warnings))?;
        let timeline = Timeline::new(recording, types, survey, times, context)?;
        let mut processors: Vec<u16> = timeline.cpus.keys().copied().collect();
        processors.sort_unstable();
        if let lost @ 1.. = lost_count(&timeline) {
            let advice = "a larger buffer (`perf record -m`) or fewer events would avoid that";
            warnings.note(format!("perf could not keep up and lost {} records; {advice}", text::count(lost)));
        }
        let threads = thread_list(&timeline, names);
        let tracks = Tracks { symbols: Arc::clone(&context.symbols), threads, cpus: processors.len() };
        let meta = TraceMeta {
            version: version.into(),
            title: title.into(),
            duration: timeline.duration,
            clocks: machine.clocks_at(timeline.origin),
            slices: timeline.slices.sizes(),
            processors,
            weights_in_nanos: timeline.types.iter().any(SampleType::profiles_time),
            properties: machine.properties().into_iter().chain(profiled(&timeline.types)).collect(),
            warnings,
            ..TraceMeta::default()
        };
        let reader = PerfReader {
            handovers: handover::find(&timeline, context)?,
            timeline,
            tracks,
            source: Arc::clone(&context.source),
            caches: Mutex::default(),
            cache_bytes: context.memory / 4 / rayon::current_num_threads(),
        };
        Ok(context.input(meta, reader))
    }
}

fn no_events(title: &str, warnings: &Warnings) -> Error {
    let cause = warnings.sentences().into_iter().next();
    let cause = cause.unwrap_or("did the program run for long enough to be sampled?".into());
    Error::NoEvents(format!("this {title} has no samples; {cause}"))
}

fn lost_count<R>(timeline: &Timeline<R>) -> u64 {
    timeline.losses.iter().fold(0, |sum, loss| sum.saturating_add(loss.count))
}

fn profiled(types: &[SampleType]) -> Option<(String, String)> {
    let names: Vec<&str> =
        types.iter().filter(|it| it.purpose == Purpose::Profile).map(|it| &*it.name).collect();
    (!names.is_empty()).then(|| ("profile of".into(), names.join(", ")))
}

/// By the ids of their tracks.
fn thread_list<R: Recording>(
    timeline: &Timeline<R>,
    mut names: FxHashMap<u32, Box<[u8]>>,
) -> FxHashMap<u32, ThreadInfo> {
    names.insert(0, b"swapper"[..].into());
    names.insert(NO_THREAD, b"exiting"[..].into());
    let named =
        names.into_iter().map(|(tid, name)| (timeline.track_of_tid(tid), ThreadInfo { name, process: None }));
    let mut threads: FxHashMap<_, _> = named.collect();
    for (&tid, thread) in &timeline.threads {
        let process = thread.pid.filter(|&pid| pid != NO_THREAD && tid != NO_THREAD);
        threads.entry(timeline.track_of_tid(tid)).or_default().process =
            process.map(|pid| timeline.track_of_tid(pid));
    }
    threads
}

impl<R: Recording> PerfReader<R> {
    /// A wake-up names a thread only as it was called then, but the scan has seen its last name.
    fn without_old_name(&self, track: Track, facts: &TrackFacts) -> TrackFacts {
        let listed = tracks::pid_of(track).and_then(|tid| self.tracks.threads.get(&tid));
        TrackFacts {
            name: if listed.is_some_and(|it| !it.name.is_empty()) { Label::NONE } else { facts.name },
            ..*facts
        }
    }

    fn fields(&self, event: &Event) -> Vec<Field<'static>> {
        match &event.body {
            Body::Sample(sample) => {
                let is_counter = !matches!(self.timeline.purpose(event), Some(Purpose::Tracepoint(_)));
                let period = is_counter.then(|| ("period".into(), Value::Unsigned(sample.period)));
                period.into_iter().chain(self.timeline.recording.fields(event, sample)).collect()
            }
            Body::SwitchOut { preempted } => vec![("preempted".into(), Value::Json((*preempted).into()))],
            _ => Vec::new(),
        }
    }

    fn list(&self, event: &Event, end: usize, cache: &mut StackCache, visit: Visit) -> ControlFlow<()> {
        let Timeline { recording, types, .. } = &self.timeline;
        let mut fields = match event.cpu {
            NO_CPU => self.fields(event),
            cpu => listed_fields(cpu, b"", self.fields(event)),
        };
        let kind = match &event.body {
            Body::Sample(sample) => {
                cache.limit_to(self.cache_bytes);
                let frames = self.tracks.symbols.frames(recording.stack(event, sample, cache));
                let texts = frames.iter().map(|&frame| self.tracks.symbols.frame_text(frame));
                fields.extend((!frames.is_empty()).then(|| ("stack".into(), Value::Json(texts.collect()))));
                types::event_type(sample.type_index)
            }
            Body::SwitchIn => types::SWITCH_IN,
            Body::SwitchOut { .. } => types::SWITCH_OUT,
            _ => return ControlFlow::Continue(()),
        };
        visit(&RawEvent {
            offset: event.at.offset as u64,
            bytes: (end - event.at.offset) as u64,
            time: Some(self.timeline.time(event.at.time)),
            track: tracks::thread_or_none(self.timeline.track_id(event)),
            name: types::event_name(types, kind),
            fields: &fields,
        })
    }

    /// The samples by the function of their innermost frame, of those that are not inlined.
    fn self_samples(&self, totals: &Totals) -> Metrics {
        let symbols = totals.symbols;
        let mut counts = BTreeMap::<Arc<str>, u64>::new();
        for (key, stats) in totals.tally.iter().filter(|(key, _)| key.kind == Kind::Sample) {
            let is_inlined = |frame: &Frame| symbols.text(frame.file).ends_with(INLINED);
            if let Some(frame) = symbols.frames(key.stack).iter().find(|frame| !is_inlined(frame)) {
                *counts.entry(symbols.text(frame.function)).or_default() += stats.count();
            }
        }
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.compact_sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        counts.into_iter().take(MAX_LISTED_FUNCTIONS).collect()
    }
}

impl<R: Recording> Reader for PerfReader<R> {
    fn replay(&self, slice: usize, sink: &mut Sink) -> Result<()> {
        let mut cache = self.caches.lock().pop().unwrap_or_default();
        let (facts, symbols) = (&self.handovers[slice], &self.tracks.symbols);
        Replay::new(&self.timeline, facts, symbols, &mut cache, sink).run(slice);
        cache.limit_to(self.cache_bytes);
        self.caches.lock().push(cache);
        Ok(())
    }

    fn slice_start(&self, slice: usize) -> Option<Nanos> {
        Some(self.timeline.time(*self.timeline.slices.times(slice).start()))
    }

    fn raw_events(&self, visit: Visit) {
        let mut cache = StackCache::default();
        let _ = self.timeline.slices.batches_in_file_order().into_iter().try_for_each(|batch| {
            self.source.consumed(batch.len());
            let mut offset = batch.start;
            while offset < batch.end {
                let event;
                (event, offset) = self.timeline.recording.event_at(offset);
                event.iter().try_for_each(|event| self.list(event, offset, &mut cache, visit))?;
            }
            ControlFlow::Continue(())
        });
    }

    fn event_name(&self, event: EventType) -> String {
        types::event_name(&self.timeline.types, event).into()
    }

    fn track_name(&self, track: Track, facts: &TrackFacts) -> TrackName {
        let name = self.tracks.name(track, &self.without_old_name(track, facts));
        if tracks::pid_of(track) == Some(NO_THREAD) { TrackName { id: "-1".into(), ..name } } else { name }
    }

    fn track_group(&self, track: Track, facts: &TrackFacts) -> Label {
        self.tracks.group(track, &self.without_old_name(track, facts))
    }

    fn os_thread_id(&self, track: Track) -> Option<u32> {
        tracks::pid_of(track).filter(|&tid| tid != 0 && tid != NO_THREAD)
    }

    fn arguments(&self, span: &Span) -> Vec<Field<'static>> {
        let fields_at = |locator| {
            let offset = usize::try_from(tracks::position_of(locator)?).ok()?;
            Some(self.fields(&self.timeline.recording.event_at(offset).0?))
        };
        match span.kind {
            // Its `value` is its weight.
            Kind::Sample => fields_at(span.end_value).unwrap_or_default(),
            _ => tracks::describe(span, fields_at),
        }
    }

    fn metrics(&self, totals: &Totals) -> Metrics {
        let by_tid = |figures: &mut dyn Iterator<Item = (Track, u64)>| -> Metrics {
            let figures = figures.filter_map(|(track, figure)| Some((tracks::pid_of(track)? as i32, figure)));
            figures.filter(|&(_, figure)| figure > 0).collect::<BTreeMap<_, _>>().into_iter().collect()
        };
        let mut running = totals.usage().map(|(track, usage)| (track, usage.running.finished as u64));
        let mut samples = totals.usage().map(|(track, usage)| (track, usage.samples));
        let perf = Metrics::default()
            .with("lost", lost_count(&self.timeline))
            .with("thread_samples", by_tid(&mut samples))
            .with("self_samples", self.self_samples(totals))
            .with("running_ns", by_tid(&mut running));
        Metrics::default().with("samples", totals.of_kind(Kind::Sample).count).with("perf", perf)
    }

    fn late_warnings(&self) -> Warnings {
        self.timeline.recording.stack_warnings()
    }
}
