//! The inputs of a trace, scanned and put on one clock but not yet replayed.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::sync::Arc;

use super::align::{self, AlignedBy, Alignment, FileClock};
use super::files::TraceFile;
use super::placement::Placement;
use crate::formats::sink::{Sink, SliceOutput, TakeEnded};
use crate::formats::{
    self, ClockAnchors, Format, Generations, Input, Metrics, Reader, ScanContext, Totals, TraceMeta,
    TrackName, Vocabulary,
};
use crate::model::{
    DEFAULT_MEMORY, Error, EventType, Field, InputId, Limits, Nanos, Progress, RawEvent, Result, Span,
    Symbols, TimeRange, Track, TrackFacts, Warnings,
};
use crate::source::Source;

/// Progress through the raw events is reported in steps of this many bytes.
const PROGRESS_BYTES: u64 = 1 << 20;

/// How to read a trace.
#[derive(Clone, Debug)]
pub struct Options {
    /// The budget for resident memory, in bytes. Caches take their share of it.
    pub memory: usize,
    pub limits: Limits,
    /// Overrides each format's size of slice, so that small files exercise the stitching.
    pub slice_bytes: Option<usize>,
    pub kernel_symbols: Option<PathBuf>,
    /// The prefixes of the user's own functions or files. If it is empty, the readers decide.
    pub own: Vec<String>,
    pub alignment: Alignment,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            memory: DEFAULT_MEMORY,
            limits: Limits::for_memory(DEFAULT_MEMORY),
            slice_bytes: None,
            kernel_symbols: None,
            own: Vec::new(),
            alignment: Alignment::default(),
        }
    }
}

/// An input, and where it lies in the trace.
pub struct PlacedInput {
    pub input: Input,
    pub placement: Placement,
    pub aligned_by: AlignedBy,
    /// The position of its file among [`Inputs::files`].
    pub file: usize,
    /// The numbers that its slices have in the trace.
    pub(super) slices: Range<usize>,
}

impl PlacedInput {
    /// From its first event to its last.
    pub fn extent(&self) -> TimeRange {
        self.placement.range(TimeRange::new(0, self.input.meta.duration))
    }

    /// Whether the two were recorded at one time and, as far as is known, on one host, and are lined up.
    pub(super) fn is_beside(&self, other: &Self) -> bool {
        let later_by = other.placement.offset - self.placement.offset;
        let is_by_hand = [self, other].iter().any(|placed| placed.aligned_by == AlignedBy::Shift);
        self.extent().overlaps(other.extent())
            && (self.file == other.file || align::share_host(&self.input, &other.input, later_by, is_by_hand))
    }

    /// Its own description, with the tracks that the whole trace has for them.
    pub(super) fn placed_meta(&self) -> TraceMeta {
        let (meta, placement) = (&self.input.meta, self.placement);
        let [heap, heap_goal, processor_limit] =
            [meta.heap, meta.heap_goal, meta.processor_limit].map(|track| placement.track(track));
        TraceMeta { heap, heap_goal, processor_limit, ..meta.clone() }
    }

    /// Adds counts by type of event to counts by name.
    pub(super) fn add_counts(&self, counts: &[u64], named: &mut EventCounts) {
        for (event, &count) in (0..).map(EventType).zip(counts).filter(|&(_, &count)| count > 0) {
            *named.entry(self.input.reader.event_name(event)).or_default() += count;
        }
    }
}

/// How many raw events there are of each type, by the type's name.
pub type EventCounts = BTreeMap<String, u64>;

/// The scanned inputs of a trace. Its methods take and return the whole trace's times and tracks, not an
/// input's own.
pub struct Inputs {
    /// The metadata of all inputs together. Fields that cannot be combined are the first input's.
    pub meta: TraceMeta,
    pub symbols: Arc<Symbols>,
    /// There is at least one file.
    pub files: Vec<TraceFile>,
    pub options: Options,
    /// There is at least one input. An input's position is its [`InputId`].
    list: Vec<PlacedInput>,
}

impl Inputs {
    /// Scans one file.
    pub fn scan(source: Arc<Source>, options: &Options, progress: &Progress) -> Result<Arc<Self>> {
        Self::scan_as(formats::detect(source.bytes())?, source, options, progress)
    }

    /// Scans one file whose format is known.
    pub fn scan_as(
        format: &dyn Format,
        source: Arc<Source>,
        options: &Options,
        progress: &Progress,
    ) -> Result<Arc<Self>> {
        let name = source.path().map_or("-".into(), |path| path.to_string_lossy().into());
        let mut scanner = Scanner::new(options, 1);
        scanner.add(format, TraceFile { name, source }, progress)?;
        scanner.finish()
    }

    /// The bytes of the first file, which is the one that a report describes.
    pub fn source(&self) -> &Arc<Source> {
        &self.files[0].source
    }

    /// Fails if a file has changed so that what was read of it may be wrong.
    pub fn verify(&self) -> Result<()> {
        self.files
            .iter()
            .try_for_each(|file| file.source.verify().map_err(|cause| self.with_file_name(file, cause)))
    }

    pub fn list(&self) -> &[PlacedInput] {
        &self.list
    }

    /// The input that a track belongs to.
    pub fn of_track(&self, track: Track) -> &PlacedInput {
        &self.list[track.input().index()]
    }

    /// The file that an input is in, as the user named it.
    pub fn file_name(&self, input: InputId) -> &str {
        &self.files[self.list[input.index()].file].name
    }

    /// What tells an input from the others: its file, and its format if the file has more.
    pub fn name(&self, input: InputId) -> String {
        let PlacedInput { input: own, file, .. } = &self.list[input.index()];
        let neighbours = [input.index().wrapping_sub(1), input.index() + 1].map(|other| self.list.get(other));
        let name = &self.files[*file].name;
        match (neighbours.into_iter().flatten().any(|other| other.file == *file), self.files.len()) {
            (false, _) => name.clone(),
            (true, 1) => own.meta.title.clone(),
            (true, _) => format!("{name} ({})", own.meta.title),
        }
    }

    /// The `format` of `summary --json`.
    pub fn format(&self) -> &'static str {
        self.list[0].input.format
    }

    /// From the first event to the last.
    pub fn extent(&self) -> TimeRange {
        TimeRange::new(0, self.meta.duration)
    }

    pub fn batches(&self) -> u64 {
        self.meta.slices.iter().map(|slice| slice.batches).sum()
    }

    /// The generations of a trace that is one input, and written in generations.
    pub fn generations(&self) -> Option<&dyn Generations> {
        let [only] = &self.list[..] else { return None };
        only.input.reader.generations()
    }

    pub fn track_name(&self, track: Track, facts: &TrackFacts) -> TrackName {
        self.reader_of(track).track_name(track.local(), facts)
    }

    /// Where the file wants the track within its group, lower first.
    pub fn track_rank(&self, track: Track) -> i64 {
        self.reader_of(track).track_rank(track.local())
    }

    /// Decodes a span's arguments from the file. A log's text is `message`.
    #[inline]
    pub fn arguments(&self, span: &Span) -> Vec<Field<'static>> {
        let PlacedInput { input, placement, .. } = self.of_track(span.track);
        input.reader.arguments(&placement.inverse().span(*span))
    }

    pub(super) fn telling_argument(&self, span: &Span) -> Option<String> {
        let PlacedInput { input, placement, .. } = self.of_track(span.track);
        input.reader.telling_argument(&placement.inverse().span(*span))
    }

    /// A span's arguments, or at least those whose key `path` begins with.
    pub fn arguments_on_path(&self, span: &Span, path: &str) -> Vec<Field<'static>> {
        let PlacedInput { input, placement, .. } = self.of_track(span.track);
        input.reader.arguments_on_path(&placement.inverse().span(*span), path)
    }

    /// The metrics that only some formats have. If two inputs have the same metric, the first one's is used.
    pub fn metrics(&self, totals: &Totals) -> Metrics {
        let of_inputs = self.list.iter().map(|placed| placed.input.reader.metrics(totals));
        of_inputs.fold(Metrics::default(), Metrics::or)
    }

    /// Visits every event, input by input and in file order, and counts the bytes passed in `progress`.
    pub fn raw_events(&self, progress: &Progress, mut visit: impl FnMut(&RawEvent) -> ControlFlow<()>) {
        let mut flow = ControlFlow::Continue(());
        for PlacedInput { input, placement, .. } in &self.list {
            progress.restart(input.source.bytes().len() as u64);
            let mut reported = 0;
            input.reader.raw_events(&mut |event| {
                if event.offset > reported + PROGRESS_BYTES {
                    progress.advance(event.offset - std::mem::replace(&mut reported, event.offset));
                }
                flow = visit(&RawEvent {
                    offset: input.source.offset_in_file(event.offset),
                    time: event.time.map(|time| time + placement.offset),
                    track: placement.track(event.track),
                    ..*event
                });
                flow
            });
            if flow.is_break() {
                return;
            }
        }
    }

    pub(super) fn of_slice(&self, slice: usize) -> &PlacedInput {
        &self.list[self.list.partition_point(|placed| placed.slices.end <= slice)]
    }

    /// Passes on the spans that begin and end within a slice, and counts its raw events within `counting`.
    /// The output that it returns still has the input's own times and tracks.
    pub(super) fn replay_slice(
        &self,
        slice: usize,
        counting: TimeRange,
        consumer: &mut dyn FnMut(&[Span]),
        take_ended: TakeEnded,
    ) -> Result<SliceOutput> {
        let PlacedInput { input, placement, slices, file, .. } = self.of_slice(slice);
        let mut placed = Vec::new();
        let mut pass_on = |spans: &[Span]| {
            if placement.changes_nothing() {
                return consumer(spans);
            }
            placed.clear();
            placed.extend(spans.iter().map(|&span| placement.span(span)));
            consumer(&placed);
        };
        let mut sink = Sink::new(placement.inverse().range(counting), &mut pass_on, take_ended);
        input
            .reader
            .replay(slice - slices.start, &mut sink)
            .map_err(|cause| self.with_file_name(&self.files[*file], cause))?;
        input.source.consumed(self.meta.slices[slice].bytes as usize);
        Ok(sink.finish())
    }

    /// An input's warnings, with offsets that count from the start of its file, and with that file's
    /// name if there are several.
    pub(super) fn located(&self, placed: &PlacedInput, warnings: Warnings) -> Warnings {
        let warnings = warnings.map_offsets(|offset| placed.input.source.offset_in_file(offset));
        if self.files.len() > 1 { warnings.in_file(&self.files[placed.file].name) } else { warnings }
    }

    /// Adds the file's name to an error, if there are several files.
    fn with_file_name(&self, file: &TraceFile, cause: Error) -> Error {
        if self.files.len() > 1 { cause.in_file(&file.name) } else { cause }
    }

    pub(super) fn reader_of(&self, track: Track) -> &dyn Reader {
        &*self.of_track(track).input.reader
    }
}

/// Scans one file after another, and then puts them on one clock.
pub(super) struct Scanner<'a> {
    options: &'a Options,
    /// The share of the memory budget that each file's scan may keep things in.
    memory: usize,
    symbols: Arc<Symbols>,
    files: Vec<TraceFile>,
    /// The inputs so far. Until the files are aligned, each offset counts from its own file's first event.
    list: Vec<PlacedInput>,
    pub warnings: Warnings,
}

impl<'a> Scanner<'a> {
    pub fn new(options: &'a Options, file_count: usize) -> Self {
        // Among many files most are small, and too small a share would make each spill to a temporary file.
        let memory = options.memory / file_count.clamp(1, 16);
        let (symbols, (files, list, warnings)) = (Arc::new(Symbols::default()), Default::default());
        symbols.set_own_prefixes(options.own.clone());
        Self { options, memory, symbols, files, list, warnings }
    }

    pub fn add(&mut self, format: &dyn Format, file: TraceFile, progress: &Progress) -> Result<()> {
        let context = ScanContext {
            source: Arc::clone(&file.source),
            symbols: Arc::clone(&self.symbols),
            memory: self.memory,
            limits: self.options.limits,
            slice_bytes: self.options.slice_bytes,
            kernel_symbols: self.options.kernel_symbols.as_deref(),
            progress,
            format: format.name(),
        };
        let scanned = context.scan_as(format, Arc::clone(&file.source));
        file.source.verify()?;
        let (mut inputs, mut warnings) = (scanned?, file.source.warnings().clone());
        self.options.limits.inputs.check(self.list.len() + inputs.len())?;
        let offsets = align::within_file(&inputs, &mut warnings);
        inputs[0].meta.warnings.merge(warnings);
        for (input, offset) in inputs.into_iter().zip(offsets) {
            let first_slice = self.list.last().map_or(0, |last| last.slices.end);
            self.list.push(PlacedInput {
                placement: Placement { input: InputId(self.list.len() as u16), offset },
                aligned_by: AlignedBy::Start,
                file: self.files.len(),
                slices: first_slice..first_slice + input.meta.slices.len(),
                input,
            });
        }
        self.files.push(file);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Arc<Inputs>> {
        self.align_files()?;
        let Self { options, symbols, files, list, warnings, .. } = self;
        let mut inputs =
            Inputs { meta: TraceMeta::default(), symbols, files, options: options.clone(), list };
        inputs.meta = combined_meta(&inputs, warnings);
        Ok(Arc::new(inputs))
    }

    fn align_files(&mut self) -> Result<()> {
        let Alignment { by_start, shifts } = &self.options.alignment;
        if let Some((name, _)) =
            shifts.iter().find(|(name, _)| !self.files.iter().any(|file| file.is_called(name)))
        {
            return Err(Error::WrongOption(format!("--shift names `{name}`, which is not among the files")));
        }
        let of_file = |(inputs, file): (&[PlacedInput], &'_ TraceFile)| {
            let own_shifts = shifts.iter().filter(|(name, _)| file.is_called(name)).map(|(_, shift)| *shift);
            (clocks_at_zero(inputs), end_of(inputs), own_shifts.reduce(Nanos::saturating_add))
        };
        let facts = self.list.chunk_by(|one, next| one.file == next.file).zip(&self.files).map(of_file);
        let clocks: Vec<_> = (facts.zip(&self.files))
            .map(|((clocks, duration, shift), file)| FileClock { name: &file.name, clocks, duration, shift })
            .collect();
        let places = align::across_files(&clocks, *by_start, &mut self.warnings);
        for placed in &mut self.list {
            placed.placement.offset += places[placed.file].0;
            placed.aligned_by = places[placed.file].1;
        }
        Ok(())
    }
}

/// What each clock read at time zero, according to the first input that has that clock.
fn clocks_at_zero(inputs: &[PlacedInput]) -> ClockAnchors {
    let each = inputs.iter().map(|placed| placed.input.meta.clocks.rewound(placed.placement.offset));
    each.reduce(ClockAnchors::or).unwrap_or_default()
}

fn end_of(inputs: &[PlacedInput]) -> Nanos {
    inputs.iter().map(|placed| placed.extent().end).max().unwrap_or(0)
}

fn combined_meta(inputs: &Inputs, mut warnings: Warnings) -> TraceMeta {
    let list = inputs.list();
    let mut titles = Vec::new();
    for of_file in list.chunk_by(|one, next| one.file == next.file) {
        let title = &*of_file[0].input.meta.title;
        titles.extend((!titles.contains(&title)).then_some(title));
    }
    list.iter().for_each(|placed| warnings.merge(inputs.located(placed, placed.input.meta.warnings.clone())));
    let with_heap = list.iter().find(|placed| placed.input.meta.heap != Track::NONE).unwrap_or(&list[0]);
    let TraceMeta { heap, heap_goal, processor_limit, .. } = with_heap.placed_meta();
    let mut vocabulary = list[0].input.meta.vocabulary;
    if list.iter().any(|placed| placed.input.meta.vocabulary.thread != vocabulary.thread) {
        vocabulary.thread = Vocabulary::default().thread;
    }
    TraceMeta {
        vocabulary,
        heap,
        heap_goal,
        processor_limit,
        weights_in_nanos: list.iter().all(|placed| placed.input.meta.weights_in_nanos),
        title: titles.join(" + "),
        duration: end_of(list),
        slices: list.iter().flat_map(|placed| &placed.input.meta.slices).copied().collect(),
        clocks: clocks_at_zero(list),
        warnings,
        ..list[0].input.meta.clone()
    }
}
